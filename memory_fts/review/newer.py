"""Marks the hits that a later memory has outdated, and brings that memory into the reply.

It runs in every recall, so it searches no further than the other hits, the memories that share a
rare tag with the first few, and, if hits are scarce, those that share words with the first. `get`
and `review` search everywhere.
"""

from collections.abc import Iterator, Sequence

from ..memories.filters import Filters
from ..model import tuning
from ..model.records import Hit, Memory
from ..recall import ranking
from ..recall.engine import Engine
from . import outdating, pairing
from .pairing import Comparer, Note
from .pairs import Pairs, seqs_of

_LEAST_HITS = 10  # are ranked whatever the limit, since a later memory may be among them
_SEARCHED_FOR = 3  # the first hits, whose rare tags are looked up
_RARE_TAG = 10  # memories; with a commoner tag, a pair shares enough words to be found by them
_TAG_MATES = 18
_COMPARED_HITS = 20  # each hit is compared with the best 20 only


def recall(
    engine: Engine, text: str, filters: Filters, limit: int, now: float, min_match: float = 0.0
) -> list[Hit]:
    """The best hits, with the later memories that may have outdated them. Reinforces none."""
    with engine.search(filters, now) as search:
        query = ranking.prepare(search, text, engine.meaning, tuning.current())
        hits = ranking.best(query, max(limit, _LEAST_HITS), min_match)
        riders = _mark(Pairs(search.connection, filters, now), hits, limit)
        known = {hit.id: hit for hit in hits}
        if missing := set(riders.values()) - known.keys():
            seqs = list(seqs_of(search.connection, missing).values())
            known |= {hit.id: hit for hit in ranking.scored(query, seqs, min_match)}
    followers = {name: known[later] for name, later in riders.items() if later in known}
    return _with_riders(hits[:limit], followers, limit)


def among(pairs: Pairs, memories: Sequence[Memory]) -> dict[str, str]:
    """By id, the one of these memories that has outdated another of them."""
    compared = _worth_comparing(memories, memories).items()
    return {note.id: name for note, later in compared if (name := pairs.newer(note, later))}


def _mark(pairs: Pairs, hits: list[Hit], limit: int) -> dict[str, str]:
    """Set `newer` on the first `limit` hits. Returns by id the memory that is to follow each."""
    judged = {hit.id: hit for hit in hits[:limit] if not hit.is_turn}
    if not (first := list(judged.values())[:_SEARCHED_FOR]):
        return {}
    others = [hit for hit in hits if not hit.is_turn][:_COMPARED_HITS]
    compared = _worth_comparing(list(judged.values()), others)
    for hit, found in _looked_up(pairs, first, are_scarce=len(hits) < _LEAST_HITS):
        compared.setdefault(pairing.note_of(hit), []).extend(found)
    riders = {}
    for note, later in compared.items():
        judged[note.id].newer = pairs.newer(note, later)
        if name := judged[note.id].newer or _likely(pairs, note, later):
            riders[note.id] = name
    return riders


def _likely(pairs: Pairs, note: Note, later: list[Note]) -> str | None:
    """A later memory on the same narrow topic is worth reading, whether or not it outdates this."""
    score = Comparer(note, pairs.tag_count).score
    mates = (other for other in later if not set(note.tags).isdisjoint(other.tags))
    scored = [(score(o, None), o) for o in mates if outdating.is_comparable(note, o)]
    return pairs.latest(note.id, scored)


def _worth_comparing(judged: Sequence[Memory], others: Sequence[Memory]) -> dict[Note, list[Note]]:
    """Those of `others` that may outdate each of `judged`. Only their notes are built."""
    found = outdating.at_a_glance(judged, others)
    memories = {memory.id: memory for pair in found for memory in pair}
    notes = {name: pairing.note_of(memory) for name, memory in memories.items()}
    compared: dict[Note, list[Note]] = {}
    for earlier, later in found:
        compared.setdefault(notes[earlier.id], []).append(notes[later.id])
    return compared


def _looked_up(
    pairs: Pairs, hits: list[Hit], *, are_scarce: bool
) -> Iterator[tuple[Hit, list[Note]]]:
    """Memories that the query may have missed, for each hit to be compared with."""
    if seqs := pairs.with_rare_tags([tag for hit in hits for tag in hit.tags], _RARE_TAG):
        after = min(hit.created_at for hit in hits)
        mates = list(pairs.notes(seqs, _TAG_MATES, after).values())
        yield from ((hit, mates) for hit in hits if hit.tags)
    if are_scarce:
        # A query such as the old port number finds the old memory, but not its replacement.
        yield hits[0], list(pairs.by_words(hits[0].content, after=hits[0].created_at).values())


def _with_riders(hits: list[Hit], followers: dict[str, Hit], limit: int) -> list[Hit]:
    """Each hit, followed by its later memory. The last hits make room for those.

    One that is a hit itself keeps its rank, unless it follows the very first.
    """
    reply: dict[str, Hit] = {}
    for hit in hits:
        reply.setdefault(hit.id, hit)
        later = followers.get(hit.id)
        if later and later.id not in reply and (hit is hits[0] or later not in hits):
            reply[later.id] = later
            later.rides_with = None if later in hits else hit.id
    return list(reply.values())[:limit]

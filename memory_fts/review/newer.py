"""Marks the hits that a later memory may have outdated, and brings that memory into the reply.

It runs in every recall, so it searches no further than the other hits, the memories that share a
rare tag with the first few, and, if hits are scarce, those that share words with the first. `get`
and `review` search everywhere.
"""

from collections.abc import Iterable
from itertools import chain

import apsw

from ..memories.filters import Filters
from ..model import tuning
from ..model.records import Hit
from ..recall import ranking
from ..recall.engine import Engine
from ..vectors.meaning import Meaning
from . import pairing
from .pairing import Comparer, Note
from .pairs import Pairs, seqs_of

_LEAST_HITS = 10  # are ranked whatever the limit, since a later memory may be among them
_SEARCHED_FOR = 3  # the first hits, whose rare tags are looked up
_RARE_TAG = 10  # memories; with a commoner tag, a pair shares enough words to be found by them
_TAG_MATES = 6
_COMPARED_HITS = 20  # each hit is compared with the best 20 only

Cosines = dict[str, dict[str, float]]  # by the ids of two memories


def recall(
    engine: Engine, text: str, filters: Filters, limit: int, now: float, min_match: float = 0.0
) -> list[Hit]:
    """The best hits, with the later memories that may have outdated them. Reinforces none."""
    with engine.search(filters, now) as search:
        query = ranking.prepare(search, text, engine.meaning, tuning.current())
        hits = ranking.best(query, max(limit, _LEAST_HITS), min_match)
        _mark(Pairs(search.connection, filters, now), engine.meaning, hits, limit)
        known = {hit.id: hit for hit in hits}
        if missing := {hit.newer for hit in hits if hit.newer} - known.keys():
            seqs = list(seqs_of(search.connection, missing).values())
            known |= {hit.id: hit for hit in ranking.scored(query, seqs, min_match)}
    return _with_riders(hits[:limit], known, limit)


def _mark(pairs: Pairs, meaning: Meaning, hits: list[Hit], limit: int) -> None:
    """Set `newer` on the first `limit` hits, except on turns of a conversation."""
    notes = {hit.id: pairing.note_of(hit) for hit in hits if not hit.is_turn}
    if not (judged := [hit for hit in hits[:limit] if hit.id in notes]):
        return
    top = list(notes.values())[:_COMPARED_HITS]
    mates = _tag_mates(pairs, judged[:_SEARCHED_FOR], notes)
    if len(hits) < _LEAST_HITS:
        # A query such as the old port number finds the old memory, but not its replacement.
        first = judged[0]
        alike = pairs.by_words(first.content, after=first.created_at)
        mates[first.id] = [*mates.get(first.id, ()), *alike.values()]
    has_vectors = any(hit.similarity is not None for hit in judged)
    everyone = chain(notes.values(), *mates.values())
    cosines = _cosines(pairs.connection, meaning, everyone) if has_vectors else {}
    for hit in judged:
        note = notes[hit.id]
        if later := [other for other in top if other.day > note.day] + mates.get(hit.id, []):
            score, cosine = Comparer(note, pairs.tag_count).score, cosines.get(hit.id, {}).get
            hit.newer = pairs.latest(hit.id, [(score(o, cosine(o.id)), o) for o in later])


def _tag_mates(pairs: Pairs, hits: list[Hit], notes: dict[str, Note]) -> dict[str, list[Note]]:
    mates = {}
    for hit in hits:
        if hit.tags and (seqs := pairs.tag_mates(notes[hit.id], _RARE_TAG)):
            mates[hit.id] = list(pairs.notes(seqs, _TAG_MATES, after=hit.created_at).values())
    return mates


def _cosines(connection: apsw.Connection, meaning: Meaning, notes: Iterable[Note]) -> Cosines:
    """Between those of the memories that have a vector."""
    names = {seq: name for name, seq in seqs_of(connection, (note.id for note in notes)).items()}
    if not (stored := meaning.vectors_of(connection, names)):
        return {}
    ids = [names[seq] for seq in stored.seqs.tolist()]
    rows = (stored.vectors @ stored.vectors.T).tolist()
    return {name: dict(zip(ids, r, strict=True)) for name, r in zip(ids, rows, strict=True)}


def _with_riders(hits: list[Hit], known: dict[str, Hit], limit: int) -> list[Hit]:
    """Each hit, followed by the later memory that it names. The last hits make room for those.

    One that is a hit itself keeps its rank, unless it may have outdated the very first.
    """
    reply: dict[str, Hit] = {}
    for hit in hits:
        reply.setdefault(hit.id, hit)
        later = known.get(hit.newer or "")
        if later and later.id not in reply and (hit is hits[0] or later not in hits):
            reply[later.id] = later
            later.rides_with = None if later in hits else hit.id
    return list(reply.values())[:limit]

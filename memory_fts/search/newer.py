"""Marks the hits that a later memory may have outdated, and brings that memory into the reply.

It runs in every recall, so it searches no further than the other hits, the memories that share a
rare tag with the first few, and, if hits are scarce, those that share words with the first. `get`
and `review` search everywhere.
"""

from collections.abc import Iterable
from itertools import chain

import apsw

from ..model import records, times
from ..model.records import Hit, Memory
from ..storage.sqlfiles import sql
from . import pairing
from .meaning import Meaning
from .pairing import Comparer, Note
from .pairs import Pairs, seqs_of

LEAST_HITS = 10  # to ask for, so that a short reply has candidates too

_SEARCHED_FOR = 3  # hits
_RARE_TAG = 10  # memories; with a commoner tag, a pair shares enough words to be found by them
_TAG_MATES = 6
_COMPARED_HITS = 20  # later ones are compared with these, but not with each other
# The first hit's newer one goes ahead of it with this score as a pair, this share of its
# relevance, and this match.
_LEADING_SCORE = 0.7
_LEADING_SHARE = 0.6
_LEADING_MATCH = 0.5

Cosines = dict[str, dict[str, float]]  # by the ids of two memories


def is_turn(memory: Memory) -> bool:
    """As the SQL fragment `is_turn`. What was once said in a conversation is never outdated."""
    imported = memory.extraction_method == "structured_import"
    return imported and memory.source_type == "conversation" and memory.source_id is not None


def mark(
    pairs: Pairs,
    meaning: Meaning | None,
    hits: list[Hit],
    limit: int,
    now: float,
    half_life: float,
) -> list[Hit]:
    """The first `limit` hits, where the later memories that they name displace the last.

    :param meaning: None if the store has no model.
    :param hits: Best first. Those beyond `limit` serve as candidates.
    """
    reply = hits[:limit]
    notes = {hit.id: pairing.note_of(hit) for hit in hits if not is_turn(hit)}
    if not (judged := [hit for hit in reply if hit.id in notes]):
        return reply
    top = list(notes.values())[:_COMPARED_HITS]
    mates = _tag_mates(pairs, judged[:_SEARCHED_FOR], notes)
    if len(hits) < LEAST_HITS:
        # So narrow a query may fit only what has changed, such as the old value.
        first = judged[0]
        alike = pairs.by_words(first.content, after=first.created_at)
        mates[first.id] = [*mates.get(first.id, ()), *alike.values()]
    everyone = chain(notes.values(), *mates.values())
    cosines = _cosines(pairs.connection, meaning, everyone) if meaning else {}
    is_sure = False
    for hit in judged:
        note = notes[hit.id]
        if later := [other for other in top if other.day > note.day] + mates.get(hit.id, []):
            score, cosine = Comparer(note, pairs.tag_count).score, cosines.get(hit.id, {}).get
            scores = [score(other, cosine(other.id)) for other in later]
            if any(scores):
                hit.newer = pairs.latest(hit.id, list(zip(scores, later, strict=True)))
                is_sure |= hit is reply[0] and max(scores) >= _LEADING_SCORE
    if not (named := {hit.newer for hit in judged if hit.newer}):
        return reply
    known = {hit.id: hit for hit in hits}
    for memory_id in named - known.keys():
        known[memory_id] = _unranked(pairs.connection, memory_id, now, half_life)
    return _with_the_newer(reply, limit, known, is_sure)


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


def _unranked(connection: apsw.Connection, memory_id: str, now: float, half_life: float) -> Hit:
    parameters = {"id": memory_id, "today": times.julian_day(now), "half_life": half_life}
    row = connection.execute(sql("similar.weighed"), parameters).get
    return Hit(**records.from_row(row), weight=row[-1])


def _with_the_newer(hits: list[Hit], limit: int, known: dict[str, Hit], is_sure: bool) -> list[Hit]:
    """As many of the hits from the top as fit together with the memories that they name."""
    places = {hit.id: float(place) for place, hit in enumerate(hits)}
    best = hits[0]
    if best.newer:
        # It may be the true answer, so whoever reads only the top of the reply must meet it.
        later = known[best.newer]
        answers = later.relevance_score >= _LEADING_SHARE * best.relevance_score
        leads = is_sure and answers and (later.match or 0) >= _LEADING_MATCH
        hits = [later, *hits] if leads else [best, later, *hits[1:]]
        places[later.id] = -1 if leads else 0.5
        _stand_in(later, best, best.relevance_score)
    last_score = min(hit.relevance_score for hit in hits)
    kept: dict[str, Hit] = {}
    for hit in hits:
        if len(kept) < limit or hit.id in kept:
            kept[hit.id] = hit
            if hit.newer and hit.newer not in kept and len(kept) < limit:
                kept[hit.newer] = later = known[hit.newer]
                _stand_in(later, hit, later.relevance_score or last_score)
    return sorted(kept.values(), key=lambda h: (places.get(h.id, len(hits)), -h.relevance_score))


def _stand_in(later: Hit, marked: Hit, relevance: float) -> None:
    """On the same matter as the marked hit, it bears on the query as much."""
    later.relevance_score = relevance
    if marked.match is not None:
        later.match = max(later.match or 0, marked.match)
        later.text_score = later.text_score or 0.0

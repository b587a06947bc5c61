"""Marks the hits that a later memory may have outdated, and brings that memory into the reply.

It runs in every recall, so it searches no further than the other hits and, for the first few, the
memories that share a rare tag with them. `get` and `review` search everywhere.
"""

from collections.abc import Callable

from ..model import records, times
from ..model.records import Hit, Memory
from ..storage.sqlfiles import sql
from . import pairing, vectors
from .meaning import Meaning
from .pairing import Comparer, Note
from .similar import Pairs, seqs_of

LEAST_HITS = 10  # to ask for, so that a short reply has candidates too

_SEARCHED_FOR = 3  # hits
_RARE_TAG = 10  # memories; with a commoner tag, a pair shares enough words to be found by them
_TAG_MATES = 6
_COMPARED_HITS = 20  # later ones are compared with these, but not with each other

Cosine = Callable[[str, str], float | None]


def is_turn(memory: Memory) -> bool:
    """As the SQL fragment `is_turn`. What was once said in a conversation is never outdated."""
    imported = memory.extraction_method == "structured_import"
    return imported and memory.source_type == "conversation" and memory.source_id is not None


def mark(
    pairs: Pairs, meaning: Meaning, hits: list[Hit], limit: int, now: float, half_life: float | None
) -> list[Hit]:
    """The first `limit` hits in their order, where later memories that they name displace the last.

    The one that the first hit names comes second. Hits beyond `limit` serve as candidates.
    """
    reply = hits[:limit]
    judged = [hit for hit in reply if not is_turn(hit)]
    if not any(hit.tags or hit.created_at < other.created_at for hit in judged for other in hits):
        return reply
    notes = {hit.id: pairing.note_of(hit) for hit in hits if not is_turn(hit)}
    mates = {hit.id: _tag_mates(pairs, hit, notes) for hit in judged[:_SEARCHED_FOR]}
    cosine = _cosines(pairs, meaning, [*notes, *(n.id for some in mates.values() for n in some)])
    top = list(notes.values())[:_COMPARED_HITS]
    for hit in judged:
        note = notes[hit.id]
        if later := [other for other in top if other.day > note.day] + mates.get(hit.id, []):
            comparer = Comparer(note, pairs.tag_count)
            scores = [comparer.score(other, cosine(hit.id, other.id)) for other in later]
            if any(scores):
                hit.newer = pairs.latest(hit.id, list(zip(scores, later, strict=True)))

    def fetch(memory_id: str) -> Hit:
        known = next((hit for hit in hits if hit.id == memory_id), None)
        return known or _unranked(pairs, memory_id, now, half_life)

    return _with_the_newer(reply, limit, fetch)


def _tag_mates(pairs: Pairs, hit: Hit, notes: dict[str, Note]) -> list[Note]:
    seqs = pairs.tag_mates(notes[hit.id], _RARE_TAG)
    return list(pairs.notes(seqs, _TAG_MATES, after=hit.created_at).values())


def _cosines(pairs: Pairs, meaning: Meaning, ids: list[str]) -> Cosine:
    """From the stored vectors. It gives None for a pair that lacks one."""
    connection = pairs.connection
    seqs = seqs_of(connection, set(ids)) if vectors.noted_model(connection) else {}
    stored = meaning.vectors_of(connection, seqs.values()) if seqs else None
    if not stored:
        return lambda first, second: None
    row_of_seq = {seq: row for row, seq in enumerate(stored.seqs.tolist())}
    rows = {name: row_of_seq[seq] for name, seq in seqs.items() if seq in row_of_seq}
    table: list[list[float]] = (stored.vectors @ stored.vectors.T).tolist()
    return lambda a, b: table[rows[a]][rows[b]] if a in rows and b in rows else None


def _with_the_newer(hits: list[Hit], limit: int, fetch: Callable[[str], Hit]) -> list[Hit]:
    """As many of the hits from the top as fit together with the memories that they name."""
    kept: dict[str, Hit] = {}
    for hit in hits:
        if len(kept) < limit or hit.id in kept:
            kept[hit.id] = hit
            if hit.newer and hit.newer not in kept and len(kept) < limit:
                kept[hit.newer] = later = fetch(hit.newer)
                later.relevance_score = later.relevance_score or hits[-1].relevance_score
                if hit.match is not None:  # on the same matter, it bears on the query as much
                    later.match = max(later.match or 0, hit.match)
                    later.text_score = later.text_score or 0.0
    places = {hit.id: float(place) for place, hit in enumerate(hits)}
    best = hits[0]
    if best.newer in kept:
        # It may be the true answer, so whoever reads only the top of the reply must meet it.
        places[best.newer] = 0.5
        kept[best.newer].relevance_score = best.relevance_score
    return sorted(kept.values(), key=lambda h: (places.get(h.id, len(hits)), -h.relevance_score))


def _unranked(pairs: Pairs, memory_id: str, now: float, half_life: float | None) -> Hit:
    connection = pairs.connection
    half_life = half_life or connection.execute(sql("format.half_life")).get
    parameters = {"id": memory_id, "today": times.julian_day(now), "half_life": half_life}
    row = connection.execute(sql("similar.weighed"), parameters).get
    return Hit(**records.from_row(row), weight=row[-1])

"""Finds the memories that one memory may replace or repeat, or be outdated by."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from ..memories.filters import Filters
from ..model import times
from ..model.records import Memory
from ..model.results import Similar
from ..recall.engine import Engine
from ..storage.database import Database
from ..vectors import state
from . import outdating, pairing
from .pairing import Comparer, Note
from .pairs import COMPARED, Pairs, seqs_of

_MOST_SIMILAR = 3
_NEAREST = 10


class Compared(NamedTuple):
    score: float
    note: Note
    is_near_copy: bool


def find(
    database: Database, engine: Engine, memory: Memory, filters: Filters, now: float
) -> list[Similar]:
    """What a new memory may replace or repeat, the likeliest first."""
    with _compared(database, engine, memory, filters, now) as (pairs, compared):
        # A near copy is shown whatever its score: the caller has both texts and can judge.
        note = pairing.note_of(memory)
        shown = [
            other
            for other in compared
            if other.score
            or other.is_near_copy
            or outdating.is_sure(other.note, note, pairs.tag_count)
        ]
        shown.sort(key=lambda other: (other.score, other.note.day), reverse=True)
        ids = (other.note.id for other in shown if not pairs.is_cleared(memory.id, other.note.id))
        return list(map(pairs.described, islice(ids, _MOST_SIMILAR)))


def find_newer(
    database: Database, engine: Engine, memory: Memory, filters: Filters, now: float
) -> str | None:
    """The id of a later memory that has outdated this one."""
    note = pairing.note_of(memory)
    filters = filters._replace(since=times.to_text(note.day * times.DAY))
    with _compared(database, engine, memory, filters, now) as (pairs, compared):
        return pairs.newer(note, (other.note for other in compared))


@contextmanager
def _compared(
    database: Database, engine: Engine, memory: Memory, filters: Filters, now: float
) -> Iterator[tuple[Pairs, list[Compared]]]:
    """The memories that share rare words or tags with this one, or its meaning."""
    filters = filters._replace(no_turns=True)
    with database.read() as connection:
        own_seq = seqs_of(connection, [memory.id]).get(memory.id, 0)
        probe = engine.meaning.probe_of(connection, own_seq)
    if probe and probe.legibility < state.LEGIBLE:
        probe = None
    near = engine.nearest(probe, filters, now, _NEAREST) if probe else []
    with database.read() as connection:
        pairs = Pairs(connection, filters, now)
        comparer = Comparer(pairing.note_of(memory), pairs.tag_count)
        notes = pairs.by_words(memory.content)
        mates = pairs.with_rare_tags(memory.tags, pairing.COMMON_TAG)
        notes |= pairs.notes(mates, COMPARED) | pairs.notes(near)
        notes.pop(own_seq, None)
        cosines = engine.meaning.similarities(connection, probe, notes) if probe else {}
        compared = [
            Compared(comparer.score(note, cosines.get(seq)), note, comparer.is_near_copy(note))
            for seq, note in notes.items()
        ]
        yield pairs, compared

"""Numpy columns that describe every memory, to filter all matches and estimate their scores.

A memory's *position* is its place in the columns. Names are kept as checksums and numbers are
rounded, so a filter here may let a row through that the ranking query then refuses, but never
the other way round.
"""

import zlib
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ..core import records, times, weights
from ..memories.filters import Filters
from ..storage.arrays import numbers
from ..storage.sqlfiles import sql

Mask = NDArray[np.bool_]
Positions = NDArray[np.integer[Any]]
Scores = NDArray[np.float64]

_DAY_ZERO = 2_461_000  # times count from this Julian day in 2025, so that 32-bit floats suffice
_BATCH = 20_000
_CACHED_NAMES = 4_096  # the size of each converter's cache


class Rows(NamedTuple):
    seq: NDArray[np.int64]  # ascending
    length: NDArray[np.uint16]  # in words, as FTS5 counts them
    static_weight: NDArray[np.float32]  # the weight before decay; -1 for a deleted row
    # Times are in days, as `day` gives them.
    fresh: NDArray[np.float32]  # when the decay starts; far in the future for a pinned memory
    used: NDArray[np.float32]  # the last recall, which undoes a part of the decay
    created: NDArray[np.float32]
    visible_until: NDArray[np.float32]  # minus infinity when hidden or deleted
    confidence: NDArray[np.uint8]
    trust: NDArray[np.uint8]
    is_turn: Mask
    has_learned_words: Mask  # whether useful votes have added words to the memory
    project: NDArray[np.uint32]  # 0 for none
    category: NDArray[np.uint16]
    author: NDArray[np.uint16]
    speaker: NDArray[np.uint16]  # 0 unless it is from a conversation

    def weight(self, positions: Positions, now: float, half_life: float) -> Scores:
        age = day(now) - self.fresh.take(positions).astype(float)
        unused_for = day(now) - self.used.take(positions).astype(float)
        decay = weights.fading(age, unused_for, half_life, np.exp2)
        weight: Scores = self.static_weight.take(positions) * decay
        return weight

    def positions(self, seqs: NDArray[np.int64]) -> Positions:
        """Return the positions at which these rows are, or would be inserted."""
        return self.seq.searchsorted(seqs)

    def find(self, seqs: NDArray[np.int64]) -> tuple[Positions, Mask]:
        """Return each seq's position, and a mask of the seqs that exist."""
        if not len(self.seq):
            return np.zeros(len(seqs), np.intp), np.zeros(len(seqs), bool)
        first, last = self.seq.item(0), self.seq.item(-1)
        if last - first + 1 == len(self.seq):  # no gaps, so a subtraction does the work of a search
            return seqs - first, (seqs >= first) & (seqs <= last)
        positions = self.positions(seqs)
        return positions, self.seq.take(positions, mode="clip") == seqs


# The dtype of each column, taken from its annotation.
_TYPES = [column.__args__[1].__args__[0] for column in Rows.__annotations__.values()]


def day(seconds: float) -> float:
    """Convert a Unix time to the unit of the columns: days since `_DAY_ZERO`."""
    return times.julian_day(seconds) - _DAY_ZERO


def checksum(name: str | None) -> int:
    return zlib.crc32(name.encode(errors="replace")) | 1 if name else 0


def short_checksum(name: str | None) -> int:
    """Return a 16-bit checksum that ignores case, or 0 if there is no name."""
    return checksum(name and name.casefold()) & 0xFFFF


def passing(connection: apsw.Connection, rows: Rows, filters: Filters, now: float) -> Mask:
    """Return a mask of the rows that may pass the filters.

    It can include too many rows. The SQL fragment `recallable` makes the exact check later.
    """
    mask = rows.visible_until >= day(now)
    if filters.project:
        own = rows.project == checksum(filters.project)
        mask &= own if filters.only_project else own | (rows.project == 0)
    if filters.category:
        mask &= rows.category == short_checksum(filters.category)
    if filters.author:
        mask &= rows.author == short_checksum(filters.author)
    if filters.tags:
        tags = records.to_json(filters.stored_tags(connection))
        mask &= _among(rows, connection.execute(sql("rows.tagged"), (tags,)).get)
    if filters.source:
        mask &= _among(rows, connection.execute(sql("sources.rows"), filters._asdict()).get)
    if filters.not_from:
        files = records.to_json(filters.not_from)
        mask &= ~_among(rows, connection.execute(sql("sources.rows_of_files"), (files,)).get)
    if filters.min_confidence:
        mask &= rows.confidence >= int(filters.min_confidence * 255)
    if filters.min_trust:
        mask &= rows.trust >= int(filters.min_trust * 255)
    if filters.since:
        mask &= rows.created >= day(datetime.fromisoformat(filters.since).timestamp() - 1)
    if filters.until:
        mask &= rows.created <= day(datetime.fromisoformat(filters.until).timestamp() + 1)
    if filters.no_turns:
        mask &= ~rows.is_turn
    return mask


def _among(rows: Rows, seqs: str | None) -> Mask:
    """Return a mask of the rows whose seqs are in this comma-separated list."""
    positions, exists = rows.find(numbers(seqs))
    mask = np.zeros(len(rows.seq), bool)
    mask[positions[exists]] = True
    return mask


def _word_count(sizes: bytes | None) -> int:
    """Sum a row's column sizes, which FTS5 keeps as varints: seven bits a byte, plus a flag."""
    total = number = 0
    for byte in sizes or b"":
        number = number << 7 | byte & 0x7F
        if byte < 0x80:
            total, number = total + number, 0
    return min(total, 0xFFFF)


def _of_text(convert: Callable[[Any], int]) -> Callable[[Any], int]:
    """Wrap a converter of strings so that it accepts SQLite's raw bytes, and cache its results."""
    return lru_cache(_CACHED_NAMES)(lambda raw: convert(records.decode(raw)))


# These functions convert the columns that SQL cannot give as numbers.
_CONVERTERS: dict[str, Callable[[Any], int]] = {
    "length": lru_cache(_CACHED_NAMES)(_word_count),
    "project": _of_text(checksum),
    "category": _of_text(short_checksum),
    "author": _of_text(short_checksum),
    "speaker": _of_text(short_checksum),
}


def read(connection: apsw.Connection, statement: str, **bindings: int) -> Iterator[Rows]:
    """Yield in batches the rows that a statement of rows.sql selects."""
    cursor = connection.execute(sql(f"rows.{statement}"), bindings | {"day_zero": _DAY_ZERO})
    while batch := list(islice(cursor, _BATCH)):
        columns = zip(Rows._fields, zip(*batch, strict=True), _TYPES, strict=True)
        yield Rows._make(
            np.fromiter(map(_CONVERTERS[name], raw) if name in _CONVERTERS else raw, kind)
            for name, raw, kind in columns
        )


def apply_recalls(connection: apsw.Connection, rows: Rows, version: int) -> int:
    """Update each row's time of last use from the recalls logged after `version`.

    Return the number of those log entries.
    """
    logged = {"version": version, "day_zero": _DAY_ZERO}
    seqs, days, count = connection.execute(sql("rows.recalled"), logged).get
    if count:
        positions, exists = rows.find(numbers(seqs))
        rows.used[positions[exists]] = np.fromstring(days, sep=",")[exists]
    return int(count)


def empty(size: int) -> Rows:
    return Rows._make(np.empty(size, kind) for kind in _TYPES)


def write(rows: Rows, where: slice | Positions, values: Rows) -> None:
    for name in Rows._fields:
        getattr(rows, name)[where] = getattr(values, name)


def part(rows: Rows, start: int, end: int) -> Rows:
    return Rows._make(column[start:end] for column in rows)


def pack(rows: Rows) -> bytes:
    return b"".join(column.tobytes() for column in rows)


def unpack(data: bytes, size: int) -> Rows:
    columns, start = [], 0
    for kind in _TYPES:
        columns.append(np.frombuffer(data, kind, size, start))
        start += columns[-1].nbytes
    return Rows._make(columns)

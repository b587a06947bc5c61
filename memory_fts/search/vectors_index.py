"""Nearest neighbours: the signs of every vector in memory choose a shortlist for exact cosines.

The signs are kept as bit planes, one for each dimension with a bit for each chunk. That lets a
search weigh each dimension by the query's own component and skip those near zero, which is both
faster and more accurate than the Hamming distance, where all count alike.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ..storage.connections import epoch
from ..storage.sqlfiles import sql
from . import vectors_stored
from .rows import numbers
from .vectors import LEGIBLE, NotedModel
from .vectors_kept import KeptVectors
from .vectors_stored import Vector

Seqs = NDArray[np.int64]
Allowed = Callable[[Seqs], NDArray[np.bool_]]
Bits = NDArray[np.uint8]


class _Search(NamedTuple):
    # A component counts 1, 2 or 4 from these sizes on, in units of their root mean square.
    weight_steps: tuple[float, ...]
    shortlist_scale: int  # times the cube root of the number of chunks


_FROM_FILE = _Search((0.4, 0.85, 1.7), 10)  # a shortlist of 1,000 in a million
_FROM_MEMORY = _Search((0.8, 1.4), 22)  # as accurate, with fewer votes and a longer shortlist
_SHORTEST_SHORTLIST = 200
_SHORTLIST_PER_RESULT = 4
_SEARCHES_BEFORE_KEEPING = 3  # a command or a hook asks less, and would only be slowed
_LOADED_AT_ONCE = 16_384
_COUNTED_AT_ONCE = 131_072  # bytes of each plane, so that the work stays in the CPU's cache


class _Signs(NamedTuple):
    """The first `size` places of the arrays never change, so a search needs no lock."""

    ids: Seqs  # of the chunks, ascending
    seqs: Seqs
    planes: Bits
    size: int


class Index:
    """Chunks that were deleted stay in it, and drop out when their vectors are looked up."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._signs = _empty(0, 0)
        self._kept: KeptVectors  # set with the origin
        self._origin: object = None
        self._searches = 0
        self._read_up_to = 0  # a chunk's id
        self._misses = 0  # look-ups of deleted chunks

    def nearest(
        self,
        connection: apsw.Connection,
        model: NotedModel,
        vector: Vector,
        count: int,
        allowed: Allowed,
    ) -> list[int]:
        self._searches += 1
        signs, kept = self.refresh(
            connection, model, whole=self._searches >= _SEARCHES_BEFORE_KEEPING
        )
        if not signs.size or count < 1:
            return []
        search = _FROM_MEMORY if kept.size >= signs.size else _FROM_FILE
        by_size = int(search.shortlist_scale * signs.size ** (1 / 3))
        wanted = max(_SHORTEST_SHORTLIST, by_size, count * _SHORTLIST_PER_RESULT)
        votes = (
            _votes(signs, vector, search.weight_steps)
            if signs.size > wanted
            else np.zeros(signs.size, np.uint8)
        )
        read = count + count // 2  # from the file
        while True:
            shortlist = _shortlist(votes, wanted, signs.seqs, allowed)
            places = kept.narrowed(shortlist, vector, read)
            ids = signs.ids[places].tolist()
            cosines = vectors_stored.chunk_cosines(connection, vector, ids)
            self._misses += len(ids) - len(cosines)
            seq_of = dict(zip(ids, signs.seqs[places].tolist(), strict=True))
            best_first = sorted(cosines, key=cosines.__getitem__, reverse=True)
            found = list(dict.fromkeys(map(seq_of.__getitem__, best_first)))
            # Deleted chunks, or those of one long memory, may have filled the shortlist.
            is_all = len(places) == len(shortlist) < wanted
            if is_all or (len(found) >= count and 2 * len(cosines) >= len(ids)):
                return found[:count]
            wanted, read = 4 * wanted, 4 * read

    def refresh(
        self, connection: apsw.Connection, model: NotedModel, *, whole: bool
    ) -> tuple[_Signs, KeptVectors]:
        """Read the chunks that were added since the last call; with `whole`, their vectors too.

        Start anew if the file or the model is another, or deleted chunks have cost as much.
        """
        origin = (model.fingerprint, epoch(connection))
        width = (model.dimensions + 7) // 8
        last = connection.execute(sql("vectors.last_chunk")).get
        with self._lock:
            if origin != self._origin or self._misses > self._signs.size:
                size = connection.execute(sql("vectors.chunk_count")).get
                self._origin, self._signs = origin, _empty(width * 8, size + size // 16)
                self._kept = KeptVectors(model.dimensions)
                self._read_up_to = self._misses = 0
            while self._read_up_to < last:
                values = {"id": self._read_up_to, "count": _LOADED_AT_ONCE, "bytes": width}
                found = connection.execute(
                    sql("vectors.signs_after"), values | {"legible": LEGIBLE}
                )
                ids, seqs, bits = found.get
                if ids:
                    self._signs = _extended(self._signs, numbers(ids), numbers(seqs), bits)
                self._read_up_to = int(self._signs.ids[self._signs.size - 1]) if ids else last
            if whole:  # another thread may have read chunks that this transaction cannot see
                held = self._signs.ids[: self._signs.size]
                self._kept.extend(connection, held[: held.searchsorted(last, "right")])
            return self._signs, self._kept


def _empty(planes: int, capacity: int) -> _Signs:
    ids, seqs = np.zeros((2, capacity), np.int64)
    return _Signs(ids, seqs, np.zeros((planes, (capacity + 7) // 8), np.uint8), 0)


def _extended(signs: _Signs, ids: Seqs, seqs: Seqs, bits: bytes) -> _Signs:
    start, end = signs.size, signs.size + len(ids)
    if end > len(signs.ids):
        old, signs = signs, _empty(len(signs.planes), end * 5 // 4)
        signs.ids[:start], signs.seqs[:start] = old.ids[:start], old.seqs[:start]
        signs.planes[:, : old.planes.shape[1]] = old.planes
    signs.ids[start:end], signs.seqs[start:end] = ids, seqs
    rows = np.frombuffer(bits, np.uint8).reshape(len(ids), -1)
    # Begin at a whole byte of the planes; the zeros in front change nothing.
    columns = np.zeros((rows.shape[1], start % 8 + len(ids)), np.uint8)
    columns[:, start % 8 :] = rows.T
    for bit in range(8):
        packed = np.packbits(columns & (128 >> bit), axis=1)
        signs.planes[bit::8, start // 8 : (end + 7) // 8] |= packed
    return signs._replace(size=end)


def _votes(signs: _Signs, vector: Vector, steps: tuple[float, ...]) -> Bits:
    """For each chunk, the summed weight of the dimensions where its sign is the query's."""
    powers = np.searchsorted(steps, np.abs(vector) * len(vector) ** 0.5) - 1
    dimensions = np.flatnonzero(powers >= 0)
    voters = list(
        zip(
            dimensions.tolist(),
            powers[dimensions].tolist(),
            (vector[dimensions] > 0).tolist(),
            strict=True,
        )
    )
    digits = sum(1 << power for _, power, _ in voters).bit_length()
    used = signs.planes[:, : (signs.size + 7) // 8]
    votes = np.zeros(used.shape[1] * 8, np.uint8)
    for start in range(0, used.shape[1], _COUNTED_AT_ONCE):
        block = used[:, start : start + _COUNTED_AT_ONCE]
        sums = _Sums(digits, block.shape[1])
        for dimension, power, is_positive in voters:
            sums.add(block[dimension] if is_positive else ~block[dimension], power)
        part = votes[start * 8 : (start + _COUNTED_AT_ONCE) * 8]
        for digit in reversed(sums.finish()[-8:]):  # as many as a byte holds
            part += part
            part += np.unpackbits(digit)
    return votes[: signs.size]


class _Sums:
    """A counter for each bit of a plane, kept as one plane for each binary digit."""

    def __init__(self, digits: int, width: int) -> None:
        self._digits = [np.zeros(width, np.uint8) for _ in range(digits)]
        self._either, self._both = np.empty((2, width), np.uint8)  # reused, so they stay in cache
        self._unpaired: dict[int, Bits] = {}

    def add(self, plane: Bits, power: int) -> None:
        """Add 2 ** power where the plane has a 1. A carry-save adder takes two planes at a time."""
        while power < len(self._digits):
            if (other := self._unpaired.pop(power, None)) is None:
                self._unpaired[power] = plane
                return
            digit, carry = self._digits[power], plane & other
            either = np.bitwise_xor(plane, other, self._either)
            carry |= np.bitwise_and(either, digit, self._both)
            digit ^= either
            plane, power = carry, power + 1

    def finish(self) -> list[Bits]:
        """The digits, lowest first."""
        for power, digit in enumerate(self._digits):
            if power in self._unpaired:
                self.add(np.zeros_like(digit), power)
        return self._digits


def _shortlist(votes: Bits, wanted: int, seqs: Seqs, allowed: Allowed) -> Seqs:
    """The places of the allowed chunks with the most votes, ascending."""
    asked = wanted + wanted // 4
    while True:
        places = np.flatnonzero(votes >= _threshold(votes, asked))
        is_all = len(places) == len(votes)
        places = places[allowed(seqs[places])]
        if is_all or len(places) >= wanted:
            # Of equals, the later ones.
            return np.sort(places[np.argsort(votes[places], kind="stable")[-wanted:]])
        asked *= 2 * wanted // max(len(places), 1)


def _threshold(votes: Bits, count: int) -> int:
    """The highest number of votes that `count` chunks reach."""
    threshold = 0
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        if np.count_nonzero(votes >= threshold + bit) >= count:
            threshold += bit
    return threshold

"""Finds the memories whose vectors are nearest to a given one, without reading every vector.

Only the sign of each component is kept in memory. A chunk scores points for each dimension in which
it has the same sign as the query, and the best chunks get exact cosines from the file. A dimension
in which the query is far from zero gives more points, which is both faster and more accurate than
the Hamming distance, where all count alike.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ..storage.arrays import numbers
from ..storage.connections import epoch
from ..storage.sqlfiles import sql
from . import stored_vectors
from .state import MIN_COVERAGE, StoredModel
from .stored_vectors import Vector

Bits = NDArray[np.uint8]
Integers = NDArray[np.int64]
Allowed = Callable[[Integers], NDArray[np.bool_]]

# A dimension gives 1, 2 or 4 points once the query's component passes the first, second or third
# of these magnitudes, which are in units of the components' root mean square.
_POINT_STEPS = (0.4, 0.85, 1.7)
_SHORTLIST_SCALE = 10  # times the cube root of the number of chunks: 1,000 in a million
_SHORTEST_SHORTLIST = 200
_SHORTLIST_PER_RESULT = 4
_LOADED_AT_ONCE = 16_384


class _Signs(NamedTuple):
    """The sign bits of all chunks. The first `size` entries never change, so reads need no lock."""

    ids: Integers  # of the chunks, ascending
    seqs: Integers
    planes: Bits  # a row for each dimension, with a bit for each chunk
    size: int


class Index:
    """An in-memory index for nearest-neighbour search, with the sign bits of each stored vector.

    There is a vector for each chunk of a memory's text. Deleted chunks stay in the index, and drop
    out of a result when their vectors are looked up.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._signs = _empty(0, 0)
        self._origin: object = None  # the model and the file that the signs are from
        self._last_read_id = 0
        self._misses = 0  # look-ups of deleted chunks

    def nearest(
        self,
        connection: apsw.Connection,
        model: StoredModel,
        vector: Vector,
        count: int,
        allowed: Allowed,
    ) -> list[int]:
        """Return the seqs of the `count` memories nearest to the vector, nearest first.

        Memories in a language that the model does not know are left out.

        :param allowed: Takes an array of seqs, and returns a mask of those that may be in the
            result. It may be called several times, and be given hidden, deleted or repeated seqs.
        """
        signs = self.refresh(connection, model)
        if not signs.size:
            return []
        by_size = int(_SHORTLIST_SCALE * signs.size ** (1 / 3))
        wanted = max(_SHORTEST_SHORTLIST, by_size, count * _SHORTLIST_PER_RESULT)
        scores = SignScores(signs.planes, signs.size, vector)
        while True:
            shortlist = _shortlist(scores, wanted, signs.seqs, allowed)
            ids = signs.ids[shortlist].tolist()
            cosines = stored_vectors.chunk_cosines(connection, vector, ids)
            self._misses += len(ids) - len(cosines)
            seq_of = dict(zip(ids, signs.seqs[shortlist].tolist(), strict=True))
            best_first = sorted(cosines, key=cosines.__getitem__, reverse=True)
            found = list(dict.fromkeys(seq_of[chunk] for chunk in best_first))
            # Deleted chunks, or those of one long memory, may have filled the shortlist.
            if len(ids) < wanted or (len(found) >= count and 2 * len(cosines) >= len(ids)):
                return found[:count]
            wanted *= 4

    def refresh(self, connection: apsw.Connection, model: StoredModel) -> _Signs:
        """Read the signs of the chunks that were added since the last call.

        Everything is reloaded if the file or the model has changed, or once there have been more
        look-ups of deleted chunks than there are chunks.
        """
        origin = (model.fingerprint, model.calibration, epoch(connection))
        width = (model.dimensions + 7) // 8
        asked = {"count": _LOADED_AT_ONCE, "bytes": width, "min_coverage": MIN_COVERAGE}
        last_id = connection.execute(sql("vectors.last_chunk")).get
        with self._lock:
            if origin != self._origin or self._misses > self._signs.size:
                size = connection.execute(sql("vectors.chunk_count")).get
                self._origin, self._signs = origin, _empty(width * 8, size + size // 16)
                self._last_read_id = self._misses = 0
            while self._last_read_id < last_id:
                asked["id"] = self._last_read_id
                ids, seqs, bits = connection.execute(sql("vectors.signs_after"), asked).get
                if ids:
                    self._signs = _extended(self._signs, numbers(ids), numbers(seqs), bits)
                self._last_read_id = int(self._signs.ids[self._signs.size - 1]) if ids else last_id
            return self._signs


def _empty(planes: int, capacity: int) -> _Signs:
    ids, seqs = np.zeros((2, capacity), np.int64)
    return _Signs(ids, seqs, np.zeros((planes, (capacity + 7) // 8), np.uint8), 0)


def _extended(signs: _Signs, ids: Integers, seqs: Integers, bits: bytes) -> _Signs:
    start, end = signs.size, signs.size + len(ids)
    if end > len(signs.ids):
        old, signs = signs, _empty(len(signs.planes), end * 5 // 4)
        signs.ids[:start], signs.seqs[:start] = old.ids[:start], old.seqs[:start]
        signs.planes[:, : old.planes.shape[1]] = old.planes
    signs.ids[start:end], signs.seqs[start:end] = ids, seqs
    rows = np.frombuffer(bits, np.uint8).reshape(len(ids), -1)
    # The columns begin at a whole byte of the planes. The zeros in front change nothing.
    columns = np.zeros((rows.shape[1], start % 8 + len(ids)), np.uint8)
    columns[:, start % 8 :] = rows.T
    for bit in range(8):
        packed = np.packbits(columns & (128 >> bit), axis=1)
        signs.planes[bit::8, start // 8 : (end + 7) // 8] |= packed
    return signs._replace(size=end)


class SignScores:
    """Each chunk's score for the signs that it shares with a query, which estimates their cosine.

    The scores are kept as one plane of bits for each binary digit (a bit-sliced index).
    """

    def __init__(self, planes: Bits, size: int, vector: Vector) -> None:
        """Score the first `size` chunks against the query's `vector`."""
        self.size = size
        powers = np.searchsorted(_POINT_STEPS, np.abs(vector) * len(vector) ** 0.5) - 1
        counted = {dimension: int(power) for dimension, power in enumerate(powers) if power >= 0}
        most = sum(2**power for power in counted.values())
        # The lowest digit comes first, and each is padded to a whole number of 64-bit words.
        self._digits = np.zeros((most.bit_length(), (size + 63) // 64 * 8), np.uint8)
        width = (size + 7) // 8
        digits = list(self._digits[:, :width])
        either, both = np.empty((2, width), np.uint8)  # reused, so as to stay in the CPU's cache
        unpaired: dict[int, Bits] = {}

        def add(plane: Bits, power: int) -> None:
            """Add 2 ** power to each score whose bit in `plane` is 1, by carry-save addition."""
            while power < len(digits) and power in unpaired:
                other = unpaired.pop(power)
                carry = plane & other
                np.bitwise_xor(plane, other, either)
                carry |= np.bitwise_and(either, digits[power], both)
                digits[power] ^= either
                plane, power = carry, power + 1
            unpaired[power] = plane

        for dimension, power in counted.items():
            plane = planes[dimension, :width]
            add(plane if vector[dimension] > 0 else ~plane, power)
        for power in range(len(digits)):
            if power in unpaired:
                add(np.zeros(width, np.uint8), power)

    def highest(self, count: int) -> Integers:
        """Return the positions of the `count` chunks with the best scores, in ascending order.

        Chunks that tie with the last of them are included, so there may be more than `count`.
        """
        digits = self._digits.view(np.uint64)
        ahead = np.zeros(digits.shape[1], np.uint64)
        tied = ~ahead
        for digit in digits[::-1]:
            higher = tied & digit
            if np.bitwise_count(ahead | higher).sum() >= count:
                tied = higher
            else:
                ahead |= higher
                tied ^= higher
        return np.unpackbits((ahead | tied).view(np.uint8), count=self.size).view(bool).nonzero()[0]

    def of(self, positions: Integers) -> Integers:
        """Return the scores of the chunks at these positions."""
        bits = self._digits.take(positions >> 3, axis=1) >> (7 - positions % 8).astype(np.uint8) & 1
        scores: Integers = (1 << np.arange(len(bits))) @ bits
        return scores


def _shortlist(scores: SignScores, wanted: int, seqs: Integers, allowed: Allowed) -> Integers:
    """Choose the `wanted` allowed chunks with the best scores, and return their positions."""
    asked = wanted + wanted // 4
    while True:
        positions = scores.highest(asked)
        is_all = len(positions) == scores.size
        positions = positions[allowed(seqs[positions])]
        if is_all or len(positions) >= wanted:
            # Among chunks with equal scores, the later ones are kept.
            return positions[np.argsort(scores.of(positions), kind="stable")[-wanted:]]
        asked *= 2 * wanted // max(len(positions), 1)

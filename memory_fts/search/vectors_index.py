"""Nearest neighbours: the signs of every vector in memory choose a shortlist for exact cosines.

The signs are kept as bit planes, one for each dimension with a bit for each chunk. A search reads
only the planes of the query's largest components, which is both faster and more accurate than the
Hamming distance over all of them, where a component near zero has as loud a vote as any.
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
from .vectors import LEGIBLE, NotedModel
from .vectors_stored import Vector

Seqs = NDArray[np.int64]
Allowed = Callable[[Seqs], NDArray[np.bool_]]
Bits = NDArray[np.uint8]

_VOTING_DIMENSIONS = 191  # at most 255, so that a count fits a byte
_SHORTLIST = 300
_SHORTLIST_PER_RESULT = 4
_LOADED_AT_ONCE = 16_384
_COUNTED_AT_ONCE = 16_384  # bytes of each plane, so that the work stays in the CPU's cache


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
        self._signs = _empty(0)
        self._origin: object = None

    def nearest(
        self,
        connection: apsw.Connection,
        model: NotedModel,
        vector: Vector,
        count: int,
        allowed: Allowed,
    ) -> list[int]:
        signs = self.refresh(connection, model)
        if not signs.size or count < 1:
            return []
        votes = _votes(signs, vector)
        wanted = max(_SHORTLIST, count * _SHORTLIST_PER_RESULT)
        while True:
            places = _shortlist(votes, wanted, signs.seqs, allowed)
            ids = signs.ids[places].tolist()
            cosines = vectors_stored.chunk_cosines(connection, vector, ids)
            seq_of = dict(zip(ids, signs.seqs[places].tolist(), strict=True))
            best_first = sorted(cosines, key=cosines.__getitem__, reverse=True)
            found = list(dict.fromkeys(map(seq_of.__getitem__, best_first)))
            # Deleted chunks, or those of one long memory, may have filled the shortlist.
            if len(places) < wanted or (len(found) >= count and 2 * len(cosines) >= wanted):
                return found[:count]
            wanted *= 4

    def refresh(self, connection: apsw.Connection, model: NotedModel) -> _Signs:
        """Read the chunks that were added since the last call, or all if the file is another."""
        origin = (model.fingerprint, epoch(connection))
        width = (model.dimensions + 7) // 8
        values = {"legible": LEGIBLE, "bytes": width}
        with self._lock:
            if origin != self._origin or not _continues(connection, self._signs, values):
                self._origin, self._signs = origin, _empty(width * 8)
            while True:
                step = {"id": _last_id(self._signs), "count": _LOADED_AT_ONCE}
                ids, seqs, bits = connection.execute(sql("vectors.signs_after"), values | step).get
                if not ids:
                    return self._signs
                self._signs = _extended(self._signs, _numbers(ids), _numbers(seqs), bits)


def _empty(planes: int) -> _Signs:
    return _Signs(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((planes, 0), np.uint8), 0)


def _last_id(signs: _Signs) -> int:
    return int(signs.ids[signs.size - 1]) if signs.size else 0


def _numbers(text: str) -> Seqs:
    return np.fromstring(text, np.int64, sep=",")


def _continues(connection: apsw.Connection, signs: _Signs, values: dict[str, float]) -> bool:
    """Whether the last chunk that the file and the index should share is the same in both."""
    row = connection.execute(sql("vectors.last_signs"), values | {"id": _last_id(signs)}).get
    if not row:
        return not signs.size
    chunk, seq, bits = row
    place = int(np.searchsorted(signs.ids[: signs.size], chunk))
    if place == signs.size or (signs.ids[place], signs.seqs[place]) != (chunk, seq):
        return False
    return bool(np.packbits(signs.planes[:, place // 8] & (128 >> place % 8)).tobytes() == bits)


def _extended(signs: _Signs, ids: Seqs, seqs: Seqs, bits: bytes) -> _Signs:
    start, end = signs.size, signs.size + len(ids)
    if end > len(signs.ids):
        more = (end * 3 // 2 - len(signs.ids)) // 8 + 1
        signs = _Signs(
            np.pad(signs.ids, (0, more * 8)),
            np.pad(signs.seqs, (0, more * 8)),
            np.pad(signs.planes, ((0, 0), (0, more))),
            start,
        )
    signs.ids[start:end], signs.seqs[start:end] = ids, seqs
    rows = np.frombuffer(bits, np.uint8).reshape(len(ids), -1)
    # Begin at a whole byte of the planes; the zeros in front change nothing.
    columns = np.zeros((rows.shape[1], start % 8 + len(ids)), np.uint8)
    columns[:, start % 8 :] = rows.T
    for bit in range(8):
        packed = np.packbits(columns & (128 >> bit), axis=1)
        signs.planes[bit::8, start // 8 : (end + 7) // 8] |= packed
    return signs._replace(size=end)


def _votes(signs: _Signs, vector: Vector) -> Bits:
    """For each chunk, how many of the query's largest components have the same sign in it."""
    voting = np.argsort(-np.abs(vector))[:_VOTING_DIMENSIONS]
    flips = np.where(vector[voting] > 0, 0, 255).astype(np.uint8)[:, None]
    used = signs.planes[:, : (signs.size + 7) // 8]
    votes = np.zeros(used.shape[1] * 8, np.uint8)
    for start in range(0, used.shape[1], _COUNTED_AT_ONCE):
        agreeing = used[voting, start : start + _COUNTED_AT_ONCE]
        agreeing ^= flips
        part = votes[start * 8 : (start + _COUNTED_AT_ONCE) * 8]
        for digit in reversed(_column_sums(list(agreeing))):
            part += part
            part += np.unpackbits(digit)
    return votes[: signs.size]


def _column_sums(planes: list[Bits]) -> list[Bits]:
    """Adds planes bit by bit, with carry-save adders. Gives the binary digits, lowest first."""
    digits = []
    while planes:
        total, carries = planes.pop(), []
        while len(planes) > 1:
            one, two = planes.pop(), planes.pop()
            either = one ^ two
            carries.append(one & two | either & total)
            total = total ^ either
        if planes:
            carries.append(total & planes[0])
            total = total ^ planes[0]
        digits.append(total)
        planes = carries
    return digits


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

"""Nearest neighbours: the signs of every vector in memory choose a shortlist for exact cosines."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ..storage.arrays import numbers
from ..storage.connections import epoch
from ..storage.sqlfiles import sql
from . import binary_quantization, stored_vectors
from .binary_quantization import Bits, Places, Votes
from .state import LEGIBLE, NotedModel
from .stored_vectors import Vector
from .vector_cache import VectorCache

Seqs = NDArray[np.int64]
Allowed = Callable[[Seqs], NDArray[np.bool_]]


class _Search(NamedTuple):
    weight_steps: tuple[float, ...]  # as `binary_quantization.count` takes them
    shortlist_scale: int  # times the cube root of the number of chunks


_FROM_FILE = _Search((0.4, 0.85, 1.7), 10)  # a shortlist of 1,000 in a million
_FROM_MEMORY = _Search((0.8, 1.4), 22)  # as accurate, with fewer votes and a longer shortlist
_SHORTEST_SHORTLIST = 200
_SHORTLIST_PER_RESULT = 4
# A command or a hook exits after fewer searches, and would gain nothing from the vector cache.
_SEARCHES_BEFORE_CACHING = 3
_LOADED_AT_ONCE = 16_384


class _Signs(NamedTuple):
    """The sign bits of all chunks. The first `size` entries never change, so reads need no lock."""

    ids: Seqs  # of the chunks, ascending
    seqs: Seqs
    planes: Bits
    size: int


class Index:
    """The in-memory index of sign bits, for finding the chunks nearest to a vector.

    Deleted chunks stay in it, and drop out of a result when their vectors are looked up.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._signs = _empty(0, 0)
        self._cache: VectorCache  # set with the origin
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
        cache_vectors = self._searches >= _SEARCHES_BEFORE_CACHING
        signs, cache = self.refresh(connection, model, cache_vectors=cache_vectors)
        if not signs.size or count < 1:
            return []
        search = _FROM_MEMORY if cache.size >= signs.size else _FROM_FILE
        by_size = int(search.shortlist_scale * signs.size ** (1 / 3))
        wanted = max(_SHORTEST_SHORTLIST, by_size, count * _SHORTLIST_PER_RESULT)
        # A small index is shortlisted whole, so it needs no votes.
        steps = search.weight_steps if signs.size > wanted else ()
        votes = binary_quantization.count(signs.planes, signs.size, vector, steps)
        read = count + count // 2  # how many vectors to read from the file
        while True:
            shortlist = _shortlist(votes, wanted, signs.seqs, allowed)
            places = cache.narrowed(shortlist, vector, read)
            ids = signs.ids[places].tolist()
            cosines = stored_vectors.chunk_cosines(connection, vector, ids)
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
        self, connection: apsw.Connection, model: NotedModel, *, cache_vectors: bool
    ) -> tuple[_Signs, VectorCache]:
        """Read the chunks added since the last call, and with `cache_vectors`, their vectors too.

        Everything is reloaded if the file or the model has changed, or once there have been more
        look-ups of deleted chunks than there are chunks.
        """
        origin = (model.space, epoch(connection))
        width = (model.dimensions + 7) // 8
        last = connection.execute(sql("vectors.last_chunk")).get
        with self._lock:
            if origin != self._origin or self._misses > self._signs.size:
                size = connection.execute(sql("vectors.chunk_count")).get
                self._origin, self._signs = origin, _empty(width * 8, size + size // 16)
                self._cache = VectorCache(model.dimensions)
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
            if cache_vectors:
                # Another thread may have read chunks that this transaction cannot see.
                held = self._signs.ids[: self._signs.size]
                self._cache.extend(connection, held[: held.searchsorted(last, "right")])
            return self._signs, self._cache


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


def _shortlist(votes: Votes, wanted: int, seqs: Seqs, allowed: Allowed) -> Places:
    """Choose the `wanted` allowed chunks with the most votes, and return their sorted positions."""
    asked = wanted + wanted // 4
    while True:
        places = votes.leaders(asked)
        is_all = len(places) == votes.size
        places = places[allowed(seqs[places])]
        if is_all or len(places) >= wanted:
            # Among chunks with equal votes, the later ones are kept.
            return np.sort(places[np.argsort(votes.of(places), kind="stable")[-wanted:]])
        asked *= 2 * wanted // max(len(places), 1)

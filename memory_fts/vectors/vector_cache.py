"""A cache of all vectors, if they fit, since reading a shortlist from the file is slow.

The cache only narrows the shortlist. The file still says which chunks exist, and their cosines.
"""

import apsw
import numpy as np
from numpy.typing import NDArray

from . import stored_vectors
from .binary_quantization import Places
from .stored_vectors import Vector

_MOST_BYTES = 64_000_000
_LOADED_AT_ONCE = 4_096


class VectorCache:
    """The chunks' vectors, by place. One thread at a time may extend it, while others read."""

    def __init__(self, dimensions: int) -> None:
        # The system hands out the memory only as it is filled.
        self._rows = np.zeros((_MOST_BYTES // dimensions, dimensions), np.int8)
        self._lengths = np.ones(len(self._rows), np.float32)
        self.size = 0

    def extend(self, connection: apsw.Connection, ids: NDArray[np.int64]) -> None:
        """Read the missing vectors. `ids` are all indexed chunks that the transaction can see."""
        while self.size < len(ids) <= len(self._rows):
            more = ids[self.size : self.size + _LOADED_AT_ONCE]
            found, rows = stored_vectors.of_chunks(connection, more.tolist(), self._rows.shape[1])
            places = self.size + more.searchsorted(found)
            self._rows[places] = rows
            self._lengths[places] = stored_vectors.lengths(rows.astype(np.float32))
            self.size += len(more)

    def narrowed(self, places: Places, vector: Vector, count: int) -> Places:
        """Of these sorted chunk positions, keep the `count` nearest and all that are not cached."""
        end = places.searchsorted(self.size)
        known, others = places[:end], places[end:]
        if len(known) <= count:
            return places
        rows = self._rows.take(known, axis=0).astype(np.float32)
        cosines = np.einsum("ij,j->i", rows, vector) / self._lengths.take(known)
        return np.concatenate((known[cosines.argpartition(-count)[-count:]], others))

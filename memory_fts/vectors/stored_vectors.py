"""Vectors as the file keeps them, one signed byte a dimension, and exact cosines with them."""

import json
from collections.abc import Iterable
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ..core.records import to_json
from ..storage.sqlfiles import sql
from .state import LEGIBLE

Vector = NDArray[np.float32]
Stored = NDArray[np.int8]  # a row for each chunk

_FEW = 5  # the mean of so few vectors says little, so it is shrunk towards zero


class Vectors(NamedTuple):
    seqs: NDArray[np.int64]  # ascending
    vectors: Vector  # a unit vector for each


def add(connection: apsw.Connection, seq: int, vector: Vector, legibility: float) -> None:
    """Store a chunk's vector. Only its direction matters, so it is scaled to a byte's range."""
    scaled = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
    values = {
        "seq": seq,
        "legibility": round(legibility, 2),
        "signs": np.packbits(vector > 0).tobytes(),
        "vector": scaled.tobytes(),
    }
    connection.execute(sql("vectors.add_chunk"), values)


def of_chunks(
    connection: apsw.Connection, ids: list[int], dimensions: int
) -> tuple[list[int], Stored]:
    """Return the id and the vector of each of these chunks that still exists."""
    values = {"ids": to_json(ids), "dimensions": dimensions}
    found, blob = connection.execute(sql("vectors.of_chunks"), values).get
    return json.loads(found), _decoded(blob, dimensions)


def chunk_cosines(connection: apsw.Connection, vector: Vector, ids: list[int]) -> dict[int, float]:
    """Return the cosine of each of these chunks that still exists, keyed by its id."""
    return _best_cosines(*of_chunks(connection, ids, len(vector)), vector)


def cosines(connection: apsw.Connection, vector: Vector, seqs: Iterable[int]) -> dict[int, float]:
    """Return the cosine of the best chunk of each memory that the model can read, keyed by seq."""
    return _best_cosines(*_chunks_of(connection, seqs, len(vector)), vector)


def mean(connection: apsw.Connection, seqs: list[int], dimensions: int) -> Vector:
    """Return the mean vector of these memories' chunks, shrunk towards zero if they are few."""
    chunks = _unit(_chunks_of(connection, seqs, dimensions)[1])
    centre: Vector = chunks.sum(axis=0) / np.float32(len(chunks) + _FEW)
    return centre


def centred(
    connection: apsw.Connection, vector: Vector, seqs: list[int], mean: Vector
) -> dict[int, float]:
    """Return what `cosines` does, after subtracting `mean` from the vector and from each chunk."""
    found, chunks = _chunks_of(connection, seqs, len(vector))
    return _best_cosines(found, _unit(chunks) - mean, _unit((vector - mean)[None])[0])


def of_memory(
    connection: apsw.Connection, seq: int, dimensions: int
) -> tuple[Vector, float] | None:
    """Return the mean direction of a memory's chunks, and the memory's language coverage."""
    values = {"seq": seq, "dimensions": dimensions}
    if not (rows := connection.execute(sql("vectors.of_memory"), values).fetchall()):
        return None
    legibilities, blobs = zip(*rows, strict=True)
    chunks = _unit(_decoded(b"".join(blobs), dimensions))
    return _unit(chunks.sum(axis=0, keepdims=True))[0], min(legibilities)


def of_memories(
    connection: apsw.Connection, seqs: Iterable[int], dimensions: int
) -> Vectors | None:
    """Return the mean direction of the chunks of each memory that the model can read."""
    found, chunks = _chunks_of(connection, seqs, dimensions)
    if not found:
        return None
    distinct, starts = np.unique(np.array(found, np.int64), return_index=True)
    return Vectors(distinct, _unit(np.add.reduceat(_unit(chunks), starts)))


def _chunks_of(
    connection: apsw.Connection, seqs: Iterable[int], dimensions: int
) -> tuple[list[int], Stored]:
    """Return the seq and the vector of each chunk that the model can read, ordered by seq."""
    wanted = to_json(sorted(set(map(int, seqs))))
    values = {"seqs": wanted, "dimensions": dimensions, "legible": LEGIBLE}
    found, blob = connection.execute(sql("vectors.of_memories"), values).get
    return json.loads(found), _decoded(blob, dimensions)


def _decoded(blob: bytes | None, dimensions: int) -> Stored:
    return np.frombuffer(blob or b"", np.int8).reshape(-1, dimensions)


def lengths(rows: Vector) -> Vector:
    found: Vector = np.sqrt(np.maximum(np.einsum("ij,ij->i", rows, rows), 1e-12))
    return found


def _unit(stored: Stored | Vector) -> Vector:
    rows = stored.astype(np.float32)
    return rows / lengths(rows)[:, None]


def _best_cosines(keys: list[int], stored: Stored | Vector, vector: Vector) -> dict[int, float]:
    rows = stored.astype(np.float32)
    # With `@` in place of einsum, BLAS would wake its threads even for a product this small.
    found = (np.einsum("ij,j->i", rows, vector) / lengths(rows)).clip(-1, 1)
    # In ascending order a key's best cosine comes last, so the dict keeps that one.
    order = found.argsort().tolist()
    return dict(zip(map(keys.__getitem__, order), found[order].tolist(), strict=True))

"""Vectors as the file keeps them, one signed byte a dimension, and exact cosines with them."""

import json
from collections.abc import Iterable

import apsw
import numpy as np
from numpy.typing import NDArray

from ..core.records import to_json
from ..storage.sqlfiles import sql
from .state import MIN_COVERAGE

Vector = NDArray[np.float32]

# The mean of a few vectors says little, so this many zero vectors are averaged in with them.
_SHRINKAGE = 5


def add(connection: apsw.Connection, seq: int, vector: Vector, coverage: float) -> None:
    """Store a chunk's vector. Only its direction matters, so it is scaled to a byte's range."""
    scaled = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
    values = {
        "seq": seq,
        "coverage": round(coverage, 2),
        "signs": np.packbits(vector > 0).tobytes(),
        "vector": scaled.tobytes(),
    }
    connection.execute(sql("vectors.add_chunk"), values)


def of_memory(connection: apsw.Connection, seq: int, dimensions: int) -> Vector | None:
    """Return the mean direction of a memory's chunks, or None if it has no usable vector."""
    found, chunks = _read(connection, "of_memories", [seq], dimensions)
    return _unit(_unit(chunks).sum(axis=0)) if found else None


def chunk_cosines(connection: apsw.Connection, vector: Vector, ids: list[int]) -> dict[int, float]:
    """Return the cosine of each of these chunks that still exists, keyed by its id."""
    return _best_cosines(*_read(connection, "of_chunks", ids, len(vector)), vector)


def cosines(connection: apsw.Connection, vector: Vector, seqs: Iterable[int]) -> dict[int, float]:
    """Return each memory's cosine to the vector, keyed by seq: that of its most similar chunk.

    Memories in a language that the model does not know are left out.
    """
    return _best_cosines(*_read(connection, "of_memories", seqs, len(vector)), vector)


def centred_cosines(
    connection: apsw.Connection, vector: Vector, seqs: Iterable[int], sample: list[int]
) -> dict[int, float]:
    """Return each memory's cosine to `vector`, discounting what memories have in common.

    The mean vector of the memories in `sample` is first subtracted from `vector` and from each
    chunk's vector. A memory gets the cosine of its best chunk.
    """
    _, sampled = _read(connection, "of_memories", sample, len(vector))
    mean = _unit(sampled).sum(axis=0) / np.float32(len(sampled) + _SHRINKAGE)
    found, chunks = _read(connection, "of_memories", seqs, len(vector))
    return _best_cosines(found, _unit(chunks) - mean, _unit(vector - mean))


def _read(
    connection: apsw.Connection, statement: str, keys: Iterable[int], dimensions: int
) -> tuple[list[int], Vector]:
    """Read stored vectors by `keys`, which are memories' seqs or chunk ids as `statement` needs.

    Return the key of each vector found, and a matrix with those vectors as its rows.
    """
    values = {
        "keys": to_json(sorted(set(keys))),
        "dimensions": dimensions,
        "min_coverage": MIN_COVERAGE,
    }
    found, blob = connection.execute(sql(f"vectors.{statement}"), values).get
    vectors = np.frombuffer(blob or b"", np.int8).reshape(-1, dimensions)
    return json.loads(found), vectors.astype(np.float32)


def _unit(vectors: Vector) -> Vector:
    """Scale a vector, or each row of a matrix, to the length 1."""
    return vectors / _lengths(vectors)[..., None]


def _lengths(vectors: Vector) -> Vector:
    lengths: Vector = np.sqrt(np.maximum(np.einsum("...i,...i", vectors, vectors), 1e-12))
    return lengths


def _best_cosines(keys: list[int], chunks: Vector, vector: Vector) -> dict[int, float]:
    # With `@` in place of einsum, BLAS would wake its threads even for a product this small.
    found = (np.einsum("ij,j->i", chunks, vector) / _lengths(chunks)).clip(-1, 1)
    # In ascending order a key's best cosine comes last, so the dict keeps that one.
    order = found.argsort().tolist()
    return dict(zip(map(keys.__getitem__, order), found[order].tolist(), strict=True))

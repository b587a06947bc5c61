"""Vectors as the file keeps them, one signed byte a dimension, and exact cosines with them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ..model.records import to_json
from ..storage.sqlfiles import sql
from .vectors import LEGIBLE

Vector = NDArray[np.float32]


class Vectors(NamedTuple):
    seqs: NDArray[np.int64]  # ascending
    vectors: Vector  # a unit vector for each


def add(connection: apsw.Connection, seq: int, vector: Vector, legibility: float) -> None:
    """Only the direction counts, so the largest component takes the whole range of a byte."""
    scaled = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
    values = {
        "seq": seq,
        "legibility": round(legibility, 2),
        "signs": np.packbits(vector > 0).tobytes(),
        "vector": scaled.tobytes(),
    }
    connection.execute(sql("vectors.add_chunk"), values)


def _decoded(blobs: Sequence[bytes]) -> Vector:
    return np.frombuffer(b"".join(blobs), np.int8).reshape(len(blobs), -1).astype(np.float32)


def _lengths(rows: Vector) -> Vector:
    return np.sqrt(np.maximum(np.einsum("ij,ij->i", rows, rows), 1e-12))  # type: ignore[no-any-return]


def _unit(rows: Vector) -> Vector:
    return rows / _lengths(rows)[:, None]


def _best_cosines(rows: Iterable[tuple[int, bytes]], vector: Vector) -> dict[int, float]:
    best: dict[int, float] = {}
    if columns := list(zip(*rows, strict=True)):
        keys, blobs = columns
        matrix = _decoded(blobs)
        # Not `@`: BLAS would wake its threads for a product this small.
        cosines = np.einsum("ij,j->i", matrix, vector) / _lengths(matrix)
        for key, cosine in zip(keys, np.clip(cosines, -1, 1).tolist(), strict=True):
            if cosine >= best.get(key, -1):
                best[key] = cosine
    return best


def chunk_cosines(connection: apsw.Connection, vector: Vector, ids: list[int]) -> dict[int, float]:
    """By the id of each chunk that still exists."""
    values = {"ids": to_json(ids), "dimensions": len(vector)}
    return _best_cosines(connection.execute(sql("vectors.of_chunks"), values), vector)


def cosines(connection: apsw.Connection, vector: Vector, seqs: Iterable[int]) -> dict[int, float]:
    """By seq: that of the best chunk of each legible memory."""
    values = {"seqs": to_json(list(map(int, seqs))), "dimensions": len(vector), "legible": LEGIBLE}
    return _best_cosines(connection.execute(sql("vectors.of_memories"), values), vector)


def of_memory(
    connection: apsw.Connection, seq: int, dimensions: int
) -> tuple[Vector, float] | None:
    """The mean direction of its chunks, and its legibility."""
    values = {"seq": seq, "dimensions": dimensions}
    if not (rows := connection.execute(sql("vectors.of_memory"), values).fetchall()):
        return None
    legibilities, blobs = zip(*rows, strict=True)
    return _unit(_unit(_decoded(blobs)).sum(axis=0, keepdims=True))[0], min(legibilities)


def of_memories(
    connection: apsw.Connection, seqs: Iterable[int], dimensions: int
) -> Vectors | None:
    """The mean direction of the chunks of each legible memory."""
    wanted = to_json(sorted(set(map(int, seqs))))
    values = {"seqs": wanted, "dimensions": dimensions, "legible": LEGIBLE}
    if not (rows := connection.execute(sql("vectors.of_memories"), values).fetchall()):
        return None
    found, blobs = zip(*rows, strict=True)
    distinct, starts = np.unique(np.array(found, np.int64), return_index=True)
    return Vectors(distinct, _unit(np.add.reduceat(_unit(_decoded(blobs)), starts)))

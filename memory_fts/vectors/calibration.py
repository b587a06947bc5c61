"""Puts any model's cosines on the default model's scale, for which every threshold was chosen.

Many models give all texts one large component in common, so that unrelated ones have a cosine of
0.7 or more, and multilingual ones add another for the language. Both are taken off each vector.
A calibration is rows of float32: the mean vector, then the orthonormal directions of the languages.
"""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .ordinary_texts import ANSWERED, TRANSLATED
from .stored_vectors import Vector

if TYPE_CHECKING:
    from .encoder import Encoder

_UNRELATED = 0.035  # the default model's mean cosine of a query and a memory that is not its answer
_TOLERANCE = 0.03  # a model this close to that needs no calibration
_SEPARATION = 59.0  # what `_separation` gives for the default model
_MOST_DIRECTIONS = 1 / 16  # of the dimensions, so that a very small model keeps its meaning
_STORED = np.dtype("<f4")


class Scale(NamedTuple):
    calibration: bytes | None = None  # None for a model that is on the scale as it is
    reliability: float = 1.0  # how much its cosines count in the ranking, from 0 to 1


@lru_cache(maxsize=1)
def measure(encoder: "Encoder") -> Scale:
    memories = _vectors(encoder, [memory for memory, _ in ANSWERED])
    queries = np.array([encoder.query(query).vector for _, query in ANSWERED])
    if abs(_unrelated(queries @ memories.T).mean() - _UNRELATED) <= _TOLERANCE:
        return Scale()
    languages = np.array([_vectors(encoder, texts).mean(axis=0) for texts in TRANSLATED])
    directions = np.linalg.svd(languages[1:] - languages[0], full_matrices=False)[2]
    centre = (memories.mean(axis=0) + queries.mean(axis=0)) / 2
    kept = directions[: int(encoder.dimensions * _MOST_DIRECTIONS)]
    calibration = np.vstack([centre, kept]).astype(_STORED).tobytes()
    queries, memories = (
        np.array([applied(calibration, vector) for vector in side]) for side in (queries, memories)
    )
    return Scale(calibration, min(max(_separation(queries @ memories.T) / _SEPARATION, 0.0), 1.0))


def applied(calibration: bytes | None, vector: Vector) -> Vector:
    """The unit vector to store or to search with."""
    if not calibration:
        return vector
    rows = np.frombuffer(calibration, _STORED).reshape(-1, len(vector))
    rest, directions = vector - rows[0], rows[1:]
    rest -= np.einsum("i,ij->j", np.einsum("ij,j->i", directions, rest), directions)
    length = float(np.linalg.norm(rest))
    return rest / length if length else vector


def _separation(cosines: Vector) -> float:
    """How clearly the right answers, on the diagonal, stand out from the unrelated texts.

    It is their lead over the others' mean, divided by the others' variance, which is the weight
    that a linear discriminant would give to the cosine.
    """
    unrelated = _unrelated(cosines)
    return float((cosines.diagonal().mean() - unrelated.mean()) / max(unrelated.var(), 1e-9))


def _unrelated(cosines: Vector) -> Vector:
    return cosines[~np.eye(len(cosines), dtype=bool)]


def _vectors(encoder: "Encoder", texts: list[str]) -> Vector:
    return np.array([next(encoder.passage(text)).vector for text in texts])

"""Proposes the rows nearest to the query in meaning, and says what their meaning earns."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .meaning import Meaning, Probe
from .rows import Mask, Positions
from .tuning import Tuning
from .view import View

_FEW_TURNS = 5  # the mean of so few says little of what turns have in common


class Closeness(NamedTuple):
    similarity: float  # the cosine
    score: float  # as a multiple of the score for holding all the query's words


class Neighbours(NamedTuple):
    view: View
    meaning: Meaning
    probe: Probe
    tuning: Tuning

    def propose(self, count: int, allowed: Mask | None) -> Positions:
        passes = partial(self.view.is_visible, among=allowed)
        seqs = self.meaning.nearest(self.view.connection, self.probe, count, passes)
        return self.view.rows.positions(np.array(seqs, np.int64))

    def closeness(self, seqs: list[int], turns: list[int]) -> dict[int, Closeness]:
        """For those of the rows that have a vector. `turns` are the turns among them."""
        tuning = self.tuning
        similarities = self.meaning.similarities(self.view.connection, self.probe, seqs)
        scores = {
            seq: tuning.meaning * (similarity - tuning.unrelated_similarity)
            for seq, similarity in similarities.items()
        }
        scores |= {seq: tuning.turn_meaning * own for seq, own in self._centred(turns).items()}
        return {
            seq: Closeness(similarity, self.probe.legibility * max(scores[seq], 0))
            for seq, similarity in similarities.items()
        }

    def _centred(self, turns: list[int]) -> dict[int, float]:
        """Turns resemble one another in names and tone, so their mean is taken off."""
        stored = self.meaning.vectors_of(self.view.connection, turns) if turns else None
        if not stored:
            return {}
        mean = stored.vectors.sum(axis=0) / (len(stored.seqs) + _FEW_TURNS)
        vectors, query = stored.vectors - mean, self.probe.vector - mean
        cosines = vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)
        return dict(zip(stored.seqs.tolist(), cosines.tolist(), strict=True))

"""`match`: how sure we are that a hit bears on the query, from 0 to 1."""

import math

from .lookup import Found
from .tuning import Tuning


class Scale:
    def __init__(self, asked: list[Found], legibility: float, tuning: Tuning) -> None:
        self._whole = sum(one.worth for one in asked) * tuning.tf / (tuning.tf + 1.2) or 1
        self._legibility = legibility

    def match(self, text_score: float, similarity: float | None) -> float:
        share = min(text_score / self._whole, 1)
        odds = 8 * (share - 0.3) if similarity is None else 10 * (similarity + 0.3 * share - 0.42)
        return 1 / (1 + math.exp(-odds))

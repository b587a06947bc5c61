"""Tells near-identical texts, such as one saved prompt in many conversations."""

import re
from functools import lru_cache

from ..model import records
from . import spelling

_ALIKE = 0.8  # the Jaccard index of their words
_WORD = re.compile(r"\w+")


class IsCopy:
    """An SQL window function: whether a row's text, if any, is nearly an earlier row's."""

    def __init__(self) -> None:
        self._originals: list[frozenset[str]] = []
        self._is_copy = False

    def step(self, *text: object) -> None:
        words = _words(text[0]) if text[0] else None
        self._is_copy = bool(words and any(_are_alike(words, one) for one in self._originals))
        if words and not self._is_copy:
            self._originals.append(words)

    def value(self) -> bool:
        return self._is_copy

    final = value

    def inverse(self, *_: object) -> None:
        raise ValueError("The frame must begin at the first row.")


def _are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    if min(len(one), len(other)) < _ALIKE * max(len(one), len(other)):
        return False
    shared = len(one & other)
    return shared >= _ALIKE * (len(one) + len(other) - shared)


@lru_cache(maxsize=256)
def _words(text: bytes) -> frozenset[str]:
    pieces = spelling.spaced_out((records.decode(text) or "").casefold())
    pairs = (pair for unspaced in pieces[1::2] for pair in spelling.pairs(unspaced))
    return frozenset((*_WORD.findall(" ".join(pieces[::2])), *pairs))

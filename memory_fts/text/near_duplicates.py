"""Detects near-identical texts, such as one saved prompt that appears in many conversations."""

import json
import re
from functools import lru_cache
from typing import NamedTuple

from ..core import records
from . import spelling

_JACCARD_THRESHOLD = (
    0.8  # the least share of two texts' distinct words that both hold (Jaccard index)
)
_WORD = re.compile(r"\w+")
_NEGATION = re.compile(r"\b(?:not?|never|dont?|t|cannot|avoid|stop|nicht|kein)\b|[不没沒别勿]")


class _Words(NamedTuple):
    distinct: frozenset[str]
    in_order: tuple[str, ...]


class IsCopy:
    """A SQL window function that tells whether a row's text nearly repeats an earlier row's.

    It takes the query's stems in JSON, and the text. A text is no copy if it adds a word that was
    asked for, so "staging and production" finds the turns about both.
    """

    def __init__(self) -> None:
        self._originals: list[_Words] = []
        self._is_copy = False

    def step(self, *arguments: object) -> None:
        asked, words = str(arguments[0]), _words(arguments[1] or b"")
        self._is_copy = bool(words.distinct) and any(
            _are_alike(words, one) and not _holds_any(words.distinct - one.distinct, asked)
            for one in self._originals
        )
        if words.distinct and not self._is_copy:
            self._originals.append(words)

    def value(self) -> bool:
        return self._is_copy

    final = value

    def inverse(self, *_: object) -> None:
        """Raise, since SQLite calls this only when a row leaves the frame, which is not allowed."""
        raise ValueError("The frame must begin at the first row.")


def _are_alike(first: _Words, second: _Words) -> bool:
    one, other = first.distinct, second.distinct
    if min(len(one), len(other)) < _JACCARD_THRESHOLD * max(len(one), len(other)):
        return False
    shared, unshared = one & other, one ^ other
    if len(shared) < _JACCARD_THRESHOLD * (len(shared) + len(unshared)) or _NEGATION.search(
        " ".join(unshared)
    ):
        return False
    # Order matters: "Postgres instead of MySQL" is not "MySQL instead of Postgres". It is ignored
    # when several words differ, since a saved prompt's arguments may repeat its words.
    if len(unshared) > 1:
        return True
    return [w for w in first.in_order if w in shared] == [w for w in second.in_order if w in shared]


def _holds_any(words: frozenset[str], stems: str) -> bool:
    return bool(words) and not {*json.loads(stems)}.isdisjoint(spelling.stems(" ".join(words)))


@lru_cache(maxsize=256)
def _words(text: bytes) -> _Words:
    pieces = spelling.spaced_out((records.decode(text) or "").casefold())
    pairs = (pair for unspaced in pieces[1::2] for pair in spelling.pairs(unspaced))
    found = (*_WORD.findall(" ".join(pieces[::2])), *pairs)
    return _Words(frozenset(found), tuple(dict.fromkeys(found)))

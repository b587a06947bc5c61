"""Pairs the passages that have left a notes file with those that have taken their place.

The old passage stops being current either way. If it is paired, it is superseded and passes on its
votes. Otherwise it is just hidden.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ...core.records import squeeze
from ...memories.validation import Row

_COMPARED = 400  # characters
_MIN_SIMILARITY = 0.5
_SHORTEST_PART = 8
_MOST_PAIRS = 100_000  # beyond this, a passage is compared only with those near it
_FEWEST_NEIGHBOURS = 5


class Text(NamedTuple):
    """A passage, with its spaces squeezed."""

    whole: str
    body: str  # without its title, headings and lead-in

    @classmethod
    def of(cls, content: str, body: str) -> "Text":
        """Squeeze both texts. Unchanged strings are reused, as a whole file is held in memory."""
        whole, own = squeeze(content), squeeze(body)
        return cls(content if whole == content else whole, body if own == body else own)

    @property
    def section(self) -> str:
        return self.whole.removesuffix(self.body)


class Checked(NamedTuple):
    row: Row
    text: Text


def successors(old: Sequence[str], new: Sequence[Text], taken: set[int]) -> dict[int, int]:
    """Map each index in `old` that has a successor to that successor's index in `new`.

    A reworded passage has only one predecessor, so the indexes in `taken` cannot be rewordings.
    Fragments that were joined have the same successor.
    """
    window = max(_MOST_PAIRS // max(len(old), 1), _FEWEST_NEIGHBOURS)
    alike = []
    joined: dict[int, int] = {}
    for place, content in enumerate(old):
        middle = place * len(new) // len(old)
        for other in range(max(middle - window, 0), min(middle + window, len(new))):
            whole, body = new[other]
            own = content.removeprefix(whole.removesuffix(body))
            if len(own) >= _SHORTEST_PART and own in whole:
                joined.setdefault(place, other)
            if other not in taken and (similarity := _similarity(own, body)) >= _MIN_SIMILARITY:
                alike.append((-similarity, abs(other - middle), place, other))
    pairs: dict[int, int] = {}
    used = set()
    for _, _, place, other in sorted(alike):
        if place not in pairs and other not in used:
            pairs[place] = other
            used.add(other)
    _trigrams.cache_clear()
    return joined | pairs


def _similarity(one: str, other: str) -> float:
    """Compute Dice's coefficient on trigrams, which also works for text without spaces."""
    first, second = _trigrams(one[:_COMPARED]), _trigrams(other[:_COMPARED])
    return 2 * len(first & second) / (len(first) + len(second) or 1)


@lru_cache(maxsize=1_000)
def _trigrams(text: str) -> frozenset[str]:
    padded = f" {text.casefold()} "
    return frozenset(padded[start : start + 3] for start in range(len(text)))

"""Pairs the memories that have left a note with those that have taken their place.

Both come from one file, so the old one stops being current either way. A pair only decides
whether it is superseded, and passes on its votes, or is just hidden.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ...core.records import squeeze
from ...memories.validation import Row

_COMPARED = 400  # characters
_LEAST_LIKENESS = 0.5
_SHORTEST_PART = 8
_MOST_PAIRS = 100_000  # beyond this, a memory is compared with those near its place in the note
_FEWEST_NEIGHBOURS = 5


class Text(NamedTuple):
    """A passage, with its spaces squeezed."""

    whole: str
    body: str  # without its title, headings and lead-in

    @classmethod
    def of(cls, content: str, body: str) -> "Text":
        """Shares the strings where it can, since a whole note is held at once."""
        whole, own = squeeze(content), squeeze(body)
        return cls(content if whole == content else whole, body if own == body else own)

    @property
    def section(self) -> str:
        return self.whole.removesuffix(self.body)


class Checked(NamedTuple):
    row: Row
    text: Text


def successors(old: Sequence[str], new: Sequence[Text], taken: set[int]) -> dict[int, int]:
    """For each place in `old` that has one, the place of its successor in `new`.

    A rewording has one predecessor, so those in `taken` are not one. Fragments that were joined
    have the same successor.
    """
    reach = max(_MOST_PAIRS // max(len(old), 1), _FEWEST_NEIGHBOURS)
    alike = []
    joined: dict[int, int] = {}
    for place, content in enumerate(old):
        middle = place * len(new) // len(old)
        for other in range(max(middle - reach, 0), min(middle + reach, len(new))):
            whole, body = new[other]
            own = content.removeprefix(whole.removesuffix(body))
            if len(own) >= _SHORTEST_PART and own in whole:
                joined.setdefault(place, other)
            if other not in taken and (likeness := _likeness(own, body)) >= _LEAST_LIKENESS:
                alike.append((-likeness, abs(other - middle), place, other))
    pairs: dict[int, int] = {}
    used = set()
    for _, _, place, other in sorted(alike):
        if place not in pairs and other not in used:
            pairs[place] = other
            used.add(other)
    _trigrams.cache_clear()
    return joined | pairs


def _likeness(one: str, other: str) -> float:
    """Dice's coefficient on trigrams, which needs no spaces between words."""
    first, second = _trigrams(one[:_COMPARED]), _trigrams(other[:_COMPARED])
    return 2 * len(first & second) / (len(first) + len(second) or 1)


@lru_cache(maxsize=1_000)
def _trigrams(text: str) -> frozenset[str]:
    padded = f" {text.casefold()} "
    return frozenset(padded[start : start + 3] for start in range(len(text)))

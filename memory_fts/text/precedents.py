"""Compares a query with a precedent, which is a query that a memory has been useful for."""

import json
from collections import Counter
from functools import lru_cache

from ..core import records
from . import languages, spelling

_READ_LENGTH = 5_000


def term_count(*arguments: object) -> int:
    """Count a term's occurrences in a text. SQL passes the term's phrases in JSON, and the text.

    A phrase's words may occur anywhere and in any order. The highest count of any phrase is
    returned.
    """
    phrases, text = arguments
    counts = _tokens(records.decode(text) or "")

    def count(words: list[str], is_prefix: bool) -> int:
        *whole, last = words
        forms = (one for one in counts if one.startswith(last)) if is_prefix else (last,)
        return min([sum(counts[form] for form in forms), *(counts[word] for word in whole)])

    return max((count(*phrase) for phrase in _phrases(phrases)), default=0)


def word_count(*text: object) -> int:
    """Count the distinct stems of a text, without English stop words."""
    return len(_tokens(records.decode(text[0]) or "").keys() - _stop_stems())


@lru_cache(maxsize=256)
def _phrases(listed: str) -> list[tuple[list[str], bool]]:
    found = ((spelling.stems(p.replace('" AND "', " ")), "*" in p) for p in json.loads(listed))
    return [(words, is_prefix) for words, is_prefix in found if words]


@lru_cache(maxsize=1_024)
def _tokens(text: str) -> Counter[str]:
    """Split a text into stems, as the full-text index does."""
    pieces = []
    for place, piece in enumerate(spelling.spaced_out(spelling.fold(text[:_READ_LENGTH]))):
        if place % 2:
            pieces += [*spelling.pairs(piece), piece[-1]]
        else:
            pieces += [piece, *spelling.camel_parts(piece)]
    return Counter(spelling.stems(" ".join(pieces)))


@lru_cache(maxsize=1)
def _stop_stems() -> frozenset[str]:
    return frozenset(spelling.stems(" ".join(languages.stop_words(languages.ENGLISH))))

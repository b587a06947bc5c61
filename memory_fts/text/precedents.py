"""Compares a query with a precedent, which is a query that a memory has been useful for."""

import json
from functools import lru_cache

from ..model import records
from . import languages, spelling

_READ_LENGTH = 5_000


def holds_term(*arguments: object) -> bool:
    """Whether a text holds any of a JSON list of FTS5 phrases. The order of words is ignored."""
    phrases, text = arguments
    held = _tokens(records.decode(text) or "")
    return any(
        all(word in held for word in words[:-1])
        and (words[-1] in held or (is_prefix and any(one.startswith(words[-1]) for one in held)))
        for words, is_prefix in _phrases(phrases)
    )


def word_count(*text: object) -> int:
    return len(_tokens(records.decode(text[0]) or "") - _stop_stems())


@lru_cache(maxsize=256)
def _phrases(listed: str) -> list[tuple[list[str], bool]]:
    found = ((spelling.stems(p.replace('" AND "', " ")), "*" in p) for p in json.loads(listed))
    return [(words, is_prefix) for words, is_prefix in found if words]


@lru_cache(maxsize=1_024)
def _tokens(text: str) -> frozenset[str]:
    """Split a text into stems, as the full-text index does."""
    pieces = []
    for place, piece in enumerate(spelling.spaced_out(spelling.fold(text[:_READ_LENGTH]))):
        if place % 2:
            pieces += [*spelling.pairs(piece), piece[-1]]
        else:
            pieces += [piece, *spelling.camel_parts(piece)]
    return frozenset(spelling.stems(" ".join(pieces)))


@lru_cache(maxsize=1)
def _stop_stems() -> frozenset[str]:
    return frozenset(spelling.stems(" ".join(languages.stop_words(languages.ENGLISH))))

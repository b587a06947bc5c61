"""The functions with which recall.sql counts a text's words, and finds cues and near copies.

SQL passes each text as bytes, in case it is not valid UTF-8.
"""

import json
import re
from collections import Counter
from functools import cache, lru_cache
from typing import Any
from weakref import WeakSet

import apsw

from ..core import records
from . import languages, spelling

_READ_LENGTH = 5_000
_MIN_JACCARD = 0.8  # Near copies have at least this share of their distinct words in common.
_NEGATION = re.compile(r"\b(?:not?|never|dont?|t|cannot|avoid|stop|nicht|kein)\b|[不没沒别勿]")

_registered: "WeakSet[apsw.Connection]" = WeakSet()


def register(connection: apsw.Connection) -> None:
    """Add the SQL functions to a connection once, as adding them makes SQLite recompile."""
    if connection not in _registered:
        _registered.add(connection)
        functions: list[Any] = [term_count, word_count, cue_appears]
        for function in functions:
            connection.create_scalar_function(function.__name__, function, deterministic=True)
        connection.create_window_function("is_copy", _IsCopy)


def term_count(phrases: Any, text: Any) -> int:
    """Count a search term's occurrences in a text, as those of its most frequent spelling.

    `phrases` is a JSON list of the spellings, as FTS5 phrases. One of several words counts as often
    as its rarest word, wherever and in whatever order the words occur.
    """
    counts, most = _stem_counts(text), 0
    for (*whole, last), is_prefix in _stemmed_phrases(phrases):
        forms = [stem for stem in counts if stem.startswith(last)] if is_prefix else [last]
        of_last = sum(counts[form] for form in forms)
        most = max(most, min([of_last, *(counts[word] for word in whole)]))
    return most


def word_count(text: Any) -> int:
    """Count the distinct stems of a text, without English stop words."""
    return len(_stem_counts(text).keys() - _stop_stems())


@lru_cache(maxsize=256)
def _stemmed_phrases(phrases: str) -> list[tuple[list[str], bool]]:
    """Return the stems of each phrase, and whether its last word is a prefix."""
    found = ((spelling.stems(p.replace('" AND "', " ")), "*" in p) for p in json.loads(phrases))
    return [(stems, is_prefix) for stems, is_prefix in found if stems]


@lru_cache(maxsize=1_024)
def _stem_counts(text: bytes | None) -> Counter[str]:
    """Count the stems that the full-text index makes of a text."""
    pieces = spelling.split(
        spelling.fold((records.decode(text) or "")[:_READ_LENGTH]),
        spaced=spelling.with_camel_parts,
        unspaced=lambda run: [*spelling.pairs(run), run[-1]],
    )
    return Counter(spelling.stems(" ".join(pieces)))


@cache
def _stop_stems() -> frozenset[str]:
    return frozenset(spelling.stems(" ".join(languages.stop_words(languages.ENGLISH))))


def cue_appears(cue: Any, text: Any) -> bool:
    """Tell whether a text contains a memory's trigger phrase. SQL passes both as bytes."""
    return contains_cue(records.decode(cue) or "", records.decode(text) or "")


def contains_cue(cue: str, text: str) -> bool:
    """Tell whether the text contains a cue, a phrase that is stored to bring a memory back.

    The cue's words must be consecutive, but may be inflected: "run test" is in "running tests".
    """
    # A slash command is not the ordinary word that it is spelled with.
    if cue.startswith("/") and not re.search(rf"{re.escape(cue.split()[0])}\b", text, re.I):
        return False
    phrase = _stemmed(cue)
    return bool(phrase.strip()) and phrase in _stemmed(text)


@lru_cache(maxsize=128)
def _stemmed(text: str) -> str:
    """Return a text's stems as one string with spaces around each, for finding a phrase in it.

    In a script without spaces, such as Chinese, each character counts as a stem.
    """
    words = " ".join(spelling.split(spelling.fold(text), spaced=str.split, unspaced=list))
    return f" {' '.join(spelling.stems(words))} "


class _IsCopy:
    """A window function that tells whether a row's text nearly repeats an earlier row's.

    It takes the query's stems in JSON, and the text. A text is no copy if it adds a word that was
    asked for, so "staging and production" finds the turns about both.
    """

    def __init__(self) -> None:
        self._originals: list[dict[str, None]] = []
        self._is_copy = False

    def step(self, *arguments: Any) -> None:
        stems, text = arguments
        words = _distinct_words(text)
        self._is_copy = any(
            _are_alike(words, original) and not _has_any(words.keys() - original, stems)
            for original in self._originals
        )
        if words and not self._is_copy:
            self._originals.append(words)

    def value(self) -> bool:
        return self._is_copy

    final = value

    def inverse(self, *_: object) -> None:
        """Raise, since SQLite calls this only when a row leaves the frame, which is not allowed."""
        raise ValueError("The frame must begin at the first row.")


@lru_cache(maxsize=256)
def _distinct_words(text: bytes | None) -> dict[str, None]:
    """Return a text's distinct words in order, as the keys of a dict.

    Scripts without spaces, such as Chinese, give pairs of characters instead, which come last.
    """
    words, pairs = [], []
    for run, is_unspaced in spelling.runs((records.decode(text) or "").casefold()):
        if is_unspaced:
            pairs += spelling.pairs(run)
        else:
            words += re.findall(r"\w+", run)
    return dict.fromkeys(words + pairs)


def _are_alike(first: dict[str, None], second: dict[str, None]) -> bool:
    """Tell whether two texts, given as their distinct words in order, are near copies."""
    if min(len(first), len(second)) < _MIN_JACCARD * max(len(first), len(second)):
        return False
    shared = first.keys() & second.keys()
    if len(shared) < _MIN_JACCARD * (len(first) + len(second) - len(shared)):
        return False
    unshared = first.keys() ^ second.keys()
    if _NEGATION.search(" ".join(unshared)):
        return False
    # Order matters: "Postgres instead of MySQL" is not "MySQL instead of Postgres". It is ignored
    # when several words differ, since a saved prompt's arguments may repeat its words.
    if len(unshared) > 1:
        return True
    return [word for word in first if word in shared] == [word for word in second if word in shared]


def _has_any(words: set[str], stems: str) -> bool:
    """Tell whether any of the words has one of the stems, which come as JSON."""
    return not set(json.loads(stems)).isdisjoint(spelling.stems(" ".join(words)))

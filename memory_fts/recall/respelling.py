"""Other spellings for a word that few memories hold: longer words, umlauts, endings and typos."""

import json
import re
import string
import unicodedata
from collections.abc import Callable, Iterator

from ..model import records
from ..model.tuning import Tuning
from ..storage.sqlfiles import sql
from ..text import languages, spelling
from ..text.spelling import quote
from ..text.terms import Term
from .search import Search

_SHORTEST_START = 4
_START_BOOST = 0.4  # for a longer word that starts with the one typed
_GUESS_BOOST = 0.7  # for a repaired spelling
_TYPO_LENGTHS = range(6, 31)
_SHORTEST_TYPO_STEM = 5  # or "cooking" would find "look"
_CHECKED_TEXTS = 3  # the newest that hold a guessed word's stem
_CYRILLIC = "".join(map(chr, range(0x430, 0x450)))


def others(
    search: Search, term: Term, holders: list[int], tuning: Tuning, *, guess: bool
) -> Iterator[Term]:
    """Give other spellings of a term that only the `holders` hold; with `guess`, also of typos."""
    if not term.is_word or not term.word.isalpha():
        return
    word = term.word.lower()
    if tuning.word_forms and len(word) >= _SHORTEST_START and _keeps_its_start(word):
        longer = Term(term.word, (quote(word) + "*",), _START_BOOST * term.boost)
        # A prefix that finds no further memory would only loosen the index's ceilings.
        if not {*search.newest(longer.alternatives, len(holders) + 1)} <= {*holders}:
            yield longer
    meant = []
    if (with_umlauts := languages.with_umlauts(word)) != word:
        meant += _confirmed(search, [with_umlauts], _is_in)
    if guess and tuning.word_forms and word.isascii():
        meant += _confirmed(search, languages.turkish_roots(word), _is_foreign)
    if guess and tuning.typos and len(word) in _TYPO_LENGTHS:
        meant += _confirmed(search, _one_letter_away(word), _is_in)
    if meant:
        yield Term(term.word, tuple(map(quote, meant)), _GUESS_BOOST * term.boost)


def _keeps_its_start(word: str) -> bool:
    """Whether the word can be a prefix query. FTS5 stems those, which can cut them too short."""
    return len("".join(spelling.stems(word))) >= max(len(word) - 1, _SHORTEST_START)


def _confirmed(search: Search, words: list[str], fits: Callable[[str, str], bool]) -> list[str]:
    """The guessed words that `fits` accepts for the text of a visible memory.

    FTS5 has only stems: for "recipe" it would accept the guess "recape", as a form of "recap".
    """
    confirmed = []
    indexed = search.connection.execute(sql("words.indexed"), (json.dumps(words),)) if words else ()
    for (word,) in list(indexed):
        seqs = search.newest((quote(word),), _CHECKED_TEXTS)
        texts = search.connection.execute(sql("words.texts"), (json.dumps(seqs),)).fetchall()
        if any(fits(word, records.decode(text).lower()) for (text,) in texts):
            confirmed.append(word)
    return confirmed


def _is_in(word: str, text: str) -> bool:
    return word in unicodedata.normalize("NFC", text)


def _is_foreign(_: str, text: str) -> bool:
    """What is left of a word without its Turkish endings may by chance be an English word."""
    return languages.guess(spelling.words(spelling.fold(text))) != languages.ENGLISH


def _one_letter_away(word: str) -> list[str]:
    letters = _CYRILLIC if word[0] in _CYRILLIC else string.ascii_lowercase
    if not re.search(f"[{letters}]", word):
        return []
    edits = []
    for place in range(len(word) + 1):
        head, tail = word[:place], word[place:]
        edits += [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
        if head:  # people seldom mistype the first letter
            edits += [head + letter + tail[skip:] for letter in letters for skip in (0, 1)]
    stems = dict(zip(edits, spelling.stems(" ".join(edits)), strict=False))
    return [edit for edit, stem in stems.items() if len(stem) >= _SHORTEST_TYPO_STEM]

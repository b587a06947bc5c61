"""Decides what a text asks for: its terms with their other spellings, and the time it names."""

import json
import re
import string
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from ..core import records
from ..core.tuning import Tuning
from ..storage.sqlfiles import sql
from ..text import dates, languages, spelling, terms
from ..text.dates import Period
from ..text.spelling import quote
from ..text.terms import Term
from .search import Search

_SHORTEST_PREFIX = 4
_PREFIX_BOOST = 0.4  # for a longer word that starts with the one typed
_GUESS_BOOST = 0.7  # for a repaired spelling
_TYPO_LENGTHS = range(6, 31)
# With a shorter stem, "cooking" would be taken for a typo of "look".
_SHORTEST_TYPO_STEM = 5
# A guessed word is looked for in this many of the newest texts that hold its stem.
_CHECKED_TEXTS = 3
_CYRILLIC = "".join(map(chr, range(0x430, 0x450)))

# A query with more terms than this is taken for pasted text, and only its rarest are kept.
_MOST_TERMS = 40
_MOST_COUNTED = 1_000  # terms of a pasted text whose frequency is looked up, to find the rarest
_COMMON = 300  # a term that so many memories hold is common, and the counting stops
_RARE = 10  # if fewer memories hold a word, its other spellings are tried too
_MOST_GUESSED = 3  # unknown words of one query that are tried as typos
_MOST_WORDS = 100  # of a query, to compare with speakers' names and with rejected words
# Any query may ask for the user's turns. One with "you" or "we" asks for the assistant's too.
_ADDRESSED = re.compile(r"\b(?:your?|we)\b|[你您]|我们", re.IGNORECASE)
# In "what did I tell you about tabs", the user speaks and "you" only listens.
_LISTENING = re.compile(
    r"\bI (?:\w+ ){1,3}you(?= (?:about|to|not)\b|\W*\Z)|\b(?:did|have|had) I (?:\w+ ){1,3}you\b",
    re.IGNORECASE,
)
# In "I told you about tabs", the verb is not part of the topic, so it is not searched for.
_TELLING = re.compile(r"\bI \w+ you(?= about \w)", re.IGNORECASE)


class Plan(NamedTuple):
    terms: list[Term]  # as typed, and then the other spellings
    typed_as: list[int]  # for each term, the number of the typed one that it stands for
    words: list[str]  # the query without its stop words, in lower case
    speakers: list[str]  # the names whose turns the query may ask for
    period: Period | None
    date_term: int | None  # if the query is only a date, the number of the term that stands for it


def plan(search: Search, text: str, tuning: Tuning) -> Plan:
    """Work out which terms, speakers and period a query asks for."""
    topic = text if '"' in text else _TELLING.sub(" ", text)
    query, period = terms.parse(topic, tuning), dates.find(text, search.now)
    is_pasted = len(query.terms) > _MOST_TERMS
    typed = _rarest(search, query.terms) if is_pasted else list(query.terms)
    others = [] if is_pasted else _other_spellings(search, typed, tuning)
    date_term = None
    if period and not terms.has_topic(period.rest):
        date_term = len(typed)
        typed.append(Term("", ()))
    words = [word.lower() for word in query.words[:_MOST_WORDS]]
    speakers = [*words, "user"]
    if _ADDRESSED.search(_LISTENING.sub("", text)):
        speakers.append("assistant")
    all_terms = [*typed, *(term for _, term in others)]
    typed_as = [*range(len(typed)), *(number for number, _ in others)]
    return Plan(all_terms, typed_as, words, speakers, period, date_term)


def _other_spellings(search: Search, typed: list[Term], tuning: Tuning) -> list[tuple[int, Term]]:
    """Find other spellings of the rare terms, each paired with its term's position in `typed`."""
    seqs_with = [search.newest(term.alternatives, _RARE) for term in typed]
    known = {term.word for term, seqs in zip(typed, seqs_with, strict=True) if seqs}
    # These counts ignore the filters: a word that many hidden memories hold is no typo either.
    scarce = {
        number: search.count(term.match, _COMMON)
        for number, term in enumerate(typed)
        if term.is_word and len(seqs_with[number]) < _RARE
    }
    unknown = [n for n, count in scarce.items() if count < _RARE and typed[n].word not in known]
    guessed = sorted(unknown, key=lambda n: -len(typed[n].word))[:_MOST_GUESSED]
    return [
        (number, other)
        for number, count in scarce.items()
        if count < _COMMON or not seqs_with[number]  # A common word is too slow as a prefix.
        for other in _respellings(
            search, typed[number], seqs_with[number], tuning, guess=number in guessed
        )
    ]


def _rarest(search: Search, typed: list[Term]) -> list[Term]:
    """Shorten a long query, such as pasted text, to its rarest terms and its quoted phrases.

    Terms that no memory contains are dropped.
    """
    # A stack trace has its message at one end or the other, so both ends are kept.
    if len(typed) > _MOST_COUNTED:
        typed = typed[: _MOST_COUNTED // 2] + typed[-_MOST_COUNTED // 2 :]
    counts = {term.match: search.count(term.match, _COMMON) for term in typed if not term.parts}
    for name in typed:
        # A phrase of common words is slow to count.
        if name.parts and 0 < min(counts.get(part, 0) for part in name.parts) < _COMMON:
            counts[name.match] = search.count(name.match, _COMMON)
    known = [term for term in typed if counts.get(term.match)]
    by_rarity = sorted(known, key=lambda term: (term.word.isdigit(), counts[term.match]))
    # The counts include hidden rows, whose words must not take the places of the others.
    kept = set(islice((t for t in by_rarity if search.newest(t.alternatives, 1)), _MOST_TERMS))
    return [term for term in known if term in kept or term.is_quoted]


def _respellings(
    search: Search, term: Term, seqs: list[int], tuning: Tuning, *, guess: bool
) -> Iterator[Term]:
    """Yield terms that a rare word may stand for.

    These are the word as a prefix, the word with umlauts restored, and with `guess`, its Turkish
    roots and corrections of a typo. `seqs` are the memories that contain the word as typed.
    """
    if not term.is_word or not term.word.isalpha():
        return
    word = term.word.lower()
    if tuning.word_forms and len(word) >= _SHORTEST_PREFIX and _can_be_prefix(word):
        longer = Term(term.word, (quote(word) + "*",), _PREFIX_BOOST * term.boost)
        # A prefix that finds no further memory would only loosen the upper bounds.
        if not {*search.newest(longer.alternatives, len(seqs) + 1)} <= {*seqs}:
            yield longer
    meant = []
    if (with_umlauts := languages.with_umlauts(word)) != word:
        meant += _confirmed(search, [with_umlauts], _is_in_text)
    if guess and tuning.word_forms and word.isascii():
        meant += _confirmed(search, languages.turkish_roots(word), _is_foreign)
    if guess and tuning.typos and len(word) in _TYPO_LENGTHS:
        meant += _confirmed(search, _one_letter_away(word), _is_in_text)
    if meant:
        yield Term(term.word, tuple(map(quote, meant)), _GUESS_BOOST * term.boost)


def _can_be_prefix(word: str) -> bool:
    """Tell whether enough of the word survives stemming for it to be searched as a prefix.

    FTS5 stems a prefix too, so "running*" would match every word that begins with "run".
    """
    return len("".join(spelling.stems(word))) >= max(len(word) - 1, _SHORTEST_PREFIX)


def _confirmed(search: Search, words: list[str], fits: Callable[[str, str], bool]) -> list[str]:
    """Keep the guessed spellings for which a memory is found that passes `fits(word, text)`.

    A match in FTS5 is not proof enough, because it has only stems: for "recipe" it would accept the
    guess "recape", as a form of "recap". Only memories that pass the filters are tried.
    """
    confirmed = []
    indexed = search.connection.execute(sql("words.indexed"), (json.dumps(words),)) if words else ()
    for (word,) in list(indexed):
        seqs = search.newest((quote(word),), _CHECKED_TEXTS)
        texts = search.connection.execute(sql("words.texts"), (json.dumps(seqs),)).fetchall()
        if any(fits(word, records.decode(text).lower()) for (text,) in texts):
            confirmed.append(word)
    return confirmed


def _is_in_text(word: str, text: str) -> bool:
    return word in unicodedata.normalize("NFC", text)


def _is_foreign(_: str, text: str) -> bool:
    """Tell whether a memory's text is in a language other than English.

    A guessed Turkish root counts only in such a text, since it may match English by chance.
    """
    return languages.guess(spelling.words(spelling.fold(text))) != languages.ENGLISH


def _one_letter_away(word: str) -> list[str]:
    """List the words that differ by one letter that is dropped, added, replaced or swapped."""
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

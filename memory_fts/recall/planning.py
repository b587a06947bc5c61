"""Decides what a text asks for: its terms with their other spellings, and the time it names."""

import re
from itertools import islice
from typing import NamedTuple

from ..model.tuning import Tuning
from ..text import dates, terms
from ..text.dates import Period
from ..text.terms import Term
from . import respelling
from .search import Search

_MOST_TERMS = 40  # of a pasted text, only the rarest
_MOST_COUNTED = 1_000  # terms of a pasted text whose frequency is looked up, to find the rarest
_COMMON = 300  # a term that so many memories hold is common, and the counting stops
_FEW_HOLDERS = 10  # if fewer memories hold a word, its other spellings are tried too
_MOST_GUESSED = 3  # unknown words of one query that are tried as typos
_MOST_WORDS = 100  # of a query, to compare with speakers' names and with rejected words
# The user's own turns are always asked for; the assistant's by "you" and by "we".
_ADDRESSED = re.compile(r"\b(?:your?|we)\b|[你您]|我们", re.IGNORECASE)
# In "what did I tell you about tabs", the user speaks and "you" only listens.
_LISTENING = re.compile(
    r"\bI (?:\w+ ){1,3}you(?= (?:about|to|not)\b|\W*\Z)|\b(?:did|have|had) I (?:\w+ ){1,3}you\b",
    re.IGNORECASE,
)
# The verb of "I told you about" is one of speech, so it is no part of the topic.
_TELLING = re.compile(r"\bI \w+ you(?= about \w)", re.IGNORECASE)


class Plan(NamedTuple):
    terms: list[Term]  # as typed, and then the other spellings
    typed_as: list[int]  # for each term, the number of the typed one that it stands for
    words: list[str]  # the query without its stop words, in lower case
    speakers: list[str]  # whose turns it may ask for
    period: Period | None
    date_term: int | None  # the term without phrases, in a query that names nothing but a date


def plan(search: Search, text: str, tuning: Tuning) -> Plan:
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
    return Plan(
        [*typed, *(term for _, term in others)],
        [*range(len(typed)), *(number for number, _ in others)],
        words,
        [*words, "user", *(["assistant"] if _ADDRESSED.search(_LISTENING.sub("", text)) else [])],
        period,
        date_term,
    )


def _other_spellings(search: Search, typed: list[Term], tuning: Tuning) -> list[tuple[int, Term]]:
    """Other spellings of the rare words, each with the number of the typed term."""
    holders = [search.newest(term.alternatives, _FEW_HOLDERS) for term in typed]
    known = {term.word for term, seqs in zip(typed, holders, strict=True) if seqs}
    # These counts ignore the filters: a word that many hidden memories hold is no typo either.
    scarce = {
        number: search.count(term.match, _COMMON)
        for number, term in enumerate(typed)
        if term.is_word and len(holders[number]) < _FEW_HOLDERS
    }
    unknown = [
        n for n, count in scarce.items() if count < _FEW_HOLDERS and typed[n].word not in known
    ]
    guessed = sorted(unknown, key=lambda n: -len(typed[n].word))[:_MOST_GUESSED]
    return [
        (number, other)
        for number, count in scarce.items()
        if count < _COMMON or not holders[number]  # a common word's longer forms are slow to read
        for other in respelling.others(
            search, typed[number], holders[number], tuning, guess=number in guessed
        )
    ]


def _rarest(search: Search, typed: list[Term]) -> list[Term]:
    """Of a pasted text, the quoted terms and the rarest others that a memory holds."""
    if len(typed) > _MOST_COUNTED:  # a trace has its message at one end or the other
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

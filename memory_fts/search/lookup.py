"""Looks a query's terms up: which visible memories hold each, and what holding it is worth."""

import math
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from . import postings, respelling
from .postings import Postings
from .terms import Query, Term
from .tuning import Tuning
from .view import View

_MOST_TERMS = 40  # of a pasted text, only the rarest
_MOST_COUNTED = 1_000  # terms of a pasted text whose holders are counted, to find the rarest
_COMMON_IN_PASTED = 300  # holders, at which the counting stops
_FEW_HOLDERS = 10  # then other spellings of the word are tried too
_COSTLY_TO_RESPELL = 300  # holders, visible or not: then only if none of them is visible
_MOST_RESPELLED = 3  # unknown words of one query that are tried as typos


class Found(NamedTuple):
    term: Term
    holders: Postings  # the visible ones
    worth: float  # its idf, as if no other rows existed, times the term's boost
    list_size: int  # with the rows that are not visible


class Asked(NamedTuple):
    terms: list[Found]  # in the query's order, with those that no memory holds
    total_worth: float  # of the terms as they were typed
    unknown: float  # the share of that which no memory holds
    rarest_worth: float  # of a word that one memory holds


def look_up(view: View, query: Query, tuning: Tuning) -> Asked:
    def worth(holders: int) -> float:
        holders = max(holders, 1)
        return math.log(1 + (max(view.size - holders, 0) + 0.5) / (holders + 0.5)) + tuning.coverage

    def find(term: Term) -> Found:
        everyone = postings.union(list(map(view.holders, term.alternatives)))
        holders = view.only_visible(everyone)
        return Found(term, holders, term.boost * worth(len(holders)), len(everyone))

    pasted = len(query.terms) > _MOST_TERMS
    found = _rarest(view, query, find) if pasted else list(map(find, query.terms))
    more = [] if pasted else _respelled(view, found, find, tuning)
    total = sum(one.worth for one in found)
    unknown = sum(one.worth for one in found if not len(one.holders))
    return Asked(found + more, total, total and unknown / total, worth(1))


def _respelled(
    view: View, found: list[Found], find: Callable[[Term], Found], tuning: Tuning
) -> list[Found]:
    """The rows that hold a scarce word only in another spelling."""
    scarce = [
        one
        for one in found
        if len(one.holders) < (_FEW_HOLDERS if one.list_size < _COSTLY_TO_RESPELL else 1)
    ]
    if not scarce:
        return []
    known = {one.term.word for one in found if len(one.holders)}
    # Trying every typo is slow, and many holders that a filter hides show that it is none.
    odd = (one.term for one in scarce if one.list_size < _FEW_HOLDERS)
    unknown = [term for term in odd if term.is_word and term.word not in known]
    guessed = sorted(unknown, key=lambda term: -len(term.word))[:_MOST_RESPELLED]
    added = []
    for one in scarce:
        for other in respelling.others(view, one.term, tuning, guess=one.term in guessed):
            respelled = find(other)
            if len(more := postings.without(respelled.holders, postings.positions(one.holders))):
                # Without alternatives, since no FTS5 expression stands for just these rows.
                worth = min(respelled.worth, one.worth * other.boost)
                added.append(Found(Term(other.word, (), other.boost), more, worth, 0))
    return added


def _rarest(view: View, query: Query, find: Callable[[Term], Found]) -> list[Found]:
    """Of a pasted text, the quoted terms and the rarest others that a visible memory holds."""
    terms = query.terms
    if len(terms) > _MOST_COUNTED:  # a trace has its message at one end or the other
        terms = terms[: _MOST_COUNTED // 2] + terms[-_MOST_COUNTED // 2 :]
    counts = {
        term.match: view.count(term.match, _COMMON_IN_PASTED) for term in terms if not term.parts
    }
    for name in terms:
        # A phrase of common words is slow to count.
        if name.parts and 0 < min(counts.get(part, 0) for part in name.parts) < _COMMON_IN_PASTED:
            counts[name.match] = view.count(name.match, _COMMON_IN_PASTED)
    known = [term for term in terms if counts.get(term.match)]
    by_rarity = sorted(known, key=lambda term: (term.word.isdigit(), counts[term.match]))
    # The counts include hidden rows, whose words must not take the places of the others.
    held = (one for one in map(find, by_rarity) if len(one.holders))
    kept = {one.term: one for one in islice(held, _MOST_TERMS)}
    return [kept.get(term) or find(term) for term in known if term in kept or term.is_quoted]

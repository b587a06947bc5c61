"""Looks a query's terms up: which visible memories hold each, and what holding it is worth."""

import math
from typing import NamedTuple

import numpy as np

from . import postings, respelling
from .postings import Postings
from .terms import Query, Term
from .tuning import Tuning
from .view import View

_MOST_TERMS = 40  # of a pasted text, only the rarest
_MOST_COUNTED = 1_000
_COMMON_IN_PASTED = 300
_FEW_HOLDERS = 10  # then other spellings of the word are tried too
_MOST_RESPELLED = 3


class Found(NamedTuple):
    term: Term
    holders: Postings  # the visible ones
    worth: float  # its idf, as if no other rows existed, times the term's boost
    list_size: int  # with the rows that are not visible


def look_up(view: View, query: Query, tuning: Tuning) -> list[Found]:
    """In the query's order, with the terms that no memory holds."""
    visible = int(np.count_nonzero(view.visible))

    def find(term: Term) -> Found:
        everyone = postings.union([view.holders(match) for match in term.alternatives])
        holders = everyone.where(view.visible.take(everyone.positions))
        count = len(holders.positions)
        idf = math.log(1 + (visible - count + 0.5) / (max(count, 1) + 0.5))
        return Found(term, holders, term.boost * (idf + tuning.coverage), len(everyone.positions))

    if len(query.terms) > _MOST_TERMS:
        return [find(term) for term in _rarest(view, query)]
    found = [find(term) for term in query.terms]
    known = {one.term.word for one in found if len(one.holders.positions)}
    scarce = [one for one in found if len(one.holders.positions) < _FEW_HOLDERS]
    unknown = [one.term for one in scarce if one.term.is_word and one.term.word not in known]
    guessed = sorted(unknown, key=lambda term: -len(term.word))[:_MOST_RESPELLED]
    for one in scarce:
        for other in respelling.others(view, one.term, tuning, guess=one.term in guessed):
            if len((respelled := find(other)).holders.positions) > len(one.holders.positions):
                # Never worth more than the word itself, though it may be rarer.
                found.append(
                    respelled._replace(worth=min(respelled.worth, one.worth * other.boost))
                )
    return found


def _rarest(view: View, query: Query) -> list[Term]:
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
    kept = sorted(known, key=lambda term: (term.word.isdigit(), counts[term.match]))[:_MOST_TERMS]
    return [term for term in known if term in kept or term.is_quoted]

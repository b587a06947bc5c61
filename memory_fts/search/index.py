"""Cheap questions to the index about a query's terms: who holds them, and what they are worth."""

import json
import math
import string
from typing import Any

import apsw

from ..storage.sqlfiles import sql
from ..text import languages, spelling
from .terms import Query, Term
from .tuning import Tuning

_COUNTED_EXACTLY = 1_000
_WINDOWS = 5
_SAMPLED_ROWS = 15_000

# bm25() reads a term's whole list to learn its idf. For a term that many memories hold, that costs
# more than repetition and length can tell, so it counts by its presence alone.
_COMMON = 2_000
_ALWAYS_COMMON = 20_000  # for the rarest term of a query
# About the most relevance that a memory gets for each unit of worth that it holds. Lower is faster,
# and misses more of what scoring every match would find.
_REACH = 0.64
_COMMON_REACH = 0.53

_MOST_LOOKED_UP = 1_000
_MOST_TERMS = 40
_MOST_REPAIRS = 3
_TYPO_LENGTHS = range(6, 31)
_SHORTEST_TYPO_STEM = 5  # or "cooking" would find "look"
_REPAIR_BOOST = 0.7
_CYRILLIC = "".join(map(chr, range(0x430, 0x450)))


class Index:
    """Lives for one read transaction."""

    def __init__(self, connection: apsw.Connection) -> None:
        self.connection = connection
        self.stemmer = spelling.Stemmer(connection)
        facts = connection.execute(sql("planning.store")).get
        self._first_seq, last_seq, self.half_life, self.has_conversations = facts
        self.size: int = last_seq - self._first_seq + 1  # near enough, and free

    def seqs(self, lookup: str, parameters: dict[str, Any], **more: Any) -> list[int]:
        found = self.connection.execute(sql(f"planning.{lookup}"), parameters | more).get
        return list(json.loads(found))

    def count(self, matches: list[str], most: int = _COUNTED_EXACTLY) -> list[int]:
        parameters = {"matches": json.dumps(matches), "most": most}
        return [n for (n,) in self.connection.execute(sql("planning.count_up_to"), parameters)]

    def known_terms(self, query: Query, tuning: Tuning) -> list[Term]:
        """The rarest of the query's terms that any memory holds, each with its worth."""
        terms = list(query.terms.values())
        if len(terms) > _MOST_LOOKED_UP:  # a trace has its message at one end or the other
            terms = terms[: _MOST_LOOKED_UP // 2] + terms[-_MOST_LOOKED_UP // 2 :]
        pasted = len(terms) > _MOST_TERMS
        self._count_terms([term for term in terms if not term.parts])
        names = [term for term in terms if term.parts]
        if pasted:  # a phrase of common words is slow to count
            names = [
                name
                for name in names
                if min(query.terms[part].count for part in name.parts) < _COUNTED_EXACTLY
            ]
        self._count_terms(names)
        if not pasted:
            self._repair(terms, query, tuning)
        known = [term for term in terms if term.count]
        known.sort(key=lambda term: (term.word.isdigit(), term.count))  # line numbers go first
        del known[_MOST_TERMS:]
        for term in known:
            if term.count >= _COUNTED_EXACTLY:
                term.count = self._estimate(term.match)
            idf = math.log(1 + (max(self.size - term.count, 0) + 0.5) / (term.count + 0.5))
            term.worth = term.boost * (idf + tuning.coverage)
        rarest = min((term.count for term in known), default=0)
        for term in known:
            term.common = term.count > (_ALWAYS_COMMON if term.count == rarest else _COMMON)
            term.reach = term.worth * (_COMMON_REACH if term.common else _REACH)
        return known

    def _count_terms(self, terms: list[Term]) -> None:
        if terms:
            for term, count in zip(terms, self.count([t.match for t in terms]), strict=True):
                term.count = count

    def _estimate(self, match: str) -> int:
        # A prefix is gathered anew for each window, so counting it whole costs less.
        if self.size <= _SAMPLED_ROWS or "*" in match:
            return self.count([match], -1)[0]
        width = _SAMPLED_ROWS // _WINDOWS
        starts = [self._first_seq + self.size * n // _WINDOWS for n in range(_WINDOWS)]
        parameters = {"match": match, "starts": json.dumps(starts), "width": width}
        sampled: int = self.connection.execute(sql("planning.count_in_windows"), parameters).get
        return max(_COUNTED_EXACTLY, sampled * self.size // _SAMPLED_ROWS)

    def _repair(self, terms: list[Term], query: Query, tuning: Tuning) -> None:
        """Respell the words that match nothing: another ending, or one letter mistyped."""
        found = {term.word for term in terms if term.count}
        unknown = {
            term.word: term
            for term in terms
            if term.word not in found and term.word.isalpha() and term not in query.quoted
        }
        for word in sorted(unknown, key=len, reverse=True)[:_MOST_REPAIRS]:
            options: list[str] = []
            if tuning.word_forms and len(word) >= 4 and word.isascii():
                options += map(spelling.quote, languages.turkish_roots(word))
                options += languages.turkish_forms(word)
            if tuning.typos and len(word) in _TYPO_LENGTHS:
                options += self._one_letter_away(word.lower())
            counts = self.count(options, 1)
            if held := [option for option, count in zip(options, counts, strict=True) if count]:
                term = unknown[word]
                term.match = spelling.any_of(held)
                term.boost *= _REPAIR_BOOST
                self._count_terms([term])

    def _one_letter_away(self, word: str) -> list[str]:
        letters = _CYRILLIC if word[0] in _CYRILLIC else string.ascii_lowercase
        edits = []
        for place in range(len(word) + 1):
            head, tail = word[:place], word[place:]
            edits += [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
            edits += [head + letter + tail[skip:] for letter in letters for skip in (0, 1)]
        by_stem = dict(zip(self.stemmer.stems(" ".join(edits)), edits, strict=False))
        return [
            spelling.quote(edit)
            for stem, edit in by_stem.items()
            if len(stem) >= _SHORTEST_TYPO_STEM
        ]

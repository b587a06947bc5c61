"""Plans a recall and runs the ranking query."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import apsw

from ..model import records, times
from ..model.records import Hit
from ..storage.sqlfiles import sql
from ..text import dates
from ..text.spelling import any_of
from . import terms
from .filters import Filters, Narrowing
from .index import Index
from .pruning import Pruner
from .terms import Query, Term
from .tuning import Tuning

_FEW_MATCHES = 300  # cheaper to score than to prune
_SPARE_ROWS = 20  # beyond the limit, for those that turn out to be expired or voted against
_MOST_DATED = 1_000
_MOST_PAIRS = 12
_UBIQUITOUS = 100_000  # memories; two such words earn nothing by standing side by side

_FIRST_FLOOR = 0.85  # as a share of the reach that the last result is expected to have

_ALL = -1  # as a LIMIT

Row = tuple[Any, ...]


class _Scores(NamedTuple):
    """What follows the columns of a memory in a row of the ranking."""

    relevance: float
    text_score: float | None
    weight: float
    least_kept: float = 0.0
    least_lending: float | None = None

    @classmethod
    def of(cls, row: Row) -> "_Scores":
        return cls(*row[len(records.COLUMNS) :])


class Recall:
    """One recall, inside one read transaction."""

    def __init__(
        self,
        connection: apsw.Connection,
        filters: Filters,
        limit: int,
        now: float,
        half_life: float | None,
        tuning: Tuning,
    ) -> None:
        self._index = Index(connection)
        self._filters = Narrowing(self._index, filters._asdict(), now)
        self._limit = limit
        self._now = now
        self._tuning = tuning
        self._parameters: dict[str, Any] = self._filters.parameters | {
            "limit": limit,
            "half_life": half_life or self._index.half_life,
            "file_half_life": self._index.half_life,
        }

    def heaviest(self, *, pinned_first: bool = False) -> list[Hit]:
        weigh_all = not self._tuning.prune or self._parameters["half_life"] != self._index.half_life
        listed = self._filters.few_in_ranges()
        if listed is None and self._filters.ends_early():
            most = self._limit + _SPARE_ROWS
            listed = self._index.seqs("heaviest_in_time_range", self._parameters, most=most)
        choice = {
            "facets": json.dumps(self._filters.facets() if listed is None else []),
            "listed": json.dumps(listed or []),
            "weigh_all": weigh_all,
            "pinned_first": pinned_first,
        }
        return _hits(self._index.connection.execute(sql("top"), self._parameters | choice))

    def matching(self, text: str) -> list[Hit]:
        query = terms.parse(text, self._index.stemmer, self._tuning)
        self._terms = self._index.known_terms(query, self._tuning)
        known = {id(term) for term in self._terms}
        pairs = [pair for pair in query.pairs if {id(pair[0]), id(pair[1])} <= known]
        self._phrases = self._side_by_side(pairs)
        self._parameters |= self._ranking_parameters(query) | self._date_parameters(text)
        if not self._terms and not self._parameters["dated"]:
            return []
        return _hits(self._search())

    def _side_by_side(self, pairs: list[tuple[Term, Term, str]]) -> list[Term]:
        """The phrases that earn a bonus. One of two common words costs reading both their lists,
        which pays only where the query has nothing rarer."""
        only_common = all(term.common for term in self._terms)
        phrases = {
            phrase: Term(
                word=phrase,
                match=phrase,
                count=min(first.count, second.count),
                worth=self._tuning.adjacency * min(first.worth, second.worth),
                common=True,
            )
            for first, second, phrase in pairs
            if not (first.common and second.common)
            or (only_common and min(first.count, second.count) < _UBIQUITOUS)
        }
        useful = [phrase for phrase in phrases.values() if phrase.worth]
        return sorted(useful, key=lambda phrase: -phrase.worth)[:_MOST_PAIRS]

    def _ranking_parameters(self, query: Query) -> dict[str, Any]:
        # A phrase that no memory holds is let go, like a word that none holds.
        quoted = [term.match for term in query.quoted if term.count]
        return self._tuning._asdict() | {
            "lent_shares": json.dumps(self._tuning.lent_shares),
            "usual_strength": self._tuning.usual_strength,
            "phrases": " AND ".join(quoted) or None,
            "stems": json.dumps(self._index.stemmer.stems(" ".join(query.words[:100])) or [""]),
            "most_matches": self._wanted_rows() + _SPARE_ROWS if self._tuning.prune else _ALL,
            "shortlist": self._limit + _SPARE_ROWS // 2 if self._tuning.prune else _ALL,
        }

    def _wanted_rows(self) -> int:
        return max(self._limit, self._tuning.lenders if self._index.has_conversations else 0)

    def _date_parameters(self, text: str) -> dict[str, Any]:
        found: dict[str, Any] = {"period_start": None, "period_end": None, "dated": None}
        if period := dates.find(text, self._now):
            found["period_start"] = times.julian_day(period.start)
            found["period_end"] = times.julian_day(period.end - 0.001)
            if not terms.has_topic(period.rest, self._index.stemmer):
                seqs = self._index.seqs(
                    "newest_in_period", self._parameters | found, most=_MOST_DATED
                )
                found["dated"] = json.dumps(seqs)
        return found

    def _search(self) -> list[Row]:
        if not self._tuning.prune or sum(term.count for term in self._terms) <= _FEW_MATCHES:
            return self._rank(None)
        if self._parameters["filtered"]:
            for narrow in (self._filters.few_in_facets, self._filters.few_in_ranges):
                if (few := narrow()) is not None:
                    return self._rank(set(few))
        pruner = Pruner(
            self._index, self._terms, self._parameters, [p.match for p in self._phrases]
        )
        return self._search_widening(pruner)

    def _search_widening(self, pruner: Pruner) -> list[Row]:
        """Score the memories above a floor, and lower it until none below could have won."""
        boost = self._tuning.period_boost if self._parameters["period_start"] else 1
        rank = self._wanted_rows()
        floor = _FIRST_FLOOR * pruner.expected_reach(rank) / boost
        candidates, floor = pruner.gather(floor, self._limit, self._by_text())
        while True:
            complete = pruner.gate(floor) == pruner.gate(0)
            rows = []
            if complete or len(candidates) >= self._limit:
                rows = self._rank(candidates, pruner.essential(floor), pruner.required(floor))
            if len(rows) == self._limit:
                last = _Scores.of(rows[-1])
                needed = min(last.relevance, last.least_lending or last.relevance) / boost
                if needed >= floor or pruner.gate(needed) == pruner.gate(floor):
                    return rows
                floor = needed
            elif complete:
                if self._parameters["filtered"] or not pruner.sampled:
                    return rows
                self._parameters["filtered"] = True  # the sample was mostly hidden or expired rows
            else:
                rank *= 8
                floor = min(floor * 0.9, _FIRST_FLOOR * pruner.expected_reach(rank))
            more = pruner.gather(floor, None, self._by_text())[0] - candidates
            if not more and len(rows) == self._limit:
                return rows
            candidates |= more

    def _by_text(self) -> bool:
        return not all(term.common for term in self._terms)

    def _rank(
        self,
        candidates: set[int] | None,
        essential: Sequence[Term] = (),
        required: Sequence[Term] = (),
    ) -> list[Row]:
        """Each candidate holds one of `essential` and all of `required`: that spares long lists."""
        described = []
        for term in self._terms + self._phrases:
            narrowed: str | None = term.match
            if term.common and term in required:
                narrowed = None
            elif term.common and 0 < 2 * sum(other.count for other in essential) < term.count:
                narrowed = f"{term.match} AND {any_of([other.match for other in essential])}"
            described.append(vars(term) | {"narrowed": narrowed})
        choice = {
            "terms": json.dumps(described),
            "candidates": None if candidates is None else json.dumps(sorted(candidates)),
        }
        rows = self._index.connection.execute(sql("recall"), self._parameters | choice).fetchall()
        if self._cut_too_soon(rows, candidates):
            self._parameters["most_matches"] = _ALL
            return self._rank(candidates, essential, required)
        return rows

    def _cut_too_soon(self, rows: list[Row], candidates: set[int] | None) -> bool:
        """Whether so many of the best matches fell out later that the spare rows did not do."""
        most = self._parameters["most_matches"]
        matches = sum(term.count for term in self._terms) if candidates is None else len(candidates)
        if most == _ALL or (matches <= most and not self._parameters["dated"]):
            return False
        if len(rows) < self._limit:
            return True
        last = _Scores.of(rows[-1])
        return last.relevance < last.least_kept


def _hits(rows: Any) -> list[Hit]:
    hits = []
    for row in rows:
        relevance, text_score, weight, *_ = _Scores.of(row)
        values = records.from_row(row)
        hits.append(Hit(**values, relevance_score=relevance, text_score=text_score, weight=weight))
    return hits

"""Runs recall.sql, which makes every score. This only gathers its parameters."""

import json
import unicodedata
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ..model import limits, records, times
from ..model.records import Hit, to_json
from ..model.tuning import K1, B, Tuning
from ..storage.sqlfiles import sql
from ..text import spelling
from ..text.terms import Term
from ..vectors.meaning import Meaning, Probe
from . import planning
from .planning import Plan
from .search import Search

if TYPE_CHECKING:
    from ..index.candidates import Candidates

_SPARE = 3  # extra candidates, since some score less than their ceiling
_WIDENING = 8  # times as many candidates are tried when a row that was left out could still win
_ROUNDING = 0.999  # ceilings are 32-bit floats
_BY_WORDS_AND_BY_MEANING = 30  # candidates by each, since the best sum may be first in neither
_SAMPLED_TURNS = 256
_UNACCELERATED = dict.fromkeys(("candidates", "postings", "holders", "size", "average_length"))


class Query(NamedTuple):
    """A text, made ready for the ranking query."""

    search: Search
    plan: Plan
    meaning: Meaning
    probe: Probe | None  # None without a model that can read the text
    tuning: Tuning
    candidates: "Candidates | None" = None  # None in a small store

    @property
    def turn_scale(self) -> float:
        by_words, with_model = self.tuning.turn_scale, self.tuning.turn_scale_with_model
        return by_words + (self.probe.legibility if self.probe else 0) * (with_model - by_words)


def prepare(search: Search, text: str, meaning: Meaning, tuning: Tuning) -> Query:
    plan = planning.plan(search, text, tuning)
    probe = meaning.probe(search.connection, text) if plan.date_term is None else None
    query = Query(search, plan, meaning, probe if probe and probe.legibility else None, tuning)
    if not search.index:
        return query
    from ..index.candidates import Boosts, Candidates

    boosts = Boosts(search.half_life, plan.words, plan.period, query.turn_scale, tuning)
    return query._replace(candidates=Candidates(search.index, plan.terms, boosts))


def best(query: Query, limit: int, min_match: float) -> list[Hit]:
    """The hits, best first. `min_match` filters the best 50; it does not search further."""
    pool = max(limit, limits.RECALL_RESULTS) if min_match else limit
    asked = {"pool": pool, "limit": limit, "min_match": min_match, "only": None}
    if not (candidates := query.candidates):
        return _run(query, None, asked)
    count = max(pool, query.tuning.context_givers if candidates.has_conversations else 0) + _SPARE
    nearest = []
    if query.probe:
        count = max(count, _BY_WORDS_AND_BY_MEANING)
        nearest = query.meaning.nearest(
            query.search.connection, query.probe, count, candidates.allows
        )
    while True:
        by_words, ceiling = candidates.propose(count)
        hits = _run(query, _with_neighbours(query, [*by_words, *nearest]), asked)
        is_full = len(hits) == limit and hits[-1].relevance_score >= ceiling * _ROUNDING
        if is_full or min_match or not ceiling:
            return hits
        count *= _WIDENING


def scored(query: Query, seqs: list[int], min_match: float) -> list[Hit]:
    """These memories with their own scores, less those that the query or `min_match` rules out."""
    asked = {"pool": -1, "limit": -1, "min_match": min_match, "only": to_json(seqs)}
    return _run(query, seqs if query.candidates else None, asked)


def _with_neighbours(query: Query, seqs: list[int]) -> list[int]:
    if query.candidates and query.candidates.has_conversations:
        around = query.search.connection.execute(sql("words.neighbours"), (to_json(seqs),)).get
        seqs += json.loads(around)
    return sorted(set(seqs))


def _run(query: Query, seqs: list[int] | None, asked: dict[str, Any]) -> list[Hit]:
    """Run the query over the `seqs`, or with None over all memories."""
    bindings = _bindings(query) | _facts(query, seqs) | asked | {"cosines": _cosines(query, seqs)}
    scores = ("relevance_score", "text_score", "weight", "similarity", "match")
    return [
        Hit(**records.from_row(row), **dict(zip(scores, row[-len(scores) :], strict=True)))
        for row in query.search.connection.execute(sql("recall"), bindings)
    ]


def _facts(query: Query, seqs: list[int] | None) -> dict[str, Any]:
    """Where the terms occur: phrases for FTS5 to match, or what the index knows of the `seqs`."""
    candidates = query.candidates
    counted = candidates.counted if candidates else ()
    phrases = [
        (number, phrase)
        for number, term in enumerate(query.plan.terms)
        if number not in counted
        for phrase in term.alternatives
    ]
    if not candidates or seqs is None:
        return {**_UNACCELERATED, "phrases": to_json(phrases)}
    return {
        "phrases": to_json(phrases),
        "candidates": to_json(seqs),
        "postings": to_json(candidates.postings(seqs)),
        "holders": to_json(candidates.holders),
        "size": candidates.view.size,
        "average_length": candidates.view.average_length,
    }


def _cosines(query: Query, seqs: list[int] | None) -> str | None:
    if not query.probe:
        return None
    search, meaning = query.search, query.meaning
    seqs = search.all_seqs() if seqs is None else seqs
    cosines = meaning.similarities(search.connection, query.probe, seqs)
    asked = {"seqs": to_json(seqs), "sample": _SAMPLED_TURNS, "read": 8 * _SAMPLED_TURNS}
    found = search.connection.execute(sql("words.turns"), search.bindings | asked).get
    centred = meaning.centred(search.connection, query.probe, *map(json.loads, found))
    return to_json([(seq, cosine, centred.get(seq)) for seq, cosine in cosines.items()])


def _bindings(query: Query) -> dict[str, Any]:
    plan, period = query.plan, query.plan.period
    words = " ".join(plan.words)
    terms = [
        (typed_as, term.boost, term.is_quoted, _accented(term))
        for term, typed_as in zip(plan.terms, plan.typed_as, strict=True)
    ]
    return {
        **_constants(query.tuning),
        **query.search.bindings,
        "terms": to_json(terms),
        "date_term": plan.date_term,
        "period_start": period and times.julian_day(period.start),
        "period_end": period and times.julian_day(period.end - 0.001),
        "legibility": query.probe.legibility if query.probe else 0.0,
        "turn_scale": query.turn_scale,
        "stems": to_json(spelling.stems(words) or [""]),
        "speakers": f" {words} {words.title()} ",
    }


def _accented(term: Term) -> list[str] | None:
    """FTS5 drops accents, so the query looks for these forms in the text itself."""
    if not (term.is_word and spelling.has_accents(word := term.word.casefold())):
        return None
    return [word, unicodedata.normalize("NFD", word)]


@lru_cache(maxsize=1)
def _constants(tuning: Tuning) -> dict[str, Any]:
    derived = {
        "context_shares": to_json(tuning.context_shares),
        "usual_strength": tuning.usual_strength,
    }
    return tuning._asdict() | derived | {"k1": K1, "b": B}

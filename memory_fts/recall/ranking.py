"""Gathers the parameters of recall.sql, which computes every score, and runs it."""

import json
import unicodedata
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core import limits, records, times
from ..core.records import Hit, to_json
from ..core.tuning import K1, B, Tuning
from ..storage.sqlfiles import sql
from ..text import languages, spelling
from ..text.terms import Term
from ..vectors.semantic_search import Meaning, Probe
from . import match_weights, query_plan
from .query_plan import Plan
from .search import SPARE, WIDENING, Search

if TYPE_CHECKING:
    from ..index.candidates import Candidates

_ROUNDING = 0.999  # allows for the rounding of upper bounds, which are 32-bit floats
# At least this many candidates are taken by words, and as many by meaning, since the memory with
# the best sum may lead in neither.
_BY_WORDS_AND_BY_MEANING = 30
_SAMPLE = 128  # memories, whose mean vector stands for that of the store
_SHORT_TAG = 3
_WITHOUT_INDEX = dict.fromkeys(("candidates", "postings", "df", "size", "average_length"))


class Query(NamedTuple):
    """A text, made ready for the ranking query."""

    search: Search
    text: str
    plan: Plan
    meaning: Meaning
    probe: Probe | None  # None without a model that can read the text
    tuning: Tuning
    candidates: "Candidates | None" = None  # None in a small store
    event: str | None = None  # for a hook, the whole prompt or the failed command and its error


def prepare(search: Search, text: str, meaning: Meaning, tuning: Tuning) -> Query:
    plan = query_plan.plan(search, text, tuning)
    probe = meaning.probe(search.connection, text) if plan.date_term is None else None
    # Only a calibrated model is discounted by the query's language. With the default model,
    # language coverage already does that, and the guess would take some English, such as
    # "example.com os error", for foreign.
    if probe and probe.model.calibration:
        is_english = languages.guess(spelling.words(text)) == languages.ENGLISH
        share = probe.model.reliability * (1 if is_english else tuning.other_language)
        tuning = tuning._replace(meaning=tuning.meaning * share)
    query = Query(
        search, text, plan, meaning, probe if probe and probe.legibility else None, tuning
    )
    if not search.index:
        return query
    from ..index.candidates import Boosts, Candidates

    boosts = Boosts(search.half_life, plan.speakers, plan.period, tuning)
    return query._replace(candidates=Candidates(search.index, plan.terms, boosts))


def best(query: Query, limit: int, min_match: float) -> list[Hit]:
    """Return the hits, best first. `min_match` filters the best 50 and searches no further."""
    pool = max(limit, limits.RECALL_RESULTS) if min_match else limit
    asked = _bindings(query) | {"pool": pool, "limit": limit, "min_match": min_match}
    if not (candidates := query.candidates):
        return _hits(_run(query, asked, None))
    count = max(pool, query.tuning.source_turns if candidates.has_conversations else 0) + SPARE
    nearest = []
    if query.probe:
        count = max(count, _BY_WORDS_AND_BY_MEANING)
        connection = query.search.connection
        nearest = query.meaning.nearest(connection, query.probe, count, candidates.allows)
    # More and more candidates are ranked, until no row that is left out could be among the best.
    by_words, upper_bound = candidates.propose(count)
    while True:
        rows = _run(query, asked, sorted(set(_with_related(query, [*by_words, *nearest]))))
        threshold = rows[0][-1]
        if threshold >= upper_bound * _ROUNDING:
            return _hits(rows)
        # Proposing costs far less than ranking, so it goes on until one more run should be enough.
        most = count * WIDENING
        while count < most and threshold < upper_bound * _ROUNDING:
            count *= 2
            by_words, upper_bound = candidates.propose(count)


def _with_related(query: Query, seqs: list[int]) -> list[int]:
    """Extend `seqs` with their neighbouring turns and the later memories linked to them."""
    connection = query.search.connection
    if query.candidates and query.candidates.has_conversations:
        seqs += json.loads(connection.execute(sql("words.neighbours"), (to_json(seqs),)).get)
    seqs += json.loads(connection.execute(sql("words.later"), (to_json(seqs),)).get)
    return seqs


def _run(query: Query, asked: dict[str, Any], seqs: list[int] | None) -> list[Any]:
    bindings = asked | _occurrences(query, seqs) | {"cosines": _cosines(query, seqs)}
    return query.search.connection.execute(sql("recall"), bindings).fetchall()


def _hits(rows: list[Any]) -> list[Hit]:
    return [_hit(row) for row in rows if row[0] is not None]


def _hit(row: Any) -> Hit:
    *_, relevance, text_score, weight, similarity, match, evidence, newer, rides_with, _ = row
    return Hit(
        **records.from_row(row),
        relevance_score=relevance,
        text_score=text_score,
        weight=weight,
        similarity=similarity,
        match=match,
        evidence=json.loads(evidence),
        newer=records.decode(newer),
        rides_with=records.decode(rides_with),
    )


def _occurrences(query: Query, seqs: list[int] | None) -> dict[str, Any]:
    """Build the parameters that tell recall.sql which rows contain the query's terms.

    Terms that the in-memory index has counted are passed as postings for the rows `seqs`. The other
    terms are passed as phrases for FTS5 to match.
    """
    candidates = query.candidates
    counted = candidates.counted if candidates else ()
    phrases = [
        {"term": number, "match": phrase}
        for number, term in enumerate(query.plan.terms)
        if number not in counted
        for phrase in term.alternatives
    ]
    if not candidates or seqs is None:
        return {**_WITHOUT_INDEX, "phrases": to_json(phrases)}
    return {
        "phrases": to_json(phrases),
        "candidates": to_json(seqs),
        "postings": to_json(candidates.postings(seqs)),
        "df": to_json(candidates.df),
        "size": candidates.view.size,
        "average_length": candidates.view.average_length,
    }


def _cosines(query: Query, seqs: list[int] | None) -> str | None:
    if not query.probe:
        return None
    search, meaning = query.search, query.meaning
    seqs = search.all_seqs() if seqs is None else seqs
    cosines = meaning.similarities(search.connection, query.probe, seqs)
    # Turns resemble one another in names and tone, and so do the memories of one project, so each
    # kind is centred on its own mean.
    turns = set(json.loads(search.connection.execute(sql("words.turns"), (to_json(seqs),)).get))
    centred: dict[int, float] = {}
    for statement, kind in (("some_turns", turns), ("some_others", cosines.keys() - turns)):
        if kind:
            asked = search.bindings | {"sample": _SAMPLE, "read": 8 * _SAMPLE}
            sample = json.loads(search.connection.execute(sql(f"words.{statement}"), asked).get)
            centred |= meaning.centred(search.connection, query.probe, list(kind), sample)
    return to_json(
        [
            {"seq": seq, "cosine": cosine, "centred": centred.get(seq)}
            for seq, cosine in cosines.items()
        ]
    )


def _bindings(query: Query) -> dict[str, Any]:
    plan, period = query.plan, query.plan.period
    words, coverage = " ".join(plan.words), query.probe.legibility if query.probe else 0.0
    speakers = " ".join(plan.speakers)
    return {
        **_constants(query.tuning),
        **query.search.bindings,
        "terms": to_json(list(map(_describe, plan.terms, plan.typed_as))),
        "query": query.text.encode(errors="replace"),
        "event": query.event and query.event.encode(errors="replace"),
        "date_term": plan.date_term,
        "period_start": period and times.julian_day(period.start),
        "period_end": period and times.julian_day(period.end - 0.001),
        "language_coverage": coverage,
        "with_model": to_json(match_weights.blended(coverage) | match_weights.PRECEDENT)
        if coverage
        else None,
        "is_short": len(plan.words) <= limits.TAUGHT_WORDS,
        "stems": to_json(spelling.stems(words) or [""]),
        "speakers": f" {speakers} {speakers.title()} ",
    }


def _describe(term: Term, typed_as: int) -> dict[str, Any]:
    """Describe a term for `:terms` in recall.sql."""
    return {
        "word": typed_as,  # the term's own number, or that of the typed term which it respells
        "boost": term.boost,
        "is_quoted": term.is_quoted,
        "accented": _accented(term),
        "tag": _as_tag(term),
        "phrases": term.alternatives,
    }


def _as_tag(term: Term) -> str:
    """Return the prefix by which a tag matches this word in any of its forms.

    A short word must match whole, so its prefix ends with the tag's closing quote.
    """
    word = term.word.lower()
    start = next(iter(spelling.stems(word)), word)
    while not word.startswith(start):  # A stem may end in other letters than its word.
        start = start[:-1]
    return start if len(start) > _SHORT_TAG and word.isalpha() else word.replace("-", '"') + '"'


def _accented(term: Term) -> list[str] | None:
    """Return the word as typed, case-folded, and its decomposed form. None if it has no accents.

    FTS5 ignores accents, so SQL looks for these two strings in a memory's text.
    """
    if not (term.is_word and spelling.has_accents(word := term.word.casefold())):
        return None
    return [word, unicodedata.normalize("NFD", word)]


@lru_cache(maxsize=1)
def _constants(tuning: Tuning) -> dict[str, Any]:
    derived = {
        "context_shares": to_json(
            {str(step): share for step, share in enumerate(tuning.context_shares, start=-2)}
        ),
        "usual_tf": tuning.usual_tf,
        "by_words": to_json(match_weights.BY_WORDS | match_weights.PRECEDENT),
    }
    return tuning._asdict() | derived | {"k1": K1, "b": B}

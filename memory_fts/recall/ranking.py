"""Gathers the parameters of recall.sql, which computes every score, and runs it."""

import json
import unicodedata
from typing import TYPE_CHECKING, Any

from ..core import limits, records, times, tuning
from ..core.records import Hit, to_json
from ..text import comparison, spelling
from ..text.terms import Term
from ..vectors.semantic_search import EmbeddedQuery, SemanticSearch
from . import query_plan
from .search import SPARE, WIDENING, Search

if TYPE_CHECKING:
    from ..index.candidates import Candidates

# A hit's `match` is a logistic regression with these coefficients, which are fitted by
# `python -m benchmarks.match`.
BY_WORDS = {"base": -5.09, "words": 4.18, "tags": 1.69, "lead": 1.52, "cue": 2.3, "has_cues": -0.51}
WITH_MODEL = {
    "base": -5.69,
    "meaning": 7.57,
    "words": 2.41,
    "tags": 1.06,
    "lead": 1.72,
    "cue": 2.29,
    "has_cues": -0.5,
}
# This coefficient is set by hand, since the data for the fit has no votes. It is high because a
# memory that was voted useful for a query is sure to bear on that query.
_PRECEDENT = {"precedent": 6.0}


_ROUNDING = 0.999  # allows for the rounding of upper bounds, which are 32-bit floats
# At least this many candidates are taken by words, and as many by meaning, since the memory with
# the best sum may lead in neither.
_BY_WORDS_AND_BY_MEANING = 30
_SAMPLE = 128  # memories, whose mean vector stands for that of the store
_SHORT_TAG = 3  # A word whose stem has at most this many letters must match a tag whole.
_WITHOUT_INDEX = dict.fromkeys(("candidates", "postings", "df", "size", "average_length"))


class Ranking:
    """The ranking of the memories for one text.

    For a hook, `event` is the whole prompt, or the failed command and its error.
    """

    def __init__(
        self, search: Search, semantic: SemanticSearch, text: str, event: str | None
    ) -> None:
        comparison.register(search.connection)
        self._search, self._semantic, self._text, self._event = search, semantic, text, event
        self._tuning = tuning.current()
        if event:  # Nobody wrote an event as a query, so its quotes ask for no exact phrase.
            self._tuning = self._tuning._replace(quoted_phrases=False)
        self._plan = query_plan.plan(search, text, self._tuning)
        is_only_a_date = self._plan.date_term is not None
        embedded = None if is_only_a_date else semantic.embed_query(search.connection, text)
        self._embedded = embedded if embedded and embedded.coverage else None

    def best(self, limit: int, min_match: float) -> list[Hit]:
        """Return up to `limit` hits, best first.

        With `min_match`, only the top 50 (or `limit`, if more) are considered, and those whose
        `match`, the estimate that they bear on the query, is lower are left out.
        """
        search, plan = self._search, self._plan
        pool = max(limit, limits.RECALL_RESULTS) if min_match else limit
        asked = self._bindings() | {"pool": pool, "limit": limit, "min_match": min_match}
        if search.index:
            from ..index.candidates import Candidates

            candidates = Candidates(
                search.index, plan.terms, plan.speakers, plan.period, search.half_life, self._tuning
            )
            rows = self._rank_candidates(candidates, asked)
        else:
            seqs = search.seqs("words.recallable") if self._embedded else []
            rows = self._run(asked | _WITHOUT_INDEX, seqs, set())
        return [_hit(row) for row in rows if row[0] is not None]

    def _rank_candidates(self, candidates: "Candidates", asked: dict[str, Any]) -> list[Any]:
        """Rank the candidates that the in-memory index proposes, and return the best rows.

        The ranking is repeated with more candidates until no memory left out could score high
        enough to be a hit.
        """
        search, view = self._search, candidates.view
        count = max(asked["pool"], self._tuning.source_turns if view.has_conversations else 0)
        count, nearest = count + SPARE, []
        if self._embedded:
            count = max(count, _BY_WORDS_AND_BY_MEANING)
            vector, _, model = self._embedded
            index = self._semantic.index()
            nearest = index.nearest(search.connection, model, vector, count, candidates.allows)
        by_words, upper_bound = candidates.propose(count)
        while True:
            seqs = [*by_words, *nearest]
            if view.has_conversations:
                seqs += search.seqs("words.neighbours", seqs=to_json(seqs))
            seqs = sorted({*seqs, *search.seqs("words.later", seqs=to_json(seqs))})
            rows = self._run(asked | candidates.bindings(seqs), seqs, candidates.counted)
            threshold = rows[0][-1]
            if threshold >= upper_bound * _ROUNDING:
                return rows
            # Proposing costs far less than ranking, so candidates are added until one more run
            # of the query should be enough.
            most = count * WIDENING
            while count < most and threshold < upper_bound * _ROUNDING:
                count *= 2
                by_words, upper_bound = candidates.propose(count)

    def _run(self, asked: dict[str, Any], seqs: list[int], counted: set[int]) -> list[Any]:
        """Run recall.sql and return its rows.

        :param seqs: The memories whose vectors are compared with the query's.
        :param counted: The terms that the in-memory index has counted, which FTS5 can skip.
        """
        phrases = [
            {"term": number, "match": phrase}
            for number, term in enumerate(self._plan.terms)
            if number not in counted
            for phrase in term.alternatives
        ]
        cosines = _cosines(self._search, self._embedded, seqs) if self._embedded else None
        return self._search.rows("recall", **asked, phrases=to_json(phrases), cosines=cosines)

    def _bindings(self) -> dict[str, Any]:
        plan, period, tuned = self._plan, self._plan.period, self._tuning
        coverage = self._embedded.coverage if self._embedded else 0.0
        reliability = self._embedded.model.reliability if self._embedded else 1.0
        speakers = " ".join(plan.speakers)
        return tuned._asdict() | {
            "k1": tuning.K1,
            "b": tuning.B,
            "usual_tf": tuned.usual_tf,
            "context_shares": to_json(dict(enumerate(tuned.context_shares, start=-2))),
            "meaning": tuned.meaning * reliability,
            "language_coverage": coverage,
            "by_words": to_json(_match_coefficients(0.0)),
            "with_model": to_json(_match_coefficients(coverage)),
            "terms": to_json(list(map(_describe, plan.terms, plan.typed_as))),
            "query": self._text.encode(errors="replace"),
            "event": self._event and self._event.encode(errors="replace"),
            "date_term": plan.date_term,
            "period_start": period and times.julian_day(period.start),
            "period_end": period and times.julian_day(period.end - 0.001),
            "is_short": len(plan.words) <= limits.TAUGHT_WORDS,
            "stems": to_json(spelling.stems(" ".join(plan.words)) or [""]),
            "speakers": f" {speakers} {speakers.title()} ",
        }


def _match_coefficients(language_coverage: float) -> dict[str, float]:
    """Return the regression coefficients for a hit's `match`, the estimate that it is relevant.

    `language_coverage` says how well the embedding model knows the query's language. At 0 the
    result is `BY_WORDS`, at 1 it is `WITH_MODEL`, and in between it is a blend of the two.
    """
    return _PRECEDENT | {
        name: language_coverage * weight + (1 - language_coverage) * BY_WORDS.get(name, 0.0)
        for name, weight in WITH_MODEL.items()
    }


def _cosines(search: Search, query: EmbeddedQuery, seqs: list[int]) -> str:
    """Return as JSON each memory's cosine to the query, both plain and mean-centred."""
    from ..vectors import stored_vectors

    cosines = stored_vectors.cosines(search.connection, query.vector, seqs)
    # Turns resemble one another in names and tone, and so do the memories of one project, so each
    # kind is centred on its own mean.
    turns = set(search.seqs("words.turns", seqs=to_json(seqs)))
    centred: dict[int, float] = {}
    for statement, kind in (("some_turns", turns), ("some_others", cosines.keys() - turns)):
        if kind:
            sample = search.seqs(f"words.{statement}", sample=_SAMPLE, read=8 * _SAMPLE)
            centred |= stored_vectors.centred_cosines(search.connection, query.vector, kind, sample)
    return to_json([{"seq": s, "cosine": cosines[s], "centred": centred.get(s)} for s in cosines])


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


def _describe(term: Term, typed_as: int) -> dict[str, Any]:
    """Describe one search term for the ranking query, which takes a list of them as `:terms`."""
    return {
        "word": typed_as,  # the term's own number, or that of the typed term which it respells
        "boost": term.boost,
        "is_quoted": term.is_quoted,
        "accented": _accented(term),
        "tag": _as_tag(term),
        "phrases": term.alternatives,
    }


def _as_tag(term: Term) -> str:
    """Return the string to look for in a memory's tags, to find a tag that matches the term.

    It is the start of the word that stemming leaves unchanged, so that "testing" finds the tag
    "tests". A short word must match a whole tag, so it is followed by the tag's closing JSON quote.
    """
    word = term.word.lower()
    start = next(iter(spelling.stems(word)), word)
    while not word.startswith(start):  # A stem may end in other letters than its word.
        start = start[:-1]
    return start if len(start) > _SHORT_TAG and word.isalpha() else word.replace("-", '"') + '"'


def _accented(term: Term) -> list[str] | None:
    """Return the composed and decomposed spellings of an accented word, or None for any other.

    FTS5 takes "café" and "cafe" for one word, so to tell them apart the ranking query looks for
    these two case-folded strings in a memory's text.
    """
    if not (term.is_word and spelling.has_accents(word := term.word.casefold())):
        return None
    return [word, unicodedata.normalize("NFD", word)]

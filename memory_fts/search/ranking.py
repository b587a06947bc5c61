"""A keyword recall from start to end: terms, candidates, the ranking query, hits."""

import json
import unicodedata
from functools import partial
from typing import Any

import numpy as np

from ..model import records, times
from ..model.records import Hit
from ..storage.sqlfiles import sql
from ..text import dates, spelling
from . import certainty, lookup, postings, terms
from .candidates import Matches, Prior
from .lookup import Found
from .meaning import Meaning
from .rows import Mask, Positions
from .terms import Query, Term
from .tuning import Tuning
from .view import View

SPARE = 10  # candidates beyond the limit, for rounding and for those that score less in the end
WIDENING = 8
_TOLERANCE = 0.999
_NEAREST = 30
# bm25() reads a term's whole list to learn its idf, so longer lists are scored from memory.
_LONGEST_FOR_BM25 = 500
_MOST_NAMES = 100


class Ranking:
    def __init__(
        self, view: View, text: str, meaning: Meaning, half_life: float, tuning: Tuning
    ) -> None:
        self._view, self._meaning, self._tuning = view, meaning, tuning
        query = terms.parse(text, view.stemmer, tuning)
        period = dates.find(text, view.now)
        speakers = [word.lower() for word in query.words[:_MOST_NAMES]]
        self._prior = Prior(view, half_life, speakers, period, tuning)
        self._asked = lookup.look_up(view, query, tuning)
        found = [one for one in self._asked if len(one.holders.positions)]
        if period and not terms.has_topic(period.rest, view.stemmer):
            found += self._whole_period()
        longest = len(view.visible) if tuning.exhaustive else _LONGEST_FOR_BM25
        by_sql = [bool(one.term.alternatives) and one.list_size <= longest for one in found]
        self._matches = Matches(view, found, by_sql, tuning) if found else None
        self._quoted = self._holding_quoted(found)
        self._probe = meaning.probe(view.connection, text)
        if self._probe and not self._probe.legibility:
            self._probe = None
        self._bindings = view.filters.bindings(view.connection, view.now) | tuning._asdict()
        self._bindings |= _query_bindings(view, query, found, self._prior) | {
            "terms": json.dumps(
                [[one.term.match, one.worth] for one, own in zip(found, by_sql, strict=True) if own]
            ),
            "context_shares": json.dumps(tuning.context_shares),
            "legibility": self._probe.legibility if self._probe else 0,
        }

    def _whole_period(self) -> list[Found]:
        """A query that names nothing but a date asks for the memories of that time."""
        positions = (self._prior.in_period(slice(None)) & self._view.visible).nonzero()[0]
        return [Found(Term("", ()), postings.of_rows(positions), 1.0, 0)] if len(positions) else []

    def _holding_quoted(self, found: list[Found]) -> Mask | None:
        """A quoted phrase is required, unless no visible memory holds it."""
        allowed = None
        for one in found:
            if one.term.is_quoted:
                holding = np.zeros(len(self._view.visible), bool)
                holding[one.holders.positions] = True
                allowed = holding if allowed is None else allowed & holding
        return allowed

    def hits(self, limit: int) -> list[Hit]:
        """Rank the candidates; if a row that was not among them could still win, take more."""
        nearest = self._nearest(max(limit, _NEAREST))
        if not self._matches:
            return self._rank(nearest, limit)
        count = len(self._view.visible) if self._tuning.exhaustive else limit + SPARE
        while True:
            by_words, bound = self._matches.propose(count, self._prior, self._quoted)
            if count < self._tuning.context_givers + SPARE and self._turns_among(by_words).size:
                count = self._tuning.context_givers + SPARE
                continue
            hits = self._rank(np.concatenate((by_words, nearest)), limit)
            if not bound or (len(hits) == limit and hits[-1].relevance_score >= bound * _TOLERANCE):
                return hits
            count *= WIDENING

    def _nearest(self, count: int) -> Positions:
        if not self._probe:
            return np.zeros(0, np.intp)
        view = self._view
        allowed = partial(view.is_visible, among=self._quoted)
        seqs = self._meaning.nearest(view.connection, self._probe, count, allowed)
        return view.rows.positions(np.array(seqs, np.int64))

    def _turns_among(self, positions: Positions) -> Positions:
        return positions.compress(self._view.rows.speaker[positions])

    def _rank(self, proposed: Positions, limit: int) -> list[Hit]:
        if not len(proposed):
            return []
        view = self._view
        chosen = set(view.rows.seq[proposed].tolist())
        links = "[]"  # for each turn, itself and its neighbours: [turn, other turn, steps apart]
        if turns := view.rows.seq[self._turns_among(proposed)].tolist():
            links = view.connection.execute(sql("words.neighbours"), (json.dumps(turns),)).get
        seqs = sorted(chosen.union(link[1] for link in json.loads(links)))
        positions = view.rows.positions(np.array(seqs))
        scores = self._matches.scores_beyond_sql(positions) if self._matches else [None] * len(seqs)
        similar = (
            self._meaning.similarities(view.connection, self._probe, seqs) if self._probe else {}
        )
        candidates = [
            [seq, score, similar.get(seq), length, seq in chosen]
            for seq, score, length in zip(
                seqs, scores, view.rows.length[positions].tolist(), strict=True
            )
        ]
        choice = {"candidates": json.dumps(candidates), "links": links, "limit": limit}
        sureness = certainty.Scale(self._asked, self._bindings["legibility"], self._tuning)
        hits = []
        for row in view.connection.execute(sql("recall"), self._bindings | choice):
            relevance, text_score, weight, similarity, own_words = row[len(records.COLUMNS) :]
            hits.append(
                Hit(
                    **records.from_row(row),
                    relevance_score=relevance,
                    text_score=text_score,
                    weight=weight,
                    similarity=similarity,
                    match=sureness.match(own_words, similarity),
                )
            )
        return hits


def _query_bindings(view: View, query: Query, found: list[Found], prior: Prior) -> dict[str, Any]:
    worth = sum(one.worth for one in found)
    accented = [
        [
            one.worth / worth,
            *(unicodedata.normalize(form, word) for form in ("NFC", "NFD")),
            word.capitalize(),
        ]
        for one in found
        if one.term.is_word and spelling.has_accents(word := one.term.word.lower())
    ]
    names = [spelled for name in prior.speakers for spelled in {name, name.capitalize()}]
    return {
        "half_life": prior.half_life,
        "stems": json.dumps(view.stemmer.stems(" ".join(prior.speakers)) or [""]),
        "speakers": json.dumps(names),
        "accented": json.dumps(accented) if accented else None,
        "period_start": prior.period and times.julian_day(prior.period.start),
        "period_end": prior.period and times.julian_day(prior.period.end - 0.001),
    }

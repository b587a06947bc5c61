"""A keyword recall from start to end: terms, candidates, the ranking query, hits."""

import json
import unicodedata
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np

from ..model import records, times
from ..model.records import Hit, to_json
from ..storage.sqlfiles import sql
from ..text import dates, spelling
from . import certainty, lookup, postings, terms
from .candidates import SPARE, WIDENING, Matches, Prior
from .lookup import Found
from .meaning import Meaning
from .neighbours import Neighbours
from .rows import Mask, Positions
from .terms import Term
from .tuning import Tuning
from .view import View

_ROUNDING = 0.999
_NEAREST = 20
_NO_ROWS = np.zeros(0, np.intp)
# bm25() reads a term's whole list to learn its idf, so longer lists are scored from memory.
_LONGEST_FOR_BM25 = 100
_MOST_WORDS = 100  # that are compared with speakers and with votes against


class Ranking:
    def __init__(
        self, view: View, text: str, meaning: Meaning | None, half_life: float, tuning: Tuning
    ) -> None:
        self._view, self._tuning = view, tuning
        query = terms.parse(text, tuning)
        period = dates.find(text, view.now)
        words = [word.lower() for word in query.words[:_MOST_WORDS]]
        only_a_date = period and not terms.has_topic(period.rest)
        probe = meaning.probe(view.connection, text) if meaning and not only_a_date else None
        legibility = probe.legibility if probe else 0.0
        self._neighbours = (
            Neighbours(view, meaning, probe, tuning) if meaning and probe and legibility else None
        )
        turn_scale = tuning.turn_scale + legibility * (
            tuning.turn_scale_with_model - tuning.turn_scale
        )
        self._prior = Prior(view, half_life, words, period, turn_scale, tuning)

        asked = lookup.look_up(view, query, tuning)
        self._found = [one for one in asked.terms if len(one.holders)]
        if only_a_date:
            self._found += self._whole_period()
        rare_word = asked.rarest_worth * tuning.usual_strength
        all_words = asked.total_worth * tuning.usual_strength or rare_word
        self._scale = certainty.Scale(rare_word, all_words, asked.unknown, view.size, legibility)
        longest = len(view.visible) if tuning.exhaustive else _LONGEST_FOR_BM25
        self._by_sql = [bool(f.term.alternatives) and f.list_size <= longest for f in self._found]
        self._matches = Matches(view, self._found, self._by_sql, tuning) if self._found else None

    def _whole_period(self) -> list[Found]:
        """A query that names nothing but a date asks for the memories of that time."""
        positions = (self._prior.in_period(slice(None)) & self._view.visible).nonzero()[0]
        return [Found(Term("", ()), postings.of_rows(positions), 1.0, 0)] if len(positions) else []

    def hits(self, limit: int) -> list[Hit]:
        """Rank the candidates; if a row that was not among them could still win, take more."""
        quoted = self._holding_quoted()
        nearest: Positions = _NO_ROWS
        if self._neighbours:
            nearest = self._neighbours.propose(max(limit, _NEAREST), quoted)
        if not self._matches:
            return self._rank(nearest, limit) if len(nearest) else []
        count = len(self._view.visible) if self._tuning.exhaustive else limit + SPARE
        if self._matches.has_turns():
            count = max(count, self._tuning.context_givers + SPARE)
        while True:
            by_words, bound = self._matches.propose(count, self._prior, quoted)
            hits = self._rank(np.union1d(by_words, nearest) if len(nearest) else by_words, limit)
            if not bound or (len(hits) == limit and hits[-1].relevance_score >= bound * _ROUNDING):
                return hits
            count *= WIDENING

    def _holding_quoted(self) -> Mask | None:
        """A quoted phrase is required, unless no visible memory holds it."""
        allowed = None
        for one in self._found:
            if one.term.is_quoted:
                holding = np.zeros(len(self._view.visible), bool)
                holding[postings.positions(one.holders)] = True
                allowed = holding if allowed is None else allowed & holding
        return allowed

    def _rank(self, proposed: Positions, limit: int) -> list[Hit]:
        bindings = self._query_bindings() | self._candidate_bindings(proposed) | {"limit": limit}
        hits = []
        for row in self._view.connection.execute(sql("recall"), bindings):
            relevance, text_score, weight, similarity, words = row[len(records.COLUMNS) :]
            hit = Hit(
                **records.from_row(row),
                relevance_score=relevance,
                text_score=text_score,
                weight=weight,
                similarity=similarity,
                match=self._scale.match(words, similarity),
            )
            hits.append(hit)
        return hits

    def _candidate_bindings(self, proposed: Positions) -> dict[str, Any]:
        connection, table = self._view.connection, self._view.rows
        chosen = table.seq.take(proposed).tolist()
        positions, seqs, links = proposed, chosen, "[]"
        if turns := list(compress(chosen, table.speaker.take(proposed).tolist())):
            links = connection.execute(sql("words.neighbours"), (to_json(turns),)).get
            turns = list({other for _, other, _ in json.loads(links)})
            seqs = [*chosen, *set(turns).difference(chosen)]
            positions = table.positions(np.array(seqs, np.int64))
        scores = self._matches.scores_beyond_sql(positions) if self._matches else [0.0] * len(seqs)
        close = self._neighbours.closeness(seqs, turns) if self._neighbours else {}
        lengths = table.length.take(positions).tolist()
        candidates = zip(seqs, scores, lengths, map(close.get, seqs), strict=True)
        return {
            "candidates": to_json(list(candidates)),
            "proposed": len(chosen),
            "links": links,
            "accented": self._accented(positions),
        }

    def _accented(self, positions: Positions) -> str | None:
        """For each word that was typed with accents: its share of the query, the rows that the
        index finds for it, and the spellings by which SQL can tell those that hold it as typed."""
        described = []
        for one in self._found:
            if one.term.is_word and spelling.has_accents(word := one.term.word.lower()):
                holders = np.intersect1d(positions, postings.positions(one.holders))
                share = one.worth / sum(other.worth for other in self._found)
                spellings = (word, unicodedata.normalize("NFD", word), word.capitalize())
                described.append((share, self._view.rows.seq[holders].tolist(), *spellings))
        return to_json(described) if described else None

    def _query_bindings(self) -> dict[str, Any]:
        view, prior, tuning = self._view, self._prior, self._tuning
        by_sql = compress(self._found, self._by_sql)
        floor = tuning.least_similarity + tuning.unknown_topic * self._scale.strangeness
        words = " ".join(prior.words)
        return {
            **_constants(tuning),
            **view.filters.bindings(view.connection, view.now),
            "terms": to_json([(one.term.match, one.worth) for one in by_sql]),
            "least_similarity": floor,
            "all_words": self._scale.all_words,
            "legibility": self._scale.legibility,
            "turn_scale": prior.turn_scale,
            "half_life": prior.half_life,
            "stems": to_json(spelling.stems(words) or [""]),
            "speakers": f" {words} {' '.join(map(str.capitalize, prior.words))} ",
            "period_start": prior.period and times.julian_day(prior.period.start),
            "period_end": prior.period and times.julian_day(prior.period.end - 0.001),
        }


@lru_cache(maxsize=1)
def _constants(tuning: Tuning) -> dict[str, Any]:
    return tuning._asdict() | {"context_shares": to_json(tuning.context_shares)}

"""Proposes rows for the ranking query, so that it need not read every match of a common word.

Each match gets an upper bound of its score by words in recall.sql. The rows with the highest bounds
are proposed, with their term frequencies and lengths. Only SQL scores a hit.
"""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.records import to_json
from ..core.tuning import K1, B, Tuning
from ..storage.sqlfiles import sql
from ..text.dates import Period
from ..text.terms import Term
from . import postings, rows
from .mirror import View, token
from .postings import ROW, TERM, Postings
from .rows import Mask, Positions, Scores

_STRIDE = 16  # every 16th bound is sampled, to estimate what the best rows reach
_FEW_ROWS = 1_500  # for so few rows, working out every value is quicker than sampling


class Candidates:
    """The rows that match a query's terms, each with an upper bound of its score."""

    def __init__(
        self,
        view: View,
        terms: list[Term],
        speakers: list[str],
        period: Period | None,
        half_life: float,
        tuning: Tuning,
    ) -> None:
        self.view = view
        self._speakers = [rows.short_checksum(name) for name in speakers]
        self._period, self._half_life, self._tuning = period, half_life, tuning
        lists = list(map(self._postings_of, terms))
        self._df = list(map(len, lists))  # each term's document frequency
        # FTS5 need not match these terms again: single words, and those that no row holds.
        self.counted = {
            number
            for number, term in enumerate(terms)
            if term.alternatives and (all(map(token, term.alternatives)) or not len(lists[number]))
        }
        self._allowed = self._holding_quoted(terms, lists)
        numbered = [held | number << TERM for number, held in enumerate(lists)]
        self._entries = np.concatenate(numbered or [np.zeros(0, np.int64)])
        self._entries.sort(kind="stable")  # which merges sorted runs
        self._positions = postings.positions(self._entries)
        self._bounds = self._text_bounds(terms)

    def _postings_of(self, term: Term) -> Postings:
        if term.alternatives:
            return self.view.postings_of(term.alternatives)
        # A term without phrases stands for a date, and every row of that time holds it once.
        return np.flatnonzero(self._in_period(slice(None)) & self.view.visible) << ROW | 1

    def _holding_quoted(self, terms: list[Term], lists: list[Postings]) -> Mask | None:
        """Return a mask of the rows that contain every phrase that the query has in quotes.

        A phrase that no row contains is ignored. Return None if that leaves no phrase to require.
        """
        allowed = None
        for term, held in zip(terms, lists, strict=True):
            if term.is_quoted and len(held):
                holding = np.zeros(len(self.view.visible), bool)
                holding[postings.positions(held)] = True
                allowed = holding if allowed is None else allowed & holding
        return allowed

    def _text_bounds(self, terms: list[Term]) -> NDArray[np.float32]:
        """Return an upper bound of each matching row's BM25, in an array parallel to the postings.

        A row has a posting for each term that it contains. The row's bound is at the first of them,
        and the others get 0.
        """
        view, tuning, positions = self.view, self._tuning, self._positions
        asked = {"size": view.size, "df": to_json(self._df), "idf_bonus": tuning.idf_bonus}
        idfs = np.array(json.loads(view.connection.execute(sql("words.idfs"), asked).get))
        idfs *= [term.boost for term in terms]
        numbers, counts = postings.terms(self._entries), postings.counts(self._entries)
        # The arithmetic is done in place, since a common word can have 100,000 postings.
        bounds = view.rows.length.take(positions).astype(np.float32)
        bounds *= K1 * B / view.average_length / tuning.tf
        bounds += K1 * (1 - B) / tuning.tf
        bounds += counts
        np.divide(counts, bounds, out=bounds)
        for number in (n for n, term in enumerate(terms) if not term.alternatives):
            bounds[numbers == number] = tuning.usual_tf
        bounds *= idfs.astype(np.float32).take(numbers)
        # The bounds of a row's further postings are added to that of its first.
        further = (positions[1:] == positions[:-1]).nonzero()[0] + 1
        shared = positions.take(further)
        np.add.at(bounds, further.take(shared.searchsorted(shared)) - 1, bounds.take(further))
        bounds[further] = 0
        if self._allowed is not None:
            bounds *= self._allowed.take(positions)
        return bounds

    def allows(self, seqs: NDArray[np.int64]) -> Mask:
        """Tell which of these rows pass the filters and hold what the query has in quotes."""
        return self.view.is_visible(seqs, self._allowed)

    def propose(self, count: int) -> tuple[list[int], float]:
        """Return the seqs of the `count` most promising matches, and the most that others score.

        Matches are chosen by the upper bound of their score. The second value is an upper bound for
        all that were left out, or 0 if there are none.
        """
        tuning, bounds = self._tuning, self._bounds
        most = max(tuning.turn_scale, 1) if self.view.has_conversations else 1
        most *= max(tuning.period_boost, 1) if self._period else 1
        chosen, bound = _highest(
            bounds * most if most > 1 else bounds,
            lambda at: bounds.take(at) * self._boost(self._positions.take(at)),
            count,
        )
        # A precedent can lift a score over its upper bound, so the best rows with learned words are
        # proposed too.
        if self.view.has_learned_words:
            learned = self.view.rows.has_learned_words.take(self._positions).nonzero()[0]
            chosen = np.append(chosen, learned[bounds.take(learned).argsort()[-count:]])
        positions = self._positions.take(chosen[bounds.take(chosen) > 0])
        return self.view.rows.seq.take(positions).tolist(), bound

    def _boost(self, positions: Positions) -> Scores:
        """Return what each row's text score is multiplied by for its weight, date and speaker."""
        table, tuning = self.view.rows, self._tuning
        weight = table.weight(positions, self.view.now, self._half_life)
        boost: Scores = 1 - tuning.weight_share + tuning.weight_share * weight
        if self._period:
            boost[self._in_period(positions)] *= tuning.period_boost
        if self.view.has_conversations:
            is_named = np.isin(table.speaker[positions], self._speakers)
            by_speaker = np.where(is_named, 1, tuning.other_speaker)
            boost *= np.where(table.is_turn[positions], tuning.turn_scale * by_speaker, 1)
        return boost

    def _in_period(self, positions: Positions | slice) -> Mask:
        period, created = self._period, self.view.rows.created[positions]
        assert period
        return (created >= rows.day(period.start)) & (created <= rows.day(period.end))

    def bindings(self, seqs: list[int]) -> dict[str, Any]:
        """Build the parameters with which recall.sql ranks only the rows `seqs`."""
        table, entries = self.view.rows, self._entries
        positions = table.positions(np.array(seqs, np.int64))
        starts, ends = entries.searchsorted([positions << ROW, positions + 1 << ROW]).tolist()
        lengths = table.length.take(positions, mode="clip").tolist()
        found = [
            {"term": term, "seq": seq, "tf": entry & postings.MOST_COUNTED, "length": length}
            for seq, length, start, end in zip(seqs, lengths, starts, ends, strict=True)
            for entry in entries[start:end].tolist()
            if (term := entry >> TERM & postings.MOST_COUNTED) in self.counted
        ]
        return {
            "candidates": to_json(seqs),
            "postings": to_json(found),
            "df": to_json(self._df),
            "size": self.view.size,
            "average_length": self.view.average_length,
        }


def heaviest(view: View, half_life: float, count: int) -> list[int]:
    """Return the seqs of the `count` visible rows with the highest weight, for an empty query.

    Weights are compared as logarithms, since those of old memories are too small for 32 bits.
    """
    table, today = view.rows, rows.day(view.now)
    positions = view.visible.nonzero()[0]
    with np.errstate(divide="ignore"):
        # The weight is at most what it would be had the last use refreshed the memory.
        bounds = np.minimum(table.used[view.visible] - today, 0) / half_life
        bounds += np.log2(table.static_weight[view.visible] * 1.001)
        chosen, _ = _highest(
            bounds, lambda at: np.log2(table.weight(positions[at], view.now, half_life)), count
        )
    seqs: list[int] = table.seq[positions[chosen]].tolist()
    return seqs


def _highest(
    bounds: NDArray[np.floating], exact: Callable[[Positions], Scores], count: int
) -> tuple[Positions, float]:
    """Find the indexes of the `count` highest exact values, given a cheap upper bound of each.

    Also return the lowest of those values, or 0 if no value was left out.
    """
    if len(bounds) <= count:
        return np.arange(len(bounds)), 0.0
    if len(bounds) > _FEW_ROWS + _STRIDE * count:
        # The count-th best value of any sample is a lower bound for the count-th best of all.
        least = np.partition(bounds[::_STRIDE], -count)[-count]
        sample = (bounds >= least).nonzero()[0][-2 * _STRIDE * count :]
        least = min(np.partition(exact(sample), -count)[-count], least)
        contenders = (bounds >= least).nonzero()[0]
    else:
        contenders = np.arange(len(bounds))
    values = exact(contenders)
    last = np.partition(values, -count)[-count]
    above, tied = contenders[values > last], contenders[values == last]
    # Among equal values the newest rows are taken, as in recall.sql.
    return np.concatenate((above, tied[len(above) - count :])), float(last)

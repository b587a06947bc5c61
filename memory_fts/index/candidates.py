"""Proposes rows for the ranking query, so that it need not read every match of a common word.

Each match gets a *ceiling*, an upper bound of its score by words in recall.sql. The rows with the
highest ceilings are proposed, with their term frequencies and lengths. Only SQL scores a hit.
A phrase is counted once in each row, so a row that repeats one can score above its ceiling.
"""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.tuning import K1, B, Tuning
from ..storage.sqlfiles import sql
from ..text.dates import Period
from ..text.terms import Term
from . import postings, rows
from .postings import ROW, TERM, Postings
from .rows import Mask, Positions, Scores
from .view import View, token

_SAMPLE = 16  # every 16th bound is sampled, to estimate what the best rows reach
_FEW = 1_500  # for so few rows, working out every value is quicker than sampling


class Boosts(NamedTuple):
    """What a query's scores are multiplied by, as far as that is known without reading a row."""

    half_life: float
    speakers: list[str]  # whom the query may name, in lower case
    period: Period | None
    tuning: Tuning


class Candidates:
    def __init__(self, view: View, terms: list[Term], boosts: Boosts) -> None:
        self.view = view
        self._boosts = boosts
        lists = list(map(self._holders, terms))
        self.holders = list(map(len, lists))
        # The terms that FTS5 need not match again: single words, and what no row holds.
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
        self._ceilings = self._text_ceilings(terms)
        self.has_conversations = view.has_conversations

    def _holders(self, term: Term) -> Postings:
        if term.alternatives:
            return self.view.holders(term.alternatives)
        return postings.of_rows((self._in_period(slice(None)) & self.view.visible).nonzero()[0])

    def _holding_quoted(self, terms: list[Term], lists: list[Postings]) -> Mask | None:
        allowed = None
        for term, held in zip(terms, lists, strict=True):
            if term.is_quoted and len(held):
                holding = np.zeros(len(self.view.visible), bool)
                holding[postings.positions(held)] = True
                allowed = holding if allowed is None else allowed & holding
        return allowed

    def _text_ceilings(self, terms: list[Term]) -> NDArray[np.float32]:
        """One value a posting: a row's first posting gets the row's BM25, and its others 0."""
        view, tuning, positions = self.view, self._boosts.tuning, self._positions
        asked = {
            "size": view.size,
            "holders": json.dumps(self.holders),
            "coverage": tuning.coverage,
        }
        idfs = np.array(json.loads(view.connection.execute(sql("words.idfs"), asked).get))
        idfs *= [term.boost for term in terms]
        numbers, counts = postings.terms(self._entries), postings.counts(self._entries)
        # In place, since a common word has a hundred thousand entries.
        ceilings = view.rows.length.take(positions).astype(np.float32)
        ceilings *= K1 * B / view.average_length / tuning.tf
        ceilings += K1 * (1 - B) / tuning.tf
        ceilings += counts
        np.divide(counts, ceilings, out=ceilings)
        for number in (n for n, term in enumerate(terms) if not term.alternatives):
            ceilings[numbers == number] = tuning.usual_strength
        ceilings *= idfs.astype(np.float32).take(numbers)
        further = (positions[1:] == positions[:-1]).nonzero()[0] + 1
        shared = positions.take(further)
        np.add.at(ceilings, further.take(shared.searchsorted(shared)) - 1, ceilings.take(further))
        ceilings[further] = 0
        if self._allowed is not None:
            ceilings *= self._allowed.take(positions)
        return ceilings

    def allows(self, seqs: NDArray[np.int64]) -> Mask:
        """Which of these rows pass the filters, and hold what the query has in quotes."""
        return self.view.is_visible(seqs, self._allowed)

    def propose(self, count: int) -> tuple[list[int], float]:
        """The seqs with the highest ceilings, and a ceiling for all the other matches, or 0."""
        boosts, ceilings = self._boosts, self._ceilings
        most = max(boosts.tuning.turn_scale, 1) if self.has_conversations else 1
        most *= max(boosts.tuning.period_boost, 1) if boosts.period else 1
        chosen, ceiling = _highest(
            ceilings * most if most > 1 else ceilings,
            lambda at: ceilings.take(at) * self._boost(self._positions.take(at)),
            count,
        )
        # A precedent can lift a score over its ceiling, so the best taught rows are proposed too.
        if self.view.has_taught:
            taught = self.view.rows.is_taught.take(self._positions).nonzero()[0]
            chosen = np.append(chosen, taught[ceilings.take(taught).argsort()[-count:]])
        positions = self._positions.take(chosen[ceilings.take(chosen) > 0])
        return self.view.rows.seq.take(positions).tolist(), ceiling

    def _boost(self, positions: Positions) -> Scores:
        table, boosts, tuning = self.view.rows, self._boosts, self._boosts.tuning
        weight = table.weight(positions, self.view.now, boosts.half_life)
        boost: Scores = 1 - tuning.weight_share + tuning.weight_share * weight
        if boosts.period:
            boost[self._in_period(positions)] *= tuning.period_boost
        if self.has_conversations:
            names = [rows.short_checksum(word) for word in boosts.speakers]
            by_speaker = np.where(np.isin(table.speaker[positions], names), 1, tuning.other_speaker)
            boost *= np.where(table.is_turn[positions], tuning.turn_scale * by_speaker, 1)
        return boost

    def _in_period(self, positions: Positions | slice) -> Mask:
        period, created = self._boosts.period, self.view.rows.created[positions]
        assert period
        return (created >= rows.day(period.start)) & (created <= rows.day(period.end))

    def postings(self, seqs: list[int]) -> list[tuple[int, int, int, int]]:
        """Each `counted` term in each of these rows: term, seq, occurrences, the row's length."""
        table, entries = self.view.rows, self._entries
        positions = table.positions(np.array(seqs, np.int64))
        starts, ends = entries.searchsorted([positions << ROW, positions + 1 << ROW]).tolist()
        lengths = table.length.take(positions, mode="clip").tolist()
        return [
            (term, seq, entry & postings.MOST_COUNTED, length)
            for seq, length, start, end in zip(seqs, lengths, starts, ends, strict=True)
            for entry in entries[start:end].tolist()
            if (term := entry >> TERM & postings.MOST_COUNTED) in self.counted
        ]


def heaviest(view: View, half_life: float, count: int) -> list[int]:
    """For an empty query. Compared as logarithms, since old weights are too small for 32 bits."""
    table, today = view.rows, rows.day(view.now)
    positions = view.visible.nonzero()[0]
    with np.errstate(divide="ignore"):
        # The weight is at most what it would be had the last use refreshed the memory.
        bounds = np.minimum(table.used[view.visible] - today, 0) / half_life
        bounds += np.log2(table.merit[view.visible] * 1.001)
        chosen, _ = _highest(
            bounds, lambda at: np.log2(table.weight(positions[at], view.now, half_life)), count
        )
    seqs: list[int] = table.seq[positions[chosen]].tolist()
    return seqs


def _highest(
    bounds: NDArray[np.floating], exact: Callable[[Positions], Scores], count: int
) -> tuple[Positions, float]:
    """The indexes of the `count` highest exact values, given a cheap upper bound of each.

    Also the lowest of those values, or 0 if there are no others.
    """
    if len(bounds) <= count:
        return np.arange(len(bounds)), 0.0
    if len(bounds) > _FEW + _SAMPLE * count:
        # The last of the best in any sample is a value that the winners reach.
        least = np.partition(bounds[::_SAMPLE], -count)[-count]
        sample = (bounds >= least).nonzero()[0][-2 * _SAMPLE * count :]
        least = min(np.partition(exact(sample), -count)[-count], least)
        contenders = (bounds >= least).nonzero()[0]
    else:
        contenders = np.arange(len(bounds))
    values = exact(contenders)
    last = np.partition(values, -count)[-count]
    above, level = contenders[values > last], contenders[values == last]
    # Among equal values the newest rows are taken, as in recall.sql.
    return np.concatenate((above, level[len(above) - count :])), float(last)

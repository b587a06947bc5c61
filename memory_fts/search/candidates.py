"""Proposes the rows for the ranking query, by scoring every match of the query's words in numpy.

The scores here follow recall.sql, so that its best rows are among the candidates. They leave out
what only lowers a score, such as votes against the query.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..text.dates import Period
from . import rows
from .lookup import Found
from .postings import NOWHERE, run_starts
from .rows import Mask, Positions, Scores
from .tuning import K1, B, Tuning
from .view import View

SPARE = 3  # candidates beyond the limit, for rounding and for those that score less in the end
WIDENING = 8  # times as many, when they were not enough
_SAMPLE = 16  # times the wanted rows
_FEW = 1_500  # rows, which are quicker to score than to narrow down


class Proposal(NamedTuple):
    positions: Positions
    bound: float  # no other row can score more; 0 if there is no other


def best(bounds: Scores, exact: Callable[[Positions], Scores], count: int) -> Proposal:
    """The indexes of the `count` best exact scores, given a cheap upper bound of each score."""
    if len(bounds) <= count:
        return Proposal(np.arange(len(bounds)), 0.0)
    if len(bounds) > _FEW + _SAMPLE * count:
        # The last of the best in any sample is a score that the winners reach.
        least = np.partition(bounds, -_SAMPLE * count)[-_SAMPLE * count]
        sample = (bounds >= least).nonzero()[0][-2 * _SAMPLE * count :]
        contenders = (bounds >= min(np.partition(exact(sample), -count)[-count], least)).nonzero()[
            0
        ]
    else:
        contenders = np.arange(len(bounds))
    scores = exact(contenders)
    last = np.partition(scores, -count)[-count]
    above, level = contenders[scores > last], contenders[scores == last]
    return Proposal(np.concatenate((above, level[len(above) - count :])), float(last))  # newest


class Matches:
    """Every visible row that holds a term, with its text score."""

    def __init__(self, view: View, found: list[Found], by_sql: list[bool], tuning: Tuning) -> None:
        """`by_sql` tells for each term whether the ranking query scores it itself."""
        sizes = [len(one.holders.positions) for one in found]
        columns = zip(*(one.holders for one in found), strict=True)
        positions, counts, offsets = map(np.concatenate, columns)
        scores = view.rows.length.take(positions) * (K1 * B / view.average_length / tuning.tf)
        scores += K1 * (1 - B) / tuning.tf
        scores += counts
        np.divide(counts, scores, out=scores)
        scores *= np.array([one.worth for one in found]).repeat(sizes)

        # Sorted by row, each row's entries are together and in the query's order.
        order = positions.argsort(kind="stable")
        positions, scores = positions.take(order), scores.take(order)
        self._starts = run_starts(positions)
        self.positions = positions.take(self._starts)
        self._beyond_sql = scores * np.logical_not(by_sql).repeat(sizes).take(order)
        if len(self.positions) < len(positions):
            places = np.array([one.term.place for one in found], float).repeat(sizes)
            second = _side_by_side(positions, order, offsets, places)
            bonus = tuning.adjacency * np.minimum(scores[second - 1], scores[second])
            scores[second] += bonus
            self._beyond_sql[second] += bonus
        self._totals = np.add.reduceat(scores, self._starts)

    def propose(self, count: int, prior: "Prior", allowed: Mask | None) -> Proposal:
        positions, totals = self.positions, self._totals
        if allowed is not None:
            positions, totals = positions[allowed[positions]], totals[allowed[positions]]
        chosen, bound = best(
            totals * prior.most, lambda at: totals[at] * prior.of(positions[at]), count
        )
        return Proposal(positions[chosen], bound)

    def scores_beyond_sql(self, positions: Positions) -> list[float]:
        """For each row, the part of its text score that SQL leaves out."""
        places = self.positions.searchsorted(positions.astype(np.int32))
        is_match = (self.positions.take(places, mode="clip") == positions).tolist()
        starts = self._starts.take(places, mode="clip").tolist()
        ends = self._starts.take(places + 1, mode="clip").tolist()
        return [
            sum(self._beyond_sql[start : end if end > start else None].tolist()) if matches else 0.0
            for start, end, matches in zip(starts, ends, is_match, strict=True)
        ]


def _side_by_side(
    positions: Positions, order: Positions, offsets: NDArray[np.uint8], places: Scores
) -> Positions:
    """The sorted entries whose word is as far behind the entry before as it is in the query.
    A term that is no single word has the place NaN, which equals nothing."""
    second = (positions[1:] == positions[:-1]).nonzero()[0] + 1
    earlier, later = order[second - 1], order[second]
    aligned = offsets[earlier] - places[earlier] == offsets[later] - places[later]
    return second.compress(aligned & (np.maximum(offsets[earlier], offsets[later]) < NOWHERE))


class Prior(NamedTuple):
    """All that multiplies a text score and is known without reading the row."""

    view: View
    half_life: float
    words: list[str]  # of the query, in lower case: they may name a speaker
    period: Period | None
    turn_scale: float
    tuning: Tuning

    @property
    def most(self) -> float:
        return self.turn_scale * (max(self.tuning.period_boost, 1) if self.period else 1)

    def of(self, positions: Positions) -> Scores:
        table, tuning = self.view.rows, self.tuning
        weight = table.weight(positions, self.view.now, self.half_life)
        doubt = np.sqrt(np.minimum(table.merit[positions] / tuning.doubtful_merit, 1) * 0.99 + 0.01)
        factors: Scores = doubt * (1 - tuning.weight_share + tuning.weight_share * weight)
        if self.period:
            factors[self.in_period(positions)] *= tuning.period_boost
        if (speakers := table.speaker[positions]).any():
            named = np.isin(speakers, [rows.short_checksum(name) for name in self.words])
            fullness = (
                np.minimum(table.length[positions] / tuning.full_turn, 1) ** tuning.turn_length
            )
            of_turns = self.turn_scale * fullness * np.where(named, 1, tuning.other_speaker)
            factors *= np.where(speakers, of_turns, 1)
        return factors

    def in_period(self, positions: Positions | slice) -> Mask:
        assert self.period
        created = self.view.rows.created[positions]
        return (created >= rows.day(self.period.start)) & (created <= rows.day(self.period.end))


def heaviest(view: View, half_life: float, count: int) -> Positions:
    """For an empty query. Compared as logarithms, since old weights are too small for 32 bits."""
    table, today = view.rows, rows.day(view.now)
    positions = view.visible.nonzero()[0]
    with np.errstate(divide="ignore"):
        # The weight is at most what it would be had the last use refreshed the memory.
        bounds = np.minimum(table.used[view.visible] - today, 0) / half_life
        bounds += np.log2(table.merit[view.visible] * 1.001)
        chosen, _ = best(
            bounds, lambda at: np.log2(table.weight(positions[at], view.now, half_life)), count
        )
    return positions[chosen]

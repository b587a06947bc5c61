"""Proposes the rows for the ranking query, by scoring every match of the query's words in numpy.

The scores here follow recall.sql, so that its best rows are among the candidates. They leave out
what only lowers a score, such as votes against the query.
"""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..text.dates import Period
from . import rows
from .lookup import Found
from .postings import NOWHERE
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


def best(
    bounds: NDArray[np.floating], exact: Callable[[Positions], Scores], count: int
) -> Proposal:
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
        self._ends, self._by_sql = np.cumsum(sizes), np.array(by_sql)
        scores = view.rows.length.take(positions).astype(np.float32)
        scores *= K1 * B / view.average_length / tuning.tf
        scores += K1 * (1 - B) / tuning.tf
        scores += counts
        np.divide(counts, scores, out=scores)
        for one, start, end in zip(found, self._ends - sizes, self._ends, strict=True):
            scores[start:end] *= one.worth

        # An entry is one term in one row. Sorted by row, a row's entries are in the query's order.
        self._order = positions.argsort(kind="stable")
        self._positions, self._scores = positions.take(self._order), scores.take(self._order)
        is_first = np.ones(len(positions), bool)
        np.not_equal(self._positions[1:], self._positions[:-1], out=is_first[1:])
        self.positions, self._totals = self._positions[is_first], self._scores[is_first]
        self._bonuses: dict[int, float] = {}
        if len(further := (~is_first).nonzero()[0]):
            self._add_further(further, found, offsets, tuning.adjacency)

    def _terms(self, entries: Positions) -> Positions:
        return self._ends.searchsorted(self._order[entries], "right")

    def _add_further(
        self, further: Positions, found: list[Found], offsets: NDArray[np.uint8], adjacency: float
    ) -> None:
        """Add the entries after each row's first, with a bonus where a word is as far behind the
        one before as in the query. A term that is no single word has the place NaN."""
        pairs = np.array((further - 1, further))
        at = offsets[self._order[pairs]]
        shifts = at - np.array([one.term.place for one in found], float)[self._terms(pairs)]
        aligned = (shifts[0] == shifts[1]) & (at.max(axis=0) < NOWHERE)
        bonuses = adjacency * self._scores[pairs].min(axis=0) * aligned
        self._bonuses = dict(zip(further[aligned].tolist(), bonuses[aligned].tolist(), strict=True))
        rows_of_entries = further - np.arange(1, len(further) + 1)
        np.add.at(self._totals, rows_of_entries, self._scores[further] + bonuses)

    def propose(self, count: int, prior: "Prior", allowed: Mask | None) -> Proposal:
        positions, totals = self.positions, self._totals
        if allowed is not None:
            positions, totals = positions[allowed[positions]], totals[allowed[positions]]
        chosen, bound = best(
            totals * prior.most if prior.most > 1 else totals,
            lambda at: totals[at] * prior.of(positions[at]),
            count,
        )
        return Proposal(positions[chosen], bound)

    def scores_beyond_sql(self, positions: Positions) -> list[float]:
        """For each row, the part of its text score that SQL leaves out."""
        wanted = positions.astype(np.int32)
        starts, ends = (self._positions.searchsorted(wanted + end).tolist() for end in (0, 1))
        by_row = list(map(range, starts, ends))
        entries = np.fromiter(chain(*by_row), np.intp)
        parts = iter((self._scores[entries] * ~self._by_sql[self._terms(entries)]).tolist())
        return [sum(next(parts) + self._bonuses.get(entry, 0) for entry in row) for row in by_row]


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
        return max(self.turn_scale, 1) * (max(self.tuning.period_boost, 1) if self.period else 1)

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

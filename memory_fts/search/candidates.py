"""Proposes the rows for the ranking query, by scoring every match of the query's words in numpy.

The scores here follow recall.sql, so that its best rows are among the candidates. They leave out
what only lowers a score, such as votes against the query.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..text.dates import Period
from . import postings, rows
from .lookup import Found
from .postings import NOWHERE, TERM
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
        least = np.partition(bounds[::_SAMPLE], -count)[-count]
        sample = (bounds >= least).nonzero()[0][-2 * _SAMPLE * count :]
        least = min(np.partition(exact(sample), -count)[-count], least)
        contenders = (bounds >= least).nonzero()[0]
    else:
        contenders = np.arange(len(bounds))
    scores = exact(contenders)
    last = np.partition(scores, -count)[-count]
    above, level = contenders[scores > last], contenders[scores == last]
    return Proposal(np.concatenate((above, level[len(above) - count :])), float(last))  # newest


class Matches:
    """Every visible row that holds a term, with its text score.

    An entry is one term in one row. A row's entries stand together, in the query's order, and the
    first of them has the row's score.
    """

    def __init__(self, view: View, found: list[Found], by_sql: list[bool], tuning: Tuning) -> None:
        """`by_sql` tells for each term whether the ranking query scores it itself."""
        entries = np.concatenate([one.holders | n << TERM for n, one in enumerate(found)])
        entries.sort(kind="stable")  # which merges sorted runs
        self._view = view
        self._positions = positions = postings.positions(entries)
        terms, counts = postings.terms(entries), postings.counts(entries)
        # BM25's measure of how well the row holds the term, worked out in place.
        strengths = view.rows.length.take(positions).astype(np.float32)
        strengths *= K1 * B / view.average_length / tuning.tf
        strengths += K1 * (1 - B) / tuning.tf
        strengths += counts
        np.divide(counts, strengths, out=strengths)
        worths = np.array([one.worth for one in found], np.float32)
        self._scores = scores = strengths * worths.take(terms)
        self._beyond_sql = scores * ~np.array(by_sql).take(terms) if any(by_sql) else scores

        if len(before := (positions[1:] == positions[:-1]).nonzero()[0]):
            # A bonus where a word is as far behind the one before as in the query.
            # A term that is no single word has the place NaN.
            pairs = np.array((before, further := before + 1))
            places = np.array([one.term.place for one in found], np.float32)
            offsets = postings.offsets(entries.take(pairs))
            shifts = offsets - places.take(terms.take(pairs))
            aligned = (shifts[0] == shifts[1]) & (np.maximum(*offsets) < NOWHERE)
            bonuses = np.minimum(*scores.take(pairs)) * aligned * tuning.adjacency
            shared = positions.take(before)
            firsts = before.take(shared.searchsorted(shared))
            for totals in (scores, self._beyond_sql) if any(by_sql) else (scores,):
                np.add.at(totals, firsts, totals.take(further) + bonuses)
            scores[further] = 0

    def has_turns(self) -> bool:
        return self._view.has_turns and bool(self._view.rows.speaker.take(self._positions).any())

    def propose(self, count: int, prior: "Prior", allowed: Mask | None) -> Proposal:
        positions, scores = self._positions, self._scores
        if allowed is not None:
            positions, scores = positions[allowed[positions]], scores[allowed[positions]]
        chosen, bound = best(
            scores * prior.most if prior.most > 1 else scores,
            lambda at: scores.take(at) * prior.of(positions.take(at)),
            count,
        )
        return Proposal(positions.take(chosen[scores.take(chosen) > 0]), bound)

    def scores_beyond_sql(self, positions: Positions) -> list[float]:
        """For each row, the part of its text score that SQL leaves out."""
        firsts = self._positions.searchsorted(positions)
        is_match = self._positions.take(firsts, mode="clip") == positions
        scores: list[float] = (self._beyond_sql.take(firsts, mode="clip") * is_match).tolist()
        return scores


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
        of_turns = max(self.turn_scale, 1) if self.view.has_turns else 1
        return of_turns * (max(self.tuning.period_boost, 1) if self.period else 1)

    def of(self, positions: Positions) -> Scores:
        table, tuning = self.view.rows, self.tuning
        weight = table.weight(positions, self.view.now, self.half_life)
        doubt = np.sqrt(
            np.minimum(table.merit.take(positions) * (0.99 / tuning.doubtful_merit) + 0.01, 1)
        )
        factors: Scores = doubt * (1 - tuning.weight_share + tuning.weight_share * weight)
        if self.period:
            factors[self.in_period(positions)] *= tuning.period_boost
        if self.view.has_turns and (speakers := table.speaker.take(positions)).any():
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

"""Chooses the rows worth scoring, after MaxScore (Turtle and Flood, 1995).

A memory cannot score much more than the reach of the terms that it holds. So only those whose terms
add up to a floor need scoring, and FTS5 finds them with a boolean "gate" far faster than it scores.
"""

from collections import defaultdict
from typing import Any

from ..text.spelling import any_of
from .index import Index
from .terms import Term

_CROWD = 5_000  # more rows than this pass a gate: take a sample of the most promising
_SAMPLE = 300
_FEW = 30  # rows that are cheaper to score than to narrow down by a further term
_LONGEST_GATE = 120  # in terms
_STRICTER = 1.3


class Pruner:
    def __init__(
        self, index: Index, terms: list[Term], parameters: dict[str, Any], phrases: list[str]
    ) -> None:
        """`phrases` are the query's words side by side."""
        terms = sorted(terms, key=lambda term: -term.reach)
        self._index = index
        self._terms = terms
        self._parameters = parameters
        self._phrases = phrases
        self.sampled = False
        self._reach_from = [sum(term.reach for term in terms[n:]) for n in range(len(terms))]

    def expected_reach(self, rank: int) -> float:
        """What the `rank`-th best memory would hold if terms fell independently."""
        rows = {0.0: float(self._index.size)}
        for term in self._terms:
            share = min(term.count / self._index.size, 1.0)
            after: dict[float, float] = defaultdict(float)
            for reach, count in rows.items():
                after[reach] += count * (1 - share)
                if count * share > 0.01:
                    after[round((reach + term.reach) * 5) / 5] += count * share
            rows = after
        seen = 0.0
        for reach in sorted(rows, reverse=True):
            seen += rows[reach]
            if seen >= rank:
                return min(reach, self._reach_from[0])
        return 0.0

    def essential(self, floor: float) -> list[Term]:
        """No memory reaches the floor without one of these."""
        return [t for t, rest in zip(self._terms, self._reach_from, strict=True) if rest >= floor]

    def required(self, floor: float) -> list[Term]:
        """Every memory that passes the gate of this floor holds all of these."""
        spare = self._reach_from[0] - floor
        return [term for term in self._terms if term.reach > spare + 1e-6]

    def gate(self, floor: float) -> str:
        """Matches every memory that reaches the floor, and as few others as a short query can."""
        required = self.required(floor)
        matches, rows = [term.match for term in required], float(self._index.size)
        for term in required:
            floor -= term.reach
            rows *= term.count / self._index.size
        if not required or (floor > 1e-6 and rows > _FEW and len(required) < len(self._terms)):
            matches.append(self._gate_of_rest(len(required), floor, rows))
        return " AND ".join(matches)

    def _gate_of_rest(self, start: int, needed: float, rows: float) -> str:
        for depth in (6, 3, 2):
            room = [_LONGEST_GATE]
            gate = self._gate(start, needed, rows, depth, room)
            if room[0] >= 0:
                return gate
        return self._gate(start, needed, rows, 1, [len(self._terms)])

    def _gate(self, start: int, needed: float, rows: float, depth: int, room: list[int]) -> str:
        options = []
        for place in range(start, len(self._terms)):
            if self._reach_from[place] < needed - 1e-9 or room[0] < 0:
                break
            room[0] -= 1
            term = self._terms[place]
            left, rows_left = needed - term.reach, rows * term.count / self._index.size
            if left <= 1e-9 or rows_left <= _FEW or depth == 1:
                options.append(term.match)
            else:
                rest = self._gate(place + 1, left, rows_left, depth - 1, room)
                options.append(f"({term.match} AND {rest})")
        return any_of(options or ['""'])

    def gather(self, floor: float, enough: int | None, by_text: bool) -> tuple[set[int], float]:
        """The rows that reach the floor. To avoid a crowd, it is raised while `enough` remain."""
        gate = self.gate(floor)
        if (rows := self._all_of(gate)) is not None:
            return rows, floor
        rows = set()
        stricter = floor
        while stricter < self._reach_from[0]:
            stricter = max(stricter * _STRICTER, self._terms[-1].reach)
            if self.gate(stricter) != gate:
                rows, reached = self.gather(stricter, enough, by_text)
                if enough and len(rows) >= enough:
                    return rows, min(reached, self._reach_from[0])
                break
        return rows | self._sample(gate, by_text), floor

    def _sample(self, gate: str, by_text: bool) -> set[int]:
        """Of a crowd: the heaviest, the best by BM25, and those with words side by side."""
        self.sampled = True
        rows = self._most_promising(gate, by_text)
        if self._phrases:
            for phrases in dict.fromkeys((any_of(self._phrases), " AND ".join(self._phrases))):
                narrower = f"{gate} AND {phrases}"
                found = self._all_of(narrower)
                rows |= self._most_promising(narrower, by_text) if found is None else found
                if found is not None:
                    break
        return rows

    def _all_of(self, gate: str) -> set[int] | None:
        rows = self._look_up("matches", gate, _CROWD + 1)
        return set(rows) if len(rows) <= _CROWD else None

    def _most_promising(self, gate: str, by_text: bool) -> set[int]:
        lookups = ["heaviest_matches", "strongest_matches"] if by_text else ["heaviest_matches"]
        return {seq for lookup in lookups for seq in self._look_up(lookup, gate, _SAMPLE)}

    def _look_up(self, lookup: str, gate: str, most: int) -> list[int]:
        if quoted := self._parameters["phrases"]:
            gate = f"({gate}) AND {quoted}"
        return self._index.seqs(lookup, self._parameters, match=gate, most=most)

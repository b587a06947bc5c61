"""One run of `review` in the background, and which of its findings are still open."""

import secrets
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress

from ..model.results import Progress
from ..review.findings import Finding
from ..store import MemoryStore
from . import checks
from .background import Job

_CHECKED_WHOLE = 3_000  # of more findings, a view has time to check only those that it shows


class Search(Job[None]):
    """A finding's number is its place in `findings`."""

    def __init__(self, store: MemoryStore, read_only: bool) -> None:
        self.name = secrets.token_hex(4)
        self.findings: list[Finding] = []
        self._store = store
        self._read_only = read_only
        self._is_open = bytearray()
        self._decided: set[int] = set()
        self._by_kind: dict[str, list[int]] = defaultdict(list)
        self._by_memory: dict[str, list[int]] = defaultdict(list)
        super().__init__(self._find)

    def _find(self, progress: Progress) -> None:
        self.findings = checks.run("review", self._store, progress, read_only=self._read_only)
        for number, finding in enumerate(self.findings):
            self._by_kind[finding["kind"]].append(number)
            for memory in finding["memories"]:
                self._by_memory[memory["id"]].append(number)
        self._is_open = bytearray([True]) * len(self.findings)

    def open(self, kind: str = "") -> list[int]:
        if kind:
            return [number for number in self._by_kind[kind] if self._is_open[number]]
        return list(compress(range(len(self.findings)), self._is_open))

    def check(self, numbers: Iterable[int]) -> bool:
        """Ask the store about these again. Says whether all are open."""
        asked = list(numbers)
        answers = self._store.are_open([self.findings[number] for number in asked])
        for number, is_open in zip(asked, answers, strict=True):
            self._is_open[number] = is_open and number not in self._decided
        return all(self._is_open[number] for number in asked)

    def check_all_if_few(self) -> None:
        if len(self.findings) <= _CHECKED_WHOLE:
            self.check(range(len(self.findings)))

    def mark(self, numbers: list[int], *, decided: bool) -> None:
        """After a decision or its undoing, which may settle or open other findings too."""
        self._decided = self._decided.union(numbers) if decided else self._decided - set(numbers)
        findings = [self.findings[number] for number in numbers]
        ids = {memory["id"] for finding in findings for memory in finding["memories"]}
        related = {number for name in ids for number in self._by_memory[name]}
        if any(finding["kind"] == "new" for finding in findings):
            related.update(n for n in self._by_kind["new"] if n <= numbers[-1])
        self.check(related)

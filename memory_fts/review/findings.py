"""Lists the memories that the owner should check, and records which ones they chose to keep."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, NotRequired, TypedDict

import apsw

from ..core import records, times
from ..core.errors import InvalidInputError
from ..core.records import Memory
from ..core.results import Progress, Similar
from ..links.linker import SHOWN_LENGTH
from ..memories import files, lookup, writes
from ..memories.access import Access
from ..memories.filters import Filters
from ..storage.sqlfiles import sql
from . import pruning
from .choices import KINDS
from .choices import Kind as Kind

# Checking every memory for `stale` or `prunable` is slow, so a caller may name the ids to check.
Suspects = Mapping[Kind, Sequence[str]]

_SUSPECTS_AT_ONCE = 250
_RIVALS = "Two stores corrected one memory in different ways, and the merge hid the first of these."
_SIMILAR = "The second is later, on the same matter. It may replace or repeat the first."
_SOURCE = "The third rests on the first, which was corrected to the second."
_PROPOSAL = "A later session seems to overturn the first, which only you can change."
_NEW = "It is new since the last review."
_PRUNABLE = {
    "expired": "It has expired, so `prune` would hide it.",
    "useless": "It was voted not useful again and again, so `prune` would hide it.",
    "faded": "It has faded unused, so `prune` would hide it.",
}


class MemorySummary(Similar):
    """A memory as a finding shows it, with only the beginning of its text."""

    project: NotRequired[str]
    author: NotRequired[str]


class Finding(TypedDict):
    """Something for the owner to decide. The last of `memories` is the one in question.

    The memories before it depend on the kind:
    - rivals: a competing correction, which was hidden when two stores were merged
    - similar: the earlier memory
    - source: the source as it was, and as it is now
    - proposal: the memory that it would replace
    """

    kind: Kind
    why: str
    memories: list[MemorySummary]
    stale: NotRequired[list[str]]  # for the kind "stale": the files and names that are missing
    losses: NotRequired[list[str]]  # what would be lost if one of a pair superseded the other


class Concern(NamedTuple):
    """A finding with only the ids of its memories, so that thousands can be listed cheaply."""

    kind: Kind
    ids: tuple[str, ...]
    why: str = ""


class Concerns(NamedTuple):
    """The findings by kind, with only their memories' ids, and what could not be checked."""

    by_kind: dict[Kind, list[Concern]]
    unchecked: list[str]  # the projects whose files cannot be seen from here; "" is no project
    unlinked: int  # how many memories have not yet been compared with the others


class Review:
    """Lists findings within one read transaction, and changes nothing."""

    def __init__(
        self, connection: apsw.Connection, access: Access, filters: Filters, now: float
    ) -> None:
        self._connection = connection
        self._within = access.within
        self._bindings = filters._replace(no_turns=True).bindings(connection, now)
        self._now = now
        self._tree = access.work_tree()

    def findings(
        self, kinds: Sequence[Kind] | None, limit: int | None, progress: Progress
    ) -> list[Finding]:
        """List up to `limit` findings for the owner to decide, the most urgent first.

        Findings of the kind "new" come last. If not all of those fit, the latest are listed.
        """
        progress("Checking sources and files", 0, 0)
        by_kind = self._by_kind(kinds, {})
        new = by_kind.pop("new", ())
        found = list(islice(self.described(chain(*by_kind.values())), limit))
        room = None if limit is None else limit - len(found)
        return [*found, *self.described(deque(new, maxlen=room))]

    def concerns(
        self, kinds: Sequence[Kind] | None, limit: int | None, suspects: Suspects
    ) -> Concerns:
        """List up to `limit` findings of each kind, with ids in place of their memories."""
        by_kind = self._by_kind(kinds, suspects)
        unchecked = [
            project
            for (project,) in self._rows("projects_with_files")
            if not (self._tree and self._tree.serves(self._connection, project or None))
        ]
        [(unlinked,)] = self._rows("unlinked")
        listed = {kind: list(islice(found, limit)) for kind, found in by_kind.items()}
        return Concerns(listed, unchecked, unlinked)

    def described(self, concerns: Iterable[Concern]) -> Iterator[Finding]:
        """Load the memories of findings that hold only ids, and yield the complete findings.

        A finding is skipped if one of its memories is erased or inaccessible.
        """
        connection, now = self._connection, times.to_text(self._now)
        for kind, ids, why in concerns:
            found = (lookup.find(connection, memory_id, self._within) for memory_id in ids)
            memories = [lookup.screened(connection, m, self._within, now) for m in found if m]
            if len(memories) < len(ids):
                continue
            finding = Finding(kind=kind, why=why, memories=list(map(_summary, memories)))
            if kind == "stale":
                finding["stale"] = self._missing(memories[0])
            if lost := losses(kind, memories):
                finding["losses"] = lost
            yield finding

    def _by_kind(
        self, kinds: Sequence[Kind] | None, suspects: Suspects
    ) -> dict[Kind, Iterator[Concern]]:
        """Return a lazy generator of findings for each of these kinds, or for all if None."""
        if not set(kinds or ()) <= set(KINDS):
            raise InvalidInputError(f"kind must be one of {', '.join(KINDS)}.")
        found: dict[Kind, Iterator[Concern]] = {
            "erasure": self._erasures(),
            "rivals": (Concern("rivals", ids, _RIVALS) for ids in self._rows("rivals")),
            "proposal": (one for one in self._learned() if one.kind == "proposal"),
            "learned": (one for one in self._learned() if one.kind == "learned"),
            "source": self._corrected_sources(),
            "stale": self._stale(suspects.get("stale")),
            "similar": (Concern("similar", ids, _SIMILAR) for ids in self._rows("links")),
            "prunable": self._prunable(suspects.get("prunable")),
            "new": (Concern("new", ids, _NEW) for ids in self._rows("new")),
        }
        return {kind: found[kind] for kind in KINDS if kinds is None or kind in kinds}

    def _erasures(self) -> Iterator[Concern]:
        """Yield the hidden memories that a colleague asked to erase."""
        for memory_id, author in self._rows("erasure_requests", no_turns=False):
            who = records.one_line(author or "Someone else")
            why = f"{who} erased it. It is hidden until you keep it or erase it too."
            yield Concern("erasure", (memory_id,), why)

    def _learned(self) -> Iterator[Concern]:
        """Yield the memories that `learn` added or proposed and that await the owner's decision."""
        for memory_id, target, quote, sessions in self._rows("learned"):
            why = f"From {records.counted(sessions, 'session')}: “{records.one_line(quote or '')}”"
            if target:
                yield Concern("proposal", (target, memory_id), f"{_PROPOSAL} {why}")
            else:
                yield Concern("learned", (memory_id,), why)

    def _corrected_sources(self) -> Iterator[Concern]:
        """Yield the memories that were derived from a memory which has since been corrected."""
        connection, within = self._connection, self._within
        for memory_id, source_id in self._rows("on_corrected_sources"):
            memory = lookup.find(connection, memory_id)
            later = lookup.select(connection, "later_versions", within, id=source_id)
            if not (memory and later) or later[-1].id in (memory_id, *memory.derived_from):
                continue
            # If the memory was corrected after its source was, it has been checked already.
            corrected_since = memory.created_at > later[-1].created_at and lookup.select(
                connection, "earlier_versions", within, id=memory_id
            )
            [(was_kept,)] = self._rows("is_cleared", first=later[-1].id, second=memory_id)
            if not (corrected_since or was_kept):
                yield Concern("source", (source_id, later[-1].id, memory_id), _SOURCE)

    def _stale(self, suspects: Sequence[str] | None) -> Iterator[Concern]:
        for ids in _batches(suspects) if self._tree else ():
            query = sql("files.with_files" if ids is None else "review.with_files")
            asked = self._bindings | {"ids": records.to_json(ids)}
            for row in self._connection.execute(query, asked):
                memory = Memory(**records.from_row(row))
                if gone := self._missing(memory):
                    named = records.one_line(records.opening(", ".join(gone), SHOWN_LENGTH))
                    yield Concern("stale", (memory.id,), f"The checkout no longer has {named}.")

    def _missing(self, memory: Memory) -> list[str]:
        """List the files and names that a memory mentions and the checkout no longer has."""
        if not self._tree:
            return []
        self._tree.renew_budget()
        return files.stale(self._connection, memory, self._tree)

    def _prunable(self, suspects: Sequence[str] | None) -> Iterator[Concern]:
        project = self._bindings["project"]
        for ids in _batches(suspects):
            for row in pruning.find(self._connection, project, self._now, ids):
                yield Concern("prunable", (row["id"],), _PRUNABLE[row["reason"]])

    def _rows(self, query: str, **more: object) -> Iterator[tuple[Any, ...]]:
        """Yield a query's rows lazily, so that listing the first few of many is quick."""
        for row in self._connection.execute(sql(f"review.{query}"), self._bindings | more):
            yield tuple(map(records.decode, row))


def _batches(ids: Sequence[str] | None) -> Iterable[list[str] | None]:
    """Split ids into batches for a query. None, which means all memories, gives `[None]`."""
    if ids is None:
        return [None]
    return (list(ids[n : n + _SUSPECTS_AT_ONCE]) for n in range(0, len(ids), _SUSPECTS_AT_ONCE))


def _summary(memory: Memory) -> MemorySummary:
    summary: MemorySummary = {
        "id": memory.id,
        "date": records.date_of(memory.created_at),
        "content": records.opening(memory.content, SHOWN_LENGTH),
    }
    if memory.project:
        summary["project"] = memory.project
    if memory.author:
        summary["author"] = memory.author
    return summary


def lost_by(winner: Memory, loser: Memory) -> list[str]:
    """List, as phrases for the owner, what would be lost if `winner` superseded `loser`.

    The winner may expire sooner, be limited to one project, or not be a rule.
    """
    lost = []
    if winner.expires_at and not (loser.expires_at and loser.expires_at <= winner.expires_at):
        lost.append(f"nothing is left after {records.date_of(winner.expires_at)}, when it expires")
    if winner.project and winner.project != loser.project:
        lost.append(f"only the project {records.one_line(winner.project)} keeps the fact")
    if loser.rule and not winner.rule:
        lost.append("sessions no longer start with the rule")
    return lost


def losses(kind: Kind, memories: Sequence[Memory]) -> list[str]:
    """Warn of what would be lost if one memory of a finding's pair replaced the other.

    For example, the replacement may expire sooner, or not be a rule.
    """
    if kind not in ("similar", "proposal"):
        return []
    first, second = memories
    ways = {"2 supersedes 1": lost_by(second, first)}
    if kind == "similar":
        ways["1 supersedes 2"] = lost_by(first, second)
    return [f"If {way}, {', and '.join(lost)}." for way, lost in ways.items() if lost]


def keep(connection: apsw.Connection, finding: Finding, now: str) -> None:
    """Record that the owner accepts a finding as it is, so that it does not come up again."""
    *others, memory = (lookup.require(connection, one["id"]) for one in finding["memories"])
    kind, values = finding["kind"], {"id": memory.id, "now": now}
    if kind == "proposal":
        connection.execute(sql("review.close_proposal"), values)
    elif kind == "learned":
        connection.execute(sql("review.keep_learned"), values)
    elif others:
        writes.clear(connection, memory.id, others[-1].id)
    elif kind == "new":
        connection.execute(sql("review.seen"), values)
    elif kind == "stale":
        marks = records.to_json(files.marks_accepting(memory, finding.get("stale", [])))
        connection.execute(sql("files.set_marks"), values | {"file_marks": marks})
    elif kind == "erasure":
        writes.restore(connection, memory.id, now)
    elif memory.active:
        # Restoring ends fading and expiry. The votes against the memory remain, so it is also
        # recorded as a kept pair with itself, which stops `prune` from calling it useless.
        writes.restore(connection, memory.id, now)
        if memory.not_useful_count:
            writes.clear(connection, memory.id, memory.id)

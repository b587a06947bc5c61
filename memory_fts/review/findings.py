"""Lists the memories that the owner should check, and records which ones they chose to keep."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Literal, NamedTuple, NotRequired, TypedDict, get_args

import apsw

from ..core import records, times
from ..core.errors import InvalidInputError
from ..core.records import Memory
from ..core.results import Progress, Similar
from ..links.linker import SHOWN_LENGTH
from ..memories import files, lookup, writes
from ..memories.access import Access
from ..memories.filters import Filters
from ..projects.files import stale
from ..projects.worktrees import WorkTree
from ..storage.sqlfiles import sql
from . import pruning

Kind = Literal[
    "erasure", "rivals", "proposal", "learned", "source", "stale", "similar", "prunable", "new"
]
_ORDER: tuple[Kind, ...] = get_args(Kind)  # the most pressing first
SLOW_KINDS: tuple[Kind, ...] = ("stale", "prunable")  # finding these reads every memory or file
# For each slow kind, these are the ids of the only memories to check.
Suspects = Mapping[Kind, Sequence[str]]


class Shown(Similar):
    project: NotRequired[str]
    author: NotRequired[str]


class Finding(TypedDict):
    """Something for the owner to decide. The last of `memories` is the one in question.

    The memories before it depend on the kind:
    - rivals: the correction that a merge hid
    - similar: the earlier memory
    - source: the source as it was, and as it is now
    - proposal: the memory that it would replace
    """

    kind: Kind
    why: str
    memories: list[Shown]
    stale: NotRequired[list[str]]  # for the kind "stale": the files and names that are missing
    losses: NotRequired[list[str]]  # what would be lost if one of a pair superseded the other


class Concern(NamedTuple):
    """A finding with only the ids of its memories, so that thousands can be listed cheaply."""

    kind: Kind
    ids: tuple[str, ...]
    why: str = ""


class Concerns(NamedTuple):
    """The concerns of each kind, the most pressing first."""

    by_kind: dict[Kind, list[Concern]]
    unchecked: list[str]  # the projects whose files cannot be seen from here; "" is no project


_REPORTED_EVERY = 2_000
_SUSPECTS_AT_ONCE = 250
_ERASURE = "{} erased it. It is hidden until you keep it or erase it too."
_RIVALS = "Two stores corrected one memory in different ways, and the merge hid the first of these."
_SIMILAR = "The second is later, on the same matter. It may replace or repeat the first."
_SOURCE = "The third rests on the first, which was corrected to the second."
_STALE = "The checkout no longer has {}."
_PROPOSAL = "A later session seems to overturn the first, which only you can change. {}"
_LEARNED = "From {:,} session{}: “{}”"
_NEW = "It is new since the last review."
_PRUNABLE = {
    "expired": "It has expired, so `prune` would hide it.",
    "useless": "It was voted not useful again and again, so `prune` would hide it.",
    "faded": "It has faded unused, so `prune` would hide it.",
}


class Review:
    """Lists findings within one read transaction, and changes nothing."""

    def __init__(
        self,
        connection: apsw.Connection,
        access: Access,
        filters: Filters,
        now: float,
        half_life: float | None,
        tree: WorkTree | None = None,
    ) -> None:
        self._tree = tree
        self._connection = connection
        self._project = filters.project
        self._within = access.within
        self._bindings = filters._replace(no_turns=True).bindings(connection, now)
        self._now = now
        self._half_life = half_life

    def findings(
        self, kinds: Sequence[Kind] | None, limit: int | None, progress: Progress
    ) -> list[Finding]:
        """List findings, the most pressing first. The latest new memories come last, in order."""
        progress("Checking sources and files", 0, 0)
        wanted = _in_order(kinds)
        concerns = chain.from_iterable(self._of_kind(kind, {}) for kind in wanted if kind != "new")
        found = list(islice(self.described(concerns), limit))
        room = None if limit is None else limit - len(found)
        new = deque(self._new() if "new" in wanted else (), room)
        for done, finding in enumerate(self.described(new)):
            if done % _REPORTED_EVERY == 0:
                progress("Listing new memories", done, len(new))
            found.append(finding)
        return found

    def concerns(
        self, kinds: Sequence[Kind] | None, limit: int | None, suspects: Suspects
    ) -> Concerns:
        """List up to `limit` concerns of each kind."""
        by_kind = {
            kind: list(islice(self._of_kind(kind, suspects), limit)) for kind in _in_order(kinds)
        }
        unchecked = [
            project
            for (project,) in self._rows("projects_with_files")
            if not (self._tree and self._tree.serves(self._connection, project or None))
        ]
        return Concerns(by_kind, unchecked)

    def described(self, concerns: Iterable[Concern]) -> Iterator[Finding]:
        """Yield each concern's finding, unless a memory of it is erased or out of reach."""
        connection, now = self._connection, times.to_text(self._now)
        for kind, ids, why in concerns:
            found = (lookup.find(connection, memory_id, self._within) for memory_id in ids)
            memories = [lookup.screened(connection, m, self._within, now) for m in found if m]
            if len(memories) < len(ids):
                continue
            finding = Finding(kind=kind, why=why, memories=list(map(_shown, memories)))
            if kind == "stale":
                finding["stale"] = self._missing(memories[0])
            if kind in ("similar", "proposal") and (lost := _losses(kind, *memories)):
                finding["losses"] = lost
            yield finding

    def _of_kind(self, kind: Kind, suspects: Suspects) -> Iterator[Concern]:
        match kind:
            case "erasure":
                return self._erasures()
            case "rivals":
                pairs = (pair for pair in self._rows("rivals") if not self._is_cleared(*pair))
                return (Concern(kind, pair, _RIVALS) for pair in pairs)
            case "proposal" | "learned":
                return (concern for concern in self._learned() if concern.kind == kind)
            case "source":
                return self._sources()
            case "stale":
                return self._stale(suspects.get(kind))
            case "similar":
                return (Concern(kind, pair, _SIMILAR) for pair in self._rows("links"))
            case "prunable":
                return self._prunable(suspects.get(kind))
            case "new":
                return self._new()

    def _erasures(self) -> Iterator[Concern]:
        for memory_id, author in self._rows("erasure_requests", no_turns=False):
            who = records.one_line(author or "Someone else")
            yield Concern("erasure", (memory_id,), _ERASURE.format(who))

    def _learned(self) -> Iterator[Concern]:
        for memory_id, target, quote, sessions in self._rows("learned"):
            quote = records.one_line(quote or "")
            why = _LEARNED.format(sessions, "s" * (int(sessions) > 1), quote)
            if target:
                yield Concern("proposal", (target, memory_id), _PROPOSAL.format(why))
            else:
                yield Concern("learned", (memory_id,), why)

    def _sources(self) -> Iterator[Concern]:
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
            if not (corrected_since or self._is_cleared(later[-1].id, memory_id)):
                yield Concern("source", (source_id, later[-1].id, memory_id), _SOURCE)

    def _stale(self, suspects: Sequence[str] | None) -> Iterator[Concern]:
        for ids in _batches(suspects) if self._tree else ():
            query = sql("files.with_files" if ids is None else "review.with_files")
            asked = self._bindings | {"ids": records.to_json(ids)}
            for row in self._connection.execute(query, asked):
                memory = Memory(**records.from_row(row))
                if gone := self._missing(memory):
                    named = records.one_line(records.opening(", ".join(gone), SHOWN_LENGTH))
                    yield Concern("stale", (memory.id,), _STALE.format(named))

    def _missing(self, memory: Memory) -> list[str]:
        if not self._tree:
            return []
        self._tree.renew_budget()
        return stale(self._connection, memory, self._tree)

    def _prunable(self, suspects: Sequence[str] | None) -> Iterator[Concern]:
        for ids in _batches(suspects):
            for row in pruning.find(
                self._connection, self._project, self._now, self._half_life, ids
            ):
                yield Concern("prunable", (row["id"],), _PRUNABLE[row["reason"]])

    def _new(self) -> Iterator[Concern]:
        return (Concern("new", row, _NEW) for row in self._rows("new"))

    def _rows(self, query: str, **more: int) -> Iterator[tuple[str, ...]]:
        """Yield a query's rows lazily, so that listing the first few of many is quick."""
        for row in self._connection.execute(sql(f"review.{query}"), self._bindings | more):
            yield tuple(map(records.decode, row))

    def _is_cleared(self, first: str, second: str) -> bool:
        pair = {"first": first, "second": second}
        return bool(self._connection.execute(sql("review.is_cleared"), pair).get)


def _in_order(kinds: Sequence[Kind] | None) -> list[Kind]:
    if kinds is not None and not set(kinds) <= set(_ORDER):
        raise InvalidInputError(f"kind must be one of {', '.join(_ORDER)}.")
    return [kind for kind in _ORDER if kinds is None or kind in kinds]


def _batches(ids: Sequence[str] | None) -> Iterable[list[str] | None]:
    """Split ids into batches. None stands for all memories, which are one batch."""
    if ids is None:
        return [None]
    return (list(ids[n : n + _SUSPECTS_AT_ONCE]) for n in range(0, len(ids), _SUSPECTS_AT_ONCE))


def _shown(memory: Memory) -> Shown:
    shown: Shown = {
        "id": memory.id,
        "date": records.date_of(memory.created_at),
        "content": records.opening(memory.content, SHOWN_LENGTH),
    }
    if memory.project:
        shown["project"] = memory.project
    if memory.author:
        shown["author"] = memory.author
    return shown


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


def _losses(kind: Kind, first: Memory, second: Memory) -> list[str]:
    ways = {"2 supersedes 1": lost_by(second, first)}
    if kind == "similar":
        ways["1 supersedes 2"] = lost_by(first, second)
    return [f"If {way}, {', and '.join(lost)}." for way, lost in ways.items() if lost]


def keep(connection: apsw.Connection, finding: Finding, now: str) -> None:
    """Record that the owner accepts a finding as it is, so that it does not come up again."""
    memory, *others = (lookup.require(connection, m["id"]) for m in reversed(finding["memories"]))
    if finding["kind"] == "proposal":
        connection.execute(sql("review.close_proposal"), {"id": memory.id, "now": now})
    elif finding["kind"] == "learned":
        connection.execute(sql("review.keep_learned"), {"id": memory.id, "now": now})
    elif others:
        writes.clear(connection, memory.id, others[0].id)
    elif finding["kind"] == "new":
        connection.execute(sql("review.seen"), {"id": memory.id})
    elif finding["kind"] == "stale":
        marks = records.to_json(files.without_doubt(memory, finding.get("stale", [])))
        connection.execute(
            sql("files.set_marks"), {"id": memory.id, "file_marks": marks, "now": now}
        )
    elif finding["kind"] == "erasure":
        writes.restore(connection, memory.id, now)
    elif memory.active:
        # Restoring cures fading and expiry. Votes against the memory remain, so it is also cleared
        # against itself, which stops `prune` from calling it useless.
        writes.restore(connection, memory.id, now)
        if memory.not_useful_count:
            writes.clear(connection, memory.id, memory.id)

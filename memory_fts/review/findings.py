"""Lists the memories that the owner should check, and records which ones they chose to keep."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Literal, NotRequired, TypedDict, TypeVar

import apsw

from ..links.linker import SHOWN_LENGTH
from ..memories import files, lookup, writing
from ..memories.access import Access
from ..memories.filters import Filters
from ..model import records, times
from ..model.results import Progress, Similar
from ..projects.files import stale
from ..projects.worktrees import WorkTree
from ..storage.sqlfiles import sql
from . import pruning

Kind = Literal[
    "erasure", "rivals", "proposal", "learned", "similar", "source", "stale", "prunable", "new"
]
Item = TypeVar("Item")


class Shown(Similar):
    project: NotRequired[str]
    author: NotRequired[str]


class Finding(TypedDict):
    """`memories` ends with the one in question. Before it stand, for each kind:

    rivals: the correction that a merge hid. similar: the earlier memory. source: the source as
    it was, and as it is now. proposal: the memory that it would replace.
    """

    kind: Kind
    why: str
    memories: list[Shown]
    stale: NotRequired[list[str]]  # for that kind: the files and names that have gone


_REPORTED_EVERY = 2_000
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
    """Reads within one transaction, and changes nothing."""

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
        self._cleared = {frozenset(pair) for pair in self._rows("cleared")}

    def findings(self, limit: int | None, progress: Progress) -> list[Finding]:
        """The most pressing first. New memories come last, in the order of their arrival."""
        progress("Checking sources and files", 0, 0)
        doubts = chain(
            self._erasures(),
            self._rivals(),
            self._learned(),
            self._sources(),
            self._stale(),
            self._similar(progress),
            self._prunable(progress),
        )
        found = list(islice(filter(None, doubts), limit))
        latest = self._rows("new", most=-1 if limit is None else limit - len(found))
        new = _counted(latest[::-1], "Listing new memories", progress)
        return found + list(filter(None, (self._finding("new", _NEW, *row) for row in new)))

    def _erasures(self) -> Iterator[Finding | None]:
        with_turns = self._bindings | {"no_turns": False}
        for memory_id, author in self._rows("erasure_requests", **with_turns):
            who = records.one_line(author or "Someone else")
            yield self._finding("erasure", _ERASURE.format(who), memory_id)

    def _rivals(self) -> Iterator[Finding | None]:
        for hidden, kept in self._rows("rivals"):
            if not self._is_cleared(hidden, kept):
                yield self._finding("rivals", _RIVALS, hidden, kept)

    def _learned(self) -> Iterator[Finding | None]:
        for memory_id, target, quote, sessions in self._rows("learned"):
            quote = records.one_line(quote or "")
            why = _LEARNED.format(sessions, "s" * (int(sessions) > 1), quote)
            if target:
                yield self._finding("proposal", _PROPOSAL.format(why), target, memory_id)
            else:
                yield self._finding("learned", why, memory_id)

    def _sources(self) -> Iterator[Finding | None]:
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
                yield self._finding("source", _SOURCE, source_id, later[-1].id, memory_id)

    def _stale(self) -> Iterator[Finding | None]:
        if not self._tree:
            return
        for row in self._connection.execute(sql("files.with_files"), self._bindings):
            memory = records.Memory(**records.from_row(row))
            self._tree.renew_budget()
            if gone := stale(self._connection, memory, self._tree):
                why = _STALE.format(
                    records.one_line(records.opening(", ".join(gone), SHOWN_LENGTH))
                )
                if finding := self._finding("stale", why, memory.id):
                    finding["stale"] = gone
                    yield finding

    def _similar(self, progress: Progress) -> Iterator[Finding | None]:
        for pair in _counted(self._rows("links"), "Listing similar memories", progress):
            yield self._finding("similar", _SIMILAR, *pair)

    def _prunable(self, progress: Progress) -> Iterator[Finding | None]:
        rows = pruning.find(self._connection, self._project, self._now, self._half_life)
        for row in _counted(rows, "Listing what has faded", progress):
            if not (row["reason"] == "useless" and self._is_cleared(row["id"], row["id"])):
                yield self._finding("prunable", _PRUNABLE[row["reason"]], row["id"])

    def _rows(self, query: str, **more: int) -> list[tuple[str, ...]]:
        rows = self._connection.execute(sql(f"review.{query}"), self._bindings | more)
        return [tuple(map(records.decode, row)) for row in rows]

    def _is_cleared(self, first: str, second: str) -> bool:
        return frozenset((first, second)) in self._cleared

    def _finding(self, kind: Kind, why: str, *ids: str) -> Finding | None:
        """None if one of the memories lies outside what the caller may see."""
        memories = []
        for memory_id in ids:
            if not (memory := lookup.find(self._connection, memory_id, self._within)):
                return None
            memory = lookup.screened(
                self._connection, memory, self._within, times.to_text(self._now)
            )
            text = records.opening(memory.content, SHOWN_LENGTH)
            shown: Shown = {
                "id": memory_id,
                "date": records.date_of(memory.created_at),
                "content": text,
            }
            if memory.project:
                shown["project"] = memory.project
            if memory.author:
                shown["author"] = memory.author
            memories.append(shown)
        return {"kind": kind, "why": why, "memories": memories}


def _counted(items: Sequence[Item], stage: str, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        if done % _REPORTED_EVERY == 0:
            progress(stage, done, len(items))
        yield item


def keep(connection: apsw.Connection, finding: Finding, now: str) -> None:
    """Note that all is in order, so that the finding does not come up again."""
    memory, *others = (lookup.require(connection, m["id"]) for m in reversed(finding["memories"]))
    if finding["kind"] == "proposal":
        connection.execute(sql("review.close_proposal"), {"id": memory.id, "now": now})
    elif finding["kind"] == "learned":
        connection.execute(sql("review.keep_learned"), {"id": memory.id, "now": now})
    elif others:
        writing.clear(connection, memory.id, others[0].id)
    elif finding["kind"] == "new":
        connection.execute(sql("review.seen"), {"id": memory.id})
    elif finding["kind"] == "stale":
        marks = records.to_json(files.without_doubt(memory, finding.get("stale", [])))
        connection.execute(
            sql("files.set_marks"), {"id": memory.id, "file_marks": marks, "now": now}
        )
    elif finding["kind"] == "erasure":
        writing.restore(connection, memory.id, now)
    elif memory.active:
        # Freshness answers fading and expiry, but not the votes against it.
        writing.restore(connection, memory.id, now)
        if memory.not_useful_count:
            writing.clear(connection, memory.id, memory.id)

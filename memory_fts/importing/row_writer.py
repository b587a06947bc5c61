"""The second pass of an import: writes the checked rows, then compacts the full-text index.

Both use short transactions, so that other processes can write meanwhile. A dry run only counts.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import apsw

from ..core import records
from ..core.errors import StorageError
from ..core.results import ImportReport
from ..memories.validation import Row
from ..storage.database import Database
from ..storage.new_rows import bulk_loading
from ..storage.sqlfiles import sql
from .duplicates import Duplicates, Pending, Verdict
from .entries import TURN_PREFIX, Link
from .undo_import import Sources

Item = TypeVar("Item")
Bindings = dict[str, Any]

MOST_NAMED = 20  # in each list of the report
_TRANSACTION_SECONDS = 0.7  # longer transactions are faster, but keep other writers waiting
_LEAST_SHARE = 0.1  # of all rows; a smaller import is not worth rewriting the index
_PAGES_AT_ONCE = 1_000
_STAGED = len(records.COLUMNS) + 1  # how many of a row's fields are stored: columns and hash
_UNLINKED = "relations between records that the file does not hold"


@dataclass
class Changes:
    """What the first pass has found that an import must do, other than adding rows."""

    moves_turns: bool  # stored turns move to the project that the caller has named
    links: list[Link] = field(default_factory=list)
    retracted_turns: set[str] = field(default_factory=set)  # the ids of stored turns to hide
    # For each turn's id, the ids under which an earlier import may have stored that turn.
    earlier_ids: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # The remaining fields are about stored passages.
    new_projects: dict[str, Bindings] = field(default_factory=dict)  # by the memory's id
    new_fields: list[Bindings] = field(default_factory=list)
    new_locations: list[Bindings] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)  # the ids of those that have left their file
    ids_being_hidden: set[str] = field(default_factory=set)  # deleted, or about to be superseded


@dataclass
class RowWriter:
    """Writes one import's rows and changes, and counts them in its report."""

    database: Database
    now: str
    report: ImportReport
    changes: Changes
    duplicates: Duplicates
    sources: Sources
    _linked_ids: dict[str, str | None] = field(default_factory=dict)  # by the keys that links use
    _moved_turns: int = 0

    def write(self, batches: Iterable[list[Pending]]) -> None:
        changes = self.changes
        self._linked_ids = {key: None for link in changes.links for key in (link.old, link.new)}
        # Stored passages get their project and scope first, since both tell what is a duplicate.
        self._each(changes.new_projects.values(), partial(self._change, "projects.move"))
        self._each(changes.new_fields, partial(self._change, "transfer.amend"))
        self.report["updated"] += len(changes.new_fields)
        self._each(batches, self._add)
        if self._moved_turns:
            said = f"Stored turns that move to the project that was named: {self._moved_turns:,}."
            self.report["warnings"].append(said)
        self._each(changes.links, self._link)
        self._each(changes.new_locations, partial(self._change, "transfer.locate"))
        # Hiding comes last, so that an interrupted import has hidden no text that it has yet to add
        # again.
        with self.database.read() as connection:
            ids = {"ids": records.to_json(list(changes.retracted_turns))}
            turns = [name for (name,) in connection.execute(sql("turns.to_hide"), ids)]
        self._each([*changes.deleted, *turns], self._hide)

    def _each(
        self, items: Iterable[Item], write: Callable[[apsw.Connection, Item], object]
    ) -> None:
        """Call `write` for each item, in as many short transactions as that takes."""
        rest = iter(items)
        if self.report["dry_run"]:
            with self.database.long_read(snapshot=False) as connection:
                for item in rest:
                    write(connection, item)
            return
        for first in rest:
            with self.database.write() as connection:
                deadline = time.monotonic() + _TRANSACTION_SECONDS
                write(connection, first)
                while time.monotonic() < deadline and (following := next(rest, None)):
                    write(connection, following)
            self.database.let_others_write()

    def _change(self, statement: str, connection: apsw.Connection, bindings: Bindings) -> bool:
        """Run a statement unless this is a dry run, and tell whether it changed a row."""
        if self.report["dry_run"]:
            return False
        connection.execute(sql(statement), bindings | {"now": self.now})
        return connection.changes() > 0

    def _add(self, connection: apsw.Connection, batch: list[Pending]) -> None:
        """Store the rows of a batch that are new, and count the others."""
        self._change("memories.hash_foreign_rows", connection, {})
        self.changes.retracted_turns.difference_update(pending.row.id for pending in batch)
        verdicts = self.duplicates.judge(connection, batch, self.changes.earlier_ids)
        judged = list(zip(batch, verdicts, strict=True))
        new = [(verdict.id, pending.row) for pending, verdict in judged if verdict.kind == "new"]
        self.report["imported"] += len(new)
        for memory_id, row in new:
            self.sources.add(memory_id, row)
        if new and not self.report["dry_run"]:
            connection.execute(sql("transfer.create_staging"))
            staged = [(memory_id, *row[1:_STAGED]) for memory_id, row in new]
            connection.executemany(sql("transfer.stage"), staged)
            with bulk_loading(connection):
                connection.execute(sql("transfer.store_staged"), {"now": self.now})
                votes = [(memory_id, *vote) for memory_id, row in new for vote in row.votes]
                connection.executemany(sql("transfer.add_vote"), votes)
        for pending, verdict in judged:
            self._apply(connection, pending, verdict)

    def _apply(self, connection: apsw.Connection, pending: Pending, verdict: Verdict) -> None:
        """Act on a row's duplicate check: count the outcome, and supersede its older versions.

        New rows are inserted and counted elsewhere.
        """
        if verdict.kind == "erased":
            self.report["erased"] += 1
            self.changes.retracted_turns.update(pending.replaces)
            return
        if verdict.kind == "dismissed":
            self.report["duplicates"] += 1
            return
        if verdict.kind == "duplicate":
            self.report["duplicates"] += 1
            self._update_duplicate(connection, verdict.id, pending.row)
        elif verdict.kind == "superseded":  # without the link, both versions would be current
            self.report["updated"] += 1
            pair = {"id": verdict.id, "successor": pending.row.superseded_by}
            self._change("transfer.link", connection, pair)
        if pending.key in self._linked_ids:
            self._linked_ids[pending.key] = verdict.id
        for old_id in pending.replaces:
            self.report["superseded"] += _is_active(connection, old_id)
            pair = {"id": old_id, "successor": verdict.id}
            inherits = verdict.kind == "new" or pending.row.source_type == "conversation"
            if self._change("transfer.retire", connection, pair) and inherits:
                self._change("transfer.inherit", connection, pair)

    def _update_duplicate(self, connection: apsw.Connection, memory_id: str, row: Row) -> None:
        """Update the stored memory that an imported row turned out to duplicate.

        A conversation turn moves to the project that the user named for this import. A record from
        a file gets that file's location.
        """
        if self.changes.moves_turns and memory_id.startswith(TURN_PREFIX):
            asked = {"id": memory_id, "project": row.project}
            if turn := connection.execute(sql("turns.to_move"), asked).get:
                self._moved_turns += 1
                move = {"seqs": turn[0], "source": turn[1], "target": row.project}
                self._change("projects.move", connection, move)
        if row.source_path and row.source_section is None:
            location = {"place": row.source_place, "path": row.source_path, "source": row.source_id}
            self._change("transfer.locate_record", connection, location | {"id": memory_id})

    def _link(self, connection: apsw.Connection, link: Link) -> None:
        """Mark one imported memory as superseded by another, as the other tool's export states."""
        old_id, new_id = self._linked_ids[link.old], self._linked_ids[link.new]
        if not old_id or not new_id:
            if link.is_record:
                count_skipped(self.report, _UNLINKED)
            return
        pair = {"id": old_id, "successor": new_id}
        is_change = old_id != new_id and connection.execute(sql("transfer.can_link"), pair).get
        if link.is_record:
            self.report["updated" if is_change else "duplicates"] += 1
        elif is_change:
            self.report["superseded"] += _is_active(connection, old_id)
        if is_change:
            self._change("transfer.link", connection, pair)

    def _hide(self, connection: apsw.Connection, memory_id: str) -> None:
        self.report["hidden"] += _is_active(connection, memory_id)
        self._change("transfer.retire", connection, {"id": memory_id, "successor": None})


def _is_active(connection: apsw.Connection, memory_id: str) -> bool:
    return bool(connection.execute(sql("transfer.is_active"), {"id": memory_id}).get)


def count_skipped(report: ImportReport, kind: str) -> None:
    kinds = report["skipped_kinds"]
    if kind not in kinds and len(kinds) >= MOST_NAMED:
        kind = "others"
    kinds[kind] = kinds.get(kind, 0) + 1
    report["skipped"] += 1


def after_import(database: Database, added: int) -> None:
    """Merge the full-text index's segments after a large import, as a search reads each one."""
    with suppress(StorageError):  # the rows are stored, and can be found without the merge
        with database.read() as connection:
            if added < _LEAST_SHARE * connection.execute(sql("bulk.last_seq")).get:
                return
        pages = -_PAGES_AT_ONCE  # a negative number begins the merge
        while True:
            with database.write() as connection:
                before = connection.total_changes()
                connection.execute(sql("bulk.merge"), {"pages": pages})
                if connection.total_changes() - before <= 1:  # FTS5 found nothing left to merge
                    return
            database.let_others_write()
            pages = _PAGES_AT_ONCE

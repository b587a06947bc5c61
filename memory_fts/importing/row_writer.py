"""The second pass of an import: writes the checked rows, then compacts the full-text index.

Both use short transactions, so that other processes can write meanwhile. A dry run only counts.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import TypeVar

import apsw

from ..core import records
from ..core.errors import StorageError
from ..core.results import ImportReport
from ..storage.bulk import bulk_loading
from ..storage.database import Database
from ..storage.sqlfiles import sql
from .duplicates import Duplicates, Pending, Verdict
from .entries import TURN_PREFIX, Link
from .notes.reimport import Changes
from .notes.stored_passages import Amendment
from .undo_import import Sources

Item = TypeVar("Item")

MOST_NAMED = 20  # in each list of the report
_TRANSACTION_SECONDS = 0.7  # longer transactions are faster, but keep other writers waiting
_LEAST_SHARE = 0.1  # of all rows; a smaller import is not worth rewriting the index
_PAGES_AT_ONCE = 1_000
_STAGED = len(records.COLUMNS) + 1  # the columns and the hash
_UNLINKED = "relations between records that the file does not hold"


class Loader:
    def __init__(
        self,
        database: Database,
        now: str,
        report: ImportReport,
        sources: Sources,
        earlier_ids: Mapping[str, set[str]],
        is_named: bool,
        machine: str,
    ) -> None:
        """Prepare to write one import's rows.

        `is_named` says that the user has named the project for this import.
        """
        self._is_named = is_named
        self._machine = machine
        self._earlier_ids = earlier_ids
        self._database = database
        self._sources = sources
        self._now = now
        self._report = report
        self._dry_run = report["dry_run"]
        self._ids: dict[str, str | None] = {}  # memory ids, by the keys that links use
        self._retracted: set[str] = set()
        self._moved_turns = 0

    def load(
        self,
        batches: Iterator[list[Pending]],
        links: list[Link],
        notes: Changes,
        retracted: set[str],
    ) -> None:
        """Write the new rows, apply `links` and the changes in `notes`, then hide what is gone.

        What is gone are removed passages and the turns in `retracted`: the ids of messages that a
        transcript takes back, or that turn out not to be from the user or the assistant.
        """
        self._retracted = retracted
        self._ids = {key: None for link in links for key in (link.old, link.new)}
        self._each(notes.claimed.items(), self._claim)
        with closing(Duplicates(self._dry_run, notes.leaving, self._machine)) as duplicates:
            self._each(batches, lambda connection, batch: self._add(connection, batch, duplicates))
        if self._moved_turns:
            said = f"Stored turns that move to the project that was named: {self._moved_turns:,}."
            self._report["warnings"].append(said)
        self._each(links, self._link)
        self._each(notes.located.items(), self._locate)
        self._each(notes.amendments, self._amend)
        # Hiding comes last, so that an interrupted import has hidden no text that it has yet to add
        # again.
        with self._database.read() as connection:
            ids = {"ids": records.to_json(list(retracted))}
            stored = [name for (name,) in connection.execute(sql("turns.to_hide"), ids)]
        self._each([*notes.removed, *stored], self._hide)

    def _each(self, items: Iterable[Item], write: Callable[[apsw.Connection, Item], None]) -> None:
        rest = iter(items)
        if self._dry_run:
            with self._database.long_read(snapshot=False) as connection:
                for item in rest:
                    write(connection, item)
            return
        for first in rest:
            with self._database.write() as connection:
                deadline = time.monotonic() + _TRANSACTION_SECONDS
                write(connection, first)
                while time.monotonic() < deadline and (following := next(rest, None)):
                    write(connection, following)
            self._database.let_others_write()

    def _add(
        self, connection: apsw.Connection, batch: list[Pending], duplicates: Duplicates
    ) -> None:
        if not self._dry_run:
            connection.execute(sql("memories.hash_foreign_rows"))
        self._retracted.difference_update(pending.row.id for pending in batch)
        verdicts = duplicates.judge(connection, batch)
        judged = _without_dismissed(connection, batch, verdicts, self._earlier_ids)
        new = [(verdict.id, pending.row) for pending, verdict in judged if verdict.kind == "new"]
        self._report["imported"] += len(new)
        for memory_id, row in new:
            self._sources.add(memory_id or "", row)
        if new and not self._dry_run:
            connection.execute(sql("transfer.create_staging"))
            staged = [(memory_id, *row[1:_STAGED]) for memory_id, row in new]
            connection.executemany(sql("transfer.stage"), staged)
            with bulk_loading(connection):
                connection.execute(sql("transfer.store_staged"), {"now": self._now})
                votes = [(memory_id, *vote) for memory_id, row in new for vote in row.votes]
                connection.executemany(sql("transfer.add_vote"), votes)
        stored = [(verdict.id, p.row) for p, verdict in judged if verdict.kind == "duplicate"]
        if self._is_named:
            turns = [(name, row.project) for name, row in stored if name.startswith(TURN_PREFIX)]
            self._move_turns(connection, turns)
        if not self._dry_run:
            located = [
                (name, row.source_place, row.source_path, row.source_id)
                for name, row in stored
                if row.source_path and row.source_section is None
            ]
            connection.executemany(sql("transfer.locate_record"), located)
        for pending, verdict in judged:
            if verdict.kind != "new" or pending.key or pending.replaces:
                self._follow_up(connection, pending, verdict)

    def _follow_up(self, connection: apsw.Connection, pending: Pending, verdict: Verdict) -> None:
        if verdict.kind == "erased":
            self._report["erased"] += 1
            self._retracted.update(pending.replaces)
            return
        if verdict.kind == "dismissed":
            self._report["duplicates"] += 1
            return
        if verdict.kind == "duplicate":
            self._report["duplicates"] += 1
        elif verdict.kind == "superseded":  # without the link, both versions would be current
            self._report["updated"] += 1
            self._change(connection, "link", verdict.id, pending.row.superseded_by)
        if pending.key in self._ids:
            self._ids[pending.key] = verdict.id
        for old_id in pending.replaces:
            self._report["superseded"] += _is_active(connection, old_id)
            inherits = verdict.kind == "new" or pending.row.source_type == "conversation"
            if self._change(connection, "retire", old_id, verdict.id) and inherits:
                self._change(connection, "inherit", old_id, verdict.id)

    def _link(self, connection: apsw.Connection, link: Link) -> None:
        old_id, new_id = self._ids[link.old], self._ids[link.new]
        if not old_id or not new_id:
            if link.is_record:
                count_skipped(self._report, _UNLINKED)
            return
        pair = {"id": old_id, "successor": new_id}
        is_change = old_id != new_id and connection.execute(sql("transfer.can_link"), pair).get
        if link.is_record:
            self._report["updated" if is_change else "duplicates"] += 1
        elif is_change:
            self._report["superseded"] += _is_active(connection, old_id)
        if is_change:
            self._change(connection, "link", old_id, new_id)

    def _claim(self, connection: apsw.Connection, claim: tuple[str, str]) -> None:
        if not self._dry_run:
            memory_id, project = claim
            seqs = connection.execute(sql("projects.seq_of"), {"id": memory_id}).get
            self._move(connection, seqs, None, project)

    def _locate(
        self, connection: apsw.Connection, item: tuple[str, tuple[str | None, ...]]
    ) -> None:
        if not self._dry_run:
            memory_id, location = item
            connection.execute(sql("transfer.locate"), (memory_id, *location))

    def _move_turns(self, connection: apsw.Connection, turns: list[tuple[str, str | None]]) -> None:
        asked = {"projects": records.to_json(turns)}
        for seqs, source, target in list(connection.execute(sql("turns.to_move"), asked)):
            self._moved_turns += 1
            if not self._dry_run:
                self._move(connection, seqs, source, target)

    def _move(
        self, connection: apsw.Connection, seqs: str, source: str | None, target: str | None
    ) -> None:
        bindings = {"seqs": seqs, "source": source, "target": target, "now": self._now}
        connection.execute(sql("projects.move"), bindings)

    def _amend(self, connection: apsw.Connection, amendment: Amendment) -> None:
        self._report["updated"] += 1
        if not self._dry_run:
            connection.execute(sql("transfer.amend"), amendment._asdict() | {"now": self._now})

    def _hide(self, connection: apsw.Connection, memory_id: str) -> None:
        self._report["hidden"] += _is_active(connection, memory_id)
        self._change(connection, "retire", memory_id, None)

    def _change(
        self, connection: apsw.Connection, statement: str, memory_id: str, successor: str | None
    ) -> bool:
        """Run a statement of transfer.sql, and tell whether it changed a row."""
        if self._dry_run:
            return False
        bindings = {"id": memory_id, "successor": successor, "now": self._now}
        connection.execute(sql(f"transfer.{statement}"), bindings)
        return connection.changes() > 0


def _without_dismissed(
    connection: apsw.Connection,
    batch: list[Pending],
    verdicts: list[Verdict],
    earlier_ids: Mapping[str, set[str]],
) -> list[tuple[Pending, Verdict]]:
    """Pair each row with its verdict, changed to "dismissed" if the row must not be stored.

    That applies to a new version of a memory that someone forgot, corrected or erased.
    """
    earlier = [earlier_ids.get(pending.row.id, pending.replaces) for pending in batch]
    ids = records.to_json([old_id for old_ids in earlier for old_id in old_ids])
    dismissed = {name for (name,) in connection.execute(sql("transfer.dismissed"), {"ids": ids})}
    return [
        (pending, verdict)
        if verdict.kind != "new" or dismissed.isdisjoint(old_ids)
        else (pending, Verdict("dismissed", verdict.id))
        for pending, verdict, old_ids in zip(batch, verdicts, earlier, strict=True)
    ]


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
        pages = -_PAGES_AT_ONCE
        while _merge(database, pages):
            database.let_others_write()
            pages = _PAGES_AT_ONCE


def _merge(database: Database, pages: int) -> bool:
    """Run one merge step, and tell whether it did any work, which FTS5 shows by its changes."""
    with database.write() as connection:
        before = connection.total_changes()
        connection.execute(sql("bulk.merge"), {"pages": pages})
        return connection.total_changes() - before > 1

"""Turns the files of a sync folder into checked lines for a merge."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import apsw

from ..memories import projects
from ..model.errors import InvalidInputError
from ..model.results import Progress
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import merge_records, merge_rows, sync_files
from .merge_records import Item, Record
from .sync_files import Share
from .validation import Rules

LOCAL = {"access_count": 0, "last_accessed": None}  # or every recall would change a file
_BATCH_LINES = 2_000
_BATCH_BYTES = 2_000_000


class Reading:
    def __init__(
        self, database: Database, folder: Path, share: Share, rules: Rules, problems: list[str]
    ) -> None:
        self._meaning = cache(lambda name: projects.resolve(database, name, None))
        self._folder = folder
        self._share = share
        self._rules = rules
        self._problems = problems
        self.taken: dict[str, list[str]] = {}  # each faultless file, and the ids it has news of
        self.renamed: list[str] = []  # the files that have another name for the project
        self.outside = 0

    def batches(
        self, connection: apsw.Connection, names: list[str], progress: Progress
    ) -> Iterator[list[Item]]:
        batch: list[Item] = []
        size = 0
        for done, name in enumerate(names):
            progress("Reading", done, len(names))
            try:
                share, lines = sync_files.read(self._folder / name)
            except InvalidInputError as error:
                self._problems.append(f"{name}: {error}")
                continue
            problems = len(self._problems)
            found = dict(self._parsed(name, lines))
            if self._is_ours_by_another_name(connection, share):
                self.renamed.append(name)
                for record in found.values():
                    _rename(record, share.project, self._share.project)
            items = list(self._news(connection, name, found))
            if len(self._problems) == problems:
                self.taken[name] = _ids(items) if self._share.project else []
            batch += items
            size += sum(map(len, lines)) if items else 0
            if len(batch) >= _BATCH_LINES or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _parsed(self, name: str, lines: list[bytes]) -> Iterator[tuple[int, Record]]:
        for number, line in enumerate(lines, 2):
            try:
                yield number, sync_files.parse(line)
            except InvalidInputError as error:
                self._problems.append(f"{name}, line {number}: {error}")

    def _is_ours_by_another_name(self, connection: apsw.Connection, theirs: Share) -> bool:
        """Clones of one repository may call its project differently, and a project be renamed."""
        ours = self._share
        name = (theirs.project or "").encode(errors="replace").decode()
        if not ours.project or name in ("", projects.AUTO, ours.project):
            return False
        if connection.execute(sql("projects.in_use"), {"name": name}).get:
            return False
        return (
            projects.same_project(ours.marks, theirs.marks) or self._meaning(name) == ours.project
        )

    def _news(
        self, connection: apsw.Connection, name: str, found: dict[int, Record]
    ) -> Iterator[Item]:
        """Most lines of a changed file are as this store would write them, and need no checks."""
        ids = [record["id"] for record in found.values() if isinstance(record.get("id"), str)]
        stored = merge_rows.select(connection, "ids", {"ids": json.dumps(ids)})
        ours = {record["id"]: record | LOCAL for record in stored}
        project = self._share.project
        for number, record in found.items():
            if project and "id" in record and record.get("project") != project:
                self.outside += 1
            elif record != ours.get(str(record.get("id"))):
                try:
                    if not (item := merge_records.check(record, self._rules)):
                        raise InvalidInputError("it is not a memory as a store writes it.")
                    yield item
                except InvalidInputError as error:
                    self._problems.append(f"{name}, line {number}: {error}")


def _rename(record: Record, old: str | None, new: str | None) -> None:
    erased = record.get("erased")
    for entry in [record, *(erased if isinstance(erased, list) else ())]:
        if isinstance(entry, dict) and entry.get("project") == old:
            entry["project"] = new


def _ids(items: list[Item]) -> list[str]:
    erased = [tombstone.id for item in items for tombstone in item.erased]
    return erased + [item.row.id or "" for item in items if item.row]

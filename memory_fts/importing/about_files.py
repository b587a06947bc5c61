"""Ties imported memories to the files of the checkout that the import runs in."""

from functools import cache

from ..memories import files
from ..memories.validation import Record, Row, is_exported
from ..model import records
from ..projects import worktrees
from ..storage.database import Database


class AboutFiles:
    def __init__(self, database: Database, project: str | None) -> None:
        self._database = database
        self._tree = worktrees.current(project)
        self._serves = cache(self._is_served)

    def located(self, record: Record) -> Record:
        """The record with its `files` from the repository's root."""
        if not (self._tree and record.get("files")) or is_exported(record):
            return record
        return record | {"files": self._tree.located(record["files"])}

    def marked(self, row: Row, record: Record) -> Row:
        """What a store exported stays as it is, and a conversation is about no file."""
        if not self._tree or is_exported(record) or row.source_type == "conversation":
            return row
        if row.file_marks != "[]" or not self._serves(row.project):
            return row
        if not (about := records.read_list(row.files) or self._tree.named(row.content)):
            return row
        self._tree.renew_budget()
        found = files.marked(about, row.content, [], self._tree)
        return row._replace(**{name: records.to_json(value) for name, value in found.items()})

    def _is_served(self, project: str | None) -> bool:
        with self._database.read() as connection:
            return bool(self._tree and self._tree.serves(connection, project))

"""Writes this store's files in a sync folder, with only what the folder's readers may get."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from ..core import credentials, sharing
from ..core.errors import InvalidInputError
from ..core.results import Progress
from ..memories.validation import Rules
from ..projects import projects
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import exchange, folder_files
from .exchange import BASE, FADED, FIELDS, Record
from .folder_files import Header


class Context(NamedTuple):
    """The arguments of one sync."""

    database: Database
    folder: Path
    store: str  # this store's name, with which the names of its subfolders begin
    project: str | None  # set for a team's folder
    rules: Rules
    progress: Progress


class KnownFile(NamedTuple):
    """A file of the sync folder that this store has already read or written."""

    signature: str
    version: str | None = None  # the version of its page, if this store wrote it


class FolderWriter:
    """Writes this store's files in a sync folder, and collects what the sync reports of them.

    That is the files' sizes, and the memories that were withheld because they hold credentials.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        database, folder, store, project, *_ = context
        self.subfolder = f"{store}-{folder_files.digest(project, 6)}" if project else store
        if (path := folder / self.subfolder).is_symlink():
            raise InvalidInputError(f"{path} is a link; remove it, and sync again.")
        self._team = projects.team(database, project) if project else None
        self.held_back: set[str] = set()  # the ids whose text or votes hold a credential
        self.sizes: list[int] = []  # of the files that were written

    def header(self) -> Header:
        """Build the header of this store's files, which names its author and its projects."""
        database, project = self._context.database, self._context.project
        author = self._context.rules.author
        if project:
            return Header(project, projects.marks(database, project), author)
        with database.read() as connection:
            names = [name for (name,) in connection.execute(sql("syncing.repository_projects"))]
        return Header(None, [], author, {name: projects.marks(database, name) for name in names})

    def write(self, known: dict[str, KnownFile], salt: str) -> None:
        """Write the sync files whose memories have changed, and record them in `known`."""
        folder, header = self._context.folder, self.header()
        self.held_back.clear()  # The reader's calls of `line` do not count.
        with self._context.database.long_read() as connection:
            pages = {
                f"{self.subfolder}/{kind}-{number:05}{folder_files.ENDING}": (kind, number, version)
                for kind in ("erased", "memories")
                for number, version in connection.execute(
                    sql(f"syncing.{kind}_pages"), {"project": self._context.project}
                )
            }
            versions = {name: file.version for name, file in known.items()}
            stale = [name for name, page in pages.items() if versions.get(name) != page[-1]]
            for done, name in enumerate(stale):
                self._context.progress("Writing", done, len(stale))
                kind, number, version = pages[name]
                path, held_back = folder / name, len(self.held_back)
                lines = self._page(connection, kind, number)
                used = {line.get("erased", [line])[0].get("project") for line in lines}
                marks = {key: marks for key, marks in header.projects.items() if key in used}
                if size := folder_files.write(path, header._replace(projects=marks), lines):
                    self.sizes.append(size)
                if len(self.held_back) > held_back:
                    version = None  # This makes every sync warn about the credential again.
                signature = folder_files.signature(path.lstat()) if path.exists() else ""
                known[name] = KnownFile(salt + signature, version)
        # Emptied pages, a sync tool's conflict copies and what a crash left may hold erased text.
        with suppress(FileNotFoundError):
            for file in folder_files.entries(folder / self.subfolder):
                name = f"{self.subfolder}/{file.name}"
                if folder_files.ENDING in file.name and name not in pages:
                    Path(file).unlink(missing_ok=True)
                    known.pop(name, None)

    def _page(self, connection: apsw.Connection, kind: str, number: int) -> list[Record]:
        bindings = {"page": number, "project": self._context.project}
        if kind == "memories":
            stored = exchange.select_records(connection, "page", bindings)
            return list(filter(None, map(self.line, stored)))
        tombstones = exchange.select_tombstones(connection, "syncing.erased_page", bindings)
        if self._team:  # The digest could give away a short text.
            tombstones = [tombstone._replace(digest=None) for tombstone in tombstones]
        return [{"erased": [tombstone.record()]} for tombstone in tombstones]

    def line(self, record: Record) -> Record | None:
        """Return a memory as it is written to the sync folder, or None if it must not be shared."""
        line = self._for_team(record, self._team) if self._team else _for_owner(record)
        if line and _has_credential(record):
            self.held_back.add(record["id"])
            return None if _has_credential(line) else line
        return line

    def _for_team(self, record: Record, team: sharing.Team) -> Record | None:
        """Return the fields of a memory that colleagues may see, or None if it is not shared."""
        if record["project"] != self._context.project or not sharing.is_shared(record, team.places):
            return None
        is_expired = record["expires_at"] and record["expires_at"] <= self._context.rules.now
        is_current = record["active"] and not is_expired
        line = team.abridged(record, is_current)
        shared = {BASE, FADED} | {field for field, columns in FIELDS.items() if columns[0] in line}
        if times := {key: time for key, time in record.get("edited", {}).items() if key in shared}:
            line["edited"] = times
        return line | {"access_count": 0, "feedback": []} if is_current else line


def _for_owner(record: Record) -> Record:
    """Return a memory as the owner's other machines get it: without its recall counts.

    A memory that holds a credential is not synced.
    """
    # Decay needs only the day, and the full time would change the file at every recall.
    used = record["last_accessed"] and record["last_accessed"][:10] + "T00:00:00.000Z"
    line = record | {"access_count": 0, "last_accessed": used}
    if _has_credential(record["feedback"]):
        line["feedback"] = [vote for vote in record["feedback"] if not _has_credential(vote)]
        line |= dict.fromkeys(FIELDS["words"])  # The words may come from the omitted vote.
    return line


def _has_credential(value: object) -> bool:
    return bool(credentials.find("\n".join(_texts(value))))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)

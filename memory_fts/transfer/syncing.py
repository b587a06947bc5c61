"""Merges the other stores' files of a folder, and then brings this store's own up to date.

Each store writes all that it has, a page of rows to a file, so any one store's files are enough.
A file is read only if its signature changed, and written only if its page's version did.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from ..memories import projects
from ..model import credentials
from ..model.errors import InvalidInputError
from ..model.results import Progress
from ..storage.connections import plain_errors
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import merge_rows, merging, sync_files
from .merge_records import Record
from .sync_files import Share
from .sync_reading import LOCAL, Reading
from .sync_report import Synced
from .validation import Rules

_MOST_NAMED = 20


class _Known(NamedTuple):
    """A file that holds nothing new for this store."""

    signature: str
    version: str | None = None  # of the page that it holds, if it is our own


class _Page(NamedTuple):
    number: int
    version: str
    of_tombstones: bool


def run(
    database: Database, folder: Path, project: str | None, rules: Rules, progress: Progress | None
) -> Synced:
    share = Share(project, projects.marks(database, project) if project else [])
    with plain_errors(folder):
        if folder.exists() and not folder.is_dir():
            raise InvalidInputError(f"{folder} is a file; name a folder to sync with.")
        folder.mkdir(parents=True, exist_ok=True)
        with sync_files.store_name(database.path) as store:
            return _Sync(database, folder, store, share, progress or (lambda *_: None)).run(rules)


class _Sync:
    def __init__(
        self, database: Database, folder: Path, store: str, share: Share, progress: Progress
    ) -> None:
        self._database = database
        self._folder = folder
        self._store = store
        self._share = share
        self._progress = progress
        self._own = f"{store}-{sync_files.digest(share.project, 6)}" if share.project else store
        if (folder / self._own).is_symlink():
            raise InvalidInputError(f"{folder / self._own} is a link; remove it, and sync again.")
        self._key = {"folder": os.fsencode(folder.resolve()), "project": share.project}
        # Part of every signature: with other marks, each file is to be judged and written anew.
        self._marks = sync_files.digest(share.marks, 6)
        self._known: dict[str, _Known] = {}
        self._written: list[int] = []
        self._with_credentials: list[str] = []  # ids, in the files written now

    def run(self, rules: Rules) -> Synced:
        problems: list[str] = []
        signatures = sync_files.listing(self._folder, problems)
        reading = Reading(self._database, self._folder, self._share, rules, problems)
        with self._database.long_read(snapshot=False) as connection:
            rows = connection.execute(sql("syncing.known_files"), self._key)
            before = {os.fsdecode(name): _Known(*known) for name, *known in rows}
            warnings = [] if before else self._widening(connection)
            self._known = {
                name: known
                for name, known in before.items()
                if known.signature == self._marks + signatures.get(name, "")
            }
            # Our own changed files too: they may know more than a recovered backup does.
            names = [name for name in signatures if name not in self._known]
            batches = reading.batches(connection, names, self._progress)
            merged = merging.merge(self._database, batches, rules, False, self._share.project)
        for name, ids in reading.taken.items():
            if merged.moved.isdisjoint(ids):  # or it is needed if the memory is moved back
                self._known[name] = _Known(self._marks + signatures[name])
        with self._database.long_read() as connection:
            self._write_own(connection, rules)
        for name in reading.renamed:
            if name.startswith(self._store):  # written before the project got its present name
                (self._folder / name).unlink(missing_ok=True)
        self._remember(before)
        return {
            "store": self._own,
            "project": self._share.project,
            "imported": merged.imported,
            "updated": merged.updated,
            "removed": merged.removed,
            "rivals": merged.rivals,
            "outside": merged.outside + reading.outside,
            "authors": {author or "": count for author, count in merged.authors.most_common()},
            "files_written": len(self._written),
            "bytes_written": sum(self._written),
            "skipped": len(problems),
            "problems": [text.encode(errors="replace").decode() for text in problems[:_MOST_NAMED]],
            "warnings": warnings + merged.warnings + self._leaks(),
        }

    def _widening(self, connection: apsw.Connection) -> list[str]:
        earlier = connection.execute(sql("syncing.had_project"), self._key).get
        if self._share.project or not earlier:
            return []
        return [
            f"This folder was synced with the project {earlier} only, and now holds every "
            f"project; if that is a mistake, delete {self._folder / self._own}."
        ]

    def _leaks(self) -> list[str]:
        """Plain SQL and earlier versions can have stored what the guard now refuses."""
        if not (ids := self._with_credentials):
            return []
        named = ", ".join(ids[:_MOST_NAMED]) + " and more" * (len(ids) > _MOST_NAMED)
        return [
            f"The folder now holds what looks like a credential, in {named}; "
            "`forget --erase` that and sync again before the folder is shared."
        ]

    def _write_own(self, connection: apsw.Connection, rules: Rules) -> None:
        pages = {
            f"{self._own}/{stem}-{number:05}{sync_files.ENDING}": _Page(
                number, version, stem == "erased"
            )
            for stem, query in (("erased", "tombstone_pages"), ("memories", "pages"))
            for number, version in connection.execute(sql(f"syncing.{query}"), self._key)
        }
        stale = [
            name
            for name, page in pages.items()
            if name not in self._known or self._known[name].version != page.version
        ]
        for done, name in enumerate(stale):
            self._progress("Writing", done, len(stale))
            path = self._folder / name
            records = self._records(connection, pages[name])
            if size := sync_files.write(path, self._share, records):
                self._written.append(size)
                if not (rules.allow_secrets or pages[name].of_tombstones):
                    self._with_credentials += [r["id"] for r in records if _has_credential(r)]
            signature = sync_files.signature(path.lstat()) if path.exists() else ""
            self._known[name] = _Known(self._marks + signature, pages[name].version)
        # Emptied pages, a sync tool's conflict copies and what a crash left may hold erased text.
        with suppress(FileNotFoundError):
            for file in sync_files.entries(self._folder / self._own):
                name = f"{self._own}/{file.name}"
                if sync_files.ENDING in file.name and name not in pages:
                    Path(file).unlink(missing_ok=True)
                    self._known.pop(name, None)

    def _records(self, connection: apsw.Connection, page: _Page) -> list[Record]:
        bindings = {"page": page.number, "project": self._share.project}
        if page.of_tombstones:
            erased = merge_rows.tombstones(connection, "syncing.tombstone_page", bindings)
            return [{"erased": [tombstone._asdict()]} for tombstone in erased]
        return [record | LOCAL for record in merge_rows.select(connection, "page", bindings)]

    def _remember(self, before: dict[str, _Known]) -> None:
        gone = [{**self._key, "name": os.fsencode(name)} for name in before.keys() - self._known]
        new = [
            {**self._key, **known._asdict(), "name": os.fsencode(name)}
            for name, known in self._known.items() - before.items()
        ]
        with self._database.write() as connection:
            connection.executemany(sql("syncing.drop_file"), gone)
            connection.executemany(sql("syncing.note_file"), new)


def _has_credential(record: Record) -> bool:
    texts = [record.get(key) or "" for key in ("content", "intent", "source_id")]
    return bool(credentials.find(" ".join(map(str, texts))))

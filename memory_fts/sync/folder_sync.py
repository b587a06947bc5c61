"""Merges the other stores' files in a sync folder, and then updates this store's own files.

Each store writes every memory that it may share, so any one store's files are complete. A file
holds one page, which is a range of rows. A file is read only if its signature (size, times and
inode) changed, and written only if its page's version changed.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from ..core import records
from ..core.errors import InvalidInputError
from ..core.results import Progress
from ..memories.validation import Rules
from ..projects import projects
from ..storage.connections import plain_errors
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import folder_kinds, page_files
from .incoming import FolderReader
from .merge import merger, stored_copies
from .merge.erasures import Origin
from .merge.exchange import Record
from .outgoing import Outgoing, OutgoingToTeam
from .page_files import Share
from .report import Synced

_MOST_NAMED = 20
_HELD_BACK = (
    "What looks like a credential was held back, in {}; `forget --erase` it, and store the rest "
    "again without it."
)
_CLEANED = (
    "This store's earlier files were rewritten to what is fit for colleagues. git's history keeps "
    "what was committed before, as may a sync tool's old versions."
)
_UNFILTERED = (
    "{} may hold chats, earlier versions or other projects, until that store syncs here with "
    "--project. If it is no longer used, delete its folder."
)
_WITH_ERASED = (
    "Erased text stays in {} until that store syncs. If it is no longer used, delete its folder."
)


class _KnownFile(NamedTuple):
    """A file that holds nothing new for this store."""

    signature: str
    version: str | None = None  # the version of its page, if this store wrote it


class _Page(NamedTuple):
    number: int
    version: str
    of_tombstones: bool


def run(
    database: Database,
    folder: Path,
    project: str | None,
    in_git_too: bool,
    rules: Rules,
    progress: Progress | None,
) -> Synced:
    with plain_errors(folder), folder_kinds.store_name(database.path) as store:
        if project:
            folder_kinds.refuse_other_project(database, folder, project)
        folder_kinds.claim(folder, store, for_team=bool(project), in_git_too=in_git_too)
        return _Sync(database, folder, store, project, rules, progress or (lambda *_: None)).run()


class _Sync:
    def __init__(
        self, database: Database, folder: Path, store: str, project: str | None, rules: Rules,
        progress: Progress,
    ) -> None:  # fmt: skip
        self._database = database
        self._folder = folder
        self._store = store
        self._project = project
        self._rules = rules
        self._progress = progress
        self._own = f"{store}-{page_files.digest(project, 6)}" if project else store
        if (folder / self._own).is_symlink():
            raise InvalidInputError(f"{folder / self._own} is a link; remove it, and sync again.")
        self._key = {"folder": os.fsencode(folder.resolve()), "project": project}
        self._outgoing = (
            OutgoingToTeam(project, projects.team(database, project), rules.now)
            if project
            else Outgoing()
        )
        self._share = self._header()
        # The salt is added to every signature, so that a new header makes all files count as
        # changed.
        self._salt = page_files.digest(self._share, 6)
        self._known: dict[str, _KnownFile] = {}
        self._written: list[int] = []

    def _header(self) -> Share:
        if self._project:
            return Share(
                self._project, projects.marks(self._database, self._project), self._rules.author
            )
        with self._database.read() as connection:
            names = [name for (name,) in connection.execute(sql("syncing.repository_projects"))]
        marks = {name: projects.marks(self._database, name) for name in names}
        return Share(None, [], self._rules.author, marks)

    def run(self) -> Synced:
        problems: list[str] = []
        signatures = page_files.listing(self._folder, problems)
        with self._database.read() as connection:
            rows = connection.execute(sql("syncing.known_files"), self._key)
            before = {os.fsdecode(name): _KnownFile(*known) for name, *known in rows}
        self._known = {
            name: known
            for name, known in before.items()
            if known.signature == self._salt + signatures.get(name, "")
        }
        reader = FolderReader(
            self._database, self._folder, self._store, self._share, self._rules, self._outgoing,
            problems,
        )  # fmt: skip
        # This store's own changed files are merged too, because they are newer than the store after
        # a backup was recovered.
        merged = self._merge(reader, [name for name in signatures if name not in self._known])
        for name, ids in reader.taken.items():
            # Read a file again next time if it causes a warning, or if one of its memories is
            # in another project here and could be moved back.
            is_done = merged.moved.isdisjoint(ids) and name not in reader.with_erased
            if is_done and not self._may_be_private(name, reader):
                self._known[name] = _KnownFile(self._salt + signatures[name])
        self._share = self._header()  # the merge may have brought other repositories
        with self._database.long_read() as connection:
            self._write_own(connection)
        private = [name for name in signatures if self._may_be_private(name, reader)]
        for name in (*reader.renamed, *private):
            if self._is_earlier_file(name, reader):
                (self._folder / name).unlink(missing_ok=True)
        if not merged.removed:  # after an erasure, the next sync searches every file for the text
            self._save_known_files(before)
        return {
            "store": self._own,
            "project": self._project,
            "imported": merged.imported,
            "updated": merged.updated,
            "removed": merged.removed,
            "rivals": merged.rivals,
            "outside": merged.outside + reader.outside,
            "authors": {author or "": count for author, count in merged.authors.most_common()},
            "files_written": len(self._written),
            "bytes_written": sum(self._written),
            "skipped": len(problems),
            "problems": [text.encode(errors="replace").decode() for text in problems[:_MOST_NAMED]],
            "warnings": merged.warnings + reader.warnings() + self._warnings(reader, private),
        }

    def _merge(self, reader: FolderReader, names: list[str]) -> merger.Merged:
        origin = Origin.TEAM_FOLDER if self._project else Origin.OWN_FOLDER
        local_projects = {} if self._project else reader.learn_owner(names)
        merged = merger.Merged()
        with self._database.long_read(snapshot=False) as connection:
            for batches in (
                reader.batches(connection, names, local_projects, self._progress),
                *([reader.hidden_batches(connection)] if self._project else ()),
            ):
                merger.merge(
                    self._database, batches, self._rules, False, self._project, origin, merged
                )
        return merged

    def _may_be_private(self, name: str, reader: FolderReader) -> bool:
        """Tell whether a file is in a team's folder and may hold what colleagues must not see."""
        is_whole_store = name.startswith(f"{self._store}/")
        return bool(self._project) and (is_whole_store or name in reader.unfiltered)

    def _is_earlier_file(self, name: str, reader: FolderReader) -> bool:
        """Tell whether this store wrote the file for all projects, or under a former name."""
        is_renamed = name.startswith(self._store) and name in reader.renamed
        return is_renamed or name.startswith(f"{self._store}/")

    def _warnings(self, reader: FolderReader, private: list[str]) -> list[str]:
        def elsewhere(names: Iterable[str]) -> set[str]:
            left = (name for name in names if not self._is_earlier_file(name, reader))
            return {name.partition("/")[0] for name in left} - {self._own}

        found = {
            _HELD_BACK: self._outgoing.held_back,
            _UNFILTERED: elsewhere(private),
            _WITH_ERASED: elsewhere(reader.with_erased),
        }
        warnings = [text.format(_list_names(names)) for text, names in found.items() if names]
        was_cleaned = any(not elsewhere([name]) for name in private)
        return warnings + [_CLEANED] * was_cleaned

    def _write_own(self, connection: apsw.Connection) -> None:
        pages = {
            f"{self._own}/{stem}-{number:05}{page_files.ENDING}": _Page(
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
        self._outgoing.held_back.clear()
        for done, name in enumerate(stale):
            self._progress("Writing", done, len(stale))
            path, held_back = self._folder / name, len(self._outgoing.held_back)
            lines = self._lines(connection, pages[name])
            used = {
                line.get("project") or line.get("erased", [{}])[0].get("project") for line in lines
            }
            marks = {p: marks for p, marks in self._share.projects.items() if p in used}
            if size := page_files.write(path, self._share._replace(projects=marks), lines):
                self._written.append(size)
            signature = page_files.signature(path.lstat()) if path.exists() else ""
            # A page with a credential gets no version, so that every sync warns about it again.
            version = pages[name].version if held_back == len(self._outgoing.held_back) else None
            self._known[name] = _KnownFile(self._salt + signature, version)
        # Emptied pages, a sync tool's conflict copies and what a crash left may hold erased text.
        with suppress(FileNotFoundError):
            for file in page_files.entries(self._folder / self._own):
                name = f"{self._own}/{file.name}"
                if page_files.ENDING in file.name and name not in pages:
                    Path(file).unlink(missing_ok=True)
                    self._known.pop(name, None)

    def _lines(self, connection: apsw.Connection, page: _Page) -> list[Record]:
        bindings = {"page": page.number, "project": self._project}
        if page.of_tombstones:
            erased = stored_copies.tombstones(connection, "syncing.tombstone_page", bindings)
            return [{"erased": [self._outgoing.tombstone(one).record()]} for one in erased]
        stored = stored_copies.select(connection, "page", bindings)
        return list(filter(None, map(self._outgoing.line, stored)))

    def _save_known_files(self, before: dict[str, _KnownFile]) -> None:
        gone = [{**self._key, "name": os.fsencode(name)} for name in before.keys() - self._known]
        new = [
            {**self._key, **known._asdict(), "name": os.fsencode(name)}
            for name, known in self._known.items() - before.items()
        ]
        with self._database.write() as connection:
            connection.executemany(sql("syncing.drop_file"), gone)
            connection.executemany(sql("syncing.note_file"), new)


def _list_names(names: set[str]) -> str:
    listed = ", ".join(map(records.one_line, sorted(names)[:_MOST_NAMED]))
    return listed + " and more" * (len(names) > _MOST_NAMED)

"""Chooses each imported file's project by its location, and finds its earlier imports."""

import os
import re
from collections import defaultdict
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from .. import catalog
from ..core import paths, records
from ..projects import projects, repositories
from ..storage.database import Database
from ..storage.sqlfiles import sql
from .formats import claude_code, gemini
from .locations import Location, Locations
from .notes.reimport import Changes, Notes
from .notes.stored_passages import Earlier
from .row_writer import MOST_NAMED


class Default(NamedTuple):
    """An import's default project, and whether a file's location may choose another one."""

    project: str | None
    is_named: bool  # the caller has named the project for this import
    follows_folders: bool  # the store's setting is none or `auto`


class FolderProjects:
    """Finds and caches the project of each folder. With `remember=False` it writes nothing."""

    def __init__(self, database: Database, *, remember: bool) -> None:
        self.of_folder = cache(partial(projects.of_folder, database, remember=remember))
        self.of_client = cache(self._of_client)
        self.of_repository = cache(self._of_repository)

    def _of_client(self, folder: Path) -> str | None:
        """Find the project for which a client keeps its files in this folder."""
        directory = _working_directory(Path(os.path.abspath(folder)))  # noqa: PTH100 (links stay)
        return self.of_folder(directory) if directory else None

    def _of_repository(self, folder: Path) -> str | None:
        real = Path(os.path.realpath(folder))
        # A client's own files apply to every project, even if they are kept in a repository.
        if catalog.home_of(folder) or not repositories.find(real):
            return None
        return self.of_folder(real)


def _working_directory(folder: Path) -> str | None:
    """Find the working directory of the project for which a client keeps this folder."""
    for inner in (folder, *folder.parents):
        parent = inner.parent
        if inner.name == "memory" and (found := _of_transcripts(parent)):
            return found
        if parent.name == "projects" and re.match(r"-|[A-Za-z]--", inner.name):
            # Claude Code deletes old transcripts and keeps the notes.
            return _of_transcripts(inner) or _folder_named(inner.name) or inner.name
        if parent.name == "tmp" and (found := gemini.project_root(inner)):
            return found
    return None


def _of_transcripts(folder: Path) -> str | None:
    """Find where a folder's sessions began. If they differ, prefer the path that fits its name."""
    first = None
    for transcript in sorted(folder.glob("*.jsonl")):
        started_in = claude_code.started_in(transcript)
        if started_in and _dashed(started_in) == folder.name:
            return started_in
        first = first or started_in
    return first


def _dashed(path: str) -> str:
    """Return the name that Claude Code gives to its folder for a working directory."""
    return re.sub(r"[^A-Za-z0-9]", "-", path)


def _folder_named(name: str) -> str | None:
    """Find the directory that Claude Code would give this name. None unless exactly one fits."""
    found, open_folders = [], [Path("/" if name[0] == "-" else f"{name[0]}:/")]
    while open_folders:
        folder = open_folders.pop()
        spelled = _dashed(str(folder))
        if spelled == name:
            found.append(str(folder))
        elif name.startswith(spelled if folder == folder.parent else f"{spelled}-"):
            _, inside, _ = next(os.walk(folder), ("", [], []))
            open_folders += [folder / child for child in inside]
    return found[0] if len(found) == 1 else None


class ProjectChooser:
    """Chooses the project of each file and conversation in one import."""

    def __init__(
        self, database: Database, default: Default, folder: Path | None, dry_run: bool
    ) -> None:
        self.changes = Changes()
        self.folder_projects = FolderProjects(database, remember=not dry_run)
        self.locations = Locations(database.path, dry_run)
        self._read_only_projects = FolderProjects(
            database, remember=False
        )  # for files of other imports
        self._database = database
        self._checkouts = cache(partial(projects.folders, database))
        self.is_off = cache(partial(projects.is_off, database))
        self.left_out: set[str | None] = set()  # projects whose notes files were not read
        self._default = default
        self._folder = folder
        self._notes: dict[str | None, Notes] = {}
        self._conversations: dict[str | None, str | None] = {}
        self._placed: set[str] = set()
        self.holding = cache(self._holding)

    def place(self, file: Path) -> str | None:
        """Return the project for those of the file's records that name none."""
        project = self._project_of(file, self.folder_projects)
        if project and project != self._default.project:
            self._placed.add(project)
        return project

    def of_conversation(
        self, source: str | None, folder: str | None, remote: str | None
    ) -> str | None:
        """Return the project of the conversation's stored turns, or else of its first folder.

        Later folders do not count, since the agent may `cd` elsewhere.
        """
        if source not in self._conversations:
            with self._database.read() as connection:
                stored = connection.execute(sql("turns.project"), {"source": source}).get
            self._conversations[source] = records.decode(stored)
        if folder and not self._conversations[source]:
            self._conversations[source] = self.folder_projects.of_folder(folder, remote=remote)
        return self._conversations[source]

    def of_folders(self, folders: tuple[str, ...]) -> list[str | None]:
        """Find the projects of the folders that a file names, unless the caller has named one."""
        if self._default.is_named:
            return []
        found = dict.fromkeys(map(self.folder_projects.of_folder, folders))
        self._placed.update(found)
        return list(found)

    def _holding(self, file: Path | None) -> set[str | None]:
        """Find the projects that have memories from this file, unless the caller has named one."""
        if self._default.is_named or not file:
            return set()
        path = file.absolute()
        return {name for name, all_ in self._imported.items() if any(e.path == path for e in all_)}

    def _project_of(self, file: Path, folder_projects: FolderProjects) -> str | None:
        if self._default.is_named:
            return self._default.project
        own = folder_projects.of_client(file.parent)
        if not own and self._default.follows_folders:
            own = folder_projects.of_repository(file.parent)
        return own or self._default.project

    def notes(self, project: str | None) -> Notes:
        if project not in self._notes:
            earlier = partial(self._earlier, project)
            self._notes[project] = Notes(
                self._database, earlier, self._folder, self.changes, self.locations
            )
        return self._notes[project]

    def finish(self, folder: Path, is_followed: bool) -> None:
        """Hide the passages of deleted notes files. Call this once the whole folder is read."""
        # A store that is copied to a new machine goes on following the old machine's paths.
        self.locations.unplaced_may_be_foreign |= is_followed
        real = folder.resolve()
        self.locations.enter(real)
        affected = set(self._notes)
        for project, files in list(self._imported.items()):
            for path in (earlier.path for earlier in files):
                if path and Path(os.path.realpath(path)).is_relative_to(real):
                    self.locations.enter(path.parent)
                    # A folder that is gone may no longer tell which project it had.
                    affected.add(
                        self._project_of(path, self._read_only_projects)
                        if real.exists()
                        else project
                    )
        for project in affected - self.left_out:
            self.notes(project).finish()

    def _earlier(self, project: str | None) -> list[Earlier]:
        """List the project's earlier imports, and its files that were imported with no project.

        The latter would otherwise keep applying to every project. They are listed first, so that of
        two copies the one that has the project is kept.
        """
        unclaimed = [
            earlier._replace(claimed_by=project)
            for earlier in self._imported[None]
            if project and earlier.path and project == self._home_of(earlier.path.parent)
        ]
        return unclaimed + self._imported[project]

    def _home_of(self, folder: Path) -> str | None:
        return self._read_only_projects.of_client(folder) or self._read_only_projects.of_repository(
            folder
        )

    @cached_property
    def _imported(self) -> defaultdict[str | None, list[Earlier]]:
        found = defaultdict(list)
        with self._database.long_read() as connection:
            rows = list(connection.execute(sql("projects.imported_files")))
        for *texts, seqs, received_at in rows:
            project, source, place, inner = map(records.decode, texts)
            if "\0" in source or "\0" in (inner or ""):
                continue
            location = Location(place, inner) if place else None
            if paths.is_absolute(source):
                path: Path | None = Path(source)
            else:
                path = self._in_checkout(project, source) if project and received_at else None
            if location or path:
                as_of = records.read_time(received_at)
                found[project].append(Earlier(location, path, seqs, as_of=as_of))
        return found

    def _in_checkout(self, project: str, source: str) -> Path | None:
        roots = self._checkouts(project) if paths.is_inside(source) else []
        return next((root / source for root in roots if os.path.exists(root / source)), None)  # noqa: PTH110 (never raises)

    def remarks(self) -> list[str]:
        remarks = []
        if names := sorted(self._placed):
            shown = ", ".join(names[:MOST_NAMED]) + (", ..." if names[MOST_NAMED:] else "")
            remarks.append(f"Project, by where the files lie: {shown}. --project names another.")
        if count := len(self.changes.claimed):
            remarks.append(f"Memories that had no project and now get their note's: {count:,}.")
        return remarks

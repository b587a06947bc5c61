"""Finds the passages that earlier imports stored from a notes file, or from files that are gone.

A notes file belongs to its machine or repository, and only an import there can change its passages.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from ...core import paths, records, scopes, times
from ...projects import projects, repositories
from ...storage.database import Database
from ...storage.sqlfiles import sql
from ..entries import NOTE_ENDINGS
from ..locations import Location, Locations, has_synced
from ..project_for_path import ProjectChooser

_SECTION_ENDS = ":：.!?。*_"


class StoredPassage(NamedTuple):
    """A memory that an earlier import made from a notes file."""

    seq: int
    id: str
    content: str  # with its spaces squeezed
    category: str
    tags: str | None
    intent: str | None
    project: str | None
    files: str
    file_marks: str
    created_at: str
    expires_at: str | None
    active: bool
    superseded_by: str | None
    hidden_by_import: bool  # rather than by a person or an agent
    received: bool
    source_id: str
    place: str | None
    path: str | None
    section: str | None  # its title, headings and lead-in; None if imported before format 4
    may_be_foreign: bool  # it is current and has no location, so it may be another machine's

    @property
    def may_be_rule(self) -> bool:
        return scopes.NOT_STANDING not in records.read_list(self.tags)


class _ImportedFile(NamedTuple):
    """A notes file that the store has passages of."""

    location: Location | None  # None if it was imported before format 4
    path: Path | None  # its `source_id`, if that names a file of this machine
    seqs: str  # of its passages, as JSON
    received_at: str | None  # when a colleague imported it


class ByBody:
    """Finds stored passages by their own text, whatever title, headings and lead-in they have."""

    def __init__(self, memories: Iterable[StoredPassage]) -> None:
        self._by_body = defaultdict(list)
        self._without_section = []
        for memory in memories:
            if memory.section is None:
                self._without_section.append(memory)
            else:
                body = memory.content.removeprefix(records.squeeze(memory.section)).lstrip()
                self._by_body[body].append(memory)

    def find(self, body: str) -> list[StoredPassage]:
        if not body:
            return []
        endings = tuple(f"{mark} {body}" for mark in _SECTION_ENDS)
        old = [m for m in self._without_section if m.content == body or m.content.endswith(endings)]
        return self._by_body.get(body, []) + old


class StoredPassages:
    """Reads stored passages for one import. `folder` is given if it imports a whole folder."""

    def __init__(
        self, database: Database, locations: Locations, chooser: ProjectChooser, folder: Path | None
    ) -> None:
        self._database = database
        self._locations = locations
        self._chooser = chooser
        self._folder = folder
        self._files_of = cache(self._files_by_location)
        self.projects_of = cache(self._projects_of)
        # Passages from before format 4 have no location, so after a sync they may be anyone's.
        self.old_may_be_foreign = has_synced(database.path)

    def of_file(self, project: str | None, file: Path) -> list[StoredPassage]:
        """Read a file's passages, at its present location and at those it may have had before."""
        path = Path(os.path.realpath(file))
        self._locations.enter(path.parent)
        present, *others = self._locations.all_of(path)
        earlier = [memory for location in others for memory in self._read(project, location, path)]
        if not present.is_in_repository:
            # A file that git now ignores takes over only what was read from that very file.
            earlier = [memory for memory in earlier if _is_from(memory, path)]
        return self._read(project, present, path) + earlier

    def of_deleted_files(self, project: str | None) -> Iterator[tuple[StoredPassage, bool]]:
        """Yield each passage whose file is gone, and whether that was in the imported folder."""
        for location in self._files_of(project):
            path = self._locations.file_at(location)
            if not path or path.suffix.lower() not in NOTE_ENDINGS or os.path.exists(path):  # noqa: PTH110 (never raises)
                continue
            stored = [m for m in self._read(project, location, path) if not m.may_be_foreign]
            if location.is_in_repository and not repositories.last_edited(path):
                # Git has never seen the file here, so it may be new in another checkout.
                is_certain = path == self._folder or not self.old_may_be_foreign
                stored = [memory for memory in stored if is_certain and _is_from(memory, path)]
            is_in_folder = bool(self._folder and path.is_relative_to(self._folder))
            yield from ((memory, is_in_folder) for memory in stored)

    def forgotten_before_format_4(self, project: str | None, file: Path) -> set[str]:
        """Return the texts of the old passages that were forgotten in this project or this file.

        Earlier releases stored a line once, however many folders or projects it is for now.
        """
        return self._forgotten[project] | self._forgotten[file.absolute()]

    @cached_property
    def _forgotten(self) -> defaultdict[Path | str | None, set[str]]:
        """The texts of the forgotten passages without a location, by project and by file."""
        found: defaultdict[Path | str | None, set[str]] = defaultdict(set)
        with self._database.read() as connection:
            for project, files in self._imported.items():
                for file in (file for file in files if file.path and not file.location):
                    rows = connection.execute(sql("transfer.forgotten"), {"seqs": file.seqs})
                    texts = {records.squeeze(records.decode(text)) for (text,) in rows}
                    found[project] |= texts
                    found[file.path] |= texts
        return found

    def projects_in(self, folder: Path) -> set[str | None]:
        """Find the projects of the files that were imported from a folder before."""
        self._locations.enter(folder)
        found = set()
        for project, files in self._imported.items():
            for path in (file.path for file in files):
                if path and Path(os.path.realpath(path)).is_relative_to(folder):
                    self._locations.enter(path.parent)
                    # A folder that is gone may no longer tell which project it had.
                    found.add(self._chooser.of_file(path) if folder.exists() else project)
        return found

    def _projects_of(self, file: Path) -> set[str | None]:
        """Find the projects that have passages from this file."""
        path = file.absolute()
        return {name for name, files in self._imported.items() if path in (f.path for f in files)}

    def _read(self, project: str | None, location: Location, path: Path) -> list[StoredPassage]:
        """Read the passages that were stored from one location, whose file is now at `path`."""
        found = []
        # With this cache the passages share their equal strings, such as the path of their file.
        decode = lru_cache(maxsize=100, typed=True)(records.decode)
        is_unsure = self.old_may_be_foreign and location.place == self._locations.machine
        for file in self._files_of(project).get(location, ()):
            # A checkout that is behind a colleague's must not undo what they imported.
            received_at = file.received_at
            if received_at and times.to_text(repositories.last_edited(path)) <= received_at:
                continue
            may_be_foreign = is_unsure and not (file.location or received_at)
            asked = {"seqs": file.seqs, "may_be_foreign": may_be_foreign}
            with self._database.read() as connection:
                for row in connection.execute(sql("transfer.from_note"), asked):
                    memory = StoredPassage._make(map(decode, row))
                    found.append(memory._replace(content=records.squeeze(memory.content)))
        return found

    def _files_by_location(self, project: str | None) -> dict[Location, list[_ImportedFile]]:
        """Group the notes files that were imported into a project by their location.

        Files in the project's folders that were imported without a project are included, or their
        memories would keep applying everywhere. They come first in each group, so that of two
        copies of a passage the one with the project is kept.
        """
        without_project = self._imported.get(None, []) if project else []
        files = [
            f for f in without_project if f.path and self._project_of(f.path.parent) == project
        ]
        found = defaultdict(list)
        for file in files + self._imported.get(project, []):
            found[file.location or self._locations.of(file.path)].append(file)
        return found

    def _project_of(self, folder: Path) -> str | None:
        return self._chooser.of_client_folder(folder) or self._chooser.of_repository(folder)

    @cached_property
    def _imported(self) -> dict[str | None, list[_ImportedFile]]:
        """The notes files that the store has passages of, by project."""
        with self._database.long_read() as connection:
            rows = list(connection.execute(sql("projects.imported_files")))
        checkouts = cache(partial(projects.folders, self._database))
        found = defaultdict(list)
        for *texts, seqs, received_at in rows:
            project, source, place, inner = map(records.decode, texts)
            if "\0" in source or "\0" in (inner or ""):
                continue
            path = Path(source) if paths.is_absolute(source) else None
            if project and received_at and paths.is_inside(source):  # a path in the repository
                here = (root / source for root in checkouts(project))
                path = next(filter(os.path.exists, here), None)
            location = Location(place, inner) if place else None
            if location or path:
                received_at = records.read_time(received_at)
                found[project].append(_ImportedFile(location, path, seqs, received_at))
        return found


def _is_from(memory: StoredPassage, path: Path) -> bool:
    """Tell whether a passage was read from this very file, and not from another checkout's."""
    return not memory.received and Path(os.path.realpath(memory.source_id or "")) == path

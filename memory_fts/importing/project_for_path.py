"""Chooses the project of each imported file and conversation, from its folder."""

import os
import re
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from .. import catalog
from ..core import records
from ..projects import projects, repositories
from ..storage.database import Database
from ..storage.sqlfiles import sql
from .formats import claude_code, gemini


class Default(NamedTuple):
    """An import's default project, and whether a file's location may choose another one."""

    project: str | None = None
    is_named: bool = False  # the caller has named the project for this import
    follows_folders: bool = False  # the store's setting is none or `auto`


class ProjectChooser:
    """Finds and caches the projects for one import. With `remember=False` it writes nothing."""

    def __init__(self, database: Database, default: Default, *, remember: bool) -> None:
        self._database = database
        self._default = default
        self._conversations: dict[str | None, str | None] = {}
        self.of_working_folder = cache(partial(projects.of_folder, database, remember=remember))
        self.of_client_folder = cache(self._of_client_folder)
        self.of_repository = cache(self._of_repository)

    def of_file(self, file: Path | None) -> str | None:
        """Return the project for a file's records that name none. `file` is None for a pipe."""
        if self._default.is_named or not file:
            return self._default.project
        project = self.of_client_folder(file.parent)
        if not project and self._default.follows_folders:
            project = self.of_repository(file.parent)
        return project or self._default.project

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
            self._conversations[source] = self.of_working_folder(folder, remote=remote)
        return self._conversations[source]

    def _of_client_folder(self, folder: Path) -> str | None:
        """Return the project that a client's folder of notes or transcripts belongs to."""
        directory = _working_directory(Path(os.path.abspath(folder)))  # noqa: PTH100 (links stay)
        return self.of_working_folder(directory) if directory else None

    def _of_repository(self, folder: Path) -> str | None:
        real = Path(os.path.realpath(folder))
        # A client's own files apply to every project, even if they are kept in a repository.
        if catalog.home_of(folder) or not repositories.find(real):
            return None
        return self.of_working_folder(real)


def _working_directory(folder: Path) -> str | None:
    """Find the working directory that a folder such as `~/.claude/projects/X` belongs to."""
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
    """Find the working directory in which the Claude Code sessions in `folder` began.

    If they began in several, prefer the one that `folder` is named after.
    """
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
    """Find the working directory behind a Claude Code folder name such as `-home-me-app`.

    The name is ambiguous, so the disk is searched. Return None unless exactly one directory fits.
    """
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

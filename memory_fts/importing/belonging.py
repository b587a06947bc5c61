"""Which project a file belongs to by the place where it lies."""

import os
import re
from functools import cache, partial
from pathlib import Path

from .. import catalog
from ..projects import projects, repositories
from ..storage.database import Database
from .formats import claude_code, gemini


class Belonging:
    """The projects of folders, each worked out once. `remember=False` writes nothing."""

    def __init__(self, database: Database, *, remember: bool) -> None:
        self.of_folder = cache(partial(projects.of_folder, database, remember=remember))
        self.of_client = cache(self._of_client)
        self.of_repository = cache(self._of_repository)

    def _of_client(self, folder: Path) -> str | None:
        """The project for which a client keeps its files in this folder."""
        worked_in = _worked_in(Path(os.path.abspath(folder)))  # noqa: PTH100 (links stay)
        return self.of_folder(worked_in) if worked_in else None

    def _of_repository(self, folder: Path) -> str | None:
        real = Path(os.path.realpath(folder))
        # A client's own files apply to every project, even if they are kept in a repository.
        if catalog.home_of(folder) or not repositories.find(real):
            return None
        return self.of_folder(real)


def _worked_in(folder: Path) -> str | None:
    """Where the client worked, if this is in the folder that it keeps for one project."""
    for inner in (folder, *folder.parents):
        parent = inner.parent
        if inner.name == "memory" and (found := _of_transcripts(parent)):
            return found
        if parent.name == "projects" and re.match(r"-|[A-Za-z]--", inner.name):
            # Claude Code deletes old transcripts and keeps the notes.
            return _of_transcripts(inner) or _spelled_by(inner.name) or inner.name
        if parent.name == "tmp" and (found := gemini.project_root(inner)):
            return found
    return None


def _of_transcripts(folder: Path) -> str | None:
    """Where the sessions began. If they differ, prefer the path that fits the folder's name."""
    first = None
    for transcript in sorted(folder.glob("*.jsonl")):
        started_in = claude_code.started_in(transcript)
        if started_in and _dashed(started_in) == folder.name:
            return started_in
        first = first or started_in
    return first


def _dashed(path: str) -> str:
    """As Claude Code names its folder for a path."""
    return re.sub(r"[^A-Za-z0-9]", "-", path)


def _spelled_by(name: str) -> str | None:
    """The one folder of this machine that Claude Code would give this name."""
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

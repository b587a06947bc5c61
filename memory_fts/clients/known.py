"""Finds a client's notes files and transcripts: which to import, and which it loads itself."""

import glob
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .. import catalog
from ..catalog import Client
from ..core.errors import InvalidInputError
from ..core.records import counted
from ..core.results import PRIVATE_TEXT, PROJECT_IS_OFF, ImportReport, Progress
from ..hooks.agent import Agent
from ..memories.filters import ends_in
from ..projects import repositories, worktrees
from ..store import MemoryStore, responder_for
from . import jsonc

_MOST_BYTES = 100_000
_MENTION = re.compile(r"(?<!\S)@((?:[\w.~-]*/)*[\w.-]+\.md)\b")


class Known(NamedTuple):
    """The notes files and transcripts that were found, and the folders that hold them."""

    folders: list[Path]
    notes: list[Path]
    transcripts: list[Path]

    def __str__(self) -> str:
        counts = {"note": len(self.notes), "transcript": len(self.transcripts)}
        parts = [counted(n, name) for name, n in counts.items() if n]
        return f"{' and '.join(parts)} in {' and '.join(map(str, self.folders))}"


def find(client: str) -> Known | None:
    """List a client's notes files and transcripts, and its instruction files in this repository.

    :param client: As in `installing.install`.
    """
    record, root = catalog.named(client), _current_worktree()
    notes, transcripts = _in_client_folder(record)
    folders = [record.history.home()] if record.history and notes else []
    folders += [record.history.folder()] if record.history and transcripts else []
    folders = list(dict.fromkeys(folders))
    for folder, _ in _moved_notes(record, root):
        if moved := _notes_files([folder]):
            notes, folders = notes + moved, [*folders, folder]
    if root and (own := _in_repository(record, root)):
        notes, folders = notes + own, [*folders, root]
    return Known(folders, list(dict.fromkeys(notes)), transcripts) if folders else None


def _current_worktree() -> Path | None:
    """Find the work tree that the command runs in, unless it is a home folder of dotfiles."""
    root = repositories.worktree(worktrees.working_folder())
    return None if root == Path.home().resolve() else root


def _notes_files(places: list[Path]) -> list[Path]:
    found = (file for p in places for file in (sorted(p.rglob("*.md")) if p.is_dir() else [p]))
    return [file for file in found if file.is_file()]


def _in_client_folder(client: Client) -> tuple[list[Path], list[Path]]:
    """List the notes and the transcripts in the client's own folder."""
    if not (history := client.history):
        return [], []
    folder = history.folder()
    places = [place for pattern in history.notes for place in sorted(history.home().glob(pattern))]
    transcripts = (file for pattern in history.transcripts for file in folder.glob(pattern))
    return _notes_files(places), [file for file in transcripts if file.is_file()]


def _in_repository(client: Client, root: Path) -> list[Path]:
    """List the client's instruction files at any depth. A link that leads out is not followed."""
    patterns = tuple(filter(None, (*client.loads, client.loads_otherwise)))
    # Git does not list the files that it ignores, such as CLAUDE.local.md.
    files = [file for pattern in patterns for file in sorted(root.glob(pattern))]
    files += [
        root / name for name in repositories.listed_files(root) or () if ends_in(name, patterns)
    ]
    real = dict.fromkeys(Path(os.path.realpath(file)) for file in files)
    return [file for file in real if file.is_relative_to(root.resolve()) and file.is_file()]


def bring_in(store: MemoryStore, client: str, progress: Progress | None = None) -> list[str]:
    """Import what `find` lists, follow it where possible, and return messages for the user.

    :param store: Opened with the project `*`, so that the client's general notes get none.
    :param client: As in `installing.install`.
    :param progress: As in `MemoryStore.import_file`.
    """
    record, root = catalog.named(client), _current_worktree()
    history = record.history
    own = _in_repository(record, root) if root else []  # These belong to the current project.
    if not (history or own):
        return [f"{record.title} keeps no notes or transcripts that can be imported."]
    reports, said, sources = [], [], []

    def take(path: Path, **choices: Any) -> None:
        try:
            reports.append(store.import_file(path, skip_invalid=True, progress=progress, **choices))
        except (InvalidInputError, OSError) as error:
            said.append(f"Skipped: {error}")

    if history:
        folder, (notes, transcripts) = history.folder(), _in_client_folder(record)
        sources = [f"{place}{os.sep}" for place in dict.fromkeys([folder, history.home()])]
        sources.append(f"{client}:")
        if history.is_followed:
            try:
                reports += store.follow([f"{glob.escape(str(folder))}/{p}" for p in history.notes])
            except (InvalidInputError, OSError) as error:
                said.append(f"Skipped: {error}")
        else:
            for note in notes:
                take(note)
        for top in sorted({file.relative_to(folder).parts[0] for file in transcripts}):
            take(folder / top, format=client)
        reports += store.follow_transcripts(folder)

    # These notes files are outside the client's folder, so they are imported but not followed.
    general: list[Path] = []
    for moved, is_projects in _moved_notes(record, root):
        if _notes_files([moved]):
            (own if is_projects else general).append(moved)
    project = store.project_of(root) if root and own else None
    if project and responder_for(store, Agent(local_folder=root), project).is_off:
        own = []
        said.append(f"The notes of {project} were left out, since the project is off.")
    for path in (*own, *general):
        take(path, format="markdown", project=project if path in own else None)
        sources.append(str(path))
    said += _import_summary(reports, sources, store)
    if history and history.is_followed:
        said.append(
            f"{record.title}'s notes are read again whenever a session of any client starts; "
            "--no-import stops that."
        )
    if own or general:
        said.append("Notes outside the client's folder were read once; --import reads them again.")
    if history:
        said.append("New transcripts are imported in the background; --no-import stops that.")
    return said


def _import_summary(
    reports: list[ImportReport], sources: list[str], store: MemoryStore
) -> list[str]:
    said = [f"Skipped {problem}" for report in reports for problem in report["problems"]]
    imported = sum(report["imported"] for report in reports)
    counts = {
        "already stored": sum(report["duplicates"] for report in reports),
        "invalid": sum(report["invalid"] for report in reports),
        "turns and notes with a credential removed": sum(report["redacted"] for report in reports),
    }
    for kind in (PRIVATE_TEXT, PROJECT_IS_OFF):
        counts[f"left out {kind}"] = sum(report["skipped_kinds"].get(kind, 0) for report in reports)
    more = "".join(f"; {name}: {count:,}" for name, count in counts.items() if count)
    said.append(f"Imported {imported:,}{more}.")
    if ignored := sorted({name for report in reports for name in report["ignored_fields"]}):
        said.append(f"Ignored: {', '.join(ignored)}.")
    if imported:
        said.append(f"To undo it: {source_command('forget', sources, store.path)}")
    return said


def source_command(verb: str, sources: list[str], database: Path) -> str:
    """Return the command line that forgets or restores these sources."""
    words = ["memory-fts", verb, *(word for s in sources for word in ("--source", s))]
    return shell_line([*words, "--db", str(database)])


def shell_line(words: list[str]) -> str:
    """Quote a command for this system's shell."""
    import subprocess  # This module would slow the start of every hook.

    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def loaded_files(client: Client, folder: Path | None) -> tuple[str, ...]:
    """List patterns for the instruction files that a client loads by itself in this folder.

    A bare name such as CLAUDE.md matches in every folder, so it is kept only for a client that
    loads nested files, or that runs on another machine, where `folder` is None.
    """
    if not folder:
        return client.loads
    root = repositories.worktree(folder) or folder
    below = [] if client.loads_nested else [folder, *folder.parents]
    folders = {root, *(inner for inner in below if inner.is_relative_to(root))}
    files = [
        file for inner in sorted(folders) for file in _loaded_from(client, inner, is_projects=True)
    ]
    files += (
        _loaded_from(client, client.history.home(), is_projects=False) if client.history else []
    )
    if client.follows_mentions:
        files += [mentioned for file in files for mentioned in _mentioned(file)]
    files += [notes / "MEMORY.md" for notes, _ in _moved_notes(client, root)[-1:]]
    # A CLAUDE.md is often only a link to AGENTS.md.
    found = (name for f in filter(os.path.isfile, files) for name in (str(f), os.path.realpath(f)))
    patterns = (pattern for pattern in client.loads if client.loads_nested or "/" in pattern)
    return (*patterns, *map(glob.escape, dict.fromkeys(found)))


def _loaded_from(client: Client, folder: Path, *, is_projects: bool) -> list[Path]:
    """List the files that the client takes from one folder."""
    files = list(filter(os.path.isfile, (folder / name for name in client.loads)))
    if is_projects and client.loads_otherwise and folder / client.loads[0] not in files:
        files.append(folder / client.loads_otherwise)
    return files[:1] if client.loads_only_first else files


def _mentioned(file: Path) -> list[Path]:
    """List the files that this one names as @path."""
    with suppress(OSError, RuntimeError), file.open("rb") as opened:
        names = _MENTION.findall(opened.read(_MOST_BYTES).decode(errors="replace"))
        return [file.parent / Path(name).expanduser() for name in names]
    return []


def _moved_notes(client: Client, root: Path | None) -> list[tuple[Path, bool]]:
    """List the folders that the client's settings name for its notes files. The last one applies.

    Each folder comes with a flag that tells whether the project's own settings name it.
    """
    if not (client.history and client.history.folder_key):
        return []
    home = client.history.folder()
    # A checked-in file of settings is not read, since it could name any folder of the user's.
    settings = [(home / "settings.json", False)]
    settings += [(root / ".claude/settings.local.json", True)] if root else []
    found = []
    for file, is_projects in settings:
        with suppress(OSError, ValueError, RuntimeError):
            values = jsonc.loads(file.read_text("utf-8-sig"))
            named = values.get(client.history.folder_key) if isinstance(values, dict) else None
            if isinstance(named, str) and (notes := Path(named).expanduser()).is_absolute():
                found.append((notes, is_projects))
    return found

"""Finds the notes files and transcripts that a client has written, and imports them."""

import glob
import os
from pathlib import Path
from typing import Any, NamedTuple

from .. import catalog
from ..catalog import Client
from ..core.errors import InvalidInputError
from ..core.records import counted
from ..core.results import PRIVATE_TEXT, PROJECT_IS_OFF, ImportReport, Progress
from ..hooks.agent import Agent
from ..memories.filters import ends_in
from ..projects import programs, repositories, worktrees
from ..store import MemoryStore, responder_for
from . import loaded_files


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
    spec, root = catalog.named(client), _current_worktree()
    notes, transcripts = _in_client_folder(spec)
    folders = [spec.history.home()] if spec.history and notes else []
    folders += [spec.history.folder()] if spec.history and transcripts else []
    folders = list(dict.fromkeys(folders))
    for folder, _ in loaded_files.moved_notes(spec, root):
        if moved := _notes_files([folder]):
            notes, folders = notes + moved, [*folders, folder]
    if root and (own := _in_repository(spec, root)):
        notes, folders = notes + own, [*folders, root]
    return Known(folders, list(dict.fromkeys(notes)), transcripts) if folders else None


def _current_worktree() -> Path | None:
    """Return the root of the current git work tree, or None if there is none.

    The home folder does not count, since some people keep their dotfiles in a repository there.
    """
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
    """List the client's instruction files in a work tree, except links that lead outside it."""
    patterns = tuple(filter(None, (*client.loads, client.loads_otherwise)))
    # Git does not list the files that it ignores, such as CLAUDE.local.md.
    files = [file for pattern in patterns for file in sorted(root.glob(pattern))]
    files += [
        root / name for name in repositories.listed_files(root) or () if ends_in(name, patterns)
    ]
    real = dict.fromkeys(Path(os.path.realpath(file)) for file in files)
    return [file for file in real if file.is_relative_to(root.resolve()) and file.is_file()]


def bring_in(store: MemoryStore, client: str, progress: Progress | None = None) -> list[str]:
    """Import a client's notes files and transcripts, and return messages for the user.

    Where possible they are also followed, which means that later changes are imported too.

    :param store: Opened with the project `*`, so that general notes belong to no project.
    :param client: As in `installing.install`.
    :param progress: As in `MemoryStore.import_file`.
    """
    spec, root = catalog.named(client), _current_worktree()
    history = spec.history
    own = _in_repository(spec, root) if root else []  # These belong to the current project.
    if not (history or own):
        return [f"{spec.title} keeps no notes or transcripts that can be imported."]
    reports, messages, sources = [], [], []

    def import_from(path: Path, **choices: Any) -> None:
        try:
            reports.append(store.import_file(path, skip_invalid=True, progress=progress, **choices))
        except (InvalidInputError, OSError) as error:
            messages.append(f"Skipped: {error}")

    if history:
        folder, (notes, transcripts) = history.folder(), _in_client_folder(spec)
        sources = [f"{place}{os.sep}" for place in dict.fromkeys([folder, history.home()])]
        sources.append(f"{client}:")
        if history.is_followed:
            try:
                reports += store.follow([f"{glob.escape(str(folder))}/{p}" for p in history.notes])
            except (InvalidInputError, OSError) as error:
                messages.append(f"Skipped: {error}")
        else:
            for note in notes:
                import_from(note)
        for top in sorted({file.relative_to(folder).parts[0] for file in transcripts}):
            import_from(folder / top, format=client)
        reports += store.follow_transcripts(folder)

    # These notes files are outside the client's folder, so they are imported but not followed.
    general: list[Path] = []
    for moved, is_for_project in loaded_files.moved_notes(spec, root):
        if _notes_files([moved]):
            (own if is_for_project else general).append(moved)
    project = store.project_of(root) if root and own else None
    if project and responder_for(store, Agent(local_folder=root), project).is_off:
        own = []
        messages.append(f"The notes of {project} were left out, since the project is off.")
    for path in (*own, *general):
        import_from(path, format="markdown", project=project if path in own else None)
        sources.append(str(path))
    messages += _import_summary(reports, sources, store)
    if history and history.is_followed:
        messages.append(
            f"{spec.title}'s notes are read again whenever a session of any client starts; "
            "--no-import stops that."
        )
    if own or general:
        messages.append(
            "Notes outside the client's folder were read once; --import reads them again."
        )
    if history:
        messages.append("New transcripts are imported in the background; --no-import stops that.")
    return messages


def _import_summary(
    reports: list[ImportReport], sources: list[str], store: MemoryStore
) -> list[str]:
    """Return messages that say what was imported and skipped, and how to undo the import."""
    messages = [f"Skipped {problem}" for report in reports for problem in report["problems"]]
    imported = sum(report["imported"] for report in reports)
    counts = {
        "already stored": sum(report["duplicates"] for report in reports),
        "invalid": sum(report["invalid"] for report in reports),
        "turns and notes with a credential removed": sum(report["redacted"] for report in reports),
    }
    for kind in (PRIVATE_TEXT, PROJECT_IS_OFF):
        counts[f"left out {kind}"] = sum(report["skipped_kinds"].get(kind, 0) for report in reports)
    more = "".join(f"; {name}: {count:,}" for name, count in counts.items() if count)
    messages.append(f"Imported {imported:,}{more}.")
    if ignored := sorted({name for report in reports for name in report["ignored_fields"]}):
        messages.append(f"Ignored: {', '.join(ignored)}.")
    if imported:
        messages.append(f"To undo it: {forget_command(sources, store.path)}")
    return messages


def forget_command(sources: list[str], database: Path) -> str:
    """Return the command line that undoes an import by forgetting its sources."""
    options = (word for source in sources for word in ("--source", source))
    return programs.shell_line(["memory-fts", "forget", *options, "--db", str(database)])

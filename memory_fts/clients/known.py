"""What a client knows already: finds its own notes and transcripts, and imports them."""

import glob
import os
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from .. import catalog
from ..model.errors import InvalidInputError
from ..model.imports import PRIVATE_TEXT, PROJECT_IS_OFF, ImportReport
from ..model.results import Progress
from ..store import MemoryStore


class Known(NamedTuple):
    folder: Path
    notes: list[Path]
    transcripts: list[Path]

    def __str__(self) -> str:
        counts = {"note": len(self.notes), "transcript": len(self.transcripts)}
        parts = [f"{n:,} {name}{'s' * (n > 1)}" for name, n in counts.items() if n]
        return f"{' and '.join(parts)} in {self.folder}"


def find(client: str) -> Known | None:
    """A client's own notes and transcripts, if it has any. No file is read.

    :param client: As in `installing.install`.
    """
    if not (keeps := catalog.named(client).keeps):
        return None
    folder = keeps.folder()
    places = [place for pattern in keeps.notes for place in sorted(folder.glob(pattern))]
    notes = [file for p in places for file in (p.rglob("*.md") if p.is_dir() else [p])]
    transcripts = [file for pattern in keeps.transcripts for file in folder.glob(pattern)]
    found = Known(folder, *([f for f in each if f.is_file()] for each in (notes, transcripts)))
    return found if found.notes or found.transcripts else None


def bring_in(store: MemoryStore, client: str, progress: Progress | None = None) -> list[str]:
    """Import them, and follow Claude Code's notes from now on. Returns what to tell the user.

    :param store: Opened with the project `*`, so that the client's general notes get none.
    :param client: As in `installing.install`.
    :param progress: As in `MemoryStore.import_file`.
    """
    record, found = catalog.named(client), find(client)
    if not (keeps := record.keeps):
        return [f"{record.title} keeps no notes or transcripts that can be imported."]
    folder, reports, said = keeps.folder(), [], []

    def take(path: Path, **choices: object) -> None:
        try:
            reports.append(store.import_file(path, skip_invalid=True, progress=progress, **choices))  # type: ignore[arg-type]
        except (InvalidInputError, OSError) as error:
            said.append(f"Skipped: {error}")

    if keeps.is_followed:
        try:
            reports += store.follow([f"{glob.escape(str(folder))}/{p}" for p in keeps.notes])
        except (InvalidInputError, OSError) as error:
            said.append(f"Skipped: {error}")
    else:
        for note in found.notes if found else ():
            take(note)
    tops = {file.relative_to(folder).parts[0] for file in found.transcripts} if found else ()
    for top in sorted(tops):
        take(folder / top, format=client)
    if keeps.transcripts:
        reports += store.follow_transcripts(folder)
    said += _outcome(reports, [os.path.join(folder, ""), f"{client}:"], store)  # noqa: PTH118 (keeps the slash)
    if keeps.is_followed:
        said.append(
            f"{record.title}'s notes are read again whenever a session of any client starts; "
            "--no-import stops that."
        )
    if keeps.transcripts:
        said.append("New transcripts are imported in the background; --no-import stops that.")
    return said


def _outcome(reports: list[ImportReport], sources: list[str], store: MemoryStore) -> list[str]:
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
    if imported:
        said.append(f"To undo it: {source_command('forget', sources, store.path)}")
    return said


def source_command(verb: str, sources: list[str], database: Path) -> str:
    """The command line that forgets or restores these sources."""
    words = ["memory-fts", verb, *(word for s in sources for word in ("--source", s))]
    words += ["--db", str(database)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

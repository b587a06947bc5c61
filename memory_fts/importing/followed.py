"""Imports followed notes files and transcripts again when they change.

Each path has a stamp, a value that changes with its files, so that unchanged ones are not read.
A session's start imports notes files itself. Transcripts can take long, so it launches a process
for them and does not wait.
"""

import fnmatch
import glob
import hashlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import apsw

from .. import catalog
from ..core.errors import BusyError, InvalidInputError, MemoryFtsError
from ..core.results import PROJECT_IS_OFF, ImportReport
from ..memories.validation import Rules
from ..projects import projects
from ..projects.repositories import storable
from ..storage import connections, hook_log
from ..storage.database import Database
from ..storage.sqlfiles import sql
from .formats import other_databases
from .locations import machine_name

_SECONDS = 3  # the time allowed for notes at a session's start; the rest waits for the next start
_MOST_BYTES = 1_000_000  # for one folder of notes, since more cannot be read in that time
_MOST_CHECKED = 200  # transcripts at a session's start; the launched process checks the rest
_ENDINGS = (".jsonl", ".json", ".jsonl.zst")
_SKIPPED_FOLDERS = {"subagents", ".git", "node_modules"}

_Stats = list[tuple[str, int, int]]  # each file's path, size and modification time


def unfollow(database: Database, folder: Path) -> None:
    """Stop following the notes files and transcripts in a folder."""
    name = os.path.join(storable(os.path.abspath(folder)), "")  # noqa: PTH100, PTH118 (keeps links and the slash)
    asked = {"folder": name, "escaped": glob.escape(name), "separator": os.sep}
    with database.write() as connection:
        connection.execute(sql("sources.unfollow_folder"), asked)


def _saved(database: Database, kind: str) -> dict[str, str | None]:
    """Read the rows of one `kind` from the list of followed paths, the longest path first.

    A file maps to the value by which its changes are detected, and a folder of transcripts maps to
    its project.
    """
    with database.read() as connection:
        return dict(connection.execute(sql("sources.followed"), {"kind": kind}))


def _save(database: Database, kind: str, stamps: Mapping[Any, str | None]) -> None:
    with database.write() as connection:
        _write(connection, kind, stamps)


def _write(connection: apsw.Connection, kind: str, stamps: Mapping[Any, str | None]) -> None:
    rows = [(kind, storable(str(path)), stamp) for path, stamp in stamps.items()]
    connection.executemany(sql("sources.follow"), rows)


def _import(
    database: Database, path: Path, rules: Rules, project: str | None, **choices: Any
) -> ImportReport:
    """Import a followed path, skipping its invalid records.

    `project` is the project that its memories go into, or "" for none. If it is None, each file's
    location or each conversation's folder decides.
    """
    from . import pipeline, project_for_path, readers  # slow to load, and seldom needed

    default = project_for_path.Default(project or None, is_named=project is not None)
    rules.project, rules.with_private_text = default.project, 0  # reset after the last import
    followed = readers.Choices(is_followed=True, **choices)
    options = pipeline.Options(followed, default=default, skip_invalid=True)
    return pipeline.run(database, path, rules, options)


# Notes files


def follow_notes(database: Database, patterns: list[str], rules: Rules) -> list[ImportReport]:
    """Add these patterns to the followed ones and import them. An empty list stops following."""
    with database.write() as connection:
        if not patterns:
            connection.execute(sql("sources.unfollow"))
        connection.execute(sql("sources.take_in"), {"source": ""})
        _write(connection, "pattern", dict.fromkeys(patterns))
    changed = _changed_notes(database)
    return [_import_notes(database, path, stats, rules) for path, stats in changed.items()]


def import_changed_notes(database: Database, rules: Rules) -> list[ImportReport]:
    """Import the followed notes files that have changed, for as long as a session can wait.

    A failure is only logged for `doctor`, and the next start tries again.
    """
    reports: list[ImportReport] = []
    try:
        if database.read_only or not (changed := _changed_notes(database)):
            return reports
    except OSError as error:
        hook_log.record(database.path, f"The followed notes: {error}")
        return reports
    from .project_for_path import Default, ProjectChooser

    chooser = ProjectChooser(database, Default(), remember=False)
    with _time_limit():
        for path, stats in changed.items():
            try:
                with database.write_if_free():  # do not queue behind another writer
                    pass
                if projects.is_off(database, chooser.of_client_folder(path), None):
                    continue
                if sum(size for _, size, _ in stats) > _MOST_BYTES:
                    raise InvalidInputError("they are too large for a hook; use `import`.")
                reports.append(_import_notes(database, path, stats, rules))
                if problems := reports[-1]["problems"]:
                    raise InvalidInputError(f"skipped {problems[0]}")
            except BusyError:
                break
            except (MemoryFtsError, OSError) as error:
                hook_log.record(database.path, f"The notes in {path}: {error}")
            if connections.is_cancelled():
                break
    return reports


@contextmanager
def _time_limit() -> Iterator[None]:
    """Cancel the block's database work after `_SECONDS`, so a session's start is not held up."""
    is_late = threading.Event()
    timer = threading.Timer(_SECONDS, is_late.set)
    timer.daemon = True
    timer.start()
    try:
        with connections.cancellable(is_late):
            yield
    finally:
        timer.cancel()


def _changed_notes(database: Database) -> dict[Path, _Stats]:
    """Find the followed files and folders that are new, changed or deleted."""
    stamps, left_out = _saved(database, "read"), tuple(_saved(database, "left_out"))
    patterns = _saved(database, "pattern")
    names = sorted({name for pattern in patterns for name in glob.glob(pattern)})  # noqa: PTH207 (absolute)
    # Deleted paths come last, so that a file which has moved is first found in its new place.
    deleted = sorted(name for name in stamps if not os.path.lexists(name))
    changed = {}
    for name in names + deleted:
        if not f"{name}{os.sep}".startswith(left_out):
            path, stats = Path(name), sorted(_stats(Path(name)))
            if name in deleted or _notes_stamp(database, path, stats) != stamps.get(name):
                changed[path] = stats
    return changed


def _stats(path: Path) -> Iterator[tuple[str, int, int]]:
    for file in path.rglob("*.md") if path.is_dir() else [path]:
        try:
            status = file.stat()
        except OSError:  # a broken link, or a file that was just deleted
            continue
        yield str(file), status.st_size, status.st_mtime_ns


def _notes_stamp(database: Database, path: Path, stats: _Stats) -> str:
    """Return a fingerprint of a followed path, which differs when it needs importing again.

    That is when its notes files change, or when a sync hides memories imported from them.
    """
    machine, name = machine_name(database.path, create=False), storable(str(path))
    span = {"path": name, "inside": name + os.sep, "beyond": name + chr(ord(os.sep) + 1)}
    with database.read() as connection:
        passages = connection.execute(sql("sources.held"), span | {"machine": machine}).get
    files = hashlib.blake2b(ascii(stats).encode(), digest_size=12).hexdigest()
    return f"{files} {machine} {passages}"


def _import_notes(database: Database, path: Path, stats: _Stats, rules: Rules) -> ImportReport:
    left_out = tuple(_saved(database, "left_out"))
    report = _import(database, path, rules, None, format="markdown", left_out=left_out)
    if PROJECT_IS_OFF in report["skipped_kinds"]:
        return report  # the files get no stamp, so they are imported once the project is on
    if os.path.lexists(path):
        _save(database, "read", {path: _notes_stamp(database, path, stats)})
    else:
        with database.write() as connection:
            connection.execute(sql("sources.forget_read"), {"path": storable(str(path))})
    return report


# Transcripts


def candidates(folder: Path) -> Iterator[Path]:
    """List the files under a folder that may be transcripts, and OpenCode's sessions."""
    if folder.match(other_databases.OPENCODE_NAME):
        yield from other_databases.sessions_in(folder)
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - _SKIPPED_FOLDERS)
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(_ENDINGS))
        for name in fnmatch.filter(sorted(names), other_databases.OPENCODE_NAME):
            yield from other_databases.sessions_in(Path(parent, name))


def folders_in(given: object, format: str | None = None) -> dict[Path, str]:
    """Find the transcript folders that an import of `given` covers, each with its client's name."""
    if not isinstance(given, Path) or (
        given.exists() and not given.is_dir() and not given.match(other_databases.OPENCODE_NAME)
    ):
        return {}
    path, found = Path(os.path.abspath(given)), {}  # noqa: PTH100 (keeps links)
    for name, client in catalog.CLIENTS.items():
        if not client.history or format not in (None, name):
            continue
        for pattern in client.history.transcripts:
            top = client.history.folder() / pattern.partition("/")[0]
            if path == client.history.folder():
                found[top] = name
            elif path.resolve().is_relative_to(top.resolve()):
                found[path] = name
    return found


def follow_transcripts(database: Database, folder: Path) -> None:
    """Register a client's transcript folder for automatic import, without importing it now."""
    if not (folders := folders_in(folder)):
        raise InvalidInputError(f"{folder} is not where a client keeps its transcripts.")
    _save(database, "transcript_folder", dict.fromkeys(folders))


@contextmanager
def following(database: Database, folders: dict[Path, str], project: str | None) -> Iterator[None]:
    """Wrap an import, and if it succeeds, follow these transcript folders from then on.

    `project` is the project that their turns go into, or "" for none. If it is None, each
    conversation's folder decides.
    """
    stamps = {file: _transcript_stamp(file) for folder in folders for file in candidates(folder)}
    yield
    if folders:
        with database.write() as connection:
            _write(connection, "transcript", stamps)
            _write(connection, "transcript_folder", dict.fromkeys(folders, project))
            clients = [{"source": f"{client}:"} for client in folders.values()]
            connection.executemany(sql("sources.take_in_client"), clients)


def launch_if_changed(database: Database) -> None:
    """Start `memory-fts follow` in a process of its own, unless no transcript has changed."""
    files = enumerate(_transcripts(database))
    if not database.read_only and any(n >= _MOST_CHECKED or new for n, (_, _, new) in files):
        launch(database)


def launch(database: Database, *options: str) -> None:
    """Start `memory-fts follow` with these options, and do not wait for it."""
    # -P keeps Python from importing modules out of the folder that the session works in.
    command = [sys.executable, "-P", "-m", "memory_fts", "follow", "--db", str(database.path)]
    process = subprocess.Popen(
        [*command, *options],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    # Waiting reaps the process, which would otherwise stay a zombie in a long-running server.
    threading.Thread(target=process.wait, daemon=True).start()


def import_changed_transcripts(database: Database, rules: Rules) -> list[ImportReport]:
    """Import each changed transcript. One that cannot be read is left for `doctor` to report."""
    from .formats.detection import client_of
    from .text_files import UTF8, Source

    reports = []
    choices: dict[str, Any] = {"encoding": UTF8, "shared": {}}
    for file, project, stamp in _transcripts(database):
        if not stamp:
            continue
        choices["left_out"] = tuple(_saved(database, "sessions_left_out"))
        try:
            if client := client_of(Source(file, "", UTF8)):
                reports.append(_import(database, file, rules, project, format=client, **choices))
        except (OSError, InvalidInputError) as error:
            hook_log.record(database.path, f"The transcript {file}: {error}")
            if isinstance(error, OSError):  # that may be temporary, so the next run tries again
                continue
        _save(database, "transcript", {file: stamp})
    return reports


def _transcripts(database: Database) -> Iterator[tuple[Path, str | None, str | None]]:
    """Yield each followed transcript's path, project and fingerprint (None if it is unchanged)."""
    for folder, project in _saved(database, "transcript_folder").items():
        for file in candidates(Path(folder)):
            with database.read() as connection:
                saved = connection.execute(sql("sources.transcript_stamp"), [storable(str(file))])
                old = saved.get
            new = _transcript_stamp(file)
            yield file, project, None if new == old else new


def _transcript_stamp(file: Path) -> str | None:
    try:
        return other_databases.changed(file)[1]
    except (OSError, InvalidInputError):  # a broken link, or a transcript that was just deleted
        return None

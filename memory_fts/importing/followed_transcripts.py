"""Imports the new and grown transcripts in the clients' folders that were imported before.

That can take long, so a session's start only launches a process for it and does not wait.
"""

import fnmatch
import glob
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import catalog
from ..core.errors import InvalidInputError
from ..core.results import ImportReport
from ..memories.validation import Rules
from ..projects.repositories import storable
from ..storage import hook_log
from ..storage.database import Database
from ..storage.sqlfiles import sql
from .formats import other_databases

_ENDINGS = (".jsonl", ".json", ".jsonl.zst")
_SKIPPED_FOLDERS = {"subagents", ".git", "node_modules"}
_MOST_CHECKED = 200  # files at a session's start; the launched process checks the rest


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
    """Find the clients' transcript folders that contain `given` or lie in it, by client."""
    if not isinstance(given, Path) or (
        given.exists() and not given.is_dir() and not given.match(other_databases.OPENCODE_NAME)
    ):
        return {}
    path, found = Path(os.path.abspath(given)), {}  # noqa: PTH100 (keeps links)
    for name, client in catalog.CLIENTS.items():
        if not client.keeps or format not in (None, name):
            continue
        for pattern in client.keeps.transcripts:
            top = client.keeps.folder() / pattern.partition("/")[0]
            if path == client.keeps.folder():
                found[top] = name
            elif path.resolve().is_relative_to(top.resolve()):
                found[path] = name
    return found


def follow(database: Database, folder: Path) -> None:
    """Follow a client's folder without reading it now."""
    if not (folders := folders_in(folder)):
        raise InvalidInputError(f"{folder} is not where a client keeps its transcripts.")
    with database.write() as connection:
        rows = [_row("transcript_folder", path, None) for path in folders]
        connection.executemany(sql("sources.follow"), rows)


@contextmanager
def following(database: Database, folders: dict[Path, str], project: str | None) -> Iterator[None]:
    """Wrap an import, and if it succeeds, register the folders for later automatic imports.

    `project` is the one that the import named, "" for all projects, or None if it named none.
    """
    rows = [_row("transcript_folder", folder, project) for folder in folders]
    rows += [_row("transcript", f, _stamp(f)) for folder in folders for f in candidates(folder)]
    yield
    if rows:
        with database.write() as connection:
            connection.executemany(sql("sources.follow"), rows)
            clients = [{"source": f"{client}:"} for client in folders.values()]
            connection.executemany(sql("sources.take_in_client"), clients)


def unfollow(database: Database, folder: Path) -> None:
    """Stop following the notes and transcripts in a folder."""
    name = os.path.join(storable(os.path.abspath(folder)), "")  # noqa: PTH100, PTH118 (keeps links and the slash)
    asked = {"folder": name, "escaped": glob.escape(name), "separator": os.sep}
    with database.write() as connection:
        connection.execute(sql("sources.unfollow_folder"), asked)


def launch_if_changed(database: Database) -> None:
    """Start `memory-fts follow` in a process of its own, unless nothing has changed."""
    files = enumerate(_files(database))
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


def catch_up(database: Database, rules: Rules) -> list[ImportReport]:
    """Import each changed transcript. One that cannot be read is left for `doctor` to report."""
    reports = []
    shared: dict[Path, object] = {}
    for file, project, stamp in _files(database):
        if not stamp:
            continue
        try:
            reports += _import(database, file, project, rules, shared)
        except OSError as error:  # the error may be temporary, so the next run tries again
            hook_log.record(database.path, f"The transcript {file}: {error}")
            continue
        except InvalidInputError as error:
            hook_log.record(database.path, f"The transcript {file}: {error}")
        with database.write() as connection:
            connection.execute(sql("sources.follow"), _row("transcript", file, stamp))
    return reports


def _files(database: Database) -> Iterator[tuple[Path, str | None, str | None]]:
    """Yield each followed transcript's path, its folder's project, and its new stamp.

    A stamp is a value that changes with the file. It is None here if the file is unchanged.
    """
    with database.read() as connection:
        folders = list(connection.execute(sql("sources.transcript_folders")))
    for folder, project in folders:
        for file in candidates(Path(folder)):
            with database.read() as connection:
                old = connection.execute(
                    sql("sources.transcript_stamp"), (storable(str(file)),)
                ).get
            yield file, project, None if (stamp := _stamp(file)) == old else stamp


def _import(
    database: Database, file: Path, project: str | None, rules: Rules, shared: dict[Path, object]
) -> list[ImportReport]:
    from . import pipeline, project_for_path, readers, text_files  # slow to load, and seldom needed
    from .formats import detection

    if not (client := detection.client_of(text_files.Source(file, "", text_files.UTF8))):
        return []
    with database.read() as connection:
        left_out = tuple(name for (name,) in connection.execute(sql("sources.sessions_left_out")))
    choices = readers.Choices(client, text_files.UTF8, None, left_out, True, shared)
    default = project_for_path.Default(project or None, project is not None, False)
    rules.project = default.project
    return [
        pipeline.run(database, file, rules, pipeline.Options(choices, False, True, default, None))
    ]


def _stamp(file: Path) -> str | None:
    try:
        return other_databases.changed(file)[1]
    except (OSError, InvalidInputError):  # a broken link, or a transcript that was just deleted
        return None


def _row(kind: str, path: Path, stamp: str | None) -> dict[str, str | None]:
    return {"kind": kind, "path": storable(str(path)), "stamp": stamp}

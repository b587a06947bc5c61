"""Imports a client's notes files again when they change. An unchanged file is not read."""

import glob
import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..core.errors import BusyError, InvalidInputError, MemoryFtsError
from ..core.results import PROJECT_IS_OFF, ImportReport
from ..memories.validation import Rules
from ..projects import projects, repositories
from ..storage import hook_log, locks
from ..storage.database import Database
from ..storage.sqlfiles import sql
from .locations import machine_name

_SECONDS = 3  # the time allowed at a session's start; the rest waits for the next start
_MOST_BYTES = 1_000_000  # for one folder, since more cannot be read in that time


class _Changed(NamedTuple):
    path: Path
    files_stamp: str
    size: int
    left_out: tuple[str, ...]


def follow(database: Database, patterns: list[str], rules: Rules) -> list[ImportReport]:
    """Add these patterns to the followed ones and import them. An empty list stops following."""
    with database.write() as connection:
        if not patterns:
            connection.execute(sql("sources.unfollow"))
        connection.execute(sql("sources.take_in"), {"source": ""})
        rows = [{"kind": "pattern", "path": pattern, "stamp": None} for pattern in patterns]
        connection.executemany(sql("sources.follow"), rows)
    return [_import(database, notes, rules) for notes in _changed(database)]


def catch_up(database: Database, rules: Rules) -> list[ImportReport]:
    """Import the followed notes files that have changed.

    A session waits for this, so a failure is only logged for `doctor`, and the next start retries.
    """
    reports: list[ImportReport] = []
    try:
        if database.read_only or not (changed := _changed(database)):
            return reports
    except OSError as error:
        hook_log.record(database.path, f"The followed notes: {error}")
        return reports
    from .project_for_path import Default, ProjectChooser

    with _deadline():
        for notes in changed:
            try:
                with database.write_if_free():  # do not queue behind another writer
                    pass
                chooser = ProjectChooser(database, Default(), remember=False)
                if projects.is_off(database, chooser.of_client_folder(notes.path), None):
                    continue
                if notes.size > _MOST_BYTES:
                    raise InvalidInputError("they are too large for a hook; use `import`.")
                reports.append(report := _import(database, notes, rules))
                if report["invalid"]:
                    raise InvalidInputError(f"skipped {report['problems'][0]}")
            except BusyError:
                break
            except (MemoryFtsError, OSError) as error:
                hook_log.record(database.path, f"The notes in {notes.path}: {error}")
            if locks.is_cancelled():
                break
    return reports


@contextmanager
def _deadline() -> Iterator[None]:
    timer = threading.Timer(_SECONDS, (is_late := threading.Event()).set)
    timer.daemon = True
    timer.start()
    try:
        with locks.cancellable(is_late):
            yield
    finally:
        timer.cancel()


def _changed(database: Database) -> list[_Changed]:
    with database.read() as connection:
        rows = connection.execute(sql("sources.followed")).fetchall()
    read = {path: stamp for kind, path, stamp in rows if kind == "read"}
    left_out = tuple(str(path) for kind, path, _ in rows if kind == "left_out")
    patterns = [str(path) for kind, path, _ in rows if kind == "pattern"]
    names = sorted({name for pattern in patterns for name in glob.glob(pattern)})  # noqa: PTH207 (absolute)
    # Deleted paths come last, so that a file which has moved is first found in its new place.
    names += sorted(str(name) for name in read if not os.path.lexists(str(name)))
    changed = []
    for name in names:
        if not f"{name}{os.sep}".startswith(left_out):
            stats = sorted(_stats(Path(name)))
            files_stamp = hashlib.blake2b(ascii(stats).encode(), digest_size=12).hexdigest()
            notes = _Changed(Path(name), files_stamp, sum(size for _, size, _ in stats), left_out)
            if not os.path.lexists(name) or _stamp(database, notes) != read.get(name):
                changed.append(notes)
    return changed


def _stamp(database: Database, notes: _Changed) -> str:
    """Return a value that changes when the notes files or their stored passages change.

    The passages count too, since a sync may hide them while the files stay the same.
    """
    place = machine_name(database.path, create=False)
    path = repositories.storable(str(notes.path))
    span = {"path": path, "inside": path + os.sep, "beyond": path + chr(ord(os.sep) + 1)}
    with database.read() as connection:
        held = connection.execute(sql("sources.held"), span | {"machine": place}).get
    return f"{notes.files_stamp} {place} {held}"


def _stats(path: Path) -> Iterator[tuple[str, int, int]]:
    for file in path.rglob("*.md") if path.is_dir() else [path]:
        try:
            status = file.stat()
        except OSError:  # a broken link, or a file that was just deleted
            continue
        yield str(file), status.st_size, status.st_mtime_ns


def _import(database: Database, notes: _Changed, rules: Rules) -> ImportReport:
    from . import pipeline, project_for_path, readers  # slow to load, and seldom needed

    choices = readers.Choices("markdown", left_out=notes.left_out, is_followed=True)
    options = pipeline.Options(
        choices, False, True, project_for_path.Default(None, False, False), None
    )
    rules.project = None  # an import leaves its last file's project there
    rules.with_private_text = 0
    report = pipeline.run(database, notes.path, rules, options)
    if PROJECT_IS_OFF in report["skipped_kinds"]:
        return report  # the notes stay unread, so they are imported once the project is on
    row = {"kind": "read", "path": readers.source_id(notes.path), "stamp": _stamp(database, notes)}
    statement = "sources.follow" if os.path.lexists(notes.path) else "sources.forget_read"
    with database.write() as connection:
        connection.execute(sql(statement), row)
    return report

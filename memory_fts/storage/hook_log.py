"""Logs why hooks failed, for `doctor` to show, since a hook must not disturb its client.

The log is a plain file beside the store, because a hook may have failed to open the store.
"""

import time
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ..core import records, times
from ..core.errors import MemoryFtsError
from . import files

_SUFFIX = ".hook-errors"
_MOST_BYTES = 32_000
_LONGEST_REASON = 400
_DAYS_SHOWN = 7
_REASONS_SHOWN = 3


def _log_paths(store: Path) -> list[Path]:
    """List where the log may be: beside the store, or elsewhere if that folder is read-only."""
    places = [files.beside(store, _SUFFIX)]
    with suppress(RuntimeError):  # There may be no home folder.
        places.append(Path.home() / ".agent-memory" / _SUFFIX)
    return places


def reason_for(error: Exception) -> str:
    """Describe an error for the log.

    An unexpected error gets only its type and line, since its message might quote a prompt or a
    memory.
    """
    if isinstance(error, MemoryFtsError | OSError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}."


def record(store: Path, reason: str) -> None:
    """Add a line, and never fail. The reason must not quote a memory or a prompt."""
    reason = records.one_line(reason)[:_LONGEST_REASON]
    line = f"{times.to_text(time.time())} {reason}\n".encode(errors="replace")
    for log in _log_paths(store):
        with suppress(OSError, ValueError):
            files.create_private(log)
            if files.size(log) > _MOST_BYTES:
                log.write_bytes(log.read_bytes()[-_MOST_BYTES // 2 :].partition(b"\n")[2])
            with log.open("ab") as file:
                file.write(line)
            return


def notes(store: Path) -> list[str]:
    """Describe the latest causes of failure in the past week, in one sentence each."""
    since = times.to_text(time.time() - _DAYS_SHOWN * times.DAY)
    failures = []
    for log in _log_paths(store):
        with suppress(OSError):
            lines = log.read_text("utf-8", "replace").splitlines()
            failures += [(line[:24], line[25:]) for line in lines if line >= since]
    counts = Counter(reason for _, reason in failures)
    latest = {reason: when for when, reason in sorted(failures)}
    sentences = []
    for reason in sorted(latest, key=latest.__getitem__, reverse=True)[:_REASONS_SHOWN]:
        how_often = "once" if counts[reason] == 1 else f"{counts[reason]:,} times"
        sentences.append(
            f"A hook failed {how_often}, last at {latest[reason]}: {records.printable(reason)}"
        )
    return sentences


def clear(store: Path) -> None:
    for log in _log_paths(store):
        with suppress(OSError):
            log.unlink()

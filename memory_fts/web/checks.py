"""Runs the page's slow work in the background, while views show its progress.

A `Job` runs in a thread. For a large store, `review` and `doctor` also get their own process,
since in a thread they would share Python's global lock with the views and delay them for seconds.
Run as a program, this module is that process. It writes pickled messages to its standard output.
"""

import os
import pickle
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from ..core.errors import MemoryFtsError
from ..core.results import Progress
from ..review.findings import SLOW_KINDS
from ..storage import files
from ..store import MemoryStore

# Held while a job starts, so that two simultaneous requests start only one.
STARTING = threading.Lock()
_QUICK_SECONDS = 0.05  # A job on a small store ends within this time, and needs no progress bar.
# This is about 5,000 memories. A smaller store is checked about as fast as a process starts.
LARGE_BYTES = 4_000_000
_CHECKS: dict[str, Callable[[MemoryStore, Progress], object]] = {
    "review": lambda store, progress: store.review(
        project="*", kinds=SLOW_KINDS, progress=progress
    ),
    "doctor": lambda store, progress: store.doctor(progress=progress),
}


Result = TypeVar("Result")


class Job(Generic[Result]):
    """A task in a thread. When it ends, `progress` is None and `result` or `error` is set."""

    def __init__(self, work: Callable[[Progress], Result]) -> None:
        self.progress: tuple[str, int, int] | None = ("Starting", 0, 0)
        self.name = secrets.token_hex(8)  # A form identifies the job by this name.
        self.ended = 0.0
        self.result: Result | None = None
        self.error: str | None = None
        thread = threading.Thread(target=self._run, args=[work], daemon=True)
        thread.start()
        thread.join(_QUICK_SECONDS)

    def _run(self, work: Callable[[Progress], Result]) -> None:
        try:
            self.result = work(self._report)
        except Exception as error:  # A view shows the error, since a thread cannot raise it.
            self.error = str(error) or repr(error)
        self.ended = time.time()
        self.progress = None

    def _report(self, stage: str, done: int, total: int) -> None:
        self.progress = (stage, done, total)


def is_large(store: MemoryStore) -> bool:
    return files.size(store.path) + files.size(files.beside(store.path, "-wal")) >= LARGE_BYTES


def run(name: str, store: MemoryStore, progress: Progress, *, read_only: bool = True) -> Any:
    """Run a check. A review that may write first links the memories that are still waiting."""
    if not is_large(store):
        return _CHECKS[name](store, progress)
    # -P keeps the user's current folder out of the import path.
    command = [
        sys.executable,
        "-P",
        "-m",
        __name__,
        name,
        str(store.path),
        "r" if read_only else "w",
    ]
    cut_short = suppress(EOFError, pickle.UnpicklingError)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process, cut_short:
        assert process.stdout
        while (message := pickle.load(process.stdout))[0] == "progress":
            progress(*message[1])
        if message[0] == "error":
            raise MemoryFtsError(message[1])
        return message[1]
    raise MemoryFtsError(f"The process that ran {name} stopped, with status {process.returncode}.")


def _send(kind: str, value: object) -> None:
    pickle.dump((kind, value), sys.stdout.buffer)
    sys.stdout.flush()


def _main(name: str, path: str, mode: str) -> None:
    if os.name == "posix":
        os.nice(10)
    try:
        with MemoryStore(path, read_only=mode == "r") as store:
            _send("result", _CHECKS[name](store, lambda *stage: _send("progress", stage)))
    except MemoryFtsError as error:
        _send("error", str(error))


if __name__ == "__main__":
    with suppress(BrokenPipeError, KeyboardInterrupt):  # The page was stopped.
        _main(*sys.argv[1:])
    os._exit(0)  # flushing to a closed pipe at exit would print an error

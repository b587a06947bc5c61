"""Runs the page's slow work in the background, while views show its progress.

A `Job` runs in a thread. The checks of a large store also get their own process, since in a thread
they would share Python's global lock with the views and delay them for seconds. Run as a program,
this module is that process. It writes pickled messages to its standard output.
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
from typing import Any

from ..core.errors import MemoryFtsError
from ..core.results import Progress
from ..storage import files
from ..store import MemoryStore

_QUICK_SECONDS = 0.05  # A job on a small store ends within this time, and needs no progress bar.
# A store of this size holds about 5,000 memories. A smaller one is checked as fast as a process
# starts, so it gets no process.
LARGE_BYTES = 4_000_000


class Job:
    """A task that runs in a thread, with `progress` meanwhile and then a `result` or an `error`.

    When it is started again, the last outcome stays until there is a new one.
    """

    def __init__(self) -> None:
        self.name = secrets.token_hex(8)  # A form identifies the job by this name.
        self.progress: tuple[str, int, int] | None = None
        self.result: Any = None
        self.error: str | None = None
        self.ended = 0.0  # when it last ended, or 0 if it never has
        self._starting = threading.Lock()

    def start(self, work: Callable[[Progress], object]) -> None:
        """Start the work, unless the job is still running."""
        with self._starting:
            if not self.progress:
                self.progress = ("Starting", 0, 0)
                thread = threading.Thread(target=self._run, args=[work], daemon=True)
                thread.start()
                thread.join(_QUICK_SECONDS)

    def _run(self, work: Callable[[Progress], object]) -> None:
        try:
            self.result, self.error = work(self._report), None
        except Exception as error:  # A view shows the error, since a thread cannot raise it.
            self.result, self.error = None, str(error) or repr(error)
        self.ended = time.time()
        self.progress = None

    def _report(self, stage: str, done: int, total: int) -> None:
        self.progress = (stage, done, total)


def is_large(store: MemoryStore) -> bool:
    return files.size(store.path) + files.size(files.beside(store.path, "-wal")) >= LARGE_BYTES


def check(name: str, store: MemoryStore, progress: Progress) -> Any:
    """Run a slow check of the store, in a child process if the store is large.

    The check named "doctor" returns the doctor's report. The check named "review" returns the ids
    of the stale and of the prunable memories, by kind.
    """
    if not is_large(store):
        return _check_here(name, store, progress)
    # -P keeps the user's current folder out of the import path.
    command = [sys.executable, "-P", "-m", __name__, name, str(store.path)]
    cut_short = suppress(EOFError, pickle.UnpicklingError)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process, cut_short:
        assert process.stdout
        while (message := pickle.load(process.stdout))[0] == "progress":
            progress(*message[1])
        if message[0] == "error":
            raise MemoryFtsError(message[1])
        return message[1]
    raise MemoryFtsError(f"The process that ran {name} stopped, with status {process.returncode}.")


def _check_here(name: str, store: MemoryStore, progress: Progress) -> object:
    """Run a check in this process."""
    if name == "doctor":
        return store.doctor(progress=progress)
    progress("Looking for stale and faded memories", 0, 0)
    found = store.concerns(["stale", "prunable"]).by_kind
    return {kind: [concern.ids[0] for concern in concerns] for kind, concerns in found.items()}


def _send(kind: str, value: object) -> None:
    pickle.dump((kind, value), sys.stdout.buffer)
    sys.stdout.flush()


def _main(name: str, path: str) -> None:
    """Run a check as the child process, and send its progress and its outcome to the parent."""
    if os.name == "posix":
        os.nice(10)
    try:
        with MemoryStore(path, read_only=True) as store:
            _send("result", _check_here(name, store, lambda *stage: _send("progress", stage)))
    except MemoryFtsError as error:
        _send("error", str(error))


if __name__ == "__main__":
    with suppress(BrokenPipeError, KeyboardInterrupt):  # The page was stopped.
        _main(*sys.argv[1:])
    os._exit(0)  # Flushing to a closed pipe at a normal exit would print an error.

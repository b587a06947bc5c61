"""Runs a model in a child process, so that a server gets all of its memory back afterwards.

ONNX Runtime cannot be unloaded from a process that has imported it. The parent and the child
exchange pickles over the child's standard streams, and the child ends when its input is closed.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from . import model_loader
from .model_files import Embedding, ModelError, ModelFiles

# A child that takes longer than this to answer has hung, and is killed.
_LOAD_TIMEOUT_SECONDS = 120.0
_REQUEST_TIMEOUT_SECONDS = 10.0


class ModelProcess:
    """An encoder whose work is done by a child process, until `close`. It is thread-safe."""

    def __init__(self, files: ModelFiles) -> None:
        self.fingerprint = files.fingerprint
        self._queue_lock, self._pipe_lock = threading.Lock(), threading.Lock()
        try:
            self._child = subprocess.Popen(
                # -P keeps the working folder, which may be anyone's repository, off the path.
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise ModelError(f"The model's process could not start ({error}).") from error
        try:
            self._ask(files, _LOAD_TIMEOUT_SECONDS)
        except ModelError:
            self.close()
            raise

    @property
    def is_running(self) -> bool:
        return self._child.poll() is None

    def query(self, text: str) -> Embedding:
        return Embedding(*self._ask(("query", text)))

    def passage(self, text: str) -> Iterator[Embedding]:
        """Embed a memory's text in one request per chunk, so that queries can run between."""
        chunks, coverage = self._ask(("split", text))
        return (Embedding(self._ask(("vector", chunk)), coverage) for chunk in chunks)

    def close(self) -> None:
        self._child.kill()
        with self._pipe_lock, suppress(OSError), self._child:
            pass  # Leaving the block closes the pipes and waits for the child.

    def _ask(self, request: object, timeout: float | None = None) -> Any:
        """Send a request and return the answer. Raise `ModelError` if the child dies or hangs."""
        watchdog = threading.Timer(timeout or _REQUEST_TIMEOUT_SECONDS, self._child.kill)
        watchdog.daemon = True
        assert self._child.stdin and self._child.stdout
        # Locks are not fair. Without `_queue_lock`, the backlog's thread could take `_pipe_lock`
        # again and again while a query waits.
        with self._queue_lock:
            self._pipe_lock.acquire()
        try:
            watchdog.start()  # This can raise RuntimeError while Python exits.
            _send(request, self._child.stdin)
            answer = pickle.load(self._child.stdout)
        except (OSError, EOFError, ValueError, RuntimeError, pickle.UnpicklingError) as error:
            self._child.kill()
            self._child.wait()
            raise ModelError("The model's process has ended, or did not answer in time.") from error
        finally:
            watchdog.cancel()
            self._pipe_lock.release()
        if isinstance(answer, ModelError):
            raise answer
        return answer


def _send(value: object, stream: IO[bytes]) -> None:
    pickle.dump(value, stream)
    stream.flush()


def _serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    try:
        encoder = model_loader.load(pickle.load(requests))
    except ModelError as error:
        return _send(error, answers)
    _send(None, answers)
    while True:
        method, argument = pickle.load(requests)
        try:
            _send(getattr(encoder, method)(argument), answers)
        except ModelError as error:
            _send(error, answers)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    with suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)  # What a library prints must not get among the answers.
        _serve(sys.stdin.buffer, output)

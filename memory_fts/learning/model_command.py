"""Runs the command that asks a model. It reads the prompt on stdin and prints the answer."""

import atexit
import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from .. import catalog
from ..core import credentials, records
from ..core.errors import InvalidInputError
from ..projects import programs
from . import providers
from .digest import Session

SECONDS = 300  # for one request
MOST_BYTES = 400_000  # of one answer

_POLL_SECONDS = 0.2
_SHOWN_LENGTH = 300


class AnswerError(InvalidInputError):
    """The model gave no usable answer. Its sessions stay unread, so the next run tries again."""


def command_of(session: Session) -> list[str]:
    """Give the command line that asks a session's own client, if `providers` sees no obstacle."""
    record = catalog.named(session.client)
    if not (program := programs.find(record.ask[0], scripts=True)):
        raise AnswerError(f"`{record.ask[0]}` is not on the PATH; install it, or give --command.")
    words = (word.replace("{provider}", session.provider) for word in record.ask[1:])
    return [program, *(word.replace("{model}", session.model) for word in words)]


def ask(command: str | list[str], prompt: str, seconds: float = SECONDS) -> str:
    """Run a client's command line in an empty folder, or the user's own command in their shell."""
    is_users = isinstance(command, str)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty,
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as answer,
        tempfile.TemporaryFile() as errors,
    ):
        if not isinstance(command, str) and Path(command[0]).stem == "codex":
            try:
                command = [*command, *providers.options(command[0], Path(empty))]
            except (subprocess.SubprocessError, OSError, ValueError, KeyError) as error:
                raise AnswerError(f"Codex's tools could not be taken away: {error}") from None
        given.write(prompt.encode(errors="replace"))
        given.seek(0)
        process = subprocess.Popen(
            command,
            shell=is_users,
            cwd=None if is_users else empty,
            # MEMORY_OFF keeps this request from becoming a session to learn from.
            env=os.environ | {"MEMORY_OFF": "1"},
            stdin=given,
            stdout=answer,
            stderr=errors,
            start_new_session=True,
        )
        # The web page learns in a daemon thread, which never reaches `finally` if the program ends.
        stop = atexit.register(partial(_stop, process))
        try:
            _wait(process, (answer, errors), seconds)
        finally:
            stop()
            atexit.unregister(stop)
        if process.returncode:
            said = _end_of(errors) or _end_of(answer) or "it printed nothing"
            raise AnswerError(
                f"The model's command failed with status {process.returncode}: {said}"
            )
        return _text(answer)


def _wait(
    process: "subprocess.Popen[bytes]", outputs: tuple[IO[bytes], ...], seconds: float
) -> None:
    deadline = time.monotonic() + seconds
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
        if any(os.fstat(output.fileno()).st_size > MOST_BYTES for output in outputs):
            raise AnswerError(f"The model's command printed more than {MOST_BYTES:,} bytes.")
        if process.returncode is not None:
            return
        if time.monotonic() > deadline:
            raise AnswerError(f"The model gave no answer within {seconds:,.0f} seconds.")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """Kill the command and its child processes, which might otherwise go on spending tokens."""
    with suppress(OSError):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        elif process.poll() is None and (taskkill := programs.find("taskkill")):
            subprocess.run([taskkill, "/T", "/F", "/PID", str(process.pid)], capture_output=True)
    process.kill()
    process.wait()


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MOST_BYTES).decode("utf-8-sig", "replace")


def _end_of(file: IO[bytes]) -> str:
    return records.one_line(credentials.safe(_text(file)))[-_SHOWN_LENGTH:]

"""Waits for locks, up to a time limit or until the caller cancels the wait."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import apsw

from ..core import limits

_cancel: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)


@contextmanager
def cancellable(cancel: threading.Event) -> Iterator[None]:
    """Once `cancel` is set, a write in this block that has not begun raises BusyError instead."""
    token = _cancel.set(cancel)
    try:
        yield
    finally:
        _cancel.reset(token)


def is_cancelled() -> bool:
    cancel = _cancel.get()
    return cancel is not None and cancel.is_set()


def busy_handler(seconds: float) -> Callable[[int], bool]:
    """Make a busy handler that retries often. SQLite's own backs off until a writer can starve."""
    deadline = 0.0

    def keep_waiting(tries: int) -> bool:
        nonlocal deadline
        if tries == 0:
            deadline = time.monotonic() + seconds
        if time.monotonic() >= deadline or is_cancelled():
            return False
        time.sleep(0.0005 + os.urandom(1)[0] / 128_000)
        return True

    return keep_waiting


def keep_trying(attempt: Callable[[], object], seconds: float) -> bool:
    """Repeat an attempt until it succeeds or the time is up, and tell whether it succeeded.

    This is for the locks that SQLite's busy handler does not cover.
    """
    keep_waiting = busy_handler(seconds)
    tries = 0
    while not attempt():
        if not keep_waiting(tries):
            return False
        tries += 1
    return True


@contextmanager
def waiting(connection: apsw.Connection, seconds: float) -> Iterator[None]:
    """Set how long the connection waits for a lock, until the block ends."""
    connection.set_busy_handler(busy_handler(seconds))
    try:
        yield
    finally:
        connection.set_busy_handler(busy_handler(limits.LOCK_WAIT_SECONDS))

"""Runs the store's methods in threads, so that they can be cancelled and the server can stop."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import NoReturn, TypeVar

import anyio

from ..model.errors import MemoryFtsError
from ..storage.waiting import cancellable
from ..store import MemoryStore

Result = TypeVar("Result")

STOP_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK")  # each system has only some
_THREADS = 16
# Clients kill a server two seconds after asking it to stop.
_FINISH_SECONDS = 1.1
_EXIT_SECONDS = 1.75


class Calls:
    def __init__(self, store: MemoryStore) -> None:
        self.store = store
        # Apart, so that writes that wait for the lock cannot take the threads that recall needs.
        self._readers = anyio.CapacityLimiter(_THREADS)
        self._writers = anyio.CapacityLimiter(_THREADS)
        self._open: dict[threading.Event, Hashable] = {}  # what cancels each call, and its name
        self._given_up = threading.Event()

    async def run(
        self, work: Callable[[], Result], *, writes: bool = False, name: Hashable = None
    ) -> Result:
        """If this task is cancelled, a write that has not got the lock yet never happens."""
        cancelled = threading.Event()

        def in_thread() -> Result:
            if self._given_up.is_set():
                raise MemoryFtsError("The server is stopping, so this call was not carried out.")
            with cancellable(cancelled):
                return work()

        self._open[cancelled] = name
        try:
            limiter = self._writers if writes else self._readers
            return await anyio.to_thread.run_sync(
                in_thread, abandon_on_cancel=True, limiter=limiter
            )
        except anyio.get_cancelled_exc_class():
            cancelled.set()
            raise
        finally:
            del self._open[cancelled]

    def cancel(self, name: Hashable) -> None:
        """The write of that name fails instead of waiting for the lock, and its answer says so."""
        for cancelled, other in self._open.items():
            if other == name:
                cancelled.set()

    def stop(self) -> None:
        """Give the open calls a moment, then fail the rest. End the process if that hangs."""
        threading.Timer(_FINISH_SECONDS, self._give_up).start()
        # Nothing is lost by it: what was acknowledged is on the disk, and the rest rolls back.
        threading.Timer(_EXIT_SECONDS, os._exit, [0]).start()

    def _give_up(self) -> None:
        self._given_up.set()
        for cancelled in self._open.copy():
            cancelled.set()

    def exit(self) -> NoReturn:
        """Close the store and end the process, without waiting for a thread that reads stdin."""
        with cancellable(self._given_up):
            self.store.close()
        os._exit(0)

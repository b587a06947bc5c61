"""Runs the store's methods in threads, so that they can be cancelled and the server can stop.

One read and one write run at a time. Another is started beside a call that has taken 50 ms.
"""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from typing import NoReturn, TypeVar

import anyio

from ..core.errors import MemoryFtsError
from ..storage.connections import cancellable
from ..store import MemoryStore

Result = TypeVar("Result")

# Windows has no SIGHUP, and only Windows has SIGBREAK.
STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK")]
_THREADS = 16
_TURN_SECONDS = 0.05  # After this time, a call counts as slow.
# Clients kill a server two seconds after asking it to stop.
_FINISH_SECONDS = 1.1
_EXIT_SECONDS = 1.75


class _Queue:
    """Runs calls in threads, one at a time, but stops waiting for a call that is slow.

    Running all at once would be slower, because threads contend for the GIL at every row that
    SQLite returns.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._threads = anyio.CapacityLimiter(_THREADS)

    async def run(self, work: Callable[[], Result]) -> Result:
        await self._turn.acquire()
        turn = ExitStack()  # releases the lock once, however often it is closed
        turn.callback(self._turn.release)
        timer = asyncio.get_running_loop().call_later(_TURN_SECONDS, turn.close)
        try:
            return await anyio.to_thread.run_sync(
                work, abandon_on_cancel=True, limiter=self._threads
            )
        finally:
            timer.cancel()
            turn.close()


class Calls:
    """The calls that a server has open on its store."""

    def __init__(self, store: MemoryStore) -> None:
        self.store = store
        # With separate queues, a recall never waits behind a blocked write.
        self._readers = _Queue()
        self._writers = _Queue()
        # This maps each open call's cancel event to the call's name.
        self._open: dict[threading.Event, Hashable] = {}
        self._given_up = threading.Event()

    async def run(
        self, work: Callable[[], Result], *, writes: bool = False, name: Hashable = None
    ) -> Result:
        """Run `work` in a thread, and return its result.

        If the call is cancelled before it gets the database's write lock, it writes nothing.
        """
        cancelled = threading.Event()

        def in_thread() -> Result:
            if self._given_up.is_set():
                raise MemoryFtsError("The server is stopping, so this call was not carried out.")
            with cancellable(cancelled):
                return work()

        self._open[cancelled] = name
        try:
            return await (self._writers if writes else self._readers).run(in_thread)
        except anyio.get_cancelled_exc_class():
            cancelled.set()
            raise
        finally:
            del self._open[cancelled]

    def cancel(self, name: Hashable) -> None:
        """Cancel the running or waiting calls that were started under this name.

        A call that already holds the database's write lock still completes.
        """
        for cancelled, other in self._open.items():
            if other == name:
                cancelled.set()

    def stop(self) -> None:
        """Give the open calls a moment, then fail the rest. End the process if that hangs."""
        threading.Timer(_FINISH_SECONDS, self._give_up).start()
        # A hard exit loses nothing: acknowledged writes are on the disk, and the rest roll back.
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

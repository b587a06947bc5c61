"""Gives each recall a current view of the in-memory index, and saves and warms it in a thread."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import apsw

from ..core.errors import StorageError
from ..memories.filters import Filters
from ..storage.connections import closed
from ..storage.database import Database
from . import warming
from .mirror import Mirror
from .posting_cache import PostingCache
from .view import View

# A command or a hook exits after fewer recalls, and would gain nothing from a warm cache.
_RECALLS_BEFORE_WARMING = 3
# Warming pauses this long after a recall, so that it does not slow the next one.
_IDLE_SECONDS = 0.05


class Accelerator:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()  # held while the mirror changes
        self._mirror: Mirror | None = None
        self._warmed: PostingCache | None = None
        self._recalls = 0
        self._last_recall = 0.0
        self._worker: threading.Thread | None = None
        self._closing = False

    def view(self, connection: apsw.Connection, filters: Filters, now: float) -> View:
        """Bring the mirror up to date, and return a view of it.

        The connection's transaction must not have read yet, or it could be older than the mirror.
        """
        with self._lock:
            return View(connection, self._current(connection), filters, now)

    def note_recall(self) -> None:
        self._recalls += 1
        self._last_recall = time.monotonic()
        if self._mirror and (self._mirror.needs_saving or self._needs_warming()):
            self._start_chores()

    @contextmanager
    def _view_for_chore(self) -> Iterator[View]:
        with self._database.read(is_chore=True) as connection:
            yield self.view(connection, Filters(), 0)

    def _current(self, connection: apsw.Connection) -> Mirror:
        # The mirror is unset meanwhile, so that an update that fails halfway is never used.
        mirror, self._mirror = self._mirror, None
        if not mirror or not mirror.update(connection):
            mirror = self._warmed = None  # Free the old mirror before loading the new one.
            mirror = Mirror(connection)
        self._mirror = mirror
        return mirror

    def prepare(self, *, in_background: bool) -> None:
        if in_background:
            self._recalls = _RECALLS_BEFORE_WARMING
            self._start_chores()
        else:
            self._chores()

    def _start_chores(self) -> None:
        with self._lock:
            if not self._closing and not (self._worker and self._worker.is_alive()):
                self._worker = threading.Thread(target=self._chores, daemon=True)
                self._worker.start()

    def _chores(self) -> None:
        """Load the mirror, save its snapshot and warm the cache.

        These steps only add speed, so their storage errors are ignored.
        """
        with suppress(StorageError), self._view_for_chore():
            pass
        if self._mirror and self._mirror.needs_saving and not self._database.read_only:
            with suppress(StorageError), self._database.write_if_free() as connection, self._lock:
                self._current(connection).save(connection)
        if (mirror := self._mirror) and self._needs_warming():
            self._warmed = mirror.cache
            with suppress(StorageError):
                warming.warm(self._view_when_idle)

    def _needs_warming(self) -> bool:
        mirror = self._mirror
        if not mirror or self._warmed is mirror.cache:
            return False
        return self._recalls >= _RECALLS_BEFORE_WARMING

    def _view_when_idle(self) -> AbstractContextManager[View]:
        while not self._closing and time.monotonic() < self._last_recall + _IDLE_SECONDS:
            time.sleep(_IDLE_SECONDS)
        if self._closing:
            raise closed(self._database.path)
        return self._view_for_chore()

    def close(self) -> None:
        self._closing = True
        if self._worker:
            self._worker.join()

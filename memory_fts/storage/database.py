"""Thread-safe access to the store's file: reads, writes, and the upkeep between calls.

Reads have connections of their own, so that a recall queues neither behind a write that is waiting
for the lock nor behind a slow query. Each call goes to the file that the path names at that moment.
"""

import errno
import os
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw

from ..core import limits, records
from ..core.errors import BusyError, ReplacedError, StorageError
from . import files, new_rows
from .connection_pool import LARGE_WAL_BYTES, ConnectionPool, replaced
from .connections import (
    DISK_ERRORS,
    RECOVER_ADVICE,
    busy,
    closed,
    is_cancelled,
    plain_errors,
    saved_half_life,
    transaction,
    waiting,
)
from .sqlfiles import sql

_UPKEEP_SECONDS = 1.0
_PAUSE_SECONDS = 0.005
_BRIEF_WAIT_SECONDS = 0.05
_CANCEL_CHECK_SECONDS = 0.25  # Threads that woke more often would slow the one that is writing.
_CLOSING_WAIT_SECONDS = 1.0  # Clients kill a server two seconds after closing its input.


class Database:
    def __init__(
        self, path: Path, *, read_only: bool = False, half_life: float | None = None
    ) -> None:
        self.path = path
        self._half_life = half_life
        self._only_reads = read_only
        self._process = os.getpid()
        self._pool_lock = threading.RLock()
        self._write_lock = threading.RLock()
        self._upkeep_lock = threading.RLock()
        self._recalls_lock = threading.RLock()
        self._closing = threading.Event()
        self._is_closed = False
        # For each id, the number of recalls that are not yet saved, and the time of the last.
        self._unsaved_recalls: dict[str, tuple[int, str]] = {}
        self._written_at = 0.0
        self._pool: ConnectionPool | None = None
        self._disk_error: Exception | None = None  # why the file is open only for reading
        with plain_errors(path):
            try:
                self._open_pool()
            except ReplacedError:
                if not files.size(path):  # An empty store would hide that the file is gone.
                    raise
                self._open_pool()  # A server that failed here would run without memory.
        arguments = (weakref.ref(self), self._closing)
        threading.Thread(target=_upkeep_loop, args=arguments, daemon=True).start()
        if half_life:
            self._save_half_life(half_life)

    def _save_half_life(self, days: float) -> None:
        """Write the configured half-life into the file, where its views and triggers read it.

        A locked or read-only file is left as it is. Recall is then still correct, only slower.
        """
        with suppress(StorageError):
            with self.read() as connection:
                saved = saved_half_life(connection)
            if saved != days:
                with self.write(seconds=1.0) as connection:
                    connection.execute(sql("format.set_half_life"), {"days": days})

    def _open_pool(self) -> ConnectionPool:
        try:
            pool = ConnectionPool(self.path, self._half_life, read_only=self._only_reads)
            self._disk_error = None
        except (OSError, *DISK_ERRORS) as error:
            is_full = not isinstance(error, OSError) or error.errno in (errno.ENOSPC, errno.EDQUOT)
            if not (is_full and files.size(self.path)):
                raise
            pool = ConnectionPool(self.path, self._half_life, disk_is_full=True)
            self._disk_error = error
        self._pool = pool
        self.read_only, self.was_upgraded = pool.read_only, pool.was_upgraded
        # The finalizer also runs at exit, for a store that was never closed.
        self._release_pool = weakref.finalize(self, pool.release)
        return pool

    def _close_pool(self) -> None:
        self._pool = None
        self._release_pool()

    def _valid_pool(self) -> ConnectionPool | None:
        """Return the open pool, or close it and return None if its file has left the path."""
        with self._pool_lock:
            if self._pool and not self._pool.is_at_its_path():
                self._close_pool()
            return self._pool

    @contextmanager
    def _current_pool(self) -> Iterator[ConnectionPool]:
        """Yield the pool of the file that is now at the path, opening it if needed."""
        self._refuse_fork()
        with plain_errors(self.path):
            with self._pool_lock:
                if self._is_closed:
                    raise closed(self.path)
                pool = self._valid_pool()
                if not pool and not files.size(self.path):  # An empty store would hide the loss.
                    raise StorageError(
                        f"{self.path} was moved or deleted while in use; put it back, or restart "
                        f"to begin an empty store, or {RECOVER_ADVICE}."
                    )
                pool = pool or self._open_pool()
                pool.acquire()
            try:
                yield pool
            finally:
                pool.release()

    def _refuse_fork(self) -> None:
        if os.getpid() != self._process:
            raise StorageError(
                "This store was opened before a fork, which SQLite's locks do not survive; "
                "open a new MemoryStore in each process."
            )

    @contextmanager
    def _reader(self) -> Iterator[apsw.Connection]:
        with self._current_pool() as pool, pool.reader() as connection:
            yield connection

    @contextmanager
    def read(self) -> Iterator[apsw.Connection]:
        """Yield a connection in a read transaction."""
        with self._reader() as connection:
            self._save_recalls(connection)
            _classify_if_free(connection)
            with transaction(connection, "BEGIN"):
                yield connection

    @contextmanager
    def same_file(self) -> Iterator[None]:
        """Raise ReplacedError after the block if the store's file was replaced during it."""
        with self._current_pool() as pool:
            yield
            if not pool.is_at_its_path():
                raise replaced(self.path)

    @contextmanager
    def long_read(self, *, snapshot: bool = True) -> Iterator[apsw.Connection]:
        """Yield a new connection for a long scan, so that recall's cached pages are not evicted."""
        with self._current_pool() as pool:
            connection = pool.connect()
            try:
                _classify_if_free(connection)
                if snapshot:
                    connection.execute("BEGIN")
                yield connection
                if connection.total_changes() and not pool.is_at_its_path():
                    raise replaced(self.path)  # The user's own SQL may write.
            finally:
                connection.close(True)

    @contextmanager
    def writer(self, seconds: float | None = None) -> Iterator[apsw.Connection]:
        """Yield the writing connection, outside a transaction."""
        self._refuse_fork()  # A fork may have copied the lock while it was held.
        seconds = self._acquire_write_lock(seconds)
        try:
            with self._pool_lock:
                # Space may have been freed on a full disk, so the file is opened again. All its
                # connections must close first, since they share a read-only memory mapping.
                if self._disk_error and self._pool and self._pool.is_idle:
                    self._close_pool()
            with self._current_pool() as pool, waiting(pool.writer, seconds):
                if self._disk_error and not self._only_reads:
                    raise self._disk_error.with_traceback(None)
                if pool.read_only:
                    raise apsw.ReadOnlyError("attempt to write a readonly database")
                yield pool.writer
                if not pool.is_at_its_path():
                    raise replaced(self.path)
            self._written_at = time.monotonic()
        finally:
            self._write_lock.release()

    def _acquire_write_lock(self, seconds: float | None) -> float:
        """Take the threads' write lock, and return the seconds left to wait for SQLite's lock.

        Without `seconds`, the time limit starts again whenever another thread's write finishes,
        because that shows that no other process is holding the file.
        """
        started = time.monotonic()

        def left() -> float:
            if seconds is None:
                return max(started, self._written_at) + limits.LOCK_WAIT_SECONDS - time.monotonic()
            return started + seconds - time.monotonic()

        while not self._write_lock.acquire(timeout=min(max(left(), 0), _CANCEL_CHECK_SECONDS)):
            if left() <= 0 or is_cancelled():
                raise busy(self.path)
        return left()

    @contextmanager
    def write(self, seconds: float | None = None) -> Iterator[apsw.Connection]:
        """Yield a write transaction, which is safely on the disk when the block ends."""
        with self.writer(seconds) as connection, transaction(connection):
            if is_cancelled():
                raise busy(self.path)
            new_rows.classify_all(connection)  # Plain SQL may have written since the last call.
            yield connection
            new_rows.classify_all(connection)

    @contextmanager
    def write_if_free(self, seconds: float = _BRIEF_WAIT_SECONDS) -> Iterator[apsw.Connection]:
        """Yield a write transaction for derived data, or raise BusyError after a brief wait.

        The transaction is not flushed to the disk, so a power failure may lose it.
        """
        with self._reader() as connection, waiting(connection, seconds), transaction(connection):
            yield connection

    def let_others_write(self) -> None:
        """Pause between the transactions of a long job, so that other writers can get the lock."""
        time.sleep(_PAUSE_SECONDS)

    def reinforce(self, ids: Iterable[str], now: str) -> None:
        """Record that these memories were recalled: now, or later if the file is locked."""
        if self.read_only:
            return
        with self._recalls_lock:
            for memory_id in ids:
                count, _ = self._unsaved_recalls.get(memory_id, (0, now))
                self._unsaved_recalls[memory_id] = (count + 1, now)
        with suppress(StorageError), self._reader() as connection:
            self._save_recalls(connection)

    def _save_recalls(self, connection: apsw.Connection, seconds: float = 0.0) -> None:
        """Write the recall counts, or keep them for later if the file is locked or cannot grow."""
        with self._recalls_lock, suppress(apsw.Error):
            if self._unsaved_recalls:
                recalls = records.to_json(self._unsaved_recalls)
                with waiting(connection, seconds), transaction(connection):
                    connection.execute(sql("reinforce.count"), {"recalls": recalls})
                self._unsaved_recalls.clear()

    def _write_deferred(self, seconds: float = 0.0) -> None:
        """Do the postponed writes: recall counts, and the keys that sort memories by weight."""
        with suppress(StorageError), self._reader() as connection:
            self._save_recalls(connection, seconds)
            deadline = time.monotonic() + _UPKEEP_SECONDS
            while update_sort_keys(connection) and time.monotonic() < deadline:
                if self._closing.wait(_PAUSE_SECONDS):
                    break

    def empty_wal(self, seconds: float) -> bool:
        """Checkpoint the WAL into the file. Return False if a reader or a writer prevented that.

        A checkpoint blocks writers while it waits, so this makes short attempts that grow longer.
        An attempt also fails at once while another process is checkpointing.
        """
        deadline = time.monotonic() + seconds
        wait = min(seconds, 0.1)
        while True:
            try:
                with self.writer(wait) as connection:
                    connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
                return True
            except BusyError:
                if time.monotonic() + wait >= deadline or is_cancelled():
                    return False
            except StorageError:
                return False
            time.sleep(_BRIEF_WAIT_SECONDS)
            wait = min(2 * wait, 1.0)

    def _upkeep(self, wal_before: object) -> object:
        """Do the deferred writes, and empty the WAL once writing has paused.

        The WAL is emptied because users copy the .db file without it. The result is the WAL's
        status, which the next call takes as `wal_before`.
        """
        with self._upkeep_lock, suppress(StorageError, OSError):
            pool = self._valid_pool()
            if not pool or self.read_only:
                return None
            self._write_deferred()
            pool.close_spare_readers()
            wal = size, _ = pool.wal_status()
            if size > LARGE_WAL_BYTES:
                # This call waits, because busy readers would otherwise let the WAL grow for ever.
                self.empty_wal(0.1)
            elif size and wal == wal_before:
                self.empty_wal(0)
            return wal
        return None

    def close(self) -> None:
        if os.getpid() != self._process:
            return
        self._closing.set()
        with self._upkeep_lock, self._write_lock:
            with suppress(OSError):
                if self._valid_pool() and not self.read_only:
                    self._write_deferred(_CLOSING_WAIT_SECONDS)
            with self._pool_lock:
                self._is_closed = True
                self._close_pool()


def _upkeep_loop(reference: "weakref.ref[Database]", closing: threading.Event) -> None:
    wal = None
    while not closing.wait(_UPKEEP_SECONDS) and (database := reference()):
        wal = database._upkeep(wal)
        del database  # This lets a store that was never closed be garbage-collected.


def _classify_if_free(connection: apsw.Connection) -> None:
    """Fill in the derived fields, such as the origin, of memories written with plain SQL.

    This is skipped if the file is locked or the disk is full.
    """
    with suppress(apsw.Error), waiting(connection, _BRIEF_WAIT_SECONDS):
        new_rows.classify_all(connection)


def update_sort_keys(connection: apsw.Connection) -> bool:
    """Update the stored sort keys by which memories are listed in order of weight.

    Recalled memories always get new keys. After a change of the half-life all memories need them,
    and each call does one batch and returns True. A locked file or a full disk is no error.
    """
    with suppress(apsw.Error), waiting(connection, _BRIEF_WAIT_SECONDS):
        is_reordering = connection.execute(sql("format.is_reordering")).get
        if is_reordering or connection.execute(sql("reinforce.is_unsettled")).get:
            with transaction(connection):
                connection.execute(sql("reinforce.settle"))
                connection.execute(sql("format.reorder_some"))
        return bool(is_reordering)
    return False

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

from ..core import limits
from ..core.errors import BusyError, StorageError
from . import classifier, deferred, files
from .connection_pool import LARGE_WAL_BYTES, OpenFile, replaced
from .connections import DISK_ERRORS, RECOVER_ADVICE, busy, closed, plain_errors, transaction
from .locks import is_cancelled, waiting

_UPKEEP_SECONDS = 1.0
_PAUSE_SECONDS = 0.005
_BRIEF_WAIT_SECONDS = 0.05
_CANCEL_CHECK_SECONDS = 0.25  # threads that woke more often would slow the one that is writing
_CLOSING_WAIT_SECONDS = 1.0  # clients kill a server two seconds after closing its input


class Database:
    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        self._only_reads = read_only
        self._process = os.getpid()
        self._file_lock = threading.RLock()
        self._write_lock = threading.RLock()
        self._upkeep_lock = threading.RLock()
        self._closing = threading.Event()
        self._closed = threading.Event()
        self._unsaved_recalls = deferred.RecallCounts()
        self._written_at = 0.0
        self._file: OpenFile | None = None
        self._disk_error: Exception | None = None  # why the file is open only for reading
        with plain_errors(path):
            self._open()
        arguments = (weakref.ref(self), self._closing)
        threading.Thread(target=_upkeep_loop, args=arguments, daemon=True).start()

    def _open(self) -> OpenFile:
        try:
            file, self._disk_error = OpenFile(self.path, read_only=self._only_reads), None
        except (OSError, *DISK_ERRORS) as error:
            is_full = not isinstance(error, OSError) or error.errno in (errno.ENOSPC, errno.EDQUOT)
            if not (is_full and files.size(self.path)):
                raise
            file, self._disk_error = OpenFile(self.path, lacks_space=True), error
        self._file = file
        self.read_only, self.was_upgraded = file.read_only, file.was_upgraded
        # The finalizer also runs at exit, for a store that was never closed.
        self._release_file = weakref.finalize(self, file.release)
        return file

    def _retry_full_disk(self) -> None:
        """Close a file that was opened on a full disk, since space may have been freed.

        The next call opens it again. No connection may stay open meanwhile, because the connections
        of one process share their read-only mapping of the shared memory.
        """
        with self._file_lock:
            if self._disk_error and self._file and self._file.is_idle:
                self._close_file()

    def _close_file(self) -> None:
        self._file = None
        self._release_file()

    def _acquire_file(self) -> OpenFile:
        """Return the file at the path, reopening it if needed. The caller must release it."""
        self._refuse_fork()
        with self._file_lock:
            if self._closed.is_set():
                raise closed(self.path)
            file = self._file
            if not (file and file.is_at_its_path()):
                self._close_file()
                if not files.size(self.path):  # creating an empty store would hide the loss
                    raise StorageError(
                        f"{self.path} was moved or deleted while in use; put it back, or restart "
                        f"to begin an empty store, or {RECOVER_ADVICE}."
                    )
                file = self._open()
            file.acquire()
            return file

    def _refuse_fork(self) -> None:
        if os.getpid() != self._process:
            raise StorageError(
                "This store was opened before a fork, which SQLite's locks do not survive; "
                "open a new MemoryStore in each process."
            )

    @contextmanager
    def _reader(self, *, is_chore: bool = False) -> Iterator[apsw.Connection]:
        with plain_errors(self.path):
            file = self._acquire_file()
            try:
                connection = file.take_reader(is_chore=is_chore)
                try:
                    yield connection
                finally:
                    file.give_back(connection, is_chore=is_chore)
            finally:
                file.release()

    @contextmanager
    def read(self, *, is_chore: bool = False) -> Iterator[apsw.Connection]:
        """Yield a connection in a read transaction. `is_chore` marks background work."""
        with self._reader(is_chore=is_chore) as connection:
            if self._unsaved_recalls:
                self._unsaved_recalls.save(connection)
            deferred.classify(connection)
            with transaction(connection, "BEGIN"):
                yield connection

    @contextmanager
    def _current_file(self) -> Iterator[OpenFile]:
        with plain_errors(self.path):
            file = self._acquire_file()
            try:
                yield file
            finally:
                file.release()

    @contextmanager
    def same_file(self) -> Iterator[None]:
        """Raise ReplacedError after the block if the store's file was replaced during it."""
        with self._current_file() as file:
            yield
            if not file.is_at_its_path():
                raise replaced(self.path)

    @contextmanager
    def long_read(self, *, snapshot: bool = True) -> Iterator[apsw.Connection]:
        """Yield a new connection, for work that would push recall's pages out of the cache."""
        with self._current_file() as file:
            connection = file.connect()
            try:
                deferred.classify(connection)
                if snapshot:
                    connection.execute("BEGIN")
                yield connection
                if connection.total_changes() and not file.is_at_its_path():
                    raise replaced(self.path)  # the user's own SQL may write
            finally:
                connection.close(True)

    @contextmanager
    def writer(self, seconds: float | None = None) -> Iterator[apsw.Connection]:
        """Yield the writing connection, outside a transaction."""
        self._refuse_fork()  # the lock may have been copied while it was held
        seconds = self._acquire_write_lock(seconds)
        try:
            self._retry_full_disk()
            with self._current_file() as file, waiting(file.writer, seconds):
                if self._disk_error and not self._only_reads:
                    raise self._disk_error.with_traceback(None)
                if file.read_only:
                    raise apsw.ReadOnlyError("attempt to write a readonly database")
                yield file.writer
                if not file.is_at_its_path():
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
            classifier.classify_all(connection)  # what plain SQL has written since the last call
            yield connection
            classifier.classify_all(connection)

    @contextmanager
    def write_if_free(self, seconds: float = _BRIEF_WAIT_SECONDS) -> Iterator[apsw.Connection]:
        """Yield an unsynced transaction for derived data, or raise BusyError after a brief wait."""
        with self._reader() as connection, waiting(connection, seconds), transaction(connection):
            yield connection

    def let_others_write(self) -> None:
        """Pause between the transactions of a long job, so that other writers can get the lock."""
        time.sleep(_PAUSE_SECONDS)

    def reinforce(self, ids: Iterable[str], now: str) -> None:
        """Count a recall of each memory: at once if the file is free, otherwise soon."""
        if self.read_only:
            return
        self._unsaved_recalls.add(ids, now)
        if self._unsaved_recalls:
            with suppress(StorageError), self._reader() as connection:
                self._unsaved_recalls.save(connection)

    def _write_deferred(self, seconds: float = 0.0) -> None:
        """Do the writes that were put off. When closing, re-sort at most one batch."""
        is_chore = not self._closing.is_set()
        with suppress(StorageError), self._reader(is_chore=is_chore) as connection:
            self._unsaved_recalls.save(connection, seconds)
            deferred.settle(connection)
            deadline = time.monotonic() + _UPKEEP_SECONDS
            while deferred.reorder_some(connection) and time.monotonic() < deadline:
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

    def _has_file(self) -> bool:
        """Tell whether the open file is still at its path, and close it if it is not."""
        with self._file_lock, suppress(OSError):
            if self._file and not self._file.is_at_its_path():
                self._close_file()
        return self._file is not None

    def _upkeep(self, wal_before: object) -> object:
        """Do the deferred writes, and empty the WAL once writing has paused.

        The WAL is emptied because users copy the .db file without it. The result is the WAL's
        status, which the next call takes as `wal_before`.
        """
        with self._upkeep_lock, suppress(StorageError):
            if not self._has_file() or self.read_only:
                return None
            self._write_deferred()
            with self._current_file() as file:
                file.close_spare_readers()
                wal = size, _ = file.wal_status()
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
            if self._has_file() and not self.read_only:
                self._write_deferred(_CLOSING_WAIT_SECONDS)
            with self._file_lock:
                self._closed.set()
                self._close_file()


def _upkeep_loop(reference: "weakref.ref[Database]", closing: threading.Event) -> None:
    wal = None
    while not closing.wait(_UPKEEP_SECONDS) and (database := reference()):
        wal = database._upkeep(wal)
        del database  # so that a store that was never closed can be collected

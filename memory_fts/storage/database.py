"""The open file: one connection that reads, one that writes, and the upkeep between calls.

Two connections, so that a recall never queues behind a write that is waiting for the lock.
Any thread may call; each connection serves one whole operation at a time.
"""

import os
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import apsw

from ..model import limits
from ..model.errors import StorageError
from ..model.records import to_json
from . import files, migrations, presence
from .connections import busy, connect, patience, plain_errors, transaction
from .sqlfiles import sql

_SMALLEST_DATABASE = 512
_CACHE_KIB = 32_000
_WAL_PAGES = 4_000  # then the commit that passes this copies the WAL into the file
_RECALL_WAL_PAGES = 16_000  # so that the upkeep thread, not a recall, usually waits for the disk
_LARGE_WAL_BYTES = 32_000_000
_UPKEEP_SECONDS = 1.0
_PAUSE_SECONDS = 0.005
_MIGRATION_WAIT_SECONDS = 600.0  # another server may be converting a million rows
_CLOSING_WAIT_SECONDS = 1.5  # clients kill a server two seconds after closing its input


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._read_lock = threading.RLock()
        self._write_lock = threading.RLock()
        self._closed = threading.Event()
        self._unsaved_recalls: dict[str, tuple[int, str]] = {}  # id: how often, and when last
        with plain_errors(path), ExitStack() as opened:
            opened.callback(presence.close_unused)
            self._writer = _open(path)
            opened.callback(self._writer.close, True)
            self.read_only = self._writer.readonly("main")
            self._prepare_file()
            self._reader = _open(path)
            opened.callback(self._reader.close, True)
            # The reader writes nothing but reinforcement, which may be lost with the power.
            self._reader.pragma("synchronous", "NORMAL")
            self._reader.pragma("wal_autocheckpoint", _RECALL_WAL_PAGES)
            opened.enter_context(presence.shown(self._writer.filename))
            # Also at exit, for a store that was never closed.
            self._disconnect = weakref.finalize(self, opened.pop_all().close)
        self._wal = Path(self._writer.filename_wal)
        if not self.read_only:
            arguments = (weakref.ref(self), self._closed)
            threading.Thread(target=_keep_up, args=arguments, daemon=True).start()

    def _prepare_file(self) -> None:
        connection = self._writer
        with transaction(connection, "BEGIN"):
            found = migrations.identify(connection, self.path)
        connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0)
        if self.read_only:
            if found != migrations.FORMAT:
                raise StorageError(f"{self.path} is read-only, and must be written once to open.")
            return
        _switch_to_wal(connection)
        if found != migrations.FORMAT:
            with _waiting(connection, _MIGRATION_WAIT_SECONDS):
                migrations.migrate(connection, self.path)

    @contextmanager
    def read(self) -> Iterator[apsw.Connection]:
        """One consistent view of the file."""
        with self._read_lock, plain_errors(self.path):
            self._save_recalls()
            with transaction(self._reader, "BEGIN"):
                yield self._reader

    @contextmanager
    def long_read(self, *, snapshot: bool = True) -> Iterator[apsw.Connection]:
        """A connection of its own, for work that would keep recalls waiting."""
        with plain_errors(self.path):
            connection = _open(self.path)
            try:
                if snapshot:
                    connection.execute("BEGIN")
                yield connection
            finally:
                connection.close(True)

    @contextmanager
    def writer(self, seconds: float | None = None) -> Iterator[apsw.Connection]:
        """The writing connection, outside a transaction."""
        seconds = limits.LOCK_WAIT_SECONDS if seconds is None else seconds
        deadline = time.monotonic() + seconds
        if not self._write_lock.acquire(timeout=seconds):
            raise busy(self.path)
        try:
            with plain_errors(self.path), _waiting(self._writer, deadline - time.monotonic()):
                yield self._writer
        finally:
            self._write_lock.release()

    @contextmanager
    def write(self, seconds: float | None = None) -> Iterator[apsw.Connection]:
        """A transaction that is on the disk when the block ends."""
        with self.writer(seconds) as connection, transaction(connection):
            yield connection

    def let_others_write(self) -> None:
        """Between the transactions of a long job. SQLite's lock is not handed over in turn."""
        time.sleep(_PAUSE_SECONDS)

    def reinforce(self, ids: Iterable[str], now: str) -> None:
        """Count a recall of each memory: at once if the file is free, otherwise soon."""
        if self.read_only:
            return
        with self._read_lock:
            for memory_id in ids:
                count, _ = self._unsaved_recalls.get(memory_id, (0, now))
                self._unsaved_recalls[memory_id] = (count + 1, now)
            self._save_recalls()

    def _save_recalls(self, seconds: float = 0.0) -> None:
        if self._unsaved_recalls:
            # A locked file or a full disk must not fail the recall; the counts wait.
            with suppress(apsw.Error), _waiting(self._reader, seconds):
                with transaction(self._reader):
                    recalls = {"recalls": to_json(self._unsaved_recalls)}
                    self._reader.execute(sql("reinforce.count"), recalls)
                self._unsaved_recalls.clear()

    def empty_wal(self, seconds: float) -> bool:
        """Move the WAL into the file. False when a reader or a writer prevented some of it."""
        try:
            with self.writer(seconds) as connection:
                connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        except StorageError:
            return False
        return True

    def _upkeep(self, wal_before: object) -> object:
        """Once writing has paused, make the .db file whole: users move it by copying it."""
        with self._read_lock:
            self._save_recalls()
        try:
            wal = self._wal.stat()
        except OSError:
            return None
        if wal.st_size > _LARGE_WAL_BYTES:
            self.empty_wal(0.1)  # overlapping readers never leave a gap unless writers pause
        elif wal.st_size and (wal.st_size, wal.st_mtime_ns) == wal_before:
            self.empty_wal(0)
        return wal.st_size, wal.st_mtime_ns

    def close(self) -> None:
        with self._read_lock, self._write_lock:
            if self._closed.is_set():
                return
            self._closed.set()
            self._save_recalls(_CLOSING_WAIT_SECONDS)
            if not self.read_only and files.size(self._wal):
                self.empty_wal(0.1)  # SQLite does so itself only for the last to close
            self._disconnect()


def _keep_up(reference: "weakref.ref[Database]", closed: threading.Event) -> None:
    wal = None
    while not closed.wait(_UPKEEP_SECONDS) and (database := reference()):
        wal = database._upkeep(wal)
        del database  # so that a store that was never closed can be collected


def _open(path: Path) -> apsw.Connection:
    wal_size = files.size(files.beside(path, "-wal"))
    size = files.size(path)
    if size < _SMALLEST_DATABASE and (size or wal_size):
        # SQLite would take it for a new file, and delete the WAL.
        raise StorageError(f"{path} is cut short or not a database, so it was left untouched.")
    if not size:
        files.create_private(path)
    try:
        return _configured(connect(str(path)), keep_wal=wal_size > 0)
    except (apsw.CantOpenError, apsw.ReadOnlyError):
        if wal_size or os.access(path.parent, os.W_OK):
            raise
        # In a read-only folder SQLite cannot make the files that readers of a WAL share.
        connection = connect(path.as_uri() + "?immutable=1", read_only=True)
        return _configured(connection, keep_wal=True)


def _configured(connection: apsw.Connection, *, keep_wal: bool) -> apsw.Connection:
    with ExitStack() as on_failure:
        on_failure.callback(connection.close, True)
        # Until the file is known to be ours, closing must not write to it.
        connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep_wal)
        connection.set_busy_handler(patience(limits.LOCK_WAIT_SECONDS))
        connection.pragma("synchronous", "FULL")
        connection.pragma("fullfsync", True)  # on macOS, fsync alone stops at the drive's cache
        connection.pragma("cache_size", -_CACHE_KIB)
        connection.pragma("wal_autocheckpoint", _WAL_PAGES)
        connection.pragma("journal_size_limit", _LARGE_WAL_BYTES)
        on_failure.pop_all()
    return connection


@contextmanager
def _waiting(connection: apsw.Connection, seconds: float) -> Iterator[None]:
    connection.set_busy_handler(patience(seconds))
    try:
        yield
    finally:
        connection.set_busy_handler(patience(limits.LOCK_WAIT_SECONDS))


def _switch_to_wal(connection: apsw.Connection) -> None:
    """The switch ignores the busy handler, so ask it here."""
    keep_waiting = patience(limits.LOCK_WAIT_SECONDS)
    tries = 0
    while True:
        try:
            connection.pragma("journal_mode", "wal")
            return
        except apsw.BusyError:
            if not keep_waiting(tries):
                raise
            tries += 1

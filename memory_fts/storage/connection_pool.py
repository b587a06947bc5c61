"""A pool of connections to one file: one that writes, and a few that read.

If another file is moved to the same path, the pool stays with the old file. `Database` then opens a
new pool.
"""

import itertools
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import apsw

from ..core import limits
from ..core.errors import DamagedError, ReplacedError, StorageError
from . import copies, files, migrations, wal_guard
from .connections import (
    RECOVER_ADVICE,
    Connection,
    busy_handler,
    connect,
    connect_immutable,
    connect_on_full_disk,
    keep_trying,
    transaction,
    waiting,
    writing_to,
)
from .sqlfiles import sql

LARGE_WAL_BYTES = 32_000_000
_SMALLEST_DATABASE = 512
_CACHE_KIB = 16_000
_READER_CACHE_KIB = 6_000  # smaller, since each reader has its own
_WAL_PAGES = 4_000  # A commit that takes the WAL past this many pages runs a checkpoint.
_READER_WAL_PAGES = 16_000  # higher, so that a recall seldom has to run a checkpoint
_MOST_READERS = 8
_IDLE_READERS = 2
_TRUNCATION_SECONDS = 0.2
_MIGRATION_WAIT_SECONDS = 600.0  # Another server may be converting a million rows.

_pool_numbers = itertools.count(1)


class ConnectionPool:
    """The connections to one store file, which close when their last user releases them."""

    def __init__(
        self,
        path: Path,
        half_life: float | None,
        *,
        read_only: bool = False,
        disk_is_full: bool = False,
    ) -> None:
        """Open and upgrade the file. With `disk_is_full`, open it without writing anything."""
        self.path = path
        self.read_only = read_only or disk_is_full
        self._half_life = half_life
        self._disk_is_full = disk_is_full
        self.was_upgraded = False
        self._real = Path(os.path.realpath(path))  # SQLite keeps the WAL beside a link's target.
        self._wal = Path(f"{self._real}-wal")
        self._number = next(_pool_numbers)
        self._process = os.getpid()
        self._mutex = threading.RLock()
        self._users = 1  # This counts the `Database` that owns the pool, and each call in progress.
        self._idle: list[Connection] = []
        self._free_readers = threading.Semaphore(_MOST_READERS)
        self._upgraded_copy: Path | None = None
        self._check_or_create_file()
        self._inodes = wal_guard.inodes(self._real)
        with ExitStack() as opened:
            opened.callback(self._remove_leftovers)
            self.writer = self.connect()
            opened.callback(self.writer.close, True)
            self.read_only = self.writer.readonly("main")
            if self._prepare() != migrations.FORMAT:
                self._upgrade(opened)
            # On a full disk, these locks would wrongly tell SQLite that the shared memory is ready.
            if not disk_is_full:
                opened.enter_context(wal_guard.in_use_locks(self.writer.filename))
            self._opened = opened.pop_all()

    def _check_or_create_file(self) -> None:
        size = files.size(self._real)
        if size < _SMALLEST_DATABASE and (size or self.wal_status()[0]):
            # SQLite would treat so short a file as a new database, and delete its WAL.
            state = "cut short or not a database" if self._real.exists() else "gone but for its WAL"
            raise DamagedError(
                f"{self.path} is {state}, so it was left untouched; {RECOVER_ADVICE}."
            )
        if self.read_only and not size:
            raise StorageError(f"There is no store at {self.path}.")
        wal_guard.set_aside_foreign_wal(self._real)
        if not size:
            files.create_private(self._real)

    def _prepare(self) -> int:
        """Identify the file, switch it to WAL mode and record its inodes. Return its format."""
        with transaction(self.writer, "BEGIN"):
            found = migrations.identify(self.writer, self.path)
        self.writer.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, self._disk_is_full)
        if not self.read_only:
            _switch_to_wal(self.writer)
        self._changed_at = self._real.stat().st_ctime_ns
        before, self._inodes = self._inodes, wal_guard.inodes(self._real)
        if self._inodes.main != before.main or (self._inodes.wal and not self._inodes.shared):
            raise replaced(self.path)
        wal_guard.leave_marker(self._real, self._inodes)
        return found

    def _upgrade(self, opened: ExitStack) -> None:
        if not self.read_only:
            with waiting(self.writer, _MIGRATION_WAIT_SECONDS):
                migrations.migrate(self.writer, self.path)
            self.was_upgraded = True
            return
        # An older file that is not to be written is read from a private copy.
        import tempfile

        copy = Path(opened.enter_context(tempfile.TemporaryDirectory()), self._real.name)
        files.create_private(copy)
        self._copied_wal = self.wal_status()
        with writing_to(copy):
            copies.write(self.writer, copy)
            with closing(connect(str(copy))) as connection:
                migrations.migrate(connection, self.path, back_up=False)
        self._upgraded_copy = copy

    def connect(self) -> Connection:
        """Open a new connection, which the caller must close."""
        if self._upgraded_copy:
            return self._configured(connect(str(self._upgraded_copy), read_only=True))
        try:
            if self._disk_is_full:
                return self._configured(connect_on_full_disk(self._real))
            return self._configured(connect(str(self._real), read_only=self.read_only))
        except (apsw.CantOpenError, apsw.ReadOnlyError, OSError):
            can_create_files = os.access(self._real.parent, os.W_OK) and not self._disk_is_full
            if self.wal_status()[0] or can_create_files:
                raise
            # SQLite cannot make the files that readers of a WAL share in a read-only folder, nor
            # on some full disks.
            return self._configured(connect_immutable(self._real))

    def _configured(self, connection: Connection) -> Connection:
        with ExitStack() as on_failure:
            on_failure.callback(connection.close, True)
            if wal_guard.inodes(self._real).main != self._inodes.main:
                # This check must come before the first statement, which opens the WAL.
                raise replaced(self.path)
            connection.pool_number, connection.half_life = self._number, self._half_life
            # Until the file is known to be ours, closing must not write to it.
            keeps_wal = self._disk_is_full or self.wal_status()[0] > 0
            connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keeps_wal)
            connection.set_busy_handler(busy_handler(limits.LOCK_WAIT_SECONDS))
            connection.pragma("synchronous", "FULL")
            connection.pragma("fullfsync", True)  # On macOS, fsync stops at the drive's cache.
            connection.pragma("cache_size", -_CACHE_KIB)
            connection.pragma("wal_autocheckpoint", _WAL_PAGES)
            connection.pragma("journal_size_limit", LARGE_WAL_BYTES)
            on_failure.pop_all()
        return connection

    @contextmanager
    def reader(self) -> Iterator[Connection]:
        """Lend out the most recently used reading connection, whose caches are warm."""
        with self._free_readers:
            with self._mutex:
                connection = self._idle.pop() if self._idle else None
            if connection is None:
                connection = self._new_reader()
            try:
                yield connection
            finally:
                with self._mutex:
                    self._idle.append(connection)

    def _new_reader(self) -> Connection:
        connection = self.connect()
        # Readers write only recall counts and derived data, which are safe to lose in a power cut.
        connection.pragma("synchronous", "NORMAL")
        connection.pragma("wal_autocheckpoint", _READER_WAL_PAGES)
        connection.pragma("cache_size", -_READER_CACHE_KIB)
        connection.pragma("temp_store", "MEMORY")
        connection.execute(sql("words.open_vocabulary"))
        return connection

    def close_spare_readers(self, keep: int = _IDLE_READERS) -> None:
        with self._mutex:
            while len(self._idle) > keep:
                spare = self._idle.pop(0)
                spare.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
                spare.close(True)

    def wal_status(self) -> tuple[int, int]:
        """Return the WAL's size and change time, or zeros if there is no WAL."""
        wal = files.status(self._wal)
        return (wal.st_size, wal.st_ctime_ns) if wal else (0, 0)

    def is_at_its_path(self) -> bool:
        """Tell whether the path still names this file and the WAL that these connections use."""
        main = files.status(self.path)  # The path may be a link that now points elsewhere.
        now = wal_guard.inodes(self._real)._replace(main=wal_guard.inode(main))
        if not main or now != self._inodes:
            return False
        if self._upgraded_copy:
            return (main.st_ctime_ns, self.wal_status()) == (self._changed_at, self._copied_wal)
        if main.st_ctime_ns != self._changed_at:
            # The file changed: by a checkpoint, or because `cp` wrote over it.
            if self._is_newer_than_its_wal() or self._was_overwritten():
                return False
            self._changed_at = main.st_ctime_ns
        return True

    def _is_newer_than_its_wal(self) -> bool:
        """Tell whether the file changed after its WAL was emptied, which means it was overwritten.

        A checkpoint empties the WAL last. The check is retried, because a file system may show the
        WAL as empty just before it updates the WAL's time.
        """

        def is_checkpointed() -> bool:
            main, wal = files.status(self.path), files.status(self._wal)
            return bool(main and wal and (wal.st_size or wal.st_ctime_ns >= main.st_ctime_ns))

        if not self._inodes.wal:
            return self.read_only
        return not keep_trying(is_checkpointed, _TRUNCATION_SECONDS)

    def _was_overwritten(self) -> bool:
        is_cut_short = files.size(self._real) < _SMALLEST_DATABASE
        return is_cut_short or bool(
            self._inodes.wal and wal_guard.uses_rollback_journal(self._real)
        )

    @property
    def is_idle(self) -> bool:
        return self._users == 1

    def acquire(self) -> None:
        with self._mutex:
            self._users += 1

    def release(self) -> None:
        """Drop one user, and close the connections after the last. A forked child does nothing."""
        if os.getpid() != self._process:
            return
        with self._mutex:
            self._users -= 1
            if self._users:
                return
        with self._opened:
            self.close_spare_readers(keep=0)
            with suppress(apsw.Error, OSError):
                self._checkpoint_before_closing()

    def _checkpoint_before_closing(self) -> None:
        """Copy the WAL into the file before closing, unless `cp` has overwritten the file."""
        if self.is_at_its_path():
            # SQLite's own checkpoint on closing runs only for the last connection of all.
            wanted = self.wal_status()[0] > 0
        else:
            self.writer.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            now = wal_guard.inodes(self._real)
            lost_its_wal = not now.wal and not self._was_overwritten()
            wanted = now.main != self._inodes.main or lost_its_wal
        if wanted and not self.read_only:
            with waiting(self.writer, 0.1):
                self.writer.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def _remove_leftovers(self) -> None:
        wal_guard.close_unused_descriptors()
        with suppress(OSError, StorageError):
            wal_guard.set_aside_foreign_wal(self._real)
            for stray in files.starting_with(self._real, copies.STRAY_WAL):
                if not files.size(stray):
                    stray.unlink()


def replaced(path: Path) -> ReplacedError:
    return ReplacedError(
        f"{path} was replaced, moved or deleted during this call, so the file that is there now "
        "was not changed; try again."
    )


def _switch_to_wal(connection: apsw.Connection) -> None:
    """Switch to WAL mode, with retries, because this pragma does not call the busy handler."""

    def switch() -> bool:
        with suppress(apsw.BusyError):
            connection.pragma("journal_mode", "wal")
            connection.pragma("schema_version")  # The first read creates the WAL.
            return True
        return False

    if not keep_trying(switch, limits.LOCK_WAIT_SECONDS):
        raise apsw.BusyError

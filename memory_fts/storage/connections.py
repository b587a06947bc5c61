"""Opens SQLite connections, runs transactions, waits for locks, and translates SQLite's errors."""

import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PurePath
from urllib.parse import quote

import apsw

from ..core import limits, records, sharing, weights
from ..core.errors import BusyError, DamagedError, StorageError
from . import files
from .sqlfiles import sql

_cancel: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)


@contextmanager
def cancellable(cancel: threading.Event) -> Iterator[None]:
    """Let another thread cancel the block's writes by setting `cancel`.

    A write that has not begun by then raises BusyError. One that has begun is not interrupted.
    """
    token = _cancel.set(cancel)
    try:
        yield
    finally:
        _cancel.reset(token)


def is_cancelled() -> bool:
    cancel = _cancel.get()
    return cancel is not None and cancel.is_set()


def busy_handler(seconds: float) -> Callable[[int], bool]:
    """Make a handler that retries a locked file often.

    SQLite's default handler waits longer and longer, so a writer might never get the lock.
    """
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


# apsw evicts a compiled statement after this many others have run, and allows no larger cache.
# Compiling the ranking query again costs more than a whole recall.
_STATEMENT_CACHE_SIZE = 512
RECOVER_ADVICE = "`memory-fts recover BACKUP` puts a backup in its place"
# What SQLite raises on a full disk, depending on which of its files could not grow or be made.
DISK_ERRORS = (apsw.FullError, apsw.IOError, apsw.CantOpenError)
_CAUSES: dict[type[apsw.Error], str] = {
    apsw.FullError: "its disk is full; free some space and try again",
    apsw.IOError: "its disk reported an I/O error, or is full",
    apsw.ReadOnlyError: "the file or its folder is read-only, or it was opened so",
    apsw.CantOpenError: "the file cannot be opened; check that it and its folder can be written",
    apsw.NotADBError: "it is not a SQLite database, or its start is damaged; " + RECOVER_ADVICE,
    apsw.CorruptError: "the file is damaged; unless `doctor --fix` mends it, " + RECOVER_ADVICE,
}


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    """Turn SQLite and OS errors in the block into a StorageError that names the path and cause."""
    try:
        yield
    except apsw.BusyError as error:
        raise busy(path) from error
    except apsw.ConnectionClosedError as error:
        raise closed(path) from error
    except apsw.Error as error:
        cause = _CAUSES.get(type(error), "run `memory-fts doctor` to find out why")
        if isinstance(error, DISK_ERRORS) and files.is_disk_full(path):
            cause = _CAUSES[apsw.FullError]
        detail = "" if str(error) == "not an error" else f" ({error})"  # a failed backup's text
        is_damage = isinstance(error, apsw.CorruptError | apsw.NotADBError)
        kind = DamagedError if is_damage else StorageError
        raise kind(f"Cannot use {path}: {cause}{detail}.") from error
    except BrokenPipeError:
        raise  # The reader of an export has closed the pipe, which is no fault of the store.
    except OSError as error:
        raise StorageError(f"Cannot use {error.filename or path}: {error.strerror}.") from error


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Report a disk error in the block as a failure to write `path`, and not the store."""
    try:
        yield
    except (StorageError, OSError, *DISK_ERRORS) as error:
        cause = error.__cause__ if isinstance(error, StorageError) else error
        if not isinstance(cause, (OSError, *DISK_ERRORS)):
            raise
        with plain_errors(path):
            raise cause from None


def busy(path: Path) -> BusyError:
    if is_cancelled():
        return BusyError("The call was cancelled, so nothing was written.")
    return BusyError(f"{path} is locked by another writer, so nothing was written; try again.")


def closed(path: Path) -> StorageError:
    return StorageError(f"The store {path} is closed.")


class Connection(apsw.Connection):
    pool_number = 0  # identifies the `ConnectionPool` that opened the connection
    half_life: float | None = None  # in days, if this process was configured with one


def half_life_days(connection: apsw.Connection) -> float:
    """Return the half-life of memories' decay: the one set for this process, or else the file's."""
    return getattr(connection, "half_life", None) or saved_half_life(connection)


def saved_half_life(connection: apsw.Connection) -> float:
    """Return the half-life of memories' decay that the file records for its views and sort keys."""
    days: float | None = connection.execute(sql("format.half_life")).get
    return days or weights.DEFAULT_HALF_LIFE_DAYS


def epoch(connection: apsw.Connection) -> tuple[int, int]:
    """Return a value that changes whenever data cached from the store becomes invalid.

    It changes when another file takes the path, and with the schema: after `recover`,
    `doctor --fix`, an erasure or a bulk load.
    """
    return getattr(connection, "pool_number", 0), connection.execute("PRAGMA schema_version").get


def connect(name: str, *, read_only: bool = False, create: bool = False) -> Connection:
    """Open a connection and register our SQL functions on it.

    With `create`, the name "" opens a temporary file that is deleted when it is closed.
    """
    flags = apsw.SQLITE_OPEN_READONLY if read_only else apsw.SQLITE_OPEN_READWRITE
    flags |= apsw.SQLITE_OPEN_CREATE if create else 0
    connection = Connection(
        name, flags | apsw.SQLITE_OPEN_URI, statementcachesize=_STATEMENT_CACHE_SIZE
    )
    # Otherwise a bound LIMIT makes SQLite compile the statement again for each call.
    connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
    connection.create_scalar_function("memory_weight", weights.memory_weight, 8, deterministic=True)  # type: ignore[arg-type]
    connection.create_scalar_function("colleague_may_see", sharing.colleague_may_see, 8)
    connection.create_scalar_function("casefold", _casefold, 1, deterministic=True)
    connection.create_scalar_function("text_hash", _hash_of_bytes, 1, deterministic=True)
    return connection


def connect_immutable(path: PurePath) -> Connection:
    """Read a file that has no WAL, without a lock and without making any file beside it."""
    return _connect_by_uri(path, "immutable=1")


def connect_on_full_disk(path: Path) -> Connection:
    """Open a store for reading when the disk is too full for SQLite to write its `-shm` file.

    The WAL is still read and the usual locks are taken, but the WAL's index is kept in memory.
    """
    files.create_private(files.beside(path, "-shm"))  # SQLite needs it, if only as an empty file.
    return _connect_by_uri(path, "readonly_shm=1")


def _connect_by_uri(path: PurePath, option: str) -> Connection:
    # `as_uri` would turn the server of a UNC path into a host, which SQLite refuses.
    return connect(f"file:{quote(os.fsencode(path), safe='')}?{option}", read_only=True)


def text_hash(content: str) -> int:
    """Hash a text so that all its copies (see `records.comparable`) can be looked up.

    Different texts can share a hash, so callers compare the texts too.
    """
    loose = records.squeeze(content.casefold().replace("*", "")).rstrip(".。")
    return zlib.crc32(loose.encode()) - 2**31


def _casefold(*text: object) -> str:
    """Fold case in any script, since SQLite's lower() handles only ASCII."""
    return str(records.decode(text[0]) or "").casefold()


def _hash_of_bytes(*content: object) -> int:
    return text_hash(records.decode(content[0]) or "")


@contextmanager
def transaction(connection: apsw.Connection, begin: str = "BEGIN IMMEDIATE") -> Iterator[None]:
    """Run the block in a transaction, and roll it back on an error.

    The default is IMMEDIATE, because a read that turns into a write fails at once if the file is
    locked, instead of waiting.
    """
    connection.execute(begin)
    try:
        yield
        connection.execute("COMMIT")
    except BaseException:
        if connection.in_transaction:
            with suppress(apsw.Error):  # the first error is the one to report
                connection.execute("ROLLBACK")
        raise

"""Protects a store's WAL from two accidents that SQLite does not prevent.

SQLite finds a file's WAL by name alone, so after `mv backup.db memory.db` it would apply the old
file's WAL to the new file, and ruin it. Whoever opens a store therefore leaves a marker whose name
holds the inode numbers of the file, its WAL and its shared memory. The marker is a hard link to the
shared memory, which keeps that number from being given to a later file.

A second copy of SQLite in this process, such as Python's `sqlite3`, sees none of our POSIX locks,
since they belong to the whole process. On closing, it would delete the WAL that we still write to.
So on Linux we repeat SQLite's "in use" locks as locks of one open file, which it does see.
"""

import os
import struct
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from ..core import limits
from . import copies, files
from .connections import busy, connect, keep_trying

_MAGIC = b"SQLite format 3\0"
_JOURNAL_BYTE = 18  # of the header: 1 for a rollback journal, as in each of our backups; 2 for WAL
# For each file's suffix, the start and length of the bytes that an open connection keeps locked.
_IN_USE_BYTES = {"": (0x40000002, 510), "-shm": (128, 1)}

_mutex = threading.RLock()
_users: Counter[int] = Counter()  # by descriptor
# This maps (device, inode or else name) to (descriptor, the database's path).
_descriptors: dict[tuple[int, int | str], tuple[int, str]] = {}


class Inodes(NamedTuple):
    """The inode numbers of a store, its WAL and its shared memory. A missing file has 0."""

    main: int
    wal: int
    shared: int


def inode(found: os.stat_result | None) -> int:
    """Return a file's inode, or 0 if it is missing. Drives that report 0 for every file get 1."""
    return (found.st_ino or 1) if found else 0


def inodes(path: Path) -> Inodes:
    return Inodes(*(inode(files.status(f"{path}{suffix}")) for suffix in ("", "-wal", "-shm")))


def leave_marker(path: Path, own: Inodes) -> None:
    """Leave the marker that says these files belong together, if the disk has hard links."""
    with suppress(OSError):
        os.link(files.beside(path, "-shm"), _marker(path, "-".join(map(str, own))))


def _marker(path: Path, numbers: str) -> Path:
    return path.with_name(f".{path.name}-inodes-{numbers}")


def uses_rollback_journal(path: Path) -> bool:
    """Tell whether a database uses a rollback journal, so that no WAL can belong to it."""
    # Read through SQLite: closing a descriptor of our own would drop this process's locks.
    with suppress(apsw.Error), closing(connect(str(path), read_only=True)) as connection:
        _, header = connection.read("main", 0, 0, _JOURNAL_BYTE + 1)
        return header.startswith(_MAGIC) and header[_JOURNAL_BYTE] == 1
    return False


def set_aside_foreign_wal(path: Path) -> None:
    """Move aside a WAL left by an earlier file at this path, so that SQLite does not apply it.

    Marker files beside the store record which file a WAL belongs to. Outdated ones are deleted.
    """
    if not os.access(path.parent, os.R_OK | os.W_OK):
        return
    with folder_locked(path):
        now = inodes(path)
        markers = files.starting_with(_marker(path, ""))
        own = _marker(path, "-".join(map(str, now)))
        outdated = [marker for marker in markers if marker != own]
        is_foreign_wal = own not in markers and any(
            marker.name.endswith(f"-{now.wal}-{now.shared}")
            and marker.stat().st_ino == now.shared  # Copying a folder breaks the link.
            for marker in outdated
        )
        if is_foreign_wal or (now.wal and uses_rollback_journal(path)):
            move_wal(path, files.next_numbered(path, copies.STRAY_WAL))
            outdated = markers
        for marker in outdated:
            marker.unlink(missing_ok=True)


def move_wal(path: Path, destination: Path) -> None:
    """Clear away a WAL and its shared memory.

    A WAL that is not empty is kept at `destination`, since it may hold the last writes to the file
    that had this path before.
    """
    wal = files.beside(path, "-wal")
    if files.size(wal):
        wal.replace(destination)
    wal.unlink(missing_ok=True)
    files.beside(path, "-shm").unlink(missing_ok=True)


@contextmanager
def folder_locked(path: Path) -> Iterator[None]:
    """Lock the folder, so that only one process at a time checks who owns a WAL.

    Windows needs no lock, because it does not let an open file be replaced.
    """
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            folder = os.open(path.parent, os.O_RDONLY)
            stack.callback(os.close, folder)

            def lock() -> bool:
                try:
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError as error:
                    # Any other error means that the file system has no such locks.
                    return not isinstance(error, BlockingIOError)
                stack.callback(fcntl.flock, folder, fcntl.LOCK_UN)  # A forked child may share it.
                return True

            if not keep_trying(lock, limits.LOCK_WAIT_SECONDS):
                raise busy(path)
        yield


@contextmanager
def in_use_locks(database: str) -> Iterator[None]:
    """Hold locks during the block that show other copies of SQLite that the file is in use.

    Leave the block before closing the connections, or SQLite does not delete the WAL.
    """
    held = {}
    with _mutex, suppress(OSError):  # Some file systems have no such locks.
        for suffix, span in _IN_USE_BYTES.items() if sys.platform == "linux" else ():
            status = os.stat(database + suffix)  # noqa: PTH116
            key = (status.st_dev, status.st_ino or database + suffix)
            if key not in _descriptors:
                _descriptors[key] = (os.open(database + suffix, os.O_RDONLY), database)
            descriptor = _descriptors[key][0]
            _set_lock(descriptor, span, hold=True)
            _users[descriptor] += 1
            held[descriptor] = span
    try:
        yield
    finally:
        with _mutex:
            _users.subtract(held.keys())
            for descriptor, span in held.items():
                if not _users[descriptor]:
                    _set_lock(descriptor, span, hold=False)


def close_unused_descriptors() -> None:
    """Close our descriptors of files that have no connection left.

    They stay open until then, because closing any descriptor of a file drops all of the process's
    POSIX locks on that file.
    """
    with _mutex:
        connected = set()
        for connection in apsw.connections():
            try:
                connected.add(connection.filename)
            except apsw.ConnectionClosedError:
                continue
            except apsw.ThreadingViolationError:
                return  # Another thread is using the connection, so its file is unknown.
        for key, (descriptor, database) in list(_descriptors.items()):
            # A deleted file's space is freed only when its last descriptor is closed.
            is_deleted = not os.fstat(descriptor).st_nlink
            if not _users[descriptor] and (is_deleted or database not in connected):
                del _descriptors[key]
                os.close(descriptor)


def _set_lock(descriptor: int, span: tuple[int, int], *, hold: bool) -> None:
    if sys.platform == "linux":
        import fcntl

        request = struct.pack("hhqqi4x", fcntl.F_RDLCK if hold else fcntl.F_UNLCK, 0, *span, 0)
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, request)


def _forget_parents_locks() -> None:
    """Forget the descriptors in a forked child, since their locks are shared with its parent."""
    global _mutex
    _mutex = threading.RLock()
    _users.clear()
    _descriptors.clear()


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_forget_parents_locks)

"""Shows a second copy of SQLite in this process that the file is in use.

Python's `sqlite3` is such a copy. POSIX locks belong to a whole process, so it would see none of
ours, take itself for the last user as it closes, and delete the WAL that we go on writing to.
Linux has locks that belong to one open file instead, and these repeat SQLite's "in use" locks.
"""

import os
import struct
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import apsw

# For each file's suffix, the start and length of the bytes that an open connection keeps locked.
_IN_USE = {"": (0x40000002, 510), "-shm": (128, 1)}

_mutex = threading.RLock()
_users: Counter[int] = Counter()  # by descriptor
# This maps (device, inode or else name) to (descriptor, the database's path).
_descriptors: dict[tuple[int, int | str], tuple[int, str]] = {}


def _forget_parents_locks() -> None:
    """Forget the descriptors in a forked child, since their locks are shared with its parent."""
    global _mutex
    _mutex = threading.RLock()
    _users.clear()
    _descriptors.clear()


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_forget_parents_locks)


@contextmanager
def shown(database: str) -> Iterator[None]:
    """Hold locks during the block that show other copies of SQLite that the file is in use.

    Leave the block before closing the connections, or SQLite does not delete the WAL.
    """
    held = {}
    with _mutex, suppress(OSError):  # a file system without such locks is no worse off
        for suffix, span in _IN_USE.items() if sys.platform == "linux" else ():
            status = os.stat(database + suffix)  # noqa: PTH116
            if (key := (status.st_dev, status.st_ino or database + suffix)) not in _descriptors:
                _descriptors[key] = (os.open(database + suffix, os.O_RDONLY), database)
            descriptor = _descriptors[key][0]
            _lock(descriptor, span, hold=True)
            _users[descriptor] += 1
            held[descriptor] = span
    try:
        yield
    finally:
        with _mutex:
            _users.subtract(held.keys())
            for descriptor, span in held.items():
                if not _users[descriptor]:
                    _lock(descriptor, span, hold=False)


def close_unused() -> None:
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
                return  # another thread is using it, so its file is unknown; try next time
        for key, (descriptor, database) in list(_descriptors.items()):
            # A deleted file's space is freed only when its last descriptor is closed.
            is_deleted = not os.fstat(descriptor).st_nlink
            if not _users[descriptor] and (is_deleted or database not in connected):
                del _descriptors[key]
                os.close(descriptor)


def _lock(descriptor: int, span: tuple[int, int], *, hold: bool) -> None:
    if sys.platform == "linux":
        import fcntl

        request = struct.pack("hhqqi4x", fcntl.F_RDLCK if hold else fcntl.F_UNLCK, 0, *span, 0)
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, request)

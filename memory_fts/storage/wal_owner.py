"""Keeps a WAL away from any file but its own.

SQLite finds a file's WAL by name alone. After `mv backup.db memory.db` it would apply the old
file's WAL to the new file, and ruin it. So whoever opens a store leaves a marker whose name holds
the inode numbers of the file, its WAL and its shared memory. The marker is a hard link to the
shared memory, which keeps that number from being given to a later file.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from ..core import limits
from . import copies, files
from .connections import busy, connect
from .locks import keep_trying

_MAGIC = b"SQLite format 3\0"
_JOURNAL_BYTE = 18  # of the header: 1 for a rollback journal, as in each of our backups; 2 for WAL


class Inodes(NamedTuple):
    """The inode numbers of a store, its WAL and its shared memory. A missing file has 0."""

    main: int
    wal: int
    shared: int


def status(name: str | Path) -> os.stat_result | None:
    try:
        return os.stat(name)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return None


def inode(found: os.stat_result | None) -> int:
    """Return a file's inode, or 0 if it is missing. Drives that report 0 for every file get 1."""
    return (found.st_ino or 1) if found else 0


def inodes(path: Path) -> Inodes:
    return Inodes(*(inode(status(f"{path}{suffix}")) for suffix in ("", "-wal", "-shm")))


def mark(path: Path, own: Inodes) -> None:
    """Leave the marker that says these files belong together, if the disk has hard links."""
    with suppress(OSError):
        os.link(files.beside(path, "-shm"), _marker(path, "-".join(map(str, own))))


def _marker(path: Path, numbers: str) -> Path:
    return path.with_name(f".{path.name}-inodes-{numbers}")


def takes_no_wal(path: Path) -> bool:
    """Tell whether a database uses a rollback journal, so that no WAL can belong to it."""
    # Read through SQLite: closing a descriptor of our own would drop this process's locks.
    with suppress(apsw.Error), closing(connect(str(path), read_only=True)) as connection:
        _, header = connection.read("main", 0, 0, _JOURNAL_BYTE + 1)
        return header.startswith(_MAGIC) and header[_JOURNAL_BYTE] == 1
    return False


def separate(path: Path) -> None:
    """Move aside a WAL that belongs to another file, and delete outdated markers."""
    if not os.access(path.parent, os.R_OK | os.W_OK):
        return
    with folder_locked(path):
        now = inodes(path)
        markers = files.starting_with(_marker(path, ""))
        own = _marker(path, "-".join(map(str, now)))
        outdated = [marker for marker in markers if marker != own]
        is_foreign_wal = own not in markers and any(
            marker.name.endswith(f"-{now.wal}-{now.shared}")
            and marker.stat().st_ino == now.shared  # copying a folder breaks the link
            for marker in outdated
        )
        if is_foreign_wal or (now.wal and takes_no_wal(path)):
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
                except OSError as error:  # other errors come from file systems without such locks
                    return not isinstance(error, BlockingIOError)
                stack.callback(fcntl.flock, folder, fcntl.LOCK_UN)  # a forked child may share it
                return True

            if not keep_trying(lock, limits.LOCK_WAIT_SECONDS):
                raise busy(path)
        yield

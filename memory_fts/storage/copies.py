"""Copies a whole store, and names the copies that this program leaves beside it."""

import filecmp
from contextlib import closing
from pathlib import Path

import apsw

from . import files
from .connections import connect, connect_immutable

# In a file's name, each of these suffixes is followed by a number.
NODE_BACKUP = ".node-backup"
FORMAT_BACKUP = ".format-backup"  # from before a migration
REPLACED = ".replaced"  # the store that `recover` replaced
STRAY_WAL = ".stray-wal"  # the WAL of a file that had this path before


def beside(path: Path) -> list[Path]:
    """List the copies beside a store, including unfinished ones that a crash left."""
    suffixes = (NODE_BACKUP, FORMAT_BACKUP, REPLACED, STRAY_WAL, files.PARTIAL)
    places = dict.fromkeys((path, path.resolve()))
    found = (file for place in places for s in suffixes for file in files.starting_with(place, s))
    return list({file.resolve(): file for file in found}.values())


def copy_pages(source: apsw.Connection, destination: apsw.Connection) -> None:
    """Copy a database by pages. This is faster than VACUUM INTO, and works on a damaged file."""
    with destination.backup("main", source, "main") as copying:
        copying.step(-1)


def temporary(source: apsw.Connection) -> apsw.Connection:
    """Copy a database to a private file, which is deleted when the returned connection closes."""
    copy = connect("", create=True)
    copy_pages(source, copy)
    return copy


def write(source: apsw.Connection, empty_file: Path) -> None:
    """Copy the store into one file without a WAL. The caller must fsync that file."""
    with closing(connect(str(empty_file))) as copy:
        copy.pragma("locking_mode", "exclusive")  # so that it makes no shared-memory file
        copy.pragma("synchronous", "OFF")
        copy_pages(source, copy)
        copy.pragma("writable_schema", True)  # lets the next pragma pass over a damaged schema
        copy.pragma("journal_mode", "delete")


def keep(path: Path, suffix: str) -> Path:
    """Copy the store to a new numbered file beside it, PATH+SUFFIX-N, and return that path.

    If an identical copy exists, that one is returned instead. The caller holds the write lock.
    """
    kept = files.next_numbered(path, suffix)  # never overwrite an earlier copy
    with closing(connect(str(path))) as reader, files.written_whole(kept) as partial:
        write(reader, partial)
    for earlier in files.starting_with(path, suffix):
        if earlier != kept and filecmp.cmp(earlier, kept, shallow=False):
            kept.unlink()  # An earlier, interrupted attempt has made an identical copy.
            return earlier
    return kept


def open_untouched(path: Path) -> apsw.Connection:
    """Read a copy without changing it. Unless it has a WAL, no file appears beside it either."""
    has_wal = files.size(files.beside(path, "-wal"))
    return connect(str(path), read_only=True) if has_wal else connect_immutable(path)

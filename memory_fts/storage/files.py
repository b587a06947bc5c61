"""Creates files that only their owner can read, and writes them atomically."""

import glob
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import InvalidInputError

PARTIAL = ".partial"
_LEAST_FREE_BYTES = 32_768  # the size of SQLite's shared-memory file


def create_private(path: Path) -> None:
    """Create the file, empty, with its folders, unless it exists."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def next_numbered(path: Path, suffix: str) -> Path:
    """Return the first of PATH+SUFFIX-1, PATH+SUFFIX-2 and so on that does not exist."""
    names = (beside(path, f"{suffix}-{number}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def starting_with(path: Path, suffix: str = "") -> list[Path]:
    """List the files in the same folder whose names start with PATH+SUFFIX."""
    return sorted(path.parent.glob(glob.escape(path.name + suffix) + "*"))


def status(path: str | Path) -> os.stat_result | None:
    """Return the result of stat(), or None if the file does not exist."""
    try:
        return os.stat(path)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return None


def size(path: Path) -> int:
    found = status(path)
    return found.st_size if found else 0


def is_disk_full(path: Path) -> bool:
    import shutil  # shutil is needed only after an error, and would slow every command's start.

    try:
        return shutil.disk_usage(path.parent).free < _LEAST_FREE_BYTES
    except OSError:
        return False


def is_same(one: Path, other: Path) -> bool:
    """Tell whether two paths name one file, even on a file system where every inode is 0."""
    return one.samefile(other) if one.stat().st_ino else one.resolve() == other.resolve()


def refuse_store_itself(path: Path, store: Path) -> None:
    """Raise if a path names the store, its WAL or its shared memory.

    Writing there would destroy the store, and even closing the file would drop SQLite's locks.
    """
    for own in (store, beside(store, "-wal"), beside(store, "-shm")):
        if path.exists() and own.exists() and is_same(path, own):
            raise InvalidInputError(f"{path} is the store itself; name another file.")


@contextmanager
def written_whole(path: Path, place: Callable[[Path, Path], object] = os.replace) -> Iterator[Path]:
    """Write a file atomically: yield a temporary path to fill, and then move it to `path`.

    Only its owner can read the file. `place` is the function that moves it.
    """
    partial = beside(path, PARTIAL)
    for leftover in (partial, beside(partial, "-journal"), beside(partial, "-wal")):
        leftover.unlink(missing_ok=True)
    create_private(partial)
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        place(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    with suppress(OSError):  # Windows cannot open a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

"""The files of a sync folder: one folder a store, and JSON Lines below a header with a checksum."""

import codecs
import hashlib
import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..model import limits, records
from ..model.errors import InvalidInputError
from ..storage import files
from ..storage.connections import connect, plain_errors, transaction
from ..storage.waiting import patience
from .merge_records import SYNC_HEADER, Record

ENDING = ".jsonl"
_VERSION = 1
_LARGEST_FILE = 200_000_000  # bytes; 100 memories at every limit take less


class Share(NamedTuple):
    """What a store shares: all, or a project and the marks by which others can recognise it."""

    project: str | None
    marks: list[str]


def digest(value: object, length: int) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:length]


@contextmanager
def store_name(store: Path) -> Iterator[str]:
    """The name under which the store writes. Meanwhile no other sync of the store can run.

    Whatever the store holds is in a copy of it too. So the name comes from what no copy keeps: the
    inode and change time of a small file beside the store, which also serves as the lock.
    """
    marker = files.beside(store.resolve(), "-sync")
    files.create_private(marker)
    with plain_errors(marker), closing(connect(str(marker))) as connection:
        connection.set_busy_handler(patience(limits.LOCK_WAIT_SECONDS))
        with transaction(connection):
            if not (number := connection.pragma("user_version")):
                number = int.from_bytes(os.urandom(3)) + 1
                connection.pragma("user_version", number)
        with transaction(connection):
            status = marker.stat()
            yield "store-" + digest([number, status.st_ino, status.st_ctime_ns], 12)


def listing(folder: Path, problems: list[str]) -> dict[str, str]:
    """The signature of each file, by its name within the folder. Links are not followed."""
    found = {}
    for entry in entries(folder):
        try:
            if entry.is_dir(follow_symlinks=False):
                for file in entries(Path(entry)):
                    if file.name.endswith(ENDING):
                        status = file.stat(follow_symlinks=False)
                        found[f"{entry.name}/{file.name}"] = signature(status)
            elif entry.name.endswith(ENDING):
                problems.append(f"{entry.name}: it is in no store's folder; use `import` for it.")
            elif entry.is_symlink():
                problems.append(f"{entry.name}: it is a link, which sync does not follow.")
        except OSError as error:
            problems.append(f"{entry.name}: {error.strerror}.")
    return found


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """Without the hidden ones, which belong to git or a sync tool."""
    with os.scandir(folder) as found:
        return sorted((e for e in found if not e.name.startswith(".")), key=lambda e: e.name)


def signature(status: os.stat_result) -> str:
    """Differs after any write, even by a tool that sets the time of modification back."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def _checksum(share: Share, lines: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\n".join([json.dumps(share).encode(), *lines])).hexdigest()


def read(path: Path) -> tuple[Share, list[bytes]]:
    """The header and the lines below it. Raises InvalidInputError unless the file is whole."""
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_FILE:
            raise InvalidInputError("it is too large, or not a plain file.")
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise InvalidInputError(f"{error.strerror}.") from None
    # git may change the line endings, and an editor the blank space.
    first, *lines = [line for line in map(bytes.strip, data.splitlines()) if line] or [b""]
    header: Record = {}
    with suppress(InvalidInputError):
        header = parse(first)
    if isinstance(version := header.get(SYNC_HEADER), int) and version > _VERSION:
        raise InvalidInputError("a newer memory-fts wrote it; upgrade this one.")
    share = Share(header.get("project"), header.get("marks", []))
    is_text = isinstance(share.marks, list) and all(
        isinstance(text, str) for text in (share.project or "", *share.marks)
    )
    if not is_text or header.get("sha256") != _checksum(share, lines):
        raise InvalidInputError("its checksum is wrong, so it is incomplete, damaged or edited.")
    return share, lines


def parse(line: bytes) -> Record:
    record = None
    with suppress(ValueError, RecursionError):
        text = line.decode()
        record = json.loads(text) if len(text) <= limits.IMPORT_RECORD else None
    if not isinstance(record, dict):
        most = f"{limits.IMPORT_RECORD:,}"
        raise InvalidInputError(f"it is not a JSON object of at most {most} characters.")
    return record


def write(path: Path, share: Share, found: Iterable[Record]) -> int:
    """Make the file hold the records, or remove it if there are none. Returns the bytes written."""
    lines = [records.to_printable_json(record).encode() for record in found]
    if not lines:
        path.unlink(missing_ok=True)
        return 0
    with suppress(InvalidInputError):
        if read(path) == (share, lines):
            return 0
    header = {SYNC_HEADER: _VERSION, "sha256": _checksum(share, lines)}
    first = records.to_printable_json(header | (share._asdict() if share.project else {}))
    with files.written_whole(path) as partial:
        return partial.write_bytes(b"\n".join([first.encode(), *lines, b""]))

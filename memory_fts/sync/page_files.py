"""Reads and writes a sync folder's files: JSON Lines under a header with a checksum."""

import codecs
import hashlib
import json
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..core import limits, records
from ..core.errors import InvalidInputError
from ..storage import files
from ..storage.connections import writing_to
from .exchange import SYNC_HEADER, Record

ENDING = ".jsonl"
_VERSION = 3
_LARGEST_FILE = 80_000_000  # bytes; 100 memories at every limit take less
_MOST_LINES = 2_000  # twice what a store writes; a file with more fails its checksum


class Header(NamedTuple):
    """A file's header. `marks` identify a project's git repository, whatever its name."""

    project: str | None  # set in a team's folder
    marks: list[str]  # the marks of `project`
    author: str | None = None  # MEMORY_AUTHOR of the store that wrote the file
    # In the owner's folder: the marks of the file's projects.
    projects: dict[str, list[str]] = {}  # noqa: RUF012
    version: int = _VERSION

    @property
    def is_unfiltered(self) -> bool:
        """Tell whether the file is from format 2, which also gave a team its private memories."""
        return self.version == 1


def digest(value: object, length: int) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:length]


def listing(folder: Path, problems: list[str]) -> dict[str, str]:
    """Return each file's signature, by its name within the folder. Links are not followed."""
    found = {}
    for entry in entries(folder) if folder.exists() else ():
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
    """List a folder's entries, except hidden ones, which belong to git or a sync tool."""
    with os.scandir(folder) as found:
        return sorted((e for e in found if not e.name.startswith(".")), key=lambda e: e.name)


def signature(status: os.stat_result) -> str:
    """Return a value that changes with any write, even if the modification time is reset."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def _checksum(header: Header, lines: Iterable[bytes]) -> str:
    covered = header[:2] if header.is_unfiltered else header
    checksum = hashlib.sha256(json.dumps(covered).encode())
    for line in lines:
        checksum.update(b"\n" + line)
    return checksum.hexdigest()


def read(path: Path) -> tuple[Header, list[bytes]]:
    """Return a file's header and lines. Raise InvalidInputError unless the file is intact."""
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_FILE:
            raise InvalidInputError(f"it is not a plain file of at most {_LARGEST_FILE:,} bytes.")
        with path.open("rb") as file:
            # git may change the line endings, and an editor the blank space.
            first, *lines = list(islice(filter(None, map(bytes.strip, file)), _MOST_LINES)) or [b""]
    except OSError as error:
        raise InvalidInputError(f"{error.strerror}.") from None
    found: Record = {}
    with suppress(InvalidInputError):
        found = parse(first.removeprefix(codecs.BOM_UTF8))
    if isinstance(version := found.get(SYNC_HEADER), int) and version > _VERSION:
        raise InvalidInputError("a newer memory-fts wrote it; upgrade this one.")
    header = Header(
        found.get("project"),
        found.get("marks", []),
        found.get("author"),
        found.get("projects", {}),
        version or 0,
    )
    if not _has_valid_types(header) or found.get("sha256") != _checksum(header, lines):
        raise InvalidInputError("its checksum is wrong, so it is incomplete, damaged or edited.")
    return header, lines


def team_headers(folder: Path) -> list[Header]:
    """Return one intact header from each store that has shared a project in the folder."""
    found: dict[str, Header] = {}
    for name in listing(folder, []):
        if (writer := name.partition("/")[0]) not in found:
            with suppress(InvalidInputError):
                found[writer], _ = read(folder / name)
    return [header for header in found.values() if header.project]


def _has_valid_types(header: Header) -> bool:
    names = [header.project or "", header.author or ""]
    return isinstance(header.projects, dict) and all(
        isinstance(texts, list) and all(isinstance(text, str) for text in texts)
        for texts in (names, header.marks, *header.projects.values())
    )


def parse(line: bytes) -> Record:
    record = None
    with suppress(ValueError, RecursionError):
        text = line.decode()
        record = json.loads(text) if len(text) <= limits.IMPORT_RECORD else None
    if not isinstance(record, dict):
        most = f"{limits.IMPORT_RECORD:,}"
        raise InvalidInputError(f"it is not a JSON object of at most {most} characters.")
    return record


def write(path: Path, header: Header, found: Iterable[Record]) -> int:
    """Write the records, or remove the file if there are none. Return the bytes written."""
    lines = [records.to_printable_json(record).encode() for record in found]
    if not lines:
        path.unlink(missing_ok=True)
        return 0
    with suppress(InvalidInputError):
        if read(path) == (header, lines):
            return 0
    given = {key: value for key, value in header._asdict().items() if value and key != "version"}
    first = {SYNC_HEADER: header.version, "sha256": _checksum(header, lines), **given}
    with writing_to(path), files.written_whole(path) as partial:
        return partial.write_bytes(
            b"\n".join([records.to_printable_json(first).encode(), *lines, b""])
        )

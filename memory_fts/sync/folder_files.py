"""The files of a sync folder: the marker that says whose it is, and each store's JSON Lines."""

import codecs
import hashlib
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..core import limits, records
from ..core.errors import InvalidInputError
from ..projects import projects, repositories
from ..storage import files
from ..storage.connections import connect, plain_errors, transaction, waiting, writing_to
from ..storage.database import Database
from ..storage.sqlfiles import sql
from .exchange import SYNC_HEADER, Record

ENDING = ".jsonl"
_VERSION = 3
_LARGEST_FILE = 80_000_000  # bytes; 100 memories at every limit take less
_MOST_LINES = 2_000  # twice what a store writes; a file with more fails its checksum


class Header(NamedTuple):
    """The first line of a sync file. Its `marks` identify the project's git repository."""

    project: str | None  # set in a team's folder
    marks: list[str]  # the marks of `project`
    author: str | None = None  # MEMORY_AUTHOR of the store that wrote the file
    # In the owner's folder: the marks of the file's projects.
    projects: dict[str, list[str]] = {}  # noqa: RUF012
    version: int = _VERSION

    @property
    def is_unfiltered(self) -> bool:
        """Tell whether the file has the old format that gave a team even private memories."""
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


# The marker files. Their text is fixed, so that two stores never cause a git conflict over them.
_TEAM = ("memory-fts-team.txt", b"For a team: `memory-fts sync FOLDER --project NAME`.\n")
_OWN = ("memory-fts-own.txt", b"For one person's machines. It holds their whole store.\n")
_WHOLE_STORE = re.compile(r"store-[0-9a-f]{12}")
_ONE_PROJECT = re.compile(r"store-[0-9a-f]{12}-[0-9a-f]{6}")


def claim(folder: Path, store: str, *, for_team: bool, allow_git: bool) -> None:
    """Create the folder and mark it as a team's or the owner's. Refuse one of the other kind."""
    if folder.exists() and not folder.is_dir():
        raise InvalidInputError(f"{folder} is a file; name a folder to sync with.")
    writers = {name.partition("/")[0] for name in listing(folder, [])}
    if for_team:
        others = filter(_WHOLE_STORE.fullmatch, writers - {store})
        # Someone who ran `sync --all` in a repository by mistake cleans it with --project.
        may_clean = repositories.find(folder.resolve()) and not any(others)
        if (folder / _OWN[0]).exists() and not may_clean:
            raise InvalidInputError(
                f"{folder} holds all the memories of one person's machines; "
                "name another folder for the team."
            )
    elif _is_in_team_folder(folder) or any(map(_ONE_PROJECT.fullmatch, writers)):
        raise InvalidInputError(
            f"{folder} is a team's folder; give --project, or name another for your own machines."
        )
    elif not allow_git and repositories.find(folder.resolve()):
        raise InvalidInputError(
            f"{folder} is in a git repository. Give --project to share a project with a team, or "
            "--all to put your whole store there, with your chats and every project."
        )
    (name, text), (other, _) = (_TEAM, _OWN) if for_team else (_OWN, _TEAM)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / other).unlink(missing_ok=True)
    if not os.path.lexists(folder / name):
        (folder / name).write_bytes(text)


def refuse_other_project(database: Database, folder: Path, project: str) -> None:
    """Raise if a team's sync folder belongs to a project other than `project`.

    It does if its files name only other projects, or if it lies in another project's checkout. The
    project is named in each store's own files, since in the folder's shared marker file the name
    would cause git conflicts.
    """
    headers = team_headers(folder) if folder.is_dir() else []
    marks = projects.marks(database, project)

    def is_ours(header: Header) -> bool:
        if projects.same_project(marks, header.marks):
            return True
        name = repositories.storable(header.project or "")
        if name in (project, projects.AUTO):
            return not header.marks  # Other marks mean another repository of the same name.
        return projects.resolve(database, name, None) == project

    others = sorted({header.project or "" for header in headers if not is_ours(header)})
    ours = records.one_line(project)
    if others and not any(map(is_ours, headers)):
        theirs = records.one_line(repositories.storable(others[0]))
        raise InvalidInputError(
            f"{folder} is the team's folder of another project, {theirs}; name another folder for "
            f"{ours}. If the two are one project, join them with `memory-fts projects merge`."
        )
    # Earlier releases let several projects share one folder. For such a folder, and for a new one,
    # the repository that it lies in decides which project may use it.
    if (others or not headers) and (root := _other_checkout(database, folder.resolve(), project)):
        raise InvalidInputError(
            f"{folder} is in {root}, the repository of another project. Name a folder in the "
            f"repository of {ours}, or the root of a repository that holds only memories."
        )


def _other_checkout(database: Database, folder: Path, project: str) -> Path | None:
    """Return the work tree that holds the folder, if it belongs to another project."""
    if not (repositories.holding(folder) and (root := repositories.worktree(folder))):
        return None
    host = projects.of_folder(database, root, remember=False)
    if host == project or _is_for_memories(root, folder):
        return None
    with database.read() as connection:
        is_in_use = connection.execute(sql("projects.in_use"), {"name": host}).get
    # A project that the user named by hand has no repository on record, so an unused repository may
    # well belong to it.
    return root if is_in_use or projects.folders(database, project) else None


def _is_for_memories(root: Path, folder: Path) -> bool:
    """Tell whether a git repository holds nothing but sync folders and files such as a README."""
    if folder != root and folder.name.startswith("."):
        return False  # A hidden folder is meant to lie beside other work.
    if (listed := repositories.listed_files(root)) is None:
        return False
    return all(
        path.upper().startswith((".", "README", "LICENSE"))
        or path.endswith((ENDING, _TEAM[0], _OWN[0]))
        for path in listed
    )


def _is_in_team_folder(folder: Path) -> bool:
    real = folder.resolve()
    return any((place / _TEAM[0]).exists() for place in (real, *real.parents))


@contextmanager
def store_name(store: Path) -> Iterator[str]:
    """Yield the name under which the store writes, and lock out its other syncs meanwhile.

    A copy of a store must not overwrite the original's files. So the name is tied to the inode of a
    small file beside the store, which changes when the file is copied. That file is also the lock.
    """
    marker = files.beside(store.resolve(), "-sync")
    files.create_private(marker)
    with (
        plain_errors(marker),
        closing(connect(str(marker))) as connection,
        waiting(connection, limits.LOCK_WAIT_SECONDS),
    ):
        with transaction(connection):
            status = marker.stat()
            # Some file systems give every file the inode 0.
            place = str(status.st_ino or digest(str(marker), 12))
            # The formula is that of format 2, so that an upgraded store keeps its name.
            number = connection.pragma("user_version") or os.urandom(8).hex()
            new = "store-" + digest([number, status.st_ino, status.st_ctime_ns], 12)
            name = connection.execute(sql("syncing.name"), {"place": place, "name": new}).get
        with transaction(connection):
            yield name

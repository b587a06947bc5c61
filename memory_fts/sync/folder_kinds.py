"""Marks a sync folder as a team's or one person's, and names each store that writes to it."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..core import limits, records
from ..core.errors import InvalidInputError
from ..projects import projects, repositories
from ..storage import files
from ..storage.connections import connect, plain_errors, transaction
from ..storage.database import Database
from ..storage.locks import waiting
from ..storage.sqlfiles import sql
from . import page_files

# The marker files. Their text is fixed, so that two stores never cause a git conflict over them.
_TEAM = ("memory-fts-team.txt", b"For a team: `memory-fts sync FOLDER --project NAME`.\n")
_OWN = ("memory-fts-own.txt", b"For one person's machines. It holds their whole store.\n")
_WHOLE_STORE = re.compile(r"store-[0-9a-f]{12}")
_ONE_PROJECT = re.compile(r"store-[0-9a-f]{12}-[0-9a-f]{6}")


def claim(folder: Path, store: str, *, for_team: bool, allow_git: bool) -> None:
    """Create the folder and mark it as a team's or the owner's. Refuse one of the other kind."""
    if folder.exists() and not folder.is_dir():
        raise InvalidInputError(f"{folder} is a file; name a folder to sync with.")
    writers = {name.partition("/")[0] for name in page_files.listing(folder, [])}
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
    """Refuse a team's folder whose files name another project, or that lies in another's checkout.

    The name is in each store's own files and not in the marker, so it causes no git conflict.
    """
    headers = page_files.team_headers(folder) if folder.is_dir() else []
    marks = projects.marks(database, project)

    def is_ours(header: page_files.Header) -> bool:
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
    """Tell whether the repository holds only sync folders, apart from a README and the like."""
    if folder != root and folder.name.startswith("."):
        return False  # A hidden folder is meant to lie beside other work.
    if (listed := repositories.listed_files(root)) is None:
        return False
    return all(
        path.upper().startswith((".", "README", "LICENSE"))
        or path.endswith((page_files.ENDING, _TEAM[0], _OWN[0]))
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
            place = str(status.st_ino or page_files.digest(str(marker), 12))
            # The formula is that of format 2, so that an upgraded store keeps its name.
            number = connection.pragma("user_version") or os.urandom(8).hex()
            new = "store-" + page_files.digest([number, status.st_ino, status.st_ctime_ns], 12)
            name = connection.execute(sql("syncing.name"), {"place": place, "name": new}).get
        with transaction(connection):
            yield name

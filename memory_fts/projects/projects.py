"""Resolves names and folders to projects, and lists, merges and turns off projects.

A project is the text in `memories.project`. A name that holds memories always means itself. Any
other name may be another spelling of a project, the former name of a merged one, or a repository's
name.
"""

import os
import shlex
from pathlib import Path
from typing import TypedDict

import apsw

from ..core import fields, records
from ..core.errors import InvalidInputError
from ..core.sharing import Team
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import checkouts, repositories, worktrees
from .names import AUTO as AUTO
from .names import Known, folded, from_marks, is_local
from .names import same_project as same_project

_BATCH = 1_000


class Project(TypedDict):
    name: str
    memories: int  # the active ones
    folders: list[str]  # the folders in which `auto` has meant this project
    aliases: list[str]  # the names that were merged into it
    off: bool  # hooks give and keep nothing in it


def resolve(database: Database, name: str | None, default: str | None) -> str | None:
    """Return the project that `name` means. It may be `auto`, `*` (none) or None (`default`)."""
    if name == AUTO:
        return of_folder(database, worktrees.working_folder())
    if name == fields.NO_PROJECT or not (name := name or default):
        return None
    with database.read() as connection:
        if connection.execute(sql("projects.in_use"), {"name": name}).get:
            return name
        return Known(connection).meaning(name) or name


def is_auto_outside(name: str | None) -> bool:
    """Tell whether the name is `auto` while the working folder is in no repository."""
    return name == AUTO and not repositories.holding(worktrees.working_folder())


def auto_warning(name: str | None) -> str | None:
    """Warn of `auto` outside a repository, as some clients start servers in `/` or at home."""
    if not is_auto_outside(name):
        return None
    return (
        f"The project is auto, and {repositories.storable(str(Path.cwd()))} is in no git "
        "repository, so what is stored here is recalled only in this folder."
    )


def merge_hints(connection: apsw.Connection) -> list[str]:
    """Suggest the commands that would join the projects of one repository."""
    return [
        "One repository has memories under two names. To join them: "
        + shlex.join(["memory-fts", "projects", "merge", source, target])
        for source, target in Known(connection).splits()
    ]


def of_folder(
    database: Database, folder: str | Path, *, remember: bool = True, remote: str | None = None
) -> str:
    """Return the project that `auto` means in a folder, or meant while the folder existed.

    `remember=False` writes nothing. `remote` is the URL that a transcript gives for the folder's
    repository.
    """
    path = Path(folder)
    gone = []
    while not _exists(path) and path != path.parent:
        gone.append(path)
        path = path.parent
    hosted = repositories.hosted_remote(remote) if gone and remote else None
    if gone:
        with database.read() as connection:
            known = Known(connection)
        # The path may have held another repository at the time of the transcript.
        met = {
            c.folder: c.project
            for c in known.checkouts
            if not (hosted and c.remote) or c.remote.lower() == hosted.lower()
        }
        for parent in gone:
            if project := met.get(str(parent)) or known.spelled(
                repositories.path_name(parent / ".git")
            ):
                return project
        if hosted and (project := checkouts.of_remote(database, hosted, remember=remember)):
            return project
        if project := known.plain_folders.get(str(gone[0])):
            return project
    if path.is_absolute() and (repository := repositories.holding(path)):
        return checkouts.of_repository(database, repository, remember=remember)
    # A folder that is gone is known by its whole path, since unrelated folders share names.
    plain = gone[0] if gone else Path(os.path.realpath(path))
    return checkouts.of_plain_folder(database, plain, remember=remember)


def _exists(path: Path) -> bool:
    try:
        return path.is_absolute() and path.exists()
    except OSError:
        return False


def marks(database: Database, project: str) -> list[str]:
    """Return the marks that identify the project to another store, where its name may differ."""
    with database.read() as connection:
        recorded = [c for c in Known(connection).checkouts if c.project == project]
    found = {mark for checkout in recorded for mark in checkout.marks()}
    names = {project, *(name for checkout in recorded for name in checkout.names())}
    # A local remote is a path of this machine, which is nobody else's business.
    public = {mark for mark in found if not is_local(mark)}
    return sorted(public | {f"name:{folded(name)}" for name in names})


def folders(database: Database, project: str) -> list[Path]:
    """List the project's checkouts on this machine, as last seen, and their linked work trees."""
    with database.read() as connection:
        recorded = Known(connection).checkouts
    roots = {Path(c.folder) for c in recorded if c.project == project and c.folder}
    return sorted(roots.union(*map(repositories.linked_worktrees, roots)))


def team(database: Database, project: str) -> Team:
    """Return the project's `Team`: the hashed names of its repositories, and its local folders."""
    with database.read() as connection:
        recorded = [c for c in Known(connection).checkouts if c.project == project]
    found = (repositories.places(c.first_commit, c.remote, c.checkout) for c in recorded)
    return Team(sorted(set().union(*found)), folders(database, project))


def of_marks(database: Database, name: str, marks: list[str]) -> str:
    """Return our name for the project that another of the user's machines calls `name`.

    The repository is recorded, so the answer stays the same and a later clone gets that project.
    """
    if not (theirs := from_marks(name, marks)):
        return name
    with database.read() as connection:
        if project := Known(connection).of_same_repository(theirs, name):
            return project
    with database.write() as connection:
        known = Known(connection)
        if project := known.of_same_repository(theirs, name):
            return project
        project = known.aliases.get(name, name)
        if any(c.project == project and c.marks() for c in known.checkouts):
            project = theirs[0].suffixed(name)
        for checkout in theirs:
            row = checkout._replace(project=project)
            connection.execute(sql("projects.save_repository"), row._asdict())
    return project


def listing(connection: apsw.Connection) -> list[Project]:
    """List the projects that hold memories or are turned off, largest first."""
    known, off = Known(connection), _off(connection)
    spellings = set(map(folded, known.in_use))
    found: list[Project] = [
        {
            "name": name,
            "memories": connection.execute(sql("projects.size"), {"name": name}).get,
            "folders": known.folders(name),
            "aliases": sorted(alias for alias, project in known.aliases.items() if project == name),
            "off": folded(name) in off,
        }
        for name in [*known.in_use, *(off[key] for key in off if key not in spellings)]
    ]
    return sorted(found, key=lambda project: -project["memories"])


def _off(connection: apsw.Connection) -> dict[str, str]:
    """Return the projects that are turned off, by folded name.

    Names are folded because a project can be turned off before `auto` has settled its spelling.
    """
    return {folded(name): name for (name,) in connection.execute(sql("projects.off"))}


def is_off(database: Database, project: str | None, folder: Path | None) -> bool:
    """Tell whether hooks are off in the project, or in the one that the folder belongs to."""
    with database.read() as connection:
        if not (off := _off(connection)):
            return False
    names = (project, folder and of_folder(database, folder, remember=False))
    return any(folded(name) in off for name in names if name)


def switch(database: Database, project: str | None, *, off: bool) -> str:
    if not project:
        raise InvalidInputError("Name a project.")
    with database.write() as connection:
        name = _off(connection).get(folded(project), project)
        connection.execute(sql("projects.turn_off" if off else "projects.turn_on"), {"name": name})
    return project


def merge(database: Database, source: str, target: str, now: str) -> int:
    """Move all memories, hidden ones too, and make `source` an alias. Return how many moved."""
    names = {"source": source, "target": target}
    with database.long_read() as connection:
        if held := [name for (name,) in connection.execute(sql("projects.tokens"), names)]:
            raise InvalidInputError(
                f"That would change what these tokens may see: {', '.join(held)}. "
                "Revoke them, merge, and add them again."
            )
        seqs = [seq for (seq,) in connection.execute(sql("projects.members"), {"name": source})]
    with database.write() as connection:
        connection.execute(sql("projects.redirect"), names)
    for start in range(0, len(seqs), _BATCH):
        batch = records.to_json(seqs[start : start + _BATCH])
        with database.write() as connection:
            connection.execute(sql("projects.move"), names | {"seqs": batch, "now": now})
        database.let_others_write()
    return len(seqs)

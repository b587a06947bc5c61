"""Resolves names and folders to projects, and lists, merges and turns off projects.

A project is the text in `memories.project`. A name that holds memories always means itself. Any
other name may be another spelling of a project, the former name of a merged one, or a repository's
name.
"""

import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import apsw

from ..core import fields, records
from ..core.errors import InvalidInputError, StorageError
from ..core.sharing import Team
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import checkouts, repositories, worktrees
from .checkouts import AUTO as AUTO
from .checkouts import Checkout, Known, folded, from_marks, is_local
from .checkouts import same_project as same_project

_BATCH = 1_000
# How long to wait for the write lock; a choice that could not be saved is made again next time.
_WAIT_SECONDS = 0.25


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
        known = Known(connection)
    namesakes = known.namesakes(name)
    return known.spelled(name) or (namesakes.pop() if len(namesakes) == 1 else name)


def is_auto_outside(name: str | None) -> bool:
    """Tell whether the name is `auto` while the working folder is in no repository."""
    return name == AUTO and not repositories.holding(worktrees.working_folder())


def auto_warning(name: str | None) -> str | None:
    """Return a warning if the project is `auto` but the working folder is in no repository.

    This happens because some clients start servers in `/` or in the home folder.
    """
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
        for source, target in Known(connection).split_projects()
    ]


def of_folder(
    database: Database, folder: str | Path, *, remember: bool = True, remote: str | None = None
) -> str:
    """Return the project that `auto` means in a folder, or meant while the folder existed.

    `remember=False` writes nothing. `remote` is the URL that a transcript gives for the folder's
    repository.
    """
    found = checkouts.of_folder(_known(database), Path(folder), remote)
    if isinstance(found, Checkout) and remember and not database.read_only:
        with suppress(StorageError), database.write(_WAIT_SECONDS) as connection:
            # Choose again under the lock: another repository may have just taken the name.
            found = checkouts.of_folder(Known(connection), Path(folder), remote)
            if isinstance(found, Checkout):
                connection.execute(sql("projects.save_repository"), found._asdict())
    return found.project if isinstance(found, Checkout) else found


def _known(database: Database) -> Known:
    with database.read() as connection:
        return Known(connection)


def marks(database: Database, project: str) -> list[str]:
    """List the identifiers by which another store can recognise this project under any name.

    They have the forms `commit:HASH`, `remote:HOST/PATH` and `name:NAME`.
    """
    recorded = _known(database).checkouts_of(project)
    # A local remote is a path of this machine, which is nobody else's business.
    public = {mark for checkout in recorded for mark in checkout.marks() if not is_local(mark)}
    names = {project, *(name for checkout in recorded for name in checkout.names())}
    return sorted(public | {f"name:{folded(name)}" for name in names})


def folders(database: Database, project: str) -> list[Path]:
    """List the project's checkouts on this machine, as last seen, and their linked work trees."""
    roots = {Path(c.folder) for c in _known(database).checkouts_of(project) if c.folder}
    return sorted(roots.union(*map(repositories.linked_worktrees, roots)))


def team(database: Database, project: str) -> Team:
    """Build the `Team` that decides what colleagues may see of this project's memories.

    It gets hashes that identify the project's repositories, and the local folders to hide in paths.
    """
    recorded = _known(database).checkouts_of(project)
    found = (repositories.places(c.first_commit, c.remote, c.checkout) for c in recorded)
    return Team(sorted(set().union(*found)), folders(database, project))


def of_marks(database: Database, name: str, marks: list[str]) -> str:
    """Return our name for the project that another of the user's machines calls `name`.

    The repository is recorded, so the answer stays the same and a later clone gets that project.
    """
    if not (theirs := from_marks(name, marks)):
        return name
    if project := _known(database).of_same_repository(theirs, name):
        return project
    with database.write() as connection:
        known = Known(connection)
        if project := known.of_same_repository(theirs, name):
            return project
        project = known.aliases.get(name, name)
        if any(checkout.marks() for checkout in known.checkouts_of(project)):
            project = theirs[0].suffixed(name)
        for checkout in theirs:
            row = checkout._replace(project=project)
            connection.execute(sql("projects.save_repository"), row._asdict())
    return project


def listing(connection: apsw.Connection) -> list[Project]:
    """List the projects that hold memories or are turned off, largest first."""
    known, off = Known(connection), _off(connection)
    spellings = set(map(folded, known.in_use))
    seen = [*known.plain_folders.items(), *((c.folder, c.project) for c in known.checkouts)]
    found: list[Project] = [
        {
            "name": name,
            "memories": connection.execute(sql("projects.size"), {"name": name}).get,
            "folders": sorted({folder for folder, project in seen if folder and project == name}),
            "aliases": sorted(alias for alias, project in known.aliases.items() if project == name),
            "off": folded(name) in off,
        }
        for name in [*known.in_use, *(off[key] for key in off if key not in spellings)]
    ]
    return sorted(found, key=lambda project: -project["memories"])


def _off(connection: apsw.Connection) -> dict[str, str]:
    """Map the normalised name of each project whose hooks are off to its name as stored.

    Case and separators are normalised because a project can be turned off before its first memory
    fixes how its name is spelled.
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
    """Turn hooks off or on in a project, and return its name."""
    if not project:
        raise InvalidInputError("Name a project.")
    with database.write() as connection:
        name = _off(connection).get(folded(project), project)
        connection.execute(sql("projects.turn_off" if off else "projects.turn_on"), {"name": name})
    return project


def merge(
    database: Database, source: str, target: str, resolve: Callable[[str], str | None], now: str
) -> int:
    """Move all of a project's memories to another, and return their number.

    `source` becomes an alias of `target`. `resolve` gives the project that a caller's name means.
    """
    given, new = (fields.parse("project", name) for name in (source, target))
    if not given or not new or fields.NO_PROJECT in (given, new):
        raise InvalidInputError("Name two projects.")
    old = resolve(given)
    with database.read() as connection:
        if old not in [project["name"] for project in listing(connection)]:
            raise InvalidInputError(
                f"No project is named {fields.echo(given)}; `memory-fts projects` lists them."
            )
    # A target that is another spelling of the source, such as Shop for shop, renames it.
    if (meant := resolve(new)) != old or new == AUTO:
        new = meant
    if not new or new == old:
        raise InvalidInputError("The two names must mean two different projects.")
    names = {"source": old, "target": new}
    with database.long_read() as connection:
        if held := [name for (name,) in connection.execute(sql("projects.tokens"), names)]:
            raise InvalidInputError(
                f"That would change what these tokens may see: {', '.join(held)}. "
                "Revoke them, merge, and add them again."
            )
        seqs = [seq for (seq,) in connection.execute(sql("projects.members"), {"name": old})]
    with database.write() as connection:
        connection.execute(sql("projects.redirect"), names)
    for start in range(0, len(seqs), _BATCH):
        batch = records.to_json(seqs[start : start + _BATCH])
        with database.write() as connection:
            connection.execute(sql("projects.move"), names | {"seqs": batch, "now": now})
        database.let_others_write()
    return len(seqs)

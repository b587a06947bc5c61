"""Which project a name or a folder means.

A project is the text in `memories.project`. A name that holds memories always means itself. Any
other may be a second spelling of one, a name that was merged away, or a repository's name.
"""

import time
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import TypedDict

import apsw

from ..model import fields, records, times
from ..model.errors import InvalidInputError, StorageError
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import repositories
from .project_names import CHECKSUM, Checkout, Known, folded, from_marks, is_local, same_repository
from .project_names import same_project as same_project
from .repositories import Repository

AUTO = "auto"
_RESERVED = ("", AUTO, fields.NO_PROJECT)
_WAIT_SECONDS = 0.25  # for the lock; what could not be noted is worked out again next time
_BATCH = 1_000


class Project(TypedDict):
    name: str
    memories: int  # the active ones
    folders: list[str]  # where `auto` has met its repository
    aliases: list[str]  # the names that were merged into it


def resolve(database: Database, name: str | None, default: str | None) -> str | None:
    """`name` is a project's, `auto`, `*` for none, or None for the default."""
    if name == AUTO:
        repository = repositories.find(Path.cwd())
        return repository and _of_repository(database, repository, remember=True)
    if name == fields.NO_PROJECT or not (name := name or default):
        return None
    with database.read() as connection:
        if connection.execute(sql("projects.in_use"), {"name": name}).get:
            return name
        return Known(connection).meaning(name) or name


def auto_warning(name: str | None) -> str | None:
    """What to tell the user if the project is set to `auto` where that means nothing."""
    if name != AUTO or repositories.find(Path.cwd()):
        return None
    return (
        f"The project is auto, but {repositories.storable(str(Path.cwd()))} is in no git "
        "repository, so memories are stored for every project and recalled from all."
    )


def of_folder(database: Database, folder: str | Path, *, remember: bool = True) -> str | None:
    """What `auto` means in a folder, or meant while it existed. `remember=False` writes nothing."""
    path = Path(folder)
    gone = []
    while not _exists(path) and path != path.parent:
        gone.append(path)
        path = path.parent
    if gone:
        with database.read() as connection:
            known = Known(connection)
        met = {checkout.folder: checkout.project for checkout in known.checkouts}
        for parent in gone:
            if project := met.get(str(parent)) or known.spelled(
                repositories.path_name(parent / ".git")
            ):
                return project
    if path.is_absolute() and (repository := repositories.find(path)):
        return _of_repository(database, repository, remember=remember)
    # All that is left of it is its name. A Windows path splits at both kinds of slash.
    name = repositories.storable(PureWindowsPath(folder).name).strip()[:100] if gone else ""
    return known.meaning(name) or name if name not in _RESERVED else None


def _exists(path: Path) -> bool:
    try:
        return path.is_absolute() and path.exists()
    except OSError:
        return False


def _of_repository(database: Database, repository: Repository, *, remember: bool) -> str:
    with database.read() as connection:
        known = Known(connection)
    noted = next((c for c in known.checkouts if c.checkout == repository.checkout), None)
    found = _described(repository, noted)
    # One that had no commit when it was last met may since have been pushed and cloned.
    unmarked = [] if noted else [c for c in known.checkouts if not c.marks()]
    grown = [now for checkout in unmarked if (now := _looked_at_again(checkout))]
    row = found._replace(project=_choose(known, grown, found, repository))

    # Format 1 kept each clone apart from the others, and from `--project NAME`. They are one now.
    by_path = repositories.path_name(repository.git)
    strays = {name for name in (by_path, noted and noted.project) if name and name in known.in_use}
    if remember and not database.read_only and (row != noted or strays - {row.project}):
        with suppress(StorageError, InvalidInputError):
            with database.write(_WAIT_SECONDS) as connection:
                # Again, since a namesake may have taken the name meanwhile.
                row = found._replace(project=_choose(Known(connection), grown, found, repository))
                connection.execute(sql("projects.save_repository"), row._asdict())
            for stray in strays - {row.project}:
                merge(database, stray, row.project, times.to_text(time.time()), _WAIT_SECONDS)
            return row.project
    return min(strays - {row.project}, default=row.project)


def _described(repository: Repository, noted: Checkout | None) -> Checkout:
    first_commit = noted.first_commit if noted else None
    return Checkout(
        checkout=repository.checkout,
        folder=repository.folder,
        name=repository.name,
        first_commit=repositories.first_commit(repository)
        if first_commit is None
        else first_commit,
        remote=repository.remote,
        project=noted.project if noted else "",
    )


def _looked_at_again(noted: Checkout) -> Checkout | None:
    repository = repositories.find(Path(noted.folder))
    is_there = repository and repository.checkout == noted.checkout
    return _described(repository, noted) if repository and is_there else None


def _choose(known: Known, grown: list[Checkout], found: Checkout, repository: Repository) -> str:
    """The project that the repository has already, or else the first name that is free."""
    project = _inherited(known, grown, found, repository)
    if project and not CHECKSUM.search(project):
        return project
    taken = {c.project for c in known.checkouts} - {project}
    names = [name for name in found.names() if name.strip() not in _RESERVED]
    free = [name for name in names if known.namesakes(name) <= {project}]
    for name in free:
        if (named := known.spelled(name)) and named not in taken:
            return named
    if project:
        return project
    if names and names[0] in free and not known.spelled(names[0]):
        return names[0].strip()
    return found.suffixed(found.names()[0])


def _inherited(
    known: Known, grown: list[Checkout], found: Checkout, repository: Repository
) -> str | None:
    """The project of this checkout, of another clone, or of either in format 1."""
    family = [repository, *filter(None, [repositories.cloned_from(repository)])]
    kin = [c for member in family for c in known.checkouts if c.checkout == member.checkout]
    kin += [c for c in (*known.checkouts, *grown) if same_repository(c.marks(), found.marks())]
    # Without a commit or a remote, only its name is left to know a copy by once it is gone.
    kin += [
        c
        for c in known.checkouts
        if c.name == found.name and not c.marks() and not _looked_at_again(c)
    ]
    old_names = (known.spelled(repositories.path_name(member.git)) for member in family)
    return kin[0].project if kin else next(filter(None, old_names), None)


def marks(database: Database, project: str) -> list[str]:
    """What identifies the project to another store, where its name may differ."""
    with database.read() as connection:
        checkouts = [c for c in Known(connection).checkouts if c.project == project]
    found = {mark for checkout in checkouts for mark in checkout.marks()}
    names = {project, *(name for checkout in checkouts for name in checkout.names())}
    # A local remote is a path of this machine, which is nobody else's business.
    public = {mark for mark in found if not is_local(mark)}
    return sorted(public | {f"name:{folded(name)}" for name in names})


def folders(database: Database, project: str) -> list[Path]:
    """The project's checkouts on this machine, as they were last met."""
    with database.read() as connection:
        checkouts = Known(connection).checkouts
    return sorted({Path(c.folder) for c in checkouts if c.project == project and c.folder})


def of_marks(database: Database, name: str, marks: list[str]) -> str:
    """Our name for the project that another of the user's machines calls `name`.

    Its repository is noted, so the answer stays the same and a later clone gets that project.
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
    """The projects that hold memories, largest first."""
    known = Known(connection)
    found: list[Project] = [
        {
            "name": name,
            "memories": connection.execute(sql("projects.size"), {"name": name}).get,
            "folders": sorted({c.folder for c in known.checkouts if c.project == name} - {""}),
            "aliases": sorted(alias for alias, project in known.aliases.items() if project == name),
        }
        for name in known.in_use
    ]
    return sorted(found, key=lambda project: -project["memories"])


def merge(
    database: Database, source: str, target: str, now: str, seconds: float | None = None
) -> int:
    """Move every memory, hidden ones too, and let the old name mean the new. Gives their number."""
    names = {"source": source, "target": target}
    with database.long_read() as connection:
        if held := [name for (name,) in connection.execute(sql("projects.tokens"), names)]:
            raise InvalidInputError(
                f"That would change what these tokens may see: {', '.join(held)}. "
                "Revoke them, merge, and add them again."
            )
        seqs = [seq for (seq,) in connection.execute(sql("projects.members"), {"name": source})]
    with database.write(seconds) as connection:
        connection.execute(sql("projects.redirect"), names)
    for start in range(0, len(seqs), _BATCH):
        batch = records.to_json(seqs[start : start + _BATCH])
        with database.write(seconds) as connection:
            connection.execute(sql("projects.move"), names | {"seqs": batch, "now": now})
        database.let_others_write()
    return len(seqs)

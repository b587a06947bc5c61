"""Which project a name or a folder means.

A project is the text in `memories.project`. A name that holds memories always means itself. Any
other may be a second spelling of one, a name that was merged away, or a repository's name.
"""

import re
import time
import unicodedata
import zlib
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, TypedDict

import apsw

from ..model import fields, records, times
from ..model.errors import StorageError
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import repositories
from .repositories import Repository

AUTO = "auto"
_CHECKSUM = re.compile(r"-[0-9a-f]{8}$")
_WAIT_SECONDS = 0.25  # for the lock; what could not be noted is worked out again next time
_BATCH = 1_000


class Project(TypedDict):
    name: str
    memories: int  # the active ones
    folders: list[str]  # where `auto` has met its repository
    aliases: list[str]  # the names that were merged into it


class _Checkout(NamedTuple):
    """A row of `memory_repositories`."""

    checkout: str
    folder: str
    name: str
    first_commit: str | None
    remote: str | None
    project: str

    def names(self) -> list[str]:
        """The remote's name leads, since it is the same in every clone."""
        return [repositories.remote_name(self.remote), self.name] if self.remote else [self.name]

    def marks(self) -> list[str]:
        found = {"commit": self.first_commit, "remote": self.remote and self.remote.lower()}
        return [f"{kind}:{value}" for kind, value in found.items() if value]


class _Known:
    """All that the file knows of projects, which is little."""

    def __init__(self, connection: apsw.Connection) -> None:
        self.in_use = [
            records.decode(name) for (name,) in connection.execute(sql("projects.names"))
        ]
        self.aliases: dict[str, str] = dict(connection.execute(sql("projects.aliases")))
        self.checkouts = [_Checkout(*r) for r in connection.execute(sql("projects.repositories"))]

    def spelled(self, name: str) -> str | None:
        """The project that has or had this name, in any spelling."""
        for same in (str, str.casefold, _folded):
            for other in (*self.in_use, *self.aliases):
                if same(other) == same(name):
                    return other if other in self.in_use else self.aliases[other]
        return None

    def namesakes(self, name: str) -> set[str]:
        """The projects of the repositories that have this name."""
        name = _folded(name)
        met = {c.project for c in self.checkouts if name in map(_folded, [*c.names(), c.project])}
        suffixed = filter(_CHECKSUM.search, self.in_use)
        return met | {other for other in suffixed if _folded(_CHECKSUM.sub("", other)) == name}

    def meaning(self, name: str) -> str | None:
        namesakes = self.namesakes(name)
        return self.spelled(name) or (namesakes.pop() if len(namesakes) == 1 else None)


def _folded(name: str) -> str:
    return re.sub(r"[-_\s]+", "-", unicodedata.normalize("NFKC", name).casefold())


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
        return _Known(connection).meaning(name) or name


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
            known = _Known(connection)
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
    return known.meaning(name) or name if name not in ("", AUTO, fields.NO_PROJECT) else None


def _exists(path: Path) -> bool:
    try:
        return path.is_absolute() and path.exists()
    except OSError:
        return False


def _of_repository(database: Database, repository: Repository, *, remember: bool) -> str:
    with database.read() as connection:
        known = _Known(connection)
    noted = next((c for c in known.checkouts if c.checkout == repository.checkout), None)
    first_commit = noted.first_commit if noted else None
    if first_commit is None:
        first_commit = repositories.first_commit(repository)
    found = _Checkout(
        repository.checkout, repository.folder, repository.name, first_commit, repository.remote, ""
    )
    by_path = repositories.path_name(repository.git)

    def placed(known: _Known) -> _Checkout:
        return found._replace(project=_choose(known, found, repository, by_path))

    row = placed(known)
    # Format 1 kept each clone, and `--project NAME`, apart. Those are one project now.
    strays = {by_path} if by_path in known.in_use else set()
    strays |= {noted.project} if noted else set()
    strays -= {row.project}
    if remember and not database.read_only and (row != noted or strays):
        with suppress(StorageError):
            with database.write(_WAIT_SECONDS) as connection:
                row = placed(_Known(connection))  # a namesake may have taken the name meanwhile
                connection.execute(sql("projects.save_repository"), row._asdict())
            for stray in strays - {row.project}:
                merge(database, stray, row.project, times.to_text(time.time()), _WAIT_SECONDS)
            return row.project
    return min(strays, default=row.project)


def _choose(known: _Known, found: _Checkout, repository: Repository, by_path: str) -> str:
    """The project of a checkout: its own, a clone's, or else the first name that is free."""
    origin = repositories.cloned_from(repository)
    kin = [c for c in known.checkouts if c.checkout == found.checkout]
    kin += [c for c in known.checkouts if origin and c.checkout == origin.checkout]
    kin += [c for c in known.checkouts if same_repository(c.marks(), found.marks())]
    old_names = [by_path, *([repositories.path_name(origin.git)] if origin else [])]
    project = kin[0].project if kin else next(filter(None, map(known.spelled, old_names)), None)
    if project and not _CHECKSUM.search(project):
        return project
    taken = {c.project for c in known.checkouts} - {project}
    names = [name for name in found.names() if name.strip() not in ("", AUTO, fields.NO_PROJECT)]
    free = [name for name in names if known.namesakes(name) <= {project}]
    for name in free:
        if (named := known.spelled(name)) and named not in taken:
            return named
    if project:
        return project
    if names and names[0] in free and not known.spelled(names[0]):
        return names[0].strip()
    mark = next(iter(reversed(found.marks())), found.checkout)
    return f"{found.names()[0].strip()}-{zlib.crc32(mark.encode()):08x}"


def marks(database: Database, project: str) -> list[str]:
    """What identifies the project to another store, where its name may differ."""
    with database.read() as connection:
        checkouts = [c for c in _Known(connection).checkouts if c.project == project]
    found = {mark for checkout in checkouts for mark in checkout.marks()}
    names = {project, *(name for checkout in checkouts for name in checkout.names())}
    # A local remote is a path of this machine, which is nobody else's business.
    public = {mark for mark in found if not _is_local(mark)}
    return sorted(public | {f"name:{_folded(name)}" for name in names})


def same_project(ours: list[str], theirs: list[str]) -> bool:
    """Compare two results of `marks`: by repository if both know theirs, otherwise by name."""
    if any(_values(ours, kind) and _values(theirs, kind) for kind in ("commit", "remote")):
        return same_repository(ours, theirs)
    return bool(_values(ours, "name") & _values(theirs, "name"))


def same_repository(ours: list[str], theirs: list[str]) -> bool:
    if _values(ours, "remote") & _values(theirs, "remote"):
        return True
    # A fork keeps the name. Two products that began as clones of one template do not.
    our_names, their_names = (
        {repositories.remote_name(m) for m in side if m.startswith("remote:") and not _is_local(m)}
        for side in (ours, theirs)
    )
    renamed = our_names and their_names and our_names.isdisjoint(their_names)
    return bool(_values(ours, "commit") & _values(theirs, "commit")) and not renamed


def _values(marks: list[str], kind: str) -> set[str]:
    return {mark for mark in marks if mark.startswith(f"{kind}:")}


def _is_local(mark: str) -> bool:
    return mark.startswith("remote:") and Path(mark.removeprefix("remote:")).is_absolute()


def listing(connection: apsw.Connection) -> list[Project]:
    """The projects that hold memories, largest first."""
    known = _Known(connection)
    found: list[Project] = [
        {
            "name": name,
            "memories": connection.execute(sql("projects.size"), {"name": name}).get,
            "folders": sorted({c.folder for c in known.checkouts if c.project == name}),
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
        seqs = [seq for (seq,) in connection.execute(sql("projects.members"), {"name": source})]
    with database.write(seconds) as connection:
        connection.execute(sql("projects.redirect"), names)
    for start in range(0, len(seqs), _BATCH):
        batch = records.to_json(seqs[start : start + _BATCH])
        with database.write(seconds) as connection:
            connection.execute(sql("projects.move"), names | {"seqs": batch, "now": now})
        database.let_others_write()
    return len(seqs)

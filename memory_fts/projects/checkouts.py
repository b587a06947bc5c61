"""Which project a repository on this machine has. Choosing one never changes a memory."""

from contextlib import suppress
from pathlib import Path

from ..core.errors import StorageError
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import repositories
from .names import CHECKSUM, RESERVED, Checkout, Known, folded, from_marks, same_repository
from .repositories import Repository

_WAIT_SECONDS = 0.25  # for the lock; what could not be noted is worked out again next time


def of_repository(database: Database, repository: Repository, *, remember: bool) -> str:
    with database.read() as connection:
        known = Known(connection)
    noted = next((c for c in known.checkouts if c.checkout == repository.checkout), None)
    found = _described(repository, noted)
    kin = [noted] if noted else _kin(known, found, repository)
    row = found._replace(project=_choose(known, kin, found, repository))
    if remember and not database.read_only and row != noted:
        with suppress(StorageError), database.write(_WAIT_SECONDS) as connection:
            # Choose again under the lock: another repository may have just taken the name.
            row = found._replace(project=_choose(Known(connection), kin, found, repository))
            connection.execute(sql("projects.save_repository"), row._asdict())
    return row.project


def of_plain_folder(database: Database, folder: Path, *, remember: bool) -> str:
    """A folder in no repository is identified by its path, never by its name alone."""
    path = repositories.storable(str(folder))
    with database.read() as connection:
        known = Known(connection)
    if project := known.plain_folders.get(path):
        return project
    row = Checkout.of_plain_folder(path)
    if remember and not database.read_only:
        with suppress(StorageError), database.write(_WAIT_SECONDS) as connection:
            connection.execute(sql("projects.save_repository"), row._asdict())
    return row.project


def of_remote(database: Database, remote: str, *, remember: bool) -> str | None:
    """The project of a repository that is known only by its remote. A later clone inherits it."""
    name = repositories.remote_name(remote)
    if not (described := from_marks(name, [f"remote:{remote.lower()}"])):
        return None
    with database.read() as connection:
        known = Known(connection)
    if project := known.of_same_repository(described, name):
        return project
    row = described[0]
    if name in RESERVED or known.spelled(name) or known.namesakes(name):
        row = row._replace(project=row.suffixed(name))
    if remember and not database.read_only:
        with suppress(StorageError), database.write(_WAIT_SECONDS) as connection:
            connection.execute(sql("projects.save_repository"), row._asdict())
    return row.project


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
    """As it is now, or None if it is gone."""
    repository = repositories.find(Path(noted.folder)) if noted.folder else None
    is_there = repository and repository.checkout == noted.checkout
    return _described(repository, noted) if repository and is_there else None


def _kin(known: Known, found: Checkout, repository: Repository) -> list[Checkout]:
    """The noted checkouts of the same repository, those that it was cloned from first."""
    lineage = repositories.lineage(repository)
    kin = [c for member in lineage for c in known.checkouts if c.checkout == member.checkout]
    remotes = {member.remote for member in lineage} - {None}
    return kin + [c for c in known.checkouts if c.remote in remotes or _is_same(c, found)]


def _is_same(noted: Checkout, found: Checkout) -> bool:
    if not noted.folder:
        return same_repository(noted.marks(), found.marks())
    if noted.marks() and set(noted.marks()).isdisjoint(found.marks()):
        return False
    # It may have got its first commit or its remote since it was last met.
    now = _looked_at_again(noted)
    other = now or noted
    if not other.marks():  # with no remote or commit, only the name can identify it
        return not now and not found.remote and noted.name == found.name
    if not same_repository(other.marks(), found.marks()):
        return False
    # Products that began as one template share a first commit, so that is not enough.
    has_moved = not now and not noted.remote and not found.remote
    return (
        has_moved
        or found.remote == str(Path(other.folder))
        or not set(map(folded, other.names())).isdisjoint(map(folded, found.names()))
    )


def _choose(known: Known, kin: list[Checkout], found: Checkout, repository: Repository) -> str:
    """The project that the repository has already, or else the first name that is free."""
    project = _inherited(known, kin, found, repository)
    if project and (project in known.in_use or not CHECKSUM.search(project)):
        return project
    taken = {c.project for c in known.checkouts} - {project}
    names = [name for name in found.names() if name.strip() not in RESERVED]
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
    known: Known, kin: list[Checkout], found: Checkout, repository: Repository
) -> str | None:
    """The project of this checkout, of another clone, or of the folder that it is in.

    Format 1 named each clone by its path. One that has memories under that name keeps to them.
    """
    related = [c.project for c in kin]
    # A path's memories do not pass to another repository that is put in its place.
    others = {c.project for c in known.checkouts} - set(related)
    own, *older = (
        known.spelled(repositories.path_name(member.git))
        for member in repositories.lineage(repository)
    )
    before_init = known.plain_folders.get(found.folder)
    if own and not CHECKSUM.search(own) and related:  # it was merged, which `related` follows
        own = None
    candidates = (own, *related, before_init, *older)
    return next((project for project in candidates if project and project not in others), None)

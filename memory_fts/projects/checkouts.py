"""Chooses the project of a repository or folder on this machine. No memory is changed by it."""

from contextlib import suppress
from pathlib import Path

from ..core.errors import StorageError
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import repositories
from .names import CHECKSUM, RESERVED, Checkout, Known, folded, from_marks, same_repository
from .repositories import Repository

# How long to wait for the write lock; a choice that could not be saved is made again next time.
_WAIT_SECONDS = 0.25


def of_repository(database: Database, repository: Repository, *, remember: bool) -> str:
    with database.read() as connection:
        known = Known(connection)
    recorded = next((c for c in known.checkouts if c.checkout == repository.checkout), None)
    found = _described(repository, recorded)
    relatives = [recorded] if recorded else _related_checkouts(known, found, repository)
    row = found._replace(project=_choose(known, relatives, found, repository))
    if remember and not database.read_only and row != recorded:
        with suppress(StorageError), database.write(_WAIT_SECONDS) as connection:
            # Choose again under the lock: another repository may have just taken the name.
            row = found._replace(project=_choose(Known(connection), relatives, found, repository))
            connection.execute(sql("projects.save_repository"), row._asdict())
    return row.project


def of_plain_folder(database: Database, folder: Path, *, remember: bool) -> str:
    """Return the project of a folder in no repository, identified by its whole path."""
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
    """Return the project of a repository known only by its remote. A later clone inherits it."""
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


def _described(repository: Repository, recorded: Checkout | None) -> Checkout:
    first_commit = recorded.first_commit if recorded else None
    return Checkout(
        checkout=repository.checkout,
        folder=repository.folder,
        name=repository.name,
        first_commit=repositories.first_commit(repository)
        if first_commit is None
        else first_commit,
        remote=repository.remote,
        project=recorded.project if recorded else "",
    )


def _current_state(recorded: Checkout) -> Checkout | None:
    """Describe a recorded checkout as it is now, or return None if it is gone."""
    repository = repositories.find(Path(recorded.folder)) if recorded.folder else None
    is_there = repository and repository.checkout == recorded.checkout
    return _described(repository, recorded) if repository and is_there else None


def _related_checkouts(known: Known, found: Checkout, repository: Repository) -> list[Checkout]:
    """List the recorded checkouts of this repository, starting with those it was cloned from."""
    lineage = repositories.lineage(repository)
    relatives = [c for member in lineage for c in known.checkouts if c.checkout == member.checkout]
    remotes = {member.remote for member in lineage} - {None}
    return relatives + [c for c in known.checkouts if c.remote in remotes or _is_same(c, found)]


def _is_same(recorded: Checkout, found: Checkout) -> bool:
    if not recorded.folder:
        return same_repository(recorded.marks(), found.marks())
    if recorded.marks() and set(recorded.marks()).isdisjoint(found.marks()):
        return False
    # The recorded checkout may have gained its first commit or a remote since it was last seen.
    now = _current_state(recorded)
    other = now or recorded
    if not other.marks():  # with no remote or commit, only the name can identify it
        return not now and not found.remote and recorded.name == found.name
    if not same_repository(other.marks(), found.marks()):
        return False
    # Products that began as one template share a first commit, so that is not enough.
    has_moved = not now and not recorded.remote and not found.remote
    return (
        has_moved
        or found.remote == str(Path(other.folder))
        or not set(map(folded, other.names())).isdisjoint(map(folded, found.names()))
    )


def _choose(
    known: Known, relatives: list[Checkout], found: Checkout, repository: Repository
) -> str:
    """Return the project that the repository already has, or else the first free name."""
    project = _inherited(known, relatives, found, repository)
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
    known: Known, relatives: list[Checkout], found: Checkout, repository: Repository
) -> str | None:
    """Return the project of this checkout, of another clone, or of its folder before `git init`.

    Format 1 named each clone by its path. A clone that has memories under that name keeps it.
    """
    related = [c.project for c in relatives]
    # A path's memories do not pass to another repository that is put in its place.
    others = {c.project for c in known.checkouts} - set(related)
    own, *older = (
        known.spelled(repositories.path_name(member.git))
        for member in repositories.lineage(repository)
    )
    before_init = known.plain_folders.get(found.folder)
    if own and not CHECKSUM.search(own) and related:  # that project was merged; see `related`
        own = None
    candidates = (own, *related, before_init, *older)
    return next((project for project in candidates if project and project not in others), None)

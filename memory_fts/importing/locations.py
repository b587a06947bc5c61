"""Tells where an imported file is: in which repository or on which machine, and at what path."""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..core import paths, records
from ..projects import projects, repositories
from ..storage import files
from ..storage.database import Database
from ..storage.sqlfiles import sql

_MACHINE = "machine:"


class Location(NamedTuple):
    """Where an imported file is: its repository or machine (`place`), and its path there."""

    place: str
    path: str | None  # None for a pipe

    @property
    def is_in_repository(self) -> bool:
        return self.place.startswith(records.REPOSITORY)


class _Checkout(NamedTuple):
    root: Path
    places: list[str]  # the repository's name, then those that it had before its first commit
    files: frozenset[str]  # those that git does not ignore


class Locations:
    """Finds files' locations. It caches git's answers, so make a new one for each import."""

    def __init__(self, store: Path, dry_run: bool) -> None:
        self.machine = machine_name(store, create=not dry_run)
        self._roots: dict[str, Path] = {}  # for each place, the checkout that this import has read
        self._checkout_at = cache(_read_checkout)
        self._checkout_of = cache(self._find_checkout)

    def of(self, file: Path | None) -> Location:
        """Return the location to store with a memory from this file, or from a pipe."""
        return self.all_of(file)[0] if file else Location(self.machine, None)

    def all_of(self, file: Path) -> list[Location]:
        """List the locations under which imports may have recorded this file, the present first.

        A file in a checkout is recorded under its repository, or under this machine if it is
        private, as when git ignores it. That can change between imports.
        """
        real = Path(os.path.realpath(file))
        on_machine = Location(self.machine, repositories.storable(str(real)))
        checkout = self._checkout_of(real.parent)
        if not checkout or ".local." in real.name:  # CLAUDE.local.md is personal by convention
            return [on_machine]
        path = repositories.storable(real.relative_to(checkout.root).as_posix())
        shared = [Location(place, path) for place in checkout.places]
        return [*shared, on_machine] if path in checkout.files else [on_machine, *shared]

    def enter(self, folder: Path) -> None:
        """Remember this folder's checkout, so that `file_at` finds the repository's files there."""
        if checkout := self._checkout_of(Path(os.path.realpath(folder))):
            self._roots |= dict.fromkeys(checkout.places, checkout.root)

    def file_at(self, location: Location) -> Path | None:
        """Return the local path of the file at a stored location, or None if it is not known.

        It is not known for another machine's file, or for a repository whose checkout `enter` has
        not seen.
        """
        if location.path and location.place == self.machine:
            return Path(location.path)
        root = self._roots.get(location.place)
        return root / location.path if root and location.path else None

    def _find_checkout(self, folder: Path) -> _Checkout | None:
        root = repositories.worktree(folder)
        return self._checkout_at(root) if root and repositories.holding(folder) else None


def _read_checkout(root: Path) -> _Checkout | None:
    if not (repository := repositories.find(root)):
        return None
    places = repositories.places(
        repositories.first_commit(repository), repository.remote, repository.checkout
    )
    return _Checkout(root, places, frozenset(repositories.listed_files(root) or ()))


def machine_name(store: Path, *, create: bool) -> str:
    """Return this machine's anonymous name, the `source_place` of memories from its files.

    Host names and home paths can be equal on two machines, and a store can be copied. So the name
    comes from the inode and time of an empty file beside the store, which no copy keeps. With
    `create=False` that file is not created.
    """
    marker = files.beside(store.resolve(), "-machine")
    if create:
        files.create_private(marker)
    elif not marker.exists():
        return _MACHINE  # no memory has this place
    status = marker.stat()
    digest = hashlib.sha256(b"%d %d" % (status.st_ino, status.st_mtime_ns))
    return _MACHINE + digest.hexdigest()[:16]


def has_synced(store: Path) -> bool:
    """Tell whether the store has used a sync folder, and so may hold other machines' memories."""
    return files.beside(store.resolve(), "-sync").exists()


def recheck_places(database: Database, project: str) -> None:
    """Update which of a project's imported files may be shared, before colleagues get memories.

    A file that git now ignores becomes private. Memories that older releases imported without a
    location get one.
    """
    with database.long_read() as connection:
        rows = connection.execute(
            sql("sources.public_or_unplaced"), {"project": project}
        ).fetchall()
    checkouts, locations = projects.folders(database, project), Locations(database.path, False)
    changes = []
    for source, place in (map(records.decode, row) for row in rows):
        if paths.is_absolute(source) and "\0" not in source and os.path.isfile(source):  # noqa: PTH113 (never raises)
            file = Path(source).resolve()
            found = locations.of(file) if any(map(file.is_relative_to, checkouts)) else None
            if found and found.is_in_repository != bool(place):
                changes.append(
                    found._asdict() | {"project": project, "source": source, "was": place}
                )
    if changes:
        with database.write() as connection:
            connection.executemany(sql("sources.set_place"), changes)

"""Decides which project a name, a folder or a repository means, from what the store has recorded.

Nothing is written here. A mark is a string such as `commit:HASH` or `remote:HOST/PATH` that
identifies a repository on any machine.
"""

import os
import re
import unicodedata
import zlib
from itertools import zip_longest
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import apsw

from ..core import fields, records
from ..storage.sqlfiles import sql
from . import repositories
from .repositories import Repository

AUTO = "auto"
RESERVED = ("", AUTO, fields.NO_PROJECT)
# A checksum ends the project name of a repository whose own name was taken, that of a folder in no
# repository, and every name that `auto` gave in format 1.
CHECKSUM = re.compile(r"-[0-9a-f]{8}$")
_COMMIT_MARK = re.compile(r"commit:(\w{1,64})")
_REMOTE_MARK = re.compile(r"remote:(.{1,500})")
_MOST_MARKS = 100
_PLAIN = "folder:"  # begins `checkout` for a folder that is in no repository


class Checkout(NamedTuple):
    """A git clone or plain folder that the store has seen, with the project that it belongs to."""

    checkout: str  # its id
    folder: str  # empty if the repository is only known from another machine
    name: str
    first_commit: str | None
    remote: str | None
    project: str

    def names(self) -> list[str]:
        """List the repository's names. The remote's comes first, as every clone shares it."""
        return [repositories.remote_name(self.remote), self.name] if self.remote else [self.name]

    def marks(self) -> list[str]:
        found = {"commit": self.first_commit, "remote": self.remote and self.remote.lower()}
        return [f"{kind}:{value}" for kind, value in found.items() if value]

    def suffixed(self, name: str) -> str:
        """Make a project name unique by appending a checksum that identifies this repository."""
        mark = next(reversed(self.marks()), self.checkout)
        return f"{name.strip()[: repositories.LONGEST_NAME]}-{zlib.crc32(mark.encode()):08x}"


def from_marks(name: str, marks: list[str]) -> list[Checkout]:
    """Build `Checkout` records for a repository that is known only from another machine.

    `marks` identify it, as in `commit:HASH` or `remote:HOST/PATH`. Malformed ones are ignored.
    """
    texts = [m for m in marks[:_MOST_MARKS] if isinstance(m, str) and m.isprintable()]
    commits = sorted({found[1] for found in map(_COMMIT_MARK.fullmatch, texts) if found})
    hosted = (mark for mark in texts if not is_local(mark))
    remotes = sorted({found[1] for found in map(_REMOTE_MARK.fullmatch, hosted) if found})
    return [
        Checkout(f"elsewhere:{commit}:{remote}", "", name, commit, remote, name)
        for commit, remote in zip_longest(commits, remotes)
    ]


class Known:
    """The store's projects, aliases and checkouts, read at once since they are few."""

    def __init__(self, connection: apsw.Connection) -> None:
        names = connection.execute(sql("projects.names"))
        self.in_use = [records.decode(name) for (name,) in names]  # those with active memories
        self.aliases: dict[str, str] = dict(connection.execute(sql("projects.aliases")))
        rows = [Checkout(*row) for row in connection.execute(sql("projects.repositories"))]
        self.checkouts = [row for row in rows if not row.checkout.startswith(_PLAIN)]
        self.plain_folders = {r.folder: r.project for r in rows if r.checkout.startswith(_PLAIN)}

    def checkouts_of(self, project: str) -> list[Checkout]:
        return [checkout for checkout in self.checkouts if checkout.project == project]

    def spelled(self, name: str) -> str | None:
        """Return the project that has or had this name, in any spelling."""
        for same in (str, str.casefold, folded):
            for other in (*self.in_use, *self.aliases):
                if same(other) == same(name):
                    return other if other in self.in_use else self.aliases[other]
        return None

    def namesakes(self, name: str) -> set[str]:
        """Return the projects of the repositories that have this name."""
        name = folded(name)
        same = {c.project for c in self.checkouts if name in map(folded, [*c.names(), c.project])}
        suffixed = filter(CHECKSUM.search, {*self.in_use} - {*self.plain_folders.values()})
        return same | {other for other in suffixed if folded(CHECKSUM.sub("", other)) == name}

    def of_same_repository(self, others: list[Checkout], preferred: str) -> str | None:
        """Return the project already recorded for the repository that `others` are checkouts of."""
        marks = [mark for other in others for mark in other.marks()]
        same = {c.project for c in self.checkouts if _same_repository(c.marks(), marks)}
        return preferred if preferred in same else min(same, default=None)

    def split_projects(self) -> list[tuple[str, str]]:
        """List the pairs of projects that share one repository, as (source, target) to merge."""
        taken = {c.project for c in self.checkouts}
        found = {}
        for one in self.checkouts:
            if one.project in self.in_use and CHECKSUM.search(one.project):
                clones = {one.project} | {c.project for c in self.checkouts if _are_clones(c, one)}
                # Someone may have given the repository's name by hand, unless others have it too.
                named = {self.spelled(n) for n in one.names() if self.namesakes(n) <= clones}
                same = [name for name in self.in_use if name in clones | (named - taken)]
                found[one.project] = min(same, key=lambda name: (bool(CHECKSUM.search(name)), name))
        for one in self.checkouts:  # a known repository was cloned into a folder with memories
            before = self.plain_folders.get(one.folder)
            if before and before in self.in_use and before not in taken:
                found[before] = one.project
        return sorted((source, target) for source, target in found.items() if source != target)


def _are_clones(one: Checkout, other: Checkout) -> bool:
    is_origin = one.remote == other.folder or other.remote == one.folder
    is_related = is_origin or not set(one.names()).isdisjoint(other.names())
    return is_related and _same_repository(one.marks(), other.marks())


def folded(name: str) -> str:
    """Normalise a name, so that case and the kind of separator make no difference."""
    return re.sub(r"[-_\s]+", "-", unicodedata.normalize("NFKC", name).casefold())


def same_project(ours: list[str], theirs: list[str]) -> bool:
    """Tell whether two stores mean the same project, given the identifiers that each has for it.

    The identifiers are `commit:HASH`, `remote:HOST/PATH` and `name:NAME`. Names are compared only
    if commits and remotes cannot be.
    """
    if any(_values(ours, kind) and _values(theirs, kind) for kind in ("commit", "remote")):
        return _same_repository(ours, theirs)
    return bool(_values(ours, "name") & _values(theirs, "name"))


def _same_repository(ours: list[str], theirs: list[str]) -> bool:
    """Tell whether two lists of `remote:` and `commit:` identifiers describe one repository.

    They do if they share a remote, or share a first commit as forks do. A shared commit does not
    count if their remotes have different repository names.
    """
    if _values(ours, "remote") & _values(theirs, "remote"):
        return True
    # A fork keeps the name. Two products that began as clones of one template do not.
    our_names, their_names = (
        {repositories.remote_name(m) for m in side if m.startswith("remote:") and not is_local(m)}
        for side in (ours, theirs)
    )
    renamed = our_names and their_names and our_names.isdisjoint(their_names)
    return bool(_values(ours, "commit") & _values(theirs, "commit")) and not renamed


def _values(marks: list[str], kind: str) -> set[str]:
    return {mark for mark in marks if mark.startswith(f"{kind}:")}


def is_local(mark: str) -> bool:
    """Tell whether a repository identifier is `remote:` followed by a path on this machine."""
    return mark.startswith("remote:") and Path(mark.removeprefix("remote:")).is_absolute()


def of_folder(known: Known, folder: Path, url: str | None) -> Checkout | str:
    """Decide which project a folder belongs to.

    Return the project's name if there is nothing new to record, or else a `Checkout` that holds the
    name and that the caller should save. `url` is the remote that a transcript gives for the
    folder's repository.
    """
    nearest, gone = folder, []
    while not (nearest.is_absolute() and os.path.exists(nearest)) and nearest != nearest.parent:  # noqa: PTH110 (never raises)
        gone.append(nearest)
        nearest = nearest.parent
    if gone and (found := _of_gone_folder(known, gone, url and repositories.hosted_remote(url))):
        return found
    if nearest.is_absolute() and (repository := repositories.holding(nearest)):
        return _of_repository(known, repository)
    # Any other folder is known by its whole path, since unrelated folders share names.
    path = repositories.storable(str(folder) if gone else os.path.realpath(folder))
    if project := known.plain_folders.get(path):
        return project
    name = PureWindowsPath(path).name or "root"  # this splits at both kinds of slash
    row = Checkout(f"{_PLAIN}{path}", path, name, "", None, "")
    return row._replace(project=row.suffixed(name))


def _of_gone_folder(known: Known, gone: list[Path], remote: str | None) -> Checkout | str | None:
    """Find the project of a folder that no longer exists, such as one in an old transcript.

    `gone` lists the folder and those of its parents that are missing too.
    """
    # The path may have held another repository at the time of the transcript.
    by_folder = {
        c.folder: c.project
        for c in known.checkouts
        if not (remote and c.remote) or c.remote.lower() == remote.lower()
    }
    for folder in gone:
        format_1_name = repositories.path_name(folder / ".git")
        if project := by_folder.get(str(folder)) or known.spelled(format_1_name):
            return project
    name = repositories.remote_name(remote or "")
    if not (remote and (described := from_marks(name, [f"remote:{remote.lower()}"]))):
        return known.plain_folders.get(str(gone[0]))
    if project := known.of_same_repository(described, name):
        return project
    row = described[0]  # recording it lets a later clone inherit the project
    is_taken = name in RESERVED or known.spelled(name) or known.namesakes(name)
    return row._replace(project=row.suffixed(name)) if is_taken else row


def _of_repository(known: Known, repository: Repository) -> Checkout | str:
    """Choose the project that the repository already has, or else the first free name."""
    recorded = next((c for c in known.checkouts if c.checkout == repository.checkout), None)
    found = _described(repository, recorded)
    lineage = repositories.lineage(repository)
    relatives = [recorded] if recorded else _relatives(known, found, lineage)
    project = _inherited(known, found, [c.project for c in relatives], lineage)
    if not project or (project not in known.in_use and CHECKSUM.search(project)):
        project = _by_name(known, found, project)
    row = found._replace(project=project)
    return project if row == recorded else row


def _described(repository: Repository, recorded: Checkout | None) -> Checkout:
    """Build a `Checkout` from a repository's current state, with its project still blank.

    The first commit is taken from `recorded` if possible, to avoid running git.
    """
    commit = recorded.first_commit if recorded else None
    if commit is None:
        commit = repositories.first_commit(repository)
    return Checkout(
        repository.checkout, repository.folder, repository.name, commit, repository.remote, ""
    )


def _relatives(known: Known, found: Checkout, lineage: list[Repository]) -> list[Checkout]:
    """List the recorded checkouts of this repository, starting with those it was cloned from."""
    origins = [c for member in lineage for c in known.checkouts if c.checkout == member.checkout]
    remotes = {member.remote for member in lineage} - {None}
    return origins + [c for c in known.checkouts if c.remote in remotes or _is_same(c, found)]


def _is_same(recorded: Checkout, found: Checkout) -> bool:
    """Tell whether a new checkout is a recorded one that has moved, or a clone or fork of it."""
    if not recorded.folder:
        return _same_repository(recorded.marks(), found.marks())
    if recorded.marks() and set(recorded.marks()).isdisjoint(found.marks()):
        return False
    # The recorded checkout may have gained its first commit or a remote since it was last seen.
    there = repositories.find(Path(recorded.folder))
    if there and there.checkout == recorded.checkout:
        other, may_have_moved = _described(there, recorded), False
    else:
        other, may_have_moved = recorded, not (recorded.remote or found.remote)
    if not other.marks():  # with no remote or commit, only the name can identify it
        return may_have_moved and recorded.name == found.name
    # Products that began as one template share a first commit, so that is not enough.
    return _same_repository(other.marks(), found.marks()) and (
        may_have_moved
        or found.remote == str(Path(other.folder))
        or not set(map(folded, other.names())).isdisjoint(map(folded, found.names()))
    )


def _inherited(
    known: Known, found: Checkout, related: list[str], lineage: list[Repository]
) -> str | None:
    """Find an existing project that a checkout should keep using, or return None.

    It may be the project of this checkout, of another clone, or of the folder before `git init`.
    Stores of format 1 named each clone's project after its path, and a clone that has memories
    under such a name keeps it.
    """
    own, *of_origins = (known.spelled(repositories.path_name(member.git)) for member in lineage)
    if own and not CHECKSUM.search(own) and related:
        own = None  # that project was merged into another, and `related` is more recent
    candidates = (own, *related, known.plain_folders.get(found.folder), *of_origins)
    # A path's memories do not pass to another repository that is put in its place.
    others = {c.project for c in known.checkouts} - set(related)
    return next((project for project in candidates if project and project not in others), None)


def _by_name(known: Known, found: Checkout, inherited: str | None) -> str:
    """Choose a project name from the repository's name, adding a checksum if it is taken."""
    taken = {c.project for c in known.checkouts} - {inherited}
    names = [name for name in found.names() if name.strip() not in RESERVED]
    free = [name for name in names if known.namesakes(name) <= {inherited}]
    for name in free:
        if (project := known.spelled(name)) and project not in taken:
            return project
    if inherited:
        return inherited
    if names and names[0] in free and not known.spelled(names[0]):
        return names[0].strip()
    return found.suffixed(found.names()[0])

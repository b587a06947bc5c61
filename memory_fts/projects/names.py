"""Reads what the store knows of projects: their names, their aliases and their repositories.

A mark is a string such as `commit:HASH` or `remote:HOST/PATH` that identifies a repository on any
machine.
"""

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
    """A row of `memory_repositories`."""

    checkout: str
    folder: str  # empty if the repository is only known from another machine
    name: str
    first_commit: str | None
    remote: str | None
    project: str

    @classmethod
    def of_plain_folder(cls, path: str) -> "Checkout":
        name = PureWindowsPath(path).name or "root"  # this splits at both kinds of slash
        row = cls(f"{_PLAIN}{path}", path, name, "", None, "")
        return row._replace(project=row.suffixed(name))

    def names(self) -> list[str]:
        """List the repository's names. The remote's comes first, as every clone shares it."""
        return [repositories.remote_name(self.remote), self.name] if self.remote else [self.name]

    def marks(self) -> list[str]:
        found = {"commit": self.first_commit, "remote": self.remote and self.remote.lower()}
        return [f"{kind}:{value}" for kind, value in found.items() if value]

    def suffixed(self, name: str) -> str:
        """Add a checksum of the remote, first commit or checkout to a name that is taken."""
        mark = next(reversed(self.marks()), self.checkout)
        return f"{name.strip()[: repositories.LONGEST_NAME]}-{zlib.crc32(mark.encode()):08x}"


def from_marks(name: str, marks: list[str]) -> list[Checkout]:
    """Return the checkouts that another store's marks describe, ignoring malformed marks."""
    texts = [m for m in marks[:_MOST_MARKS] if isinstance(m, str) and m.isprintable()]
    commits, remotes = (
        sorted({found[1] for m in texts if not is_local(m) and (found := kind.fullmatch(m))})
        for kind in (_COMMIT_MARK, _REMOTE_MARK)
    )
    return [
        Checkout(f"elsewhere:{commit}:{remote}", "", name, commit, remote, name)
        for commit, remote in zip_longest(commits, remotes)
    ]


class Known:
    """The file's projects, aliases and checkouts, read at once since they are few."""

    def __init__(self, connection: apsw.Connection) -> None:
        self.in_use = [
            records.decode(name) for (name,) in connection.execute(sql("projects.names"))
        ]
        self.aliases: dict[str, str] = dict(connection.execute(sql("projects.aliases")))
        rows = [Checkout(*row) for row in connection.execute(sql("projects.repositories"))]
        self.checkouts = [row for row in rows if not row.checkout.startswith(_PLAIN)]
        self.plain_folders = {r.folder: r.project for r in rows if r.checkout.startswith(_PLAIN)}

    def folders(self, project: str) -> list[str]:
        met = [*self.plain_folders.items(), *((c.folder, c.project) for c in self.checkouts)]
        return sorted({folder for folder, its_project in met if folder and its_project == project})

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
        met = {c.project for c in self.checkouts if name in map(folded, [*c.names(), c.project])}
        suffixed = filter(CHECKSUM.search, {*self.in_use} - {*self.plain_folders.values()})
        return met | {other for other in suffixed if folded(CHECKSUM.sub("", other)) == name}

    def of_same_repository(self, others: list[Checkout], preferred: str) -> str | None:
        """Return the project of a recorded checkout of the same repository as `others`."""
        marks = [mark for other in others for mark in other.marks()]
        same = {c.project for c in self.checkouts if same_repository(c.marks(), marks)}
        return preferred if preferred in same else min(same, default=None)

    def splits(self) -> list[tuple[str, str]]:
        """List the pairs of projects that share one repository, as (source, target) to merge."""
        taken = {c.project for c in self.checkouts}
        found = {}
        for one in self.checkouts:
            if one.project not in self.in_use or not CHECKSUM.search(one.project):
                continue
            related = {one.project} | {
                c.project
                for c in self.checkouts
                if same_repository(c.marks(), one.marks())
                and (
                    {*c.names()} & {*one.names()}
                    or one.remote == c.folder
                    or c.remote == one.folder
                )
            }
            named = {self.spelled(name) for name in one.names() if self.namesakes(name) <= related}
            same = [name for name in self.in_use if name in related | (named - taken)]
            found[one.project] = min(same, key=lambda name: (bool(CHECKSUM.search(name)), name))
        for one in self.checkouts:  # a known repository was cloned into a folder with memories
            before = self.plain_folders.get(one.folder)
            if before and before in self.in_use and before not in taken:
                found[before] = one.project
        return sorted((source, target) for source, target in found.items() if source != target)

    def meaning(self, name: str) -> str | None:
        """Return the project that a name means: by its spelling, or else by a repository's name."""
        namesakes = self.namesakes(name)
        return self.spelled(name) or (namesakes.pop() if len(namesakes) == 1 else None)


def folded(name: str) -> str:
    """Normalise a name, so that case and the kind of separator make no difference."""
    return re.sub(r"[-_\s]+", "-", unicodedata.normalize("NFKC", name).casefold())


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
        {repositories.remote_name(m) for m in side if m.startswith("remote:") and not is_local(m)}
        for side in (ours, theirs)
    )
    renamed = our_names and their_names and our_names.isdisjoint(their_names)
    return bool(_values(ours, "commit") & _values(theirs, "commit")) and not renamed


def _values(marks: list[str], kind: str) -> set[str]:
    return {mark for mark in marks if mark.startswith(f"{kind}:")}


def is_local(mark: str) -> bool:
    return mark.startswith("remote:") and Path(mark.removeprefix("remote:")).is_absolute()

"""Looks at the files of one work tree, and at nothing outside it."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path

import apsw

from ..core import fields, paths
from ..core.errors import InvalidInputError
from ..storage.sqlfiles import sql
from . import repositories

_LARGEST_FILE = 2_000_000  # bytes; a larger one is not searched for names
_MOST_READ = 16_000_000  # bytes, for all the memories of one call

_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


class WorkTree:
    """The files of a work tree. It caches what it reads, so make a new one for each call."""

    def __init__(self, root: Path, project: str | None = None) -> None:
        """Set up reading of the work tree at `root`, for a caller who works in `project`."""
        self._root = Path(os.path.realpath(root))
        self._project = project
        self._texts: dict[str, str | None] = {}
        self._read_budget = _MOST_READ

    def has(self, path: str) -> bool | None:
        """Tell whether the path exists. Return None if unknown, as when it leaves the work tree."""
        try:
            return real.exists() if (real := self._real(path)) else None
        except OSError:
            return None

    def text(self, path: str) -> str | None:
        """Return a file's text, or None if it is binary, missing or over the size limits."""
        if path not in self._texts:
            self._texts[path] = None
            with suppress(OSError):
                real = self._real(path)
                most = min(_LARGEST_FILE, self._read_budget)
                if real and real.is_file() and real.stat().st_size <= most:
                    data = real.read_bytes()
                    self._read_budget -= len(data)
                    self._texts[path] = None if b"\0" in data else data.decode(errors="replace")
        return self._texts[path]

    def renew_budget(self) -> None:
        """Reset the limit on how much file text may be read, once half of it is used up.

        This also drops the cached texts. Call it regularly when checking many memories.
        """
        if self._read_budget < _MOST_READ / 2:
            self._texts.clear()
            self._read_budget = _MOST_READ

    def located(self, given: object) -> list[str]:
        """Convert a caller's `files` argument to paths relative to the work tree's root.

        A file need not exist yet.
        """
        return list(map(self._located, fields.parse("paths", given, "files")))

    def _located(self, given: str) -> str:
        path = self._from_root(given)
        if not paths.is_inside(path) or not self._real(path):
            raise InvalidInputError(f"files: {fields.echo(given)} leads out of the repository.")
        if paths.is_absolute(given) or paths.is_glob(path) or self.has(path):
            return path
        return self._ending_in(path) or path

    def named(self, text: str) -> list[str]:
        """List the files that the text names, by their path or by an unambiguous end of it."""
        found = (self._ending_in(self._from_root(word)) for word in paths.mentioned(text))
        return list(dict.fromkeys(filter(None, found)))[: paths.MOST_NAMED]

    def serves(self, connection: apsw.Connection, project: str | None) -> bool:
        """Tell whether the project's memories are about this repository."""
        if project in (None, self._project):
            return True
        if not self._repository:
            return False
        noted = connection.execute(sql("files.project"), {"checkout": self._repository.checkout})
        return project in (noted.get, self._repository.name)

    @cached_property
    def identities(self) -> list[str]:
        """List the strings that identify this repository: its first commit, then its name."""
        if not self._repository:
            return []
        names = ((repositories.first_commit(self._repository) or "")[:12], self._repository.name)
        return [paths.REPOSITORY + name for name in names if name]

    @cached_property
    def _repository(self) -> repositories.Repository | None:
        return repositories.find(self._root)

    @cached_property
    def _by_name(self) -> dict[str, list[str]] | None:
        """Group the paths by file name, leaving out those that git ignores.

        Other work trees lack the ignored files, and would call a memory about them stale.
        """
        if (listed := repositories.listed_files(self._root)) is None:
            return None
        found: dict[str, list[str]] = {}
        for path in listed:
            found.setdefault(posixpath.basename(path), []).append(path)
        return found

    def _ending_in(self, end: str) -> str | None:
        """Find the file whose path ends in `end`. None unless there is exactly one."""
        if not paths.is_inside(end):
            return None
        listed = [end] if self._by_name is None else self._by_name.get(posixpath.basename(end), [])
        found = {end} if end in listed else {path for path in listed if path.endswith(f"/{end}")}
        there = [path for path in found if self.has(path)]
        return there[0] if len(there) == 1 else None

    def _from_root(self, path: str) -> str:
        """Make an absolute path relative to the root, even through a link. Leave others alone."""
        path = paths.tidy(path)
        if paths.is_absolute(path):
            with suppress(OSError, ValueError):
                whole = Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)
                for parent in reversed(whole.parents if whole.is_absolute() else ()):
                    if os.path.realpath(parent) == str(self._root):
                        return whole.relative_to(parent).as_posix()
        return path

    def _real(self, path: str) -> Path | None:
        if not paths.is_inside(path):
            return None
        real = Path(os.path.realpath(self._root / path))
        return real if real.is_relative_to(self._root) else None


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Within the block, the caller works in this folder rather than in the process's own."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def working_folder() -> Path:
    return _folder.get() or Path.cwd()


def current(project: str | None) -> WorkTree | None:
    """Return the work tree that the caller works in, if any."""
    try:
        root = repositories.worktree(working_folder())
    except OSError:  # the working directory was deleted
        return None
    return WorkTree(root, project) if root else None


def from_root(path: str, root: str | None, *, is_local: bool) -> str | None:
    """Return a path relative to the work tree, or None for a file outside it."""
    if root and is_local:
        path = os.path.realpath(Path(root, path))
        root = os.path.realpath(root)
        tree = repositories.worktree(Path(path).parent)
        if tree and str(tree) != root and repositories.find(tree) == repositories.find(Path(root)):
            root = str(tree)  # another work tree of the same repository
    if not paths.is_absolute(path):
        return posixpath.normpath(_normalized(path))
    path, start = posixpath.normpath(_normalized(path)), _normalized(root or "").rstrip("/") + "/"
    return path.removeprefix(start) if root and path.startswith(start) else None


def _normalized(path: str) -> str:
    """Use forward slashes and an upper-case drive letter, since clients differ in both."""
    return re.sub("^[a-z]:", lambda drive: drive[0].upper(), path.replace("\\", "/"))

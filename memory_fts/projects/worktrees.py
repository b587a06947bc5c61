"""Looks at the files of one work tree, and at nothing outside it."""

import os
import posixpath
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
    """Remembers what it has read, so make a new one for each call."""

    def __init__(self, root: Path, project: str | None = None) -> None:
        """`project` is the one that the caller works in."""
        self._root = Path(os.path.realpath(root))
        self._project = project
        self._texts: dict[str, str | None] = {}
        self._unread = _MOST_READ

    def has(self, path: str) -> bool | None:
        """None where it cannot be known, as for a path that leads out of the work tree."""
        try:
            return real.exists() if (real := self._real(path)) else None
        except OSError:
            return None

    def text(self, path: str) -> str | None:
        """None for what is not a text file, or lies beyond the limits."""
        if path not in self._texts:
            self._texts[path] = None
            with suppress(OSError):
                real = self._real(path)
                most = min(_LARGEST_FILE, self._unread)
                if real and real.is_file() and real.stat().st_size <= most:
                    data = real.read_bytes()
                    self._unread -= len(data)
                    self._texts[path] = None if b"\0" in data else data.decode(errors="replace")
        return self._texts[path]

    def renew_budget(self) -> None:
        """For a long run over many memories. It forgets what it has read, to bound its size."""
        if self._unread < _MOST_READ / 2:
            self._texts.clear()
            self._unread = _MOST_READ

    def located(self, given: object) -> list[str]:
        """A caller's `files`, from the root. One that is not there yet stays as it is."""
        return list(map(self._located, fields.parse("paths", given, "files")))

    def _located(self, given: str) -> str:
        path = self._from_root(given)
        if not paths.is_inside(path) or not self._real(path):
            raise InvalidInputError(f"files: {fields.echo(given)} leads out of the repository.")
        if paths.is_absolute(given) or paths.is_glob(path) or self.has(path):
            return path
        return self._ending_in(path) or path

    def named(self, text: str) -> list[str]:
        """The files that the text names by their path, or by an end of it that only one has."""
        found = (self._ending_in(self._from_root(word)) for word in paths.mentioned(text))
        return list(dict.fromkeys(filter(None, found)))[: paths.MOST_NAMED]

    def serves(self, connection: apsw.Connection, project: str | None) -> bool:
        """Whether the project's memories speak of this repository."""
        if project in (None, self._project):
            return True
        if not self._repository:
            return False
        noted = connection.execute(sql("files.project"), {"checkout": self._repository.checkout})
        return project in (noted.get, self._repository.name)

    @cached_property
    def identities(self) -> list[str]:
        """The marks that stand for this repository, the surest first."""
        if not self._repository:
            return []
        names = ((repositories.first_commit(self._repository) or "")[:12], self._repository.name)
        return [paths.REPOSITORY + name for name in names if name]

    @cached_property
    def _repository(self) -> repositories.Repository | None:
        return repositories.find(self._root)

    @cached_property
    def _by_name(self) -> dict[str, list[str]] | None:
        """Ignored files are left out: other work trees lack them, and would call that stale."""
        if (listed := repositories.listed_files(self._root)) is None:
            return None
        found: dict[str, list[str]] = {}
        for path in listed:
            found.setdefault(posixpath.basename(path), []).append(path)
        return found

    def _ending_in(self, end: str) -> str | None:
        if not paths.is_inside(end):
            return None
        listed = [end] if self._by_name is None else self._by_name.get(posixpath.basename(end), [])
        found = {end} if end in listed else {path for path in listed if path.endswith(f"/{end}")}
        there = [path for path in found if self.has(path)]
        return there[0] if len(there) == 1 else None

    def _from_root(self, path: str) -> str:
        """An absolute path may reach the root through a link. One outside stays as it is."""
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
    """The work tree that the caller works in."""
    try:
        root = repositories.worktree(working_folder())
    except OSError:  # the working directory was deleted
        return None
    return WorkTree(root, project) if root else None

"""Knows a note by its path in the project, after its repository moved or in another worktree."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ...projects import repositories

_exists = os.path.exists  # never raises


class Moves:
    def __init__(
        self, paths: Iterable[Path], folder: Path | None, project_of: Callable[[Path], str | None]
    ) -> None:
        """`paths` were imported before, and `folder` is being imported."""
        self._by_name: defaultdict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self._by_name[path.name].append(path)
        self._folder = folder
        self._project_of = project_of
        self._roots: dict[Path, Path] = {}  # from a root that is gone to the present one

    def earlier(self, path: Path, is_ours: Callable[[Path], bool]) -> Iterator[Path]:
        """The note's other paths. `is_ours` judges one whose repository can no longer be asked."""
        others = [other for other in self._by_name[path.name] if other != path]
        if not others or not (root := repositories.worktree(path.parent)):
            return
        inner = path.relative_to(root).parts
        for other in others:
            if other.parts[-len(inner) :] != inner:
                continue
            old_root = other.parents[len(inner) - 1]
            if _exists(old_root / ".git"):
                is_read_too = self._folder and other.is_relative_to(self._folder)
                project = self._project_of(root)
                if project and not is_read_too and project == self._project_of(old_root):
                    yield other
            elif not _exists(old_root) and not _is_deeper(other, root, inner) and is_ours(other):
                self._roots[old_root] = root
                yield other

    def now_at(self, path: Path) -> Path:
        for old_root in path.parents:
            if root := self._roots.get(old_root):
                return root / path.relative_to(old_root)
        return path


def _is_deeper(old: Path, root: Path, inner: tuple[str, ...]) -> bool:
    """`/old/shop/docs/README.md` is not the top one if the project has a `docs/README.md`."""
    starts = range(1, len(old.parts) - len(inner))
    return any(_exists(root.joinpath(*old.parts[start:])) for start in starts)

"""Chooses the memories for a file that an agent has opened. It loads no model."""

import os
import posixpath
import re
from pathlib import Path

import apsw

from ..memories.filters import Filters
from ..model import file_marks, paths
from ..model.records import Hit
from ..projects import files, repositories
from ..projects.worktrees import WorkTree

_MOST = 1_000  # every rule for the file is given, so this is far more than a recall takes


def from_root(path: str, root: str | None, *, is_local: bool) -> str | None:
    """The path within the work tree, or None for a file outside it."""
    if root and is_local:
        path = os.path.realpath(Path(root, path))
        root = os.path.realpath(root)
        tree = repositories.worktree(Path(path).parent)
        if tree and str(tree) != root and repositories.find(tree) == repositories.find(Path(root)):
            root = str(tree)  # another work tree of the same repository
    if not paths.is_absolute(path):
        return posixpath.normpath(_plain(path))
    path, start = posixpath.normpath(_plain(path)), _plain(root or "").rstrip("/") + "/"
    return path.removeprefix(start) if root and path.startswith(start) else None


def _plain(path: str) -> str:
    """Clients spell a Windows drive in either case."""
    return re.sub("^[a-z]:", lambda drive: drive[0].upper(), path.replace("\\", "/"))


def about(
    connection: apsw.Connection, filters: Filters, path: str, folder: Path | None, now: float
) -> list[Hit]:
    """Without those about another repository's file of the same name, such as README.md."""
    hits = files.about(connection, filters.bindings(connection, now) | {"limit": _MOST}, path)
    if not hits or not folder:
        return hits
    tree = WorkTree(folder, filters.project)

    def is_ours(hit: Hit) -> bool:
        if hit.project:
            return tree.serves(connection, hit.project)
        marks = file_marks.of_repository(hit.file_marks)
        return not marks or any(mark in tree.identities for mark in marks)

    return list(filter(is_ours, hits))

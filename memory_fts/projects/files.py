"""Finds the memories about a file, and notices when the code that they speak of has gone."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

import apsw

from ..core import limits, paths, records
from ..core.records import Hit, Memory
from ..storage.half_life import half_life_days
from ..storage.sqlfiles import sql
from . import repositories
from .worktrees import WorkTree


def about(connection: apsw.Connection, bindings: Mapping[str, Any], path: str) -> list[Hit]:
    """Return the recallable memories about a path, which is relative to the repository's root.

    Memories that name the file come before those that name a folder or a glob, and each group is
    ordered by weight. `bindings` come from `Filters.bindings`, and may add `half_life` and `limit`.
    """
    if not paths.is_inside(path):
        return []
    path = paths.tidy(path).encode(errors="replace").decode()
    parts = path.split("/")
    globs = (records.decode(glob) for (glob,) in connection.execute(sql("files.globs")))
    wanted = ["/".join(parts[: n + 1]) for n in range(len(parts))]
    wanted += [glob for glob in globs if paths.matches(glob, path)]
    asked = {
        **bindings,
        "half_life": half_life_days(connection, bindings.get("half_life")),
        "path": path,
        "paths": records.to_json(wanted),
        "limit": bindings.get("limit", limits.RECALL_RESULTS),
    }
    return [
        Hit(**records.from_row(row), weight=row[-1], relevance_score=row[-1])
        for row in connection.execute(sql("files.about"), asked)
    ]


def mark_stale(
    connection: apsw.Connection, hits: Iterable[Hit], checkout: Path, project: str | None = None
) -> None:
    """Set `stale` on each hit. `checkout` is a work tree's root, and `project` the one in use."""
    if with_files := [hit for hit in hits if hit.files]:
        tree = WorkTree(checkout, project)
        for hit in with_files:
            hit.stale = stale(connection, hit, tree)


def stale(connection: apsw.Connection, memory: Memory, tree: WorkTree) -> list[str]:
    """List the memory's files that the work tree lacks, and the quoted names gone from them."""
    gone, lost = [], []
    for path in memory.files[: limits.LIST]:
        if tree.has(_fixed_part(path)) is False:
            if paths.absent(path) not in memory.file_marks:
                gone.append(path)
        elif names := paths.names_held(memory.file_marks, path):
            text = tree.text(path)
            quoted = (name for name in names[: paths.MOST_NAMED] if name in memory.content)
            lost += [name for name in quoted if text is not None and not paths.holds(text, name)]
    if not (gone or lost) or not _belongs_to_repository(connection, memory, tree):
        return []
    return list(dict.fromkeys(gone + lost))


def _fixed_part(path: str) -> str:
    """Return the part of a path before its first wildcard component."""
    return "/".join(takewhile(lambda part: not paths.is_glob(part), path.split("/")))


def _belongs_to_repository(connection: apsw.Connection, memory: Memory, tree: WorkTree) -> bool:
    """Tell whether the memory is about this repository. Files missing in another mean nothing."""
    if memory.project and tree.serves(connection, memory.project):
        return True
    if marks := paths.of_repository(memory.file_marks):
        return any(mark in tree.identities for mark in marks)
    folders = (posixpath.dirname(path) for path in memory.files)
    return not memory.project and any(not folder or tree.has(folder) for folder in folders)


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

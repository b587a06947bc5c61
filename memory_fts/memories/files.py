"""Tracks the files that a memory is about.

It chooses them when the memory is stored, finds memories by file, and detects deleted files.
"""

import posixpath
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import apsw

from ..core import limits, paths, records
from ..core.records import Hit, Memory
from ..projects.worktrees import WorkTree
from ..storage.connections import half_life_days
from ..storage.sqlfiles import sql


def chosen(content: str, replaced: Sequence[Memory], checkout: WorkTree | None) -> list[str]:
    """Choose files when the caller gave none: those in the text or in the replaced memories.

    A file that the old text named and the new one does not is dropped.
    """
    kept = [
        path
        for memory in replaced
        for path in memory.files
        if paths.is_mentioned(path, content) or not paths.is_mentioned(path, memory.content)
    ]
    named = checkout.named(content) if checkout else []
    return list(dict.fromkeys(kept + named))[: limits.LIST]


def marked(
    files: list[str], content: str, earlier: Sequence[Memory], checkout: WorkTree | None
) -> dict[str, Any]:
    """Return a memory's `files` and `file_marks`, from which `stale` later detects changes.

    The marks record the repository, which files are already missing, and which of the identifiers
    in the text each file contains. `earlier` holds the memory as it was, or the memories that it
    replaces. Marks that were recorded on another branch stay, unless the text is new and the file
    exists in this checkout.
    """
    if not files:
        return {"files": [], "file_marks": []}
    old = [mark for memory in earlier for mark in memory.file_marks]
    known = {path for memory in earlier for path in memory.files}
    is_same_text = any(memory.content == content for memory in earlier)
    names = paths.quoted_names(content, files)
    marks = paths.of_repository(old) or (checkout.identities[:1] if checkout else [])
    for path in files:
        there = checkout.has(path) if checkout and not paths.is_glob(path) else None
        if checkout and there:
            text = (checkout.text(path) if names else None) or ""
            before = paths.names_held(old, path) if is_same_text else []
            marks += [paths.held(path, n) for n in names if n in before or paths.holds(text, n)]
        elif there is False and path not in known:
            marks.append(paths.absent(path))
        else:
            marks += paths.of_file(old, path, names)
    return {"files": files, "file_marks": list(dict.fromkeys(marks))}


def marks_accepting(memory: Memory, stale: Sequence[str]) -> list[str]:
    """Return the memory's `file_marks`, changed to accept that the `stale` items are gone.

    The items are files and quoted names. With the new marks they no longer make the memory stale.
    """
    dropped = {paths.held(path, name) for path in memory.files for name in stale}
    added = [paths.absent(path) for path in memory.files if path in stale]
    return list(dict.fromkeys(mark for mark in memory.file_marks + added if mark not in dropped))


def about(connection: apsw.Connection, bindings: Mapping[str, Any], path: str) -> list[Hit]:
    """Return the recallable memories about a path, which is relative to the repository's root.

    Memories that name the file come before those that name a folder or a glob, and each group is
    ordered by weight. `bindings` come from `Filters.bindings`, and may add `limit`.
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
        "half_life": half_life_days(connection),
        "path": path,
        "paths": records.to_json(wanted),
        "limit": bindings.get("limit", limits.RECALL_RESULTS),
    }
    return [
        Hit(**records.from_row(row), weight=row[-1], relevance_score=row[-1])
        for row in connection.execute(sql("files.about"), asked)
    ]


def stale(connection: apsw.Connection, memory: Memory, tree: WorkTree) -> list[str]:
    """List the memory's files that no longer exist, and the identifiers that they have lost.

    An identifier counts if the memory mentions it and the file contained it when it was stored.
    """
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

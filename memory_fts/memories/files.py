"""Decides which files a memory is about as it is written, and records their state at that time."""

from collections.abc import Sequence
from typing import Any, Protocol

import apsw

from ..core import limits, paths
from ..core.records import Memory


class Checkout(Protocol):
    """The part of `projects.worktrees.WorkTree` that writing a memory needs."""

    @property
    def identities(self) -> list[str]: ...
    def has(self, path: str) -> bool | None: ...
    def text(self, path: str) -> str | None: ...
    def named(self, text: str) -> list[str]: ...
    def serves(self, connection: apsw.Connection, project: str | None) -> bool: ...


def chosen(content: str, replaced: Sequence[Memory], checkout: Checkout | None) -> list[str]:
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
    files: list[str], content: str, earlier: Sequence[Memory], checkout: Checkout | None
) -> dict[str, Any]:
    """Return a memory's `files`, and the `file_marks` that record their state in the checkout.

    `earlier` holds the memory as it was, or the memories that it replaces. Marks that were recorded
    on another branch stay, unless the text is new and the file exists in this checkout.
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

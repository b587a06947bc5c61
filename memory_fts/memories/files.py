"""Decides which files a memory is about as it is written, and notes what they hold then."""

from collections.abc import Sequence
from typing import Any, Protocol

import apsw

from ..core import limits, paths
from ..core.records import Memory


class Checkout(Protocol):
    """What writing needs of `projects.worktrees.WorkTree`."""

    @property
    def identities(self) -> list[str]: ...
    def has(self, path: str) -> bool | None: ...
    def text(self, path: str) -> str | None: ...
    def named(self, text: str) -> list[str]: ...
    def serves(self, connection: apsw.Connection, project: str | None) -> bool: ...


def chosen(content: str, replaced: Sequence[Memory], checkout: Checkout | None) -> list[str]:
    """For a caller who gave none: those of the corrected memories, and those that the text names.

    A file that the old text named and the new one does not is no longer what it is about.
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
    """The fields `files` and `file_marks`. `earlier` are the memory as it was, or those corrected.

    What was noted on another branch stays, unless new text was written with the file at hand.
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


def without_doubt(memory: Memory, stale: Sequence[str]) -> list[str]:
    """The marks of a memory that its owner has found true although these have gone."""
    dropped = {paths.held(path, name) for path in memory.files for name in stale}
    added = [paths.absent(path) for path in memory.files if path in stale]
    return list(dict.fromkeys(mark for mark in memory.file_marks + added if mark not in dropped))

"""Finds the files of a Codex session, and works out how they relate.

A fork repeats its parent. After a revert, a session may continue in a new file, whose
`history_base` says how much of the old file is still valid.
"""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InvalidInputError
from .. import json_files, text_files
from ..entries import Found, Record
from ..text_files import Source
from . import turns

_NAMED = re.compile(r"rollout-.*-[0-9a-f]{12}[._]")
_FOLDERS = ("sessions", "archived_sessions")


class _File(NamedTuple):
    source: Source
    base: Record


class Sessions:
    def __init__(self, paths: list[Path]) -> None:
        self._paths = sorted(paths, key=lambda path: path.name)  # a name begins with its time
        self._meta = cache(lambda path: session_meta(Source(path, str(path), text_files.UTF8)))

    def _files(self, session: str) -> list[_File]:
        """Open only the files that may be the session's: the client puts its id in their names."""
        found = []
        for path in self._paths:
            may_be = session in path.name or not _NAMED.match(path.name)
            if may_be and path.name.endswith((".jsonl", ".jsonl.zst")) and path.is_file():
                source = Source(path, str(path), text_files.UTF8)
                if (meta := self._meta(path)) and str(meta.get("id")) == session:
                    found.append(_File(source, turns.part(meta, "history_base")))
        return found

    @classmethod
    def around(cls, source: Source) -> "Sessions":
        """Return the session files among which this file's parent and continuations may be.

        These are all of Codex's sessions if the file is in Codex's own folders, or else those near
        the file.
        """
        folder = root = source.path.absolute().parent
        while root.name.isdigit():  # year, month and day
            root = root.parent
        is_clients = root.name in _FOLDERS
        known = {} if source.shared is None else source.shared
        if root not in known:
            if is_clients:
                paths = [p for name in _FOLDERS for p in (root.parent / name).rglob("*.jsonl*")]
            else:
                days = root.glob("[0-9]*/[0-9]*/[0-9]*/*.jsonl*")
                paths = list({*folder.glob("*.jsonl*"), *days})
            known[root] = cls(paths)
        sessions: Sessions = known[root]
        return sessions

    def files_of(self, session: str) -> list[Source]:
        return [file.source for file in self._files(session)]

    def reverted_from(self, path: Path, header: Record) -> int | None:
        """Find the ordinal of the file's first line that a later file of its session reverted."""
        session = str(header.get("id"))
        files = {_part(file.source.path, session): file for file in self._files(session)}
        own, base = _part(path, session), turns.part(header, "history_base")
        if own not in files or own == (name := next(reversed(files))):
            return None
        while (file := files.pop(name, None)) and file.base:
            name, end = str(file.base.get("thread_id")), file.base.get("end_ordinal_exclusive")
            if name == own:
                return end if isinstance(end, int) else None
        # The session now continues from a point before this file, so all of it was reverted. If a
        # file of the chain is missing, we cannot tell.
        return 0 if file and base else None


def _part(path: Path, session: str) -> str:
    """Return PART of `rollout-TIME-SESSION_PART.jsonl`, or the session's id for its first file."""
    return path.name.partition(f"{session}_")[2].partition(".")[0] or session


def session_meta(source: Source) -> Record:
    with suppress(OSError, InvalidInputError), source.open(errors="replace") as file:
        first = next(json_files.objects(file), None)
        if isinstance(first, Found) and first.record.get("type") == "session_meta":
            return turns.part(first.record, "payload")
    return {}

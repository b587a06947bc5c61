"""Describes the agent whose event a hook answers, and the files that its client gives it."""

import glob
import re
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import apsw

from .. import catalog
from ..core import paths
from ..core.records import Memory, squeeze
from ..memories.filters import Filters, ends_in
from ..projects import repositories, worktrees

_MOST_BYTES = 1_000_000
# Claude Code loads only the beginning of its MEMORY.md.
_INDEX, _INDEX_LINES, _INDEX_BYTES = "MEMORY.md", 200, 25_000
_LIST_MARKER = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+")


class Agent(NamedTuple):
    # Without a session id, nothing is remembered from one event to the next.
    session: str | None = None
    subagent: str | None = None  # A subagent shares its parent's session, but has its own context.
    folder: str | None = None  # the agent's work tree, which may be on another machine
    local_folder: Path | None = None  # the work tree, if it is on this machine
    loaded: tuple[str, ...] = ()  # patterns of the files that its client puts in the context
    is_scripted: bool = False  # A program reads the agent's answer, so hooks ask nothing of it.
    position: int = 0  # the size of the transcript, in bytes
    most_characters: int | None = None  # the longest text that the client accepts
    working_folder: str | None = None  # the agent's current folder inside the work tree

    def places(self) -> list[str]:
        """Return the folder that the agent works in, to decide which path-limited memories apply.

        The result is a list of one path relative to the repository's root, or empty if it is not
        known.
        """
        local = self.local_folder
        root = str(repositories.worktree(local) or local) if local else self.folder
        working = self.working_folder or (local and str(local))
        inner = working and worktrees.from_root(working, root, is_local=bool(local))
        return [inner] if inner else []


class LoadedFiles:
    """The files, such as CLAUDE.md, whose imported memories an agent already has in its context.

    The object caches what it reads, so each event needs a new one.
    """

    def __init__(self, agent: Agent) -> None:
        self._patterns = agent.loaded
        self._is_local = bool(agent.local_folder)  # Only a local client's files can be read.
        self._read = cache(_loaded_part)
        self._homes = catalog.homes() if self._is_local else []

    def excluded(self, connection: apsw.Connection, filters: Filters) -> Filters:
        """Add a filter that leaves out the memories from files that the client loads whole.

        A client may load only part of a file, so the caller must still check each result with
        `has`.
        """
        filters = filters.without_files(connection, self._patterns)
        return filters._replace(not_from=tuple(filter(self._is_whole, filters.not_from)))

    def has(self, memory: Memory) -> bool:
        """Tell whether the agent's context already holds this memory's text."""
        if memory.source_type != "document" or not memory.is_imported:
            return False
        source = memory.source_id or ""
        is_named = ends_in(source, self._patterns)
        if is_named and self._is_whole(source):
            return True
        if not self._is_local:
            return False
        # The same passage may be in two files, and the memory names only one as its source.
        file, candidates = Path(source), list(self._absolute_files)
        if is_named and not self._is_other_clients(file):
            candidates.append(file)
        if file.is_absolute() and file.parent not in self._homes:
            names = (name for name in self._patterns if not re.search(r"[/\\*?]", name))
            candidates += [file.parent / name for name in names]
        return any(_contains_passage(self._read(one)[0], memory) for one in candidates)

    def _is_whole(self, source: str) -> bool:
        """Tell whether the client loads all of this instruction file, and not just a part."""
        file = Path(source)
        is_cut = self._is_local and file.name == _INDEX and self._read(file)[1]
        return not (is_cut or self._is_other_clients(file))

    def _is_other_clients(self, file: Path) -> bool:
        """Tell whether this is another client's global instruction file, which the agent lacks.

        For example, Cursor loads files named AGENTS.md, but not the one in Codex's own folder.
        """
        return file.parent in self._homes and file not in self._absolute_files

    @cached_property
    def _absolute_files(self) -> list[Path]:
        patterns = filter(paths.is_absolute, self._patterns)
        return [Path(name) for one in patterns for name in glob.glob(one)]  # noqa: PTH207 (absolute)


def _loaded_part(file: Path) -> tuple[frozenset[str], bool]:
    """Return the lines that a client loads from a file, and whether it leaves any out."""
    whole = b""
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as opened:
                whole = opened.read(_MOST_BYTES)
    loaded = whole
    if file.name == _INDEX:
        loaded = b"".join(whole.splitlines(keepends=True)[:_INDEX_LINES])[:_INDEX_BYTES]
    return _plain_lines(loaded.decode("utf-8-sig", errors="replace")), loaded != whole


def _plain_lines(text: str) -> frozenset[str]:
    return frozenset(squeeze(_LIST_MARKER.sub("", line)) for line in text.splitlines()) - {""}


def _contains_passage(lines: frozenset[str], memory: Memory) -> bool:
    """Tell whether a file's lines contain an imported memory's text, and also its heading.

    The heading matters because it can reverse the meaning, as "Never do this:" does.
    """
    section = memory.source_section or ""
    own = _plain_lines(memory.content.removeprefix(section))
    above = re.split(r" > |: ", squeeze(section).rstrip(":"))[-1]
    return bool(own) and own <= lines and any(above in line for line in lines)

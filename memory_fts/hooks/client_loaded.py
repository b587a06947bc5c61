"""Detects imported memories whose text the client already loads, such as those of CLAUDE.md."""

import glob
import re
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import apsw

from .. import catalog
from ..core import paths
from ..core.records import Memory, squeeze
from ..memories.filters import Filters, ends_in

_MOST_BYTES = 1_000_000
# Claude Code loads only the beginning of its MEMORY.md.
_INDEX, _INDEX_LINES, _INDEX_BYTES = "MEMORY.md", 200, 25_000
_MARKER = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+")


class Loaded:
    """The files that a client loads. It caches what it reads, so make a new one for each event."""

    def __init__(self, patterns: tuple[str, ...], is_local: bool) -> None:
        """Describe the loaded files by `patterns`, which match the ends of their paths.

        The files are read only if the client runs on this machine (`is_local`).
        """
        self._patterns = patterns
        self._is_local = is_local
        self._lines = cache(_lines)
        self._is_truncated = cache(_is_truncated)

    def excluded(self, connection: apsw.Connection, filters: Filters) -> Filters:
        """Extend the filters to exclude the files that are loaded whole.

        A file may be loaded in part, so the caller must still check each result with `has`.
        """
        filters = filters.without_files(connection, self._patterns)
        return filters._replace(not_from=tuple(filter(self._is_whole, filters.not_from)))

    def has(self, memory: Memory) -> bool:
        """Tell whether the agent's context already holds this memory's text."""
        if memory.source_type != "document" or not memory.is_imported:
            return False
        source = memory.source_id or ""
        is_named = ends_in(source, self._patterns) and not self._is_other_clients(source)
        if is_named and self._is_whole(source):
            return True
        if not (self._is_local and self._patterns):
            return False
        # The same passage may be in two files, and the memory names only one as its source.
        files = [*self._files, *[Path(source)] * is_named]
        if Path(source).is_absolute() and Path(source).parent not in self._homes:
            files += [Path(source).parent / name for name in self._names]
        return any(_contains_passage(self._lines(file), memory) for file in files)

    def _is_whole(self, source: str) -> bool:
        return not (
            self._is_other_clients(source) or (self._is_local and self._is_truncated(Path(source)))
        )

    def _is_other_clients(self, source: str) -> bool:
        """Tell whether the file is another client's global one, which only shares the name.

        For example, Cursor loads files named AGENTS.md, but not the one in Codex's own folder.
        """
        file = Path(source)
        return self._is_local and file.parent in self._homes and file not in self._files

    @cached_property
    def _homes(self) -> list[Path]:
        return catalog.homes()

    @cached_property
    def _files(self) -> list[Path]:
        return [Path(f) for p in self._patterns if paths.is_absolute(p) for f in glob.glob(p)]  # noqa: PTH207 (absolute)

    @cached_property
    def _names(self) -> list[str]:
        return [name for name in self._patterns if not re.search(r"[/\\*?]", name)]


def _bytes(file: Path) -> bytes:
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as opened:
                return opened.read(_MOST_BYTES)
    return b""


def _head(data: bytes) -> bytes:
    return b"".join(data.splitlines(keepends=True)[:_INDEX_LINES])[:_INDEX_BYTES]


def _is_truncated(file: Path) -> bool:
    """Tell whether the file is a MEMORY.md that is too long to be loaded whole."""
    return file.name == _INDEX and _head(data := _bytes(file)) != data


def _lines(file: Path) -> frozenset[str]:
    data = _head(_bytes(file)) if file.name == _INDEX else _bytes(file)
    return _plain_lines(data.decode("utf-8-sig", errors="replace"))


def _plain_lines(text: str) -> frozenset[str]:
    return frozenset(squeeze(_MARKER.sub("", line)) for line in text.splitlines()) - {""}


def _contains_passage(lines: frozenset[str], memory: Memory) -> bool:
    """Tell whether the lines contain a passage together with its heading or lead-in.

    The heading matters because it can reverse the meaning, as "Never do this:" does.
    """
    section = memory.source_section or ""
    own = _plain_lines(memory.content.removeprefix(section))
    above = re.split(r" > |: ", squeeze(section).rstrip(":"))[-1]
    return bool(own) and own <= lines and any(above in line for line in lines)

"""Tells which imported memories an agent has before it anyway, since its client loads the text."""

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
# Claude Code loads only the beginning of its index of notes.
_INDEX, _INDEX_LINES, _INDEX_BYTES = "MEMORY.md", 200, 25_000
_MARKER = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+")


class Loaded:
    """Remembers the files that it has read, so make a new one for each event."""

    def __init__(self, patterns: tuple[str, ...], is_local: bool) -> None:
        """`patterns` match the ends of paths. No file is read unless the client `is_local`."""
        self._patterns = patterns
        self._is_local = is_local
        self._lines = cache(_lines)
        self._is_cut = cache(_is_cut)

    def excluded(self, connection: apsw.Connection, filters: Filters) -> Filters:
        """Leave out the files that are loaded whole. `has` must still judge what is found."""
        filters = filters.without_files(connection, self._patterns)
        return filters._replace(not_from=tuple(filter(self._is_whole, filters.not_from)))

    def has(self, memory: Memory) -> bool:
        if memory.source_type != "document" or not memory.is_imported:
            return False
        source = memory.source_id or ""
        is_named = ends_in(source, self._patterns) and not self._is_anothers(source)
        if is_named and self._is_whole(source):
            return True
        if not (self._is_local and self._patterns):
            return False
        # The same words may stand in two files, of which the memory names only one.
        files = [*self._files, *[Path(source)] * is_named]
        if Path(source).is_absolute() and Path(source).parent not in self._homes:
            files += [Path(source).parent / name for name in self._names]
        return any(_says(self._lines(file), memory) for file in files)

    def _is_whole(self, source: str) -> bool:
        return not (self._is_anothers(source) or (self._is_local and self._is_cut(Path(source))))

    def _is_anothers(self, source: str) -> bool:
        """Tell whether only the name fits, as that of Codex's own AGENTS.md does for Cursor."""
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


def _is_cut(file: Path) -> bool:
    return file.name == _INDEX and _head(data := _bytes(file)) != data


def _lines(file: Path) -> frozenset[str]:
    data = _head(_bytes(file)) if file.name == _INDEX else _bytes(file)
    return _plain_lines(data.decode("utf-8-sig", errors="replace"))


def _plain_lines(text: str) -> frozenset[str]:
    return frozenset(squeeze(_MARKER.sub("", line)) for line in text.splitlines()) - {""}


def _says(lines: frozenset[str], memory: Memory) -> bool:
    """Tell whether the lines hold a passage and its heading or lead-in, which may reverse it."""
    section = memory.source_section or ""
    own = _plain_lines(memory.content.removeprefix(section))
    above = re.split(r" > |: ", squeeze(section).rstrip(":"))[-1]
    return bool(own) and own <= lines and any(above in line for line in lines)

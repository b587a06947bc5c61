"""Finds where an erased text still remains, and warns whoever erased it."""

import mmap
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import apsw

from ..core import records
from ..core.records import Memory, one_line, to_json
from ..memories import lookup, origins
from ..memories.ownership import Owner
from ..storage import copies, files
from ..storage.database import Database
from ..storage.sqlfiles import sql

_MOST_NAMED = 10
_SAME = "Active memories with the same text were kept"
_HIDDEN = "Hidden memories still hold the text"
_QUOTING = "Other memories still hold the text"
_VOTES = "The query or context of a vote still holds the text, on"


class Remains:
    """The places that still hold some erased memories' texts, as far as the caller may know."""

    def __init__(
        self, database: Database, erased: Collection[Memory], caller: Owner, now: str
    ) -> None:
        self._database = database
        self._caller = caller
        self._now = now
        self._may_know_disk = not (caller.within or caller.is_guest)
        self._found_in: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)  # by text
        with database.long_read() as connection:
            found = _backups(connection, database.path)
            self._search(connection, _TextMatcher(map(_comparable_text, erased)))
        self._backups = [path for path in found if _holds(path, [m.id for m in erased])]

    def warnings(self, erased: Collection[Memory], successors: list[str]) -> list[str]:
        """Say where the texts remain, for any subset of the memories given to the constructor."""
        messages = self._in_backups([memory.id for memory in erased])
        if self._may_know_disk:
            messages += filter(None, map(_in_source, erased))
        messages += filter(None, map(self._successor, successors))
        holders = {one for memory in erased for one in self._found_in[_comparable_text(memory)]}
        for kind in (_SAME, _QUOTING, _HIDDEN, _VOTES):
            if ids := sorted(memory_id for found, memory_id in holders if found == kind):
                more = " and more" * (len(ids) > _MOST_NAMED)
                messages.append(one_line(f"{kind}: {', '.join(ids[:_MOST_NAMED])}{more}."))
        return list(dict.fromkeys(messages))

    def _search(self, connection: apsw.Connection, texts: "_TextMatcher") -> None:
        within = self._caller.within
        for row in connection.execute(sql("upkeep.holders"), lookup.bindings(within)):
            memory_id, wording, votes = map(records.decode, row)
            if votes and not (within and within.team):  # colleagues are shown no votes
                for text in texts.found_in(votes):
                    self._found_in[text].add((_VOTES, memory_id))
            if any(texts.found_in(wording)) and (memory := self._shown(connection, memory_id)):
                for text in texts.found_in(
                    " ".join([memory.content, memory.intent or "", *memory.tags])
                ):
                    kind = _SAME if _comparable_text(memory) == text else _QUOTING
                    self._found_in[text].add((kind if memory.active else _HIDDEN, memory_id))

    def _shown(self, connection: apsw.Connection, memory_id: str) -> Memory | None:
        within = self._caller.within
        memory = lookup.find(connection, memory_id, within)
        return memory and lookup.screened(connection, memory, within, self._now)

    def _successor(self, memory_id: str) -> str | None:
        with self._database.read() as connection:
            if not (memory := self._shown(connection, memory_id)):
                return None
        origin = origins.describe(memory, self._caller) if memory.content else ""
        return one_line(f"Its successor {memory.id}{origin and f', {origin},'} was kept.")

    def _in_backups(self, ids: list[str]) -> list[str]:
        holders = [backup for backup in self._backups if _holds(backup, ids)]
        if self._may_know_disk:
            return [f"The backup {path} still holds it; delete that file too." for path in holders]
        return ["A backup still holds it; ask the store's owner to delete that."] * bool(holders)


class _TextMatcher:
    """Looks for many texts at once, since undoing an import may erase thousands."""

    def __init__(self, texts: Iterable[str]) -> None:
        # A quotation may attach punctuation to a text's first and last word, so each text is
        # indexed by its longest inner word.
        self._by_word: defaultdict[str, set[str]] = defaultdict(set)
        for text in filter(None, texts):
            self._by_word[max(text.split()[1:-1], key=len, default="")].add(text)

    def found_in(self, holder: str) -> Iterator[str]:
        words = holder.replace("**", "").casefold().split()
        plain = " ".join(words)
        for word in self._by_word.keys() & {"", *words}:
            for text in self._by_word[word]:
                if text in plain and re.search(
                    rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])", plain
                ):
                    yield text


def _comparable_text(memory: Memory) -> str:
    """Normalise the text for matching, without the headings that an import put before it."""
    text = memory.content.removeprefix(memory.source_section or "")
    return records.squeeze(text.replace("**", "")).casefold().rstrip(".。 ")


def _in_source(memory: Memory) -> str | None:
    if not (memory.source_path or memory.is_imported or memory.is_turn):
        return None
    source = re.sub(r"#[^/\\]*$", "", memory.source_id or "")  # without the record's number
    if memory.source_path and not source.endswith(Path(memory.source_path).name):
        source = memory.source_path  # the record brought a source of its own
    return one_line(f"It was imported from {source or 'a file'}, which erasing does not change.")


def _backups(connection: apsw.Connection, store: Path) -> list[Path]:
    recorded = [Path(str(path)) for (path,) in connection.execute(sql("upkeep.backups"))]
    return list(dict.fromkeys(copies.beside(store) + recorded))


def _holds(backup: Path, ids: Collection[str]) -> bool:
    try:
        if not backup.is_file() or not files.size(backup):
            return False
        try:
            with closing(copies.open_untouched(backup)) as connection:
                wanted = {"ids": to_json(list(ids))}
                return bool(connection.execute(sql("memories.any_of"), wanted).get)
        except apsw.Error:  # a damaged file, or a WAL
            return len(ids) > _MOST_NAMED or _has_bytes(backup, ids)
    except OSError:
        return True  # an unreadable backup may still hold the memory


def _has_bytes(path: Path, ids: Collection[str]) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(memory_id.encode()) >= 0 for memory_id in ids)

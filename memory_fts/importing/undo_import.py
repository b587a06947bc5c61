"""Undoes an import, whose memories it finds by a prefix of their `source_id`."""

import os
from collections import defaultdict
from typing import Literal

from ..core import fields, records
from ..memories.validation import Row
from ..storage.database import Database
from ..storage.sqlfiles import sql
from .entries import TURN_PREFIX
from .formats.detection import TRANSCRIPTS

State = Literal["active", "forgotten", "any"]

_BATCH = 1_000
_MOST_CONVERSATIONS = 5  # beyond this, one prefix covers all of the tool's conversations


class Sources:
    """Collects the `source_id` prefixes by which the memories of one import can be undone."""

    def __init__(self, name: str, is_folder: bool) -> None:
        self._name = os.path.join(name, "") if is_folder else name  # noqa: PTH118 (keeps the slash)
        self._is_folder = is_folder
        self._files: set[str] = set()
        self._conversations: defaultdict[str, set[str]] = defaultdict(set)
        self.uncovered = 0  # the number of rows that name their own source, or have none

    def add(self, memory_id: str, row: Row) -> None:
        source = row.source_id or ""
        tool, _, rest = source.partition(":")
        if memory_id.startswith(TURN_PREFIX) and rest:
            if len(self._conversations[tool]) <= _MOST_CONVERSATIONS:
                self._conversations[tool].add(source)
        elif source == self._name or (self._is_folder and source.startswith(self._name)):
            self._files.add(self._name)
        elif source.startswith(f"{self._name}#"):
            self._files.add(f"{self._name}#")
        elif rest.startswith(f"{self._name}#"):
            self._files.add(f"{tool}:{self._name}#")
        else:
            self.uncovered += 1

    def prefixes(self) -> list[str]:
        found = sorted(self._files)
        for tool, sources in self._conversations.items():
            found += sorted(sources) if len(sources) <= _MOST_CONVERSATIONS else [f"{tool}:"]
        return found


def parsed(given: object) -> list[str]:
    """Validate the source prefixes. A blank one is refused, since it would match every source."""
    several = given if isinstance(given, list | tuple) and given else [given]
    sources = (fields.parse("source", source) for source in several)
    # A folder gets its slash, or `notes` would take `notes-old` too.
    return [os.path.join(s, "") if os.path.isdir(s) else s for s in sources]  # noqa: PTH112, PTH118


def find(database: Database, sources: list[str], state: State) -> list[str]:
    """List the ids of the imported memories in this state whose source has one of the prefixes."""
    bindings = {"sources": records.to_json(sources), "state": state}
    with database.long_read() as connection:
        return [memory_id for (memory_id,) in connection.execute(sql("sources.latest"), bindings)]


def set_followed(database: Database, sources: list[str], followed: bool) -> None:
    """Turn the automatic import of these sources on or off.

    Turn it off before an undo hides their memories, or a file's next edit would bring them back.
    Doing so also records which memories were already forgotten, so that restoring the sources
    leaves those hidden.
    """
    earlier = [] if followed else find(database, sources, "forgotten")
    statement = sql("sources.take_in" if followed else "sources.leave_out")
    for_sessions = sql("sources.take_in_sessions" if followed else "sources.leave_out_sessions")
    with database.write() as connection:
        connection.executemany(statement, [{"source": source} for source in sources])
        connection.executemany(for_sessions, [{"source": s} for s in sources if _names_sessions(s)])
        connection.execute(sql("sources.note_forgotten_singly"), {"ids": records.to_json(earlier)})


def _names_sessions(source: str) -> bool:
    """Tell whether a source prefix may match a client's sessions, as `codex:` does."""
    return any(f"{client}:".startswith(source.partition(":")[0]) for client in TRANSCRIPTS)


def set_active(database: Database, ids: list[str], active: bool, now: str) -> None:
    """Restore or hide these memories, in short transactions."""
    statement = sql("memories.restore" if active else "memories.hide")
    for start in range(0, len(ids), _BATCH):
        with database.write() as connection:
            batch = ids[start : start + _BATCH]
            connection.executemany(statement, [{"id": name, "now": now} for name in batch])
            if not active:
                undone = {"ids": records.to_json(batch), "now": now}
                connection.execute(sql("sources.note_undone"), undone)
        database.let_others_write()

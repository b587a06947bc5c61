"""Notes what a decision changes, so that just that can be put back."""

from collections.abc import Sequence
from typing import Any

import apsw

from ..model import records
from ..model.errors import InvalidInputError
from ..storage.database import Database
from ..storage.sqlfiles import sql

BATCH = 200  # decisions in one transaction

# The columns of `review.state`.
_FIELDS = (
    *("active", "superseded_by", "pinned", "refreshed_at", "expires_at", "learned_words"),
    *("file_marks", "origin_type", "source_type", "target"),
    *("answered", "seen", "cleared_alone", "cleared_pair"),
)


class Step:
    """One decision about one memory or two. Make it before the change, and `finish` it after."""

    def __init__(self, connection: apsw.Connection, ids: list[str]) -> None:
        self.added: str | None = None  # the id of a new version
        self._pair = {"first": ids[0], "last": ids[-1]}
        self._before = {name: self._state(connection, name) for name in ids}
        self._notes = {name: _notes(connection, name) for name in ids}
        self._changed: dict[str, dict[str, Any]] = {}

    def _state(self, connection: apsw.Connection, memory_id: str) -> dict[str, Any]:
        """Empty for a memory that has been erased."""
        row = connection.execute(sql("review.state"), {"id": memory_id, **self._pair}).get
        return dict(zip(_FIELDS, row, strict=True)) if row else {}

    def finish(self, connection: apsw.Connection) -> None:
        for name, before in self._before.items():
            after = self._state(connection, name)
            if changed := after.items() - before.items():
                # A correction since then is a later change too, so the successor is always watched.
                self._changed[name] = dict(changed, superseded_by=after["superseded_by"])

    def undo(self, connection: apsw.Connection, now: str) -> bool:
        """Does nothing, and says False, if it would overwrite a later change."""
        states = {name: self._state(connection, name) for name in self._changed}
        if any(changed.items() - states[name].items() for name, changed in self._changed.items()):
            return False
        if self.added and not self._state(connection, self.added).get("active"):
            return False
        for name, changed in self._changed.items():
            earlier = {field: self._before[name][field] for field in changed}
            values = states[name] | earlier | self._pair | {"id": name, "now": now}
            connection.execute(sql("review.put_back"), values)
            if (successor := changed["superseded_by"]) and successor != earlier["superseded_by"]:
                self._return_notes(connection, name, records.decode(successor))
        if self.added:
            # It becomes an earlier version, since a sync may have carried it elsewhere by now.
            values = {"id": self.added, "successor": self._pair["last"], "now": now}
            connection.execute(sql("memories.supersede"), values)
        return True

    def _return_notes(self, connection: apsw.Connection, name: str, successor: str) -> None:
        """Superseding handed the record of what hooks gave on to the successor."""
        ignored = self._notes.get(successor, {}).get("ignored", 0)
        values = {"id": name, "successor": successor, "successor_ignored": ignored}
        connection.execute(sql("review.return_notes"), self._notes[name] | values)


def _notes(connection: apsw.Connection, memory_id: str) -> dict[str, Any]:
    row = connection.execute(sql("review.notes_given"), {"id": memory_id}).get
    return dict(zip(("given", "used", "ignored", "rows"), row, strict=True))


def undo(database: Database, steps: Sequence[Step], now: str) -> None:
    latest_first, left = steps[::-1], 0
    for start in range(0, len(steps), BATCH):
        with database.write() as connection:
            batch = latest_first[start : start + BATCH]
            left += sum(not step.undo(connection, now) for step in batch)
        database.let_others_write()
    if left == len(steps) == 1:
        raise InvalidInputError("That was not undone, because the memory has changed since.")
    if left:
        raise InvalidInputError(
            f"{left:,} of {len(steps):,} decisions were not undone, "
            "because their memories have changed since."
        )

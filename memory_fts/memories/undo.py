"""Records what a change does to its memories, so that exactly that can be put back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

import apsw

from ..core import records
from ..core.errors import InvalidInputError
from ..core.records import Stored
from ..storage.connections import text_hash
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import lookup

BATCH = 200  # steps in one transaction

# These columns of `undo.state` describe one version of a memory, and do not pass to the next.
_OF_ONE_VERSION = {
    *("active", "superseded_by", "target", "answered", "seen", "cleared_alone", "cleared_pair")
}


class Undoable(Protocol):
    @property
    def ids(self) -> list[str]:
        """Return the ids of the memories that the change concerns."""

    def undo(self, connection: apsw.Connection, now: str) -> bool:
        """Put the change back. If that would overwrite a later one, do nothing and return False."""


_recorded: ContextVar[list[Undoable] | None] = ContextVar("recorded", default=None)


@contextmanager
def recording() -> Iterator[list[Undoable]]:
    """Collect the changes that this thread makes inside the block, so they can be undone."""
    steps: list[Undoable] = []
    token = _recorded.set(steps)
    try:
        yield steps
    finally:
        _recorded.reset(token)


def record(step: Undoable) -> None:
    if (steps := _recorded.get()) is not None:
        steps.append(step)


class Step:
    """One change to a few memories. Create the step before the change, and `finish` it after."""

    def __init__(self, connection: apsw.Connection, ids: list[str]) -> None:
        self.ids = ids
        self.added: str | None = None  # the id of a new memory or version
        last = lookup.find(connection, ids[-1]) if ids else None
        self._pair = {
            "first": next(iter(ids[-2:]), None),
            "last": last and last.id,
            "place": last and (last.project or ""),
        }
        self._before = {name: self._state(connection, name) for name in ids}
        self._notes = {name: _row(connection, "undo.notes_given", {"id": name}) for name in ids}
        self._changed: dict[str, dict[str, Any]] = {}
        self._replaced: str | None = None  # the memory that `added` took the place of

    def _state(self, connection: apsw.Connection, memory_id: str) -> dict[str, Any]:
        return _row(connection, "undo.state", {"id": memory_id, **self._pair})

    def finish(self, connection: apsw.Connection, added: str | None = None) -> None:
        for name, before in self._before.items():
            if changed := dict(self._state(connection, name).items() - before.items()):
                self._changed[name] = changed
                if added and changed.get("superseded_by") == added.encode():
                    self._replaced = name
        if added:
            self.added, self.ids = added, [*self.ids, added]
        if added or self._changed:
            record(self)

    def undo(self, connection: apsw.Connection, now: str) -> bool:
        wanted = {name: self._undone(connection, name) for name in self._changed}
        if not all(wanted.values()):
            return False
        if self.added and not self._state(connection, self.added).get("active"):
            return False
        for name, values in wanted.items():
            connection.execute(sql("undo.put_back"), values | self._pair | {"now": now})
            if successor := self._changed[name].get("superseded_by"):
                self._return_notes(connection, name, records.decode(successor))
        if self.added:
            # The new text is hidden and not deleted, because a sync may have carried it elsewhere.
            values = {"id": self.added, "successor": self._replaced, "now": now}
            connection.execute(sql("memories.supersede"), values)
        return True

    def _undone(self, connection: apsw.Connection, name: str) -> dict[str, Any]:
        """Compute a memory's column values with this step reverted.

        Return {} if the memory is erased, or if reverting would overwrite a later change.
        """
        changed, memory = self._changed[name], lookup.find(connection, name)
        if not memory:
            return {}
        was_latest = not (self._before[name] | changed)["superseded_by"]
        if was_latest and (latest := lookup.successor(connection, memory)):
            if changed.keys() & _OF_ONE_VERSION:
                return {}
            memory = lookup.require(connection, latest)
        state = self._state(connection, memory.id)
        for field, value in changed.items():
            if state[field] == value:
                state[field] = self._before[name][field]
            elif field != "refreshed_at":  # a later vote or use keeps its effect
                return {}
        return state | {"id": memory.id}

    def _return_notes(self, connection: apsw.Connection, name: str, successor: str) -> None:
        """Give a memory back the usage history that passed to `successor` when it was superseded.

        That is the log and the counts of the times when hooks gave it to an agent.
        """
        ignored = self._notes.get(successor, {}).get("ignored", 0)
        values = {"id": name, "successor": successor, "successor_ignored": ignored}
        connection.execute(sql("undo.return_notes"), self._notes[name] | values)


def _row(connection: apsw.Connection, query: str, values: dict[str, Any]) -> dict[str, Any]:
    """Give a query's only row by column name. It is empty for a memory that has been erased."""
    cursor = connection.execute(sql(query), values)
    rows = [dict(zip((c[0] for c in cursor.get_description()), row, strict=True)) for row in cursor]
    return rows[0] if rows else {}


def saving(
    database: Database, handles: list[str], text: str | None, save: Callable[[], Stored]
) -> Stored:
    """Call `save`, which adds or edits a memory. Inside `recording`, also record an undo step."""
    if _recorded.get() is None:
        return save()
    with database.read() as connection:
        # Saving a text that is already stored changes the memory that has it.
        twins = connection.execute(sql("undo.twins"), {"hash": text and text_hash(text)})
        ids = [name for (name,) in twins] + [lookup.require(connection, h).id for h in handles]
        step = Step(connection, ids)
    stored = save()
    with database.read() as connection:
        step.finish(connection, None if stored.duplicate or stored.id in ids else stored.id)
    return stored


def undo_all(database: Database, steps: Sequence[Undoable], now: str) -> None:
    """Undo every step or, if a later change is in the way of one, none."""
    with database.write() as connection:
        if not all(step.undo(connection, now) for step in reversed(steps)):
            raise InvalidInputError("A memory has changed since, so nothing was undone.")


def undo_each(database: Database, steps: Sequence[Undoable], now: str) -> None:
    """Undo the steps that can be undone, and raise an error that counts the others."""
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

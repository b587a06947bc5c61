"""One change to several memories, whole or not at all, and its exact undo."""

from typing import Any, NamedTuple

from ..model.errors import InvalidInputError
from ..model.records import Memory
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import lookup, writing
from .access import Access

ACTIONS = ("forget", "restore", "pin", "unpin", "move")
_TOUCHED = ("active", "pinned", "project", "expires_at", "refreshed_at")


class Change(NamedTuple):
    before: Memory
    after: Memory

    @property
    def fields(self) -> list[str]:
        return [name for name in _TOUCHED if vars(self.before)[name] != vars(self.after)[name]]


def apply(
    access: Access, handles: list[str], action: str, project: str | None, now: str
) -> list[Change]:
    """Leaves out the memories that are already as wanted."""
    if action not in ACTIONS:
        raise InvalidInputError(f"action must be one of {', '.join(ACTIONS)}.")
    given: dict[str, Any] = (
        {"project": project} if action == "move" else {"pinned": action == "pin"}
    )
    changes = []
    with access.database.write() as connection:
        owner = access.owner(connection)
        for handle in handles:
            memory = lookup.require_latest(connection, handle)
            if action == "forget":
                writing.hide(connection, memory.id, now)
            elif action == "restore":
                if lookup.status(memory, now) != "current":
                    writing.restore(connection, memory.id, now)
            elif not given.items() <= vars(memory).items():
                writing.update(connection, memory, given, [], access.authorship(), now, owner)
            changes.append(Change(memory, lookup.require(connection, memory.id)))
    return [change for change in changes if change.fields]


def undo(database: Database, changes: list[Change], now: str) -> None:
    """Puts back only the fields that were changed, and overwrites no later change of those."""
    with database.write() as connection:
        for change in changes:
            values = vars(lookup.require_latest(connection, change.after.id))
            for name in change.fields:
                if values[name] == vars(change.after)[name]:
                    values[name] = vars(change.before)[name]
                elif name != "refreshed_at":  # a later vote or use keeps its effect
                    raise InvalidInputError(
                        f"Memory {change.after.id} has changed since, so nothing was undone."
                    )
            connection.execute(sql("listing.put_back"), values | {"now": now})

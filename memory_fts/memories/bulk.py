"""Applies one change to several memories, in a single transaction."""

from typing import Any, NamedTuple

from ..core.errors import InvalidInputError
from ..core.records import Memory
from . import lookup, undo, writes
from .access import Access

ACTIONS = ("forget", "restore", "pin", "unpin", "move")
_TOUCHED = ("active", "pinned", "project", "expires_at", "refreshed_at")


class _Versions(NamedTuple):
    before: Memory
    after: Memory


class Change(_Versions):
    """A memory before and after a change. It unpacks as that pair."""

    step: undo.Step

    @property
    def fields(self) -> list[str]:
        return [name for name in _TOUCHED if vars(self.before)[name] != vars(self.after)[name]]


def apply(
    access: Access, handles: list[str], action: str, project: str | None, now: str
) -> list[Change]:
    """Make the change, and leave out the memories that are already as wanted."""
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
            step = undo.Step(connection, [memory.id])
            if action == "forget":
                writes.hide(connection, memory.id, now)
            elif action == "restore":
                if lookup.status(memory, now) != "current":
                    writes.restore(connection, memory.id, now)
            elif not given.items() <= vars(memory).items():
                writes.update(connection, memory, given, [], access.authorship(), now, owner)
            changes.append(Change(memory, lookup.require(connection, memory.id)))
            changes[-1].step = step
            step.finish(connection)
    return [change for change in changes if change.fields]

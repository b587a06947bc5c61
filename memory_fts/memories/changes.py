"""Carries out a caller's changes: finds the memories, checks permissions and writes atomically."""

from typing import Any, NamedTuple

import apsw

from ..core import fields, sharing
from ..core.errors import InvalidInputError
from ..core.records import Memory, Stored
from ..core.results import Forgotten
from ..projects.worktrees import WorkTree
from . import lookup, undo, writes
from .access import Access
from .lookup import Within


def store(
    access: Access,
    given: dict[str, Any],
    supersedes: list[str],
    project: str | None,
    now: str,
    *,
    spare_rules: bool = False,
) -> Stored:
    """Store a memory. `project` is the default for one that neither names nor inherits one."""
    defaults = fields.DEFAULTS | {"project": project} | access.authorship()
    checkout = _prepared_work_tree(access, given)
    with access.database.write() as connection:
        replaced = _latest(connection, supersedes, access.within)
        _refuse_removal(access, [] if spare_rules else replaced)
        given = _with_source_ids(connection, given, [], access.within)
        owner = access.owner(connection)
        access.note_author(connection)
        stored = writes.store(
            connection, given, defaults, replaced, now, owner, checkout, spare_rules=spare_rules
        )
        return lookup.screened(connection, stored, access.within, now)


def update(
    access: Access,
    handle: str,
    given: dict[str, Any],
    supersedes: list[str],
    distinct_from: list[str],
    now: str,
) -> Stored:
    if not (given or supersedes or distinct_from):
        names = [name for name in fields.DEFAULTS if name != "author" or not access.is_guest]
        raise InvalidInputError(
            f"Give a field to change: {', '.join(names)}; or supersedes or distinct_from."
        )
    within = access.within
    checkout = _prepared_work_tree(access, given)
    with access.database.write() as connection:
        memory = lookup.require_latest(connection, handle, within)
        replaced = _latest(connection, supersedes, within)
        distinct = [lookup.require(connection, name, within) for name in distinct_from]
        for other in distinct:
            if other in (memory, *replaced):
                raise InvalidInputError(
                    f"distinct_from cannot name {other.id}, which is updated or superseded."
                )
            # When two machines correct one memory, sync hides one correction in favour of the
            # other. The hidden one may be named too, to say that both are true.
            if other.superseded_by != memory.id:
                lookup.require_latest(connection, other.id, within)
        _refuse_removal(access, [*replaced, *([memory] if "content" in given else [])])
        if (
            _is_someone_elses(access, memory)
            and given.get("content", memory.content) == memory.content
        ):
            _refuse_owners_fields(memory, given)
        known = lookup.screened(connection, memory, within, now).derived_from
        given = _with_source_ids(connection, given, known, within)
        author, owner = access.authorship(), access.owner(connection)
        access.note_author(connection)
        stored = writes.update(connection, memory, given, replaced, author, now, owner, checkout)
        for other in distinct:
            writes.clear(connection, stored.id, other.id)
        return lookup.screened(connection, stored, within, now)


def hide(access: Access, handles: list[str], now: str) -> list[Forgotten]:
    with access.database.write() as connection:
        memories = _latest(connection, handles, access.within)
        _refuse_removal(access, memories)
        for memory in memories:
            writes.hide(connection, memory.id, now)
    return [{"id": memory.id, "forgotten": True, "erased": False} for memory in memories]


def restore(access: Access, handles: list[str], now: str) -> list[Memory]:
    with access.database.write() as connection:
        memories = _latest(connection, handles, access.within)
        for memory in memories:  # restoring would show a text that its owner has withdrawn
            if _is_someone_elses(access, memory) and lookup.status(memory, now) != "current":
                raise InvalidInputError(f"Only its owner can restore {memory.id}.")
        restored = [writes.restore(connection, memory.id, now) for memory in memories]
    return access.screened(restored, now)


def _is_someone_elses(access: Access, memory: Memory) -> bool:
    """Tell whether the caller is a colleague who did not write this memory."""
    return bool(access.within and access.within.team and not access.within.has_written(memory))


def _refuse_removal(access: Access, memories: list[Memory]) -> None:
    for memory in memories:
        if memory.is_protected and not memory.received and _is_someone_elses(access, memory):
            raise InvalidInputError(
                f"Memory {memory.id} is a rule of the store's owner, so only they can replace or "
                "forget it. Store your own beside it."
            )


def _refuse_owners_fields(memory: Memory, given: dict[str, Any]) -> None:
    for name in sharing.owners_fields(memory.rule or memory.pinned):
        if given.get(name, vars(memory)[name]) != vars(memory)[name]:
            raise InvalidInputError(
                f"Only the author of {memory.id} can change its {name}. Store your own beside it."
            )


def _prepared_work_tree(access: Access, given: dict[str, Any]) -> WorkTree | None:
    """Return the caller's checkout, with its repository's identity cached if that is needed.

    Finding the identity runs git, which is too slow to do while holding the write lock.
    """
    tree = access.work_tree()
    if tree and given.get("files", tree.named(given.get("content", ""))):
        _ = tree.identities
    return tree


def _latest(connection: apsw.Connection, handles: list[str], within: Within | None) -> list[Memory]:
    """Return the memories that the handles name, once each. Raise if one was superseded."""
    found = (lookup.require_latest(connection, handle, within) for handle in handles)
    return list({memory.id: memory for memory in found}.values())


def _with_source_ids(
    connection: apsw.Connection, given: dict[str, Any], known: list[str], within: Within | None
) -> dict[str, Any]:
    """Return the fields with the handles in `derived_from` replaced by full ids.

    An id in `known` is kept without a lookup, because its memory may have been erased.
    """
    if "derived_from" not in given:
        return given
    ids = (
        name if name in known else lookup.require(connection, name, within).id
        for name in given["derived_from"]
    )
    return given | {"derived_from": list(dict.fromkeys(ids))}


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


def change_all(
    access: Access, handles: list[str], action: str, project: str | None, now: str
) -> list[Change]:
    """Forget, restore, pin, unpin or move several memories in one transaction.

    Return a `Change` for each memory that was not already in that state.
    """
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

"""Lists what each run of `learn` spent and changed, and undoes a run."""

import json
from typing import Any, Literal, TypedDict, cast

import apsw

from ..core import records
from ..core.errors import InvalidInputError
from ..core.records import Memory
from ..memories import lookup
from ..storage.sqlfiles import sql

Kind = Literal["added", "proposed", "confirmed", "titled", "superseded", "distinct"]


class LearnedChange(TypedDict):
    """One change that a run made."""

    kind: Kind
    id: str
    other_id: str | None  # what replaces it, what it would replace, or what it is distinct from
    content: str
    title: str | None
    rule: bool
    quote: str | None
    sessions: int  # how many sessions support the memory
    state: str  # current, expired, forgotten or superseded
    is_kept: bool  # the owner has kept it, or it was never a learned memory


class LearningRun(TypedDict):
    """What a run of `learn` spent and changed. Tokens are estimated from the text."""

    id: int
    started_at: str
    sessions: int
    requests: int
    tokens_sent: int
    tokens_received: int
    seconds: float
    error: str | None  # why it stopped early
    undone: bool
    changes: list[LearnedChange]


class UndoneRun(LearningRun):
    """A run that was taken back."""

    left: list[str]  # the memories that stay, because they were kept or changed since


def set_fields(connection: apsw.Connection, memory: Memory, new: dict[str, Any], now: str) -> None:
    """Write `new` values to a memory's row, for a change that `learn` makes or undoes."""
    values = vars(memory) | new | {"now": now}
    connection.execute(
        sql("learning.set_fields"), values | {"cues": records.to_json(values["cues"])}
    )


def listing(
    connection: apsw.Connection, now: str, limit: int, only: int | None = None
) -> list[LearningRun]:
    """List the latest runs of `learn` with their changes, or just the run whose id is `only`."""
    found = []
    for row in connection.execute(sql("learning.runs"), {"limit": limit, "id": only}).fetchall():
        run: dict[str, Any] = dict(zip(LearningRun.__annotations__, row, strict=False))
        run |= {"undone": bool(run["undone"]), "changes": changes(connection, run["id"], now)}
        found.append(cast(LearningRun, run))
    return found


def changes(connection: apsw.Connection, run: int, now: str) -> list[LearnedChange]:
    """List the changes of a run, each with its memory as it is now."""
    found = []
    for *row, kind, other_id, _, sessions in connection.execute(sql("learning.changes"), (run,)):
        memory = Memory(**records.from_row(row))
        found.append(
            LearnedChange(
                kind=kind,
                id=memory.id,
                other_id=other_id,
                content=memory.content,
                title=memory.title,
                rule=memory.rule,
                quote=memory.quote,
                sessions=sessions,
                state=lookup.status(memory, now),
                is_kept=not memory.is_learned,
            )
        )
    return found


def undo(connection: apsw.Connection, now: str) -> UndoneRun:
    """Take back the last run, so that its sessions are unread again."""
    if not (run := connection.execute(sql("learning.last_run")).get):
        raise InvalidInputError("There is no run of `learn` to undo.")
    left = []
    rows = connection.execute(sql("learning.changes"), (run,)).fetchall()
    for memory_id, *_, kind, other_id, fields, _sessions in reversed(rows):
        memory = lookup.require(connection, records.decode(memory_id))
        which = {"id": memory.id, "other": other_id, "now": now}
        if kind == "distinct":
            connection.execute(sql("learning.unclear"), which)
        elif kind in ("added", "proposed"):
            is_edited = any(vars(memory)[n] != new for n, (_, new) in json.loads(fields).items())
            if is_edited or memory.superseded_by or not memory.is_learned:
                left.append(memory.id)
            else:
                connection.execute(sql("learning.withdraw"), which)
        elif not _restore_fields(connection, memory, json.loads(fields), now):
            left.append(memory.id)
    connection.execute(sql("learning.mark_undone"), {"run": run})
    return {**listing(connection, now, 1, run)[0], "left": list(dict.fromkeys(left))}


def _restore_fields(
    connection: apsw.Connection, memory: Memory, fields: dict[str, list[Any]], now: str
) -> bool:
    """Undo a run's changes to a memory's fields, and tell whether all could be undone.

    A field that has been changed again since the run is left as it is.
    """
    if successor := fields.get("superseded_by", [None, None])[1]:
        replacement = lookup.find(connection, successor)
        if replacement and replacement.quote and not replacement.is_learned:
            return False  # the owner has kept what replaced it
    old = {name: was for name, (was, became) in fields.items() if vars(memory)[name] == became}
    set_fields(connection, memory, old, now)
    return len(old) == len(fields)

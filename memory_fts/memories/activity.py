"""Logs each memory that a hook gave to an agent (a "note"), and whether it was used or voted on.

The log never leaves this machine.
"""

from contextlib import suppress
from typing import Literal, NamedTuple, TypedDict, cast

import apsw

from ..core import times
from ..core.errors import InvalidInputError, StorageError
from ..core.results import Vote
from ..storage.connections import half_life_days
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import feedback, lookup
from .access import Access

Outcome = Literal["used", "useful", "not_useful"]

DAYS = 30
MOST_ROWS = 20_000
WAIT_SECONDS = 1.0  # the wait for the write lock is short, since an agent is waiting
# A tool call does not say which session it is from, so it is taken to answer a recent note.
_FETCH_SECONDS = 1_800
_VOTE_SECONDS = times.DAY


class Activity(TypedDict):
    """A log entry: a hook gave a memory to an agent, or the agent opened the memory unprompted."""

    id: int  # for `activity_feedback`
    time: str
    session: str | None
    project: str | None
    event: str  # start, subagent, prompt, failure, file, recap or open
    trigger: str | None  # the opening of the prompt or the error, or the file's path
    memory_id: str
    match: float | None
    outcome: Outcome | None


class Unanswered(NamedTuple):
    """A memory that a hook gave to an agent, and that has not been used or voted on since."""

    id: int
    memory_id: str
    position: int  # the transcript's size when it was given


def listing(access: Access, now: float, since: str | None, **wanted: object) -> list[Activity]:
    expire(access.database, now)
    values = wanted | {"holder": access.holder, "since": max(since or "", oldest(now))}
    with access.database.read() as connection:
        rows = connection.execute(sql("activity.list"), values).fetchall()
    return [cast(Activity, dict(zip(Activity.__annotations__, row, strict=True))) for row in rows]


def oldest(now: float) -> str:
    return times.to_text(now - DAYS * times.DAY)


def expire(database: Database, now: float) -> None:
    """Delete old rows of the log. If the file is busy or read-only, a later call does it."""
    values = {"since": oldest(now)}
    with suppress(StorageError):
        with database.read() as connection:
            is_due = connection.execute(sql("activity.has_expired"), values).get
        if is_due:
            with database.write(0) as connection:
                connection.execute(sql("activity.expire"), values).fetchall()


def unanswered(connection: apsw.Connection, who: dict[str, str | None]) -> list[Unanswered]:
    return [Unanswered(*row) for row in connection.execute(sql("activity.unanswered"), who)]


def use(connection: apsw.Connection, note: int, now: float) -> None:
    """Record that the agent used a memory that a hook gave it. `note` is the log entry's id.

    This undoes some of the memory's decay, though less than a vote does.
    """
    memory_id, _ = connection.execute(sql("activity.note"), {"note": note, "holder": None}).get
    feedback.set_outcome(connection, note, "used")
    values = {"id": memory_id, "now": times.to_text(now)}
    days = half_life_days(connection)
    connection.execute(sql("activity.refresh"), values | {"half_life": days})


def fetched(access: Access, memory_id: str, now: float) -> None:
    """Count an agent's opening of a memory as a use, at most once in half an hour.

    If a hook has just given the memory to the agent, that log entry is marked as used. Otherwise
    the opening gets an entry of its own.
    """
    since = now - _FETCH_SECONDS
    with access.database.read() as connection:
        if _latest(connection, access, memory_id, since)[1]:
            return
    values = {"id": memory_id, "holder": access.holder, "now": times.to_text(now)}
    with suppress(StorageError), access.database.write(WAIT_SECONDS) as connection:
        note, outcome = _latest(connection, access, memory_id, since)
        note = note or connection.execute(sql("activity.open"), values | {"most": MOST_ROWS}).get
        if note and not outcome:
            use(connection, note, now)


def vote_on_memory(access: Access, handle: str, vote: Vote, now: float) -> str | None:
    """Vote on a memory. If a hook recently gave it to an agent, mark that log entry too.

    Return the id of the memory's latest version if it was superseded, or else None.
    """
    with access.database.write() as connection:
        memory = lookup.require(connection, handle, access.within)
        if note := _latest(connection, access, memory.id, now - _VOTE_SECONDS)[0]:
            feedback.cast_on_note(connection, note, memory, vote, by_owner=False)
        else:
            feedback.add_vote(connection, memory, vote)
        return lookup.successor(connection, memory, access.within)


def vote_on_note(access: Access, note: int, vote: Vote) -> None:
    """Record the owner's vote on whether a memory that a hook gave was useful on that occasion.

    `note` is the log entry's id. The prompt or error that triggered the hook is not stored as the
    vote's query, because votes are exported and that text must stay on this machine.
    """
    with access.database.write() as connection:
        row = connection.execute(sql("activity.note"), {"note": note, "holder": access.holder}).get
        if not row:
            raise InvalidInputError(f"The activity has no note {note}; it is kept {DAYS} days.")
        memory = lookup.require(connection, row[0], access.within)
        feedback.cast_on_note(connection, note, memory, vote, by_owner=True)


def _latest(
    connection: apsw.Connection, access: Access, memory_id: str, since: float
) -> tuple[int | None, Outcome | None]:
    values = {"id": memory_id, "holder": access.holder, "since": times.to_text(since)}
    return connection.execute(sql("activity.latest"), values).get or (None, None)

"""Shows whether memory helps: notes by session and week, and the most used and ignored memories."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import apsw

from ..core import records
from ..memories import activity
from ..storage.sqlfiles import sql

_WEEKS = 12
_MOST_RANKED = 5


class Note(NamedTuple):
    """A row of the activity log, with the text that the agent was given."""

    id: int
    time: str
    project: str | None
    event: str
    trigger: str | None
    memory_id: str
    match: float | None
    outcome: activity.Outcome | None
    content: str  # its first 2,000 characters
    is_active: bool
    is_brief: bool  # it was given at the start of a session or of a subagent
    is_used: bool  # the note was used or voted useful


class Session(NamedTuple):
    name: str
    notes: list[Note]  # latest first


class Week(NamedTuple):
    monday: str  # in UTC
    added: int  # memories that are still active
    given: int  # notes, not counting those at the start of a session
    used: int


class Tally(NamedTuple):
    id: str
    content: str
    given: int
    used: int
    ignored: int  # notes since the last that was used
    useful: int  # votes
    not_useful: int


class Usage(NamedTuple):
    active: int
    weeks: list[Week]  # oldest first
    helpful: list[Tally]
    ignored: list[Tally]


def sessions(
    connection: apsw.Connection, now: float, name: str | None, limit: int, offset: int
) -> list[Session]:
    """List the latest sessions with the notes that each was given, or only the session `name`."""
    values = {"since": activity.oldest(now), "session": name, "limit": limit, "offset": offset}

    def notes(session: str) -> list[Note]:
        rows = connection.execute(sql("usage.notes"), values | {"session": session})
        return [Note(*map(records.decode, row)) for row in rows]

    names = connection.execute(sql("usage.sessions"), values).fetchall()
    return [Session(str(session), notes(str(session))) for (session,) in names]


def summary(connection: apsw.Connection, now: float) -> Usage:
    """Count the notes of the last twelve weeks, and rank the most used and ignored memories."""
    today = datetime.fromtimestamp(now, UTC).date()
    mondays = [today - timedelta(today.weekday(), weeks=back) for back in reversed(range(_WEEKS))]
    since = activity.oldest(now)

    def week(start: str, end: str) -> Week:
        values = {"start": start, "end": end, "since": since}
        return Week(start, *connection.execute(sql("usage.week"), values).get)

    def ranked(query: str) -> list[Tally]:
        rows = connection.execute(sql(f"usage.{query}"), {"limit": _MOST_RANKED})
        return [Tally(*map(records.decode, row)) for row in rows]

    weeks = [week(str(day), str(day + timedelta(weeks=1))) for day in mondays]
    active = connection.execute(sql("usage.active")).get
    return Usage(active, weeks, ranked("helpful"), ranked("ignored"))

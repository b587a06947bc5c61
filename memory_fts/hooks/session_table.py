"""Reads and writes what hooks remember of a session, such as its given notes and its handoff."""

import json
from typing import NamedTuple

import apsw

from ..core import fields, records, times
from ..storage.sqlfiles import sql

_HANDOFF_DAYS = 7
_SESSION_DAYS = 30
_MOST_SESSIONS = 200  # for the owner and for each token, and as many subagents
_MOST_ANSWERED = 500
_MOST_HANDOFFS = 3

BRIEF = "brief"  # the idempotency key of a session's start


class Place(NamedTuple):
    """Whose session it is, and where it runs."""

    session: str | None
    holder: str | None  # the token's holder, or None for the owner
    is_subagent: bool
    project: str | None
    folder: str | None


class Session(NamedTuple):
    started_at: str
    # The session started or was compacted at an event whose hook could add no text.
    needs_brief: bool
    requests: int
    asked: bool  # whether the agent was asked to store what it learned
    request: str | None
    folder: str | None
    answered: list[str]  # the idempotency keys used so far, for the start, files and recaps


class Handoff(NamedTuple):
    left_at: str
    text: str
    branch: str | None = None


def find(connection: apsw.Connection, session: str | None) -> Session | None:
    row = connection.execute(sql("sessions.select"), {"session": session}).fetchone()
    return Session._make((*row[:-1], json.loads(row[-1]))) if row else None


def touch(connection: apsw.Connection, place: Place, now: float) -> Session:
    """Record that the session is active. Adding a new session also deletes the oldest rows."""
    known = find(connection, place.session)
    connection.execute(sql("sessions.touch"), place._asdict() | {"now": times.to_text(now)})
    if not known:
        bounds = {
            "handoffs_since": _days_before(now, _HANDOFF_DAYS),
            "sessions_since": _days_before(now, _SESSION_DAYS),
            "most": _MOST_SESSIONS,
        }
        connection.execute(sql("sessions.drop_old"), bounds)
    return known or Session(times.to_text(now), False, 0, False, None, place.folder, [])


def _days_before(now: float, days: int) -> str:
    return times.to_text(now - days * times.DAY)


def given(connection: apsw.Connection, session: str | None) -> set[str]:
    return {name for (name,) in connection.execute(sql("sessions.given"), {"session": session})}


def answered(connection: apsw.Connection, session: str | None) -> list[str]:
    known = find(connection, session)
    return known.answered if known else []


def give(
    connection: apsw.Connection, session: str, ids: list[str], idempotency_key: str | None
) -> None:
    """Record that the session has had these memories, and that the idempotency key is used."""
    connection.execute(sql("sessions.give"), {"session": session, "ids": records.to_json(ids)})
    if idempotency_key and idempotency_key not in (earlier := answered(connection, session)):
        kept = records.to_json([*earlier[:_MOST_ANSWERED], idempotency_key])
        connection.execute(sql("sessions.set_answered"), {"session": session, "answered": kept})


def clear_given(connection: apsw.Connection, session: str) -> None:
    """Clear the record of given notes, since they have left the agent's context."""
    connection.execute(sql("sessions.take_back"), {"session": session})


def set_needs_brief(connection: apsw.Connection, session: str, needed: bool) -> None:
    connection.execute(sql("sessions.set_needs_brief"), {"session": session, "needed": needed})


def note_request(connection: apsw.Connection, session: str, request: str, is_task: bool) -> None:
    """Save the user's latest request in the session's row.

    `is_task` is false for a prompt such as "go on", which is not counted as a request and does not
    replace a saved task.
    """
    values = {"session": session, "request": request, "is_task": is_task}
    connection.execute(sql("sessions.note_request"), values)


def leave_handoff(
    connection: apsw.Connection,
    session: str,
    project: str | None,
    text: str,
    branch: str | None,
    now: float,
) -> None:
    values = {"session": session, "project": project, "handoff": text, "now": times.to_text(now)}
    connection.execute(sql("sessions.leave_handoff"), values | {"branch": branch})


def handoff(connection: apsw.Connection, place: Place, now: float) -> Handoff | None:
    """Return the latest handoff that another session left in this work tree, unless expired."""
    values = place._asdict() | {"since": _days_before(now, _HANDOFF_DAYS), "until": None, "most": 1}
    row = connection.execute(sql("sessions.handoffs"), values).fetchone()
    return Handoff(*row) if row else None


def handoffs(
    connection: apsw.Connection, place: Place, now: float, since: str, until: str
) -> list[Handoff]:
    """Return the project's latest handoffs in a period, from any work tree."""
    values = place._replace(session=None, folder=None)._asdict() | {"most": _MOST_HANDOFFS}
    values |= {"since": max(since, _days_before(now, _HANDOFF_DAYS)), "until": until}
    return [Handoff(*row) for row in connection.execute(sql("sessions.handoffs"), values)]


def stored_since(connection: apsw.Connection, project: str | None, since: str) -> bool:
    values = {"project": project, "since": since, "categories": records.to_json(fields.CATEGORIES)}
    return bool(connection.execute(sql("sessions.stored_since"), values).get)


def note_asked(connection: apsw.Connection, session: str) -> None:
    connection.execute(sql("sessions.ask"), {"session": session})

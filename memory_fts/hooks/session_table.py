"""What hooks remember of a client's session: the notes given, and the handoff."""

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

BRIEF = "brief"  # an occasion, as `give` takes it


class Place(NamedTuple):
    """Whose session it is, and where it runs."""

    session: str | None
    holder: str | None  # of a token; None for the owner
    is_subagent: bool
    project: str | None
    folder: str | None


class Session(NamedTuple):
    started_at: str
    needs_brief: bool  # it started or was compacted at a moment when nothing could be added
    requests: int
    asked: bool  # to store what it learned
    request: str | None
    folder: str | None
    answered: list[str]  # the occasions that get notes only once: the start, a file, a recap


class Handoff(NamedTuple):
    left_at: str
    text: str
    branch: str | None = None


def find(connection: apsw.Connection, session: str | None) -> Session | None:
    row = connection.execute(sql("sessions.select"), {"session": session}).fetchone()
    return Session._make((*row[:-1], json.loads(row[-1]))) if row else None


def touch(connection: apsw.Connection, place: Place, now: float) -> Session:
    """Record that the session is active. A new one also deletes the oldest records."""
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


def give(connection: apsw.Connection, session: str, ids: list[str], occasion: str | None) -> None:
    connection.execute(sql("sessions.give"), {"session": session, "ids": records.to_json(ids)})
    if occasion and occasion not in (earlier := answered(connection, session)):
        kept = records.to_json([*earlier[:_MOST_ANSWERED], occasion])
        connection.execute(sql("sessions.set_answered"), {"session": session, "answered": kept})


def take_back(connection: apsw.Connection, session: str) -> None:
    """Forget which notes were given, as they have left the agent's context."""
    connection.execute(sql("sessions.take_back"), {"session": session})


def set_needs_brief(connection: apsw.Connection, session: str, needed: bool) -> None:
    connection.execute(sql("sessions.set_needs_brief"), {"session": session, "needed": needed})


def note_request(connection: apsw.Connection, session: str, request: str, is_task: bool) -> None:
    """A prompt that is not a task, such as "go on", is not counted and keeps the last task."""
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
    """The latest that another session left in this work tree, unless it has expired."""
    values = place._asdict() | {"since": _days_before(now, _HANDOFF_DAYS), "until": None, "most": 1}
    row = connection.execute(sql("sessions.handoffs"), values).fetchone()
    return Handoff(*row) if row else None


def handoffs(
    connection: apsw.Connection, place: Place, now: float, since: str, until: str
) -> list[Handoff]:
    """The project's latest of that time, from any work tree."""
    values = place._replace(session=None, folder=None)._asdict() | {"most": _MOST_HANDOFFS}
    values |= {"since": max(since, _days_before(now, _HANDOFF_DAYS)), "until": until}
    return [Handoff(*row) for row in connection.execute(sql("sessions.handoffs"), values)]


def stored_since(connection: apsw.Connection, project: str | None, since: str) -> bool:
    values = {"project": project, "since": since, "categories": records.to_json(fields.CATEGORIES)}
    return bool(connection.execute(sql("sessions.stored_since"), values).get)


def note_asked(connection: apsw.Connection, session: str) -> None:
    connection.execute(sql("sessions.ask"), {"session": session})

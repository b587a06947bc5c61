"""Writes a session's state and its activity log while one event is answered."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import apsw

from ..core import limits, records, times
from ..core.errors import StorageError
from ..core.records import Hit
from ..memories import activity
from ..memories.access import Access
from ..memories.filters import Filters
from ..projects import projects
from ..recall.engine import Engine
from ..storage import hook_log
from ..storage.sqlfiles import sql
from ..text import cues
from . import notes, query_extraction, session_table
from .agent import Agent

Result = TypeVar("Result")

# Notes for these events were chosen as relevant, so leaving one unused counts against it.
_CHOSEN = ("prompt", "failure", "file")
_ASKED = ("prompt", "recap")


class Cause(NamedTuple):
    """The event that caused notes to be given, and its text."""

    event: str
    text: str = ""
    whole: str = ""  # the text in which cues were looked for


@dataclass
class SessionRecord:
    """Access to one session's state. Each event gets a new object; the state is in the store."""

    access: Access
    engine: Engine
    agent: Agent
    filters: Filters
    now: float
    half_life: float | None
    read_only: bool
    start_tokens: int

    @cached_property
    def is_off(self) -> bool:
        return projects.is_off(self.access.database, self.filters.project, self.agent.local_folder)

    @cached_property
    def who(self) -> dict[str, str | None]:
        """Return the token holder, session and subagent, as the activity log names them."""
        session, subagent = _name(self.agent.session), _name(self.agent.subagent)
        return {"holder": self.access.holder, "session": session, "subagent": subagent}

    @cached_property
    def place(self) -> session_table.Place:
        holder, session, subagent = self.who.values()
        if session and (holder or subagent):
            session = records.to_json([holder, session, subagent])
        folder = _name(self.agent.folder)
        return session_table.Place(session, holder, bool(subagent), self.filters.project, folder)

    @property
    def key(self) -> str | None:
        """Return the key of the session's row, which differs for each token and subagent."""
        return self.place.session

    def write(self, work: Callable[[apsw.Connection, str], Result]) -> Result | None:
        """Update the session's state, and return None if that was not possible.

        A storage error is only logged, so that the agent still gets its notes.
        """
        if not self.key or self.read_only or self.is_off:
            return None
        try:
            with self.access.database.write(activity.WAIT_SECONDS) as connection:
                session_table.touch(connection, self.place, self.now)
                return work(connection, self.key)
        except StorageError as error:
            hook_log.record(self.access.database.path, f"The session could not be noted. {error}")
            return None

    def keep_out(self) -> None:
        """Record the session's id, so that its transcript is never imported or learned from."""
        if not self.who["session"] or self.read_only:
            return
        with self.access.database.read() as connection:
            if connection.execute(sql("sessions.is_kept_out"), self.who).get:
                return
        with self.access.database.write() as connection:
            connection.execute(sql("sessions.keep_out"), self.who)

    def log(self, connection: apsw.Connection, ids: list[str], hits: list[Hit], why: Cause) -> None:
        """Add a row to the activity log for each id, with its match and cues from `hits`."""
        # The query of a prompt has lost its folders and hosts, so the log keeps what was typed.
        typed = query_extraction.as_typed(why.whole) if why.event in _ASKED else ""
        common = self.who | {
            "now": times.to_text(self.now),
            "project": self.filters.project,
            "event": why.event,
            "trigger": notes.for_log(typed or why.text) or None,
            "is_chosen": why.event in _CHOSEN,
            "position": self.agent.position,
            "most": activity.MOST_ROWS,
        }
        found = {hit.id: hit for hit in hits}
        for name in ids:
            hit = found.get(name)
            fired = [cue for cue in hit.cues if cues.appears(cue, why.whole)] if hit else []
            values = {"id": name, "match": hit and hit.match and records.rounded(hit.match)}
            connection.execute(
                sql("activity.log"), common | values | {"cues": records.to_json(fired)}
            )


def _name(given: str | None) -> str | None:
    return given and given[-limits.NAME :].encode(errors="replace").decode()

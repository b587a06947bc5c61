"""What hooks remember of a client's session from one event to the next."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

import apsw

from ..core import credentials, fields, limits, records, times
from ..core.errors import StorageError
from ..core.records import Hit
from ..memories import activity
from ..memories.access import Access
from ..memories.filters import Filters
from ..projects import projects, repositories
from ..projects.worktrees import WorkTree
from ..recall.engine import Engine
from ..storage import hook_log
from ..storage.sqlfiles import sql
from ..text import comparison
from .agent import Agent
from .query_extraction import EventQuery, as_typed

HANDOFF_DAYS = 7
_SESSION_DAYS = 30
_MOST_SESSIONS = 200  # for the owner and for each token, and as many subagents
_MOST_ANSWERED = 500
_LOGGED_LENGTH = 200
# Notes for these events were chosen as relevant, so leaving one unused counts against it.
_CHOSEN = ("prompt", "failure", "file")


class Handoff(NamedTuple):
    left_at: str
    text: str
    branch: str | None


class Failing(TypedDict):
    """A shell command that has failed at least once in this session."""

    command: str
    count: int
    error: str  # the error of the first failure
    files: list[str]  # the files edited since the first failure
    time: str  # the time of the latest failure
    position: int  # the transcript's size at the latest failure


@dataclass
class Work:
    """The commands that are failing in a session, and the files that it has edited."""

    failing: dict[str, Failing] = field(default_factory=dict)  # by the command's first words
    solved: Failing | None = None  # It has now succeeded, and the agent has not yet been told.
    edited: list[str] = field(default_factory=list)


@dataclass
class State:
    """A session's row in `memory_hook_sessions`, with the ids of the memories that it was given."""

    started_at: str
    folder: str | None = None
    # The session started or was compacted at an event whose hook could add no text.
    needs_brief: bool = False
    requests: int = 0  # how many tasks the user has set
    request: str | None = None  # the latest of them
    asked: bool = False  # whether the agent was reminded to store what it learned
    suggested: int = 0  # how many times it was told to store a fix
    client: str | None = None  # set by a hook's process, so that the server can find the session
    answered: list[str] = field(default_factory=list)  # the idempotency keys used so far
    work: Work = field(default_factory=Work)
    given: set[str] = field(default_factory=set)
    # The following are written when the state is saved, and are never read back.
    new_log_rows: list[dict[str, Any]] = field(default_factory=list)
    new_handoff: Handoff | None = None
    newly_used: list[int] = field(default_factory=list)  # ids in the activity log
    is_saved: bool = False

    def mark_answered(self, idempotency_key: str | None) -> None:
        if idempotency_key and idempotency_key not in self.answered:
            self.answered = [*self.answered[:_MOST_ANSWERED], idempotency_key]

    def clear_given(self) -> None:
        """Forget which memories the agent was given, since it has lost them from its context."""
        self.given, self.answered = set(), []


@dataclass
class Session:
    """An agent's session, with access to what the store remembers of it between hook calls."""

    access: Access
    engine: Engine
    agent: Agent
    filters: Filters
    now: float
    read_only: bool
    start_tokens: int

    @cached_property
    def is_off(self) -> bool:
        """Tell whether the owner has turned hooks off in the session's project."""
        return projects.is_off(self.access.database, self.filters.project, self.agent.local_folder)

    @cached_property
    def bindings(self) -> dict[str, Any]:
        """Return the SQL parameters for this session's identity, project, folder and time."""
        holder, session = self.access.holder, _storable(self.agent.session)
        subagent, key = _storable(self.agent.subagent), session
        if session and (holder or subagent):  # Each token and each subagent has its own row.
            key = records.to_json([holder, session, subagent])
        return {
            "key": key,
            "session": session,
            "subagent": subagent,
            "holder": holder,
            "project": self.filters.project,
            "folder": _storable(self.agent.folder),
            "now": times.to_text(self.now),
        }

    def days_ago(self, days: int) -> str:
        return times.to_text(self.now - days * times.DAY)

    def select(self, statement: str, **values: object) -> list[Any]:
        """Return the rows of a named SQL query, run with the session's parameters and `values`."""
        with self.access.database.read() as connection:
            return connection.execute(sql(statement), self.bindings | values).fetchall()

    def state(self) -> State:
        """Read the session's state. Changes to the returned object are not saved."""
        with self.access.database.read() as connection:
            return self._load(connection)

    @contextmanager
    def locked_state(self) -> Iterator[State]:
        """Yield the session's state under the write lock, and save it after the block.

        The block runs even if the store cannot be written, so that the agent still gets its notes.
        The state's `is_saved` then stays false. The block must not use the database.
        """
        state = None
        if self.agent.session and not (self.read_only or self.is_off):
            try:
                with self.access.database.write(activity.WAIT_SECONDS) as connection:
                    self._touch(connection)
                    state = self._load(connection)
                    yield state
                    self._save(connection, state)
                state.is_saved = True
            except StorageError as error:
                path = self.access.database.path
                hook_log.record(path, f"The session could not be noted. {error}")
        if not state:
            yield self.state()

    def _touch(self, connection: apsw.Connection) -> None:
        """Record that the session is active. Adding a new session also deletes the oldest rows."""
        is_new = not connection.execute(sql("sessions.select"), self.bindings).get
        connection.execute(sql("sessions.touch"), self.bindings)
        if is_new:
            bounds = {
                "handoffs_since": self.days_ago(HANDOFF_DAYS),
                "sessions_since": self.days_ago(_SESSION_DAYS),
                "most": _MOST_SESSIONS,
            }
            connection.execute(sql("sessions.drop_old"), bounds)

    def _load(self, connection: apsw.Connection) -> State:
        if not (row := connection.execute(sql("sessions.select"), self.bindings).get):
            return State(self.bindings["now"])
        state = State(*row[:-2])
        state.answered, state.work = json.loads(row[-2]), Work(**json.loads(row[-1]))
        state.given = {name for (name,) in connection.execute(sql("sessions.given"), self.bindings)}
        return state

    def _save(self, connection: apsw.Connection, state: State) -> None:
        as_json = {
            "answered": records.to_json(state.answered),
            "given": records.to_json(list(state.given)),
            "work": None if state.work == Work() else json.dumps(vars(state.work)),
        }
        connection.execute(sql("sessions.save"), vars(state) | self.bindings | as_json)
        connection.executemany(sql("activity.log"), state.new_log_rows)
        if state.new_handoff:
            values = self.bindings | state.new_handoff._asdict()
            connection.execute(sql("sessions.leave_handoff"), values)
        if state.newly_used:  # Another hook may have counted some of these notes meanwhile.
            for note in activity.unanswered(connection, self.bindings):
                if note.id in state.newly_used:
                    activity.use(connection, note.id, self.now)

    def give(self, state: State, hits: list[Hit], cause: EventQuery) -> None:
        """Record that the agent was shown these memories, so that they are not shown again.

        Each also gets a row in the activity log, which says what `cause` brought it up.
        """
        # The query of a prompt has lost its folders and hosts, so the log keeps what was typed.
        typed = as_typed(cause.whole) if cause.event in ("prompt", "recap") else ""
        common = self.bindings | {
            "event": cause.event,
            "trigger": for_log(typed or cause.query) or None,
            "is_chosen": cause.event in _CHOSEN,
            "position": self.agent.position,
            "most": activity.MOST_ROWS,
        }
        for hit in hits:
            fired = records.to_json(
                [cue for cue in hit.cues if comparison.contains_cue(cue, cause.whole)]
            )
            match = hit.match and records.rounded(hit.match)
            state.new_log_rows.append(common | {"id": hit.id, "match": match, "cues": fired})
            state.given.add(hit.id)

    def exclude_from_history(self) -> None:
        """Record the session's id, so that its transcript is never imported or learned from."""
        if self.agent.session and not (self.read_only or self.select("sessions.is_kept_out")[0][0]):
            with self.access.database.write() as connection:
                connection.execute(sql("sessions.keep_out"), self.bindings)

    def has_stored_since(self, since: str) -> bool:
        """Tell whether a memory for the session's project has been stored since that time."""
        categories = records.to_json(fields.CATEGORIES)
        return bool(self.select("sessions.stored_since", since=since, categories=categories)[0][0])

    def with_stale(self, hits: list[Hit]) -> list[Hit]:
        """Mark the hits that cite files or names which the agent's checkout no longer has."""
        folder = self.agent.local_folder
        if folder and any(hit.files for hit in hits) and repositories.worktree(folder):
            tree = WorkTree(folder, self.filters.project)
            self.access._replace(work_tree=lambda: tree).mark_stale(hits)
        return hits


def for_log(text: str) -> str:
    """Redact and shorten a prompt, an error or a path, so that it can be kept in the store."""
    line = records.one_line(credentials.safe(text)).encode(errors="replace").decode()
    # Nobody chose to store this text, and commands often hold a password.
    line = credentials.redact_likely(line[: 10 * _LOGGED_LENGTH])
    return records.opening(line, _LOGGED_LENGTH - 1)


def _storable(name: str | None) -> str | None:
    """Shorten a name that a client sent, and replace any characters that SQLite cannot store."""
    return name and name[-limits.NAME :].encode(errors="replace").decode()

"""Answers the events of one agent session: its start, a prompt or error, compaction, a reply."""

from collections.abc import Callable
from typing import TypeVar

import apsw

from ..memories.access import Access
from ..memories.filters import Filters
from ..model import limits
from ..model.errors import StorageError
from ..recall.engine import Engine
from ..replies import frame
from ..storage import hook_log
from . import notes, selecting, sessions, starting

Result = TypeVar("Result")

_WAIT_SECONDS = 1.0  # for the write lock, since the agent waits for the hook
_TASK_LENGTH = 20  # characters; a shorter prompt, such as "yes, go ahead", is not a task
_SUBSTANTIAL_TOOL_CALLS = 5
_SUBSTANTIAL_REQUESTS = 5


class Conversation:
    """Made anew for each event; what lasts between events is in the file (see sessions.py)."""

    def __init__(
        self,
        access: Access,
        engine: Engine,
        session: str | None,
        filters: Filters,
        now: float,
        half_life: float | None,
    ) -> None:
        """Without a `session`, events are answered and nothing is remembered of them."""
        self._access = access
        self._database = access.database
        self._engine = engine
        self._session = (session or "")[-limits.NAME :].encode(errors="replace").decode() or None
        self._filters = filters
        self._now = now
        self._half_life = half_life

    def start(self, *, resumed: bool = False) -> str:
        """The brief, and the handoff of the project's last session."""
        hits = starting.for_brief(
            self._access,
            self._filters,
            notes.START_TOKENS,
            self._now,
            self._half_life,
            rules_only=False,
            trusted_only=True,
        )
        with self._database.read() as connection:
            handoff = sessions.handoff(connection, self._filters.project, self._now, self._session)
        told = notes.start(hits, handoff)

        def record(connection: apsw.Connection, session: str) -> None:
            if not resumed:
                sessions.take_back(connection, session)
            sessions.set_needs_brief(connection, session, False)
            sessions.give(connection, session, told.ids)

        self._write(record)
        return told.text

    def notes_for(self, text: str, *, is_request: bool) -> str:
        """The notes for a prompt or an error, after the brief if compaction has removed that."""
        text = frame.stripped(text)
        if is_request and text:
            request, is_task = notes.request(text), len(text) >= _TASK_LENGTH
            self._write(lambda c, session: sessions.note_request(c, session, request, is_task))
        with self._database.read() as connection:
            state = sessions.find(connection, self._session)
        start = self.start() if state and state.needs_brief else ""
        return "\n".join(filter(None, [start, self._new_notes(text) if text else ""]))

    def _new_notes(self, text: str) -> str:
        hits = selecting.for_notes(self._access, self._engine, self._filters, text, self._now)

        def unseen(connection: apsw.Connection) -> notes.Notes:
            given = sessions.given(connection, self._session)
            return notes.relevant(notes.choose(hits, selecting.LEAST_MATCH, given), given)

        def claim(connection: apsw.Connection, session: str) -> notes.Notes:
            # Chosen again under the write lock, as hooks for parallel tool calls run at once.
            claimed = unseen(connection)
            sessions.give(connection, session, claimed.ids)
            return claimed

        with self._database.read() as connection:
            told = unseen(connection)
        if told.ids:
            told = self._write(claim) or told
        return told.text

    def compacted(self) -> None:
        self._write(lambda connection, session: sessions.set_needs_brief(connection, session, True))

    def replied(self, outcome: str, request: str, tool_calls: int, *, may_ask: bool) -> str:
        """Save the handoff. Returns the reminder to store what was learned, if it is due."""
        project = self._filters.project

        def finish(connection: apsw.Connection, session: str) -> str:
            state = sessions.touch(connection, session, self._now)
            text = notes.handoff(state.request or notes.request(request), outcome)
            if outcome.strip() and text:
                sessions.leave_handoff(connection, session, project, text, self._now)
            worked = (
                tool_calls >= _SUBSTANTIAL_TOOL_CALLS or state.requests >= _SUBSTANTIAL_REQUESTS
            )
            due = may_ask and worked and not state.asked
            if not due or sessions.stored_since(connection, project, state.started_at):
                return ""
            sessions.note_asked(connection, session)
            return notes.CAPTURE

        # A reminder that could not be recorded is not given, or it would follow every reply.
        return self._write(finish) or ""

    def _write(self, work: Callable[[apsw.Connection, str], Result]) -> Result | None:
        """Change the session's record. A failure is only logged, so that notes are still given."""
        if not self._session:
            return None
        try:
            with self._database.write(_WAIT_SECONDS) as connection:
                sessions.touch(connection, self._session, self._now)
                return work(connection, self._session)
        except StorageError as error:
            hook_log.record(self._database.path, f"The session could not be noted. {error}")
            return None

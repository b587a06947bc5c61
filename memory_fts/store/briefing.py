"""The methods that tell an agent what it did not ask for. None of them counts as a use."""

from collections.abc import Callable
from typing import TypeVar

import apsw

from ..memories import origins, standing
from ..model import fields, limits
from ..model.errors import StorageError
from ..model.records import Hit
from ..replies import frame
from ..review import newer
from ..sessions import brief, notes, sessions
from ..storage import hook_log
from .base import Base

Result = TypeVar("Result")

_LEAST_MATCH = 0.5
_SEARCHED = 10
_QUERY_END = 1_000  # characters from each end of a long text: the ask or the error is at one
_WAIT_SECONDS = 1.0
_TASK_LENGTH = 20  # characters; "yes, go ahead" is no task
_SUBSTANTIAL_TOOL_CALLS = 5
_SUBSTANTIAL_REQUESTS = 5


class Briefing(Base):
    def brief(
        self,
        *,
        project: str | None = None,
        max_tokens: int = limits.BRIEF_TOKENS,
        handles: bool = False,
        rules_only: bool = False,
    ) -> str:
        """A line a memory: pinned ones and standing rules, then the most useful knowledge.

        :param project: As in `recall`.
        :param max_tokens: The room that the text may take.
        :param handles: Give each memory's handle instead of its whole id.
        :param rules_only: Only pinned and standing memories, and none of low trust.
        """
        max_tokens = fields.parse("max_tokens", max_tokens)
        hits = self._for_brief(project, max_tokens, rules_only=rules_only, trusted=rules_only)
        return "\n".join(brief.lines(hits, max_tokens, handles=handles).values())

    def session_start(
        self, session: str | None = None, *, project: str | None = None, resumed: bool = False
    ) -> str:
        """The framed brief and the project's handoff, for a session that starts or was compacted.

        :param session: Any name for the conversation. Without one nothing is remembered of it.
        :param project: As in `recall`.
        :param resumed: The agent still has the notes that it was given.
        """
        session = _session(session)
        hits = self._for_brief(project, notes.START_TOKENS, rules_only=False, trusted=True)
        name = self._project(project)
        with self._database.read() as connection:
            told = notes.start(hits, sessions.handoff(connection, name, self._clock(), session))

        def remember(connection: apsw.Connection, session: str) -> None:
            if not resumed:
                sessions.take_back(connection, session)
            sessions.set_needs_brief(connection, session, False)
            sessions.give(connection, session, told.ids)

        self._in_session(session, remember)
        return told.text

    def session_notes(
        self, session: str | None, text: str, *, project: str | None = None, capture: bool = False
    ) -> str:
        """Up to three framed memories that bear on a prompt or an error, or "" if none does.

        :param session: As in `session_start`. No memory is given to it twice.
        :param text: The prompt or the error, of any length.
        :param project: As in `recall`.
        :param capture: The text is a request: keep its opening for `session_reply`.
        """
        session, text = _session(session), frame.stripped(text)
        if capture and text:
            request, is_task = notes.request(text), len(text) >= _TASK_LENGTH
            self._in_session(session, lambda c, s: sessions.note_request(c, s, request, is_task))
        with self._database.read() as connection:
            state = sessions.find(connection, session)
        start = self.session_start(session, project=project) if state and state.needs_brief else ""
        hits = self._for_notes(text, project) if text else []

        def unseen(connection: apsw.Connection) -> notes.Notes:
            given = sessions.given(connection, session)
            return notes.relevant(notes.choose(hits, _LEAST_MATCH, given), given)

        def claim(connection: apsw.Connection, session: str) -> notes.Notes:
            claimed = unseen(connection)  # again: hooks for parallel tools run at once
            sessions.give(connection, session, claimed.ids)
            return claimed

        with self._database.read() as connection:
            told = unseen(connection)
        if told.ids:
            told = self._in_session(session, claim) or told
        return "\n".join(filter(None, [start, told.text]))

    def session_compacted(self, session: str) -> None:
        """Note that the agent lost its notes. The next `session_notes` brings the brief again.

        :param session: As in `session_start`.
        """
        self._in_session(_session(session), lambda c, s: sessions.set_needs_brief(c, s, True))

    def session_reply(
        self,
        session: str,
        outcome: str,
        *,
        project: str | None = None,
        request: str = "",
        tool_calls: int = 0,
        may_ask: bool = True,
    ) -> str:
        """Leave the handoff. Returns a framed request to store what was learned, or "".

        It asks once a session, after substantial work during which nothing was stored.

        :param session: As in `session_start`.
        :param outcome: The agent's last message.
        :param project: As in `recall`.
        :param request: What it was asked, in case `session_notes` did not keep that.
        :param tool_calls: How many the agent has made in the session.
        :param may_ask: False only leaves the handoff.
        """
        name = self._project(project)

        def finish(connection: apsw.Connection, session: str) -> str:
            state = sessions.touch(connection, session, self._clock())
            text = notes.handoff(state.request or notes.request(request), outcome)
            if outcome.strip() and text:
                sessions.leave_handoff(connection, session, name, text, self._clock())
            worked = (
                tool_calls >= _SUBSTANTIAL_TOOL_CALLS or state.requests >= _SUBSTANTIAL_REQUESTS
            )
            due = may_ask and worked and not state.asked
            if not due or sessions.stored_since(connection, name, state.started_at):
                return ""
            sessions.note_asked(connection, session)
            return notes.CAPTURE

        # What could not be noted is not asked, or it might be asked for ever.
        return self._in_session(_session(session), finish) or ""

    def _for_brief(
        self, project: str | None, max_tokens: int, *, rules_only: bool, trusted: bool
    ) -> list[Hit]:
        least = limits.LOW_TRUST if trusted else None
        filters = self._filters(project, {"min_trust": least, "min_confidence": least})
        most, now = max_tokens // brief.SHORTEST_LINE_TOKENS, self._clock()
        with self._readable.read() as connection:
            bindings = filters.bindings(connection, now)
            owner = self._owner(connection)
            hits = standing.select(
                connection, bindings, owner, most, now, self._half_life, rules_only=rules_only
            )
        hits = [hit for hit in hits if not (trusted and standing.is_doubtful(hit))]
        return origins.attributed(hits, owner)

    def _for_notes(self, text: str, project: str | None) -> list[Hit]:
        if len(text) > 2 * _QUERY_END:
            text = f"{text[:_QUERY_END]}\n{text[-_QUERY_END:]}"
        least = {"min_trust": limits.LOW_TRUST, "min_confidence": limits.LOW_TRUST}
        filters = self._filters(project, least)._replace(no_turns=True)
        query = fields.parse("query", text)
        hits = newer.recall(self._engine, query, filters, _SEARCHED, self._clock(), _LEAST_MATCH)
        with self._readable.read() as connection:
            owner = self._owner(connection)
        hits = [hit for hit in hits if not origins.is_anothers_personal(hit, owner)]
        return origins.attributed([hit for hit in hits if not standing.is_doubtful(hit)], owner)

    def _in_session(
        self, session: str | None, work: Callable[[apsw.Connection, str], Result]
    ) -> Result | None:
        """Change what is known of the session. A locked file must not cost the notes."""
        if not session:
            return None
        try:
            with self._database.write(_WAIT_SECONDS) as connection:
                sessions.touch(connection, session, self._clock())
                return work(connection, session)
        except StorageError as error:
            hook_log.record(self.path, f"The session could not be noted. {error}")
            return None


def _session(name: str | None) -> str | None:
    return name[-limits.NAME :].encode(errors="replace").decode() if name else None

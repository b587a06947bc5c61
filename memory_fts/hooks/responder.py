"""Answers the events of one agent session: its start, a prompt, an error, a file, a reply."""

import math
import zlib
from collections.abc import Callable, Sequence

import apsw

from ..core import scopes
from ..core.records import Hit
from ..memories import activity
from ..projects import files, repositories
from ..replies import frame
from . import (
    handoff,
    injection,
    notes,
    query_extraction,
    recap,
    session_table,
    start,
    store_suggestions,
    usage_detection,
)
from .notes import NOTHING, Notes
from .query_extraction import EventQuery
from .session_log import Cause, SessionRecord
from .start import Room, Start
from .usage_detection import Step

_TASK_LENGTH = 20  # characters; a shorter prompt, such as "yes, go ahead", is not a task
_SUBSTANTIAL_TOOL_CALLS = 5
_SUBSTANTIAL_REQUESTS = 5


class Responder(SessionRecord):
    def has_answered(self, idempotency_key: str | None) -> bool:
        """Tell whether the session has already had the answer with this idempotency key."""
        with self.access.database.read() as connection:
            return idempotency_key in session_table.answered(connection, self.key)

    def compose_start(self) -> Start:
        """Choose what a new session gets. Nothing is logged."""
        memories = start.gather(
            self.access, self.filters, self.agent, self.start_tokens, self.now, self.half_life
        )
        with self.access.database.read() as connection:
            left = (
                None
                if self.agent.subagent
                else session_table.handoff(connection, self.place, self.now)
            )
        if left and (remark := handoff.branch_remark(left.branch, self.agent.local_folder)):
            left = left._replace(text=f"{remark}, {left.text}")
        room = Room(self.start_tokens, self.agent.most_characters or math.inf)
        told = start.compose(memories, room, left, asks_to_cite=not self.agent.is_scripted)
        given = [hit for hit in memories.hits if hit.id in told.given and hit.files]
        # Checking for stale files is slow, so only the memories that were chosen are checked.
        if any(hit.stale for hit in self._with_stale(given)):
            told = start.compose(memories, room, left, asks_to_cite=not self.agent.is_scripted)
        return told

    def start(
        self, *, again: bool, inherited: bool = False, idempotency_key: str | None = None
    ) -> Notes:
        """Give the rules, the index and the last handoff. A subagent gets no handoff.

        A session that has had its start gets only the rules added since, unless `again` is true.
        With `inherited`, as for a fork, the start is recorded as given but nothing is returned.
        """
        if self.is_off:
            return NOTHING
        whole = self.compose_start()

        def due(connection: apsw.Connection) -> Notes:
            known = session_table.find(connection, self.key)
            given = session_table.given(connection, self.key)
            if (
                again
                or not known
                or known.needs_brief
                or not (given or session_table.BRIEF in known.answered)
            ):
                return Notes(whole.text, whole.given, whole.summary)
            new = {name: line for name, line in whole.rules.items() if name not in given}
            only_new = Start(new, {}, {}, 0, 0, "", False)
            return Notes(only_new.text, only_new.given, only_new.summary) if new else NOTHING

        def claim(connection: apsw.Connection, session: str) -> Notes:
            told = due(connection)
            if again:
                session_table.clear_given(connection, session)
            session_table.set_needs_brief(connection, session, False)
            # A memory that is only listed is not given, so a later note can still bring it.
            session_table.give(connection, session, told.ids, session_table.BRIEF)
            session_table.give(connection, session, [], idempotency_key)
            if not inherited:
                self.log(
                    connection, told.ids, [], Cause("subagent" if self.agent.subagent else "start")
                )
            return told

        if not (told := self.write(claim)):
            with self.access.database.read() as connection:
                told = due(connection)
        return NOTHING if inherited else told

    def defer_start(self, *, again: bool) -> bool:
        """Defer the start to the next prompt, and tell whether that could be recorded."""

        def note(connection: apsw.Connection, session: str) -> bool:
            if again:
                session_table.clear_given(connection, session)
            if again or session_table.BRIEF not in session_table.answered(connection, session):
                session_table.set_needs_brief(connection, session, True)
            return True

        return bool(self.write(note))

    def note_request(self, request: str) -> None:
        """Save the beginning of the user's request, for use in the handoff."""
        if request := frame.stripped(request):
            kept, is_task = handoff.request(request), len(request) >= _TASK_LENGTH
            self.write(lambda c, session: session_table.note_request(c, session, kept, is_task))

    def notes_for(self, asked: EventQuery | str) -> Notes:
        """Give the notes for an event or a text, preceded by the start if that was deferred."""
        event_query = EventQuery("prompt", asked, asked) if isinstance(asked, str) else asked
        if self.is_off:
            return NOTHING
        with self.access.database.read() as connection:
            state = session_table.find(connection, self.key)
        first = self.start(again=False) if state and state.needs_brief else NOTHING
        if not (text := frame.stripped(event_query.query)):
            return first
        if period := recap.period(text, self.now):
            return notes.joined(
                first, self._recap(*period, Cause("recap", text, event_query.whole))
            )
        hits = injection.for_notes(
            self.access,
            self.engine,
            self.filters,
            self.agent,
            event_query._replace(query=text),
            self.now,
        )
        cause = Cause(event_query.event, text, event_query.whole)
        return notes.joined(first, self._new_notes(hits, injection.LOWEST_THRESHOLD, cause))

    def notes_on_files(self, opened: list[str]) -> Notes:
        """Give the notes for files that the agent has opened.

        Memories scoped to a file are given for all the files. Other memories about a file are given
        only for the first file that yields any.
        """
        local, loaded = self.agent.local_folder, self.agent.context()
        with self.access.database.read() as connection:
            known = session_table.find(connection, self.key)
        root = known.folder if known and known.folder and not local else self.agent.folder
        told, first = NOTHING, ""
        scoped: list[Hit] = []
        for given in opened:
            path = files.from_root(given, root, is_local=bool(local))
            # The key is a checksum, so that no path stays in the session's row after an erasure.
            idempotency_key = f"file {zlib.crc32(ascii(path).encode())}"
            if not path or (known and idempotency_key in known.answered):
                continue
            with self.access.database.read() as connection:
                filters = start.trusted(self.filters)._replace(no_turns=True)
                hits = injection.about_file(connection, filters, path, local, self.now)
            if not hits or self.is_off:
                continue
            hits = [h for h in start.fit_to_give(self.access, hits, self.now) if not loaded.has(h)]
            if own := [hit for hit in hits if scopes.of(hit)]:
                scoped, first = scoped + own, first or path
            if not told.text:
                others = [hit for hit in hits if not scopes.of(hit)]
                told = self._new_notes(others, 0, Cause("file", path), idempotency_key)
        room = Room(self.start_tokens, self.agent.most_characters or math.inf).after(told.text)

        def choose(given: set[str]) -> Notes:
            return start.for_files([hit for hit in scoped if hit.id not in given], room)

        rules = self._give_once(choose, self._with_stale(scoped), Cause("file", first))
        return notes.joined(rules, told)

    def _new_notes(
        self, hits: list[Hit], least_match: float, cause: Cause, idempotency_key: str | None = None
    ) -> Notes:
        hits = self._with_stale(hits)
        file = cause.text if cause.event == "file" else ""

        def choose(given: set[str]) -> Notes:
            return notes.relevant(
                notes.choose(hits, least_match, given), given, file, self.agent.is_scripted
            )

        return self._give_once(choose, hits, cause, idempotency_key)

    def _recap(self, since: str, until: str, cause: Cause) -> Notes:
        """Give the recap of a period.

        It includes memories that the agent already has, since the start may not show their dates.
        """
        filters = start.trusted(self.filters)._replace(since=since, until=until)
        with self.access.database.read() as connection:
            hits = recap.stored(connection, filters, self.now)
            handoffs = session_table.handoffs(connection, self.place, self.now, since, until)
        hits = start.fit_to_give(self.access, hits, self.now)
        told = notes.recap(self._with_stale(hits), handoffs)
        return self._give_once(lambda _: told, hits, cause, f"{since}/{until}")

    def _with_stale(self, hits: list[Hit]) -> list[Hit]:
        """Mark the hits that cite files or names which the checkout no longer has."""
        folder = self.agent.local_folder
        if folder and any(hit.files for hit in hits) and repositories.worktree(folder):
            with self.access.database.read() as connection:
                files.mark_stale(connection, hits, folder, self.filters.project)
        return hits

    def _give_once(
        self,
        choose: Callable[[set[str]], Notes],
        hits: list[Hit],
        cause: Cause,
        idempotency_key: str | None = None,
    ) -> Notes:
        """Call `choose` with the ids that the session has had, and record its notes as given.

        If the idempotency key has been used before, nothing is given.
        """

        def unseen(connection: apsw.Connection) -> Notes:
            if idempotency_key in session_table.answered(connection, self.key):
                return NOTHING
            return choose(session_table.given(connection, self.key))

        def claim(connection: apsw.Connection, session: str) -> Notes:
            # The choice is repeated under the write lock, since hooks for parallel tool calls run
            # at once.
            claimed = unseen(connection)
            session_table.give(connection, session, claimed.ids, idempotency_key)
            self.log(connection, claimed.ids, hits, cause)
            return claimed

        with self.access.database.read() as connection:
            told = unseen(connection)
        return (self.write(claim) or told) if told.text else told

    def observe(self, steps: Sequence[Step]) -> None:
        """Mark as used the session's notes that the agent cited or opened in these steps."""

        def count(connection: apsw.Connection, _: str) -> None:
            # Another hook may have counted some meanwhile.
            for note in activity.unanswered(connection, self.who):
                if note.id in found:
                    activity.use(connection, note.id, self.now, self.half_life)

        with self.access.database.read() as connection:
            waiting = activity.unanswered(connection, self.who)
        if found := usage_detection.used(waiting, steps):
            self.write(count)

    def replied(
        self,
        outcome: str,
        request: str,
        tool_calls: int,
        steps: Sequence[Step] = (),
        *,
        may_ask: bool,
    ) -> str:
        """Save the next session's handoff. Return the reminder to store lessons, if it is due."""
        project, branch = self.filters.project, handoff.current_branch(self.agent.local_folder)

        def finish(connection: apsw.Connection, session: str) -> str:
            state = session_table.touch(connection, self.place, self.now)
            asked = state.request or handoff.request(users_words(request))
            text = handoff.text(asked, outcome, store_suggestions.touched(self, connection, steps))
            if text and handoff.is_worth_leaving(outcome):
                session_table.leave_handoff(connection, session, project, text, branch, self.now)
            worked = (
                tool_calls >= _SUBSTANTIAL_TOOL_CALLS or state.requests >= _SUBSTANTIAL_REQUESTS
            )
            due = may_ask and not self.agent.is_scripted and worked and not state.asked
            if not due or session_table.stored_since(connection, project, state.started_at):
                return ""
            session_table.note_asked(connection, session)
            return notes.CAPTURE

        # A reminder that could not be recorded is not given, or it would follow every reply.
        return self.write(finish) or ""


def users_words(prompt: str) -> str:
    """Return the prompt without what the client added, or "" if it asks for nothing."""
    request = query_extraction.of_prompt(prompt)
    # `request` lacks folder names and the middle of a long prompt, so it is used only when the
    # prompt may contain the client's tags.
    return prompt if request and "<" not in frame.stripped(prompt) else request

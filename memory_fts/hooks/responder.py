"""Answers the events of one agent session: its start, a prompt, an error, a file, a reply."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial

from ..core import scopes
from ..core.records import Hit
from ..memories import activity
from ..projects import worktrees
from ..recall import turns
from ..replies import frame
from . import handoff, injection, notes, query_extraction, start, store_suggestions, usage_detection
from .notes import NOTHING, Notes
from .query_extraction import EventQuery
from .session import Session
from .start import Start
from .usage_detection import Step

_START_KEY = "brief"  # the idempotency key of a session's start
_TASK_LENGTH = 20  # characters; a shorter prompt, such as "yes, go ahead", is not a task
_SUBSTANTIAL_TOOL_CALLS = 5
_SUBSTANTIAL_REQUESTS = 5


class Responder(Session):
    """Answers one hook call in an agent's session, with a method for each kind of event."""

    def has_answered(self, idempotency_key: str | None) -> bool:
        """Tell whether the session has already answered a hook call with this idempotency key."""
        return idempotency_key in self.state().answered

    def compose_start(self) -> Start:
        """Choose the opening text for a new session, without recording it as sent."""
        return start.compose(self)

    def start(
        self, *, again: bool, inherited: bool = False, idempotency_key: str | None = None
    ) -> Notes:
        """Return the session's opening text: rules, memory titles and the last session's summary.

        A subagent gets no summary. A session that has had its opening text gets only the rules
        added since, unless `again` is true. `inherited` is for a forked session, which already has
        its parent's text: the memories are then recorded as shown, and nothing is returned.
        """
        if self.is_off:
            return NOTHING
        whole = self.compose_start()
        with self.locked_state() as state:
            if again:
                state.clear_given()
            if state.needs_brief or not (state.given or _START_KEY in state.answered):
                told = Notes(whole.text, whole.given, whole.summary)
            else:
                told = whole.new_rules(state.given)
            state.needs_brief = False
            state.mark_answered(_START_KEY)
            state.mark_answered(idempotency_key)
            if inherited:
                state.given.update(hit.id for hit in told.hits)
            else:
                self.give(
                    state, told.hits, EventQuery("subagent" if self.agent.subagent else "start")
                )
        return NOTHING if inherited else told

    def defer_start(self, *, again: bool) -> bool:
        """Postpone the session's opening text until the next prompt, and tell whether that worked.

        With `again`, the text is sent even if the session has had it before.
        """
        with self.locked_state() as state:
            if again:
                state.clear_given()
            if _START_KEY not in state.answered:
                state.needs_brief = True
        return state.is_saved

    def note_request(self, request: str) -> None:
        """Save the beginning of the user's request, to tell the next session what was asked.

        A short prompt such as "go on" does not replace the saved request.
        """
        if request := frame.stripped(request):
            is_task = len(request) >= _TASK_LENGTH
            with self.locked_state() as state:
                state.requests += is_task
                if is_task or state.request is None:
                    state.request = handoff.request(request)

    def notes_for(self, asked: EventQuery | str) -> Notes:
        """Return the memories to show the agent for a prompt or an error.

        If the session's opening text was postponed, it comes first.
        """
        if self.is_off:
            return NOTHING
        if isinstance(asked, str):
            asked = EventQuery("prompt", frame.stripped(asked), asked)
        first = self.start(again=False) if self.state().needs_brief else NOTHING
        if not asked.query:
            return first
        if period := turns.asked_about(asked.query, self.now):
            # A recap repeats memories that the agent has, since the start may not show their dates.
            hits = self.with_stale(injection.in_period(self, *period))
            recap = notes.recap(hits, handoff.in_period(self, *period))
            told = self._give_once(lambda _: recap, asked._replace(event="recap"), "/".join(period))
        else:
            candidates = injection.with_thresholds(self, asked)
            hits = self.with_stale(injection.above_threshold(candidates))
            told = self._give_once(lambda given: self.new_notes(hits, given), asked)
        return notes.joined(first, told)

    def new_notes(self, hits: list[Hit], given: set[str], file: str = "") -> Notes:
        """Format the first few hits for the agent, skipping the `given` ids that it has seen."""
        chosen = injection.choose(hits, given)
        return notes.relevant(chosen, given, asks_to_cite=not self.agent.is_scripted, file=file)

    def notes_on_files(self, opened: list[str]) -> Notes:
        """Return the memories to show the agent about the files that it has opened.

        Memories that are declared to apply to one of the files are all shown. Memories that merely
        mention a file are shown for one file only: the first that has any.
        """
        state, is_local = self.state(), bool(self.agent.local_folder)
        root = state.folder if state.folder and not is_local else self.agent.folder
        told, first = NOTHING, ""
        scoped: list[Hit] = []
        for name in opened:
            path = worktrees.from_root(name, root, is_local=is_local)
            # The key is a checksum, so that no path stays in the session's row after an erasure.
            idempotency_key = f"file {zlib.crc32(ascii(path).encode())}"
            if not path or idempotency_key in state.answered:
                continue
            if not (hits := injection.about_file(self, path)) or self.is_off:
                continue
            if own := [hit for hit in hits if scopes.of(hit)]:
                scoped, first = scoped + own, first or path
            if not told.text:
                others = self.with_stale([hit for hit in hits if not scopes.of(hit)])
                choose = partial(self.new_notes, others, file=path)
                told = self._give_once(choose, EventQuery("file", path), idempotency_key)
        budget = start.Budget.of(self).after(told.text)
        choose = partial(start.for_files, self.with_stale(scoped), budget=budget)
        return notes.joined(self._give_once(choose, EventQuery("file", first)), told)

    def _give_once(
        self,
        choose: Callable[[set[str]], Notes],
        cause: EventQuery,
        idempotency_key: str | None = None,
    ) -> Notes:
        """Return the memories that `choose` picks, and record them so that none is shown twice.

        `choose` gets the ids that the agent has already seen. If the idempotency key has been used
        before, nothing is returned.
        """
        state = self.state()
        if idempotency_key in state.answered or not choose(state.given).text:
            return NOTHING
        # Hooks for parallel tool calls run at once, so the choice is repeated under the write lock.
        with self.locked_state() as state:
            told = NOTHING if idempotency_key in state.answered else choose(state.given)
            state.mark_answered(idempotency_key)
            self.give(state, told.hits, cause)
        return told

    def observe(self, steps: Sequence[Step]) -> None:
        """Count a memory that a hook showed as used, if the agent cited or opened it in `steps`."""
        with self.access.database.read() as connection:
            used = usage_detection.used(activity.unanswered(connection, self.bindings), steps)
        if used:
            with self.locked_state() as state:
                state.newly_used = used

    def replied(
        self,
        outcome: str,
        request: str,
        tool_calls: int,
        steps: Sequence[Step] = (),
        *,
        may_ask: bool,
    ) -> str:
        """Handle the end of an agent's reply: save a summary of the work for the next session.

        Return a reminder to store what was learned, or "". It is given at most once, in a session
        that has done substantial work and stored nothing.
        """
        earlier = self.state()
        task = earlier.request or handoff.request(users_words(request))
        edited = store_suggestions.with_edits(earlier.work.edited, self, steps)
        new_handoff = handoff.compose(self, task, outcome, edited)
        has_stored = self.has_stored_since(earlier.started_at)
        may_ask = may_ask and not (self.agent.is_scripted or has_stored)
        with self.locked_state() as state:
            state.new_handoff = new_handoff
            worked = (
                tool_calls >= _SUBSTANTIAL_TOOL_CALLS or state.requests >= _SUBSTANTIAL_REQUESTS
            )
            is_due = may_ask and worked and not state.asked
            state.asked = state.asked or is_due
        # A reminder that could not be recorded is not given, or it would follow every reply.
        return notes.REMINDER if is_due and state.is_saved else ""


def users_words(prompt: str) -> str:
    """Return the prompt without what the client added, or "" if it asks for nothing."""
    request = query_extraction.of_prompt(prompt)
    # `request` lacks folder names and the middle of a long prompt, so it is used only when the
    # prompt may contain the client's tags.
    return prompt if request and "<" not in frame.stripped(prompt) else request

"""Previews what hooks would give a new session, and why.

The previewed session has no id, so nothing is logged.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Literal, NamedTuple

from ..core.records import Hit
from ..memories import brief_order
from ..replies.tokens import estimate_tokens
from ..text import excerpts
from . import injection, query_extraction, recap, session_table
from .injection import Threshold
from .notes import Notes
from .query_extraction import EventQuery
from .responder import Responder
from .session_log import Cause
from .start import Start

Verdict = Literal["given", "later", "in_brief", "no_room", "below"]
Reason = Literal["given", "recap", "off", "no_request", "no_candidate", "in_brief", "below"]

_NEAR = 5  # how many of the best candidates are shown even if they are not given
_MOST_NAMED = 50  # how many left-out rules are listed, and how many other memories


class Candidate(NamedTuple):
    hit: Hit
    bar: Threshold  # the match that the hit needed
    verdict: Verdict  # `later` means below its threshold, but linked to a hit that is given.
    words: list[str]  # the words that the memory shares with the request


class Preview(NamedTuple):
    brief: str  # what the session starts with
    request: str  # the part of the prompt that is searched for
    notes: str  # what the prompt then adds
    reason: Reason
    candidates: list[Candidate]  # the best match first


class Part(NamedTuple):
    name: str  # a field of `Start`
    lines: list[tuple[str | None, str]]  # each with its memory's id, if it is about one memory
    tokens: int


class LeftOut(NamedTuple):
    total: int
    first: list[Hit]


class StartPreview(NamedTuple):
    text: str
    tokens: int
    parts: list[Part]
    rules_left_out: LeftOut
    unlisted: LeftOut
    is_handoff_left_out: bool


@dataclass
class _Started(Responder):
    """A responder for previews, which skips the memories in `given` and records nothing."""

    given: set[str] = field(default_factory=set)

    def _give_once(
        self,
        choose: Callable[[set[str]], Notes],
        hits: list[Hit],
        cause: Cause,
        idempotency_key: str | None = None,
    ) -> Notes:
        return choose(self.given)


def of(responder: Responder, prompt: str) -> Preview:
    """Preview a new session's start, and the notes that this prompt would add."""
    if responder.is_off:
        return Preview("", "", "", "off", [])
    start, event_query = responder.start(again=True), query_extraction.from_prompt(prompt)
    request = event_query.query
    silent = Preview(start.text, request, "", "no_request", [])
    if not request:
        return silent
    same = {one.name: getattr(responder, one.name) for one in fields(responder)}
    told = _Started(**same, given=set(start.ids)).notes_for(event_query)
    if recap.period(request, responder.now):
        return silent._replace(notes=told.text, reason="recap")
    candidates = _judged(responder, event_query, told, set(start.ids))
    reason: Reason = "below" if candidates else "no_candidate"
    if any(candidate.verdict == "in_brief" for candidate in candidates):
        reason = "in_brief"
    return Preview(start.text, request, told.text, "given" if told.text else reason, candidates)


def of_start(responder: Responder, as_delivered: Callable[[str], str]) -> StartPreview | None:
    """Split a session's start into its parts. Return None if the project is off."""
    if responder.is_off:
        return None
    start = responder.compose_start()
    lines: dict[str, list[tuple[str | None, str]]] = {
        "rules": [*start.rules.items()],
        "scoped": [(None, line) for line in start.scoped],
        "whole": [*start.whole.items()],
        "listed": [*start.listed.items()],
        "handoff": [(None, start.handoff)] if start.handoff else [],
    }
    parts = [
        Part(name, its, estimate_tokens("\n".join(line for _, line in its)))
        for name, its in lines.items()
        if its
    ]
    with responder.access.database.read() as connection:
        lacks_handoff = not start.handoff and bool(
            session_table.handoff(connection, responder.place, responder.now)
        )
    text, (rules, others) = as_delivered(start.text), _left_out(start)
    return StartPreview(text, estimate_tokens(text), parts, rules, others, lacks_handoff)


def _left_out(start: Start) -> tuple[LeftOut, LeftOut]:
    """Return the rules, and the other memories, for which the start had no room."""
    shown = {*start.given, *start.listed}
    hits = [hit for hit in start.considered if hit.id not in shown]
    rules = [hit for hit in hits if brief_order.binds(hit)][:_MOST_NAMED]
    others = [hit for hit in hits if not brief_order.binds(hit)][:_MOST_NAMED]
    return LeftOut(start.rules_left_out, rules), LeftOut(start.unlisted, others)


def _judged(
    responder: Responder, event_query: EventQuery, told: Notes, known: set[str]
) -> list[Candidate]:
    """Return the best candidates, each with the reason why it was or was not given."""
    candidates = injection.with_thresholds(
        responder.access,
        responder.engine,
        responder.filters,
        responder.agent,
        event_query,
        responder.now,
    )

    def verdict(hit: Hit, threshold: Threshold) -> Verdict:
        if hit.id in told.ids:
            return "given" if threshold.admits(hit) else "later"
        if not threshold.admits(hit):
            return "below"
        return "in_brief" if hit.id in known else "no_room"

    return [
        Candidate(hit, threshold, verdict(hit, threshold), _shared_words(event_query.query, hit))
        for place, (hit, threshold) in enumerate(candidates)
        if place < _NEAR or hit.id in told.ids
    ]


def _shared_words(request: str, hit: Hit) -> list[str]:
    text = "\n".join([hit.content, hit.intent or "", hit.title or "", *hit.cues])
    spans = sorted(excerpts.spans(request, text))
    return list(dict.fromkeys(text[start:end].lower() for start, end in spans))

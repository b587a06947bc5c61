"""What hooks would tell a new session, and why. The session has no name, so nothing is logged."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Literal, NamedTuple

from ..core.records import Hit
from ..memories import brief_order
from ..replies.tokens import estimate_tokens
from ..text import excerpts
from . import brief, injection, query_extraction, recap, session_table
from .injection import Threshold
from .notes import Notes
from .query_extraction import EventQuery
from .responder import Responder
from .session_log import Cause
from .start import Start, stock

Verdict = Literal["given", "later", "in_brief", "no_room", "below"]
Reason = Literal["given", "recap", "off", "no_request", "no_candidate", "in_brief", "below"]

_NEAR = 5  # candidates, besides those that are given
_MOST_NAMED = 50  # of the rules that did not fit, and of the notes


class Candidate(NamedTuple):
    hit: Hit
    bar: Threshold
    verdict: Verdict  # `later`: below its bar, but linked to an earlier one that is given
    words: list[str]  # those that it shares with the request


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
    """A session that has had its start. What it was given is kept here, and not in the file."""

    given: set[str] = field(default_factory=set)

    def _claimed(
        self,
        choose: Callable[[set[str]], Notes],
        hits: list[Hit],
        cause: Cause,
        occasion: str | None = None,
    ) -> Notes:
        return choose(self.given)


def of(conversation: Responder, prompt: str) -> Preview:
    if conversation.is_off:
        return Preview("", "", "", "off", [])
    start, trigger = conversation.start(again=True), query_extraction.from_prompt(prompt)
    request = trigger.query
    silent = Preview(start.text, request, "", "no_request", [])
    if not request:
        return silent
    same = {one.name: getattr(conversation, one.name) for one in fields(conversation)}
    told = _Started(**same, given=set(start.ids)).notes_for(trigger)
    if recap.period(request, conversation.now):
        return silent._replace(notes=told.text, reason="recap")
    candidates = _judged(conversation, trigger, told, set(start.ids))
    reason: Reason = "below" if candidates else "no_candidate"
    if any(candidate.verdict == "in_brief" for candidate in candidates):
        reason = "in_brief"
    return Preview(start.text, request, told.text, "given" if told.text else reason, candidates)


def of_start(at: Responder, as_delivered: Callable[[str], str]) -> StartPreview | None:
    """Take a session's start apart. A project that is off has none."""
    if at.is_off:
        return None
    start = at.compose_start()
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
    with at.access.database.read() as connection:
        lacks_handoff = not start.handoff and bool(
            session_table.handoff(connection, at.place, at.now)
        )
    text, (rules, others) = as_delivered(start.text), _left_out(at, start)
    return StartPreview(text, estimate_tokens(text), parts, rules, others, lacks_handoff)


def _left_out(at: Responder, start: Start) -> tuple[LeftOut, LeftOut]:
    hits, shown = [], {*start.given, *start.listed}
    if start.rules_left_out or start.unlisted:
        found = stock(at.access, at.filters, at.agent, at.start_tokens, at.now, at.half_life)
        hits = [hit for hit in brief.distinct(found.hits) if hit.id not in shown]
    rules = [hit for hit in hits if brief_order.binds(hit)][:_MOST_NAMED]
    others = [hit for hit in hits if not brief_order.binds(hit)][:_MOST_NAMED]
    return LeftOut(start.rules_left_out, rules), LeftOut(start.unlisted, others)


def _judged(at: Responder, trigger: EventQuery, told: Notes, known: set[str]) -> list[Candidate]:
    barred = injection.with_bars(at.access, at.engine, at.filters, at.agent, trigger, at.now)

    def verdict(hit: Hit, bar: Threshold) -> Verdict:
        if hit.id in told.ids:
            return "given" if bar.admits(hit) else "later"
        if not bar.admits(hit):
            return "below"
        return "in_brief" if hit.id in known else "no_room"

    return [
        Candidate(hit, bar, verdict(hit, bar), _shared_words(trigger.query, hit))
        for place, (hit, bar) in enumerate(barred)
        if place < _NEAR or hit.id in told.ids
    ]


def _shared_words(request: str, hit: Hit) -> list[str]:
    text = "\n".join([hit.content, hit.intent or "", hit.title or "", *hit.cues])
    spans = sorted(excerpts.spans(request, text))
    return list(dict.fromkeys(text[start:end].lower() for start, end in spans))

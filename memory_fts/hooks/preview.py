"""Previews what hooks would give a new session, and why.

The previewed session has no id, so nothing is logged.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from ..core.records import Hit
from ..memories import brief_order
from ..recall import turns
from ..replies.budget import estimate_tokens
from ..text import excerpts
from . import handoff, injection, query_extraction
from .injection import Threshold
from .responder import Responder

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


def of(responder: Responder, prompt: str) -> Preview:
    """Preview the text that a new session would open with, and what this prompt would add to it."""
    if responder.is_off:
        return Preview("", "", "", "off", [])
    start, asked = responder.compose_start(), query_extraction.from_prompt(prompt)
    if not asked.query:
        return Preview(start.text, "", "", "no_request", [])
    if turns.asked_about(asked.query, responder.now):
        return Preview(start.text, asked.query, responder.notes_for(asked).text, "recap", [])
    found, in_start = injection.with_thresholds(responder, asked), {hit.id for hit in start.given}
    told = responder.new_notes(responder.with_stale(injection.above_threshold(found)), in_start)

    def verdict(hit: Hit, threshold: Threshold) -> Verdict:
        if hit in told.hits:
            return "given" if threshold.admits(hit) else "later"
        if not threshold.admits(hit):
            return "below"
        return "in_brief" if hit.id in in_start else "no_room"

    candidates = [
        Candidate(hit, threshold, verdict(hit, threshold), _shared_words(asked.query, hit))
        for place, (hit, threshold) in enumerate(found)
        if place < _NEAR or hit in told.hits
    ]
    reason: Reason = "below" if candidates else "no_candidate"
    if any(candidate.verdict == "in_brief" for candidate in candidates):
        reason = "in_brief"
    return Preview(start.text, asked.query, told.text, "given" if told.text else reason, candidates)


def _shared_words(request: str, hit: Hit) -> list[str]:
    text = "\n".join([hit.content, hit.intent or "", hit.title or "", *hit.cues])
    spans = sorted(excerpts.spans(request, text))
    return list(dict.fromkeys(text[start:end].lower() for start, end in spans))


def of_start(responder: Responder, as_delivered: Callable[[str], str]) -> StartPreview | None:
    """Preview a new session's opening text by section, with token counts and what did not fit.

    Return None if hooks are turned off for the project.
    """
    if responder.is_off:
        return None
    start = responder.compose_start()
    by_part: dict[str, list[tuple[str | None, str]]] = {
        "rules": [*start.rules.items()],
        "scoped": [(None, line) for line in start.scoped],
        "whole": [*start.whole.items()],
        "listed": [*start.listed.items()],
        "handoff": [(None, start.handoff)] if start.handoff else [],
    }
    parts = [
        Part(name, lines, estimate_tokens("\n".join(line for _, line in lines)))
        for name, lines in by_part.items()
        if lines
    ]
    shown = start.rules | start.whole | start.listed
    left_out = [hit for hit in start.considered if hit.id not in shown]
    rules = [hit for hit in left_out if brief_order.is_pin_or_rule(hit)]
    others = [hit for hit in left_out if not brief_order.is_pin_or_rule(hit)]
    text = as_delivered(start.text)
    return StartPreview(
        text,
        estimate_tokens(text),
        parts,
        LeftOut(start.rules_left_out, rules[:_MOST_NAMED]),
        LeftOut(start.unlisted, others[:_MOST_NAMED]),
        is_handoff_left_out=not start.handoff and bool(handoff.line_for_start(responder)),
    )

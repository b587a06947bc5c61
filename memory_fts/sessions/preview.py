"""What hooks would tell a new session, and why. The session has no name, so nothing is logged."""

from typing import Literal, NamedTuple

from ..model.records import Hit
from ..text import highlighting
from . import notes, recap, selecting, triggers
from .conversation import Conversation
from .selecting import Bar
from .triggers import Trigger

Verdict = Literal["given", "later", "in_brief", "no_room", "below"]
Reason = Literal["given", "recap", "off", "no_request", "no_candidate", "in_brief", "below"]

_NEAR = 5  # candidates, besides those that are given


class Candidate(NamedTuple):
    hit: Hit
    bar: Bar
    verdict: Verdict  # `later`: below its bar, but linked to an earlier one that is given
    words: list[str]  # those that it shares with the request


class Preview(NamedTuple):
    brief: str  # what the session starts with
    request: str  # the part of the prompt that is searched for
    notes: str  # what the prompt then adds
    reason: Reason
    candidates: list[Candidate]  # the best match first


def of(conversation: Conversation, prompt: str) -> Preview:
    if conversation.is_off:
        return Preview("", "", "", "off", [])
    start, trigger = conversation.start(again=True), triggers.from_prompt(prompt)
    request = trigger.query
    silent = Preview(start.text, request, "", "no_request", [])
    if not request:
        return silent
    if recap.period(request, conversation.now):
        return silent._replace(notes=conversation.notes_for(request).text, reason="recap")
    text, candidates = _judged(conversation, trigger, set(start.ids))
    reason: Reason = "below" if candidates else "no_candidate"
    if any(candidate.verdict == "in_brief" for candidate in candidates):
        reason = "in_brief"
    return silent._replace(notes=text, reason="given" if text else reason, candidates=candidates)


def _judged(at: Conversation, trigger: Trigger, known: set[str]) -> tuple[str, list[Candidate]]:
    barred = selecting.with_bars(at.access, at.engine, at.filters, at.agent, trigger, at.now)
    chosen = notes.choose(selecting.worthy(barred), selecting.LOWEST_BAR, known)
    told = notes.relevant(chosen, known)

    def verdict(hit: Hit, bar: Bar) -> Verdict:
        if hit.id in told.ids:
            return "given" if bar.admits(hit) else "later"
        if not bar.admits(hit):
            return "below"
        return "in_brief" if hit.id in known else "no_room"

    return told.text, [
        Candidate(hit, bar, verdict(hit, bar), _shared_words(trigger.query, hit))
        for place, (hit, bar) in enumerate(barred)
        if place < _NEAR or hit.id in told.ids
    ]


def _shared_words(request: str, hit: Hit) -> list[str]:
    text = "\n".join([hit.content, hit.intent or "", hit.title or "", *hit.cues])
    spans = sorted(highlighting.spans(request, text))
    return list(dict.fromkeys(text[start:end].lower() for start, end in spans))

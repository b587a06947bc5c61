"""The formats of a hit in a reply: full, compact, or bare when room is short."""

import re
from typing import NotRequired, TypedDict, cast

from ..core import limits
from ..core.records import Hit, handle, rounded
from ..memories import origins

_ALWAYS = (
    *("id", "content", "category", "tags", "relevance_score", "confidence", "source_trust"),
    *("access_count", "useful_count", "source_type", "created_at"),
)
_WHEN_SET = (
    *("source_id", "project", "pinned", "intent", "author", "files", "title"),
    *("newer", "stale", "truncated", "omitted"),
)
_DATE_LENGTH = len("2026-12-25")
_END_OF_UUID = re.compile(r"(?<=:[0-9a-f]{8}-[0-9a-f]{4})-[0-9a-f-]{22}\Z")


class BareHit(TypedDict):
    """A hit in the shortest format. The compact and full formats have these fields too."""

    id: str
    content: str
    origin: NotRequired[str]
    answer: NotRequired[dict[str, str]]
    intent: NotRequired[str]
    newer: NotRequired[str]
    stale: NotRequired[list[str]]
    truncated: NotRequired[bool]
    omitted: NotRequired[int]


class CompactHit(BareHit):
    """A hit in the compact format, whose `id` and `newer` are handles."""

    date: str
    speaker: NotRequired[str]
    session: NotRequired[str]
    warning: NotRequired[str]


class FullHit(BareHit):
    category: str
    tags: list[str]
    relevance_score: float
    confidence: float
    source_trust: float
    access_count: int
    useful_count: int
    source_type: str
    created_at: str
    source_id: NotRequired[str]
    project: NotRequired[str]
    pinned: NotRequired[bool]
    author: NotRequired[str]
    files: NotRequired[list[str]]
    match: NotRequired[float]


def session_of(turn: Hit) -> str:
    """Return a short name for a turn's session: its `source_id` without the end of the UUID.

    The name is a prefix of the `source_id`, so it works as the filter `source`.
    """
    return _END_OF_UUID.sub("", turn.source_id or "")


def full(hit: Hit) -> FullHit:
    values = vars(hit)
    reply = cast(
        FullHit, {name: values[name] for name in (*_ALWAYS, *filter(values.get, _WHEN_SET))}
    )
    reply["relevance_score"] = rounded(hit.relevance_score)
    # Without an author, no other field would show that the memory came from someone else.
    if hit.received and not hit.author and origins.of(hit):
        reply["origin"] = origins.of(hit)
    if hit.answer:
        reply["answer"] = {"id": hit.answer.id, "content": hit.answer.content}
    if hit.match is not None:
        reply["match"] = round(hit.match, 3)
    return reply


def compact(hit: Hit) -> CompactHit:
    reply = CompactHit(id=handle(hit.id), content=hit.content, date=hit.created_at[:_DATE_LENGTH])
    if hit.is_turn and hit.author:
        reply["speaker"] = hit.author
    if hit.is_turn and hit.source_id:
        reply["session"] = session_of(hit)
    if origin := origins.of(hit):
        reply["origin"] = origin
    if hit.answer:
        reply["answer"] = {"id": handle(hit.answer.id), "content": hit.answer.content}
    if hit.intent:
        reply["intent"] = hit.intent
    if hit.newer:
        reply["newer"] = handle(hit.newer)
    if hit.stale:
        reply["stale"] = hit.stale
    if min(hit.source_trust, hit.confidence) < limits.LOW_TRUST:
        reply["warning"] = "low trust"
    if hit.truncated:
        reply["truncated"] = True
    if hit.omitted:
        reply["omitted"] = hit.omitted
    return reply


def bare(hit: Hit) -> BareHit:
    reply = BareHit(id=hit.id, content=hit.content, truncated=True)
    if origin := origins.of(hit):
        reply["origin"] = origin
    return reply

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
    """The fields of every format."""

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
    """Its `id` and `newer` are handles."""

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
    """Enough of a turn's `source_id` to tell its session apart, and for the filter `source`."""
    return _END_OF_UUID.sub("", turn.source_id or "")


def full(hit: Hit) -> FullHit:
    values = vars(hit)
    told = cast(
        FullHit, {name: values[name] for name in (*_ALWAYS, *filter(values.get, _WHEN_SET))}
    )
    told["relevance_score"] = rounded(hit.relevance_score)
    if hit.received and not hit.author and origins.of(hit):  # no other field would show it
        told["origin"] = origins.of(hit)
    if hit.answer:
        told["answer"] = {"id": hit.answer.id, "content": hit.answer.content}
    if hit.match is not None:
        told["match"] = round(hit.match, 3)
    return told


def compact(hit: Hit) -> CompactHit:
    told = CompactHit(id=handle(hit.id), content=hit.content, date=hit.created_at[:_DATE_LENGTH])
    if hit.is_turn and hit.author:
        told["speaker"] = hit.author
    if hit.is_turn and hit.source_id:
        told["session"] = session_of(hit)
    if origin := origins.of(hit):
        told["origin"] = origin
    if hit.answer:
        told["answer"] = {"id": handle(hit.answer.id), "content": hit.answer.content}
    if hit.intent:
        told["intent"] = hit.intent
    if hit.newer:
        told["newer"] = handle(hit.newer)
    if hit.stale:
        told["stale"] = hit.stale
    if min(hit.source_trust, hit.confidence) < limits.LOW_TRUST:
        told["warning"] = "low trust"
    if hit.truncated:
        told["truncated"] = True
    if hit.omitted:
        told["omitted"] = hit.omitted
    return told


def bare(hit: Hit) -> BareHit:
    told = BareHit(id=hit.id, content=hit.content, truncated=True)
    if origin := origins.of(hit):
        told["origin"] = origin
    return told

"""The formats of a hit in a reply: full, compact, or bare when tokens are short."""

import re
from typing import Any

from ..core import limits
from ..core.records import Hit, handle, rounded
from ..memories import origins

Fields = dict[str, Any]

_ALWAYS = (
    *("id", "content", "category", "tags", "relevance_score", "confidence", "source_trust"),
    *("access_count", "useful_count", "source_type", "created_at"),
)
_WHEN_SET = (
    *("source_id", "project", "pinned", "intent", "author", "files", "title"),
    *("newer", "stale", "truncated", "omitted"),
)
_END_OF_UUID = re.compile(r"(?<=:[0-9a-f]{8}-[0-9a-f]{4})-[0-9a-f-]{22}\Z")


def session_of(turn: Hit) -> str:
    """Return a short name for a turn's session: its `source_id` without the end of the UUID.

    The name is a prefix of the `source_id`, so it works as the filter `source`.
    """
    return _END_OF_UUID.sub("", turn.source_id or "")


def full(hit: Hit) -> Fields:
    """Format a hit with its whole id, its scores and its counts."""
    values = vars(hit)
    reply = {name: values[name] for name in (*_ALWAYS, *filter(values.get, _WHEN_SET))}
    reply["relevance_score"] = rounded(hit.relevance_score)
    # Without an author, no other field would show that the memory came from someone else.
    if hit.received and not hit.author and origins.of(hit):
        reply["origin"] = origins.of(hit)
    if hit.answer:
        reply["answer"] = {"id": hit.answer.id, "content": hit.answer.content}
    if hit.match is not None:
        reply["match"] = round(hit.match, 3)
    return reply


def compact(hit: Hit) -> Fields:
    """Format a hit with only what an agent needs, and with handles in place of ids."""
    when_set = {
        "speaker": hit.is_turn and hit.author,
        "session": hit.is_turn and session_of(hit),
        "origin": origins.of(hit),
        "answer": hit.answer and {"id": handle(hit.answer.id), "content": hit.answer.content},
        "intent": hit.intent,
        "newer": hit.newer and handle(hit.newer),
        "stale": hit.stale,
        "warning": "low trust" if min(hit.source_trust, hit.confidence) < limits.LOW_TRUST else "",
        "truncated": hit.truncated,
        "omitted": hit.omitted,
    }
    reply: Fields = {"id": handle(hit.id), "content": hit.content, "date": hit.created_at[:10]}
    return reply | {name: value for name, value in when_set.items() if value}


def bare(hit: Hit) -> Fields:
    """Format a hit with only its id, its content and its origin."""
    reply = {"id": hit.id, "content": hit.content, "truncated": True}
    if origin := origins.of(hit):
        reply["origin"] = origin
    return reply

"""The formats of the tools' replies: hits, opened memories, and the results of changes."""

import re
from typing import Any, NotRequired, TypedDict, cast

from ..core import limits
from ..core.records import Hit, Stored, handle, one_line, rounded
from ..core.results import Forgotten, Similar
from ..memories import origins
from ..memories.provenance import Trace, Turn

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
    """Return a short name for a chat message's session: its `source_id` with the UUID cut short.

    The name is a prefix of the `source_id`, so it works as the filter `source`.
    """
    return _END_OF_UUID.sub("", turn.source_id or "")


def full_hit(hit: Hit) -> Fields:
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


def compact_hit(hit: Hit) -> Fields:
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


def bare_hit(hit: Hit) -> Fields:
    """Format a hit with only its id, its content and its origin."""
    reply = {"id": hit.id, "content": hit.content, "truncated": True}
    if origin := origins.of(hit):
        reply["origin"] = origin
    return reply


# These fields are the store's own bookkeeping, which tells a reader little.
INTERNAL = (
    *("file_marks", "rule_certainty", "origin_type", "personal"),
    *("source_place", "source_path", "source_section"),
)
_ONLY_WHEN_SET = (*INTERNAL, "learned_words", "rejected_words", "cue_counts")


class Opened(TypedDict):
    """A memory that was fetched by id, in the compact format for agents, which has short ids."""

    id: str
    content: str
    origin: NotRequired[str]
    status: NotRequired[str]  # unless it is current
    superseded_by: NotRequired[str]  # the latest version
    newer: NotRequired[str]
    stale: NotRequired[list[str]]
    warning: NotRequired[str]
    # Only a turn has the following fields.
    author: NotRequired[str | None]
    date: NotRequired[str]
    before: NotRequired[list[Turn]]
    after: NotRequired[list[Turn]]


class Unopened(TypedDict):
    """The reply for an id that could not be fetched, because it matches no memory or several."""

    id: str
    error: str


def full_memory(trace: Trace) -> Trace:
    """Return every field of a memory that was fetched by id, except empty bookkeeping fields."""
    return cast(Trace, {k: v for k, v in trace.items() if v or k not in _ONLY_WHEN_SET})


def compact_memory(trace: Trace, origin: str) -> Opened:
    reply = Opened(id=handle(trace["id"]), content=trace["content"])
    if origin:
        reply["origin"] = origin
    if trace["status"] != "current":
        reply["status"] = trace["status"]
    if trace["status"] == "superseded" and trace["later_versions"]:
        reply["superseded_by"] = handle(trace["later_versions"][-1]["id"])
    if "newer" in trace:
        reply["newer"] = handle(trace["newer"])
    if "stale" in trace:
        reply["stale"] = trace["stale"]
    if min(trace["source_trust"], trace["confidence"]) < limits.LOW_TRUST:
        reply["warning"] = "low trust"
    if "before" in trace:
        reply["author"], reply["date"] = trace["author"], trace["created_at"].partition("T")[0]
        reply["before"], reply["after"] = _by_handle(trace["before"]), _by_handle(trace["after"])
    return reply


def _by_handle(turns: list[Turn]) -> list[Turn]:
    return [{**turn, "id": handle(turn["id"])} for turn in turns]


class Receipt(TypedDict):
    id: str
    category: str
    created_at: str
    duplicate: NotRequired[bool]
    private_removed: NotRequired[bool]
    similar: NotRequired[list[Similar]]
    warning: NotRequired[str]
    next: NotRequired[str]  # what a tool's caller can do about `similar`


def receipt(stored: Stored) -> Receipt:
    reply = Receipt(id=stored.id, category=stored.category, created_at=stored.created_at)
    if stored.duplicate:
        reply["duplicate"] = True
    if stored.private_removed:
        reply["private_removed"] = True
    if stored.similar:
        reply["similar"] = stored.similar
    if stored.spared:
        names = ", ".join(map(handle, stored.spared))
        reply["warning"] = (
            f"Left unchanged, as pinned or the user's own rule: {names}. "
            "It still holds. If the user wants it changed or replaced, call memory_update."
        )
    return reply


def warnings_of(replies: list[Forgotten]) -> list[str]:
    """List the warnings of several erasures, each once."""
    return list(dict.fromkeys(text for reply in replies for text in reply.get("warnings", ())))


def acknowledgement(memory_id: str, successor: str | None) -> str:
    outdated = f"; it was superseded by {successor}" if successor else ""
    return one_line(f"Feedback recorded for {memory_id}{outdated}")

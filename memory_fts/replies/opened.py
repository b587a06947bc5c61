"""The formats of a memory that was opened by its handle."""

from typing import NotRequired, TypedDict, cast

from ..core import limits
from ..core.records import handle
from ..memories.provenance import Trace, Turn

# These fields are the store's own bookkeeping, which tells a reader little.
INTERNAL = (
    *("file_marks", "rule_certainty", "origin_type", "personal"),
    *("source_place", "source_path", "source_section"),
)
_ONLY_WHEN_SET = (*INTERNAL, "learned_words", "rejected_words", "cue_counts")


class Opened(TypedDict):
    """A memory in the compact format. Its ids are handles."""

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
    """A handle that names no memory, or several."""

    id: str
    error: str


def full(trace: Trace) -> Trace:
    """Return an opened memory in the full format, which omits only empty internal fields."""
    return cast(Trace, {k: v for k, v in trace.items() if v or k not in _ONLY_WHEN_SET})


def compact(trace: Trace, origin: str) -> Opened:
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

"""The shapes of the dicts that callers give to the store and get from it."""

from collections.abc import Callable, Sequence
from datetime import date
from os import PathLike
from typing import NotRequired, TypedDict

StrPath = str | PathLike[str]
Names = Sequence[str] | str  # a list, or "a,b"
Progress = Callable[[str, int, int], None]  # the stage, how much is done, and the total or 0


class Details(TypedDict, total=False):
    """The fields that a caller may set beside content and category. See docs/schema.md."""

    tags: Names | None
    source_type: str | None
    source_id: str | None
    extraction_method: str | None
    confidence: float | None
    source_trust: float | None
    intent: str | None
    project: str | None
    pinned: bool | None
    expires_at: date | str | None
    derived_from: Names | None
    files: Names | None
    author: str | None
    rule: bool | None
    title: str | None
    cues: Names | None


class Changes(Details, total=False):
    """Every field that a caller may set."""

    content: str | None
    category: str | None


class FilterArguments(TypedDict, total=False):
    """What a memory must be like to be listed. `MemoryStore.recall` explains each."""

    category: str | None
    tags: Names | None
    author: str | None
    source: str | None
    min_confidence: float | None
    min_trust: float | None
    since: date | str | None
    until: date | str | None


class Vote(TypedDict):
    useful: bool
    context: str | None
    query: str | None
    created_at: str | None


class Similar(TypedDict):
    """A memory that another may replace or repeat."""

    id: str
    date: str  # the day on which it was stored
    content: str  # its opening


class Forgotten(TypedDict):
    id: str
    erased: bool
    forgotten: NotRequired[bool]
    versions_erased: NotRequired[int]
    warnings: NotRequired[list[str]]  # where copies of an erased memory may remain

"""The shapes of the dicts that callers give to the store and get from it."""

from collections.abc import Callable, Sequence
from datetime import date
from os import PathLike
from typing import Literal, NotRequired, TypedDict, get_args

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


# What `import_file` takes and gives. Kept apart from the readers, which are slow to load.

Format = Literal[
    "jsonl",
    "json",
    "csv",
    "markdown",
    "sqlite",
    "claude-code",
    "codex",
    "gemini",
    "copilot",
    "opencode",
    "pi",
    "chatgpt",
    "claude-ai",
    "claude-mem",
]
FORMATS: tuple[Format, ...] = get_args(Format)
DATE_ORDERS = ("dmy", "mdy")
# Two keys of `skipped_kinds`, for what the user has asked us not to keep.
PRIVATE_TEXT = "<private> text in turns and notes"
PROJECT_IS_OFF = "turns and notes of projects that are off"


class ImportReport(TypedDict):
    """What became of the input. The six counts after `records` add up to it."""

    records: int
    imported: int
    updated: int  # changed a memory that was already stored
    duplicates: int
    erased: int  # left out because the memory was erased, or erased it here too
    invalid: int
    skipped: int  # not meant to be a memory, such as a title row or a tool's output
    superseded: int  # stored memories whose text has changed in their note
    hidden: int  # stored memories whose text has left their note
    redacted: int  # turns and followed notes from which a credential was removed
    removed: int  # stored memories that were erased, because the other store had erased them
    rivals: int  # corrections that lost to one from the other store; `review` shows them
    problems: list[str]  # the first invalid records, each with its place and cause
    skipped_kinds: dict[str, int]
    ignored_fields: list[str]
    assumed_encodings: dict[str, str]  # by file, for the first files that are not UTF-8
    sources: list[str]  # for `forget_source`, which undoes the import
    unsourced: int  # imported memories that `sources` does not cover
    warnings: list[str]
    dry_run: bool


# Which MCP tools can destroy something. The server says so, and `setup` allows the others.

DESTROYS = {
    "memory_store": False,
    "memory_recall": False,
    "memory_feedback": False,
    "memory_stats": False,
    "memory_get": False,
    "memory_update": True,
    "memory_forget": True,
}
HARMLESS = tuple(name for name, destroys in DESTROYS.items() if not destroys)

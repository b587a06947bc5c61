"""The types of the store's arguments and results, and which MCP tools are destructive.

The importer's types are here and not with its readers, which are slow to load.
"""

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
    """The filters that a recall or a listing takes. `MemoryStore.recall` explains each."""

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
    """An existing memory so like a new one that the new one may correct or duplicate it."""

    id: str
    date: str  # the day on which it was stored
    content: str  # the beginning of its text


class Forgotten(TypedDict):
    id: str
    erased: bool
    forgotten: NotRequired[bool]
    versions_erased: NotRequired[int]
    warnings: NotRequired[list[str]]  # where copies of an erased memory may remain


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
# These two keys of `skipped_kinds` count text that the user has asked us not to store.
PRIVATE_TEXT = "<private> text in turns and notes"
PROJECT_IS_OFF = "turns and notes of projects that are off"


class ImportReport(TypedDict):
    """The counts and messages of an import. The six counts after `records` add up to it."""

    records: int
    imported: int
    updated: int  # changed a memory that was already stored
    duplicates: int  # were already stored
    erased: int  # skipped because the memory was erased, or applied as an erasure here
    invalid: int
    skipped: int  # not meant to be a memory, such as a title row or a tool's output
    superseded: int  # stored passages whose text has changed in their notes file
    hidden: int  # stored passages that are no longer in their notes file
    redacted: int  # turns and followed passages from which a credential was removed
    removed: int  # stored memories that were erased, because the other store had erased them
    rivals: int  # corrections that lost to one from the other store; `review` shows them
    problems: list[str]  # the first invalid records, each with its place and cause
    skipped_kinds: dict[str, int]
    ignored_fields: list[str]  # fields of the input that a memory cannot take
    assumed_encodings: dict[str, str]  # by file, for the first files that are not UTF-8
    sources: list[str]  # for `forget_source`, which undoes the import
    unsourced: int  # imported memories that `sources` does not cover
    warnings: list[str]
    dry_run: bool


# Whether each MCP tool can destroy data. The server reports this to clients, and `setup`
# pre-approves the tools that cannot.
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

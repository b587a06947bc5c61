"""What `import_file` takes and gives. Kept apart from the readers, which are slow to load."""

from typing import Literal, TypedDict, get_args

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

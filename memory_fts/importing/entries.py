"""The kinds of entry that a format's reader yields.

An entry's `where` is a place in the input that a person can look up, such as `line 7`.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..memories.validation import Record as Record

NOTE_ENDINGS = (".md", ".markdown", ".mdc")
TURN_PREFIX = "mem_turn_"  # how the id of a transcript's turn begins
STATUS_TAG = "status:"  # how the tag for a notes file's status begins
# Other tools' types of record, by our category. Any type that is not listed becomes a fact.
_TYPES = {
    "lesson": "lesson learning insight gotcha error bug bugfix discovery feedback mistake failure "
    "exception timeout anti_pattern code_smell recurring_issue",
    "strategy": "strategy decision architecture pattern planning best_practice approach "
    "tool_choice design_pattern",
    "operational": "operational config configuration command workflow procedural_memory project",
    "identity": "identity user",
    "preference": "preference",
}
_CATEGORIES = {theirs: ours for ours, types in _TYPES.items() for theirs in types.split()}


class Found(NamedTuple):
    """A record that should become a memory."""

    where: str
    record: Record


class Foreign(NamedTuple):
    """Another tool's record, converted to our fields."""

    where: str
    record: Record
    key: str = ""  # the name that the tool's links use for this record
    ignored: tuple[str, ...] = ()  # the record's fields that a memory has no place for


class Link(NamedTuple):
    """Another tool's statement that one of its records supersedes another, by their keys."""

    old: str
    new: str
    is_record: bool = True  # False if the link was a field of the old record


class Turn(NamedTuple):
    """One message of a conversation."""

    where: str
    record: Record
    folder: str | None  # where the client was working, which tells the project
    redacted: bool
    replaces: tuple[str, ...]  # the ids of its drafts and copies, which an import may have stored
    remote: str | None = None  # the URL of the folder's repository, for when the folder is gone
    # For a list of edited files: the ids of its prompt. If that was removed, this is not added.
    prompt_ids: tuple[str, ...] = ()


class NoteScope(NamedTuple):
    """What a notes file says about where one of its passages applies."""

    globs: tuple[str, ...] = ()  # of the files that it is about
    folders: tuple[str, ...] = ()  # the working folders of the projects that it is for


class Passage(NamedTuple):
    """A memory from a notes file."""

    line: int
    record: Record
    body: str  # its content without the title, headings and lead-in that were put before it
    scope: NoteScope
    former: str = ""  # the content that releases before 0.4 made of the same lines, if it differs


class Invalid(NamedTuple):
    """A record that cannot be read."""

    where: str
    cause: str


class Skipped(NamedTuple):
    """A record that is not meant to be a memory."""

    kind: str
    retires: tuple[str, ...] = ()  # the ids under which an earlier import may have stored it


class Note(NamedTuple):
    """The present content of a notes file, to be compared with its last import."""

    entries: Iterator[Passage | Skipped]
    ignored: tuple[str, ...]  # properties that only say how to display the file
    redacted: bool = False


class Opened(NamedTuple):
    """Marks the start of a file: the entries that follow come from it."""

    name: str
    in_folder: bool
    assumed_encoding: str | None
    path: Path | None  # None for a pipe


Entry = Found | Foreign | Link | Turn | Note | Invalid | Skipped | Opened


def origin(source_id: str) -> Record:
    """Return the source fields for a record that was read from a file."""
    return {"source_type": "document", "source_id": source_id}


def category_of(kind: object) -> str:
    """Translate the type that another tool or a notes file gives a record into our category."""
    return _CATEGORIES.get(re.sub("[ -]", "_", str(kind).strip().lower()), "fact")

"""What a reader finds in its input. `where` is a place that a person can look up: `line 7`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..memories.validation import Record as Record

NOTE_ENDINGS = (".md", ".markdown", ".mdc")
TURN_PREFIX = "mem_turn_"  # how the id of a transcript's turn begins
STATUS_TAG = "status:"  # how the tag for a note's status begins


class Found(NamedTuple):
    """A record that should become a memory."""

    where: str
    record: Record


class Foreign(NamedTuple):
    """Another tool's record, put in our fields."""

    where: str
    record: Record
    key: str = ""  # what that tool's links call it
    ignored: tuple[str, ...] = ()  # its fields that have no place here


class Link(NamedTuple):
    """Another tool's statement that one of its records supersedes another, by their keys."""

    old: str
    new: str
    is_record: bool = True  # False if it was a field of the old record, not its own record


class Turn(NamedTuple):
    """Something that was said in a conversation."""

    where: str
    record: Record
    folder: str | None  # where the client was working, which tells the project
    redacted: bool
    replaces: tuple[str, ...]  # the ids of its drafts and copies, which an import may have stored
    remote: str | None = None  # the URL of the folder's repository, for when the folder is gone
    needs: tuple[str, ...] = ()  # ids of turns; if the owner removed one, this is not added


class Passage(NamedTuple):
    """A memory from a note."""

    where: str
    record: Record
    body: str  # its content without the title, headings and lead-in that were put before it


class Invalid(NamedTuple):
    where: str
    cause: str


class Skipped(NamedTuple):
    """A record that is not meant to be a memory."""

    kind: str
    retires: tuple[str, ...] = ()  # the ids under which an earlier import may have stored it


class Note(NamedTuple):
    """All that a note now says, to compare with what it said when it was last imported."""

    entries: Iterator[Passage | Skipped]
    ignored: tuple[str, ...]  # properties that only say how to show it
    redacted: bool = False


class Opened(NamedTuple):
    """The entries that follow are from this file."""

    name: str
    in_folder: bool
    assumed_encoding: str | None
    path: Path | None  # None for a pipe


Entry = Found | Foreign | Link | Turn | Note | Invalid | Skipped | Opened


def origin(source_id: str) -> Record:
    return {"source_type": "document", "source_id": source_id}

"""A memory that was imported from a note, and what it passes on to its next version."""

import json
from pathlib import Path
from typing import NamedTuple

from ...memories.validation import Row
from ...model import limits, records
from ...model.classification import CLIPPED_TAG
from ..entries import STATUS_TAG
from .versions import Checked


class Earlier(NamedTuple):
    """The memories that were imported from one file."""

    path: Path
    seqs: str  # as JSON
    claimed_by: str | None = None  # the file's project, if they have none yet
    as_of: str | None = None  # when a colleague imported them


class Amendment(NamedTuple):
    """New fields for a memory whose text is unchanged."""

    id: str
    category: str
    tags: str
    intent: str | None
    created_at: str
    source_id: str | None


class Stored(NamedTuple):
    id: str
    content: str  # squeezed
    category: str
    tags: str | None
    intent: str | None
    created_at: str
    source_id: str
    active: bool
    superseded_by: str | None
    is_retired: bool  # an import hid it, rather than a person or an agent
    expires_at: str | None
    claimed_by: str | None


def without_corrections(stored: list[Stored]) -> list[Stored]:
    """Leaves out corrections made in the store, which name the file but are not from it."""
    corrections = {memory.superseded_by for memory in stored if not memory.is_retired}
    return [memory for memory in stored if memory.id not in corrections]


def standing(memory: Stored) -> tuple[bool, bool]:
    """A sort key: of several memories with the same text, the highest is used."""
    return memory.active, not memory.is_retired


def succeeding(passage: Checked, earlier: list[Stored]) -> Row:
    """It keeps its predecessor's tags, category and expiry, and its age if it says the same."""
    row = passage.row
    if not earlier:
        return row
    first = earlier[0]
    kept = [tag for tag in without_clipped(read_tags(first.tags)) if not tag.startswith(STATUS_TAG)]
    says_the_same = first.active and first.content.endswith(passage.text.body)
    return row._replace(
        category=first.category if row.category == "fact" else row.category,
        tags=records.to_json(union(read_tags(row.tags), kept)),
        expires_at=min((m.expires_at for m in earlier if m.active and m.expires_at), default=None),
        created_at=row.created_at
        or (records.read_time(first.created_at) if says_the_same else None),
    )


def without_clipped(tags: list[str]) -> list[str]:
    """Only the note itself says whether it was saved from the web."""
    return [tag for tag in tags if not tag.startswith(CLIPPED_TAG)]


def intent_parts(intent: str | None) -> list[str]:
    return intent.split(" > ") if intent else []


def read_tags(text: str | None) -> list[str]:
    return [] if text in (None, "[]") else [str(tag) for tag in json.loads(text or "[]")]


def union(first: list[str], second: list[str]) -> list[str]:
    known = {tag.casefold() for tag in first}
    added = [tag for tag in second if tag.casefold() not in known]
    return first + added[: max(limits.LIST - len(first), 0)]

"""A memory that was imported from a note, and what it passes on to its next version."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...memories.validation import Row
from ...model import limits, records
from ...model.classification import CLIPPED_TAG
from ...model.scopes import NOT_STANDING
from ..entries import STATUS_TAG
from ..locations import Location
from .versions import Checked

_SECTION_ENDS = ":：.!?。*_"


class Earlier(NamedTuple):
    """The memories that were imported from one file."""

    location: Location | None  # None if they were imported before locations were stored
    path: Path | None  # their `source_id`, if that names a file of this machine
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
    title: str | None = None  # None leaves it as it is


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
    place: str | None
    path: str | None
    section: str | None
    received: bool
    claimed_by: str | None
    may_be_foreign: bool  # it has no location, and another machine may have imported it

    @property
    def body(self) -> str | None:
        """Its own words, or None if it was imported before sections were stored."""
        if self.section is None:
            return None
        return self.content.removeprefix(records.squeeze(self.section)).lstrip()


class ByBody:
    """Finds memories by their own words, whatever title, headings and lead-in they have."""

    def __init__(self, memories: Iterable[Stored]) -> None:
        self._known: defaultdict[str | None, list[Stored]] = defaultdict(list)
        for memory in memories:
            self._known[memory.body].append(memory)

    def find(self, body: str) -> list[Stored]:
        if not body:
            return []
        endings = tuple(f"{mark} {body}" for mark in _SECTION_ENDS)
        unmarked = (
            m for m in self._known[None] if m.content == body or m.content.endswith(endings)
        )
        return [*self._known.get(body, ()), *unmarked]


def standing(memory: Stored) -> tuple[bool, bool]:
    """A sort key: of several memories with the same text, the highest is used."""
    return memory.active, not memory.is_retired


def succeeding(passage: Checked, earlier: list[Stored]) -> Row:
    """It keeps its predecessor's tags, category and expiry, and its age if it says the same."""
    row = passage.row
    if not earlier:
        return row
    first = earlier[0]
    kept = [tag for tag in lasting_tags(read_tags(first.tags)) if not tag.startswith(STATUS_TAG)]
    says_the_same = first.active and first.content.endswith(passage.text.body)
    return row._replace(
        category=first.category if row.category == "fact" else row.category,
        tags=records.to_json(union(read_tags(row.tags), kept)),
        expires_at=min((m.expires_at for m in earlier if m.active and m.expires_at), default=None),
        created_at=row.created_at
        or (records.read_time(first.created_at) if says_the_same else None),
    )


def lasting_tags(tags: list[str]) -> list[str]:
    """Drop the tags that only the note decides: that it is from the web, or holds no rule."""
    return [tag for tag in tags if not tag.startswith(CLIPPED_TAG) and tag != NOT_STANDING]


def intent_parts(intent: str | None) -> list[str]:
    return intent.split(" > ") if intent else []


def read_tags(text: str | None) -> list[str]:
    return [] if text in (None, "[]") else [str(tag) for tag in json.loads(text or "[]")]


def union(first: list[str], second: list[str]) -> list[str]:
    known = {tag.casefold() for tag in first}
    added = [tag for tag in second if tag.casefold() not in known]
    return first + added[: max(limits.LIST - len(first), 0)]

"""The passages that earlier imports stored, and what a new import must respect or change.

This covers what a passage passes on to its next version, which passages were erased, and changes to
a passage's scope.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ...admin.erasure import digest
from ...core import limits, records, scopes
from ...core.classification import CLIPPED_TAG
from ...core.records import squeeze
from ...core.scopes import NOT_STANDING
from ...memories.validation import Row
from ...storage.database import Database
from ...storage.sqlfiles import sql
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
        """The text without title, headings and lead-in. None if its section was not stored."""
        if self.section is None:
            return None
        return self.content.removeprefix(records.squeeze(self.section)).lstrip()


class ByBody:
    """Finds memories by their body, whatever title, headings and lead-in they have."""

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


def reuse_order(memory: Stored) -> tuple[bool, bool]:
    """Rank memories with the same text: current, then forgotten, then hidden by an import."""
    return memory.active, not memory.is_retired


def next_version(passage: Checked, earlier: list[Stored]) -> Row:
    """Build the row for a passage's new version, which inherits tags, category and expiry.

    It also inherits the creation time, if only its title, headings or lead-in have changed.
    """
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
    """Return the tags that a passage keeps when its file is imported again.

    The tags for "clipped from the web" and "not a rule" are left out, as the file sets them anew.
    """
    return [tag for tag in tags if not tag.startswith(CLIPPED_TAG) and tag != NOT_STANDING]


def intent_parts(intent: str | None) -> list[str]:
    return intent.split(" > ") if intent else []


def read_tags(text: str | None) -> list[str]:
    return [] if text in (None, "[]") else [str(tag) for tag in json.loads(text or "[]")]


def union(first: list[str], second: list[str]) -> list[str]:
    known = {tag.casefold() for tag in first}
    added = [tag for tag in second if tag.casefold() not in known]
    return first + added[: max(limits.LIST - len(first), 0)]


class Erased:
    """Recognises a passage that was erased, even while its file had other headings."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @cached_property
    def digests(self) -> set[tuple[object, ...]]:
        """The hash and the project of each erased text."""
        with self._database.read() as connection:
            return set(connection.execute(sql("transfer.erased_texts")))

    def holds(self, text: str, project: str | None) -> bool:
        return not self.digests.isdisjoint(product([digest(text)], ("", project)))

    def without(self, passages: list[Checked], sections: set[str]) -> list[Checked]:
        """Return the passages, except those that were erased in an earlier form.

        That form had another of the `sections` as its heading, or joined all passages in one
        memory. A passage that was erased with its present text is left for `Duplicates`.
        """
        project, first = passages[0].row.project, passages[0].text
        # Before format 3, entries between lines of § were stored as one memory.
        entries = first.section + " § ".join(passage.text.body for passage in passages)
        if len(passages) > 1 and self.holds(entries, project):
            return []
        return [
            passage
            for passage in passages
            if not any(
                old != passage.text.whole and self.holds(old, project)
                for old in (squeeze(f"{section} {passage.text.body}") for section in sections)
            )
        ]


class Rescoping(NamedTuple):
    """A new scope for a memory, or for its new version. A field that is None stays as it is."""

    id: str
    files: str | None
    file_marks: str | None
    may_be_rule: bool | None


def rescoping(memory: Stored, row: Row, marked: dict[str, tuple[str, str]]) -> Rescoping | None:
    """Return the change to a memory's file scope, or to whether it may be a rule. None if none.

    `row` is the passage as it is now. `marked` maps ids to the stored `files` and `file_marks`.
    """
    files, marks = marked.get(memory.id, ("[]", "[]"))
    is_declared = any(scopes.DECLARED in records.read_list(m) for m in (marks, row.file_marks))
    is_moved = is_declared and (files, marks) != (row.files, row.file_marks)
    could_be_rule, may_be_rule = (
        NOT_STANDING not in read_tags(tags) for tags in (memory.tags, row.tags)
    )
    if not memory.active or (could_be_rule == may_be_rule and not is_moved):
        return None
    new_files, new_marks = (row.files, row.file_marks) if is_moved else (None, None)
    return Rescoping(
        memory.id, new_files, new_marks, None if could_be_rule == may_be_rule else may_be_rule
    )


def marked(database: Database, memories: list[Stored]) -> dict[str, tuple[str, str]]:
    """Read the `files` and `file_marks` of those memories that have any."""
    if not memories:
        return {}
    ids = {"ids": records.to_json([memory.id for memory in memories])}
    with database.read() as connection:
        rows = connection.execute(sql("files.marked"), ids).fetchall()
    return {
        str(name): (records.decode(files), records.decode(marks)) for name, files, marks in rows
    }


def write(database: Database, changes: list[Rescoping], now: str) -> None:
    if changes:
        with database.write() as connection:
            rows = [change._asdict() | {"now": now} for change in changes]
            connection.executemany(sql("files.rescope"), rows)
            connection.executemany(sql("files.set_standing"), rows)

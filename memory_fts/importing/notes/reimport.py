"""Compares a note with what was imported from it before, so that the store follows the file.

What someone forgot or corrected in the store stays as they left it.
"""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ...memories.validation import Row
from ...model import limits, records
from ...storage.database import Database
from ...storage.sqlfiles import sql
from ..duplicates import Pending
from ..entries import NOTE_ENDINGS, STATUS_TAG
from . import versions
from .erased import Erased
from .versions import Text


class Checked(NamedTuple):
    row: Row
    text: Text


class Earlier(NamedTuple):
    """The memories that were imported from one file."""

    path: Path
    seqs: str  # as JSON
    claimed_by: str | None = None  # the file's project, if they have none yet


class Amendment(NamedTuple):
    """New fields for a memory whose text is unchanged."""

    id: str
    category: str
    tags: str
    intent: str | None
    created_at: str
    source_id: str | None


@dataclass
class Changes:
    """What an import of notes does to the memories that are already stored."""

    unchanged: int = 0
    amendments: list[Amendment] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    leaving: set[str] = field(default_factory=set)  # removed, or about to be superseded
    adopted: set[str] = field(default_factory=set)  # taken over from a note that is gone
    claimed: dict[str, str] = field(default_factory=dict)  # ids without a project, and their new


class _Stored(NamedTuple):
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
    claimed_by: str | None


class Notes:
    """The notes of one project."""

    def __init__(
        self,
        database: Database,
        earlier: Callable[[], list[Earlier]],
        folder: Path | None,
        changes: Changes,
    ) -> None:
        """`folder` is given when a whole one is imported, whose deleted notes are removals."""
        self.changes = changes
        self._database = database
        self._earlier = earlier
        self._erased = Erased(database)
        self._folder = folder and folder.resolve()

    def compare(
        self, path: str | None, passages: list[Checked], is_whole: bool
    ) -> Iterator[Pending]:
        """The passages that are not stored yet. Unless `is_whole`, some could not be read."""
        if path is None:
            yield from (Pending(passage.row) for passage in passages)
            return
        stored = self._stored(Path(os.path.realpath(path)))
        self._claim(stored)
        stored = _without_corrections(stored)
        by_text = {memory.content: memory for memory in sorted(stored, key=_standing)}
        kept, fresh = set(), []
        for passage in passages:
            same = by_text.get(passage.text.whole)
            if not same or same.is_retired:
                same = self._adopt(passage.text.whole)
            if not same:
                fresh.append(passage)
            elif same.id in kept:
                self.changes.unchanged += 1
            else:
                kept.add(same.id)
                self._keep(same, passage.row)
        if not stored and not self._gone:  # a first import, with nothing to pair
            yield from (Pending(passage.row) for passage in fresh)
            return
        if fresh and self._erased.digests:
            neighbours = chain(stored, *map(self._stored, self._gone))
            headings = versions.headings(
                (m.content for m in neighbours), (p.text for p in passages)
            )
            new = [p for p in fresh if not self._erased.under(headings, p.text, p.row.project)]
            self.changes.unchanged += len(fresh) - len(new)
            fresh = new
        left = [memory for memory in stored if memory.id not in kept and not memory.is_retired]
        for passage, earlier in self._paired(fresh, left):
            removed = by_text.get(passage.text.whole)  # text that was deleted and is back
            if removed and not removed.superseded_by:
                earlier.append(removed)
            self.changes.leaving.update(memory.id for memory in earlier)
            replaces = tuple(memory.id for memory in earlier)
            yield Pending(_succeeding(passage, earlier), replaces=replaces)
        if is_whole:
            self._remove(left)

    def finish(self) -> None:
        for path in self._gone:
            if self._folder and path.is_relative_to(self._folder):
                stored = _without_corrections(self._stored(path))
                self._remove([memory for memory in stored if memory.id not in self.changes.adopted])

    def _claim(self, memories: list[_Stored]) -> None:
        self.changes.claimed |= {m.id: m.claimed_by for m in memories if m.claimed_by}

    def _remove(self, memories: list[_Stored]) -> None:
        ids = [m.id for m in memories if m.active and m.id not in self.changes.leaving]
        self.changes.removed += ids
        self.changes.leaving.update(ids)

    def _paired(
        self, fresh: list[Checked], left: list[_Stored]
    ) -> Iterator[tuple[Checked, list[_Stored]]]:
        """Each new passage with the memories that it replaces."""
        by_body: defaultdict[str, list[_Stored]] = defaultdict(list)
        wanted = {passage.text.body for passage in fresh}
        for memory in reversed(left):
            for body in wanted.intersection(versions.bodies(memory.content)) - {""}:
                by_body[body].append(memory)
        earlier: defaultdict[int, list[_Stored]] = defaultdict(list)
        used: set[str] = set()
        for place, passage in enumerate(fresh):  # only its title, heading or lead-in is new
            candidates = by_body.get(passage.text.body, [])
            while candidates and candidates[-1].id in used:
                candidates.pop()
            if same := candidates.pop() if candidates else self._adopt(passage.text.body, True):
                earlier[place].append(same)
                used.add(same.id)
        old = [memory for memory in left if memory.active and memory.id not in used]
        texts = [passage.text for passage in fresh]
        for place, other in versions.successors(
            [m.content for m in old], texts, {*earlier}
        ).items():
            earlier[other].append(old[place])
        for place, passage in enumerate(fresh):
            if all(memory.active for memory in earlier.get(place, ())):
                yield passage, earlier.pop(place, [])
            else:
                self.changes.unchanged += 1

    def _keep(self, memory: _Stored, row: Row) -> None:
        """Tags and intent are only added to, since someone may have added to them too."""
        same = (row.tags, row.intent, row.category) == (memory.tags, memory.intent, memory.category)
        if (
            same
            and row.created_at in (None, memory.created_at)
            and memory.id not in self.changes.adopted
        ):
            self.changes.unchanged += 1
            return
        names = [text for intent in (memory.intent, row.intent) for text in _parts(intent)]
        own_tags = _tags(memory.tags)
        tags = _union(own_tags, _tags(row.tags))
        before = Amendment(
            memory.id, memory.category, records.to_json(own_tags), memory.intent,
            memory.created_at, memory.source_id,
        )  # fmt: skip
        is_named = set(_parts(row.intent)) <= set(_parts(memory.intent))
        after = before._replace(
            category=row.category if memory.category == "fact" else memory.category,
            tags=records.to_json(tags),
            intent=memory.intent if is_named else " > ".join(dict.fromkeys(names))[: limits.NOTE],
            created_at=row.created_at or memory.created_at,
            source_id=row.source_id if memory.id in self.changes.adopted else memory.source_id,
        )
        if memory.active and after != before:
            self.changes.amendments.append(after)
        else:
            self.changes.unchanged += 1

    def _adopt(self, text: str, is_body: bool = False) -> _Stored | None:
        """The memory with this text from a note that is gone: it was moved or renamed."""
        memory = self._orphans.get((text, is_body))
        if not memory or memory.id in self.changes.adopted:
            return None
        self.changes.adopted.add(memory.id)
        self._claim([memory])
        return memory

    @cached_property
    def _orphans(self) -> dict[tuple[str, bool], _Stored]:
        found = {}
        for path in self._gone:
            is_ours = self._folder and path.is_relative_to(self._folder)
            for memory in sorted(_without_corrections(self._stored(path)), key=_standing):
                # A forgotten one too, or renaming its note would bring it back.
                if memory.active or (is_ours and not memory.is_retired):
                    found[memory.content, False] = memory
                    for body in versions.bodies(memory.content) if is_ours else ():
                        found[body, True] = memory
        return found

    @cached_property
    def _gone(self) -> list[Path]:
        notes = (path for path in self._files if path.suffix.lower() in NOTE_ENDINGS)
        return [path for path in notes if not os.path.exists(path)]  # noqa: PTH110 (never raises)

    @cached_property
    def _files(self) -> dict[Path, list[Earlier]]:
        """One file can be named in several ways."""
        files = defaultdict(list)
        for earlier in self._earlier():
            files[Path(os.path.realpath(earlier.path))].append(earlier)
        return dict(files)

    def _stored(self, path: Path) -> list[_Stored]:
        found = []
        decode = lru_cache(maxsize=100, typed=True)(records.decode)  # rows share what they repeat
        for _, seqs, claimed_by in self._files.get(path, ()):
            with self._database.read() as connection:
                for row in connection.execute(sql("transfer.from_note"), {"seqs": seqs}):
                    memory = _Stored._make((*map(decode, row), claimed_by))
                    found.append(memory._replace(content=records.squeeze(memory.content)))
        return found


def _without_corrections(stored: list[_Stored]) -> list[_Stored]:
    """Leaves out corrections made in the store, which name the file but are not from it."""
    corrections = {memory.superseded_by for memory in stored if not memory.is_retired}
    return [memory for memory in stored if memory.id not in corrections]


def _standing(memory: _Stored) -> tuple[bool, bool]:
    """A sort key: of several memories with the same text, the highest is used."""
    return memory.active, not memory.is_retired


def _succeeding(passage: Checked, earlier: list[_Stored]) -> Row:
    """It keeps its predecessor's tags and category, and its age if it says the same."""
    row = passage.row
    if not earlier:
        return row
    first = earlier[0]
    kept = [tag for tag in _tags(first.tags) if not tag.startswith(STATUS_TAG)]
    says_the_same = first.active and first.content.endswith(passage.text.body)
    return row._replace(
        category=first.category if row.category == "fact" else row.category,
        tags=records.to_json(_union(_tags(row.tags), kept)),
        created_at=row.created_at
        or (records.read_time(first.created_at) if says_the_same else None),
    )


def _parts(intent: str | None) -> list[str]:
    return intent.split(" > ") if intent else []


def _tags(text: str | None) -> list[str]:
    return [] if text in (None, "[]") else [str(tag) for tag in json.loads(text or "[]")]


def _union(first: list[str], second: list[str]) -> list[str]:
    known = {tag.casefold() for tag in first}
    added = [tag for tag in second if tag.casefold() not in known]
    return first + added[: max(limits.LIST - len(first), 0)]

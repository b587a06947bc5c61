"""Compares a notes file with its earlier import, so that the store follows the file.

What someone forgot or corrected in the store stays as they left it. A notes file belongs to its
machine or repository, and only an import there can change its passages.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from ...core import limits, records, times
from ...memories.validation import Row
from ...projects import repositories
from ...storage.database import Database
from ...storage.sqlfiles import sql
from ..duplicates import Pending
from ..entries import NOTE_ENDINGS
from ..locations import Location, Locations
from . import stored_passages, versions
from .stored_passages import (
    Amendment,
    ByBody,
    Earlier,
    Erased,
    Stored,
    intent_parts,
    lasting_tags,
    next_version,
    read_tags,
    reuse_order,
    union,
)
from .versions import Checked

_exists = os.path.exists  # unlike Path.exists, it never raises


@dataclass
class Changes:
    """What an import of notes files does to the memories that are already stored."""

    unchanged: int = 0
    amendments: list[Amendment] = field(default_factory=list)
    rescopings: list[stored_passages.Rescoping] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    leaving: set[str] = field(default_factory=set)  # removed, or about to be superseded
    adopted: set[str] = field(default_factory=set)  # taken over from a file that is gone
    claimed: dict[str, str] = field(default_factory=dict)  # the new project, by the memory's id
    located: dict[str, tuple[str | None, ...]] = field(default_factory=dict)  # new source_ columns


class Notes:
    """Compares the notes files of one project with their stored passages."""

    def __init__(
        self,
        database: Database,
        earlier: Callable[[], list[Earlier]],
        folder: Path | None,
        changes: Changes,
        locations: Locations,
    ) -> None:
        """Prepare to compare one project's notes files with their earlier imports.

        `folder` is given if a whole folder is imported, so that deleted files are noticed.
        """
        self.changes = changes
        self._database = database
        self._earlier = earlier
        self._locations = locations
        self._erased = Erased(database)
        self._folder = folder and folder.resolve()

    def compare(
        self, path: Path | None, passages: list[Checked], is_whole: bool
    ) -> Iterator[Pending]:
        """Yield a file's passages that are not stored yet, and record other changes in `changes`.

        `is_whole` is False if some of the file's passages could not be read.
        """
        if path is None:
            yield from (Pending(passage.row) for passage in passages)
            return
        stored = self._stored_from(Path(os.path.realpath(path)))
        self._claim(stored)
        by_text = {memory.content: memory for memory in sorted(stored, key=reuse_order)}
        marked = stored_passages.marked(self._database, stored)
        kept, fresh = set(), []
        for passage in passages:
            same = by_text.get(passage.text.whole)
            if not same or same.is_retired:
                same = self._adopt(self._orphans_by_text.get(passage.text.whole, []))
            if not same:
                fresh.append(passage)
            elif same.id in kept:
                self.changes.unchanged += 1
            else:
                kept.add(same.id)
                if same.id in self.changes.adopted:
                    marked |= stored_passages.marked(self._database, [same])
                self._keep(same, passage.row, self._rescope(same, passage.row, marked))
        if fresh and self._erased.digests:
            sections = _sections([*stored, *self._orphans], passages)
            if not any(memory.section is not None for memory in stored):
                sections.add(f"{path.stem}:")  # the file's name was the title if none was read
            new = self._erased.without(fresh, sections)
            self.changes.unchanged += len(fresh) - len(new)
            fresh = new
        if not stored and not self._orphans:  # a first import, with nothing to pair
            yield from (Pending(passage.row) for passage in fresh)
            return
        left = [memory for memory in stored if memory.id not in kept and not memory.is_retired]
        fresh, left = self._without_regrouped(fresh, left)
        left = [memory for memory in left if not (memory.active and memory.may_be_foreign)]
        for passage, earlier in self._paired(fresh, left):
            removed = by_text.get(passage.text.whole)  # text that was deleted and is back
            if removed and not removed.superseded_by:
                earlier.append(removed)
            for memory in earlier:
                self._rescope(memory, passage.row, marked)
            self.changes.leaving.update(memory.id for memory in earlier)
            replaces = tuple(memory.id for memory in earlier)
            yield Pending(next_version(passage, earlier), replaces=replaces)
        if is_whole:
            self._remove(left)

    def finish(self) -> None:
        """Hide the passages of the files that were deleted from the imported folder."""
        for path, stored in self._gone():
            if self._is_in_folder(path):
                self._remove([memory for memory in stored if memory.id not in self.changes.adopted])

    def _is_in_folder(self, path: Path) -> bool:
        return bool(self._folder and path.is_relative_to(self._folder))

    def _stored_from(self, path: Path) -> list[Stored]:
        self._locations.enter(path.parent)
        present, *others = self._locations.all_of(path)
        stored = self._stored(present, path)
        for location in others:
            # A file that git now ignores takes over only what was read from that very file.
            stored += (
                memory
                for memory in self._stored(location, path)
                if present.place.startswith(records.REPOSITORY) or _is_from(memory, path)
            )
        return stored

    def _without_regrouped(
        self, fresh: list[Checked], left: list[Stored]
    ) -> tuple[list[Checked], list[Stored]]:
        """Drop the new passages that would bring back forgotten or erased text.

        An earlier release may have stored a passage's paragraphs as separate memories. If one of
        them was forgotten or erased, the passage is dropped and the others stay as they are.
        Returns `fresh` without those passages, and `left` without the memories that stay.
        """
        old = [memory for memory in left if memory.section is None]
        if not (old and (self._erased.digests or not all(memory.active for memory in old))):
            return fresh, left
        new = []
        staying: set[str] = set()
        for passage in fresh:
            text = passage.text
            paragraphs = passage.row.content.removeprefix(passage.row.source_section).split("\n\n")
            cuts = {records.squeeze(f"{text.section} {paragraph}") for paragraph in paragraphs}
            cuts -= {text.whole}
            parts = [memory for memory in old if memory.content in cuts]
            if (
                not all(memory.active for memory in parts)
                or any(self._erased.holds(cut, passage.row.project) for cut in cuts)
                or any(not m.active and " § " in m.content and text.body in m.content for m in old)
            ):
                staying.update(memory.id for memory in parts)
                self.changes.unchanged += 1
            else:
                new.append(passage)
        return new, [memory for memory in left if memory.id not in staying]

    def _claim(self, memories: list[Stored]) -> None:
        self.changes.claimed |= {m.id: m.claimed_by for m in memories if m.claimed_by}

    def _remove(self, memories: list[Stored]) -> None:
        ids = [m.id for m in memories if m.active and m.id not in self.changes.leaving]
        self.changes.removed += ids
        self.changes.leaving.update(ids)

    def _paired(
        self, fresh: list[Checked], left: list[Stored]
    ) -> Iterator[tuple[Checked, list[Stored]]]:
        """Yield each new passage with the memories that it replaces."""
        by_body = ByBody(left)
        earlier: defaultdict[int, list[Stored]] = defaultdict(list)
        used: set[str] = set()
        for place, passage in enumerate(fresh):  # only its title, heading or lead-in is new
            body = passage.text.body
            same = next((memory for memory in by_body.find(body) if memory.id not in used), None)
            if same := same or self._adopt(self._orphans_by_body.find(body)):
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

    def _rescope(self, memory: Stored, row: Row, marked: dict[str, tuple[str, str]]) -> bool:
        if change := stored_passages.rescoping(memory, row, marked):
            self.changes.rescopings.append(change)
        return bool(change)

    def _keep(self, memory: Stored, row: Row, is_rescoped: bool) -> None:
        """Update the fields of a memory whose text is unchanged.

        Its tags and intent are extended and not replaced, since someone may have added to them.
        """
        location = (row.source_place, row.source_path, row.source_section)
        if location != (memory.place, memory.path, memory.section) and not memory.received:
            self.changes.located[memory.id] = (*location, row.title)
        is_moved = memory.id in self.changes.adopted or (
            memory.source_id != row.source_id
            and not (memory.received or _exists(memory.source_id or ""))
        )
        same = (row.tags, row.intent, row.category) == (memory.tags, memory.intent, memory.category)
        if same and row.created_at in (None, memory.created_at) and not (is_moved or is_rescoped):
            self.changes.unchanged += 1
            return
        names = [text for intent in (memory.intent, row.intent) for text in intent_parts(intent)]
        own_tags = read_tags(memory.tags)
        tags = union(lasting_tags(own_tags), read_tags(row.tags))
        before = Amendment(
            memory.id, memory.category, records.to_json(own_tags), memory.intent,
            memory.created_at, memory.source_id,
        )  # fmt: skip
        is_named = set(intent_parts(row.intent)) <= set(intent_parts(memory.intent))
        after = before._replace(
            category=row.category if memory.category == "fact" else memory.category,
            tags=records.to_json(tags),
            intent=memory.intent if is_named else " > ".join(dict.fromkeys(names))[: limits.NOTE],
            created_at=row.created_at or memory.created_at,
            title=None if is_named else row.title,
            source_id=row.source_id if is_moved else memory.source_id,
        )
        if memory.active and (after != before or is_rescoped):
            self.changes.amendments.append(after)
        else:
            self.changes.unchanged += 1

    def _adopt(self, orphans: list[Stored]) -> Stored | None:
        """Assign one of `orphans` to the present file and return it, or None if none is free.

        Orphans are memories whose notes file is gone, as happens when it is moved or renamed.
        """
        free = [memory for memory in orphans if memory.id not in self.changes.adopted]
        if memory := max(free, key=reuse_order, default=None):
            self.changes.adopted.add(memory.id)
            self._claim([memory])
        return memory

    @cached_property
    def _gone_at_first(self) -> list[tuple[bool, Stored]]:
        return [(self._is_in_folder(path), m) for path, stored in self._gone() for m in stored]

    @cached_property
    def _orphans(self) -> list[Stored]:
        return [memory for _, memory in self._gone_at_first]

    @cached_property
    def _orphans_by_text(self) -> dict[str, list[Stored]]:
        found = defaultdict(list)
        for is_in_folder, memory in self._gone_at_first:
            # A forgotten passage counts too, or renaming its file would bring it back.
            if memory.active or (is_in_folder and not memory.is_retired):
                found[memory.content].append(memory)
        return found

    @cached_property
    def _orphans_by_body(self) -> ByBody:
        return ByBody(m for is_inside, m in self._gone_at_first if is_inside and not m.is_retired)

    def _gone(self) -> Iterator[tuple[Path, list[Stored]]]:
        """Yield each notes file that this machine or checkout no longer has, with its memories."""
        for location in self._files:
            path = self._locations.file_at(location)
            if not path or path.suffix.lower() not in NOTE_ENDINGS or _exists(path):
                continue
            stored = [
                m for m in self._stored(location, path) if not (m.active and m.may_be_foreign)
            ]
            if location.place.startswith(records.REPOSITORY) and not repositories.last_edited(path):
                # Git has never seen the file here, so it may be new in another checkout.
                is_certain = path == self._folder or not self._locations.unplaced_may_be_foreign
                stored = [memory for memory in stored if is_certain and _is_from(memory, path)]
            yield path, stored

    @cached_property
    def _files(self) -> dict[Location, list[Earlier]]:
        files = defaultdict(list)
        for earlier in self._earlier():
            files[earlier.location or self._locations.of(earlier.path)].append(earlier)
        return dict(files)

    def _stored(self, location: Location, path: Path) -> list[Stored]:
        found = []
        # Caching lets the rows share one string for each repeated value.
        decode = lru_cache(maxsize=100, typed=True)(records.decode)
        is_unsure = (
            self._locations.unplaced_may_be_foreign and location.place == self._locations.machine
        )
        for earlier in self._files.get(location, ()):
            # A checkout that is behind a colleague's must not undo what they imported.
            if earlier.as_of and times.to_text(repositories.last_edited(path)) <= earlier.as_of:
                continue
            may_be_foreign = is_unsure and not (earlier.location or earlier.as_of)
            with self._database.read() as connection:
                for row in connection.execute(sql("transfer.from_note"), {"seqs": earlier.seqs}):
                    memory = Stored._make((*map(decode, row), earlier.claimed_by, may_be_foreign))
                    found.append(memory._replace(content=records.squeeze(memory.content)))
        return found


def _is_from(memory: Stored, path: Path) -> bool:
    return not memory.received and Path(os.path.realpath(memory.source_id or "")) == path


def _sections(stored: list[Stored], passages: list[Checked]) -> set[str]:
    """Collect the sections under which the file's passages were stored."""
    unmarked = ByBody(memory for memory in stored if memory.section is None)
    bodies = (passage.text.body for passage in passages)
    found = {m.content.removesuffix(body) for body in bodies for m in unmarked.find(body)}
    return found | {memory.section for memory in stored if memory.section is not None}

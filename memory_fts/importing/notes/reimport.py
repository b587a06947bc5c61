"""Compares a note with what was imported from it before, so that the store follows the file.

What someone forgot or corrected in the store stays as they left it.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

from ...memories.validation import Row
from ...model import limits, records, times
from ...projects import repositories
from ...storage.database import Database
from ...storage.sqlfiles import sql
from ..duplicates import Pending
from ..entries import NOTE_ENDINGS
from . import recut, versions
from .erased import Erased
from .moves import Moves
from .stored import (
    Amendment,
    Earlier,
    Stored,
    intent_parts,
    read_tags,
    standing,
    succeeding,
    union,
    without_clipped,
    without_corrections,
)
from .versions import Checked


@dataclass
class Changes:
    """What an import of notes does to the memories that are already stored."""

    unchanged: int = 0
    amendments: list[Amendment] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    leaving: set[str] = field(default_factory=set)  # removed, or about to be superseded
    adopted: set[str] = field(default_factory=set)  # taken over from a note that is gone
    claimed: dict[str, str] = field(default_factory=dict)  # ids without a project, and their new


class Notes:
    """The notes of one project."""

    def __init__(
        self,
        database: Database,
        earlier: Callable[[], list[Earlier]],
        folder: Path | None,
        changes: Changes,
        project_of: Callable[[Path], str | None],
    ) -> None:
        """`folder` is given when a whole one is imported, whose deleted notes are removals."""
        self.changes = changes
        self._database = database
        self._earlier = earlier
        self._project_of = project_of
        self._erased = Erased(database)
        self._folder = folder and folder.resolve()

    def compare(
        self, path: str | None, passages: list[Checked], is_whole: bool, former: Iterable[Checked]
    ) -> Iterator[Pending]:
        """The passages that are not stored yet. Unless `is_whole`, some could not be read."""
        if path is None:
            yield from (Pending(passage.row) for passage in passages)
            return
        stored = self._stored_anywhere(Path(os.path.realpath(path)), passages)
        self._claim(stored)
        stored = without_corrections(stored)
        by_text = {memory.content: memory for memory in sorted(stored, key=standing)}
        if former := list(former) if stored or self._erased.digests else []:
            gone = {text for text, m in by_text.items() if not (m.active or m.is_retired)}
            gone |= {
                p.text.whole for p in former if self._erased.holds(p.text.whole, p.row.project)
            }
            count, passages = len(passages), list(recut.without(passages, former, gone))
            self.changes.unchanged += count - len(passages)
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
            yield Pending(succeeding(passage, earlier), replaces=replaces)
        if is_whole:
            self._remove(left)

    def finish(self) -> None:
        for path in self._gone:
            now_at = self._moves.now_at(path)
            if self._folder and now_at.is_relative_to(self._folder) and not now_at.exists():
                stored = without_corrections(self._stored(path))
                self._remove([memory for memory in stored if memory.id not in self.changes.adopted])

    def _stored_anywhere(self, path: Path, passages: list[Checked]) -> list[Stored]:
        def is_ours(other: Path) -> bool:
            """Several repositories may share a named project, so then some text must be shared."""
            if passages and passages[0].row.project == self._project_of(path.parent):
                return True
            return bool({p.text.whole for p in passages} & {m.content for m in self._stored(other)})

        stored = []
        for other in self._moves.earlier(path, is_ours):
            stored += (moved := self._stored(other))
            if other in self._gone:
                self.changes.adopted.update(memory.id for memory in moved)
        return stored + self._stored(path)

    @cached_property
    def _moves(self) -> Moves:
        return Moves(self._files, self._folder, self._project_of)

    def _claim(self, memories: list[Stored]) -> None:
        self.changes.claimed |= {m.id: m.claimed_by for m in memories if m.claimed_by}

    def _remove(self, memories: list[Stored]) -> None:
        ids = [m.id for m in memories if m.active and m.id not in self.changes.leaving]
        self.changes.removed += ids
        self.changes.leaving.update(ids)

    def _paired(
        self, fresh: list[Checked], left: list[Stored]
    ) -> Iterator[tuple[Checked, list[Stored]]]:
        """Each new passage with the memories that it replaces."""
        by_body: defaultdict[str, list[Stored]] = defaultdict(list)
        wanted = {passage.text.body for passage in fresh}
        for memory in reversed(left):
            for body in wanted.intersection(versions.bodies(memory.content)) - {""}:
                by_body[body].append(memory)
        earlier: defaultdict[int, list[Stored]] = defaultdict(list)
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

    def _keep(self, memory: Stored, row: Row) -> None:
        """Tags and intent are only added to, since someone may have added to them too."""
        same = (row.tags, row.intent, row.category) == (memory.tags, memory.intent, memory.category)
        if (
            same
            and row.created_at in (None, memory.created_at)
            and memory.id not in self.changes.adopted
        ):
            self.changes.unchanged += 1
            return
        names = [text for intent in (memory.intent, row.intent) for text in intent_parts(intent)]
        own_tags = read_tags(memory.tags)
        tags = union(without_clipped(own_tags), read_tags(row.tags))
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
            source_id=row.source_id if memory.id in self.changes.adopted else memory.source_id,
        )
        if memory.active and after != before:
            self.changes.amendments.append(after)
        else:
            self.changes.unchanged += 1

    def _adopt(self, text: str, is_body: bool = False) -> Stored | None:
        """The memory with this text from a note that is gone: it was moved or renamed."""
        memory = self._orphans.get((text, is_body))
        if not memory or memory.id in self.changes.adopted:
            return None
        self.changes.adopted.add(memory.id)
        self._claim([memory])
        return memory

    @cached_property
    def _orphans(self) -> dict[tuple[str, bool], Stored]:
        found = {}
        for path in self._gone:
            is_ours = self._folder and path.is_relative_to(self._folder)
            for memory in sorted(without_corrections(self._stored(path)), key=standing):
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

    def _stored(self, path: Path) -> list[Stored]:
        found = []
        decode = lru_cache(maxsize=100, typed=True)(records.decode)  # rows share what they repeat
        for _, seqs, claimed_by, as_of in self._files.get(path, ()):
            # A checkout that is behind a colleague's must not undo what they imported.
            if as_of and times.to_text(repositories.last_edited(path)) <= as_of:
                continue
            with self._database.read() as connection:
                for row in connection.execute(sql("transfer.from_note"), {"seqs": seqs}):
                    memory = Stored._make((*map(decode, row), claimed_by))
                    found.append(memory._replace(content=records.squeeze(memory.content)))
        return found

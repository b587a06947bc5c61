"""Merges what other stores wrote into this one, in short transactions.

Every step may be repeated, so an interrupted merge is finished by running it again.
"""

import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import apsw

from ...admin import erasure
from ...core.records import to_json
from ...memories import ownership
from ...memories.ownership import Owner
from ...memories.validation import Rules
from ...storage.connections import connect, text_hash, transaction
from ...storage.database import Database
from ...storage.sqlfiles import sql
from . import erasures, field_merge, rivals, stored_copies
from .erasures import Origin
from .exchange import UNIQUE_ID_LENGTH, Copy, Item, Past, Tombstone, check

__all__ = ["Item", "Merged", "check", "merge"]

_TRANSACTION_SECONDS = 0.7  # longer ones are faster, but keep other writers waiting
_NO_PAST = Past()


@dataclass
class Merged:
    """The counts of a merge. The first five add up to the number of lines."""

    imported: int = 0
    updated: int = 0
    duplicates: int = 0
    # Lines of memories that were erased, and lines of tombstones that erased something.
    erased: int = 0
    outside: int = 0  # lines that belong to another project
    removed: int = 0  # memories of this store that were erased now
    rivals: int = 0  # corrections that lost to another
    authors: Counter[str | None] = field(default_factory=Counter)  # the imported memories by author
    moved: set[str] = field(default_factory=set)  # the ids that this store has in another project
    warnings: list[str] = field(default_factory=list)
    tombstones: int = 0  # all tombstones that were read, new or not
    unlearned: int = 0  # memories of this store that lost learned words
    # Tombstones that did not come from the owner of their memory.
    refused: list[Tombstone] = field(default_factory=list)


class _Context(NamedTuple):
    now: str
    project: str | None
    origin: Origin
    owner: Owner


def merge(
    database: Database,
    batches: Iterator[list[Item]],
    rules: Rules,
    dry_run: bool,
    project: str | None = None,
    origin: Origin = Origin.EXPORT,
    merged: Merged | None = None,
) -> Merged:
    """Merge the batches into the store, and add the counts to `merged`.

    With `project`, nothing outside that project comes in or is changed.
    """
    merged = merged or Merged()
    with database.read() as connection:
        context = _Context(rules.now, project, origin, ownership.of_store(connection, rules.author))
    if dry_run:
        with closing(connect("", create=True)) as private:
            with (
                database.long_read(snapshot=False) as source,
                private.backup("main", source, "main") as copying,
            ):
                copying.step(-1)
            _merge(partial(_writing, private), lambda: None, batches, context, merged)
        return merged
    if erased := _merge(database.write, database.let_others_write, batches, context, merged):
        merged.warnings += erasure.erase_exactly(
            database, erased, project, context.owner, context.now
        )
    elif merged.tombstones and merged.unlearned:
        # A correction made elsewhere can bring back the words of a version that was erased here.
        # The other store takes them off again when it hears of the erasure.
        merged.warnings += erasure.clear_remnants(database)
    return merged


@contextmanager
def _writing(connection: apsw.Connection) -> Iterator[apsw.Connection]:
    with transaction(connection):
        yield connection


def _merge(
    write: Callable[[], AbstractContextManager[apsw.Connection]],
    pause: Callable[[], None],
    batches: Iterator[list[Item]],
    context: _Context,
    merged: Merged,
) -> list[str]:
    """Write the batches, and return the ids of the memories that must now be erased."""
    for first in batches:
        with write() as connection:
            deadline = time.monotonic() + _TRANSACTION_SECONDS
            _Batch(connection, first, context, merged).write()
            while time.monotonic() < deadline and (batch := next(batches, None)):
                _Batch(connection, batch, context, merged).write()
        pause()
    with write() as connection:
        merged.rivals += rivals.settle(connection, context.project)
        if asked := erasures.hide(connection, merged.refused, context.owner, context.now):
            merged.warnings.append(
                f"Someone else erased {asked:,} of your memories. They are hidden, not gone, and "
                "`memory-fts review` asks you about each."
            )
        merged.refused.clear()
        bindings = {"project": context.project, "unique_length": UNIQUE_ID_LENGTH}
        erased = [found for (found,) in connection.execute(sql("merging.to_erase"), bindings)]
    merged.removed += len(erased)
    return erased


def _checksum(text: str | None) -> str:
    return f"{zlib.crc32((text or '').encode()):08x}"


def _possible_ids(memory_id: str, created_at: str | None) -> Sequence[str]:
    """List the ids that a memory may have here. A short id that was taken got `~CHECKSUM`."""
    if len(memory_id) >= UNIQUE_ID_LENGTH and "~" not in memory_id:
        return (memory_id,)
    suffix = "~" + _checksum(created_at)
    plain = memory_id.removesuffix(suffix) or memory_id
    return (plain, plain + suffix) if len(plain) < UNIQUE_ID_LENGTH else (memory_id,)


class _Batch:
    """A batch of lines, merged in memory with the store's rows of the same ids."""

    def __init__(
        self, connection: apsw.Connection, items: list[Item], context: _Context, merged: Merged
    ) -> None:
        self._connection = connection
        self._context = context
        self._project = context.project
        self._merged = merged
        self._stored: dict[str, Copy] = {}
        self._changed: dict[str, Copy] = {}
        self._tombstones: defaultdict[str, set[Tombstone]] = defaultdict(set)
        self._new_tombstones: list[Tombstone] = []
        rows = [item.row for item in items if item.row]
        self._load(name for row in rows for name in _possible_ids(row.id or "", row.created_at))
        erased = [tombstone for item in items for tombstone in item.erased]
        merged.tombstones += len(erased)
        self._load(name for found in erased for name in _possible_ids(found.id, found.created_at))
        for row, past, tombstones in items:
            hits = sum(map(self._take_tombstone, tombstones))
            if row:
                outcome = self._take(Copy(row, past or _NO_PAST))
            else:
                outcome = "erased" if hits else "duplicates"
            setattr(merged, outcome, getattr(merged, outcome) + 1)

    def _load(self, ids: Iterable[str]) -> None:
        wanted = list(ids)
        self._stored |= stored_copies.copies(self._connection, wanted)
        bindings = {"ids": to_json(wanted)}
        for found in stored_copies.tombstones(
            self._connection, "merging.tombstones_by_ids", bindings
        ):
            self._tombstones[found.id].add(found)

    def _held(self, memory_id: str) -> Copy | None:
        return self._changed.get(memory_id) or self._stored.get(memory_id)

    def _is_erased(self, memory_id: str, created_at: str | None) -> bool:
        return memory_id in self._tombstones and (
            len(memory_id) >= UNIQUE_ID_LENGTH
            or any(found.created_at == created_at for found in self._tombstones[memory_id])
        )

    def _local_id(self, memory_id: str, created_at: str | None, content: str | None) -> str:
        names = _possible_ids(memory_id, created_at)
        if len(names) == 1:
            return memory_id
        for name in names:
            held = self._held(name)
            if held and (held.row.created_at == created_at or held.row.content == content):
                return name
            if self._is_erased(name, created_at):
                return name
        return names[1] if self._held(memory_id) or memory_id in self._tombstones else memory_id

    def _is_outside(self, given_id: str, project: str | None, ours: Copy | None) -> bool:
        if self._project is None:
            return False
        if moved := bool(ours and ours.row.project != self._project):
            self._merged.moved.add(given_id)
        return moved or project != self._project

    def _take_tombstone(self, given: Tombstone) -> bool:
        """Apply or refuse a tombstone, and tell whether it erases a memory of this store."""
        tombstone = given._replace(id=self._local_id(given.id, given.created_at, None))
        ours = self._held(tombstone.id)
        if self._is_outside(given.id, given.project, ours):
            return False
        *_, origin, owner = self._context
        tombstone = erasures.attributed(tombstone, origin, owner)
        if not erasures.destroys(tombstone, ours, origin, owner):
            self._merged.refused.append(tombstone)
            return False
        self._add_tombstone(tombstone)
        return ours is not None

    def _add_tombstone(self, tombstone: Tombstone) -> None:
        if tombstone not in self._tombstones[tombstone.id]:
            self._tombstones[tombstone.id].add(tombstone)
            self._new_tombstones.append(tombstone)

    def _take(self, theirs: Copy) -> str:
        """Merge one incoming copy, and return the name of the `Merged` counter to increase."""
        row = theirs.row
        memory_id = self._local_id(theirs.id, row.created_at, row.content)
        ours = self._held(memory_id)
        if self._is_outside(theirs.id, row.project, ours):
            return "outside"
        if self._is_erased(memory_id, row.created_at):
            # The memory may have been moved before it was erased. A tombstone in the project of
            # this copy reaches those who still hold it there. A team gets only our own erasures.
            usable = [t for t in self._tombstones[memory_id] if not (self._project and t.received)]
            if known := max(usable, key=to_json, default=None):
                self._add_tombstone(
                    known._replace(project=row.project, created_at=row.created_at or "")
                )
            return "erased"
        if memory_id != theirs.id:
            theirs = theirs._replace(row=row._replace(id=memory_id))
        if ours is None:
            self._changed[memory_id] = theirs
            self._merged.authors[row.author] += 1
            return "imported"
        if _is_same(ours, theirs):
            return "duplicates"
        joined = field_merge.joined(ours, theirs)
        outcome = "duplicates" if _is_same(ours, joined) else "updated"
        if outcome == "updated":
            self._changed[memory_id] = joined
            self._merged.unlearned += bool(_learned(ours) - _learned(joined))
        if ours.row.received or row.received:
            if not ours.row.received and joined.row.content != ours.row.content:
                # A colleague wrote over our text with plain SQL. It stays as an earlier version.
                kept = self._as_separate_memory(ours)
                self._take(Copy(kept.row._replace(active=False, superseded_by=memory_id), _NO_PAST))
        elif ours.row.content != row.content and "content" not in joined.past.edited:
            # Nothing says which text is the later, so the other becomes a memory of its own.
            other = theirs if joined.row.content == ours.row.content else ours
            if self._take(self._as_separate_memory(other)) == "imported":
                return "imported"
        return outcome

    def _as_separate_memory(self, copy: Copy) -> Copy:
        content = copy.row.content
        memory_id = f"{copy.id[:180]}+{_checksum(content)}"
        self._load(_possible_ids(memory_id, copy.row.created_at))
        row = copy.row._replace(id=memory_id, text_hash=text_hash(content))
        return Copy(row._replace(useful_count=0, not_useful_count=0), _NO_PAST)

    def write(self) -> None:
        self._connection.executemany(sql("merging.add_tombstone"), self._new_tombstones)
        new = []
        for memory_id, copy in self._changed.items():
            if memory_id in self._stored:
                stored_copies.update(self._connection, self._stored[memory_id], copy)
            else:
                new.append(copy)
        if new:
            stored_copies.insert(self._connection, new, self._context.now)


def _learned(copy: Copy) -> set[str]:
    return set((copy.row.learned_words or "").split())


def _is_same(ours: Copy, other: Copy) -> bool:
    local = {name: getattr(ours.row, name) for name in ("access_count", "text_hash", "personal")}
    return ours.row == other.row._replace(**local) and all(
        mine == theirs or not (mine or theirs)
        for mine, theirs in zip(ours.past, other.past, strict=True)
    )

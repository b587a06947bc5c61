"""Merges what other stores wrote into this one, in short transactions.

Every step may be repeated, so an interrupted merge is finished by running it again.
"""

import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import apsw

from ..admin import erasure
from ..core.records import to_json
from ..memories import ownership
from ..memories.validation import Row, Rules
from ..storage import copies
from ..storage.connections import text_hash, transaction
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import conflicts, exchange
from .exchange import UNIQUE_ID_LENGTH, Copy, History, Item, Tombstone

_TRANSACTION_SECONDS = 0.7  # Longer ones are faster, but keep other writers waiting.
_NO_HISTORY = History()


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


def merge(database: Database, batches: Iterator[list[Item]], rules: Rules, dry_run: bool) -> Merged:
    """Merge the lines of an export into the store."""
    merger = Merger(database, rules)
    if dry_run:
        merger.dry_run(batches)
    else:
        merger.run(batches)
    return merger.merged


class Merger:
    """Merges the lines of an export or of sync files into the store, a batch at a time.

    With `project`, nothing outside that project comes in or is changed. `is_export` is false for
    the lines of a sync folder.
    """

    _connection: apsw.Connection  # the connection that writes the current batch

    def __init__(
        self, database: Database, rules: Rules, project: str | None = None, is_export: bool = True
    ) -> None:
        self.merged = Merged()
        self._database = database
        self._now = rules.now
        self._project = project
        self._is_export = is_export
        with database.read() as connection:
            self._owner = ownership.of_store(connection, rules.author)
        self._refused: list[Tombstone] = []  # tombstones that are not from their memory's owner
        self._saw_tombstone = False
        self._lost_learned_words = False
        # These three hold the memories of the current batch, by id.
        self._stored: dict[str, Copy] = {}
        self._changed: dict[str, Copy] = {}
        self._tombstones: defaultdict[str, set[Tombstone]] = defaultdict(set)

    def run(self, batches: Iterator[list[Item]]) -> None:
        for first in batches:
            with self._database.write() as connection:
                deadline = time.monotonic() + _TRANSACTION_SECONDS
                self._merge_batch(connection, first)
                while time.monotonic() < deadline and (batch := next(batches, None)):
                    self._merge_batch(connection, batch)
            self._database.let_others_write()
        with self._database.write() as connection:
            ids = self._finish(connection)
        # A correction made elsewhere can bring back the learned words of a version that was erased
        # here. When the other store takes them off again, their bytes must be erased too.
        if ids or (self._saw_tombstone and self._lost_learned_words):
            self._lost_learned_words = False
            self.merged.warnings += erasure.erase_tombstoned(
                self._database, ids, self._project, self._owner, self._now
            )

    def dry_run(self, batches: Iterator[list[Item]]) -> None:
        """Count what `run` would do, on a private copy of the store."""
        with self._database.long_read(snapshot=False) as source:
            copy = copies.temporary(source)
        with closing(copy), transaction(copy):
            for batch in batches:
                self._merge_batch(copy, batch)
            self._finish(copy)

    def _merge_batch(self, connection: apsw.Connection, items: list[Item]) -> None:
        self._connection = connection
        self._stored, self._changed, self._tombstones = {}, {}, defaultdict(set)
        self._load(item.row for item in items if item.row)
        self._load(tombstone for item in items for tombstone in item.erased)
        for row, history, tombstones in items:
            erased = sum(map(self._take_tombstone, tombstones))
            if row:
                outcome = self._take(Copy(row, history or _NO_HISTORY))
            else:
                outcome = "erased" if erased else "duplicates"
            setattr(self.merged, outcome, getattr(self.merged, outcome) + 1)
        for memory_id, copy in self._changed.items():
            if memory_id in self._stored:
                exchange.update(connection, self._stored[memory_id], copy)
        if new := [copy for copy in self._changed.values() if copy.id not in self._stored]:
            exchange.insert(connection, new, self._now)

    def _finish(self, connection: apsw.Connection) -> list[str]:
        """Do the steps that must wait for the last batch, and return the ids of memories to erase.

        Where two stores corrected a memory differently, the losing correction is hidden. So are the
        memories that someone other than their owner erased.
        """
        self.merged.rivals += conflicts.settle_rivals(connection, self._project)
        if asked := sum(self._hide(connection, tombstone) for tombstone in self._refused):
            self.merged.warnings.append(
                f"Someone else erased {asked:,} of your memories. They are hidden, not gone, and "
                "`memory-fts review` asks you about each."
            )
        self._refused.clear()
        bindings = {"project": self._project, "unique_length": UNIQUE_ID_LENGTH}
        ids = [found for (found,) in connection.execute(sql("merging.to_erase"), bindings)]
        self.merged.removed += len(ids)
        return ids

    def _load(self, incoming: Iterable[Row | Tombstone]) -> None:
        """Load the stored memories and tombstones that may match the incoming ones by id."""
        ids = [name for one in incoming for name in _possible_ids(one.id, one.created_at)]
        self._stored |= exchange.select_copies(self._connection, ids)
        query, bindings = "merging.tombstones_by_ids", {"ids": to_json(ids)}
        for tombstone in exchange.select_tombstones(self._connection, query, bindings):
            self._tombstones[tombstone.id].add(tombstone)

    def _ours(self, memory_id: str) -> Copy | None:
        return self._changed.get(memory_id) or self._stored.get(memory_id)

    def _is_erased(self, memory_id: str, created_at: str | None) -> bool:
        found = self._tombstones.get(memory_id, ())
        return any(exchange.is_same_memory(memory_id, one.created_at, created_at) for one in found)

    def _local_id(self, memory_id: str, created_at: str | None, content: str | None) -> str:
        """Return the id that an incoming memory has here, or will get."""
        names = _possible_ids(memory_id, created_at)
        if len(names) == 1:
            return memory_id
        for name in names:
            ours = self._ours(name)
            if ours and (ours.row.created_at == created_at or ours.row.content == content):
                return name
            if self._is_erased(name, created_at):
                return name
        return names[1] if self._ours(memory_id) or memory_id in self._tombstones else memory_id

    def _is_outside(self, given_id: str, project: str | None, ours: Copy | None) -> bool:
        if self._project is None:
            return False
        if ours and ours.row.project != self._project:
            self.merged.moved.add(given_id)
            return True
        return project != self._project

    def _take_tombstone(self, given: Tombstone) -> bool:
        """Apply or refuse a tombstone, and tell whether it erases a memory of this store."""
        self._saw_tombstone = True
        tombstone = given._replace(id=self._local_id(given.id, given.created_at, None))
        ours = self._ours(tombstone.id)
        if self._is_outside(given.id, given.project, ours):
            return False
        # Anyone may have made an export, so there only the name shows whose erasure it is.
        both_named = given.author and self._owner.author
        if self._is_export and both_named and not self._owner.is_named(given.author):
            tombstone = tombstone._replace(received=True)
        if not self._may_erase(tombstone, ours):
            self._refused.append(tombstone)
            return False
        self._add_tombstone(tombstone)
        return ours is not None

    def _may_erase(self, tombstone: Tombstone, ours: Copy | None) -> bool:
        """Tell whether a tombstone may erase our copy. If not, the copy is only hidden."""
        if not ours or not self._is_owners(ours):
            return not tombstone.received or bool(tombstone.by_owner)
        # When authors have no names, only `by_owner` shows that a colleague erased our memory.
        is_own_folder = not (self._is_export or self._project)
        return not tombstone.received and (is_own_folder or tombstone.by_owner is not False)

    def _is_owners(self, copy: Copy) -> bool:
        """Tell whether the memory is the owner's, even if a colleague has edited its `author`."""
        was_reattributed = not copy.row.received and "author" in copy.history.edited
        return was_reattributed or self._owner.owns(copy.row)

    def _add_tombstone(self, tombstone: Tombstone) -> None:
        if tombstone not in self._tombstones[tombstone.id]:
            self._tombstones[tombstone.id].add(tombstone)
            self._connection.execute(sql("merging.add_tombstone"), tombstone)

    def _hide(self, connection: apsw.Connection, refused: Tombstone) -> bool:
        """Hide a memory that someone other than its owner erased.

        Return True if this request is new, so that `review` will ask the owner about it.
        """
        copy = exchange.find_copy(connection, refused.id)
        if not copy or copy.row.project != refused.project:
            return False
        if not exchange.is_same_memory(copy.id, refused.created_at, copy.row.created_at):
            return False
        if self._is_owners(copy):
            is_new = ownership.request_erasure(
                connection, copy.id, refused.author, self._now, again=False
            )
            return bool(is_new and copy.row.active)
        if copy.row.active and "active" not in copy.history.edited:
            # The edit time 1 is before any real edit, so the answer of the memory's owner wins.
            exchange.update(connection, copy, copy.edit("active", 1, active=False))
        return False

    def _take(self, theirs: Copy) -> str:
        """Merge one incoming copy, and return the name of the `Merged` counter to increase."""
        row = theirs.row
        memory_id = self._local_id(theirs.id, row.created_at, row.content)
        ours = self._ours(memory_id)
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
            self.merged.authors[row.author] += 1
            return "imported"
        if _is_same(ours, theirs):
            return "duplicates"
        combined = conflicts.combine(ours, theirs)
        outcome = "duplicates" if _is_same(ours, combined) else "updated"
        if outcome == "updated":
            self._changed[memory_id] = combined
            self._lost_learned_words |= bool(_learned_words(ours) - _learned_words(combined))
        if ours.row.received or row.received:
            if not ours.row.received and combined.row.content != ours.row.content:
                # A colleague wrote over our text with plain SQL. It stays as an earlier version.
                self._take(self._as_separate_memory(ours, active=False, superseded_by=memory_id))
        elif ours.row.content != row.content and "content" not in combined.history.edited:
            # Nothing says which text is the later, so the other becomes a memory of its own.
            other = theirs if combined.row.content == ours.row.content else ours
            if self._take(self._as_separate_memory(other)) == "imported":
                return "imported"
        return outcome

    def _as_separate_memory(self, copy: Copy, **values: object) -> Copy:
        """Turn the copy that lost a conflict into a memory of its own, so its text is not lost.

        It has no votes, and every store derives the same new id for it.
        """
        row = copy.row._replace(
            id=f"{copy.id[:180]}+{_checksum(copy.row.content)}",
            text_hash=text_hash(copy.row.content),
            useful_count=0,
            not_useful_count=0,
            **values,
        )
        self._load([row])
        return Copy(row, _NO_HISTORY)


def _checksum(text: str | None) -> str:
    return f"{zlib.crc32((text or '').encode()):08x}"


def _possible_ids(memory_id: str, created_at: str | None) -> Sequence[str]:
    """List the ids under which an incoming memory may be stored here.

    A short id such as "1" may already belong to another memory. It then gets `~CHECKSUM` added.
    """
    if len(memory_id) >= UNIQUE_ID_LENGTH and "~" not in memory_id:
        return (memory_id,)
    suffix = "~" + _checksum(created_at)
    plain = memory_id.removesuffix(suffix) or memory_id
    return (plain, plain + suffix) if len(plain) < UNIQUE_ID_LENGTH else (memory_id,)


def _learned_words(copy: Copy) -> set[str]:
    return set((copy.row.learned_words or "").split())


def _is_same(ours: Copy, other: Copy) -> bool:
    """Tell whether two copies of a memory are equal, ignoring values that are never synced.

    The recall count is one such value.
    """
    local = {name: getattr(ours.row, name) for name in ("access_count", "text_hash", "personal")}
    return ours.row == other.row._replace(**local) and all(
        mine == theirs or not (mine or theirs)
        for mine, theirs in zip(ours.history, other.history, strict=True)
    )

"""Keeps a copy of the store's search data in memory, updated from the file's change log."""

from collections import Counter
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ..memories.filters import Filters
from ..storage.sqlfiles import sql
from ..text import spelling
from . import postings, rows
from .postings import PostingCache, Postings
from .rows import Mask, Rows

_BLOCK_ROWS = 8_192  # in one row of `memory_snapshot`
# This many rows load in a few milliseconds, so they are not worth a snapshot.
_LEAST_UNSAVED = 2_000
# The log keeps this many changes. A process that has missed more loads the snapshot again.
_KEPT_CHANGES = 5_000
_FIRST_SEQ, _LAST_SEQ = -(2**63), 2**63 - 1


class Change(NamedTuple):
    """An entry of the change log `memory_changes`, which identifies one state of the store."""

    version: int
    token: int | None  # a random number, which tells this version from the same in another file


class Mirror:
    """The in-memory index, which mirrors the file. One thread may change it while others read."""

    def __init__(self, connection: apsw.Connection) -> None:
        """Load the snapshot, and read the rows that it lacks from the `memories` table."""
        latest = _latest(connection)
        self._seen = latest
        self._unsaved = 0  # the rows and changes that the snapshot lacks
        # The columns with spare room at their end, so that appending seldom copies them.
        self._buffer = rows.empty(connection.execute(sql("rows.saved_size")).get * 9 // 8)
        self.rows: Rows = rows.part(self._buffer, 0, 0)
        self.cache = PostingCache()
        self.totals: Counter[str] = Counter()  # `_totals` of all rows, adjusted at each change
        self._visible: tuple[object, Mask] | None = None  # the latest mask, with its cache key
        first = _FIRST_SEQ
        for start, end, version, token, size, data in connection.execute(sql("rows.snapshot")):
            self._seen = Change(version, token)
            self._read_range(connection, first, start - 1)
            self._append(rows.unpack(data, size))
            first = end + 1
        self._read_range(connection, first, _LAST_SEQ)
        if first == _FIRST_SEQ:  # there is no snapshot
            self._unsaved += latest.version
        if self._seen != latest and not self.update(connection):  # The snapshot is of no use.
            self.rows, self._seen = rows.part(self._buffer, 0, 0), latest
            self._read_range(connection, _FIRST_SEQ, _LAST_SEQ)
        self.totals = _totals(self.rows)

    def _read_range(self, connection: apsw.Connection, first: int, last: int) -> None:
        if first <= last:
            for batch in rows.read(connection, "between", first=first, last=last):
                self._append(batch)
                self._unsaved += len(batch.seq)

    def _append(self, more: Rows) -> None:
        size = len(self.rows.seq)
        end = size + len(more.seq)
        if end > len(self._buffer.seq):
            self._buffer = rows.empty(end * 5 // 4 + _LEAST_UNSAVED)
            rows.write(self._buffer, slice(size), self.rows)
        rows.write(self._buffer, slice(size, end), more)
        self.rows = rows.part(self._buffer, 0, end)

    @property
    def version(self) -> int:
        return self._seen.version

    def visible(self, connection: apsw.Connection, filters: Filters, now: float) -> Mask:
        """Return a mask of the rows that pass the filters. It is shared, so do not change it."""
        asked = (filters, np.float32(rows.day(now)))  # as coarse as the times in the rows
        if not self._visible or self._visible[0] != asked:
            self._visible = (asked, rows.passing(connection, self.rows, filters, now))
        return self._visible[1]

    def update(self, connection: apsw.Connection) -> bool:
        """Apply the logged changes. Return False if that fails and a new mirror is needed."""
        latest = _latest(connection)
        if latest == self._seen:
            return True
        if not connection.execute(sql("rows.has_change"), self._seen._asdict()).get:
            return False  # the file was replaced, or the log has been cut since
        # Recall times come first, so that they cannot overwrite a row that is read afresh below.
        recalls = rows.apply_recalls(connection, self.rows, self._seen.version)
        if recalls < latest.version - self._seen.version:
            self._visible, old_size = None, len(self.rows.seq)
            for batch in rows.read(connection, "changed", version=self._seen.version):
                if not self._overwrite(batch):
                    return False
            if not self.cache.update(connection, self.rows, old_size, self.version, latest.version):
                self.cache = PostingCache()
        self._unsaved += latest.version - self._seen.version
        self._seen = latest
        return True

    def _overwrite(self, changed: Rows) -> bool:
        """Update the in-memory columns with edited and new rows, and tell whether that worked.

        It fails if a new row's seq is lower than an existing one, since rows can only be appended.
        """
        positions = self.rows.positions(changed.seq)
        known = int(np.count_nonzero(positions < len(self.rows.seq)))
        if (self.rows.seq[positions[:known]] != changed.seq[:known]).any():
            return False
        self.totals.subtract(_totals(Rows._make(column[positions[:known]] for column in self.rows)))
        self.totals.update(_totals(changed))
        rows.write(self.rows, positions[:known], rows.part(changed, 0, known))
        self._append(rows.part(changed, known, len(changed.seq)))
        return True

    @property
    def needs_saving(self) -> bool:
        return self._unsaved > max(_LEAST_UNSAVED, len(self.rows.seq) // 200)

    def save(self, connection: apsw.Connection) -> None:
        """Save the in-memory columns to the file as a snapshot, which other processes load quickly.

        Call this in the same transaction as the last `update`.
        """
        state = {"version": self.version, "size": len(self.rows.seq)}
        self._unsaved = connection.execute(sql("rows.unsaved"), state).get
        if self.needs_saving:  # unless another process has just done so
            connection.execute(sql("rows.clear"), {"version": self.version - _KEPT_CHANGES})
            for start in range(0, len(self.rows.seq), _BLOCK_ROWS):
                block = rows.part(self.rows, start, start + _BLOCK_ROWS)
                ends = (int(block.seq[0]), int(block.seq[-1]))
                values = (*ends, *self._seen, len(block.seq), rows.pack(block))
                connection.execute(sql("rows.save"), values)
            self._unsaved = 0


def _totals(some: Rows) -> Counter[str]:
    """Count rows and words, and the rows that are from conversations or have learned words.

    Deleted rows are not counted as existing. Learned words are those that useful votes have added
    to a memory. The ranking needs these totals for the whole store.
    """
    return Counter(
        existing=int(np.count_nonzero(some.static_weight >= 0)),
        words=int(some.length.sum()),
        in_conversation=int(np.count_nonzero(some.speaker)),
        with_learned_words=int(np.count_nonzero(some.has_learned_words)),
    )


def _latest(connection: apsw.Connection) -> Change:
    return Change(*connection.execute(sql("rows.latest_change")).get or (0, None))


class View:
    """The index as one recall sees it: as of its transaction, and within its filters."""

    def __init__(
        self, connection: apsw.Connection, mirror: Mirror, filters: Filters, now: float
    ) -> None:
        """Apply the filters to the mirror, which must have been updated in this transaction."""
        self.connection = connection
        self.now = now
        self.rows = mirror.rows
        self.visible = mirror.visible(connection, filters, now)
        self.size = int(np.count_nonzero(self.visible))
        # Hidden rows count towards the average length, as they do in FTS5's bm25().
        self.average_length = max(mirror.totals["words"], 1) / max(mirror.totals["existing"], 1)
        self.has_conversations = mirror.totals["in_conversation"] > 0
        self.has_learned_words = mirror.totals["with_learned_words"] > 0
        self.cache = mirror.cache
        self.version = mirror.version
        self._postings: dict[tuple[str, ...], Postings] = {}

    def is_visible(self, seqs: NDArray[np.int64], among: Mask | None = None) -> Mask:
        """Tell for each seq whether its row exists and passes the filters.

        If the mask `among` is given, it is used in place of the filters.
        """
        positions, passing = self.rows.find(seqs)
        passing[passing] = (self.visible if among is None else among)[positions[passing]]
        return passing

    def postings_of(self, phrases: tuple[str, ...]) -> Postings:
        """Return the postings of the visible rows that match any of these FTS5 expressions."""
        if phrases not in self._postings:
            unfiltered = postings.union(list(map(self._matching, phrases)))
            is_visible = self.visible.take(postings.positions(unfiltered))
            self._postings[phrases] = unfiltered if is_visible.all() else unfiltered[is_visible]
        return self._postings[phrases]

    def newest(self, phrases: tuple[str, ...], most: int) -> list[int]:
        """Return the seqs of up to `most` visible rows that match any phrase, newest first."""
        positions = postings.positions(self.postings_of(phrases)[-most:])
        seqs: list[int] = self.rows.seq[positions[::-1]].tolist()
        return seqs

    def _matching(self, phrase: str) -> Postings:
        if word := token(phrase):
            return self.cache.get(self.connection, self.rows, self.version, word)
        return postings.matching(self.connection, self.rows, phrase, self.average_length)


def token(phrase: str) -> str | None:
    """Return FTS5's token for the phrase, if the phrase is a single word or a prefix."""
    tokens = spelling.stems(phrase)
    if len(tokens) != 1:
        return None
    return tokens[0] + "*" if "*" in phrase else tokens[0]

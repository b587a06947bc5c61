"""Posting lists, which say which memories hold a word: reading them from FTS5, and caching them.

A posting is one number, so that a list is one array, and sorting merges lists. From the top bit
down it holds the row's position, the number of the query's term, and its tf in that row.
"""

import threading
from collections import Counter, OrderedDict
from contextlib import suppress
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ..core import records
from ..core.tuning import K1, B
from ..storage.arrays import numbers
from ..storage.sqlfiles import sql
from ..text import spelling
from .rows import Positions, Rows

Postings = NDArray[np.int64]  # ascending

ROW, TERM = 32, 16  # the lowest bit of each field; the count is below them
MOST_COUNTED = 2**TERM - 1

_MOST_CACHED = 10_000_000  # postings, of eight bytes each
_LIST_OVERHEAD = 40  # the memory that an empty list takes, counted in postings
# The cache is discarded after this many changed rows, or this many words in them.
_MOST_EDITS = 2_000
_MOST_EDITED_WORDS = 50_000


def positions(postings: Postings) -> Positions:
    return postings >> ROW


def terms(postings: Postings) -> NDArray[np.uint16]:
    return (postings >> TERM).astype(np.uint16)


def counts(postings: Postings) -> NDArray[np.uint16]:
    return postings.astype(np.uint16)  # which keeps the lowest bits


def union(lists: list[Postings]) -> Postings:
    """Merge posting lists. A row that is in several is kept once, with its highest frequency."""
    if len(lists) == 1:
        return lists[0]
    merged = np.sort(np.concatenate(lists), kind="stable")
    return merged[_edges(positions(merged))[1:] - 1]


def matching(
    connection: apsw.Connection, rows: Rows, match: str, average_length: float
) -> Postings:
    """Read the posting list of any FTS5 expression, such as a phrase."""
    seqs, tf_parts = connection.execute(sql("words.matching"), (match,)).get
    at, exists = rows.find(numbers(seqs))
    at, parts = at[exists], np.fromstring(tf_parts or "", sep=",")[exists]
    # BM25's formula, solved for the number of occurrences.
    tf = parts / (1 - parts) * K1 * (1 - B + B * rows.length[at] / average_length)
    found: Postings = at << ROW | np.ceil(tf - 0.01).clip(1, MOST_COUNTED).astype(np.int64)
    return found


def read(connection: apsw.Connection, rows: Rows, token: str) -> Postings:
    """Read from FTS5 the posting list of a stem such as `migrat`, or a prefix such as `mig*`."""
    start = token.removesuffix("*")
    statement = "words.occurrences" if start == token else "words.occurrences_of_start"
    seqs = numbers(connection.execute(sql(statement), (start,)).get)
    seqs.sort(kind="stable")
    edges = _edges(seqs)
    at, exists = rows.find(seqs.take(edges[:-1]))
    found: Postings = at << ROW | np.minimum(np.diff(edges), MOST_COUNTED)
    return found[exists]


def _edges(ascending: Positions) -> NDArray[np.intp]:
    """Return the index at which each run of equal values begins, and then the array's length."""
    is_edge = np.empty(len(ascending) + 1, bool)
    np.not_equal(ascending[1:], ascending[:-1], out=is_edge[1:-1])
    is_edge[0] = is_edge[-1] = True
    return is_edge.nonzero()[0]


class _Edit(NamedTuple):
    """The word counts of a new or edited row, for patching the posting lists in the cache.

    They are valid from the change log's `version` onwards.
    """

    version: int
    position: int
    counts: Counter[str]  # by token

    def postings(self, token: str) -> list[int]:
        """Return a list of this row's one posting for the token, or [] if it lacks the token."""
        count = self.counts[token]
        if (start := token.removesuffix("*")) != token:
            count = sum(own for word, own in self.counts.items() if word.startswith(start))
        return [self.position << ROW | min(count, MOST_COUNTED)] if count else []


class PostingCache:
    """A thread-safe LRU cache of posting lists, which it updates as memories are edited."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lists: OrderedDict[str, tuple[int, Postings]] = OrderedDict()  # (version, postings)
        self._size = 0
        self._edits: list[_Edit] = []
        self._edits_with: dict[str, list[_Edit]] = {}  # by token
        self._rewritten: list[_Edit] = []  # edits of rows that a cached list may already hold
        self._edited_words = 0

    @property
    def is_full(self) -> bool:
        return self._size > 0.95 * _MOST_CACHED

    def get(self, connection: apsw.Connection, rows: Rows, version: int, token: str) -> Postings:
        """Return the token's posting list, from the cache if possible.

        `rows` and `version` must be those that the connection's transaction sees.
        """
        with self._lock:
            cached_version, current = self._lists.get(token, (version + 1, None))
            if current is not None and cached_version <= version:
                self._lists.move_to_end(token)
                if not self._edits or self._edits[-1].version <= cached_version:
                    return current
            missed = [
                edit
                for edit in self._edits_affecting(token)
                if cached_version < edit.version <= version
            ]
        if current is None or cached_version > version:
            current = read(connection, rows, token)
        elif missed:
            current = _with_edits(current, token, missed)
        with self._lock:
            self._drop(token)
            self._lists[token] = (version, current)
            self._size += len(current) + _LIST_OVERHEAD
            while self._size > _MOST_CACHED:
                self._drop(next(iter(self._lists)))
        return current

    def read_ahead(self, connection: apsw.Connection, rows: Rows, version: int, token: str) -> None:
        """Prefetch a list. It is the first to be evicted, since no query has used it yet."""
        if token not in self._lists:
            self.get(connection, rows, version, token)
            with self._lock, suppress(KeyError):
                self._lists.move_to_end(token, last=False)

    def _edits_affecting(self, token: str) -> list[_Edit]:
        if token.endswith("*"):
            return self._edits
        return self._edits_with.get(token, []) + self._rewritten

    def _drop(self, token: str) -> None:
        if cached := self._lists.pop(token, None):
            self._size -= len(cached[1]) + _LIST_OVERHEAD

    def update(
        self, connection: apsw.Connection, rows: Rows, old_size: int, seen: int, latest: int
    ) -> bool:
        """Record the words of the changed rows, to be applied to each list when it is next used.

        Return False if too much has changed and this cache must be discarded. The rows from
        `old_size` on are new since the version `seen`.
        """
        room = _MOST_EDITS - len(self._edits) if self._lists else 0
        asked = {"version": seen, "most": room + 1}
        texts = connection.execute(sql("words.reworded"), asked).fetchall()
        if len(texts) > room:
            return False
        for seq, text in texts:
            counts = Counter(spelling.stems(records.decode(text)))
            edit = _Edit(latest, int(rows.seq.searchsorted(seq)), counts)  # type: ignore[arg-type]
            self._edited_words += len(counts)
            if self._edited_words > _MOST_EDITED_WORDS:
                return False
            with self._lock:
                self._edits.append(edit)
                for token in counts:
                    self._edits_with.setdefault(token, []).append(edit)
                if edit.position < old_size:
                    self._rewritten.append(edit)
        return True


def _with_edits(cached: Postings, token: str, edits: list[_Edit]) -> Postings:
    """Remove the edited rows from a list, and add back those that now hold the token."""
    latest = {edit.position: edit for edit in sorted(edits, key=lambda edit: edit.version)}
    is_appended = not len(cached) or min(latest) > cached.item(-1) >> ROW
    added = sorted(one for edit in latest.values() for one in edit.postings(token))
    if not is_appended:
        lowest = np.array(list(latest), np.int64) << ROW
        starts = cached.searchsorted(lowest)
        cached = np.delete(cached, starts[cached.searchsorted(lowest + (1 << ROW)) > starts])
    if not added:
        return cached
    merged = np.concatenate((cached, added))
    return merged if is_appended else np.sort(merged, kind="stable")

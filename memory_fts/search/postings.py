"""Which memories hold a word: its posting list, read from FTS5 and kept while there is room."""

import threading
from collections import OrderedDict, deque
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ..model import records
from ..storage.sqlfiles import sql
from ..text.spelling import Stemmer
from .rows import Rows

NOWHERE = 255  # for an offset that is unknown, or too large to keep

_MOST_KEPT = 9_000_000  # postings, of six bytes each
_LIST_OVERHEAD = 100  # what an empty list costs, in postings
_MOST_EDITS = 1_000  # a list that has missed more is read again
_MOST_EDITED_WORDS = 100_000  # in all the edits that are kept


class Postings(NamedTuple):
    positions: NDArray[np.int32]  # of the rows, ascending
    counts: NDArray[np.uint8]  # how often each holds the word
    offsets: NDArray[np.uint8]  # after how many other words it first does

    def where(self, kept: NDArray[np.bool_]) -> "Postings":
        return self if kept.all() else Postings(*(column[kept] for column in self))  # type: ignore[arg-type]


def of_rows(positions: NDArray[np.integer]) -> Postings:
    size = len(positions)
    return Postings(
        positions.astype(np.int32), np.ones(size, np.uint8), np.full(size, NOWHERE, np.uint8)
    )


def union(lists: list[Postings]) -> Postings:
    lists = [postings for postings in lists if len(postings.positions)] or lists[:1]
    if len(lists) == 1:
        return lists[0]
    positions, counts, offsets = map(np.concatenate, zip(*lists, strict=True))
    order = positions.argsort(kind="stable")
    starts = _run_starts(positions := positions[order])
    return Postings(
        positions[starts], np.maximum.reduceat(counts[order], starts), offsets[order[starts]]
    )


def _run_starts(ascending: NDArray[np.integer]) -> NDArray[np.intp]:
    """Where each run of equal values begins."""
    is_start = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=is_start[1:])
    return is_start.nonzero()[0]


def _numbers(text: str | None) -> NDArray[np.int64]:
    # One string of numbers crosses from SQLite to numpy many times faster than rows do.
    return np.fromstring(text or "", np.int64, sep=",")


def matching(connection: apsw.Connection, rows: Rows, match: str) -> Postings:
    """For any FTS5 expression, such as a phrase. Not kept."""
    seqs = _numbers(connection.execute(sql("words.matching"), (match,)).get)
    return of_rows(rows.positions(seqs))


def _read(connection: apsw.Connection, rows: Rows, token: str) -> Postings:
    if is_prefix := token.endswith("*"):
        ends = (token[:-1], token[:-1] + "\U0010ffff")
        seqs, offsets = connection.execute(sql("words.occurrences_between"), ends).get
    else:
        seqs, offsets = connection.execute(sql("words.occurrences"), (token,)).get
    seqs, offsets = _numbers(seqs), _numbers(offsets)
    if is_prefix:
        order = seqs.argsort(kind="stable")
        seqs, offsets = seqs[order], offsets[order]
    starts = _run_starts(seqs)
    counts = np.append(starts[1:], len(seqs)) - starts
    return Postings(
        rows.positions(seqs[starts]).astype(np.int32),
        np.minimum(counts, 255).astype(np.uint8),
        np.minimum(offsets[starts], NOWHERE).astype(np.uint8),
    )


class _Edit(NamedTuple):
    """The words that a row holds from a version of the change log on."""

    version: int
    position: int
    offsets: dict[str, list[int]]  # by token


class WordLists:
    """The lists that were used last. Threads share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lists: OrderedDict[str, tuple[int, Postings]] = OrderedDict()  # with their version
        self._size = 0
        self._edits: deque[_Edit] = deque()
        self._edited_words = 0
        self._oldest_usable = 0  # the version from which the edits are complete

    @property
    def is_full(self) -> bool:
        return self._size > 0.9 * _MOST_KEPT

    def get(self, connection: apsw.Connection, rows: Rows, version: int, token: str) -> Postings:
        """`token` is a word as the index stems it; with a `*`, every word that starts so.
        `rows` and `version` are what the connection's transaction sees."""
        with self._lock:
            kept_version, postings = self._lists.get(token, (-1, None))
            if postings and self._oldest_usable <= kept_version <= version:
                self._lists.move_to_end(token)
                if not self._edits or self._edits[-1].version <= kept_version:
                    return postings
                missed = [edit for edit in self._edits if kept_version < edit.version <= version]
            else:
                postings = None
        postings = _edited(postings, token, missed) if postings else _read(connection, rows, token)
        with self._lock:
            self._drop(token)
            self._lists[token] = (version, postings)
            self._size += len(postings.positions) + _LIST_OVERHEAD
            while self._size > _MOST_KEPT:
                self._drop(next(iter(self._lists)))
        return postings

    def known_size(self, token: str) -> int | None:
        kept = self._lists.get(token)
        return kept and len(kept[1].positions)

    def _drop(self, token: str) -> None:
        if kept := self._lists.pop(token, None):
            self._size -= len(kept[1].positions) + _LIST_OVERHEAD

    def update(self, connection: apsw.Connection, rows: Rows, seen: int, latest: int) -> None:
        """Note the words of the rows that changed; a list takes them in when it is next used."""
        asked = {"version": seen, "most": _MOST_EDITS + 1 if self._lists else 1}
        texts = connection.execute(sql("words.reworded"), asked).fetchall()
        if len(texts) == asked["most"]:  # too many, or no list to mend: each is read afresh
            with self._lock:
                self._oldest_usable = latest
            return
        stemmer = Stemmer(connection) if texts else None
        for seq, *columns in texts:
            edit = _Edit(latest, int(rows.seq.searchsorted(seq)), {})  # type: ignore[arg-type]
            for column in filter(None, columns):
                for offset, token in enumerate(stemmer.stems(records.decode(column))):  # type: ignore[union-attr]
                    edit.offsets.setdefault(token, []).append(offset)
            with self._lock:
                self._edits.append(edit)
                self._edited_words += len(edit.offsets)
                while len(self._edits) > _MOST_EDITS or self._edited_words > _MOST_EDITED_WORDS:
                    dropped = self._edits.popleft()
                    self._edited_words -= len(dropped.offsets)
                    self._oldest_usable = max(self._oldest_usable, dropped.version)


def _edited(postings: Postings, token: str, edits: list[_Edit]) -> Postings:
    """The list without the edited rows, and then with those of them that now hold the token."""
    if token.endswith("*"):
        held = {
            edit.position: [
                n
                for word, at in sorted(edit.offsets.items())
                if word.startswith(token[:-1])
                for n in at
            ]
            for edit in edits
        }
    else:
        held = {edit.position: edit.offsets.get(token, []) for edit in edits}
    if len(postings.positions) and min(held, default=2**31) <= postings.positions[-1]:
        postings = postings.where(~np.isin(postings.positions, list(held)))
    added = sorted((row, min(len(at), 255), min(at[0], NOWHERE)) for row, at in held.items() if at)
    if not added:
        return postings
    columns = list(zip(*added, strict=True))
    places = postings.positions.searchsorted(np.array(columns[0], np.int32))
    old_columns: tuple[NDArray[np.integer], ...] = postings
    return Postings._make(
        np.insert(old, places, new) for old, new in zip(old_columns, columns, strict=True)
    )

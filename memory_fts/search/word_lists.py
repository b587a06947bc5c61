"""Keeps the posting lists that were used last, and mends them when memories change."""

import threading
from collections import OrderedDict, deque
from typing import NamedTuple

import apsw
import numpy as np

from ..model import records
from ..storage.sqlfiles import sql
from ..text import spelling
from . import postings
from .postings import MOST_COUNTED, NOWHERE, OFFSET, ROW, Postings
from .rows import Rows

_MOST_KEPT = 10_000_000  # postings, of eight bytes each
_LIST_OVERHEAD = 40  # what an empty list costs, in postings
_MOST_EDITS = 1_000  # a list that has missed more is read again
_MOST_EDITED_WORDS = 100_000  # in all the edits that are kept
_NONE: Postings = np.zeros(0, np.int64)


class _Edit(NamedTuple):
    """The words that a row holds from a version of the change log on."""

    version: int
    position: int
    offsets: dict[str, list[int]]  # by token

    def postings(self, token: str) -> list[int]:
        """The row's posting for the token, if it has one."""
        if token.endswith("*"):
            at = [
                n for word, own in self.offsets.items() if word.startswith(token[:-1]) for n in own
            ]
        else:
            at = self.offsets.get(token, [])
        if not at:
            return []
        return [self.position << ROW | (at[0] & NOWHERE) << OFFSET | min(len(at), MOST_COUNTED)]


class WordLists:
    """Threads share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lists: OrderedDict[str, tuple[int, Postings]] = OrderedDict()  # with their version
        self._size = 0
        self._edits: deque[_Edit] = deque()
        self._edited_words = 0
        self._oldest_usable = 0  # the version from which the edits are complete

    @property
    def is_full(self) -> bool:
        return self._size > 0.95 * _MOST_KEPT

    def get(self, connection: apsw.Connection, rows: Rows, version: int, token: str) -> Postings:
        """As `postings.read`. `rows` and `version` are what the connection's transaction sees."""
        missed = None
        with self._lock:
            kept_version, kept = self._lists.get(token, (-1, _NONE))
            if self._oldest_usable <= kept_version <= version:
                self._lists.move_to_end(token)
                if not self._edits or self._edits[-1].version <= kept_version:
                    return kept
                missed = [edit for edit in self._edits if kept_version < edit.version <= version]
        if missed is None:
            current = postings.read(connection, rows, token)
        else:
            current = _mended(kept, token, missed)
        with self._lock:
            self._drop(token)
            self._lists[token] = (version, current)
            self._size += len(current) + _LIST_OVERHEAD
            while self._size > _MOST_KEPT:
                self._drop(next(iter(self._lists)))
        return current

    def known_size(self, token: str) -> int | None:
        kept = self._lists.get(token)
        return kept and len(kept[1])

    def _drop(self, token: str) -> None:
        if kept := self._lists.pop(token, None):
            self._size -= len(kept[1]) + _LIST_OVERHEAD

    def update(self, connection: apsw.Connection, rows: Rows, seen: int, latest: int) -> None:
        """Note the words of the rows that changed; a list takes them in when it is next used."""
        asked = {"version": seen, "most": _MOST_EDITS + 1 if self._lists else 1}
        texts = connection.execute(sql("words.reworded"), asked).fetchall()
        if len(texts) == asked["most"]:  # too many, or no list to mend: each is read afresh
            with self._lock:
                self._oldest_usable = latest
            return
        for seq, *columns in texts:
            edit = _Edit(latest, int(rows.seq.searchsorted(seq)), {})  # type: ignore[arg-type]
            for column in filter(None, columns):
                for offset, token in enumerate(spelling.stems(records.decode(column))):
                    edit.offsets.setdefault(token, []).append(offset)
            with self._lock:
                self._edits.append(edit)
                self._edited_words += len(edit.offsets)
                while len(self._edits) > _MOST_EDITS or self._edited_words > _MOST_EDITED_WORDS:
                    dropped = self._edits.popleft()
                    self._edited_words -= len(dropped.offsets)
                    self._oldest_usable = max(self._oldest_usable, dropped.version)


def _mended(kept: Postings, token: str, edits: list[_Edit]) -> Postings:
    """The list without the edited rows, and then with those of them that now hold the token."""
    latest = {edit.position: edit for edit in edits}
    if len(kept) and latest and min(latest) <= int(kept[-1]) >> ROW:
        kept = postings.without(kept, list(latest))
    is_prefix = token.endswith("*")
    holding = [edit for edit in latest.values() if is_prefix or token in edit.offsets]
    if not (added := sorted(one for edit in holding for one in edit.postings(token))):
        return kept
    mended = np.concatenate((kept, added))
    if len(kept) and added[0] < kept[-1]:
        mended.sort(kind="stable")
    return mended

"""The store as one recall sees it: one transaction, one moment, one set of filters."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import apsw

from ..memories.filters import Filters
from ..storage.sqlfiles import sql
from ..text import cues, near_duplicates, precedents
from ..text.spelling import any_of

if TYPE_CHECKING:
    from ..index.view import View

SPARE = 5  # extra candidates from the index, since some score less than their upper bound
# The candidates grow by this factor when a row that was left out could still be a hit.
WIDENING = 8

_registered: "WeakSet[apsw.Connection]" = WeakSet()


def _register(connection: apsw.Connection) -> None:
    """Register recall.sql's functions, only once, since that makes SQLite recompile statements."""
    if connection not in _registered:
        _registered.add(connection)
        connection.create_scalar_function(
            "term_count", precedents.term_count, 2, deterministic=True
        )
        connection.create_scalar_function(
            "word_count", precedents.word_count, 1, deterministic=True
        )
        connection.create_scalar_function("cue_appears", cues.cue_appears, 2, deterministic=True)
        connection.create_window_function("is_copy", near_duplicates.IsCopy, 2)


class Search:
    def __init__(
        self,
        connection: apsw.Connection,
        filters: Filters,
        now: float,
        half_life: float,
        index: "View | None",
    ) -> None:
        """Set up one recall. `index` is the in-memory index, or None in a small store."""
        _register(connection)
        self.connection = connection
        self.filters = filters
        self.now = now
        self.half_life = half_life
        self.index = index

    @cached_property
    def bindings(self) -> dict[str, Any]:
        """The parameters of the SQL fragments `recallable` and `weight`."""
        return self.filters.bindings(self.connection, self.now) | {"half_life": self.half_life}

    def newest(self, phrases: tuple[str, ...], most: int) -> list[int]:
        """Return the seqs of the newest memories that pass the filters and hold any phrase."""
        if self.index:
            return self.index.newest(phrases, most)
        asked = self.bindings | {"match": any_of(phrases), "most": most}
        return [seq for (seq,) in self.connection.execute(sql("words.newest"), asked)]

    def count(self, match: str, most: int) -> int:
        """Count the rows that match, up to `most`, ignoring the filters."""
        known = self.index and self.index.cached_count(match)
        return min(known or self.connection.execute(sql("words.count"), (match, most)).get, most)

    def all_seqs(self) -> list[int]:
        """Return the seqs of all memories that pass the filters."""
        seqs: list[int] = json.loads(
            self.connection.execute(sql("words.recallable"), self.bindings).get
        )
        return seqs

"""The store as one recall sees it: one transaction, one moment, one set of filters."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import apsw

from ..memories.filters import Filters
from ..storage.sqlfiles import sql
from ..text.spelling import any_of

if TYPE_CHECKING:
    from ..index.mirror import View

SPARE = 5  # extra candidates from the index, since some score less than their upper bound
# The candidates grow by this factor when a row that was left out could still be a hit.
WIDENING = 8


@dataclass
class Search:
    connection: apsw.Connection
    filters: Filters
    now: float
    half_life: float
    index: "View | None"  # the in-memory index, which only a large store has

    @cached_property
    def bindings(self) -> dict[str, Any]:
        """The SQL parameters for filtering memories and computing their current weight."""
        return self.filters.bindings(self.connection, self.now) | {"half_life": self.half_life}

    def rows(self, statement: str, **parameters: object) -> list[Any]:
        """Run a named statement with these parameters and those of the filters."""
        return self.connection.execute(sql(statement), self.bindings | parameters).fetchall()

    def value(self, statement: str, **parameters: object) -> Any:
        """Run a named statement that gives one value, and return that."""
        return self.rows(statement, **parameters)[0][0]

    def seqs(self, statement: str, **parameters: object) -> list[int]:
        """Run a named statement whose one value is a JSON array of seqs, and return them."""
        seqs: list[int] = json.loads(self.value(statement, **parameters))
        return seqs

    def newest(self, phrases: tuple[str, ...], most: int) -> list[int]:
        """Return the seqs of the newest memories that pass the filters and hold any phrase."""
        if self.index:
            return self.index.newest(phrases, most)
        return [seq for (seq,) in self.rows("words.newest", match=any_of(phrases), most=most)]

    def count(self, match: str, most: int) -> int:
        """Count the rows that match an FTS5 expression, up to `most`, ignoring the filters."""
        return int(self.connection.execute(sql("words.count"), (match, most)).get)

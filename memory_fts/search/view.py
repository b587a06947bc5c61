"""The store as one recall sees it: one transaction, one moment, one set of filters."""

import apsw
import numpy as np
from numpy.typing import NDArray

from ..storage.sqlfiles import sql
from ..text import spelling
from . import postings
from .filters import Filters
from .mirror import Mirror
from .postings import Postings
from .rows import Mask


class View:
    def __init__(
        self, connection: apsw.Connection, mirror: Mirror, filters: Filters, now: float
    ) -> None:
        """The mirror must have been updated in the connection's transaction."""
        self.connection = connection
        self.filters = filters
        self.now = now
        self.rows = mirror.rows
        self.visible = mirror.visible(filters, now)
        self.size = int(np.count_nonzero(self.visible))
        self.average_length = mirror.average_length
        self.has_turns = mirror.has_turns
        self.lists = mirror.words
        self._version = mirror.version

    def is_visible(self, seqs: NDArray[np.int64], among: Mask | None = None) -> Mask:
        """For each seq, whether its row exists and is visible, or `among` some of those."""
        positions, passing = self.rows.find(seqs)
        passing[passing] = (self.visible if among is None else among)[positions[passing]]
        return passing

    def only_visible(self, holders: Postings) -> Postings:
        kept = self.visible.take(postings.positions(holders))
        return holders if np.count_nonzero(kept) == len(kept) else holders[kept]

    def holders(self, match: str) -> Postings:
        """The rows, visible or not, that match one FTS5 phrase, prefix or expression."""
        if token := _token(match):
            return self.lists.get(self.connection, self.rows, self._version, token)
        return postings.matching(self.connection, self.rows, match)

    def read_ahead(self, token: str) -> None:
        self.lists.read_ahead(self.connection, self.rows, self._version, token)

    def count(self, match: str, most: int) -> int:
        """How many rows match, or any number from `most` up: cheaper than reading a long list."""
        known = self.lists.known_size(_token(match) or "")
        return known or int(self.connection.execute(sql("words.count"), (match, most)).get)


def _token(match: str) -> str | None:
    """The index's spelling, if the match is a single word or start of a word."""
    tokens = spelling.stems(match)
    return tokens[0] + "*" * match.endswith("*") if len(tokens) == 1 else None

"""The index as one recall sees it: as of its transaction, and within its filters."""

import apsw
import numpy as np
from numpy.typing import NDArray

from ..memories.filters import Filters
from ..text import spelling
from . import postings
from .mirror import Mirror
from .postings import Postings
from .rows import Mask


class View:
    def __init__(
        self, connection: apsw.Connection, mirror: Mirror, filters: Filters, now: float
    ) -> None:
        """Apply the filters to the mirror, which must have been updated in this transaction."""
        self.connection = connection
        self.now = now
        self.rows = mirror.rows
        self.visible = mirror.visible(connection, filters, now)
        self.size = int(np.count_nonzero(self.visible))
        self.average_length = mirror.average_length
        self.has_conversations = mirror.has_conversations
        self.has_taught = mirror.has_taught
        self.cache = mirror.cache
        self._version = mirror.version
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
        seqs: list[int] = self.rows.seq[
            postings.positions(self.postings_of(phrases)[-most:])
        ].tolist()
        return seqs[::-1]

    def _matching(self, phrase: str) -> Postings:
        if word := token(phrase):
            return self.cache.get(self.connection, self.rows, self._version, word)
        return postings.matching(self.connection, self.rows, phrase, self.average_length)

    def read_ahead(self, word: str) -> None:
        self.cache.read_ahead(self.connection, self.rows, self._version, word)

    def cached_count(self, match: str) -> int | None:
        return self.cache.known_size(token(match) or "")


def token(phrase: str) -> str | None:
    """Return FTS5's token for the phrase, if the phrase is a single word or a prefix."""
    tokens = spelling.stems(phrase)
    return tokens[0] + "*" * ("*" in phrase) if len(tokens) == 1 else None

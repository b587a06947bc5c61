"""The store as one recall sees it: one transaction, one moment, one set of filters."""

from functools import cached_property

import apsw
import numpy as np
from numpy.typing import NDArray

from ..storage.sqlfiles import sql
from ..text.spelling import Stemmer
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
        self.average_length = mirror.average_length
        self._words = mirror.words
        self._version = mirror.version
        connection.execute(sql("words.open_vocabulary"))

    @cached_property
    def visible(self) -> Mask:
        return self.rows.passing(self.filters, self.now)

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.visible))

    @cached_property
    def stemmer(self) -> Stemmer:
        return Stemmer(self.connection)

    def is_visible(self, seqs: NDArray[np.int64], among: Mask | None = None) -> Mask:
        """For each seq, whether its row exists and is visible, or `among` some of those."""
        mask = self.visible if among is None else among
        if not len(mask):
            return np.zeros(len(seqs), bool)
        positions = np.minimum(self.rows.positions(seqs), len(mask) - 1)
        passing: Mask = mask[positions] & (self.rows.seq[positions] == seqs)
        return passing

    def holders(self, match: str) -> Postings:
        """The rows, visible or not, that match one FTS5 phrase, prefix or expression."""
        if token := self.token(match):
            return self.holders_of_token(token)
        return postings.matching(self.connection, self.rows, match)

    def holders_of_token(self, token: str) -> Postings:
        return self._words.get(self.connection, self.rows, self._version, token)

    def token(self, match: str) -> str | None:
        """The index's spelling, if the match is a single word or start of a word."""
        tokens = self.stemmer.stems(match)
        return tokens[0] + "*" * match.endswith("*") if len(tokens) == 1 else None

    def count(self, match: str, most: int) -> int:
        """How many rows match, or any number from `most` up: cheaper than reading a long list."""
        known = self._words.known_size(self.token(match) or "")
        return known or int(self.connection.execute(sql("words.count"), (match, most)).get)

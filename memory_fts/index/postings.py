"""Which memories hold a word: its posting list, as read from FTS5.

A posting is one number, so that a list is one array, and sorting merges lists. From the top bit
down it holds the row's position, the number of the query's term, and its tf in that row.
"""

import apsw
import numpy as np
from numpy.typing import NDArray

from ..core.tuning import K1, B
from ..storage.arrays import numbers
from ..storage.sqlfiles import sql
from .rows import Positions, Rows

Postings = NDArray[np.int64]  # ascending

ROW, TERM = 32, 16  # the lowest bit of each field; the count is below them
MOST_COUNTED = 2**TERM - 1


def positions(postings: Postings) -> Positions:
    return postings >> ROW


def terms(postings: Postings) -> NDArray[np.uint16]:
    return (postings >> TERM).astype(np.uint16)


def counts(postings: Postings) -> NDArray[np.uint16]:
    return postings.astype(np.uint16)  # which keeps the lowest bits


def of_rows(rows: Positions) -> Postings:
    return rows.astype(np.int64) << ROW | 1


def union(lists: list[Postings]) -> Postings:
    """Merge posting lists, keeping each row once with its highest count."""
    if len(lists) == 1:
        return lists[0]
    merged = np.sort(np.concatenate(lists), kind="stable")
    return merged[_edges(positions(merged))[1:] - 1]


def without(postings: Postings, rows: Positions | list[int]) -> Postings:
    """Remove the postings of these rows. This is quick for a few rows, however long the list."""
    lowest = np.asarray(rows, np.int64) << ROW
    starts = postings.searchsorted(lowest)
    held = starts[postings.searchsorted(lowest + (1 << ROW)) > starts]
    return np.delete(postings, held) if len(held) else postings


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
    """Read the posting list of a word as FTS5 stems it, or with a final `*`, of a prefix."""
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

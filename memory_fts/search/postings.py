"""Which memories hold a word: its posting list, as read from FTS5.

A posting is one number, so that a list is one array, and sorting merges lists. From the top bit
down it holds the row's position, the number of the query's term, after how many other words the
row first has the word, and how often it has it.
"""

import apsw
import numpy as np
from numpy.typing import NDArray

from ..storage.sqlfiles import sql
from .rows import Positions, Rows, numbers

Postings = NDArray[np.int64]  # ascending

ROW, TERM, OFFSET = 32, 16, 8  # the lowest bit of each field; the count is below them
NOWHERE = 255  # for an offset that is unknown; the others are kept modulo 256
MOST_COUNTED = 255
_OFFSET_BITS = TERM - OFFSET
_LARGEST_WITH_OFFSET = 2 ** (63 - _OFFSET_BITS)


def positions(postings: Postings) -> Positions:
    return postings >> ROW


def terms(postings: Postings) -> NDArray[np.int64]:
    return (postings >> TERM) & ((1 << ROW - TERM) - 1)


def offsets(postings: Postings) -> NDArray[np.uint8]:
    return (postings >> OFFSET).astype(np.uint8)


def counts(postings: Postings) -> NDArray[np.uint8]:
    return postings.astype(np.uint8)  # which keeps the lowest byte


def of_rows(rows: Positions) -> Postings:
    return rows.astype(np.int64) << ROW | NOWHERE << OFFSET | 1


def union(lists: list[Postings]) -> Postings:
    """Each row once, with its earliest offset and its highest count."""
    if len(lists) == 1:
        return lists[0]
    merged = np.sort(np.concatenate(lists), kind="stable")
    starts = _edges(positions(merged))[:-1]
    united: Postings = merged[starts] & ~MOST_COUNTED
    return united | np.maximum.reduceat(merged & MOST_COUNTED, starts)


def without(postings: Postings, rows: Positions | list[int]) -> Postings:
    """Quick for a few rows and a list of any length."""
    lowest = np.asarray(rows, np.int64) << ROW
    starts = postings.searchsorted(lowest)
    held = starts[postings.searchsorted(lowest + (1 << ROW)) > starts]
    return np.delete(postings, held) if len(held) else postings


def matching(connection: apsw.Connection, rows: Rows, match: str) -> Postings:
    """For any FTS5 expression, such as a phrase."""
    at, exists = rows.find(numbers(connection.execute(sql("words.matching"), (match,)).get))
    return of_rows(at[exists])


def read(connection: apsw.Connection, rows: Rows, token: str) -> Postings:
    """`token` is a word as the index stems it; with a `*`, every word that starts so."""
    start = token.removesuffix("*")
    statement = "words.occurrences" if start == token else "words.occurrences_of_start"
    # Each comes as one number: the seq, and below it the offset, unless the seq is too large.
    has_room = len(rows.seq) and max(-rows.seq.item(0), rows.seq.item(-1)) < _LARGEST_WITH_OFFSET
    bits = _OFFSET_BITS if has_room else 0
    packed = numbers(connection.execute(sql(statement), {"start": start, "bits": bits}).get)
    if start != token:
        packed.sort(kind="stable")
    edges = _edges(packed >> bits)
    firsts, how_often = packed.take(edges[:-1]), np.minimum(edges[1:] - edges[:-1], MOST_COUNTED)
    at, exists = rows.find(firsts >> bits)
    found: Postings = at << ROW | (firsts & NOWHERE if bits else NOWHERE) << OFFSET | how_often
    return found if exists.all() else found[exists]


def _edges(ascending: Positions) -> NDArray[np.intp]:
    """Where each run of equal values begins, and where the last one ends."""
    is_edge = np.empty(len(ascending) + 1, bool)
    np.not_equal(ascending[1:], ascending[:-1], out=is_edge[1:-1])
    is_edge[0] = is_edge[-1] = True
    return is_edge.nonzero()[0]

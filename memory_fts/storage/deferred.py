"""Writes that can wait for a free moment, such as the counts of recalls.

A locked file or a full disk must not fail a recall, so nothing here raises a SQLite error.
"""

import threading
from collections.abc import Iterable
from contextlib import suppress

import apsw

from ..core.records import to_json
from . import classifier
from .connections import transaction
from .locks import waiting
from .sqlfiles import sql


class RecallCounts:
    """Counts the recalls of each memory since the last save. An empty instance is false."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        # maps an id to its count and the time of its last recall
        self._unsaved: dict[str, tuple[int, str]] = {}

    def __bool__(self) -> bool:
        return bool(self._unsaved)

    def add(self, ids: Iterable[str], now: str) -> None:
        with self._lock:
            for memory_id in ids:
                count, _ = self._unsaved.get(memory_id, (0, now))
                self._unsaved[memory_id] = (count + 1, now)

    def save(self, connection: apsw.Connection, seconds: float = 0.0) -> None:
        with self._lock, suppress(apsw.Error), waiting(connection, seconds):
            if self._unsaved:
                with transaction(connection):
                    connection.execute(sql("reinforce.count"), {"recalls": to_json(self._unsaved)})
                self._unsaved.clear()


def classify(connection: apsw.Connection) -> None:
    """Classify the rows that plain SQL has written, in one transaction for each batch."""
    with suppress(apsw.Error):
        while classifier.is_due(connection):
            with waiting(connection, 0.05), transaction(connection):
                classifier.classify_some(connection)


def settle(connection: apsw.Connection) -> bool:
    """Update the sort keys of recalled memories, by which an empty query is ordered."""
    return _write_if(connection, "reinforce.is_unsettled", "reinforce.settle", 0)


def reorder_some(connection: apsw.Connection) -> bool:
    """Recompute a batch of sort keys for a new half-life. Tell whether a batch was written."""
    return _write_if(connection, "format.is_reordering", "format.reorder_some", 0.05)


def _write_if(connection: apsw.Connection, condition: str, statement: str, seconds: float) -> bool:
    with suppress(apsw.Error), waiting(connection, seconds):
        if connection.execute(sql(condition)).get:
            with transaction(connection):
                connection.execute(sql(statement))
            return True
    return False

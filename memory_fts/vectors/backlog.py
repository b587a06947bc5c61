"""Embeds the memories that wait for a vector. The write lock is held only to save them."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import apsw

from ..core import records
from ..core.errors import StorageError
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import state
from .model_loader import Embedder, Embedding

_BATCH = 256
# A batch is saved after this long, so that newer memories need not wait behind it.
_BATCH_SECONDS = 1.0
_LEASE_SECONDS = 10.0
_SHORT_WAIT_SECONDS = 0.5  # for the write lock, so that a server can close promptly


class Waiting(NamedTuple):
    seq: int
    content: bytes
    tags: bytes | None
    intent: bytes | None

    def text(self) -> str:
        tags = ", ".join(records.read_list(records.decode(self.tags)))
        parts = (records.decode(self.content), records.decode(self.intent), tags)
        return "\n".join(filter(None, parts))


class Embedded(NamedTuple):
    row: Waiting
    chunks: list[Embedding]


def waiting(connection: apsw.Connection, seq: int) -> Waiting | None:
    row = connection.execute(sql("vectors.waiting"), {"seq": seq}).get
    return Waiting(*row) if row else None


def save(connection: apsw.Connection, encoder: Embedder, embedded: list[Embedded]) -> int:
    """Save the vectors, and return the number of memories whose vectors were saved.

    A memory that was edited, deleted or embedded meanwhile is skipped.
    """
    from . import calibration, stored_vectors

    if not (model := _model_if_same(connection, encoder)):
        return 0
    unchanged = [(row, chunks) for row, chunks in embedded if waiting(connection, row.seq) == row]
    for row, chunks in unchanged:
        connection.execute(sql("vectors.leave_backlog"), {"seq": row.seq})
        for chunk in chunks:
            vector = calibration.applied(model.calibration, chunk.vector)
            stored_vectors.add(connection, row.seq, vector, chunk.legibility)
    return len(unchanged)


class Worker:
    """Works through the backlog. A lease in the file keeps other processes from doing the same."""

    def __init__(self, database: Database, stop: threading.Event | None = None) -> None:
        """Create a worker, which is a server's background worker if `stop` is given.

        A background worker yields to other workers and writers, and ends when `stop` is set. Any
        other worker takes the lease from whoever holds it.
        """
        self._database = database
        self._stop = stop
        self._wait_seconds = _SHORT_WAIT_SECONDS if stop else None
        self._name = os.urandom(8).hex()
        self._has_lease = False

    def step(self, encoder: Embedder) -> int | None:
        """Embed for about a second, newest first. Return how many, or None if there is no work."""
        with self._database.read(is_chore=True) as connection:
            rows = []
            if _model_if_same(connection, encoder) and self._may_work(connection):
                rows = connection.execute(sql("vectors.backlog"), {"count": _BATCH}).fetchall()
        if not rows:
            self.rest()
            return None
        if not self._has_lease:
            with self._database.write(self._wait_seconds) as connection:
                if not self._take_lease(connection):
                    return None
        embedded = list(self._embed(encoder, map(Waiting._make, rows)))
        with self._database.write(self._wait_seconds) as connection:
            self._take_lease(connection)
            return save(connection, encoder, embedded)

    def claim(self) -> bool:
        """Take the lease if there is work, so that only one of many servers loads its model."""
        with self._database.read(is_chore=True) as connection:
            has_work = connection.execute(sql("vectors.backlog"), {"count": 1}).fetchall()
            if not (has_work and self._may_work(connection)):
                return False
        with self._database.write(self._wait_seconds) as connection:
            return self._take_lease(connection)

    def rest(self) -> None:
        """Give up the lease, so that no other worker has to wait for it to expire."""
        if self._has_lease:
            self._has_lease = False
            with suppress(StorageError), self._database.write_if_free() as connection:
                connection.execute(sql("vectors.end_lease"), {"worker": self._name})

    def _embed(self, encoder: Embedder, rows: Iterable[Waiting]) -> Iterator[Embedded]:
        deadline = time.monotonic() + _BATCH_SECONDS
        for row in rows:
            chunks = []
            for chunk in encoder.passage(row.text()):
                if self._stop and self._stop.is_set():
                    return
                chunks.append(chunk)
            yield Embedded(row, chunks)
            if time.monotonic() > deadline:
                return

    def _lease(self) -> dict[str, str | float]:
        return {"worker": self._name, "now": time.time(), "lease": _LEASE_SECONDS}

    def _may_work(self, connection: apsw.Connection) -> bool:
        other_worker = connection.execute(sql("vectors.other_worker"), self._lease()).get
        return not (self._stop and other_worker)

    def _take_lease(self, connection: apsw.Connection) -> bool:
        self._has_lease = self._may_work(connection)
        if self._has_lease:
            connection.execute(sql("vectors.take_lease"), self._lease())
        return self._has_lease


def _model_if_same(connection: apsw.Connection, encoder: Embedder) -> state.NotedModel | None:
    """Return the store's model, or None unless it is the one that the encoder runs."""
    model = state.noted_model(connection)
    return model if model and model.fingerprint == encoder.fingerprint else None

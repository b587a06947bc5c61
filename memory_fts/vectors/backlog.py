"""Embeds the memories that wait for a vector. The write lock is held only to save the vectors."""

import os
import threading
import time
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

import apsw

from ..core import records
from ..core.errors import StorageError
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import state
from .model_files import Embedder, Embedding

_BATCH = 256
# A batch is saved after this long, so that newer memories need not wait behind it.
_BATCH_SECONDS = 1.0
_LEASE_SECONDS = 10.0
_SHORT_WAIT_SECONDS = 0.5  # for the write lock, so that a server can close promptly


class Waiting(NamedTuple):
    """A memory that has no vector yet."""

    seq: int
    content: bytes
    tags: bytes | None
    intent: bytes | None

    def text(self) -> str:
        tags = ", ".join(records.read_list(records.decode(self.tags)))
        parts = (records.decode(self.content), records.decode(self.intent), tags)
        return "\n".join(filter(None, parts))


def waiting(connection: apsw.Connection, seq: int) -> Waiting | None:
    """Return the memory with this seq if it is in the backlog, and otherwise None."""
    row = connection.execute(sql("vectors.waiting"), {"seq": seq}).get
    return Waiting(*row) if row else None


def save(
    connection: apsw.Connection, fingerprint: str, embedded: dict[Waiting, list[Embedding]]
) -> int:
    """Save the vectors of the model with this fingerprint, and return the number of memories saved.

    A memory that was edited, deleted or embedded meanwhile is skipped, and so are all of them if
    the store has changed its model.
    """
    from . import calibration, stored_vectors

    model = state.stored_model(connection)
    if not model or model.fingerprint != fingerprint:
        return 0
    unchanged = [row for row in embedded if waiting(connection, row.seq) == row]
    for row in unchanged:
        connection.execute(sql("vectors.leave_backlog"), {"seq": row.seq})
        for vector, coverage in embedded[row]:
            calibrated = calibration.apply(model.calibration, vector)
            stored_vectors.add(connection, row.seq, calibrated, coverage)
    return len(unchanged)


class Worker:
    """Works through the backlog. A lease in the file keeps other processes from doing the same.

    A server's worker is given a `stop` event, and gives way to other workers and writers. A worker
    without one takes the lease from whoever holds it.
    """

    def __init__(self, database: Database, stop: threading.Event | None = None) -> None:
        self._database = database
        self._stop = stop
        self._wait_seconds = _SHORT_WAIT_SECONDS if stop else None
        self._name = os.urandom(8).hex()
        self._has_lease = False

    def claim(self, fingerprint: str) -> list[Waiting]:
        """Take the lease on embedding, and return the next memories to embed, newest first.

        The lease keeps other processes from doing the same work. Return nothing, and give up the
        lease, if no memory needs a vector from this model or another worker has the lease.
        """
        asked = {"fingerprint": fingerprint, "count": _BATCH}
        with self._database.read() as connection:
            may_work = self._may_work(connection)
            rows = connection.execute(sql("vectors.backlog"), asked) if may_work else ()
            batch = [Waiting(*row) for row in rows]
        if not batch:
            self.release()
        elif not self._has_lease:
            with self._database.write(self._wait_seconds) as connection:
                self._take_lease(connection)
        return batch if self._has_lease else []

    def embed(self, encoder: Embedder, batch: list[Waiting]) -> int:
        """Embed as much of the batch as takes about a second, and return how many were saved."""
        embedded: dict[Waiting, list[Embedding]] = {}
        deadline = time.monotonic() + _BATCH_SECONDS
        for row in batch:
            chunks = list(takewhile(lambda _: not self._is_stopped(), encoder.passage(row.text())))
            if self._is_stopped():
                break
            embedded[row] = chunks
            if time.monotonic() > deadline:
                break
        with self._database.write(self._wait_seconds) as connection:
            self._take_lease(connection)
            return save(connection, encoder.fingerprint, embedded)

    def release(self) -> None:
        """Give up the lease, so that no other worker has to wait for it to expire."""
        if self._has_lease:
            self._has_lease = False
            with suppress(StorageError), self._database.write_if_free() as connection:
                connection.execute(sql("vectors.end_lease"), {"worker": self._name})

    def _is_stopped(self) -> bool:
        return bool(self._stop and self._stop.is_set())

    def _lease(self) -> dict[str, str | float]:
        return {"worker": self._name, "now": time.time(), "lease": _LEASE_SECONDS}

    def _may_work(self, connection: apsw.Connection) -> bool:
        other_worker = connection.execute(sql("vectors.other_worker"), self._lease()).get
        return not (self._stop and other_worker)

    def _take_lease(self, connection: apsw.Connection) -> None:
        self._has_lease = self._may_work(connection)
        if self._has_lease:
            connection.execute(sql("vectors.take_lease"), self._lease())

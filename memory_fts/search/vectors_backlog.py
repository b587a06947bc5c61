"""Embeds the memories that wait for a vector. The write lock is held only to save them."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import apsw

from ..model import records
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import vectors

if TYPE_CHECKING:
    from ..embedding.encoder import Embedding, Encoder

_BATCH = 256
_BATCH_SECONDS = 1.0  # then what is done is saved, and newer memories get their turn
_LEASE_SECONDS = 10.0


class Waiting(NamedTuple):
    seq: int
    content: bytes
    tags: bytes | None
    intent: bytes | None

    def text(self) -> str:
        tags = ", ".join(records.read_list(records.decode(self.tags)))
        parts = (records.decode(self.content), records.decode(self.intent), tags)
        return "\n".join(filter(None, parts))


Embedded = list[tuple[Waiting, list["Embedding"]]]


def waiting(connection: apsw.Connection, seq: int) -> Waiting | None:
    row = connection.execute(sql("vectors.waiting"), {"seq": seq}).get
    return Waiting(*row) if row else None


def save(connection: apsw.Connection, encoder: "Encoder", embedded: Embedded) -> int:
    """Leaves out what was edited, deleted or embedded meanwhile. Gives how many were saved."""
    from . import vectors_stored

    model = vectors.noted_model(connection)
    if not model or model.fingerprint != encoder.fingerprint:
        return 0
    unchanged = [(row, chunks) for row, chunks in embedded if waiting(connection, row.seq) == row]
    for row, chunks in unchanged:
        connection.execute(sql("vectors.leave_backlog"), {"seq": row.seq})
        for chunk in chunks:
            vectors_stored.add(connection, row.seq, chunk.vector, chunk.legibility)
    return len(unchanged)


class Worker:
    """Works through the backlog. A lease in the file keeps other processes from doing the same."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._name = os.urandom(8).hex()
        self._has_lease = False

    def step(
        self, encoder: "Encoder", *, insist: bool = False, stop: Callable[[], bool] = bool
    ) -> int | None:
        """Embed the newest for a second. Gives how many, or None if there is nothing to do.

        :param insist: Take the lease from any other worker.
        :param stop: Asked after each memory.
        """
        with self._database.read() as connection:
            model = vectors.noted_model(connection)
            rows = connection.execute(sql("vectors.backlog"), {"count": _BATCH}).fetchall()
            may_work = insist or not self._is_taken(connection)
        if not (rows and may_work and model and model.fingerprint == encoder.fingerprint):
            self.rest()
            return None
        if not self._has_lease:
            with self._database.write() as connection:
                if not self._take_lease(connection, insist):
                    return None
        embedded: Embedded = []
        deadline = time.monotonic() + _BATCH_SECONDS
        for row in map(Waiting._make, rows):
            embedded.append((row, encoder.passage(row.text())))
            if stop():
                return None
            if time.monotonic() > deadline:
                break
        with self._database.write() as connection:
            self._take_lease(connection, insist)
            return save(connection, encoder, embedded)

    def rest(self, seconds: float | None = None) -> None:
        """Give up the lease, so that no other worker has to wait for its end."""
        if self._has_lease:
            self._has_lease = False
            with self._database.write(seconds) as connection:
                connection.execute(sql("vectors.end_lease"), {"worker": self._name})

    def _lease(self) -> dict[str, str | float]:
        return {"worker": self._name, "now": time.time(), "lease": _LEASE_SECONDS}

    def _is_taken(self, connection: apsw.Connection) -> bool:
        return bool(connection.execute(sql("vectors.other_worker"), self._lease()).get)

    def _take_lease(self, connection: apsw.Connection, insist: bool) -> bool:
        self._has_lease = insist or not self._is_taken(connection)
        if self._has_lease:
            connection.execute(sql("vectors.take_lease"), self._lease())
        return self._has_lease

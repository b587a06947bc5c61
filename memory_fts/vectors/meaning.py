"""Recall by meaning on one store. While the store has no model, this loads nothing."""

import atexit
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import apsw

from ..model.errors import BusyError, MemoryFtsError
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import backlog, loading, state
from .model_files import ModelError
from .state import NotedModel

if TYPE_CHECKING:
    from logging import Logger

    from .encoder import Encoder
    from .nearest import Allowed, Index
    from .stored_vectors import Vector, Vectors

_KEPT_MEANS = 8
_POLL_SECONDS = 0.5
_LOAD_WAIT_SECONDS = 3.0  # for this long after a server starts, a recall waits for the model
_RETRY_SECONDS = 5.0  # after a failure, which `embed` or the user may have mended since
_SAVE_WAIT_SECONDS = 1.0  # for the write lock; without it, the memory stays in the backlog
_CLOSING_WAIT_SECONDS = 10.0  # a thread that is inside the model at exit aborts the process
_LONGEST_AT_ONCE = 8_000  # bytes, half a second's work; a server embeds more in the background


class Probe(NamedTuple):
    """The embedding of a query or a memory, to search with."""

    vector: "Vector"  # of length 1
    legibility: float  # from 0 to 1: how far the model can read the text
    model: NotedModel


class Meaning:
    """Any thread may call. A `connection` is the caller's open transaction on the store."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._encoder: Encoder | None = None
        self._failed: tuple[NotedModel | None, float] = (None, 0.0)  # and when to try again
        self._index: Index | None = None
        self._background: threading.Thread | None = None
        self._first_load_over = threading.Event()
        self._wait_until = 0.0
        self._means: dict[object, Vector] = {}
        self._closed = threading.Event()

    def probe(self, connection: apsw.Connection, text: str) -> Probe | None:
        """None if the store has no model, it cannot be used, or a server is still loading it."""
        model = state.noted_model(connection)
        if model and (encoder := self._ready(model)):
            from . import calibration

            with suppress(ModelError):
                vector, legibility = encoder.query(text)
                return Probe(calibration.applied(model.calibration, vector), legibility, model)
        return None

    def probe_of(self, connection: apsw.Connection, seq: int) -> Probe | None:
        """From a memory's stored vector, if it has one. Needs no model."""
        if not (model := state.noted_model(connection)):
            return None
        from . import stored_vectors

        stored = stored_vectors.of_memory(connection, seq, model.dimensions)
        return Probe(*stored, model) if stored else None

    def nearest(
        self, connection: apsw.Connection, probe: Probe, count: int, allowed: "Allowed"
    ) -> list[int]:
        """The seqs of the most similar memories that the model can read, the nearest first.

        :param allowed: Says which of some seqs may be returned. It may be called several times,
            and be asked about hidden memories, deleted ones, and one seq twice.
        """
        if not _is_current(connection, probe):
            return []
        return self._shared_index().nearest(connection, probe.model, probe.vector, count, allowed)

    def similarities(
        self, connection: apsw.Connection, probe: Probe, seqs: Iterable[int]
    ) -> dict[int, float]:
        """The cosine of each memory's best chunk, if it has a vector and the model can read it."""
        from . import stored_vectors

        if not _is_current(connection, probe):
            return {}
        return stored_vectors.cosines(connection, probe.vector, seqs)

    def centred(
        self, connection: apsw.Connection, probe: Probe, seqs: list[int], sample: list[int]
    ) -> dict[int, float]:
        """The cosines of the `seqs` once the mean vector of the `sample` is taken off."""
        from . import stored_vectors

        key = (probe.model, connection.execute(sql("vectors.last_chunk")).get, *sample)
        if (mean := self._means.get(key)) is None:
            mean = stored_vectors.mean(connection, sample, probe.model.dimensions)
            self._means = {**dict(list(self._means.items())[-_KEPT_MEANS:]), key: mean}
        return stored_vectors.centred(connection, probe.vector, seqs, mean)

    def vectors_of(self, connection: apsw.Connection, seqs: Iterable[int]) -> "Vectors | None":
        """One for each of these memories that has one and is legible, if any. Needs no model."""
        if not (model := state.noted_model(connection)):
            return None
        from . import stored_vectors

        return stored_vectors.of_memories(connection, seqs, model.dimensions)

    def embed_now(self, memory_id: str) -> None:
        """Give a memory that was just written its vector. Call it outside any transaction.

        It never fails: the memory then stays in the backlog.
        """
        with suppress(MemoryFtsError):
            with self._database.read() as connection:
                if not (model := state.noted_model(connection)):
                    return
                seq = connection.execute(sql("memories.seq_of"), {"id": memory_id}).get
                row = backlog.waiting(connection, seq)
            if not row or (self._background and len(row.content) > _LONGEST_AT_ONCE):
                return
            if encoder := self._ready(model):
                embedded = backlog.Embedded(row, list(encoder.passage(row.text())))
                with self._database.write_if_free(_SAVE_WAIT_SECONDS) as connection:
                    backlog.save(connection, encoder, [embedded])

    def start_background(self) -> None:
        """From now on a thread loads the model and embeds the backlog."""
        with self._lock:
            if not self._background:
                self._wait_until = time.monotonic() + _LOAD_WAIT_SECONDS
                self._background = threading.Thread(target=self._work, daemon=True)
                self._background.start()
                atexit.register(self.close)

    def close(self) -> None:
        """Before the database is closed."""
        self._closed.set()
        if self._background:
            atexit.unregister(self.close)
            self._background.join(_CLOSING_WAIT_SECONDS)
        self._encoder = self._index = None

    def _loaded(self, model: NotedModel) -> "Encoder | None":
        encoder = self._encoder
        return encoder if encoder and encoder.fingerprint == model.fingerprint else None

    def _ready(self, model: NotedModel) -> "Encoder | None":
        if encoder := self._loaded(model):
            return encoder
        if self._background:
            self._first_load_over.wait(max(self._wait_until - time.monotonic(), 0))
            return self._loaded(model)
        self._encoder = encoder = self._load(model)
        return encoder

    def _load(self, model: NotedModel) -> "Encoder | None":
        failed, retry_at = self._failed
        if model == failed and time.monotonic() < retry_at:
            return None
        try:
            return loading.load(model.find())
        except ModelError as error:
            if model != failed:
                _log().warning("Recall goes by words alone. %s", error)
            self._failed = (model, time.monotonic() + _RETRY_SECONDS)
            return None

    def _shared_index(self) -> "Index":
        from .nearest import Index

        with self._lock:
            self._index = self._index or Index()
            return self._index

    def _work(self) -> None:
        worker = backlog.Worker(self._database, self._closed)
        pause = 0.0
        while not self._closed.wait(pause):
            try:
                pause = 0.0 if self._step(worker) else _POLL_SECONDS
            except BusyError:
                pause = _POLL_SECONDS
            except MemoryFtsError as error:
                _log().info("Embedding waits. %s", error)
                pause = _RETRY_SECONDS
        worker.rest()

    def _step(self, worker: backlog.Worker) -> bool:
        """Follow the store's choice of a model, and embed a batch. Says whether there was one."""
        with self._database.read(is_chore=True) as connection:
            model = state.noted_model(connection)
        encoder = model and (self._loaded(model) or self._load(model))
        self._encoder = encoder
        self._first_load_over.set()
        if not (model and encoder):
            self._index = None
            return False
        with self._database.read(is_chore=True) as connection:
            if state.noted_model(connection) == model:
                self._shared_index().refresh(connection, model, whole=True)  # so no recall has to
        return not self._database.read_only and worker.step(encoder) is not None


@cache
def _log() -> "Logger":
    import logging  # takes milliseconds, which every command would pay

    log = logging.getLogger(__name__)
    log.addHandler(logging.NullHandler())
    return log


def _is_current(connection: apsw.Connection, probe: Probe) -> bool:
    """The model may have been changed since the probe was made in an earlier transaction."""
    model = state.noted_model(connection)
    return model is not None and model.space == probe.model.space

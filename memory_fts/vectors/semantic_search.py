"""Recall by meaning on one store. While the store has no model, this loads nothing."""

import atexit
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import apsw

from ..core.errors import BusyError, MemoryFtsError
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import backlog, model_loader, state
from .model_files import ModelError, ModelFiles
from .model_loader import Embedder
from .state import NotedModel

if TYPE_CHECKING:
    from logging import Logger

    from .model_process import ModelProcess
    from .nearest import Allowed, Index
    from .stored_vectors import Vector, Vectors

Loaded = TypeVar("Loaded")

_CACHED_MEANS = 8
_POLL_SECONDS = 0.5
_LOAD_WAIT_SECONDS = 4.0  # the longest that a server's recalls wait for the model to load
_IDLE_SECONDS = 300.0  # a server that has not needed the model for this long unloads it
# A failed step is tried again after this long, since `embed` or the user may have mended it.
_RETRY_SECONDS = 5.0
_SAVE_WAIT_SECONDS = 1.0  # for the write lock; without it, the memory stays in the backlog
_CLOSING_WAIT_SECONDS = 10.0  # for the background thread to give up its lease
# This many bytes take half a second to embed. A server leaves longer texts to its thread.
_LONGEST_AT_ONCE = 8_000


class Probe(NamedTuple):
    """The embedding of a query or a memory, to search with."""

    vector: "Vector"  # of length 1
    legibility: float  # from 0 to 1: the text's language coverage
    model: NotedModel


class Meaning:
    """Embeds a store's queries and memories, and compares their vectors.

    It is safe to call from any thread. A `connection` is the caller's open transaction on the
    store.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._encoder: Embedder | None = None  # in this process, if there is no background thread
        self._process: ModelProcess | None = None
        self._needed_at = 0.0
        self._failed: tuple[NotedModel | None, float] = (None, 0.0)  # the model and its retry time
        self._index: Index | None = None
        self._background: threading.Thread | None = None
        self._awaited: threading.Event | None = None  # set when a load that was asked for is over
        self._wake = threading.Event()
        self._wait_until = 0.0
        self._means: dict[object, Vector] = {}
        self._closed = threading.Event()

    def probe(self, connection: apsw.Connection, text: str) -> Probe | None:
        """Embed a query. Return None if the store has no usable model, or it is still loading."""
        model = state.noted_model(connection)
        if model and (encoder := self._ready(model)):
            from . import calibration

            with suppress(ModelError):
                vector, legibility = encoder.query(text)
                return Probe(calibration.applied(model.calibration, vector), legibility, model)
        return None

    def probe_of(self, connection: apsw.Connection, seq: int) -> Probe | None:
        """Make a probe from a memory's stored vector, if it has one. This loads no model."""
        if not (model := state.noted_model(connection)):
            return None
        from . import stored_vectors

        stored = stored_vectors.of_memory(connection, seq, model.dimensions)
        return Probe(*stored, model) if stored else None

    def nearest(
        self, connection: apsw.Connection, probe: Probe, count: int, allowed: "Allowed"
    ) -> list[int]:
        """Return the seqs of the most similar memories that the model can read, nearest first.

        :param allowed: Says which of some seqs may be returned. It may be called several times,
            and be asked about hidden memories, deleted ones, and one seq twice.
        """
        if not _is_current(connection, probe):
            return []
        self._needed_at = time.monotonic()
        return self._shared_index().nearest(connection, probe.model, probe.vector, count, allowed)

    def similarities(
        self, connection: apsw.Connection, probe: Probe, seqs: Iterable[int]
    ) -> dict[int, float]:
        """Return the cosine of each memory's best chunk, if it has one that the model can read."""
        from . import stored_vectors

        if not _is_current(connection, probe):
            return {}
        return stored_vectors.cosines(connection, probe.vector, seqs)

    def centred(
        self, connection: apsw.Connection, probe: Probe, seqs: list[int], sample: list[int]
    ) -> dict[int, float]:
        """Return the cosines of the `seqs` after subtracting the mean vector of the `sample`."""
        from . import stored_vectors

        key = (probe.model, connection.execute(sql("vectors.last_chunk")).get, *sample)
        if (mean := self._means.get(key)) is None:
            mean = stored_vectors.mean(connection, sample, probe.model.dimensions)
            self._means = {**dict(list(self._means.items())[-_CACHED_MEANS:]), key: mean}
        return stored_vectors.centred(connection, probe.vector, seqs, mean)

    def vectors_of(self, connection: apsw.Connection, seqs: Iterable[int]) -> "Vectors | None":
        """Return the stored vectors of `seqs`, except of texts in a language that the model lacks.

        This does not load the model.
        """
        if not (model := state.noted_model(connection)):
            return None
        from . import stored_vectors

        return stored_vectors.of_memories(connection, seqs, model.dimensions)

    def embed_now(self, memory_id: str) -> None:
        """Give a memory that was just written its vector. Call it outside any transaction.

        If embedding fails, no error is raised and the memory stays in the backlog.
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
        """Start a thread that embeds the backlog, and keeps the model loaded only while needed."""
        with self._lock:
            if not self._background:
                self._background = threading.Thread(target=self._work, daemon=True)
                self._background.start()
                atexit.register(self.close)

    def close(self) -> None:
        """Stop the thread and unload the model. Call this before the database is closed."""
        self._closed.set()
        self._wake.set()
        if self._background:
            atexit.unregister(self.close)
            self._background.join(_CLOSING_WAIT_SECONDS)
        self._encoder = None
        self._unload()

    def _running(self, model: NotedModel) -> "ModelProcess | None":
        process = self._process
        is_usable = process and process.fingerprint == model.fingerprint and process.is_running
        return process if is_usable else None

    def _ready(self, model: NotedModel) -> Embedder | None:
        if self._encoder and self._encoder.fingerprint == model.fingerprint:
            return self._encoder
        if not self._background:
            self._encoder = encoder = self._load(model, model_loader.load)
            return encoder
        with self._lock:
            self._needed_at = time.monotonic()
            if process := self._running(model):
                return process
            if not (awaited := self._awaited):
                self._awaited = awaited = threading.Event()
                self._wait_until = self._needed_at + _LOAD_WAIT_SECONDS
        self._wake.set()
        awaited.wait(max(self._wait_until - time.monotonic(), 0))
        return self._running(model)

    def _unload(self) -> None:
        process, self._process, self._index = self._process, None, None
        if process:
            process.close()
            _return_freed_memory()

    def _may_try(self, model: NotedModel) -> bool:
        failed, retry_at = self._failed
        return model != failed or time.monotonic() >= retry_at

    def _load(self, model: NotedModel, load: Callable[[ModelFiles], Loaded]) -> Loaded | None:
        if not self._may_try(model):
            return None
        try:
            return load(model.find())
        except ModelError as error:
            if model != self._failed[0]:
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
        while not self._closed.is_set():
            self._wake.clear()
            try:
                pause = 0.0 if self._step(worker) else _POLL_SECONDS
            except BusyError:
                pause = _POLL_SECONDS
            except MemoryFtsError as error:
                _log().info("Embedding waits. %s", error)
                pause = _RETRY_SECONDS
            if not self._closed.is_set():
                self._wake.wait(pause)
        worker.rest()

    def _step(self, worker: backlog.Worker) -> bool:
        """Load or unload the model as needed, and embed a batch. Tell whether there was one."""
        with self._database.read(is_chore=True) as connection:
            model = state.noted_model(connection)
        with self._lock:
            if not model or time.monotonic() > self._needed_at + _IDLE_SECONDS:
                self._unload()
        is_writable, is_awaited = not self._database.read_only, bool(self._awaited)
        process = model and self._running(model)
        if model and not process and self._may_try(model):  # noqa: SIM102 (`claim` writes)
            if is_awaited or (is_writable and worker.claim()):
                self._unload()
                self._process = process = self._load(model, model_loader.load_in_child)
                self._needed_at = time.monotonic()
        with self._lock:
            if self._awaited and (process or is_awaited):
                self._awaited.set()
                self._awaited = None
        if not (model and process):
            worker.rest()
            return False
        with self._database.read(is_chore=True) as connection:
            if state.noted_model(connection) == model:
                # The index is refreshed here, so that no recall has to wait for that.
                self._shared_index().refresh(connection, model, cache_vectors=True)
        if not is_writable or worker.step(process) is None:
            return False
        self._needed_at = time.monotonic()
        return True


def _return_freed_memory() -> None:
    """Ask glibc to give back the memory that recalls have freed, which is some 20 MB."""
    import ctypes

    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@cache
def _log() -> "Logger":
    import logging  # takes milliseconds, which every command would pay

    log = logging.getLogger(__name__)
    log.addHandler(logging.NullHandler())
    return log


def _is_current(connection: apsw.Connection, probe: Probe) -> bool:
    """Tell whether the store still has the model that made the probe in an earlier transaction."""
    model = state.noted_model(connection)
    return model is not None and model.space == probe.model.space

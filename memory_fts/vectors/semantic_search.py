"""Runs a store's embedding model when it is needed. While the store has none, this loads nothing.

A command loads the model into its own process. A server, which calls `start_background`, runs it in
a child process, stops that when idle, and embeds what other programs write.
"""

import atexit
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import apsw

from ..core.errors import BusyError, MemoryFtsError
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import backlog, model_loader, state
from .model_files import Embedder, ModelError
from .state import StoredModel

if TYPE_CHECKING:
    from logging import Logger

    from .model_process import ModelProcess
    from .nearest import Index
    from .stored_vectors import Vector

_POLL_SECONDS = 0.5
_LOAD_WAIT_SECONDS = 4.0  # the longest that a server's recalls wait for the model to load
_IDLE_SECONDS = 300.0  # a server that has not needed the model for this long unloads it
# A failed load or batch is tried again after this long, as the user may have mended the cause.
_RETRY_SECONDS = 5.0
_SAVE_WAIT_SECONDS = 1.0  # for the write lock; without it, the memory stays in the backlog
_CLOSING_WAIT_SECONDS = 10.0  # for both threads to end, so that the lease is given up
# This many bytes take half a second to embed. A server embeds longer texts in the background.
_LONGEST_AT_ONCE = 8_000


class EmbeddedQuery(NamedTuple):
    vector: "Vector"  # calibrated, and of length 1
    coverage: float  # how well the model reads the query's language, from 0 to 1
    model: StoredModel


class SemanticSearch:
    """Embeds a store's queries and memories. It is safe to call from any thread."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._index: Index | None = None
        self._encoder: Embedder | None = None  # the model in this process
        self._process: ModelProcess | None = None  # the model in a child process
        self._background: threading.Thread | None = None
        self._loader: threading.Thread | None = None  # starts the child process
        self._wait_until: float | None = None  # set by the first call that waits for the loader
        self._needed_at = self._retry_at = 0.0

    def embed_query(self, connection: apsw.Connection, text: str) -> EmbeddedQuery | None:
        """Embed a query. Return None if the store has no usable model, or it is still loading."""
        model = state.stored_model(connection)
        if model and (encoder := self._encoder_for(model)):
            from . import calibration

            try:
                vector, coverage = encoder.query(text)
                return EmbeddedQuery(calibration.apply(model.calibration, vector), coverage, model)
            except ModelError as error:
                _log().warning("This recall goes by words alone. %s", error)
        return None

    def embed_now(self, memory_id: str) -> None:
        """Give a memory that was just written its vector. Call it outside any transaction.

        If embedding fails, no error is raised and the memory stays in the backlog.
        """
        with suppress(MemoryFtsError):
            with self._database.read() as connection:
                if not (model := state.stored_model(connection)):
                    return
                seq = connection.execute(sql("memories.seq_of"), {"id": memory_id}).get
                row = backlog.waiting(connection, seq)
            if not row or (self._background and len(row.content) > _LONGEST_AT_ONCE):
                return
            if encoder := self._encoder_for(model):
                chunks = list(encoder.passage(row.text()))
                with self._database.write_if_free(_SAVE_WAIT_SECONDS) as connection:
                    backlog.save(connection, encoder.fingerprint, {row: chunks})

    def index(self) -> "Index":
        """Return the in-memory index of the vectors, which is dropped along with an idle model."""
        from .nearest import Index

        with self._lock:
            self._needed_at = time.monotonic()
            self._index = self._index or Index()
            return self._index

    def start_background(self) -> None:
        """Start a thread that embeds the backlog, and keeps the model loaded only while needed."""
        with self._lock:
            if not self._background:
                self._background = threading.Thread(target=self._work, daemon=True)
                self._background.start()
                atexit.register(self.close)

    def close(self) -> None:
        """Stop the threads and unload the model. Call this before the database is closed."""
        with self._lock:
            self._closed.set()
        atexit.unregister(self.close)
        deadline = time.monotonic() + _CLOSING_WAIT_SECONDS
        for thread in filter(None, (self._background, self._loader)):
            thread.join(deadline - time.monotonic())
        self._unload()

    def _encoder_for(self, model: StoredModel) -> Embedder | None:
        """Load the model if need be and return it, or None if that fails or takes too long."""
        if not self._background:
            if not self._loaded(model) and self._may_load(model):
                self._load(model)
            return self._loaded(model)
        if loader := self._start_loader(model):
            # All calls share one deadline, so that a slow load delays only the first of them.
            self._wait_until = deadline = self._wait_until or time.monotonic() + _LOAD_WAIT_SECONDS
            loader.join(deadline - time.monotonic())
        return self._loaded(model)

    def _start_loader(self, model: StoredModel) -> threading.Thread | None:
        """Start to load the model in a child process if need be. Return the thread that does so."""
        with self._lock:
            self._needed_at = time.monotonic()
            is_loading = self._loader and self._loader.is_alive()
            if not (is_loading or self._loaded(model)) and self._may_load(model):
                self._unload()
                self._wait_until = None
                self._loader = threading.Thread(target=self._load, args=[model], daemon=True)
                self._loader.start()
            return self._loader

    def _loaded(self, model: StoredModel) -> Embedder | None:
        """Return the encoder for this model if it is ready for use, and otherwise None."""
        process = self._process
        encoder = process if process and process.is_running else self._encoder
        return encoder if encoder and encoder.fingerprint == model.fingerprint else None

    def _may_load(self, model: StoredModel) -> bool:
        has_just_failed = model in state.load_failures and time.monotonic() < self._retry_at
        return not (has_just_failed or self._closed.is_set())

    def _load(self, model: StoredModel) -> None:
        """Load the model here, or in a child process for a server. Record and log a failure."""
        files = None
        try:
            files = model.find()
            if self._background:
                from .model_process import ModelProcess

                self._process = ModelProcess(files)
                if self._closed.is_set():  # `close` may have stopped waiting for this thread.
                    self._unload()
            else:
                self._encoder = model_loader.load(files)
            state.load_failures.pop(model, None)
        except ModelError as error:
            if model not in state.load_failures:
                _log().warning("Recall goes by words alone. %s", error)
            state.load_failures[model] = str(error) if files else None
            self._retry_at = time.monotonic() + _RETRY_SECONDS

    def _unload(self) -> None:
        process = self._process
        self._process = self._encoder = self._index = None
        if process:
            process.close()
            _return_freed_memory()

    def _work(self) -> None:
        worker, pause = backlog.Worker(self._database, self._closed), 0.0
        while not self._closed.wait(pause):
            try:
                pause = 0.0 if self._step(worker) else _POLL_SECONDS
            except MemoryFtsError as error:
                _log().info("Embedding waits. %s", error)
                pause = _POLL_SECONDS if isinstance(error, BusyError) else _RETRY_SECONDS
        worker.release()

    def _step(self, worker: backlog.Worker) -> bool:
        """Do one round of background work, and tell whether it embedded a batch of memories.

        It also unloads the model if that has been idle, and refreshes the index of vectors.
        """
        with self._database.read() as connection:
            model = state.stored_model(connection)
            if model and (index := self._index):
                index.refresh(connection, model)  # This spares the next recall the wait.
        with self._lock:
            if not model or time.monotonic() > self._needed_at + _IDLE_SECONDS:
                self._unload()
        if not model or self._database.read_only or not self._may_load(model):
            worker.release()
            return False
        # The lease is taken first, so that only one of many servers loads its model for this.
        batch = worker.claim(model.fingerprint)
        if batch and (loader := self._start_loader(model)):
            loader.join(_POLL_SECONDS)
        if not (batch and (encoder := self._loaded(model))):
            return False
        worker.embed(encoder, batch)
        return True


def _return_freed_memory() -> None:
    """Ask glibc to give back the memory that recalls have freed, which is some 20 MB."""
    import ctypes

    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@cache
def _log() -> "Logger":
    import logging  # This import takes milliseconds, which every command would pay.

    log = logging.getLogger(__name__)
    log.addHandler(logging.NullHandler())
    return log

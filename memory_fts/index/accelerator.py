"""Updates the in-memory index for each recall, and saves and preloads it in a thread."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import apsw

from ..core import records
from ..core.errors import StorageError
from ..memories.filters import Filters
from ..storage.connections import closed
from ..storage.database import Database
from ..storage.sqlfiles import sql
from ..text import languages, spelling
from .mirror import Mirror, View
from .postings import PostingCache

# A command or a hook exits after fewer recalls, and would gain nothing from a warm cache.
_RECALLS_BEFORE_WARMING = 3
# Background work pauses this long after a recall, so that it does not slow the next one.
_IDLE_SECONDS = 0.05
_SAMPLED_TEXTS = 10_000
_WARMED_WORDS = 25_000
# Warming reads this much in one transaction, and then gives way to any recall that has come.
_TEXTS_AT_ONCE = 50
_WORDS_AT_ONCE = 10


class Accelerator:
    """Owns a large store's in-memory index, which spares a recall from reading every match.

    To warm the index is to read the posting lists of common words before a query needs them.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()  # held while the mirror changes
        self._mirror: Mirror | None = None
        self._warmed: PostingCache | None = None
        self._recalls = 0
        self._last_recall = 0.0
        self._worker: threading.Thread | None = None
        self._closing = False

    def view(self, connection: apsw.Connection, filters: Filters, now: float) -> View:
        """Update the in-memory index, and return a view of it for one recall with these filters.

        Call this before the connection's transaction has read anything, or the transaction could
        see an older state of the store than the index does.
        """
        with self._lock:
            return View(connection, self._current(connection), filters, now)

    def after_recall(self) -> None:
        """Note that a recall has ended, and start background work on the index if any is due.

        That work is to save the index's snapshot, and to preload the posting lists of common words.
        """
        self._recalls += 1
        self._last_recall = time.monotonic()
        if (mirror := self._mirror) and (mirror.needs_saving or self._needs_warming(mirror)):
            self._start_worker()

    def prepare(self, *, in_background: bool) -> None:
        """Load the index before the first recall. In the background, also preload posting lists."""
        if in_background:
            self._recalls = _RECALLS_BEFORE_WARMING
            self._start_worker()
        else:
            self._maintain()

    def close(self) -> None:
        self._closing = True
        if self._worker:
            self._worker.join()

    def _current(self, connection: apsw.Connection) -> Mirror:
        """Return the in-memory index, after updating or reloading it. The caller holds the lock."""
        # The mirror is unset meanwhile, so that an update that fails halfway is never used.
        mirror, self._mirror = self._mirror, None
        if not mirror or not mirror.update(connection):
            mirror = self._warmed = None  # Free the old mirror before loading the new one.
            mirror = Mirror(connection)
        self._mirror = mirror
        return mirror

    def _needs_warming(self, mirror: Mirror) -> bool:
        return self._warmed is not mirror.cache and self._recalls >= _RECALLS_BEFORE_WARMING

    def _start_worker(self) -> None:
        with self._lock:
            if not self._closing and not (self._worker and self._worker.is_alive()):
                self._worker = threading.Thread(target=self._maintain, daemon=True)
                self._worker.start()

    def _maintain(self) -> None:
        """Load the in-memory index, save its snapshot and preload posting lists, each if it is due.

        These steps only add speed, so their storage errors are ignored.
        """
        with suppress(StorageError), self._database.read() as connection, self._lock:
            self._current(connection)
        if self._mirror and self._mirror.needs_saving and not self._database.read_only:
            with suppress(StorageError), self._database.write_if_free() as connection, self._lock:
                self._current(connection).save(connection)
        if (mirror := self._mirror) and self._needs_warming(mirror):
            self._warmed = mirror.cache
            with suppress(StorageError):
                self._warm(self._commonest_stems(mirror))

    def _warm(self, stems: list[str]) -> None:
        """Read the posting lists of these stems until the cache is full."""
        for start in range(0, len(stems), _WORDS_AT_ONCE):
            with self._view_when_idle() as view:
                if view.cache.is_full:
                    return
                for stem in stems[start : start + _WORDS_AT_ONCE]:
                    view.cache.read_ahead(view.connection, view.rows, view.version, stem)

    def _commonest_stems(self, mirror: Mirror) -> list[str]:
        """Find the commonest word stems in a sample of memories, to preload their posting lists.

        Those lists are the longest, and so the slowest to read during a recall.
        """
        seqs = mirror.rows.seq[:: max(len(mirror.rows.seq) - 1, 0) // _SAMPLED_TEXTS + 1].tolist()
        stop_words = languages.stop_words(languages.ENGLISH)
        counts: Counter[str] = Counter()
        searchable: set[str] = set()
        for start in range(0, len(seqs), _TEXTS_AT_ONCE):
            with self._view_when_idle() as view:
                some = records.to_json(seqs[start : start + _TEXTS_AT_ONCE])
                for (text,) in view.connection.execute(sql("words.texts"), (some,)):
                    words = set(spelling.words(spelling.fold(records.decode(text)).lower()))
                    # Stop words are counted too: "ores" stems to "or", and shares its long list.
                    counts.update(set(spelling.stems(" ".join(words))))
                    searchable.update(spelling.stems(" ".join(words - stop_words)))
        return [stem for stem, _ in counts.most_common(_WARMED_WORDS) if stem in searchable]

    @contextmanager
    def _view_when_idle(self) -> Iterator[View]:
        """Yield a view of the index once no recall is active, so background work slows none.

        Raise if the store closes during the wait.
        """
        while not self._closing and time.monotonic() < self._last_recall + _IDLE_SECONDS:
            time.sleep(_IDLE_SECONDS)
        if self._closing:
            raise closed(self._database.path)
        with self._database.read() as connection:
            yield self.view(connection, Filters(), 0)

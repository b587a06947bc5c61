"""The entry point of recall. It searches in SQL, helped by an in-memory index in a large store."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..core import tuning
from ..core.records import Hit
from ..memories.filters import Filters
from ..storage.database import Database
from ..storage.half_life import half_life_days
from ..storage.sqlfiles import sql
from ..vectors.semantic_search import Meaning, Probe
from . import ranking, top, turns
from .search import Search

if TYPE_CHECKING:
    from ..index.accelerator import Accelerator


class Engine:
    def __init__(self, database: Database, half_life: float | None) -> None:
        """If `half_life` is None, use the half-life that the store's file records."""
        self._database = database
        self._half_life = half_life
        self._lock = threading.Lock()
        self._loaded_accelerator: Accelerator | None = None
        self._last_recall = 0.0
        self.meaning = Meaning(database)

    def recall(
        self,
        text: str,
        filters: Filters,
        limit: int,
        now: float,
        min_match: float = 0.0,
        *,
        event: str | None = None,
    ) -> list[Hit]:
        """Rank the memories for a text, without reinforcing any of them.

        A hook also passes the whole `event` that it took the text from, which is searched for cues.
        Nobody wrote an event as a query, so quotes in it do not ask for an exact phrase.
        """
        tuned = tuning.current()._replace(quoted_phrases=False) if event else tuning.current()
        self._last_recall = time.monotonic()
        if not event and (recap := self._recap(text, filters, limit, now)):
            return recap
        with self.search(filters, now) as search:
            query = ranking.prepare(search, text, self.meaning, tuned)
            hits = ranking.best(query._replace(event=event), limit, min_match)
            return turns.attach(search, hits)

    def _recap(self, text: str, filters: Filters, limit: int, now: float) -> list[Hit]:
        """Answer a question such as "what did we do yesterday?" with that time's history.

        Return nothing if the text names a topic, or if no conversation was imported for that time.
        """
        if not (period := turns.asked_about(text, now)):
            return []
        since, until = period
        filters = filters._replace(
            since=max(since, filters.since or since), until=min(until, filters.until or until)
        )
        with self._database.read() as connection:
            if not (openings := turns.sessions(connection, filters, now, limit)):
                return []
            return turns.merged(openings, turns.stored(connection, filters, now, limit), limit)

    def is_idle(self, seconds: float) -> bool:
        return time.monotonic() > self._last_recall + seconds

    def _accelerator(self) -> "Accelerator | None":
        """Return the in-memory index, or None for a small store, which need not load numpy."""
        min_rows = tuning.current().accelerated_from
        if min_rows is None:
            return None
        with self._lock:
            if not self._loaded_accelerator:
                with self._database.read() as connection:
                    if connection.execute(sql("words.last_seq")).get < min_rows:
                        return None
                from ..index.accelerator import Accelerator

                self._loaded_accelerator = Accelerator(self._database)
            return self._loaded_accelerator

    @contextmanager
    def search(self, filters: Filters, now: float) -> Iterator[Search]:
        accelerator = self._accelerator()
        with self._database.read() as connection:
            index = accelerator.view(connection, filters, now) if accelerator else None
            half_life = half_life_days(connection, self._half_life)
            yield Search(connection, filters, now, half_life, index)
        if accelerator:
            accelerator.note_recall()

    def heaviest(self, filters: Filters, limit: int, now: float) -> list[Hit]:
        """Return the memories with the highest weight, which answer an empty query.

        Most calls can read them from the sort keys that triggers keep in the file.
        """
        if tuning.current().accelerated_from is not None:
            with self._database.read() as connection:
                half_life = half_life_days(connection, self._half_life)
                search = Search(connection, filters, now, half_life, None)
                if top.has_stored_order(search):
                    return top.from_stored_order(search, limit)
        with self.search(filters, now) as search:
            return top.by_weighing(search, limit)

    def nearest(self, probe: Probe, filters: Filters, now: float, count: int) -> list[int]:
        """Return the seqs of the memories that are most similar in meaning to the probe."""
        with self.search(filters, now) as search:
            if search.index:
                return self.meaning.nearest(
                    search.connection, probe, count, search.index.is_visible
                )
            cosines = self.meaning.similarities(search.connection, probe, search.all_seqs())
        return sorted(cosines, key=cosines.__getitem__, reverse=True)[:count]

    def prepare(self, *, in_background: bool = False) -> None:
        """Load the index of a large store, and save its snapshot if one is due."""
        if accelerator := self._accelerator():
            accelerator.prepare(in_background=in_background)

    def close(self) -> None:
        self.meaning.close()
        if self._loaded_accelerator:
            self._loaded_accelerator.close()

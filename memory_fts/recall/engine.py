"""The entry point of recall. It searches in SQL, helped by an in-memory index in a large store."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..core import fields, records, tuning
from ..core.records import Hit, to_json
from ..memories.filters import Filters
from ..storage.connections import half_life_days, saved_half_life
from ..storage.database import Database
from ..storage.sqlfiles import sql
from ..vectors.semantic_search import SemanticSearch
from . import turns
from .ranking import Ranking
from .search import SPARE, WIDENING, Search

if TYPE_CHECKING:
    from ..index.accelerator import Accelerator

_MOST_COUNTED = 2_000  # The search for the most selective filter stops counting at this many rows.


class Engine:
    """Answers the recalls on one store, and owns its in-memory index and its embedding model."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._loaded_accelerator: Accelerator | None = None
        self._last_recall = 0.0
        self.semantic = SemanticSearch(database)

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
        """Rank the memories for a text, without recording that they were recalled.

        A hook also passes `event`, the whole prompt or error that it took the text from. That is
        searched for cues, the trigger phrases that are stored with memories.
        """
        self._last_recall = time.monotonic()
        if not event and (recap := turns.recap(self._database, text, filters, limit, now)):
            return recap
        with self.search(filters, now) as search:
            hits = Ranking(search, self.semantic, text, event).best(limit, min_match)
            turns.attach_answers(search, hits)
            return hits

    def heaviest(self, filters: Filters, limit: int, now: float) -> list[Hit]:
        """Return the memories with the highest weight, which answer an empty query."""
        with self.search(filters, now, use_index=False) as search:
            if _has_stored_order(search):
                return _heaviest(search, limit, _facets(search), [])
        with self.search(filters, now) as search:
            if not search.index:
                return _heaviest(search, limit, [], search.seqs("words.recallable"))
            from ..index import candidates

            count = limit + SPARE
            while True:
                seqs = candidates.heaviest(search.index, search.half_life, count)
                hits = _heaviest(search, limit, [], seqs)
                if len(hits) == limit or len(seqs) < count:
                    return hits
                count *= WIDENING

    @contextmanager
    def search(self, filters: Filters, now: float, *, use_index: bool = True) -> Iterator[Search]:
        """Open a read transaction, with a current view of the in-memory index if there is one."""
        accelerator = self._accelerator() if use_index else None
        with self._database.read() as connection:
            index = accelerator.view(connection, filters, now) if accelerator else None
            yield Search(connection, filters, now, half_life_days(connection), index)
        if accelerator:
            accelerator.after_recall()

    def is_idle(self, seconds: float) -> bool:
        """Tell whether no recall has begun in this many seconds."""
        return time.monotonic() > self._last_recall + seconds

    def prepare(self, *, in_background: bool = False) -> None:
        """Load a large store's in-memory index before the first recall needs it.

        If the index's snapshot in the file is missing or far behind, a new one is saved.
        """
        if accelerator := self._accelerator():
            accelerator.prepare(in_background=in_background)

    def close(self) -> None:
        self.semantic.close()
        if self._loaded_accelerator:
            self._loaded_accelerator.close()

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


def _has_stored_order(search: Search) -> bool:
    """Tell whether an empty query can be answered from the file's presorted lists of memories.

    They are sorted by weight. They cannot be used if they were sorted for another half-life, or
    with a filter by date, confidence, trust or author.
    """
    wanted, connection = search.filters, search.connection
    if tuning.current().accelerated_from is None:  # Tests turn every shortcut off in this way.
        return False
    if any((wanted.since, wanted.until, wanted.min_confidence, wanted.min_trust, wanted.author)):
        return False
    is_reordering = connection.execute(sql("format.is_reordering")).get
    return not is_reordering and search.half_life == saved_half_life(connection)


def _facets(search: Search) -> list[str]:
    """Choose which of the file's presorted lists of memories to read for an empty query.

    The file keeps such a list, called a facet, for each tag, category and project, sorted by
    weight. The facets of the most selective filter are chosen, or else those of every category.
    """
    filters, choices = search.filters, []
    if filters.tags:
        choices.append([f"t{tag}" for tag in filters.stored_tags(search.connection)])
    if filters.category:
        choices.append([f"c{filters.category}"])
    if filters.project:
        choices.append([f"p{filters.project}", *([] if filters.only_project else ["p"])])
    return min(
        choices,
        key=lambda facets: search.value(
            "top.facet_size", facets=to_json(facets), most=_MOST_COUNTED
        ),
        default=[f"c{category}" for category in fields.CATEGORIES],
    )


def _heaviest(search: Search, limit: int, facets: list[str], seqs: list[int]) -> list[Hit]:
    """Return the `limit` memories with the highest weight, out of `facets` and `seqs`.

    A facet is the stored list of the memories with one tag, category or project.
    """
    rows = search.rows(
        "top.heaviest", facets=to_json(facets), candidates=to_json(seqs), limit=limit
    )
    return [Hit(**records.from_row(row), relevance_score=row[-1], weight=row[-1]) for row in rows]

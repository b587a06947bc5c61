"""Recall on one store. numpy loads when it is first needed, so other commands start fast."""

import threading
from typing import TYPE_CHECKING

import apsw

from ..model import limits, scoring
from ..model.records import Hit
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import top, tuning
from .filters import Filters
from .meaning import Meaning, Probe

if TYPE_CHECKING:
    from .keeper import Keeper


class Engine:
    def __init__(self, database: Database, half_life: float | None) -> None:
        """A `half_life` of None follows the file's."""
        self._database = database
        self._half_life = half_life
        self._lock = threading.Lock()
        self._made_keeper: Keeper | None = None
        self.meaning = Meaning(database)

    @property
    def _keeper(self) -> "Keeper":
        from .keeper import Keeper

        with self._lock:
            self._made_keeper = self._made_keeper or Keeper(self._database)
            return self._made_keeper

    def matching(
        self, query: str, filters: Filters, limit: int, now: float, min_match: float = 0.0
    ) -> list[Hit]:
        """The best memories for the query. Reinforces nothing."""
        from .ranking import Ranking

        with self._keeper.view(filters, now) as view:
            half_life = self._half_life or _file_half_life(view.connection)
            ranking = Ranking(view, query, self.meaning, half_life, tuning.current())
            hits = ranking.hits(max(limit, limits.RECALL_RESULTS) if min_match else limit)
        return [hit for hit in hits if (hit.match or 0) >= min_match][:limit]

    def heaviest(self, filters: Filters, limit: int, now: float) -> list[Hit]:
        exhaustive = tuning.current().exhaustive
        with self._database.read() as connection:
            stored = _file_half_life(connection)
            in_order = not connection.execute(sql("format.is_reordering")).get
            half_life = self._half_life or stored
            if (
                in_order
                and half_life == stored
                and top.has_stored_order(filters)
                and not exhaustive
            ):
                return top.heaviest(connection, filters, limit, now, half_life)
        from .candidates import SPARE, WIDENING, heaviest

        with self._keeper.view(filters, now) as view:
            count = len(view.visible) if exhaustive else limit + SPARE
            while True:
                positions = heaviest(view, half_life, count)
                seqs = view.rows.seq[positions].tolist()
                hits = top.heaviest(
                    view.connection, filters, limit, now, half_life, candidates=seqs
                )
                if len(hits) == limit or len(seqs) < count or not count:
                    return hits
                count *= WIDENING

    def nearest(self, probe: Probe, filters: Filters, now: float, count: int) -> list[int]:
        """The seqs of the most similar memories. Check the filters again in SQL, which is exact."""
        with self._keeper.view(filters, now) as view:
            return self.meaning.nearest(view.connection, probe, count, view.is_visible)

    def prepare(self, *, in_background: bool = False) -> None:
        """Load what recall keeps in memory, and save the snapshot if one is due."""
        self._keeper.prepare(in_background=in_background)

    def close(self) -> None:
        self.meaning.close()
        if self._made_keeper:
            self._made_keeper.close()


def _file_half_life(connection: apsw.Connection) -> float:
    return connection.execute(sql("format.half_life")).get or scoring.DEFAULT_HALF_LIFE_DAYS

"""Recall on one store. numpy loads when it is first needed, so other commands start fast."""

import threading
from functools import cache
from typing import TYPE_CHECKING

from ..model import limits
from ..model.records import Hit
from ..storage.database import Database
from ..storage.half_life import half_life_days
from ..storage.sqlfiles import sql
from . import newer, top, tuning, vectors
from .filters import Filters
from .meaning import Meaning, Probe
from .pairs import Pairs

if TYPE_CHECKING:
    from .keeper import Keeper
    from .ranking import Ranking


@cache  # an import statement in each recall would take a hundredth of its time
def _ranking() -> "type[Ranking]":
    from .ranking import Ranking

    return Ranking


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
        with self._lock:
            if not self._made_keeper:
                from .keeper import Keeper

                self._made_keeper = Keeper(self._database)
            return self._made_keeper

    def matching(
        self, query: str, filters: Filters, limit: int, now: float, min_match: float = 0.0
    ) -> list[Hit]:
        """The best hits, with the later memories that may have outdated them. Reinforces none."""
        wanted = max(limit, newer.LEAST_HITS)
        with self._keeper.view(filters, now) as view:
            half_life = half_life_days(view.connection, self._half_life)
            meaning = self.meaning if vectors.noted_model(view.connection) else None
            ranking = _ranking()(view, query, meaning, half_life, tuning.current())
            if min_match:
                hits = ranking.hits(max(wanted, limits.RECALL_RESULTS))
                hits = [hit for hit in hits if (hit.match or 0) >= min_match][:wanted]
            else:
                hits = ranking.hits(wanted)
            pairs = Pairs(view.connection, filters, now)
            return newer.mark(pairs, meaning, hits, limit, now, half_life)

    def heaviest(self, filters: Filters, limit: int, now: float) -> list[Hit]:
        exhaustive = tuning.current().exhaustive
        with self._database.read() as connection:
            stored = half_life_days(connection)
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

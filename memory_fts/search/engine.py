"""Recall on one store."""

from ..model.records import Hit
from ..storage.database import Database
from .filters import Filters
from .recall import Recall
from .tuning import Tuning


class Engine:
    def __init__(self, database: Database, half_life: float | None) -> None:
        self._database = database
        self._half_life = half_life
        self.tuning = Tuning()

    def matching(
        self, query: str, filters: Filters, limit: int, now: float, min_match: float = 0.0
    ) -> list[Hit]:
        with self._database.read() as connection:
            recall = Recall(connection, filters, limit, now, self._half_life, self.tuning)
            return recall.matching(query)

    def heaviest(
        self, filters: Filters, limit: int, now: float, *, pinned_first: bool = False
    ) -> list[Hit]:
        with self._database.read() as connection:
            recall = Recall(connection, filters, limit, now, self._half_life, self.tuning)
            return recall.heaviest(pinned_first=pinned_first)

    def close(self) -> None:
        """Nothing is kept between recalls."""

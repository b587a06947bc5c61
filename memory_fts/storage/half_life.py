"""How fast a store's memories fade."""

import apsw

from ..model import scoring
from .sqlfiles import sql


def half_life_days(connection: apsw.Connection, given: float | None = None) -> float:
    """The given half-life, else the file's."""
    days: float | None = given or connection.execute(sql("format.half_life")).get
    return days or scoring.DEFAULT_HALF_LIFE_DAYS

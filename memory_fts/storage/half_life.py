"""Reads and saves the half-life, which sets how fast a store's memories fade."""

from contextlib import suppress

import apsw

from ..core import weights
from ..core.errors import StorageError
from .database import Database
from .sqlfiles import sql


def half_life_days(connection: apsw.Connection, given: float | None = None) -> float:
    """Return the given half-life, or else the file's, or else the default."""
    days: float | None = given or connection.execute(sql("format.half_life")).get
    return days or weights.DEFAULT_HALF_LIFE_DAYS


def save_half_life(database: Database, days: float) -> None:
    """Write the configured half-life into the file, where its views and triggers read it.

    A locked or read-only file is left as it is. Recall is then still correct, only slower.
    """
    with suppress(StorageError):
        with database.read() as connection:
            saved = half_life_days(connection)
        if saved != days:
            with database.write(seconds=1.0) as connection:
                connection.execute(sql("format.set_half_life"), {"days": days})

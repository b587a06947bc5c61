"""Writes the configured half-life into the file, where its views and triggers read it."""

from contextlib import suppress

from ..model.errors import StorageError
from .database import Database
from .half_life import half_life_days
from .sqlfiles import sql


def save_half_life(database: Database, days: float) -> None:
    """A locked or read-only file is left as it is: recall is then still right, only slower."""
    with suppress(StorageError):
        with database.read() as connection:
            saved = half_life_days(connection)
        if saved != days:
            with database.write(seconds=1.0) as connection:
                connection.execute(sql("format.set_half_life"), {"days": days})

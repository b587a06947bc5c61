"""Checks again which of a project's imported files are public, before colleagues get them."""

import os
from pathlib import Path

from ..model import paths, records
from ..projects import projects
from ..storage.database import Database
from ..storage.sqlfiles import sql
from .locations import Locations


def recheck_places(database: Database, project: str) -> None:
    """Make private what git has begun to ignore, and place the imports of earlier formats."""
    with database.long_read() as connection:
        rows = connection.execute(
            sql("sources.public_or_unplaced"), {"project": project}
        ).fetchall()
    checkouts, locations = projects.folders(database, project), Locations(database.path, False)
    changes = []
    for source, place in (map(records.decode, row) for row in rows):
        if paths.is_absolute(source) and "\0" not in source and os.path.isfile(source):  # noqa: PTH113 (never raises)
            file = Path(source).resolve()
            found = locations.of(file) if any(map(file.is_relative_to, checkouts)) else None
            if found and found.place.startswith(records.REPOSITORY) != bool(place):
                changes.append(
                    found._asdict() | {"project": project, "source": source, "was": place}
                )
    if changes:
        with database.write() as connection:
            connection.executemany(sql("sources.set_place"), changes)

"""Finds the memories that are no longer of use, and hides them."""

from typing import TypedDict

import apsw

from ..core import records, times
from ..core.records import Memory
from ..memories import brief_order
from ..storage.connections import half_life_days
from ..storage.database import Database
from ..storage.sqlfiles import sql

_FADED_WEIGHT = 0.01  # An unused memory with default values falls to this weight in 5.6 half-lives.
_BATCH = 1_000


class Prunable(TypedDict):
    id: str
    reason: str  # expired, useless or faded
    weight: float
    content: str  # the beginning of the text


def find(
    connection: apsw.Connection, project: str | None, now: float, among: list[str] | None = None
) -> list[Prunable]:
    """List a project's expired, useless and faded memories. `among` limits it to those ids."""
    parameters = {
        "ids": None if among is None else records.to_json(among),
        "project": project,
        "today": times.julian_day(now),
        "half_life": half_life_days(connection),
        "faded_weight": _FADED_WEIGHT,
        "useless_votes": brief_order.USELESS_VOTES,
    }
    found: list[Prunable] = []
    for *row, reason, weight in connection.execute(sql("pruning.prunable"), parameters):
        memory = Memory(**records.from_row(row))
        content = records.opening(memory.content)
        found.append(
            Prunable(id=memory.id, reason=reason, weight=records.rounded(weight), content=content)
        )
    return found


def hide(database: Database, found: list[Prunable], now: str) -> None:
    """Hide the prunable memories, in batches so that other programs can write in between."""
    for start in range(0, len(found), _BATCH):
        batch = [{**row, "now": now} for row in found[start : start + _BATCH]]
        with database.write() as connection:
            connection.executemany(sql("memories.hide"), batch)
            connection.executemany(sql("pruning.note_faded"), batch)
        database.let_others_write()

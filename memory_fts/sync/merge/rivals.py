"""Leaves one current version where two stores have corrected a memory in different ways.

Each repair takes its time from the edits that caused it, and not from a clock, so every store makes
the same repair.
"""

import apsw

from ...core import records
from ...storage.sqlfiles import sql
from . import stored_copies
from .exchange import BASE, Copy


def settle(connection: apsw.Connection, project: str | None) -> int:
    """Hide the corrections that lost, and return their number. Stay within `project`."""
    _break_cycles(connection, project)
    hidden = 0
    for memory_id, loser_id in connection.execute(sql("merging.open_rivalries")).fetchall():
        corrected = _find(connection, str(memory_id))
        loser, winner = _latest(connection, str(loser_id)), _latest(connection, str(memory_id))
        if not (corrected and loser and winner):
            continue  # a later merge may bring what is missing
        if any(project not in (None, copy.row.project) for copy in (corrected, loser, winner)):
            continue
        hidden_id = ""
        if winner.id not in (loser.id, corrected.id):
            _link(connection, loser, winner.id, _linked_at(corrected))
            hidden_id = loser.id
            hidden += 1
        past = corrected.past._replace(rivals={str(loser_id): hidden_id})
        stored_copies.update(connection, corrected, corrected._replace(past=past))
    return hidden


def _break_cycles(connection: apsw.Connection, project: str | None) -> None:
    """Undo the earliest correction in each cycle of versions.

    If one store replaced A by B and another replaced B by A, both would stay hidden.
    """
    rows = connection.execute(sql("merging.inner_links"))
    links = {records.decode(old): records.decode(new) for old, new in rows}
    while links:
        memory_id, successor = links.popitem()
        path = [memory_id]
        while successor in links:
            path.append(successor)
            successor = links.pop(successor)
        if successor in path:
            loop = stored_copies.copies(connection, path[path.index(successor) :]).values()
            first = min(loop, key=lambda copy: (_linked_at(copy), copy.id), default=None)
            if first and project in (None, first.row.project):
                _link(connection, first, None, 0)


def _find(connection: apsw.Connection, memory_id: str) -> Copy | None:
    return stored_copies.copies(connection, [memory_id]).get(memory_id)


def _latest(connection: apsw.Connection, memory_id: str) -> Copy | None:
    seen = set()
    while memory_id not in seen and (copy := _find(connection, memory_id)):
        if not copy.row.superseded_by:
            return copy
        seen.add(memory_id)
        memory_id = copy.row.superseded_by
    return None


def _linked_at(copy: Copy) -> int:
    return copy.past.edited.get("superseded_by", 0)


def _link(connection: apsw.Connection, copy: Copy, successor: str | None, time: int) -> None:
    edited = {BASE: copy.base, **copy.past.edited, "superseded_by": max(time, _linked_at(copy) + 1)}
    row = copy.row._replace(superseded_by=successor, active=successor is None)
    stored_copies.update(connection, copy, Copy(row, copy.past._replace(edited=edited)))

"""Reads single memories, their versions and their votes."""

from typing import Any

import apsw

from ..model import records
from ..model.errors import NotFoundError, OutdatedError
from ..model.records import Memory
from ..storage.sqlfiles import sql


def select(connection: apsw.Connection, query: str, **parameters: Any) -> list[Memory]:
    rows = connection.execute(sql(f"memories.{query}"), parameters)
    return [Memory(**records.from_row(row)) for row in rows]


def find(connection: apsw.Connection, memory_id: str) -> Memory | None:
    return next(iter(select(connection, "by_id", id=memory_id)), None)


def require(connection: apsw.Connection, memory_id: str) -> Memory:
    if memory := find(connection, memory_id):
        return memory
    raise NotFoundError(memory_id)


def successor(connection: apsw.Connection, memory: Memory) -> str | None:
    """The id of the latest version, if the memory was corrected."""
    if memory.active or not memory.superseded_by:
        return None
    later = select(connection, "later_versions", id=memory.id)
    return later[-1].id if later else None


def require_latest(connection: apsw.Connection, memory_id: str) -> Memory:
    memory = require(connection, memory_id)
    if latest := successor(connection, memory):
        raise OutdatedError(memory_id, latest)
    return memory


def is_expired(memory: Memory, now: str) -> bool:
    return memory.expires_at is not None and memory.expires_at <= now


def status(memory: Memory, now: str) -> str:
    if not memory.active:
        return "superseded" if memory.superseded_by else "forgotten"
    return "expired" if is_expired(memory, now) else "current"


def votes(connection: apsw.Connection, memory_id: str, limit: int = -1) -> list[dict[str, Any]]:
    """The latest `limit` votes, oldest first."""
    rows = connection.execute(sql("memories.feedback"), {"id": memory_id, "limit": limit})
    return [
        {
            "useful": bool(useful),
            "context": records.decode(context),
            "query": records.decode(query),
            "created_at": records.read_time(records.decode(created_at)),
        }
        for useful, context, query, created_at in reversed(rows.fetchall())
    ]

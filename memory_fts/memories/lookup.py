"""Reads single memories, their versions and their votes.

`within` is the only project that the caller may see. A memory outside it is treated as one that
does not exist, so a chain of versions ends at the project's border.
"""

from dataclasses import replace
from typing import Any, TypeVar

import apsw

from ..model import records
from ..model.errors import InvalidInputError, NotFoundError, OutdatedError
from ..model.records import Memory
from ..model.results import Vote
from ..storage.sqlfiles import sql

AnyMemory = TypeVar("AnyMemory", bound=Memory)

_SHORTEST_HANDLE = 6  # as in the index idx_memories_handle
_MOST_LISTED = 10


def select(
    connection: apsw.Connection, query: str, within: str | None = None, **parameters: Any
) -> list[Memory]:
    rows = connection.execute(sql(f"memories.{query}"), parameters | {"within": within})
    return [Memory(**records.from_row(row)) for row in rows]


def find(connection: apsw.Connection, memory_id: str, within: str | None = None) -> Memory | None:
    """By its full id."""
    return next(iter(select(connection, "by_id", within, id=memory_id)), None)


def require(connection: apsw.Connection, handle: str, within: str | None = None) -> Memory:
    """By its id, or by the end or the beginning of it."""
    if memory := find(connection, handle, within):
        return memory
    erased = connection.execute(sql("memories.was_erased"), {"id": handle, "within": within}).get
    if erased or len(handle) < _SHORTEST_HANDLE:
        raise NotFoundError(handle)
    fitting = select(connection, "by_handle", within, handle=handle, limit=_MOST_LISTED + 1)
    if not fitting:
        raise NotFoundError(handle)
    if len(fitting) > 1:
        ids = ", ".join(records.one_line(memory.id) for memory in fitting[:_MOST_LISTED])
        more = " and more" if len(fitting) > _MOST_LISTED else ""
        raise InvalidInputError(f"{handle} fits several memories; use one of {ids}{more}.")
    return fitting[0]


def successor(connection: apsw.Connection, memory: Memory, within: str | None = None) -> str | None:
    """The id of the latest version, if the memory was corrected."""
    if memory.active or not memory.superseded_by:
        return None
    later = select(connection, "later_versions", within, id=memory.id)
    return later[-1].id if later else None


def require_latest(connection: apsw.Connection, handle: str, within: str | None = None) -> Memory:
    memory = require(connection, handle, within)
    if latest := successor(connection, memory, within):
        raise OutdatedError(memory.id, latest)
    return memory


def screened(connection: apsw.Connection, memory: AnyMemory, within: str | None) -> AnyMemory:
    """The memory without the ids of a successor or of sources that lie outside the project."""
    if within is None:
        return memory
    later = find(connection, memory.superseded_by, within) if memory.superseded_by else None
    sources = [source for source in memory.derived_from if find(connection, source, within)]
    return replace(memory, derived_from=sources, superseded_by=later.id if later else None)


def is_expired(memory: Memory, now: str) -> bool:
    return memory.expires_at is not None and memory.expires_at <= now


def status(memory: Memory, now: str) -> str:
    if not memory.active:
        return "superseded" if memory.superseded_by else "forgotten"
    return "expired" if is_expired(memory, now) else "current"


def votes(connection: apsw.Connection, memory_id: str, limit: int = -1) -> list[Vote]:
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

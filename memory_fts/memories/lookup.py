"""Reads single memories, their versions and their votes.

`within` holds the limits of a restricted view, and is None for the owner. A memory outside them is
treated as one that does not exist, so a chain of versions ends there.
"""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import apsw

from ..core import records
from ..core.errors import InvalidInputError, NotFoundError, OutdatedError
from ..core.records import Memory
from ..core.results import Vote
from ..core.sharing import Team
from ..storage.sqlfiles import sql

AnyMemory = TypeVar("AnyMemory", bound=Memory)

_SHORTEST_HANDLE = 6  # as in the index idx_memories_handle
_MOST_LISTED = 10
# A colleague sees "", 0, [] or None in place of each field that is withheld.
_BLANK: dict[str, Any] = {
    name: kind() if callable(kind) else None for name, kind in records.TYPES.items()
}


class Within(NamedTuple):
    """What a caller who is restricted to one project may see."""

    project: str
    team: Team | None = None  # set for a colleague, who sees only what a team's folder would get
    name: str | None = None  # the colleague's name

    @property
    def colleague(self) -> str | None:
        return self.team.key(self.name) if self.team else None

    def has_written(self, memory: Memory) -> bool:
        return memory.received and self.name is not None and memory.author == self.name


def bindings(within: Within | None) -> dict[str, str | None]:
    """Return the parameters for the SQL condition `within`: which memories a caller may see."""
    return {"within": within and within.project, "colleague": within and within.colleague}


def select(
    connection: apsw.Connection, query: str, within: Within | None = None, **parameters: Any
) -> list[Memory]:
    rows = connection.execute(sql(f"memories.{query}"), bindings(within) | parameters)
    return [Memory(**records.from_row(row)) for row in rows]


def find(
    connection: apsw.Connection, memory_id: str, within: Within | None = None
) -> Memory | None:
    """Return the memory with this full id, or None."""
    return next(iter(select(connection, "by_id", within, id=memory_id)), None)


def require(connection: apsw.Connection, handle: str, within: Within | None = None) -> Memory:
    """Return the one memory whose id is, ends with or begins with `handle`, or raise."""
    if memory := find(connection, handle, within):
        return memory
    erased = connection.execute(sql("memories.was_erased"), {"id": handle, **bindings(within)}).get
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


def successor(
    connection: apsw.Connection, memory: Memory, within: Within | None = None
) -> str | None:
    """Return the id of the latest version, if the memory was superseded."""
    if memory.active or not memory.superseded_by:
        return None
    later = select(connection, "later_versions", within, id=memory.id)
    return later[-1].id if later else None


def require_latest(
    connection: apsw.Connection, handle: str, within: Within | None = None
) -> Memory:
    memory = require(connection, handle, within)
    if latest := successor(connection, memory, within):
        raise OutdatedError(memory.id, latest)
    return memory


def screened(
    connection: apsw.Connection, memory: AnyMemory, within: Within | None, now: str
) -> AnyMemory:
    """Remove from a memory all that a restricted view may not see, such as ids outside it."""
    if within is None:
        return memory
    later = find(connection, memory.superseded_by, within) if memory.superseded_by else None
    sources = [source for source in memory.derived_from if find(connection, source, within)]
    memory = replace(memory, derived_from=sources, superseded_by=later.id if later else None)
    if not within.team:
        return memory
    is_readable = status(memory, now) == "current" or within.has_written(memory)
    shown = within.team.abridged(vars(memory), is_readable)
    return replace(memory, **(_BLANK | shown))


def is_expired(memory: Memory, now: str) -> bool:
    return memory.expires_at is not None and memory.expires_at <= now


def status(memory: Memory, now: str) -> str:
    if not memory.active:
        return "superseded" if memory.superseded_by else "forgotten"
    return "expired" if is_expired(memory, now) else "current"


def votes(connection: apsw.Connection, memory_id: str, limit: int = -1) -> list[Vote]:
    """Return the latest `limit` votes, oldest first."""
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

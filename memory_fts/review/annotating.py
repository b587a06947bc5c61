"""Adds to one memory the others that it may replace, or be outdated by."""

from contextlib import suppress

from ..memories import lookup, provenance
from ..memories.access import Access
from ..memories.provenance import Trace
from ..model.errors import StorageError
from ..model.records import Stored
from ..recall.engine import Engine
from . import similar


def add_similar(access: Access, engine: Engine, stored: Stored, now: float) -> None:
    # The memory is already saved, so a failure here must not look like a failure to store it.
    with suppress(StorageError):
        filters = access.filters_for(stored)
        stored.similar = similar.find(access.database, engine, stored, filters, now)


def trace(
    access: Access, engine: Engine, handle: str, now: float, half_life: float | None
) -> Trace:
    """All that is known of a memory, with the id of a later one that may have outdated it."""
    with access.database.read() as connection:
        memory = lookup.require(connection, handle, access.within)
        found = provenance.trace(connection, memory, access.within, now, half_life)
        if stale := access.stale(connection, memory):
            found["stale"] = stale
    if memory.active and not memory.is_turn:
        filters = access.filters_for(memory)
        if later := similar.find_newer(access.database, engine, memory, filters, now):
            found["newer"] = later
    return found

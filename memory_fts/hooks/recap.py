"""Finds what happened in a period that a prompt asks about, such as "yesterday"."""

from dataclasses import replace

import apsw

from ..core.records import Hit
from ..memories.filters import Filters
from ..recall import turns
from ..replies.hits import session_of

_CANDIDATES = 30
_MOST_BESIDE_SESSIONS = 8  # A recap shows at most this many lines.

period = turns.asked_about


def stored(connection: apsw.Connection, filters: Filters, now: float) -> list[Hit]:
    """Return the memories and imported sessions between `since` and `until`, latest first."""
    memories = turns.stored(connection, filters, now, _CANDIDATES)
    openings = [
        replace(hit, content=f"In {session_of(hit)}, {hit.author or 'someone'} said: {hit.content}")
        for hit in turns.sessions(connection, filters, now, _MOST_BESIDE_SESSIONS)
    ]
    return turns.merged(openings, memories, _MOST_BESIDE_SESSIONS) if openings else memories

"""What a prompt hook tells of a time: its imported sessions, and what was stored in it."""

from dataclasses import replace

import apsw

from ..memories.filters import Filters
from ..model.records import Hit
from ..recall import periods
from ..replies.hits import session_of

_CANDIDATES = 30
_MOST_BESIDE_SESSIONS = 8  # as many as the note has lines

period = periods.asked_about


def stored(connection: apsw.Connection, filters: Filters, now: float) -> list[Hit]:
    """The memories and the sessions between the filters' `since` and `until`, latest first."""
    memories = periods.stored(connection, filters, now, _CANDIDATES)
    openings = [
        replace(hit, content=f"In {session_of(hit)}, {hit.author or 'someone'} said: {hit.content}")
        for hit in periods.sessions(connection, filters, now, _MOST_BESIDE_SESSIONS)
    ]
    return periods.merged(openings, memories, _MOST_BESIDE_SESSIONS) if openings else memories

"""What a prompt hook tells of a time: its imported sessions, and what was stored in it."""

from dataclasses import replace

import apsw

from ..core.records import Hit
from ..memories.filters import Filters
from ..recall import turns
from ..replies.hits import session_of

_CANDIDATES = 30
_MOST_BESIDE_SESSIONS = 8  # as many as the note has lines

period = turns.asked_about


def stored(connection: apsw.Connection, filters: Filters, now: float) -> list[Hit]:
    """The memories and the sessions between the filters' `since` and `until`, latest first."""
    memories = turns.stored(connection, filters, now, _CANDIDATES)
    openings = [
        replace(hit, content=f"In {session_of(hit)}, {hit.author or 'someone'} said: {hit.content}")
        for hit in turns.sessions(connection, filters, now, _MOST_BESIDE_SESSIONS)
    ]
    return turns.merged(openings, memories, _MOST_BESIDE_SESSIONS) if openings else memories

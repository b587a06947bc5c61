"""The views at /sessions and /session: imported sessions, and the turn behind a learned memory."""

import re
from functools import partial
from typing import Any

from ..core import paths, records
from ..core.records import Memory
from ..learning.answer import as_compared
from . import site
from .marking import Pieces
from .memories import project_names
from .site import Shown, Visit

_SESSIONS = 25  # per page
_TURNS = 100  # per page


def show_list(visit: Visit) -> Shown:
    asked = {name: visit.text(name).strip() for name in ("project", "file")}
    page = max(visit.number("page", 1), 1)
    found = visit.store.sessions(
        project=asked["project"] or "*",
        file=asked["file"] or None,
        limit=_SESSIONS + 1,
        offset=(page - 1) * _SESSIONS,
    )
    address = partial(visit.site.url, "/sessions", **asked)
    values = {
        "asked": asked,
        "projects": project_names(visit),
        "sessions": found[:_SESSIONS],
        "previous": page > 1 and address(page=page - 1),
        "next": len(found) > _SESSIONS and address(page=page + 1),
    }
    return Shown("sessions.html", values)


def show(visit: Visit) -> Shown:
    name, store = visit.text("id"), visit.store
    memory = store.get(visit.text("memory")) if visit.text("memory") else None
    quote, place = (memory and memory["quote"]) or "", None
    page = max(visit.number("page", 1), 1)
    if quote:
        turns = store.session_turns(name)
        place = _turn_with_quote(turns, quote)
        if place is not None and not visit.text("page"):
            page = place // _TURNS + 1
        turns = turns[(page - 1) * _TURNS :]
    else:
        turns = store.session_turns(name, limit=_TURNS + 1, offset=(page - 1) * _TURNS)
    first = (page - 1) * _TURNS
    address = partial(visit.site.url, "/session", id=name, memory=visit.text("memory"))
    values = {
        "name": name,
        "memory": memory,
        "is_found": place is not None,
        "turns": [
            _shown(turn, quote if number == place else "")
            for number, turn in enumerate(turns[:_TURNS], first)
        ],
        "first": first + 1,
        "previous": page > 1 and address(page=page - 1),
        "next": len(turns) > _TURNS and address(page=page + 1),
    }
    return Shown("session.html", values)


def _turn_with_quote(turns: list[Memory], quote: str) -> int | None:
    """Return the position of the turn with the quote, preferring the user's, as `learn` does."""
    if not (wanted := as_compared(_longest_part(quote))):
        return None
    places = sorted(range(len(turns)), key=lambda place: turns[place].author != "user")
    return next((place for place in places if wanted in as_compared(turns[place].content)), None)


def _longest_part(quote: str) -> str:
    """Return the longest part of a quote between the ellipses where a digest shortened it."""
    return max(quote.split("…"), key=len)


def _shown(turn: Memory, quote: str) -> dict[str, Any]:
    text = records.printable(turn.content)
    pieces: Pieces = [("", text)]
    pattern = r"\s+".join(map(re.escape, _longest_part(quote).split()))
    if pattern and (found := re.search(pattern, text, re.IGNORECASE)):
        pieces = [("", text[: found.start()]), ("mark", found[0]), ("", text[found.end() :])]
    is_edits = paths.TAG in turn.tags
    return {"memory": turn, "pieces": pieces, "is_quoted": bool(quote), "is_edits": is_edits}


ROUTES = [site.view("/sessions", show_list), site.view("/session", show)]

"""The views of past sessions: the notes that hooks gave them, and their imported turns."""

from itertools import groupby
from typing import Any

from ..admin.stats import Note, Session
from ..core import paths
from ..core.records import Memory
from ..learning.answer import as_compared
from ..memories.activity import DAYS
from . import marking
from .site import Done, View, Visit, address

_ACTIVE_SESSIONS = 10  # per page of /activity
_NOTES_IN_LIST = 8  # for each session on that page
_NOTES_ALONE = 40  # per page, when /activity shows only one session
_BRIEF_LINES = 100
_IMPORTED_SESSIONS = 25  # per page of /sessions
_TURNS = 100  # per page of /session


def show_activity(visit: Visit) -> View:
    name, before = visit.text("session"), visit.page - 1
    if name:
        found = visit.store.activity_sessions(session=name)
        shown = [_notes_of(one, before * _NOTES_ALONE, _NOTES_ALONE) for one in found]
        has_next = any(one["more"] for one in shown)
    else:
        offset = before * _ACTIVE_SESSIONS
        found = visit.store.activity_sessions(limit=_ACTIVE_SESSIONS + 1, offset=offset)
        shown = [_notes_of(one, 0, _NOTES_IN_LIST) for one in found[:_ACTIVE_SESSIONS]]
        has_next = len(found) > _ACTIVE_SESSIONS
    return View(
        "activity.html",
        sessions=shown,
        name=name,
        has_next=has_next,
        days=DAYS,
        voted=visit.number("voted"),
    )


def _notes_of(session: Session, start: int, count: int) -> dict[str, Any]:
    """Return the template values for /activity that show what hooks gave to one session.

    They hold `count` notes from the offset `start`, grouped by the event that caused them, and
    separately the rules and titles that the session was given when it began.
    """
    notes = [note for note in session.notes if not note.is_brief]
    # The start is repeated after a compaction and for each subagent, but each line is shown once.
    lines: dict[str, Note] = {}
    for line in (note for note in reversed(session.notes) if note.is_brief):
        if line.outcome or line.memory_id not in lines:
            lines[line.memory_id] = line
    events = groupby(notes[start : start + count], lambda n: (n.time, n.event, n.trigger))
    return {
        "name": session.name,
        "latest": session.notes[0],
        "notes": notes,
        "events": [list(together)[::-1] for _, together in events],
        "more": max(len(notes) - start - count, 0),
        "brief": sorted(lines.values(), key=lambda line: line.id)[:_BRIEF_LINES],
        "brief_size": len(lines),
    }


def vote(visit: Visit) -> Done:
    """Record whether a memory that a hook gave to the agent was useful.

    The pressed button's name is the vote, and its value is the note's id in the activity log.
    """
    choice = "useful" if "useful" in visit.given else "not_useful"
    note = visit.number(choice)
    visit.store.activity_feedback(note, choice == "useful")
    back = address("/activity", session=visit.text("session"), page=visit.page, voted=note)
    return Done(f"Voted {choice.replace('_', ' ')}.", f"{back}#{choice}-{note}")


def show_sessions(visit: Visit) -> View:
    asked = {name: visit.text(name).strip() for name in ("project", "file")}
    found = visit.store.sessions(
        project=asked["project"] or "*",
        file=asked["file"] or None,
        limit=_IMPORTED_SESSIONS + 1,
        offset=(visit.page - 1) * _IMPORTED_SESSIONS,
    )
    shown, has_next = found[:_IMPORTED_SESSIONS], len(found) > _IMPORTED_SESSIONS
    return View(
        "sessions.html",
        asked=asked,
        projects=visit.project_names(),
        sessions=shown,
        has_next=has_next,
    )


def show_session(visit: Visit) -> View:
    """Show an imported session. With a learned memory's id, go to the turn that it quotes."""
    name, page = visit.text("id"), visit.page
    memory = visit.store.get(visit.text("memory")) if visit.text("memory") else None
    # A digest shortens text with ellipses, so only the longest part of a quote is looked for.
    quote = max(((memory and memory["quote"]) or "").split("…"), key=len)
    place = _turn_with_quote(visit.store.session_turns(name), quote) if quote else None
    if place is not None and not visit.text("page"):
        page = place // _TURNS + 1
    start = (page - 1) * _TURNS
    turns = visit.store.session_turns(name, limit=_TURNS + 1, offset=start)
    return View(
        "session.html",
        name=name,
        memory=memory,
        turns=[
            (turn, marking.phrase(quote if number == place else "", turn.content))
            for number, turn in enumerate(turns[:_TURNS], start)
        ],
        start=start,
        quoted_place=place,
        edits_tag=paths.TAG,
        page=page,
        has_next=len(turns) > _TURNS,
    )


def _turn_with_quote(turns: list[Memory], quote: str) -> int | None:
    """Find the position of the message that contains a learned memory's supporting quote.

    If several do, the user's messages come first, as they do when `learn` checks the quote.
    """
    if not (wanted := as_compared(quote)):
        return None
    places = sorted(range(len(turns)), key=lambda place: turns[place].author != "user")
    return next((place for place in places if wanted in as_compared(turns[place].content)), None)

"""The view at /activity: what hooks gave each session, and the votes on it."""

from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from ..admin.usage import Note, Session
from ..memories.activity import DAYS
from . import site
from .site import Done, Shown, Visit

_SESSIONS = 10  # per page
_NOTES_IN_LIST = 8  # for each session in the list; a session's own view shows them all
_NOTES_ALONE = 40  # per page, in the view of one session
_BRIEF_LINES = 100


def show(visit: Visit) -> Shown:
    name, page = visit.text("session") or None, max(visit.number("page", 1), 1)
    if name:
        found = visit.store.activity_sessions(session=name)
        shown = [_shown(one, (page - 1) * _NOTES_ALONE, _NOTES_ALONE) for one in found]
        has_next = any(one["more"] for one in shown)
    else:
        found = visit.store.activity_sessions(limit=_SESSIONS + 1, offset=(page - 1) * _SESSIONS)
        shown = [_shown(one, 0, _NOTES_IN_LIST) for one in found[:_SESSIONS]]
        has_next = len(found) > _SESSIONS
    values = {"sessions": shown, "name": name, "page": page, "has_next": has_next, "days": DAYS}
    return Shown("activity.html", values | {"voted": visit.number("voted")})


def _shown(session: Session, start: int, count: int) -> dict[str, Any]:
    notes = [note for note in session.notes if not note.is_brief]
    # The brief is repeated after a compaction and for each subagent, but each line is shown once.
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
    """Vote on a note. The pressed button's name is the vote, and its value is the note's id."""
    choice = "useful" if "useful" in visit.given else "not_useful"
    note = visit.number(choice)
    place = {name: visit.text(name) for name in ("session", "page") if visit.text(name)}
    visit.store.activity_feedback(note, choice == "useful")
    back = f"/activity?{urlencode({**place, 'voted': note})}#{choice}-{note}"
    return Done(f"Voted {choice.replace('_', ' ')}.", to=back)


ROUTES = [site.view("/activity", show), site.action("/activity/vote", vote)]

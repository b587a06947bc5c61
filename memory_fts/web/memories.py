"""The list of memories at /, bulk changes to the selected ones, and the view of one memory."""

import re
import secrets
import time
from datetime import datetime
from typing import Any

from ..core import fields, times, weights
from ..core.errors import InvalidInputError, NotFoundError
from ..memories import lookup
from ..memories.provenance import Trace
from ..recall.listing import STATES
from . import marking
from .site import Done, View, Visit, address, quoted

_PAGE = 25
_MOST = 1_000  # The list counts at most this many matches, and as many can be selected at once.
_MOST_UNCONFIRMED = 5  # Forgetting more than this asks first, and lists the memories afterwards.
_FILTERS = ("q", "project", "category", "tag", "source", "author", "state")
_DONE = {
    "forget": "Forgot",
    "restore": "Restored",
    "pin": "Pinned",
    "unpin": "Unpinned",
    "move": "Moved",
}
_MOST_NOTES = 20
_MOST_VERSIONS = 10  # on either side of the one that is shown
_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)
# The edges of the weight chart must agree with the axes in memory.html.
_LEFT, _RIGHT, _TOP, _BOTTOM = 32, 412, 18, 150
_STEPS = 40
_HALF_LIVES_AHEAD = 2
_MOST_DAYS_AHEAD = 730


def show_list(visit: Visit) -> View:
    asked = {name: visit.text(name) for name in _FILTERS}
    state, tag, is_all = asked["state"] or "current", asked["tag"].strip(), bool(visit.text("all"))
    page, size = (1, _MOST) if is_all else (visit.page, _PAGE)
    offset = (page - 1) * _PAGE
    limit = max(_MOST - offset, size) + 1
    found = visit.store.listing(
        asked["q"],
        state=state,
        project=asked["project"],
        offset=offset,
        limit=limit,
        category=asked["category"],
        tags=list(dict.fromkeys([tag, tag.removeprefix("#")])),  # The list shows a tag after a "#".
        source=asked["source"].strip() or None,
        author=asked["author"],
    )
    marked, now = "" if is_all else asked["q"], times.to_text(time.time())
    return View(
        "memories.html",
        asked=asked,
        state=state,
        states=STATES,
        categories=fields.CATEGORIES,
        projects=visit.project_names(),
        rows=[
            (memory, marking.excerpt(marked, memory.content), lookup.status(memory, now))
            for memory in found[:size]
        ],
        first=offset + 1,
        total=offset + min(len(found), limit - 1),
        is_counted=len(found) < limit,
        is_all=is_all,
        most=_MOST,
        page=page,
        has_next=len(found) > size,
        next_path=visit.here(all=None, page=page + size // _PAGE),
    )


def change(visit: Visit) -> View | Done:
    """Apply the pressed button's action to the selected memories."""
    ids, action, project = visit.given.getlist("id"), visit.text("action"), visit.text("to")
    if not ids:
        raise InvalidInputError("Select a memory first.")
    if action == "move" and not project.strip():
        raise InvalidInputError("Name the project to move them to, or * for all projects.")
    if action == "forget" and len(ids) > _MOST_UNCONFIRMED and not visit.text("confirmed"):
        return _forget_many(visit, ids, is_asking=True)
    changed = [one.after for one in visit.store.change_all(ids, action, project=project)]
    if not changed:
        return Done("Nothing needed to change.")
    message = f"{_DONE[action]} {len(changed)} {'memory' if len(changed) == 1 else 'memories'}"
    if action == "move":
        message += f" to {changed[0].project or 'all projects'}"
    message += f". {quoted(changed[0].content)}" if len(changed) == 1 else "."
    if visit.text("confirmed"):
        return Done(message, path_to_hidden(visit, [memory.id for memory in changed], visit.back))
    return Done(message)


def path_to_hidden(visit: Visit, ids: list[str], back: str | None) -> str:
    """Remember which memories a bulk change hid, and return the URL path that lists them."""
    name = secrets.token_hex(8)
    visit.site.hidden[name] = ids
    return address("/hidden", list=name, back=back)


def show_hidden(visit: Visit) -> View:
    """List the memories that a bulk change has just hidden."""
    if not (ids := visit.site.hidden.get(visit.text("list"))):
        raise NotFoundError("That list is no longer kept. Choose a state in Memories instead.")
    return _forget_many(visit, ids, is_asking=False)


def _forget_many(visit: Visit, ids: list[str], *, is_asking: bool) -> View:
    """Show the memories of a bulk "forget": to confirm it if `is_asking`, else as its result.

    Rules and pinned memories are listed first.
    """
    rows = sorted(visit.store.find_all(ids), key=lambda one: (not one.rule, not one.pinned))
    return View("forget_many.html", rows=rows, is_asking=is_asking)


def confirm_erasure(visit: Visit) -> View:
    return View("erase.html", erased=visit.store.would_erase(visit.text("id")))


def erase(visit: Visit) -> Done:
    try:
        return visit.site.erase(visit.text("id"), "/")
    except NotFoundError:
        return Done("That memory is already erased.", "/")


def show(visit: Visit) -> View:
    memory = visit.store.get(visit.text("id"))
    source = memory["source_id"] or ""
    return View(
        "memory.html",
        memory=memory,
        origin=visit.store.origin(memory["id"]),
        is_link=source.isprintable() and _WEB_ADDRESS.fullmatch(source),
        versions=_versions(visit, memory),
        notes=visit.store.activity(memory_id=memory["id"], project="*", limit=_MOST_NOTES),
        chart=_weight_chart(memory, time.time()),
    )


def _versions(visit: Visit, memory: Trace) -> list[tuple[Trace, list[marking.Pieces]]]:
    """List the versions newest first, each compared with the versions that it replaced."""
    later = [visit.store.get(v["id"]) for v in memory["later_versions"][-_MOST_VERSIONS:]]
    earlier = [visit.store.get(v["id"]) for v in memory["earlier_versions"][:_MOST_VERSIONS]]
    versions = [*reversed(later), memory, *earlier]
    listed = []
    for version in versions:
        replaced = [old["content"] for old in versions if old["superseded_by"] == version["id"]]
        listed.append((version, [marking.difference(old, version["content"]) for old in replaced]))
    return listed


def _weight_chart(memory: Trace, now: float) -> dict[str, Any]:
    """Compute the points of the chart of a memory's past and future weight.

    The store keeps only the latest recall and today's settings, so the past is an estimate.
    """

    def seconds(text: str | None) -> float:
        try:
            return min(datetime.fromisoformat(text or "").timestamp(), now)
        except (ValueError, OverflowError):
            return 0

    created = seconds(memory["created_at"]) or now
    votes = [(seconds(vote["created_at"]), vote["useful"]) for vote in memory["feedback"]]
    refreshed, recalled = seconds(memory["refreshed_at"]), seconds(memory["last_accessed"])
    events = [created, refreshed, recalled, seconds(memory["updated_at"]), *(at for at, _ in votes)]
    days_ahead = min(_HALF_LIVES_AHEAD * memory["half_life_days"], _MOST_DAYS_AHEAD)
    known, end = max(events), now + days_ahead * times.DAY

    def weight(moment: float) -> float:
        later = [useful for at, useful in votes if at > moment]
        # Only the latest refresh is stored, so useful votes stand in for the earlier ones.
        renewed = [at for at, useful in votes if useful and moment < known]
        fresh = max([created, *(at for at in (refreshed, *renewed) if at <= moment)])
        used = max(fresh, recalled if recalled <= moment else 0)
        return weights.memory_weight(
            memory["confidence"],
            memory["source_trust"],
            max(memory["useful_count"] - later.count(True), 0),
            max(memory["not_useful_count"] - later.count(False), 0),
            memory["pinned"],
            (moment - fresh) / times.DAY,
            (moment - used) / times.DAY,
            memory["half_life_days"],
        )

    def point(moment: float) -> tuple[float, float]:
        x = _LEFT + (_RIGHT - _LEFT) * (moment - created) / (end - created)
        return round(x, 1), round(_BOTTOM - (_BOTTOM - _TOP) * weight(moment), 1)

    def line(first: float, last: float) -> str:
        moments = [first + (last - first) * step / _STEPS for step in range(_STEPS)]
        moments += [at - lead for at in events for lead in (0, 1) if first < at - lead < last]
        return " ".join("{},{}".format(*point(moment)) for moment in sorted([*moments, last]))

    return {
        "estimate": line(created, known) if known - created > 1 else "",
        "known": line(known, now),
        "forecast": line(now, end),
        "today": point(now),
        "known_since": times.to_text(known),
        "end": times.to_text(end),
        "end_weight": weight(end),
    }

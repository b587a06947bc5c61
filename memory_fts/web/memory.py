"""The view at /memory: one memory's source, versions, notes and weight chart, and its erasure."""

import re
import time
from datetime import datetime
from typing import Any

from ..core import times, weights
from ..core.errors import NotFoundError
from ..memories.provenance import Trace
from . import editing, marking, site
from .site import Done, Shown, Visit

# The edges of the weight chart must agree with the axes in memory.html.
_LEFT, _RIGHT, _TOP, _BOTTOM = 32, 412, 18, 150
_STEPS = 40
_HALF_LIVES_AHEAD = 2
_MOST_DAYS_AHEAD = 730
_MOST_NOTES = 20
_MOST_VERSIONS = 10  # on either side of the one that is shown
_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)


def show(visit: Visit) -> Shown:
    memory = visit.store.get(visit.text("id"))
    source = memory["source_id"] or ""
    values = {
        "memory": memory,
        "origin": visit.store.origin(memory["id"]),
        "is_link": source.isprintable() and _WEB_ADDRESS.fullmatch(source),
        "versions": _versions(visit, memory),
        "notes": visit.store.activity(memory_id=memory["id"], project="*", limit=_MOST_NOTES),
        "chart": _weight_chart(memory, time.time()),
    }
    return Shown("memory.html", values)


def _versions(visit: Visit, memory: Trace) -> list[dict[str, Any]]:
    """List the versions newest first, each compared with the versions that it replaced."""
    later = [visit.store.get(v["id"]) for v in memory["later_versions"][-_MOST_VERSIONS:]]
    earlier = [visit.store.get(v["id"]) for v in memory["earlier_versions"][:_MOST_VERSIONS]]
    versions = [*reversed(later), memory, *earlier]
    return [
        {
            "memory": version,
            "differences": [
                marking.difference(old["content"], version["content"])
                for old in versions
                if old["superseded_by"] == version["id"]
            ],
        }
        for version in versions
    ]


def _weight_chart(memory: Trace, now: float) -> dict[str, Any]:
    """Compute the lines of a memory's weight over time, in the chart's coordinates.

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
        # Votes help to estimate past refreshes. After the last event, the stored dates are exact.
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


def confirm(visit: Visit) -> Shown:
    return Shown("erase.html", {"doomed": visit.store.would_erase(visit.text("id"))})


def erase(visit: Visit) -> Done:
    try:
        return visit.site.erase(visit.text("id"), to="/")
    except NotFoundError:
        return Done("That memory is already erased.", to="/")


ROUTES = [
    site.view("/memory", show),
    site.view("/erase", confirm),
    site.action("/erase", erase),
    *editing.ROUTES,
]

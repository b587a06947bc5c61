"""One memory: where it came from, what became of it, and its erasure."""

import re
import time
from typing import Any

from ..memories.provenance import Trace
from ..model.errors import NotFoundError
from . import editing, marking, site, weight_chart
from .site import Done, Shown, Visit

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
        "chart": weight_chart.lines(memory, time.time()),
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

"""Answers "why do I believe this, and why is it ranked here?" for one memory."""

from collections import deque
from typing import Any

import apsw

from ..model import records, scoring, times
from ..model.records import Memory
from ..storage.sqlfiles import sql
from . import lookup

_MOST_LISTED = 20  # of versions, sources and votes each; export has them all

Trace = dict[str, Any]


def trace(
    connection: apsw.Connection, memory_id: str, now: float, half_life: float | None
) -> dict[str, Any]:
    memory = lookup.require(connection, memory_id)
    now_text = times.to_text(now)
    earlier = lookup.select(connection, "earlier_versions", id=memory_id)
    later = lookup.select(connection, "later_versions", id=memory_id)
    sources = _sources(connection, memory, now_text)
    warnings = [
        f"It rests on {source['id']}, which {_fate(source)}."
        for source in sources
        if source["status"] != "current"
    ]
    if latest := lookup.successor(connection, memory):
        warnings.insert(0, f"It was superseded by {latest}.")
    votes = lookup.votes(connection, memory_id, _MOST_LISTED)
    for vote in votes:
        vote |= {name: records.opening(vote[name]) for name in ("context", "query") if vote[name]}
    return vars(memory) | {
        "status": lookup.status(memory, now_text),
        **_weight(connection, memory, now, half_life),
        "earlier_versions": [_mention(other, now_text) for other in earlier[:_MOST_LISTED]],
        "later_versions": [_mention(other, now_text) for other in later[-_MOST_LISTED:]],
        "versions": len(earlier) + 1 + len(later),
        "rests_on": sorted(sources, key=lambda s: s["status"] == "current")[:_MOST_LISTED],
        "feedback": votes,
        "warnings": warnings[:_MOST_LISTED],
    }


def _fate(source: dict[str, Any]) -> str:
    if "superseded_by" in source:
        return f"was since corrected: superseded by {source['superseded_by']}"
    return (
        "was erased or is not in this store"
        if "content" not in source
        else f"is {source['status']}"
    )


def _weight(
    connection: apsw.Connection, memory: Memory, now: float, half_life: float | None
) -> dict[str, Any]:
    half_life = half_life or connection.execute(sql("format.half_life")).get
    parameters = {"id": memory.id, "today": times.julian_day(now), "half_life": half_life}
    row = connection.execute(sql("memories.factors"), parameters).get
    useful, not_useful, pinned, days_since_fresh, days_since_used, weight = row
    factors = {
        "confidence": memory.confidence,
        "source_trust": memory.source_trust,
        "decay": scoring.decay(pinned, days_since_fresh, days_since_used, half_life),
        "usefulness": scoring.usefulness(useful, not_useful),
    }
    return {
        "weight": records.rounded(weight),
        "weight_factors": {name: records.rounded(value) for name, value in factors.items()},
        "half_life_days": half_life,
    }


def _mention(memory: Memory, now: str) -> dict[str, Any]:
    return {
        "id": memory.id,
        "content": records.opening(memory.content),
        "status": lookup.status(memory, now),
        "created_at": memory.created_at,
    }


def _sources(connection: apsw.Connection, memory: Memory, now: str) -> list[dict[str, Any]]:
    """The whole `derived_from` chain, nearest first."""
    sources = []
    seen = {memory.id}
    waiting = deque((source_id, 1) for source_id in memory.derived_from)
    while waiting:
        source_id, depth = waiting.popleft()
        if source_id in seen:
            continue
        seen.add(source_id)
        described = {"id": source_id, "status": "missing", "depth": depth}
        if source := lookup.find(connection, source_id):
            described |= _mention(source, now) | {"source_type": source.source_type}
            if latest := lookup.successor(connection, source):
                described["superseded_by"] = latest
            waiting.extend((next_id, depth + 1) for next_id in source.derived_from)
        sources.append(described)
    return sources

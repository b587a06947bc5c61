"""Answers "why do I believe this, and why is it ranked here?" for one memory."""

from collections import deque
from typing import NotRequired, TypedDict, cast

import apsw

from ..core import records, times, weights
from ..core.records import Memory
from ..core.results import Vote
from ..storage.connections import half_life_days
from ..storage.sqlfiles import sql
from . import files, lookup
from .access import Access
from .lookup import Within

_MOST_LISTED = 20  # the limit for versions, sources and votes each; an export has all
_LONGEST_TURN = 600  # characters of each turn around the one that is opened


class Turn(TypedDict):
    id: str
    author: str | None
    content: str  # a long one ends in "…"


class Version(TypedDict):
    id: str
    content: str  # the first words
    status: str  # current, expired, forgotten or superseded
    created_at: str


class Source(TypedDict):
    """A memory that another is derived from. If `missing`, it has only id, status and depth."""

    id: str
    status: str
    depth: int  # 1 for a direct source
    content: NotRequired[str]
    created_at: NotRequired[str]
    source_type: NotRequired[str]
    superseded_by: NotRequired[str]


class WeightFactors(TypedDict):
    confidence: float
    source_trust: float
    decay: float
    usefulness: float


class _Weight(TypedDict):
    weight: float
    weight_factors: WeightFactors
    half_life_days: float


class CueCount(TypedDict):
    cue: str
    fired: int  # notes that were given with this cue in the prompt or the error
    used: int  # how many of those notes were used


class Trace(_Weight):
    """All that the store knows of one memory: its fields, weight, versions, sources and votes."""

    id: str
    content: str
    category: str
    tags: list[str]
    source_type: str
    source_id: str | None
    extraction_method: str
    confidence: float
    source_trust: float
    intent: str | None
    project: str | None
    pinned: bool
    expires_at: str | None
    derived_from: list[str]
    created_at: str
    updated_at: str
    last_accessed: str | None
    refreshed_at: str | None
    access_count: int
    useful_count: int
    not_useful_count: int
    active: bool
    superseded_by: str | None
    learned_words: str | None
    rejected_words: str | None
    author: str | None
    received: bool
    files: list[str]
    file_marks: list[str]
    rule: bool
    rule_certainty: float
    origin_type: str
    personal: bool
    source_place: str | None
    source_path: str | None
    source_section: str | None
    title: str | None
    cues: list[str]
    quote: str | None
    status: str
    given_count: int  # how often a hook gave it as a note
    used_count: int  # uses of those notes, and openings by an agent
    cue_counts: list[CueCount]
    earlier_versions: list[Version]
    later_versions: list[Version]
    versions: int
    rests_on: list[Source]
    feedback: list[Vote]
    warnings: list[str]
    newer: NotRequired[str]  # the id of a later memory on the same matter
    stale: NotRequired[list[str]]  # its files, or names in them, that the checkout no longer has
    before: NotRequired[list[Turn]]  # for a turn, up to two on each side of it, in their order
    after: NotRequired[list[Turn]]


def trace(access: Access, handle: str, now: float) -> Trace:
    with access.database.read() as connection:
        memory = lookup.require(connection, handle, access.within)
        found = _trace(connection, memory, access.within, now)
        tree = access.work_tree() if memory.files else None
        if tree and (stale := files.stale(connection, memory, tree)):
            found["stale"] = stale
        asked = access.filters_for(memory).bindings(connection, now) | {"id": memory.id}
        if later := connection.execute(sql("memories.newer"), asked).get:
            found["newer"] = records.decode(later)
        if memory.is_turn:
            found["before"], found["after"] = (
                _turns(connection, memory, access.within, now, side) for side in (-1, 1)
            )
    return found


def _turns(
    connection: apsw.Connection, turn: Memory, within: Within | None, now: float, side: int
) -> list[Turn]:
    asked = {"id": turn.id, "side": side, "today": times.julian_day(now)}
    rows = connection.execute(sql("turns_beside"), asked | lookup.bindings(within))
    return [
        Turn(id=t.id, author=t.author, content=records.opening(t.content, _LONGEST_TURN))
        for t in (Memory(**records.from_row(row)) for row in rows)
    ]


def _trace(connection: apsw.Connection, memory: Memory, within: Within | None, now: float) -> Trace:
    now_text = times.to_text(now)
    memory = lookup.screened(connection, memory, within, now_text)
    earlier, later = (
        [
            lookup.screened(connection, version, within, now_text)
            for version in lookup.select(connection, query, within, id=memory.id)
        ]
        for query in ("earlier_versions", "later_versions")
    )
    sources = _sources(connection, memory, within, now_text)
    warnings = [
        f"It rests on {source['id']}, which {_describe_status(source)}."
        for source in sources
        if source["status"] != "current"
    ]
    if latest := lookup.successor(connection, memory, within):
        warnings.insert(0, f"It was superseded by {latest}.")
    votes = [] if within and within.team else lookup.votes(connection, memory.id, _MOST_LISTED)
    for vote in votes:
        vote["context"] = vote["context"] and records.opening(vote["context"])
        vote["query"] = vote["query"] and records.opening(vote["query"])
    given, used = connection.execute(sql("activity.counts"), {"id": memory.id}).get
    rows = connection.execute(sql("activity.cue_counts"), {"id": memory.id})
    counted = {cue: {"fired": fired, "used": uses} for cue, fired, uses in rows}
    known = {
        "given_count": given,
        "used_count": used,
        "cue_counts": [{"cue": c, **counted.get(c, {"fired": 0, "used": 0})} for c in memory.cues],
        "status": lookup.status(memory, now_text),
        **_weight(connection, memory, now),
        "earlier_versions": [_version(other, now_text) for other in earlier[:_MOST_LISTED]],
        "later_versions": [_version(other, now_text) for other in later[-_MOST_LISTED:]],
        "versions": len(earlier) + 1 + len(later),
        "rests_on": sorted(sources, key=lambda s: s["status"] == "current")[:_MOST_LISTED],
        "feedback": votes,
        "warnings": warnings[:_MOST_LISTED],
    }
    return cast(Trace, vars(memory) | known)


def _describe_status(source: Source) -> str:
    if "superseded_by" in source:
        return f"was since corrected: superseded by {source['superseded_by']}"
    if source["status"] == "missing":
        return "was erased or is not in this store"
    return f"is {source['status']}"


def _weight(connection: apsw.Connection, memory: Memory, now: float) -> _Weight:
    days = half_life_days(connection)
    parameters = {"id": memory.id, "today": times.julian_day(now), "half_life": days}
    row = connection.execute(sql("memories.factors"), parameters).get
    useful, not_useful, pinned, days_since_fresh, days_since_used, weight = row
    decay = weights.decay(pinned, days_since_fresh, days_since_used, days)
    return {
        "weight": records.rounded(weight),
        "weight_factors": {
            "confidence": records.rounded(memory.confidence),
            "source_trust": records.rounded(memory.source_trust),
            "decay": records.rounded(decay),
            "usefulness": records.rounded(weights.usefulness(useful, not_useful)),
        },
        "half_life_days": days,
    }


def _version(memory: Memory, now: str) -> Version:
    return {
        "id": memory.id,
        "content": records.opening(memory.content),
        "status": lookup.status(memory, now),
        "created_at": memory.created_at,
    }


def _sources(
    connection: apsw.Connection, memory: Memory, within: Within | None, now: str
) -> list[Source]:
    """Return the whole `derived_from` chain, nearest first."""
    sources = []
    seen = {memory.id}
    waiting = deque((source_id, 1) for source_id in memory.derived_from)
    while waiting:
        source_id, depth = waiting.popleft()
        if source_id in seen:
            continue
        seen.add(source_id)
        described: Source = {"id": source_id, "status": "missing", "depth": depth}
        if source := lookup.find(connection, source_id, within):
            source = lookup.screened(connection, source, within, now)
            described = {**described, **_version(source, now), "source_type": source.source_type}
            if latest := lookup.successor(connection, source, within):
                described["superseded_by"] = latest
            waiting.extend((next_id, depth + 1) for next_id in source.derived_from)
        sources.append(described)
    return sources

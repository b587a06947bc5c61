"""Counts what the store holds, and shows whether agents use the memories that hooks give them."""

import math
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple, NotRequired, TypedDict

import apsw

from ..core import fields, records, times
from ..memories import activity, lookup
from ..memories.lookup import Within
from ..storage.connections import saved_half_life
from ..storage.sqlfiles import sql
from ..vectors import state

_WEIGHT_BANDS = (0.0, 0.01, 0.1, 0.25, 0.5, 1.0)


class Stats(TypedDict):
    """A store's statistics. `embedded` and the `by_…` fields count only active memories."""

    total: int
    active: int
    by_category: dict[str, int]
    by_project: dict[str, int]  # largest first; `*` for those that have none
    avg_confidence: float
    feedback_count: int
    given_count: int  # notes that hooks gave
    used_count: int
    half_life_days: float
    embedded: int
    meaning: str  # a sentence: that recall by meaning is on, or why it is not
    # A view of one project lacks the next two, since they would reveal something of other projects.
    file_bytes: NotRequired[int]
    unreadable: NotRequired[float]  # the share of `embedded` that the model cannot read
    warnings: NotRequired[list[str]]
    by_source_type: NotRequired[dict[str, int]]
    by_weight: NotRequired[dict[str, int]]


def count(
    connection: apsw.Connection, now: float, *, detailed: bool, within: Within | None = None
) -> Stats:
    """Return the statistics of the whole file, or only of the project `within`."""
    scope = {"project": within and within.project, **lookup.bindings(within)}
    totals = sql("stats.project_totals" if within else "stats.totals")
    total, active, confidence, votes = connection.execute(totals, scope).get
    given, used = connection.execute(sql("activity.totals"), scope).get
    half_life = saved_half_life(connection)
    status = state.status(connection)
    meaning = status.problem or f"Recall by meaning is on, with {status.model}."
    if within:
        by_category = _counts(connection, "project_by_category", **scope)
        by_project = {within.project: active}
        embedded = connection.execute(sql("stats.project_embedded"), scope).get
        # The reason is left out, because it would reveal the server's paths.
        meaning = f"Recall by meaning is {'off' if status.problem else 'on'}."
    else:
        by_category = _counts(connection, "by_facet", letter="c")
        by_project = _counts(connection, "by_facet", letter="p")
        embedded = status.embedded
    figures: Stats = {
        "total": total,
        "active": active,
        "by_category": by_category,
        "by_project": dict(sorted(by_project.items(), key=lambda item: -item[1])),
        "avg_confidence": round(confidence or 0, 6),
        "feedback_count": votes or 0,
        "given_count": given,
        "used_count": used,
        "half_life_days": half_life,
        "embedded": embedded,
        "meaning": meaning,
    }
    if not within:
        figures["file_bytes"] = connection.pragma("page_count") * connection.pragma("page_size")
        if status.model:
            figures["unreadable"] = share = state.unreadable(connection)
            figures["meaning"] = " ".join([meaning, *state.advice(status.model, share)])
    if detailed:
        figures["by_source_type"] = _counts(connection, "by_source_type", **scope)
        figures["by_weight"] = _by_weight(connection, scope, times.julian_day(now) / half_life)
    return figures


def _counts(connection: apsw.Connection, query: str, **bindings: str | None) -> dict[str, int]:
    rows = connection.execute(sql(f"stats.{query}"), bindings)
    return {records.decode(name) or fields.NO_PROJECT: count for name, count in rows if count}


def _by_weight(
    connection: apsw.Connection, scope: dict[str, str | None], half_lives: float
) -> dict[str, int]:
    """Count the active memories in each range of weight, by their stored sort keys."""
    counts = {}
    for low, high in pairwise(_WEIGHT_BANDS):
        bindings = {
            "low": math.log2(low) if low > 0 else -math.inf,
            "high": math.log2(high) if high < 1 else math.inf,
            "half_lives": half_lives,
        }
        found = connection.execute(sql("stats.between_weights"), {**scope, **bindings})
        counts[f"{low:g}-{high:g}"] = found.get
    return counts


_WEEKS = 12
_MOST_RANKED = 5


class Note(NamedTuple):
    """A row of the activity log, with the text that the agent was given."""

    id: int
    time: str
    project: str | None
    event: str
    trigger: str | None
    memory_id: str
    match: float | None
    outcome: activity.Outcome | None
    content: str  # its first 2,000 characters
    is_active: bool
    is_brief: bool  # it was given at the start of a session or of a subagent
    is_used: bool  # the note was used or voted useful


class Session(NamedTuple):
    name: str
    notes: list[Note]  # latest first


class Week(NamedTuple):
    monday: str  # in UTC
    added: int  # memories that are still active
    given: int  # notes, not counting those at the start of a session
    used: int


class Tally(NamedTuple):
    id: str
    content: str
    given: int
    used: int
    ignored: int  # notes since the last that was used
    useful: int  # votes
    not_useful: int


class Usage(NamedTuple):
    active: int
    weeks: list[Week]  # oldest first
    helpful: list[Tally]
    ignored: list[Tally]


def sessions(
    connection: apsw.Connection, now: float, name: str | None, limit: int, offset: int
) -> list[Session]:
    """List the latest agent sessions, or only `name`, with the memories that hooks gave to each."""
    values = {"since": activity.oldest(now), "session": name, "limit": limit, "offset": offset}

    def notes(session: str) -> list[Note]:
        rows = connection.execute(sql("usage.notes"), values | {"session": session})
        return [Note(*map(records.decode, row)) for row in rows]

    names = connection.execute(sql("usage.sessions"), values).fetchall()
    return [Session(str(session), notes(str(session))) for (session,) in names]


def summary(connection: apsw.Connection, now: float) -> Usage:
    """Summarise how agents used the memories that hooks gave them.

    The result has counts for each of the last twelve weeks, and the memories that were most often
    used and most often ignored.
    """
    today = datetime.fromtimestamp(now, UTC).date()
    mondays = [today - timedelta(today.weekday(), weeks=back) for back in reversed(range(_WEEKS))]
    since = activity.oldest(now)

    def week(start: str, end: str) -> Week:
        values = {"start": start, "end": end, "since": since}
        return Week(start, *connection.execute(sql("usage.week"), values).get)

    def ranked(query: str) -> list[Tally]:
        rows = connection.execute(sql(f"usage.{query}"), {"limit": _MOST_RANKED})
        return [Tally(*map(records.decode, row)) for row in rows]

    weeks = [week(str(day), str(day + timedelta(weeks=1))) for day in mondays]
    active = connection.execute(sql("usage.active")).get
    return Usage(active, weeks, ranked("helpful"), ranked("ignored"))

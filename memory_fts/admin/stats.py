"""The store in figures."""

import math
from itertools import pairwise
from typing import NotRequired, TypedDict

import apsw

from ..model import records, times
from ..storage.sqlfiles import sql

_WEIGHT_BANDS = (0.0, 0.01, 0.1, 0.25, 0.5, 1.0)


class Stats(TypedDict):
    total: int
    active: int
    by_category: dict[str, int]
    avg_confidence: float
    feedback_count: int
    half_life_days: float
    file_bytes: int
    by_source_type: NotRequired[dict[str, int]]
    by_weight: NotRequired[dict[str, int]]


def count(connection: apsw.Connection, now: float, *, detailed: bool) -> Stats:
    total, active, confidence, votes, half_life = connection.execute(sql("stats.totals")).get
    figures: Stats = {
        "total": total,
        "active": active,
        "by_category": _counts(connection, "stats.by_category"),
        "avg_confidence": round(confidence or 0, 6),
        "feedback_count": votes,
        "half_life_days": half_life,
        "file_bytes": connection.pragma("page_count") * connection.pragma("page_size"),
    }
    if detailed:
        figures["by_source_type"] = _counts(connection, "stats.by_source_type")
        figures["by_weight"] = _weight_spread(connection, times.julian_day(now) / half_life)
    return figures


def _counts(connection: apsw.Connection, query: str) -> dict[str, int]:
    return {records.decode(name): count for name, count in connection.execute(sql(query)) if count}


def _weight_spread(connection: apsw.Connection, half_lives: float) -> dict[str, int]:
    edges = [-math.inf, *map(math.log2, _WEIGHT_BANDS[1:-1]), math.inf]
    return {
        f"{low:g}-{high:g}": connection.execute(
            sql("stats.between_weights"), {"low": start, "high": end, "half_lives": half_lives}
        ).get
        for (low, high), (start, end) in zip(pairwise(_WEIGHT_BANDS), pairwise(edges), strict=True)
    }

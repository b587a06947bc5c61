"""Recall with an empty query: the heaviest memories."""

import json

import apsw

from ..model import fields, records
from ..model.records import Hit
from ..storage.sqlfiles import sql
from .filters import Filters

_COUNTED = 2_000


def has_stored_order(filters: Filters) -> bool:
    """Whether `memory_facets` lists the memories that pass, without many that do not."""
    return not any(
        (filters.since, filters.until, filters.min_confidence, filters.min_trust, filters.author)
    )


def heaviest(
    connection: apsw.Connection,
    filters: Filters,
    limit: int,
    now: float,
    half_life: float,
    *,
    candidates: list[int] | None = None,
) -> list[Hit]:
    """Among the `candidates`, or else from the stored order."""
    bindings = filters.bindings(connection, now) | {
        "facets": json.dumps(_facets(connection, filters) if candidates is None else []),
        "candidates": json.dumps(candidates or []),
        "limit": limit,
        "half_life": half_life,
    }
    return [
        Hit(**records.from_row(row), relevance_score=row[-1], weight=row[-1])
        for row in connection.execute(sql("top.heaviest"), bindings)
    ]


def _facets(connection: apsw.Connection, filters: Filters) -> list[str]:
    """The shortest set of lists that holds all that can pass."""
    choices = []
    if filters.tags:
        choices.append([f"t{tag}" for tag in filters.stored_tags(connection)])
    if filters.category:
        choices.append([f"c{filters.category}"])
    if filters.project:
        choices.append([f"p{filters.project}", *([] if filters.only_project else ["p"])])

    def size(facets: list[str]) -> int:
        bindings = {"facets": json.dumps(facets), "most": _COUNTED}
        return int(connection.execute(sql("top.facet_size"), bindings).get)

    if len(choices) > 1:
        return min(choices, key=size)
    return choices[0] if choices else [f"c{category}" for category in fields.CATEGORIES]

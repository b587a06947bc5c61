"""Recall with an empty query, which returns the memories with the highest weight."""

from ..core import fields, records
from ..core.records import Hit, to_json
from ..storage.half_life import half_life_days
from ..storage.sqlfiles import sql
from .search import SPARE, WIDENING, Search

_COUNTED = 2_000  # rows of a facet, at most, when looking for the most selective filter


def has_stored_order(search: Search) -> bool:
    """Tell whether the sort keys in `memory_facets` are current and can serve these filters."""
    wanted, connection = search.filters, search.connection
    if any((wanted.since, wanted.until, wanted.min_confidence, wanted.min_trust, wanted.author)):
        return False
    is_reordering = connection.execute(sql("format.is_reordering")).get
    return not is_reordering and search.half_life == half_life_days(connection)


def from_stored_order(search: Search, limit: int) -> list[Hit]:
    return _heaviest(search, limit, _facets(search), [])


def by_weighing(search: Search, limit: int) -> list[Hit]:
    if not search.index:
        return _heaviest(search, limit, [], search.all_seqs())
    from ..index import candidates

    count = limit + SPARE
    while True:
        seqs = candidates.heaviest(search.index, search.half_life, count)
        hits = _heaviest(search, limit, [], seqs)
        if len(hits) == limit or len(seqs) < count:
            return hits
        count *= WIDENING


def _heaviest(search: Search, limit: int, facets: list[str], seqs: list[int]) -> list[Hit]:
    asked = {"facets": to_json(facets), "candidates": to_json(seqs), "limit": limit}
    return [
        Hit(**records.from_row(row), relevance_score=row[-1], weight=row[-1])
        for row in search.connection.execute(sql("top.heaviest"), search.bindings | asked)
    ]


def _facets(search: Search) -> list[str]:
    """Choose the facets to read: those of the most selective filter, or else every category."""
    filters, choices = search.filters, []
    if filters.tags:
        choices.append([f"t{tag}" for tag in filters.stored_tags(search.connection)])
    if filters.category:
        choices.append([f"c{filters.category}"])
    if filters.project:
        choices.append([f"p{filters.project}", *([] if filters.only_project else ["p"])])

    def size(facets: list[str]) -> int:
        bindings = {"facets": to_json(facets), "most": _COUNTED}
        return int(search.connection.execute(sql("top.facet_size"), bindings).get)

    if len(choices) > 1:
        return min(choices, key=size)
    return choices[0] if choices else [f"c{category}" for category in fields.CATEGORIES]

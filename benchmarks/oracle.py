"""Compares recall through the in-memory index with the ranking query alone."""

from statistics import mean

from memory_fts import Hit, MemoryStore
from memory_fts.core.tuning import Tuning, using

from .corpus import Query

_COMPARED = 15  # Among a million memories, the ranking query alone takes seconds.
_COMPARED_EMPTY = 1  # For an empty query, the ranking query weighs every row.


def both(store: MemoryStore, query: Query) -> tuple[list[Hit], list[Hit]]:
    accelerated = store.recall(**query, reinforce=False)
    with using(Tuning(accelerated_from=None)):
        return accelerated, store.recall(**query, reinforce=False)


def agreement(store: MemoryStore, queries: list[Query]) -> float:
    """Return the share of the queries for which both ways give the same hits in one order."""
    pairs = (
        both(store, q) for q in queries[: _COMPARED if queries[0]["query"] else _COMPARED_EMPTY]
    )
    return mean([hit.id for hit in one] == [hit.id for hit in other] for one, other in pairs)

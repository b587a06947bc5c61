"""Pruned recall beside the same ranking computed on every match."""

from statistics import mean

from memory_fts import Hit, MemoryStore
from memory_fts.model.tuning import Tuning, using

from .corpus import Query

_COMPARED = 100  # the oracle takes as long as the baseline
_COMPARED_EMPTY = 3  # there it weighs every row


def both(store: MemoryStore, query: Query) -> tuple[list[Hit], list[Hit]]:
    pruned = store.recall(**query, reinforce=False)
    with using(Tuning(accelerated_from=None)):
        return pruned, store.recall(**query, reinforce=False)


def agreement(store: MemoryStore, queries: list[Query]) -> float:
    """The mean share of the exhaustive top 10 that pruned recall returns too."""
    shares = []
    for query in queries[: _COMPARED if queries[0]["query"] else _COMPARED_EMPTY]:
        pruned, exact = ({hit.id for hit in hits} for hits in both(store, query))
        shares.append(len(pruned & exact) / len(exact) if exact else float(not pruned))
    return mean(shares)

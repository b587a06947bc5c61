"""The weight of a memory: confidence × source_trust × decay × usefulness.

The views `ranked_memories` and `memory_standings_source` say the same in plain SQL, because a
stock shell has no Python. Tests hold them equal.
"""

DEFAULT_HALF_LIFE_DAYS = 30.0

# The part of a memory's decay that being recalled restores. Small, because it feeds on itself.
RESTORED_BY_RECALL = 0.3


def decay(pinned: bool, days_since_fresh: float, days_since_used: float, half_life: float) -> float:
    """From 1 down to 0. Fresh is stored, restored or voted useful; used is that or recalled."""
    if pinned:
        return 1.0
    # A time in the future counts as now.
    fresh: float = 0.5 ** (max(days_since_fresh, 0.0) / half_life)
    used: float = 0.5 ** (max(days_since_used, 0.0) / half_life)
    return (1 - RESTORED_BY_RECALL) * fresh + RESTORED_BY_RECALL * used


def usefulness(useful: int, not_useful: int) -> float:
    """The share of useful votes, starting from two imagined votes that average 0.75."""
    return (useful + 1.5) / (useful + not_useful + 2)


def memory_weight(
    confidence: float,
    source_trust: float,
    useful: int,
    not_useful: int,
    pinned: bool,
    days_since_fresh: float,
    days_since_used: float,
    half_life: float,
) -> float:
    """Registered with SQLite under this name; its inputs are the view `memory_factors`."""
    return (
        confidence
        * source_trust
        * decay(pinned, days_since_fresh, days_since_used, half_life)
        * usefulness(useful, not_useful)
    )

"""The weight of a memory: confidence × source_trust × decay × usefulness.

The views `ranked_memories` and `memory_standings_source` repeat the formula in plain SQL, because
the stock sqlite3 shell has no Python. Tests check that the results are equal.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

Days = TypeVar("Days", bound=Any)  # a number, or an array of them

DEFAULT_HALF_LIFE_DAYS = 30.0

# The share of a memory's decay that a recall undoes. It is small, because a recalled memory ranks
# higher and so gets recalled again.
RESTORED_BY_RECALL = 0.3


def fading(
    days_since_fresh: Days,
    days_since_used: Days,
    half_life: float,
    exp2: Callable[[Any], Any] = math.exp2,
) -> Days:
    """Compute the decay factor of an unpinned memory, which falls from 1 towards 0.

    A memory is "fresh" when it is stored, restored or voted useful. It is "used" at those times and
    when it is recalled.
    """
    # A time in the future counts as now. With numpy's `exp2`, this takes arrays too.
    fresh = exp2(days_since_fresh * (days_since_fresh > 0) / -half_life)
    used = exp2(days_since_used * (days_since_used > 0) / -half_life)
    left: Days = (1 - RESTORED_BY_RECALL) * fresh + RESTORED_BY_RECALL * used
    return left


def decay(pinned: bool, days_since_fresh: float, days_since_used: float, half_life: float) -> float:
    return 1.0 if pinned else fading(days_since_fresh, days_since_used, half_life)


def usefulness(useful: int, not_useful: int) -> float:
    """Return the share of useful votes, smoothed by a prior of two votes that average 0.75."""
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
    """Compute a weight from the columns of the view `memory_factors`. SQL can call this too."""
    return (
        confidence
        * source_trust
        * decay(pinned, days_since_fresh, days_since_used, half_life)
        * usefulness(useful, not_useful)
    )

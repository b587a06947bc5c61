"""Chooses the memories that a session starts with. None of this counts as a recall."""

from ..memories import origins, standing
from ..memories.access import Access
from ..memories.filters import Filters
from ..model import limits
from ..model.records import Hit
from . import brief


def for_brief(
    access: Access,
    filters: Filters,
    max_tokens: int,
    now: float,
    half_life: float | None,
    *,
    rules_only: bool,
    trusted_only: bool,
) -> list[Hit]:
    """Pinned memories and standing rules, and then the heaviest others."""
    filters = trusted(filters) if trusted_only else filters
    most = max_tokens // brief.SHORTEST_LINE_TOKENS
    with access.database.read() as connection:
        bindings, owner = filters.bindings(connection, now), access.owner(connection)
        hits = standing.select(
            connection, bindings, owner, most, now, half_life, rules_only=rules_only
        )
    hits = [hit for hit in hits if not (trusted_only and standing.is_doubtful(hit))]
    return origins.attributed(hits, owner)


def trusted(filters: Filters) -> Filters:
    return filters._replace(min_trust=limits.LOW_TRUST, min_confidence=limits.LOW_TRUST)

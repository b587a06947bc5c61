"""Chooses the memories that a session starts with. None of this counts as a recall."""

from ..memories import origins, standing
from ..memories.access import Access
from ..memories.filters import Filters
from ..memories.ownership import Owner
from ..model import limits
from ..model.records import Hit
from . import brief
from .agent import Agent


def for_brief(
    access: Access,
    filters: Filters,
    max_tokens: int,
    now: float,
    half_life: float | None,
    *,
    rules_only: bool,
    trusted_only: bool,
    agent: Agent | None = None,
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
    hits = [hit for hit in hits if not (agent and agent.has_loaded(hit))]
    return origins.attributed(hits, owner)


def rules_among(hits: list[Hit], ids: set[str]) -> list[Hit]:
    return [hit for hit in hits if hit.id in ids and standing.binds(hit)]


def fit_to_give(hits: list[Hit], owner: Owner) -> list[Hit]:
    """Without the doubtful ones and colleagues' personal ones, and with their origins."""
    hits = [hit for hit in hits if not origins.is_anothers_personal(hit, owner)]
    return origins.attributed([hit for hit in hits if not standing.is_doubtful(hit)], owner)


def trusted(filters: Filters) -> Filters:
    return filters._replace(min_trust=limits.LOW_TRUST, min_confidence=limits.LOW_TRUST)

"""Chooses the memories that a session starts with. None of this counts as a recall."""

from ..memories import origins, standing
from ..memories.access import Access
from ..memories.filters import Filters
from ..model import limits, scopes, times
from ..model.records import Hit
from . import brief
from .agent import Agent
from .start import Stock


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
    loaded = (agent or Agent()).context()
    hits = [hit for hit in hits if not loaded.has(hit)]
    return origins.attributed(access.screened(hits, times.to_text(now)), owner)


def stock(
    access: Access, filters: Filters, agent: Agent, tokens: int, now: float, half_life: float | None
) -> Stock:
    """Gather the trusted memories that the agent's client has not loaded, and count the rest."""
    loaded, places = agent.context(), agent.places()
    with access.database.read() as connection:
        filters = loaded.excluded(connection, trusted(filters))
        most = tokens // brief.SHORTEST_LINE_TOKENS
        bindings = filters.bindings(connection, now)
        found = standing.select(
            connection, bindings, access.owner(connection), most, now, half_life
        )
        more = standing.count_beyond(connection, bindings, found, most)
    hits = fit_to_give(access, [hit for hit in found if not loaded.has(hit)], now)
    elsewhere = {hit.id: hit for hit in hits if scopes.withholds(hit, places)}
    return Stock([hit for hit in hits if hit.id not in elsewhere], *more, [*elsewhere.values()])


def fit_to_give(access: Access, hits: list[Hit], now: float) -> list[Hit]:
    """Drop the doubtful memories and colleagues' personal ones, and add the others' origins."""
    with access.database.read() as connection:
        owner = access.owner(connection)
    hits = [
        h for h in hits if not (origins.is_anothers_personal(h, owner) or standing.is_doubtful(h))
    ]
    return origins.attributed(access.screened(hits, times.to_text(now)), owner)


def trusted(filters: Filters) -> Filters:
    return filters._replace(min_trust=limits.LOW_TRUST, min_confidence=limits.LOW_TRUST)

"""Chooses the memories that an agent is given without asking. None of this counts as a recall."""

from ..memories import origins, standing
from ..memories.access import Access
from ..memories.filters import Filters
from ..model import fields, limits
from ..model.records import Hit
from ..recall.engine import Engine
from ..review import newer
from . import brief

LEAST_MATCH = 0.5
_CANDIDATES = 10
_QUERY_END = 1_000  # characters kept from each end of a long text, where requests and errors are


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
    filters = _trusted(filters) if trusted_only else filters
    most = max_tokens // brief.SHORTEST_LINE_TOKENS
    with access.database.read() as connection:
        bindings, owner = filters.bindings(connection, now), access.owner(connection)
        hits = standing.select(
            connection, bindings, owner, most, now, half_life, rules_only=rules_only
        )
    hits = [hit for hit in hits if not (trusted_only and standing.is_doubtful(hit))]
    return origins.attributed(hits, owner)


def for_notes(access: Access, engine: Engine, filters: Filters, text: str, now: float) -> list[Hit]:
    """The trusted memories that match a prompt or an error."""
    if len(text) > 2 * _QUERY_END:
        text = f"{text[:_QUERY_END]}\n{text[-_QUERY_END:]}"
    filters = _trusted(filters)._replace(no_turns=True)
    hits = newer.recall(engine, fields.parse("query", text), filters, _CANDIDATES, now, LEAST_MATCH)
    with access.database.read() as connection:
        owner = access.owner(connection)
    hits = [hit for hit in hits if not origins.is_anothers_personal(hit, owner)]
    return origins.attributed([hit for hit in hits if not standing.is_doubtful(hit)], owner)


def _trusted(filters: Filters) -> Filters:
    return filters._replace(min_trust=limits.LOW_TRUST, min_confidence=limits.LOW_TRUST)

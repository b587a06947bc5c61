"""Chooses the memories that an agent is given without asking. None of this counts as a recall."""

from ..memories import origins, standing
from ..memories.access import Access
from ..memories.filters import Filters
from ..model import fields
from ..model.records import Hit
from ..recall.engine import Engine
from ..review import newer
from .starting import trusted

LEAST_MATCH = 0.5
_CANDIDATES = 10
_QUERY_END = 1_000  # characters kept from each end of a long text, where requests and errors are


def for_notes(access: Access, engine: Engine, filters: Filters, text: str, now: float) -> list[Hit]:
    """The trusted memories that match a prompt or an error."""
    if len(text) > 2 * _QUERY_END:
        text = f"{text[:_QUERY_END]}\n{text[-_QUERY_END:]}"
    filters = trusted(filters)._replace(no_turns=True)
    hits = newer.recall(engine, fields.parse("query", text), filters, _CANDIDATES, now, LEAST_MATCH)
    with access.database.read() as connection:
        owner = access.owner(connection)
    hits = [hit for hit in hits if not origins.is_anothers_personal(hit, owner)]
    return origins.attributed([hit for hit in hits if not standing.is_doubtful(hit)], owner)

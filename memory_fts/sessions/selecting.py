"""Chooses the memories that an agent is given without asking. None of this counts as a recall."""

from ..memories import origins, standing
from ..memories.access import Access
from ..memories.filters import Filters
from ..model import fields
from ..model.records import Hit
from ..recall.engine import Engine
from ..review import newer
from .starting import trusted

LEAST_MATCH = 0.4
# Two memories seldom both bear on one event, so a second note needs a much better match.
FURTHER_MATCH = 0.8
_CANDIDATES = 10
_QUERY_END = 1_000  # characters kept from each end of a long text, where requests and errors are


def for_notes(access: Access, engine: Engine, filters: Filters, text: str, now: float) -> list[Hit]:
    """The trusted memories that are worth a note on a prompt or an error, the best match first."""
    hits = candidates(access, engine, filters, text, now)
    worthy = [
        hit
        for n, hit in enumerate(hits)
        if (hit.match or 0) >= (FURTHER_MATCH if n else LEAST_MATCH)
    ]
    later = {hit.newer for hit in worthy}
    return worthy + [hit for hit in hits if hit.id in later and hit not in worthy]


def candidates(
    access: Access, engine: Engine, filters: Filters, text: str, now: float
) -> list[Hit]:
    """All that `for_notes` chooses from, the best match first."""
    if len(text) > 2 * _QUERY_END:
        text = f"{text[:_QUERY_END]}\n{text[-_QUERY_END:]}"
    filters = trusted(filters)._replace(no_turns=True)
    hits = newer.recall(engine, fields.parse("query", text), filters, _CANDIDATES, now)
    hits.sort(key=lambda hit: -(hit.match or 0))
    with access.database.read() as connection:
        owner = access.owner(connection)
    hits = [hit for hit in hits if not origins.is_anothers_personal(hit, owner)]
    return origins.attributed([hit for hit in hits if not standing.is_doubtful(hit)], owner)

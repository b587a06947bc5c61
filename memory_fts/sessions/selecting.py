"""Chooses the memories that an agent is given without asking. None of this counts as a recall."""

from ..memories.access import Access
from ..memories.filters import Filters
from ..model import fields, limits
from ..model.records import Hit
from ..recall.engine import Engine
from ..review import newer
from .agent import Agent
from .starting import fit_to_give, trusted

LEAST_MATCH = 0.4
# Two memories seldom both bear on one event, so a second note needs a much better match.
FURTHER_MATCH = 0.8
_CANDIDATES = 10
_QUERY_END = 1_000  # characters kept from each end of a long text, where requests and errors are


def for_notes(
    access: Access, engine: Engine, filters: Filters, agent: Agent, text: str, now: float
) -> list[Hit]:
    """The memories worth a note on a prompt or an error, and any that may have outdated them."""
    hits = _candidates(access, engine, filters, agent, text, now)
    worthy = [
        hit
        for n, hit in enumerate(hits)
        if (hit.match or 0) >= (FURTHER_MATCH if n else LEAST_MATCH)
    ]
    later = {hit.newer for hit in worthy}
    return worthy + [hit for hit in hits if hit.id in later and hit not in worthy]


def _candidates(
    access: Access, engine: Engine, filters: Filters, agent: Agent, text: str, now: float
) -> list[Hit]:
    """The trusted memories that the agent's client has not loaded, the best match first."""
    if len(text) > 2 * _QUERY_END:
        text = f"{text[:_QUERY_END]}\n{text[-_QUERY_END:]}"
    query, filters = fields.parse("query", text), trusted(filters)._replace(no_turns=True)
    hits = newer.recall(engine, query, filters, _CANDIDATES, now)
    if len(hits) >= _CANDIDATES and any(map(agent.has_loaded, hits)):
        # A long CLAUDE.md can take every place, so look further down.
        hits = newer.recall(engine, query, filters, limits.RECALL_RESULTS, now)
    hits = [hit for hit in hits if not agent.has_loaded(hit)][:_CANDIDATES]
    hits.sort(key=lambda hit: -(hit.match or 0))
    with access.database.read() as connection:
        return fit_to_give(hits, access.owner(connection))

"""Chooses the memories to give as notes for a prompt, a failure or an opened file.

None of this counts as a recall.
"""

from pathlib import Path
from typing import NamedTuple

import apsw

from ..core import fields, paths, scopes
from ..core.records import Hit
from ..memories.access import Access
from ..memories.filters import Filters
from ..projects import files
from ..projects.worktrees import WorkTree
from ..recall.engine import Engine
from ..storage.sqlfiles import sql
from .agent import Agent
from .query_extraction import EventQuery
from .start import fit_to_give, trusted

LEAST_MATCH = 0.4
# Two memories are seldom both relevant to one event, so a second note needs a much better match.
FURTHER_MATCH = 0.8
# Each note that goes unused raises its memory's threshold. The rise is bounded, since some agents
# never say what they used.
_STEP, _MOST_RISE, _HIGHEST_THRESHOLD = 0.05, 0.3, 0.95
_UNPROVEN = 0.05  # added for a memory that was never used, once others have been
_PROVEN = 0.1  # subtracted for a memory that has been used
LOWEST_THRESHOLD = LEAST_MATCH - _PROVEN
_CANDIDATES = 10
_QUERY_END = 1_000  # characters kept from each end of a long text, where requests and errors are
# Every rule for an opened file is given, so this limit is far above a recall's.
_MOST_FOR_FILE = 1_000


class Threshold(NamedTuple):
    """The match that a memory needs to become a note, and the counts that decided it."""

    match: float
    ignored: int  # how many times in a row the memory was given and not used
    used: int

    def admits(self, hit: Hit) -> bool:
        return (hit.match or 0) >= self.match


def for_notes(
    access: Access,
    engine: Engine,
    filters: Filters,
    agent: Agent,
    event_query: EventQuery,
    now: float,
) -> list[Hit]:
    return above_threshold(with_thresholds(access, engine, filters, agent, event_query, now))


def above_threshold(candidates: list[tuple[Hit, Threshold]]) -> list[Hit]:
    """Keep the hits that reach their threshold, and the later memories linked to them."""
    passed = [hit for hit, threshold in candidates if threshold.admits(hit)]
    later = {hit.newer for hit in passed}
    return passed + [hit for hit, _ in candidates if hit.id in later and hit not in passed]


def with_thresholds(
    access: Access,
    engine: Engine,
    filters: Filters,
    agent: Agent,
    event_query: EventQuery,
    now: float,
) -> list[tuple[Hit, Threshold]]:
    """Return each candidate with its threshold, the best match first."""
    hits = _candidates(access, engine, filters, agent, event_query, now)
    with access.database.read() as connection:
        return [(hit, _threshold(connection, hit, place == 0)) for place, hit in enumerate(hits)]


def _threshold(connection: apsw.Connection, hit: Hit, is_first: bool) -> Threshold:
    ignored, used, any_used = connection.execute(sql("activity.record"), {"id": hit.id}).get
    rise = min(_STEP * ignored + (-_PROVEN if used else _UNPROVEN * any_used), _MOST_RISE)
    match = min((LEAST_MATCH if is_first else FURTHER_MATCH) + rise, _HIGHEST_THRESHOLD)
    return Threshold(match, ignored, used)


def _candidates(
    access: Access,
    engine: Engine,
    filters: Filters,
    agent: Agent,
    event_query: EventQuery,
    now: float,
) -> list[Hit]:
    """Search the trusted memories that the client has not loaded, and sort them by match."""
    if len(text := event_query.query) > 2 * _QUERY_END:
        text = f"{text[:_QUERY_END]}\n{text[-_QUERY_END:]}"
    query, filters = fields.parse("query", text), trusted(filters)._replace(no_turns=True)
    loaded = agent.context()
    with access.database.read() as connection:
        filters = loaded.excluded(connection, filters)
    hits = engine.recall(query, filters, _CANDIDATES, now, event=event_query.whole)
    places = agent.places() + paths.mentioned(text)
    hits = [hit for hit in hits if not (scopes.withholds(hit, places) or loaded.has(hit))]
    if event_query.needs_cue:
        hits = [hit for hit in hits if hit.evidence and hit.evidence["cue"]]
    hits.sort(key=lambda hit: -(hit.match or 0))
    return fit_to_give(access, hits, now)


def about_file(
    connection: apsw.Connection, filters: Filters, path: str, folder: Path | None, now: float
) -> list[Hit]:
    """Return the memories about a file, without loading the embedding model.

    Memories about another repository's file of the same name, such as README.md, are left out.
    """
    hits = files.about(
        connection, filters.bindings(connection, now) | {"limit": _MOST_FOR_FILE}, path
    )
    if not hits or not folder:
        return hits
    tree = WorkTree(folder, filters.project)

    def is_ours(hit: Hit) -> bool:
        if hit.project:
            return tree.serves(connection, hit.project)
        marks = paths.of_repository(hit.file_marks)
        return not marks or any(mark in tree.identities for mark in marks)

    return list(filter(is_ours, hits))

"""Finds the memories that a hook shows for a prompt, a failure, an opened file or a period.

These searches do not add to a memory's count of recalls.
"""

from dataclasses import replace
from typing import NamedTuple

import apsw

from ..core import fields, limits, paths, scopes, times
from ..core.records import Hit
from ..memories import brief_order, files, origins
from ..memories.filters import Filters
from ..projects.worktrees import WorkTree
from ..recall import turns
from ..replies.formats import session_of
from ..storage.sqlfiles import sql
from .agent import LoadedFiles
from .query_extraction import EventQuery
from .session import Session

LEAST_MATCH = 0.4
# Two memories are seldom both relevant to one event, so a second note needs a much better match.
FURTHER_MATCH = 0.8
# Each note that goes unused raises its memory's threshold. The rise is bounded, since some agents
# never say what they used.
_STEP, _MOST_RISE, _HIGHEST_THRESHOLD = 0.05, 0.3, 0.95
_UNPROVEN = 0.05  # added for a memory that was never used, once others have been
_PROVEN = 0.1  # subtracted for a memory that has been used
_MOST_NOTES = 2
_CANDIDATES = 10
_QUERY_END = 1_000  # characters kept from each end of a long text, where requests and errors are
# Every rule for an opened file is given, so this limit is far above a recall's.
_MOST_FOR_FILE = 1_000
_RECAP_CANDIDATES, _MOST_RECAPPED = 30, 8


class Threshold(NamedTuple):
    """The match score that a memory needs to be shown, and the usage counts that set it."""

    match: float
    ignored: int  # how many times in a row the memory was given and not used
    used: int

    def admits(self, hit: Hit) -> bool:
        return (hit.match or 0) >= self.match


def with_thresholds(session: Session, event_query: EventQuery) -> list[tuple[Hit, Threshold]]:
    """Search for memories that bear on a prompt or an error, and list the best match first.

    Each is paired with the match score that it must reach to be shown to the agent.
    """
    if len(text := event_query.query) > 2 * _QUERY_END:
        text = f"{text[:_QUERY_END]}\n{text[-_QUERY_END:]}"
    query, loaded = fields.parse("query", text), LoadedFiles(session.agent)
    with session.access.database.read() as connection:
        filters = loaded.excluded(connection, trusted(session.filters)._replace(no_turns=True))
    hits = session.engine.recall(query, filters, _CANDIDATES, session.now, event=event_query.whole)
    places = session.agent.places() + paths.mentioned(text)
    hits = [hit for hit in hits if not (scopes.withholds(hit, places) or loaded.has(hit))]
    if event_query.needs_cue:
        hits = [hit for hit in hits if hit.evidence and hit.evidence["cue"]]
    hits = fit_to_give(session, sorted(hits, key=lambda hit: -(hit.match or 0)))
    with session.access.database.read() as connection:
        return [(hit, _threshold(connection, hit, place == 0)) for place, hit in enumerate(hits)]


def _threshold(connection: apsw.Connection, hit: Hit, is_first: bool) -> Threshold:
    ignored, used, any_used = connection.execute(sql("activity.record"), {"id": hit.id}).get
    rise = _STEP * ignored
    if used:
        rise -= _PROVEN
    elif any_used:
        rise += _UNPROVEN
    match = (LEAST_MATCH if is_first else FURTHER_MATCH) + min(rise, _MOST_RISE)
    return Threshold(min(match, _HIGHEST_THRESHOLD), ignored, used)


def above_threshold(candidates: list[tuple[Hit, Threshold]]) -> list[Hit]:
    """Keep the hits that score high enough to be shown, and any newer hit on the same matter."""
    passed = [hit for hit, threshold in candidates if threshold.admits(hit)]
    later = {hit.newer for hit in passed}
    return passed + [hit for hit, _ in candidates if hit.id in later and hit not in passed]


def choose(hits: list[Hit], given: set[str]) -> list[Hit]:
    """Choose the first few hits to show, skipping the `given` ids that the agent has seen.

    If a newer hit is on the same matter as a chosen one, it is chosen too, since it may correct it.
    """
    waiting = {hit.id: hit for hit in hits if hit.id not in given}
    chosen: dict[str, Hit] = {}
    for hit in waiting.values():
        # A hit that is under every threshold is given only beside the one that links to it.
        if hit.match is None or hit.match >= LEAST_MATCH - _PROVEN:
            pair = {name: waiting[name] for name in (hit.id, hit.newer) if name in waiting}
            if len(chosen | pair) <= _MOST_NOTES:
                chosen |= pair
    return list(chosen.values())


def about_file(session: Session, path: str) -> list[Hit]:
    """Return the memories about a file, without loading the embedding model.

    Memories about another repository's file of the same name, such as README.md, are left out.
    """
    filters = trusted(session.filters)._replace(no_turns=True)
    with session.access.database.read() as connection:
        bindings = filters.bindings(connection, session.now) | {"limit": _MOST_FOR_FILE}
        if not (hits := files.about(connection, bindings, path)):
            return []
        if folder := session.agent.local_folder:
            tree = WorkTree(folder, filters.project)
            hits = [hit for hit in hits if _belongs_to(tree, connection, hit)]
    loaded = LoadedFiles(session.agent)
    return [hit for hit in fit_to_give(session, hits) if not loaded.has(hit)]


def _belongs_to(tree: WorkTree, connection: apsw.Connection, hit: Hit) -> bool:
    if hit.project:
        return tree.serves(connection, hit.project)
    marks = paths.of_repository(hit.file_marks)
    return not marks or any(mark in tree.identities for mark in marks)


def in_period(session: Session, since: str, until: str) -> list[Hit]:
    """List a period's memories and the opening message of each imported session, latest first."""
    filters = trusted(session.filters)._replace(since=since, until=until)
    with session.access.database.read() as connection:
        hits = turns.stored(connection, filters, session.now, _RECAP_CANDIDATES)
        first_turns = turns.sessions(connection, filters, session.now, _MOST_RECAPPED)
    openings = [
        replace(hit, content=f"In {session_of(hit)}, {hit.author or 'someone'} said: {hit.content}")
        for hit in first_turns
    ]
    if openings:
        hits = turns.merged(openings, hits, _MOST_RECAPPED)
    return fit_to_give(session, hits)[:_MOST_RECAPPED]


def trusted(filters: Filters) -> Filters:
    """Extend filters to exclude the memories of low trust or confidence."""
    return filters._replace(min_trust=limits.LOW_TRUST, min_confidence=limits.LOW_TRUST)


def fit_to_give(session: Session, hits: list[Hit]) -> list[Hit]:
    """Keep the hits that a hook may show unasked, and label each with its author and source.

    Memories of low trust are dropped, and so are those about a colleague's own person or habits.
    """
    with session.access.database.read() as connection:
        owner = session.access.owner(connection)
    hits = [hit for hit in hits if not origins.is_anothers_personal(hit, owner)]
    hits = [hit for hit in hits if not brief_order.is_unreliable(hit)]
    return origins.attributed(session.access.screened(hits, times.to_text(session.now)), owner)

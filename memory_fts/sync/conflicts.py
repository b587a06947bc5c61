"""Settles conflicts between two stores: within one memory, and among its corrections.

The result depends neither on the order of merges nor on a clock, so every store reaches the same.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import apsw

from ..core.records import decode, to_json
from ..memories import feedback
from ..storage.sqlfiles import sql
from . import exchange
from .exchange import BASE, FADED, FIELDS, Copy, History, Vote, milliseconds

_LARGEST_COUNT = 10**15
# A team's folder shortens or omits these fields, so the original beats a received copy.
_ABRIDGED = ("content", "intent", "tags", "source_id", "words", "location", "title", "cues")
# A copy from an earlier format lacks these fields, so it must not overwrite them.
_SINCE_FORMAT_4 = ("rule", "origin_type", "location", "title", "cues")


def combine(ours: Copy, theirs: Copy) -> Copy:
    """Merge another store's copy of a memory into ours. The recall counts are not merged."""
    both = (ours, theirs)
    winners = {field: max(both, key=lambda copy: _rank(copy, field)) for field in FIELDS}
    if theirs.row.rule is None:
        winners |= dict.fromkeys(_SINCE_FORMAT_4, ours)
    # Forgetting or restoring a memory in one store does not undo its correction in another.
    winners["active"] = winners["superseded_by"] = max(both, key=_status_rank)
    values: dict[str, Any] = {
        column: getattr(copy.row, column)
        for field, copy in winners.items()
        for column in FIELDS[field]
    }
    for column in ("updated_at", "refreshed_at", "last_accessed"):
        values[column] = max((getattr(copy.row, column) for copy in both), key=milliseconds)
    edited = {f: copy.history.edited[f] for f, copy in winners.items() if f in copy.history.edited}
    edited[BASE] = max(ours.base, theirs.base)
    values["received"] = ours.row.received and theirs.row.received
    if ours.row.content != theirs.row.content and "content" in edited:
        values["received"] = winners["content"].row.received  # A text is its last writer's.
    if faded := max(copy.history.edited.get(FADED, 0) for copy in both):
        edited[FADED] = faded
        if faded == edited.get("active") and _was_used_elsewhere(winners["active"], both):
            values["active"], edited["active"] = True, faded + 1
    history = History(
        _votes(ours.history.votes, theirs.history.votes),
        exchange.informative_times(edited, values["updated_at"]),
        dict(sorted([*ours.history.count_changes.items(), *theirs.history.count_changes.items()])),
        _rivals(both, values["superseded_by"]),
        sorted({*ours.history.cleared, *theirs.history.cleared}),
    )
    for column, useful in (("useful_count", True), ("not_useful_count", False)):
        rest = max(
            getattr(copy.row, column) - _additive_count(copy.history, useful) for copy in both
        )
        values[column] = min(max(rest + _additive_count(history, useful), 0), _LARGEST_COUNT)
    if len(_votes_with_query(history)) > len(_votes_with_query(winners["words"].history)):
        # Both stores learned words from votes, so neither list is complete.
        words = (values["learned_words"], values["rejected_words"])
        for vote in _votes_with_query(history):
            words = feedback.taught(*words, vote.query or "", vote.useful)
        values["learned_words"], values["rejected_words"] = words
    return Copy(ours.row._replace(**values), history)


def _was_used_elsewhere(pruned: Copy, both: Sequence[Copy]) -> bool:
    """Tell whether a memory that one store pruned as unused was used later in the other store."""

    def day(copy: Copy) -> str:
        return max(copy.row.last_accessed or "", copy.row.refreshed_at or "")[:10]

    is_hidden = not (pruned.row.active or pruned.row.superseded_by)
    return is_hidden and any(copy.row.active and day(copy) > day(pruned) for copy in both)


def _rank(copy: Copy, field: str) -> tuple[int, bool, int, int, str]:
    """Return the sort key that decides which copy's value of a field wins a merge.

    The later edit wins, and the value breaks a tie. A copy with a recorded edit of the field beats
    one without, whose `updated_at` may be the time at which any other field changed.
    """
    edited = copy.history.edited.get(field)
    values = [getattr(copy.row, column) for column in FIELDS[field]]
    return (
        edited or 0,
        field in _ABRIDGED and not copy.row.received,
        copy.base if edited is None else 0,
        len(_votes_with_query(copy.history)) if field == "words" else 0,
        to_json([value or 0 for value in values]) + to_json(values),  # A set value beats none.
    )


def _status_rank(copy: Copy) -> tuple[int, str, tuple[int, ...], bool]:
    """Return the sort key that decides which copy's status (hidden or current) wins a merge.

    The later correction wins, and then the later forget or restore.
    """
    corrected = copy.history.edited.get("superseded_by", 0)
    return corrected, copy.row.superseded_by or "", _rank(copy, "active")[:3], not copy.row.active


def _votes_with_query(history: History) -> list[Vote]:
    return [vote for vote in history.votes if vote.query]


def _votes(ours: Sequence[Vote], theirs: Sequence[Vote]) -> list[Vote]:
    """Return the union of two lists of votes.

    A vote without an id counts as the same as any vote with equal content and time.
    """
    by_id = {vote.id: vote for vote in sorted([*ours, *theirs], key=to_json) if vote.id}
    named = sorted(by_id.values(), key=lambda vote: (vote.created_at, vote.id))

    def without_ids(votes: Sequence[Vote]) -> Counter[Vote]:
        return Counter(by_id.get(vote.id or "", vote)._replace(id=None) for vote in votes)

    unnamed = (without_ids(ours) | without_ids(theirs)) - without_ids(named)
    # Only a store that has all the votes without ids knows their order within a second.
    lists = [[vote for vote in votes if not vote.id] for votes in (ours, theirs)]
    whole = [votes for votes in lists if Counter(votes) == unnamed]
    return [*min(whole or [sorted(unnamed.elements(), key=to_json)], key=to_json), *named]


def _additive_count(history: History, useful: bool) -> int:
    """Return the part of a memory's vote count that a merge adds up across stores.

    That part is `count_changes` and the votes without an id. For the rest of the count, the merge
    takes the larger of the two stores' values.
    """
    changes = sum(pair[0 if useful else 1] for pair in history.count_changes.values())
    return changes + sum(not vote.id and vote.useful == useful for vote in history.votes)


def _rivals(both: Sequence[Copy], successor: str | None) -> dict[str, str | None]:
    """Collect the losing corrections of a memory that stores corrected in different ways.

    `successor` is the id of the correction that won. Each loser's id maps to None until
    `settle_rivals` has hidden the loser's latest version, and then to that version's id.
    """
    settled = sorted(
        pair for copy in both for pair in copy.history.rivals.items() if pair[1] is not None
    )
    losers = [copy.row.superseded_by for copy in both if successor]
    losers += [loser for copy in both for loser in copy.history.rivals]
    return {loser: None for loser in losers if loser and loser != successor} | dict(settled)


def settle_rivals(connection: apsw.Connection, project: str | None) -> int:
    """Where two stores corrected a memory differently, hide the correction that lost.

    Return how many were hidden. Nothing outside `project` is changed.
    """
    _break_cycles(connection, project)
    hidden = 0
    for memory_id, loser_id in connection.execute(sql("merging.open_rivalries")).fetchall():
        corrected = exchange.find_copy(connection, str(memory_id))
        loser, winner = _latest(connection, str(loser_id)), _latest(connection, str(memory_id))
        if not (corrected and loser and winner):
            continue  # A later merge may bring what is missing.
        if any(project not in (None, copy.row.project) for copy in (corrected, loser, winner)):
            continue
        hidden_id = ""
        if winner.id not in (loser.id, corrected.id):
            _supersede(connection, loser, winner.id, _superseded_at(corrected))
            hidden_id = loser.id
            hidden += 1
        history = corrected.history._replace(rivals={str(loser_id): hidden_id})
        exchange.update(connection, corrected, corrected._replace(history=history))
    return hidden


def _break_cycles(connection: apsw.Connection, project: str | None) -> None:
    """Undo the earliest correction in each cycle of versions.

    If one store replaced A by B and another replaced B by A, both would stay hidden.
    """
    rows = connection.execute(sql("merging.inner_links"))
    links = {decode(old): decode(new) for old, new in rows}
    while links:
        memory_id, successor = links.popitem()
        path = [memory_id]
        while successor in links:
            path.append(successor)
            successor = links.pop(successor)
        if successor in path:
            loop = exchange.select_copies(connection, path[path.index(successor) :]).values()
            first = min(loop, key=lambda copy: (_superseded_at(copy), copy.id), default=None)
            if first and project in (None, first.row.project):
                _supersede(connection, first, None, 0)


def _latest(connection: apsw.Connection, memory_id: str) -> Copy | None:
    """Return the memory's latest version, or None if its chain of versions is broken or loops."""
    seen = set()
    while memory_id not in seen and (copy := exchange.find_copy(connection, memory_id)):
        if not copy.row.superseded_by:
            return copy
        seen.add(memory_id)
        memory_id = copy.row.superseded_by
    return None


def _superseded_at(copy: Copy) -> int:
    return copy.history.edited.get("superseded_by", 0)


def _supersede(connection: apsw.Connection, copy: Copy, successor: str | None, time: int) -> None:
    time = max(time, _superseded_at(copy) + 1)
    changed = copy.edit("superseded_by", time, superseded_by=successor, active=successor is None)
    exchange.update(connection, copy, changed)

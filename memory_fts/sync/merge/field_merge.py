"""Merges two copies of one memory. Neither their order nor a repeat changes the result."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ...core.records import to_json
from ...memories import feedback
from .exchange import BASE, FADED, FIELDS, Copy, Past, Vote, canonical, milliseconds

Words = tuple[str | None, str | None]  # learned and rejected

_LARGEST_COUNT = 10**15
# A team's folder holds these fields without paths, or not at all, so the original beats a received
# copy.
_ABRIDGED = ("content", "intent", "tags", "source_id", "words", "location", "title", "cues")
# A copy from an earlier format lacks these fields, so it must not overwrite them.
_SINCE_FORMAT_4 = ("rule", "origin_type", "location", "title", "cues")


def joined(ours: Copy, theirs: Copy) -> Copy:
    """Return our copy with everything that theirs adds. The recall counts stay ours."""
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
    edited = {f: copy.past.edited[f] for f, copy in winners.items() if f in copy.past.edited}
    edited[BASE] = max(ours.base, theirs.base)
    values["received"] = ours.row.received and theirs.row.received
    if ours.row.content != theirs.row.content and "content" in edited:
        values["received"] = winners["content"].row.received  # a text belongs to its last writer
    if faded := max(copy.past.edited.get(FADED, 0) for copy in both):
        edited[FADED] = faded
        if faded == edited.get("active") and _was_used_elsewhere(winners["active"], both):
            values["active"], edited["active"] = True, faded + 1
    past = Past(
        _votes(ours.past.votes, theirs.past.votes),
        canonical(edited, values["updated_at"]),
        dict(sorted([*ours.past.count_changes.items(), *theirs.past.count_changes.items()])),
        _rivals(both, values["superseded_by"]),
        sorted({*ours.past.cleared, *theirs.past.cleared}),
    )
    for column, useful in (("useful_count", True), ("not_useful_count", False)):
        rest = max(getattr(copy.row, column) - _additive_count(copy.past, useful) for copy in both)
        values[column] = min(max(rest + _additive_count(past, useful), 0), _LARGEST_COUNT)
    if len(_votes_with_query(past)) > len(_votes_with_query(winners["words"].past)):
        # Both stores learned words from votes, so neither list is complete.
        words: Words = (values["learned_words"], values["rejected_words"])
        for vote in _votes_with_query(past):
            words = feedback.taught(*words, vote.query or "", vote.useful)
        values["learned_words"], values["rejected_words"] = words
    return Copy(ours.row._replace(**values), past)


def _was_used_elsewhere(pruned: Copy, both: Sequence[Copy]) -> bool:
    """Tell whether `pruned` is hidden while an active copy was last used on a later day."""

    def day(copy: Copy) -> str:
        return max(copy.row.last_accessed or "", copy.row.refreshed_at or "")[:10]

    is_hidden = not (pruned.row.active or pruned.row.superseded_by)
    return is_hidden and any(copy.row.active and day(copy) > day(pruned) for copy in both)


def _rank(copy: Copy, field: str) -> tuple[int, bool, int, int, str]:
    """Rank a copy's value of a field: the later edit wins, and the value breaks a tie.

    A copy with a recorded edit of the field beats one without, whose `updated_at` may be the time
    at which any other field changed.
    """
    edited = copy.past.edited.get(field)
    values = [getattr(copy.row, column) for column in FIELDS[field]]
    return (
        edited or 0,
        field in _ABRIDGED and not copy.row.received,
        copy.base if edited is None else 0,
        len(_votes_with_query(copy.past)) if field == "words" else 0,
        to_json([value or 0 for value in values]) + to_json(values),  # a set value beats none
    )


def _status_rank(copy: Copy) -> tuple[int, str, tuple[int, ...], bool]:
    corrected = copy.past.edited.get("superseded_by", 0)
    return corrected, copy.row.superseded_by or "", _rank(copy, "active")[:3], not copy.row.active


def _votes_with_query(past: Past) -> list[Vote]:
    return [vote for vote in past.votes if vote.query]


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


def _additive_count(past: Past, useful: bool) -> int:
    """Return the part of a count that a merge adds up: `count_changes` and votes without an id.

    For the rest of the count, the merge takes the larger of the two stores' values.
    """
    changes = sum(pair[0 if useful else 1] for pair in past.count_changes.values())
    return changes + sum(not vote.id and vote.useful == useful for vote in past.votes)


def _rivals(both: Sequence[Copy], successor: str | None) -> dict[str, str | None]:
    """Map each losing correction in the two copies to the id of the version that was hidden.

    `successor` is the winner. A new loser maps to None until `rivals.settle` runs.
    """
    settled = sorted(
        pair for copy in both for pair in copy.past.rivals.items() if pair[1] is not None
    )
    losers = [copy.row.superseded_by for copy in both if successor]
    losers += [loser for copy in both for loser in copy.past.rivals]
    return {loser: None for loser in losers if loser and loser != successor} | dict(settled)

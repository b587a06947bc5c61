"""Keeps the one vote that a note can have. A later vote replaces it, and an undo takes it back."""

import json
from typing import NamedTuple

import apsw

from ..core.records import Memory
from ..core.results import Vote
from ..storage.sqlfiles import sql
from . import feedback, lookup, undo


class _NoteVote(NamedTuple):
    record: str  # the note's column `vote`
    by_owner: bool
    vote: Vote


class _Step(NamedTuple):
    ids: list[str]
    note: int
    before: _NoteVote | None
    after: _NoteVote | None

    def undo(self, connection: apsw.Connection, now: str) -> bool:
        memory, current = lookup.find(connection, self.ids[0]), _current(connection, self.note)
        if not (memory and current and self.after and current.vote == self.after.vote):
            return False
        _take_back(connection, self.note, current)
        if self.before:
            _add(connection, self.note, memory, self.before.vote, self.before.by_owner)
        return True


def cast(
    connection: apsw.Connection, note: int, memory: Memory, vote: Vote, *, by_owner: bool
) -> None:
    """Vote on a note's memory. An agent's vote counts beside the owner's, and never replaces it."""
    before = _current(connection, note)
    if before and before.by_owner and not by_owner:
        feedback.vote(connection, memory, vote)
        return
    if before and before.vote["useful"] != vote["useful"]:
        _take_back(connection, note, before)
    elif before and by_owner:
        if before.by_owner:
            return
        _take_back(connection, note, before)
        vote = before.vote  # the owner agrees, so the agent's query and reason are kept
    _add(connection, note, memory, vote, by_owner)
    if by_owner:
        undo.record(_Step([memory.id], note, before, _current(connection, note)))


def set_outcome(connection: apsw.Connection, note: int, outcome: str | None) -> None:
    connection.execute(sql("activity.set_outcome"), {"note": note, "outcome": outcome})


def _current(connection: apsw.Connection, note: int) -> _NoteVote | None:
    row = connection.execute(sql("activity.vote"), {"note": note}).get
    if not row or row[2] is None:
        return None
    record, by_owner, useful, context, query, at = row
    vote = Vote(useful=bool(useful), context=context, query=query, created_at=at)
    return _NoteVote(record, bool(by_owner), vote)


def _add(
    connection: apsw.Connection, note: int, memory: Memory, vote: Vote, by_owner: bool
) -> None:
    values = {"note": note, "id": memory.id, "by_owner": by_owner, **vote}
    connection.execute(sql("activity.begin_vote"), values)
    feedback.vote(connection, memory, vote)
    connection.execute(sql("activity.end_vote"), values)
    set_outcome(connection, note, "useful" if vote["useful"] else "not_useful")


def _take_back(connection: apsw.Connection, note: int, earlier: _NoteVote) -> None:
    set_outcome(connection, note, json.loads(earlier.record)["outcome"])
    connection.execute(sql("activity.take_back_vote"), {"note": note, "vote": earlier.record})

"""Records votes on whether a memory was useful, and learns search words from their queries.

A vote may be about a note: one occasion on which a hook gave the memory to an agent. A note has at
most one vote. A later vote replaces it, and an undo takes it back.
"""

import json
from typing import NamedTuple

import apsw

from ..core import limits
from ..core.records import Memory
from ..core.results import Vote
from ..core.tuning import Tuning
from ..storage.sqlfiles import sql
from ..text import spelling, terms
from . import lookup, undo

_LONGEST_WORD = 60
_READ_LENGTH = 5_000  # only the first words are kept, and the write lock is held meanwhile


def add_vote(connection: apsw.Connection, memory: Memory, cast: Vote) -> None:
    query = (cast["query"] or "").strip() or None
    connection.execute(sql("memories.vote"), {**cast, "id": memory.id, "query": query})
    if query:
        learned, rejected = taught(
            memory.learned_words, memory.rejected_words, query, cast["useful"]
        )
        words = {"id": memory.id, "learned_words": learned, "rejected_words": rejected}
        connection.execute(sql("memories.teach"), words)


def taught(
    learned: str | None, rejected: str | None, query: str, useful: bool
) -> tuple[str | None, str | None]:
    """Return a memory's `learned_words` and `rejected_words`, updated with a vote's query.

    A useful vote adds the query's words to the first, as typed, so that they find the memory. A
    not-useful vote adds their stems to the second, so that they rank it lower.
    """
    words = terms.parse(query[:_READ_LENGTH], Tuning()).words
    words = [word for word in words if len(word) <= _LONGEST_WORD][: limits.TAUGHT_WORDS]
    stems = spelling.stems(" ".join(words))
    # The latest vote on a word replaces an earlier one.
    liked = [
        word for word in (learned or "").split() if not set(spelling.stems(word)) <= set(stems)
    ]
    disliked = [stem for stem in (rejected or "").split() if stem not in stems]
    if useful:
        liked += words
    else:
        disliked += stems
    return join(*liked), join(*disliked)


def join(*texts: str | None) -> str | None:
    """Merge lists of space-separated words, dropping repeats and the oldest beyond the limit.

    The lists are a memory's `learned_words` or `rejected_words`.
    """
    words = dict.fromkeys(word for text in texts for word in (text or "").split())
    return " ".join(list(words)[-limits.TAUGHT_WORDS :]) or None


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


def cast_on_note(
    connection: apsw.Connection, note: int, memory: Memory, vote: Vote, *, by_owner: bool
) -> None:
    """Vote on a memory that a hook gave to an agent, and attach the vote to the log entry `note`.

    If the owner has already voted on that entry, an agent's vote is counted too but does not
    replace the owner's.
    """
    before = _current(connection, note)
    if before and before.by_owner and not by_owner:
        add_vote(connection, memory, vote)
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
    add_vote(connection, memory, vote)
    connection.execute(sql("activity.end_vote"), values)
    set_outcome(connection, note, "useful" if vote["useful"] else "not_useful")


def _take_back(connection: apsw.Connection, note: int, earlier: _NoteVote) -> None:
    set_outcome(connection, note, json.loads(earlier.record)["outcome"])
    connection.execute(sql("activity.take_back_vote"), {"note": note, "vote": earlier.record})

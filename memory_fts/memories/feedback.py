"""Votes, and the words that they teach a memory."""

import apsw

from ..core import limits
from ..core.records import Memory
from ..core.results import Vote
from ..core.tuning import Tuning
from ..storage.sqlfiles import sql
from ..text import spelling, terms

_LONGEST_WORD = 60
_READ_LENGTH = 5_000  # only the first words are kept, and the write lock is held meanwhile


def vote(connection: apsw.Connection, memory: Memory, cast: Vote) -> None:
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
    """Return a memory's learned and rejected words after a vote with this query.

    Learned words are indexed as typed. Rejected words are stems, which the ranking compares.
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
    """Join the distinct words of the texts, keeping the last ones that fit in a memory."""
    words = dict.fromkeys(word for text in texts for word in (text or "").split())
    return " ".join(list(words)[-limits.TAUGHT_WORDS :]) or None

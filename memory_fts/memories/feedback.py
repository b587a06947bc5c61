"""Votes, and the words that they teach a memory."""

import apsw

from ..model import limits
from ..model.records import Memory
from ..model.results import Vote
from ..search import terms
from ..search.tuning import Tuning
from ..storage.sqlfiles import sql
from ..text.spelling import Stemmer

_LONGEST_WORD = 60
_READ_LENGTH = 5_000  # only the first words are kept, and the write lock is held meanwhile


def vote(connection: apsw.Connection, memory: Memory, cast: Vote) -> None:
    query = (cast["query"] or "").strip() or None
    connection.execute(sql("memories.vote"), {**cast, "id": memory.id, "query": query})
    if query:
        _teach(connection, memory, query, cast["useful"])


def _teach(connection: apsw.Connection, memory: Memory, query: str, useful: bool) -> None:
    """Learned words are indexed as typed. Rejected ones are stems, for the ranking to compare."""
    stemmer = Stemmer(connection)
    words = terms.parse(query[:_READ_LENGTH], stemmer, Tuning()).words
    words = [word for word in words if len(word) <= _LONGEST_WORD][: limits.TAUGHT_WORDS]
    stems = stemmer.stems(" ".join(words))
    learned, rejected = (memory.learned_words or "").split(), (memory.rejected_words or "").split()
    # The latest vote on a word replaces an earlier one.
    learned = [word for word in learned if not set(stemmer.stems(word)) <= set(stems)]
    rejected = [stem for stem in rejected if stem not in stems]
    if useful:
        learned += words
    else:
        rejected += stems
    taught = {"learned_words": join(*learned), "rejected_words": join(*rejected)}
    connection.execute(sql("memories.teach"), taught | {"id": memory.id})


def join(*texts: str | None) -> str | None:
    """The latest of the distinct words in the texts, as many as one memory keeps."""
    words = dict.fromkeys(word for text in texts for word in (text or "").split())
    return " ".join(list(words)[-limits.TAUGHT_WORDS :]) or None

"""The constants of the ranking, which docs/ranking.md explains, and a way to override them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

K1, B = 1.2, 0.75  # as in FTS5's bm25()


class Tuning(NamedTuple):
    stop_words: bool = True
    word_forms: bool = True  # irregular English forms, and stems of other languages
    typos: bool = True
    quoted_phrases: bool = True  # words in quotes must appear as a phrase
    everyday: float = 0.5  # the boost of a word such as "good" or "way"
    # Added to each term's idf, so that covering more of the query counts.
    coverage: float = 0.5
    # What one occurrence counts for in BM25. Above 1, repeats and length matter less.
    tf: float = 2.0
    # The share that a term loses in a memory that has it only with different accents.
    other_accents: float = 0.4
    period_boost: float = 2.0

    # The share of a turn's score that goes to the turns from two before it to two after it.
    context_shares: tuple[float, ...] = (0.15, 0.25, 0.0, 0.45, 0.25)
    conversation_share: float = 0.45  # of the best score in the same conversation
    context_givers: int = 20  # only the best matches give context
    # Turns are scaled down, since other memories get no score from neighbours.
    turn_scale: float = 0.8
    # The factor for a turn whose speaker the query does not name. Any lower, and such a turn would
    # rank below the "thanks" that follows it, which only has a share of that turn's score.
    other_speaker: float = 0.63
    # the factor for an assistant's turn that another assistant's turn follows
    commentary: float = 0.5
    # A turn's score is multiplied by this once for each `passage` characters in the better turns of
    # its conversation.
    further_turn: float = 0.8
    passage: float = 1_500.0
    # Without this floor, a large store would have to rank every match of one long conversation.
    least_further_turn: float = 0.4

    # How much of the score the weight controls.
    weight_share: float = 0.2
    # Below this confidence × trust × usefulness, the low-trust penalty applies, which lowers a
    # memory more than age can.
    doubtful_merit: float = 0.2
    # The share of the score that a not-useful vote removes when the same query comes again.
    rejection: float = 0.7
    # What a memory earns when the query is one that it was voted useful for, as a multiple of the
    # score for all the words. That falls to 0 as their likeness falls to `least_precedent`.
    precedent: float = 6.0
    least_precedent: float = 0.5
    # the share that a learned word earns, compared with one in the text
    lone_learned_word: float = 0.1
    use: float = 0.5  # what one use counts for, as a share of a vote
    cue_patience: float = 8.0  # a cue that has fired so often without a use is worth half

    # With a model: what a unit of mean-centred cosine earns, as a multiple of the score for all
    # the words.
    meaning: float = 0.8
    # the share of that bonus for a query not in English, with a calibrated model
    other_language: float = 0.33
    assumed_similarity: float = 0.4  # for a memory that has all the words but no vector
    least_similarity: float = 0.2  # the threshold for a memory that shares no word with the query
    unknown_topic: float = 0.1  # added to that threshold if no memory has any of the query's words

    # In a store with fewer memories than this, an unknown word says little.
    small_store: float = 250.0

    # From this many rows on, the in-memory index proposes the candidates. None turns it off.
    accelerated_from: int | None = 2_000

    @property
    def usual_strength(self) -> float:
        """Return BM25's tf component for one occurrence in a memory of average length."""
        return self.tf / (self.tf + K1)


_DEFAULT = Tuning()
_current = ContextVar("tuning", default=_DEFAULT)
current = _current.get


@contextmanager
def using(tuning: Tuning) -> Iterator[None]:
    """Rank this thread's recalls with other constants in the block, for tests and benchmarks."""
    token = _current.set(tuning)
    try:
        yield
    finally:
        _current.reset(token)

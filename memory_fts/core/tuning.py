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
    everyday: float = 0.5  # the factor for a word that suits any topic, such as "good" or "way"
    # Added to each term's idf, so that covering more of the query counts.
    idf_bonus: float = 0.5
    # What one occurrence counts for in BM25. Above 1, repeats and length matter less.
    tf: float = 2.0
    # The share that a term loses in a memory that has it only with different accents.
    other_accents: float = 0.4
    period_boost: float = 2.0

    # The share of a turn's score that goes to the turns from two before it to two after it.
    context_shares: tuple[float, ...] = (0.15, 0.25, 0.0, 0.45, 0.25)
    conversation_share: float = 0.45  # of the best score in the same conversation
    # Only this many of the best matches share their score with the turns around them.
    source_turns: int = 20
    # Turns are scaled down, since other memories have no context to gain from.
    turn_scale: float = 0.8
    # The factor for a turn whose speaker the query does not name. If it were lower, such a turn
    # would rank below the "thanks" that follows it, which has only its shares of that turn's score.
    other_speaker: float = 0.63
    # The factor for an assistant's turn that is followed by another of the assistant's.
    commentary: float = 0.5
    # A turn's score is multiplied by `further_turn` for every `further_length` characters in the
    # turns of its conversation that rank above it.
    further_turn: float = 0.8
    further_length: float = 1_500.0
    # Without this floor, a large store would have to rank every match of one long conversation.
    min_further_turn: float = 0.4

    # How much of the score the weight controls.
    weight_share: float = 0.2
    # Below this confidence × trust × usefulness, the low-trust penalty applies, which lowers a
    # memory more than age can.
    low_trust_below: float = 0.2
    # The share of the score that a not-useful vote removes when the same query comes again.
    rejection: float = 0.7
    # The bonus for a memory that was voted useful for the same query, as a multiple of the score
    # for all the words. It falls to 0 as the two queries' similarity falls to `min_precedent`.
    precedent: float = 6.0
    min_precedent: float = 0.5
    # A word learned from a vote earns this share of what it would in the memory's own text.
    lone_learned_word: float = 0.1
    use_worth: float = 0.5  # the share of that bonus that a used note earns without a vote
    cue_fires_to_halve: float = 8.0  # After this many firings without a use, a cue counts half.

    # With a model: what a unit of mean-centred cosine earns, as a multiple of the score for all
    # the words.
    meaning: float = 0.8
    # The similarity that is assumed for a memory that holds all the words but has no vector.
    assumed_similarity: float = 0.4
    # A memory that shares no word with the query needs this similarity to be a hit.
    min_similarity: float = 0.2
    # That threshold rises by this much if no memory holds any of the query's words.
    unknown_topic: float = 0.1

    # In a store with fewer memories than this, an unknown word says little about the topic.
    small_store: float = 250.0

    # From this many rows on, the in-memory index proposes the candidates. None turns it off.
    accelerated_from: int | None = 2_000

    @property
    def usual_tf(self) -> float:
        """BM25's term-frequency factor for a word found once in a memory of average length."""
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

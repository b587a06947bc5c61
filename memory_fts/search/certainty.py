"""`match`: how sure we are that a hit bears on the query, from 0 to 1.

At 0.5 the odds are even. The evidence is the model's similarity and the words held, counted in
words that only one memory has. Neither grows with the store. Chance matches do, so a large store
needs a little more evidence for the same figure.
"""

import math
from typing import NamedTuple

_WORDS_AT_EVEN_ODDS = 1.35
_WHOLE_QUERY_BONUS = 0.5  # words count for this much more when they are all that was asked
_WORDS_POWER = 3.5

_SIMILARITY_AT_EVEN_ODDS = 0.4
_SIMILARITY_OF_A_WORD = 0.15
_MOST_WORDS = 4
_UNKNOWN_WORDS = 0.2  # what a query loses if no memory holds any of its words
_SIMILARITY_SLOPE = 12.0

_SMALL_STORE = 250  # memories; beyond this the odds fall
_SIZE_POWER = 0.16


class Scale(NamedTuple):
    """What one query's hits are measured against."""

    rare_word: float  # the text score for a word that one memory holds
    all_words: float  # and for all of the query's
    unknown: float  # the share of the query that no memory holds
    memories: int  # that pass the filters
    legibility: float  # of the query to the model

    @property
    def strangeness(self) -> float:
        """From 0 to 1. Unknown words hint at an unknown topic, unless the store is tiny."""
        return self.unknown * min(self.memories / _SMALL_STORE, 1)

    def match(self, words: float, similarity: float | None) -> float:
        """`words` is the hit's own text score."""
        rare_words = words / self.rare_word
        bonus = 1 + _WHOLE_QUERY_BONUS * min(words / self.all_words, 1)
        by_words = self._share((rare_words * bonus / _WORDS_AT_EVEN_ODDS) ** _WORDS_POWER)
        if similarity is None:
            return by_words
        evidence = similarity + _SIMILARITY_OF_A_WORD * min(rare_words, _MOST_WORDS)
        evidence -= _UNKNOWN_WORDS * self.strangeness
        by_both = self._share(math.exp(_SIMILARITY_SLOPE * (evidence - _SIMILARITY_AT_EVEN_ODDS)))
        return self.legibility * by_both + (1 - self.legibility) * by_words

    def _share(self, odds: float) -> float:
        return odds / (odds + math.pow(max(self.memories / _SMALL_STORE, 1), _SIZE_POWER))

"""`match`: how sure we are that a hit bears on the query, from 0 to 1.

At 0.5 the odds are even. Both kinds of evidence mean the same in a store of any size: the
model's similarity, and the words held, counted in words that only one memory has.
"""

import math

_WORDS_AT_EVEN_ODDS = 1.35
_WHOLE_QUERY_BONUS = 0.5  # words count for this much more when they are all that was asked
_WORDS_SLOPE = 3.5  # the odds grow as this power of the words

_SIMILARITY_AT_EVEN_ODDS = 0.43
_SIMILARITY_OF_A_WORD = 0.11
_MOST_WORDS = 4
_SIMILARITY_SLOPE = 12.0


def match(rare_words: float, share: float, similarity: float | None, legibility: float) -> float:
    """`share` is the part of the query that the words held make up."""
    odds = (
        rare_words * (1 + _WHOLE_QUERY_BONUS * min(share, 1)) / _WORDS_AT_EVEN_ODDS
    ) ** _WORDS_SLOPE
    by_words = float(odds / (1 + odds))
    if similarity is None:
        return by_words
    evidence = similarity + _SIMILARITY_OF_A_WORD * min(rare_words, _MOST_WORDS)
    by_both = 1 / (1 + math.exp(_SIMILARITY_SLOPE * (_SIMILARITY_AT_EVEN_ODDS - evidence)))
    return legibility * by_both + (1 - legibility) * by_words

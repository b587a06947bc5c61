"""Language coverage: how well a model can read a text, judged by the model's vocabulary.

A model gives a vector for any text, but the vectors of a language that it never learned resemble
each other whatever they say. The table `memory_chunks` has the coverage as `legibility`.
"""

import re
import unicodedata
from collections import Counter
from functools import cached_property
from statistics import fmean

from tokenizers import CompiledTokenizer

from ..text import languages

_LATIN = "LATIN"
_HAN = "CJK"
_LATIN_LANGUAGES = (languages.ENGLISH, "de", "es", "fr", "pt", "tr")
_MOST_LETTERS = 2_000  # of a long text, as samples from all over it
_SAMPLES = 10
_SAMPLED_TOKENS = 4_000

# An English vocabulary has the single letters of other scripts, and some 500 Han characters.
_TOKENS_OF_A_KNOWN_SCRIPT = 250
_TOKENS_OF_KNOWN_HAN = 2_000
# A model has learned a language if this share of its stop words are one token each.
_WHOLE_STOP_WORDS = 0.25

# How much each kind of word counts as evidence of a language, where a stop word counts 1.
_ACCENTED_NAME = 0.5
_WHOLE_WORD = 0.3  # one token of the vocabulary
_SPLIT_WORD = 0.4  # several tokens, in a sentence
_SPLIT_KEYWORD = 0.1  # several tokens, outside a sentence
# This much evidence of another language may be chance, as with "die" or "café".
_STRAY_WORDS = 1.0
_LONG_WORD = 4
_SENTENCE_WORDS = 6

# Words of prose, as opposed to parts of identifiers, paths and options.
_PLAIN_WORD = re.compile(r"(?<![^\s\"“„«(¿¡'’])[^\W\d_]+(?=[.,;:!?\"”“»)]*(?:\s|$)|['’-])")


class LanguageCoverage:
    def __init__(self, tokenizer: CompiledTokenizer) -> None:
        self._tokenizer = tokenizer

    def of(self, text: str) -> float:
        """Return the text's coverage, from 0 to 1. A text without letters gets 0."""
        text = unicodedata.normalize("NFKC", _sample(text))
        letters = Counter(map(_script, filter(str.isalpha, text)))
        # A Han character says as much as three letters.
        letters[_HAN] *= 3
        readable = sum(
            count * (self._of_latin(text) if script == _LATIN else self._knows_script(script))
            for script, count in letters.items()
            if count
        )
        return _ramp(readable / max(letters.total(), 1), 0.4, 0.8)

    def _knows_script(self, script: str) -> bool:
        needed = _TOKENS_OF_KNOWN_HAN if script == _HAN else _TOKENS_OF_A_KNOWN_SCRIPT
        return self._tokens_by_script[script] >= needed

    @cached_property
    def _tokens_by_script(self) -> Counter[str]:
        size = self._tokenizer.get_vocab_size()
        stride = max(size // _SAMPLED_TOKENS, 1)
        found: Counter[str] = Counter()
        for token in range(0, size, stride):
            letter = next(filter(str.isalpha, self._tokenizer.decode([token])), None)
            if letter:
                found[_script(letter)] += stride
        return found

    def _of_latin(self, text: str) -> float:
        """Return the coverage of a text's Latin-script words, from 0 to 1.

        It falls with evidence of a language that the model has not learned: that language's stop
        words, accents, and words that split into several tokens.
        """
        known, unknown = self._stop_words
        words = [word for word in _PLAIN_WORD.findall(text) if _script(word[0]) == _LATIN]
        if not (unknown and words):
            return 1.0
        against = in_favour = split = 0.0
        for word, count in Counter(words).items():
            lowered = word.lower()
            if lowered in known:
                in_favour += count * (lowered not in unknown)
            elif lowered in unknown and len(word) > 1 and not word.isupper():
                against += (count + 1) / 2
            elif not word.isascii():
                against += 1 if word.islower() else _ACCENTED_NAME
            elif self._pieces(lowered) > 1:
                split += 1
            elif word.islower() and len(word) >= _LONG_WORD:
                in_favour += _WHOLE_WORD
        # A list of tools breaks into pieces too, so that counts for little outside a sentence.
        is_sentence = against or (len(words) >= _SENTENCE_WORDS and words[0].istitle())
        against += split * (_SPLIT_WORD if is_sentence else _SPLIT_KEYWORD)
        return 1 - _ramp((against - in_favour - _STRAY_WORDS) / len(words), 0.0, 0.12)

    @cached_property
    def _stop_words(self) -> tuple[frozenset[str], frozenset[str]]:
        """The stop words of the Latin-script languages that the model knows, and of the others."""
        known: set[str] = set()
        unknown: set[str] = set()
        for words in map(languages.stop_words, _LATIN_LANGUAGES):
            # Any vocabulary has most short stop words by chance, so only long ones count.
            whole = fmean(self._pieces(word) == 1 for word in words if len(word) > _LONG_WORD)
            (known if whole >= _WHOLE_STOP_WORDS else unknown).update(words)
        return frozenset(known), frozenset(unknown)

    def _pieces(self, word: str) -> int:
        """Count a word's tokens with and without a leading space, and return the lower count.

        A byte-level vocabulary has most whole words only with the space.
        """
        forms = (word, f" {word}")
        return min(len(self._tokenizer.encode(form, add_special_tokens=False)) for form in forms)


def _sample(text: str) -> str:
    if len(text) <= _MOST_LETTERS:
        return text
    starts = range(0, len(text), len(text) // _SAMPLES)
    return " ".join(text[start : start + _MOST_LETTERS // _SAMPLES] for start in starts)


def _script(letter: str) -> str:
    return _LATIN if letter.isascii() else unicodedata.name(letter, "?").split()[0]


def _ramp(value: float, low: float, high: float) -> float:
    """Return 0 up to `low`, 1 from `high` on, and a straight line between."""
    return min(max((value - low) / (high - low), 0.0), 1.0)

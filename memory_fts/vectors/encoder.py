"""Turns text into unit vectors with ONNX Runtime, and judges how well the model reads the text."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from statistics import fmean

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

from ..text import languages
from . import model_files
from .model_files import Embedding, ModelError, ModelFiles

Vector = NDArray[np.float32]

_LONGEST_WINDOW = 256  # in tokens; a longer chunk is slow, and its vector says little of each part
_OVERLAP = 1 / 8  # of a window, so that a phrase at the edge of a chunk is whole in the next
_LETTERS_PER_TOKEN = 8  # an overestimate, so that cutting a long query never leaves too few tokens
_POOLED_OUTPUT = "sentence_embedding"
_POOLINGS = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
}

_LATIN = "LATIN"
_HAN = "CJK"
_LATIN_LANGUAGES = (languages.ENGLISH, "de", "es", "fr", "pt", "tr")
_MOST_LETTERS = 2_000  # A longer text's language is judged by samples from all over it.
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


class Encoder:
    """A loaded model with its tokenizer. It is safe to call from any thread."""

    def __init__(self, model: ModelFiles) -> None:
        self.fingerprint = model.fingerprint
        self._settings = settings = model_files.settings(model.folder)
        definition = Tokenizer.from_file(model.folder / model_files.TOKENIZER)
        window = settings.window or (definition.truncation and definition.truncation.max_length)
        definition.truncation = definition.padding = None
        self._tokenizer: CompiledTokenizer = definition.compile()
        self._coverage = LanguageCoverage(self._tokenizer)
        self._opening, self._closing = self._special_tokens()
        self._query_prefix = self._tokens(settings.query_prefix.strip())
        self._passage_prefix = self._tokens(settings.passage_prefix.strip())
        longest_prefix = max(self._query_prefix, self._passage_prefix, key=len)
        reserved = len(self._opening + longest_prefix + self._closing)
        self._max_tokens = max(min(window or _LONGEST_WINDOW, _LONGEST_WINDOW) - reserved, 16)

        self._session = _session(model)
        self._inputs = {
            given.name: np.int32 if "int32" in given.type else np.int64
            for given in self._session.get_inputs()
        }
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = _POOLED_OUTPUT if _POOLED_OUTPUT in outputs else outputs[0]
        if self._output != _POOLED_OUTPUT:
            _require_known_pooling(model, settings, self._output)
        self.dimensions = len(self.vector(self._tokens("a")))

    def query(self, text: str) -> Embedding:
        """Embed a query. If it is too long, drop its middle, which tends to be pasted text."""
        half = self._max_tokens // 2
        if len(text) > 2 * (letters := half * _LETTERS_PER_TOKEN):
            text = f"{text[:letters]} {text[-letters:]}"
        tokens = self._tokens(text)
        if len(tokens) > self._max_tokens:
            tokens = tokens[:half] + tokens[-half:]
        return Embedding(self.vector(self._query_prefix + tokens), self._coverage.of(text))

    def passage(self, text: str) -> Iterator[Embedding]:
        """Embed a memory's text, in several even chunks if it exceeds the model's window."""
        chunks, coverage = self.split(text)
        return (Embedding(self.vector(chunk), coverage) for chunk in chunks)

    def split(self, text: str) -> tuple[list[list[int]], float]:
        """Tokenize a text and cut it into overlapping chunks that fit the model's input length.

        Also return how well the model knows the text's language, from 0 to 1.
        """
        tokens = self._tokens(text)
        overlap = int(self._max_tokens * _OVERLAP)
        count = max(math.ceil((len(tokens) - overlap) / (self._max_tokens - overlap)), 1)
        step = max(math.ceil((len(tokens) - overlap) / count), 0)
        chunks = (tokens[number * step : (number + 1) * step + overlap] for number in range(count))
        return [self._passage_prefix + chunk for chunk in chunks], self._coverage.of(text)

    def check_limits(self) -> None:
        """Raise `ModelError` if the model fails on the longest input with the highest token id.

        This reveals a tokenizer or a length setting that does not fit the model.
        """
        last_token = self._tokenizer.get_vocab_size(with_added_tokens=False) - 1
        self.vector(self._passage_prefix + [last_token] * self._max_tokens)

    def _tokens(self, text: str) -> list[int]:
        text = text.encode(errors="replace").decode()  # a lone surrogate would be refused
        return self._tokenizer.encode(
            text, add_special_tokens=False, encode_special_tokens=True
        ).ids

    def _special_tokens(self) -> tuple[list[int], list[int]]:
        """Find what the tokenizer puts before and after a text, such as [CLS] and [SEP]."""
        bare, framed = self._tokens("a"), self._tokenizer.encode("a").ids
        start = framed.index(bare[0])
        return framed[:start], framed[start + len(bare) :]

    def vector(self, tokens: list[int]) -> Vector:
        """Run the model on one text's tokens, and return the unit vector.

        Texts are never batched, since a quantized model's output depends on the rest of the batch.
        """
        ids = np.array([self._opening + tokens + self._closing or [0]])
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size)[None],
        }
        feed = {name: known[name].astype(kind) for name, kind in self._inputs.items()}
        try:
            output = self._session.run([self._output], feed)[0][0].astype(np.float32)
        except Exception as error:  # ONNX Runtime's errors have no narrower base class.
            raise ModelError(
                f"The model failed to run ({' '.join(str(error).split())})."
            ) from error
        vector: Vector = output if output.ndim == 1 else _POOLINGS[self._settings.pooling](output)
        length = float(np.linalg.norm(vector))
        if not 0 < length < math.inf:
            raise ModelError("The model gave no usable vector, so its file may be damaged.")
        return vector / length


def _session(model: ModelFiles) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()  # for versions that do not read the variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised as well
    return onnxruntime.InferenceSession(str(model.graph), options, ["CPUExecutionProvider"])


def _require_known_pooling(model: ModelFiles, settings: model_files.Settings, output: str) -> None:
    if output == "logits":
        raise ModelError(f"The model in {model.folder} is a classifier, not an embedding model.")
    if settings.has_dense_layer or settings.pooling not in _POOLINGS:
        what = "a dense layer" if settings.has_dense_layer else f"the pooling {settings.pooling}"
        raise ModelError(
            f"The model in {model.folder} needs {what}, which its ONNX file lacks; "
            f"export it with the output {_POOLED_OUTPUT}."
        )


class LanguageCoverage:
    """Judges by a model's vocabulary how well the model can read a text.

    A model gives a vector for any text, but the vectors of a language that it never learned
    resemble each other whatever they say. The result is stored in `memory_chunks.legibility`.
    """

    def __init__(self, tokenizer: CompiledTokenizer) -> None:
        self._tokenizer = tokenizer

    def of(self, text: str) -> float:
        """Estimate from 0 to 1 how well the model knows the text's language. No letters gives 0."""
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
        """Estimate from 0 to 1 how well the model knows the language of the Latin-script words.

        The result falls with evidence of a language that the model has not learned: that language's
        stop words, accents, and words that split into several tokens.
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

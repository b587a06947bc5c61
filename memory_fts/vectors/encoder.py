"""Turns text into unit vectors, with ONNX Runtime on one thread."""

import math
from collections.abc import Iterator

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

from . import model_files
from .language_coverage import LanguageCoverage
from .model_files import Embedding, ModelError, ModelFiles

Vector = NDArray[np.float32]

_LONGEST_WINDOW = 256  # in tokens; a longer chunk is slow, and its vector says little of each part
_OVERLAP = 1 / 8  # of a window, so that a phrase at the edge of a chunk is whole in the next
_LETTERS_PER_TOKEN = 8  # more than prose has
_POOLED_OUTPUT = "sentence_embedding"
_POOLINGS = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
}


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
        """Return the tokens of each chunk of a text, and the text's language coverage."""
        tokens = self._tokens(text)
        overlap = int(self._max_tokens * _OVERLAP)
        count = max(math.ceil((len(tokens) - overlap) / (self._max_tokens - overlap)), 1)
        step = max(math.ceil((len(tokens) - overlap) / count), 0)
        chunks = (tokens[number * step : (number + 1) * step + overlap] for number in range(count))
        return [self._passage_prefix + chunk for chunk in chunks], self._coverage.of(text)

    def check_limits(self) -> None:
        """Raise `ModelError` if the model cannot take a full window of its highest token id."""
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

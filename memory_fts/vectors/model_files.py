"""Finds a model's files, reads its settings, and defines what a loaded model offers."""

import json
import os
import re
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ..core.errors import MemoryFtsError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"
MULTILINGUAL_DOWNLOAD = "a download of about 125 MB"
TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_PROMPTS = "config_sentence_transformers.json"
_WINDOW = "sentence_bert_config.json"
_MODULES = "modules.json"
SETTINGS = (_POOLING, _PROMPTS, _WINDOW, _MODULES)

# In order of preference: the quantized ones are a quarter of the size and nearly as good.
_GRAPHS = ("model_quantized.onnx", "model_quint8_avx2.onnx", "model.onnx")
_POOLING_MODES = {"mean_tokens": "mean", "cls_token": "cls"}
_PASSAGE_PROMPTS = ("document", "passage", "corpus")


class ModelError(MemoryFtsError):
    """The embedding model cannot be fetched, found or loaded."""


@dataclass(frozen=True)
class ModelFiles:
    """A model on this machine. The same files in another folder are the same model."""

    folder: Path = field(compare=False)
    graph: Path = field(compare=False)  # the ONNX file
    fingerprint: str  # a checksum of everything that decides what vector a text gets


class Embedding(NamedTuple):
    vector: "NDArray[np.float32]"  # of length 1
    coverage: float  # how well the model reads the text's language, from 0 to 1


class Embedder(Protocol):
    """A loaded model, in this process or in a child."""

    fingerprint: str

    def query(self, text: str) -> Embedding: ...

    def passage(self, text: str) -> Iterator[Embedding]: ...


class Settings(NamedTuple):
    pooling: str  # mean, cls or lasttoken
    query_prefix: str
    passage_prefix: str
    window: int | None  # in tokens
    has_dense_layer: bool  # after the pooling


def is_hub_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII))


def choose_graph(names: Collection[str]) -> str | None:
    """Choose the ONNX file to use, among paths that are relative to a model's folder."""
    usual = (folder + graph for graph in _GRAPHS for folder in ("onnx/", ""))
    others = sorted(name for name in names if re.fullmatch(r"(onnx/)?[^./][^/]*\.onnx", name))
    return next((name for name in (*usual, *others) if name in names), None)


def in_folder(folder: Path) -> ModelFiles:
    """Find the model in a folder and work out its fingerprint, or raise `ModelError`."""
    try:
        found = sorted([*folder.glob("*.onnx*"), *folder.glob("onnx/*.onnx*")])
        names = [path.relative_to(folder).as_posix() for path in found]
        if not (graph := choose_graph(names)):
            raise ModelError(f"{folder} holds no .onnx file; export the model to ONNX first.")
        weights = [name for name in names if holds_weights(name, graph)]
        parts = [folder / name for name in (graph, *weights, TOKENIZER)]
        parts += [folder / name for name in SETTINGS if (folder / name).exists()]
        stamps = tuple((path, path.stat().st_size, path.stat().st_ctime_ns) for path in parts)
        return ModelFiles(folder, folder / graph, _fingerprint(stamps))
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}.") from error


def holds_weights(name: str, graph: str) -> bool:
    """Tell whether `name` is the separate file of weights that belongs to the ONNX file `graph`."""
    return name in (f"{graph}_data", f"{graph}.data")


@lru_cache(maxsize=16)
def _fingerprint(stamps: tuple[tuple[Path, int, int], ...]) -> str:
    """Return a checksum of a model's files, which identifies the model.

    A CRC is fast enough for each new process to compute, and only accidental changes matter.
    """
    checksum = 0
    for path, _, _ in stamps:
        with path.open("rb") as file:
            while block := file.read(1 << 18):
                checksum = zlib.crc32(block, checksum)
    return f"{sum(size for _, size, _ in stamps):x}-{checksum:08x}"


def find(name: str, folder: str, fingerprint: str) -> ModelFiles:
    """Find the exact files that a store's vectors came from, or raise `ModelError`."""
    problem = f"The model {name} is not on this machine"
    if os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises where access is denied)
        try:
            if (files := in_folder(Path(folder))).fingerprint == fingerprint:
                return files
            problem = f"The files of the model in {folder} are damaged or have changed"
        except ModelError:
            problem = f"Some files of the model in {folder} are missing or unreadable"
    fix = "memory-fts embed" if is_hub_name(name) else "memory-fts embed --model FOLDER"
    raise ModelError(f"{problem}; run `{fix}`.")


def settings(folder: Path) -> Settings:
    """Read the model's sentence-transformers settings, with defaults for missing files."""
    pooling, prompts = _read(folder / _POOLING), _read(folder / _PROMPTS).get("prompts") or {}
    flags = [key.removeprefix("pooling_mode_") for key, on in pooling.items() if on is True]
    modes = [_POOLING_MODES.get(flag, flag) for flag in flags if flag != "include_prompt"]
    return Settings(
        pooling=pooling.get("pooling_mode") or "+".join(modes) or "mean",
        query_prefix=prompts.get("query") or "",
        passage_prefix=next(filter(None, map(prompts.get, _PASSAGE_PROMPTS)), ""),
        window=_read(folder / _WINDOW).get("max_seq_length"),
        has_dense_layer=any(part["type"].endswith("Dense") for part in _read(folder / _MODULES)),
    )


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise ModelError(f"{path} is not valid JSON ({error}).") from error

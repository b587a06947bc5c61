"""Loads a model once for each process. Importing this loads nothing."""

import os
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple, Protocol

from .model_files import ModelError, ModelFiles

if TYPE_CHECKING:
    from .encoder import Encoder, Vector
    from .model_process import ModelProcess

_lock = threading.Lock()
# The latest loaded model and the load errors, both keyed by the model's fingerprint.
_latest: "dict[str, Encoder]" = {}
_failures: dict[str, str] = {}


class Embedding(NamedTuple):
    vector: "Vector"
    legibility: float  # the text's language coverage, from 0 to 1


class Embedder(Protocol):
    """A loaded model, in this process or in a child."""

    fingerprint: str

    def query(self, text: str) -> Embedding: ...

    def passage(self, text: str) -> Iterator[Embedding]: ...


def why_no_runtime() -> str | None:
    """Say why the `semantic` extra cannot bring ONNX Runtime here, or None if it can."""
    if sys.platform == "linux" and platform.libc_ver()[0] != "glibc":
        return "which has no wheel for Linux without glibc, such as Alpine"
    is_intel_mac = (sys.platform, platform.machine()) == ("darwin", "x86_64")
    newest = (3, 13) if is_intel_mac else (3, 14)
    if sys.version_info[:2] <= newest:
        return None
    version = ".".join(map(str, newest))
    return (
        f"which the `semantic` extra installs on this system only up to Python {version}; "
        "reinstall memory-fts with that Python and the extra"
    )


def not_installed(cause: object) -> ModelError:
    if not find_spec("onnxruntime") and (reason := why_no_runtime()):
        return ModelError(f"Recall by meaning needs ONNX Runtime, {reason}.")
    return ModelError(
        f"Recall by meaning needs the `semantic` extra ({cause}); install memory-fts with it."
    )


def require_extra() -> None:
    for package in ("onnxruntime", "tokenizers"):
        if not find_spec(package):
            raise not_installed(f"{package} is missing")


def failure(files: ModelFiles) -> str | None:
    """Return why this process last failed to load the model, if it did."""
    return _failures.get(files.fingerprint)


def load(files: ModelFiles) -> "Encoder":
    with _lock, _noting_failure(files):
        encoder = _latest.get(files.fingerprint) or _load(files)
        _latest.clear()
        _latest[files.fingerprint] = encoder
        return encoder


def load_in_child(files: ModelFiles) -> "ModelProcess":
    """Load the model in a process of its own, which the caller must close."""
    from .model_process import ModelProcess

    with _noting_failure(files):
        return ModelProcess(files)


@contextmanager
def _noting_failure(files: ModelFiles) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        _failures[files.fingerprint] = str(error)
        raise
    _failures.pop(files.fingerprint, None)


def _load(files: ModelFiles) -> "Encoder":
    # ONNX Runtime sends telemetry unless this variable is set before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        from .encoder import Encoder
    except ImportError as error:
        raise not_installed(error) from error
    try:
        return Encoder(files)
    except ModelError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        cause = " ".join(str(error).split())
        raise ModelError(
            f"The model in {files.folder} is damaged or is no sentence-embedding model ({cause})."
        ) from error

"""Loads a model once for each process. Importing this loads nothing."""

import threading
from importlib.util import find_spec
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from .files import ModelError, ModelFiles

if TYPE_CHECKING:
    from .encoder import Encoder

_INSTALL = "install memory-fts again with its `semantic` extra"

_lock = threading.Lock()
_loaded: "WeakValueDictionary[str, Encoder]" = WeakValueDictionary()  # by fingerprint
_failures: dict[str, str] = {}


def require_extra() -> None:
    for package in ("onnxruntime", "tokenizers"):
        if not find_spec(package):
            raise ModelError(f"Recall by meaning needs the package {package}; {_INSTALL}.")


def failure(files: ModelFiles) -> str | None:
    """Why this process last failed to load the model, if it did."""
    return _failures.get(files.fingerprint)


def load(files: ModelFiles) -> "Encoder":
    with _lock:
        try:
            encoder = _loaded.get(files.fingerprint) or _load(files)
        except ModelError as error:
            _failures[files.fingerprint] = str(error)
            raise
        _failures.pop(files.fingerprint, None)
        _loaded[files.fingerprint] = encoder
        return encoder


def _load(files: ModelFiles) -> "Encoder":
    try:
        from .encoder import Encoder
    except ImportError as error:
        raise ModelError(f"Recall by meaning cannot start ({error}); {_INSTALL}.") from error
    try:
        return Encoder(files)
    except ModelError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        cause = " ".join(str(error).split())
        raise ModelError(
            f"The model in {files.folder} is damaged or is no sentence-embedding model ({cause})."
        ) from error

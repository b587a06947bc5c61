"""Loads a model once for each process. Importing this loads nothing."""

import os
import platform
import sys
import threading
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from .model_files import ModelError, ModelFiles

if TYPE_CHECKING:
    from .encoder import Encoder

_lock = threading.Lock()


def require_extra() -> None:
    """Raise `ModelError` unless the packages of the `semantic` extra are installed."""
    for package in ("onnxruntime", "tokenizers"):
        if not find_spec(package):
            raise not_installed(f"{package} is missing")


def not_installed(cause: object) -> ModelError:
    """Build the error for a missing package, with the advice that fits this system."""
    if not find_spec("onnxruntime"):
        if sys.platform == "linux" and platform.libc_ver()[0] != "glibc":
            return ModelError(
                "Recall by meaning needs ONNX Runtime, which has no wheel for Linux without glibc, "
                "such as Alpine."
            )
        newest = 13 if (sys.platform, platform.machine()) == ("darwin", "x86_64") else 14
        if sys.version_info[:2] > (3, newest):
            return ModelError(
                "Recall by meaning needs ONNX Runtime, which the `semantic` extra installs on this "
                f"system only up to Python 3.{newest}; reinstall memory-fts with that Python and "
                "the extra."
            )
    return ModelError(
        f"Recall by meaning needs the `semantic` extra ({cause}); reinstall with that extra."
    )


def load(files: ModelFiles) -> "Encoder":
    """Load a model into this process, or raise `ModelError`. The latest one stays cached."""
    with _lock:
        return _load(files)


@lru_cache(maxsize=1)
def _load(files: ModelFiles) -> "Encoder":
    # ONNX Runtime sends telemetry unless this variable is set before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        from .encoder import Encoder

        return Encoder(files)
    except ImportError as error:
        raise not_installed(error) from error
    except ModelError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower base class.
        cause = " ".join(str(error).split())
        raise ModelError(
            f"The model in {files.folder} is damaged or is no sentence-embedding model ({cause})."
        ) from error

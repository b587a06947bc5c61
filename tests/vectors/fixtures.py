"""The real default model, for any test that needs meaning."""

import os
import tempfile
from pathlib import Path

import pytest

from memory_fts.vectors import model_files, model_setup

# Kept between runs. The hub's client locks each file, so several processes may fill it at once.
CACHE = Path(
    os.environ.get("HF_HUB_CACHE") or Path(tempfile.gettempdir(), "memory-fts-test-models")
)

# The locale decides which model a plain `embed` chooses.
os.environ.pop("LC_ALL", None)
os.environ["LC_MESSAGES"] = "C"


@pytest.fixture(scope="session")
def model_folder():
    """The folder for `store.embed()`. It is downloaded once, and a test fails without it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", str(CACHE / "home"))
        _use_cache(patch)
        return model_setup.obtain(model_files.DEFAULT_MODEL, lambda *_: None)[1].folder


@pytest.fixture
def model_cache(model_folder, monkeypatch):
    """Lets a plain `embed` find the default model offline, here and in child processes."""
    _use_cache(monkeypatch)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return CACHE


def _use_cache(patch):
    """The client reads the variable only as it is imported, which may have happened already."""
    patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(CACHE))
    patch.setenv("HF_HUB_CACHE", str(CACHE))

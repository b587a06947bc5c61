"""The real default model, for any test that needs meaning."""

import os
import tempfile
from pathlib import Path

import pytest

from memory_fts.embedding import files, hub

# Kept between runs. The hub's client locks each file, so several processes may fill it at once.
CACHE = Path(
    os.environ.get("HF_HUB_CACHE") or Path(tempfile.gettempdir(), "memory-fts-test-models")
)


@pytest.fixture(scope="session")
def model_folder():
    """For `store.embed(model_folder)`. Downloaded once; without it the test fails."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", str(CACHE))
        patch.setenv("HF_HOME", str(CACHE / "home"))
        name = files.DEFAULT_MODEL
        return (hub.cached(name) or hub.obtain(name, lambda *_: None)[1]).folder


@pytest.fixture
def model_cache(model_folder, monkeypatch):
    """Lets a plain `embed` find the default model offline, here and in child processes."""
    monkeypatch.setenv("HF_HUB_CACHE", str(CACHE))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return CACHE

import pytest


@pytest.fixture
def quick_upkeep(monkeypatch):
    """Make the upkeep thread run often. List this fixture before the one that opens a store."""
    monkeypatch.setattr("memory_fts.storage.database._UPKEEP_SECONDS", 0.05)

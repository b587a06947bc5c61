import pytest

from memory_fts import MemoryStore

from ..helpers import START, query


@pytest.fixture(scope="package")
def _open_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("reused") / "memory.db"
    with MemoryStore(path, project="*", half_life_days=30, clock=lambda: START) as store:
        yield store


@pytest.fixture
def emptied_store(_open_store):
    """An empty store that stays open between tests, so that its queries are compiled only once."""
    query(_open_store.path, "DELETE FROM memories")
    return _open_store

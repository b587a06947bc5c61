from contextlib import ExitStack

import pytest

from memory_fts import MemoryStore

from .sharing import Ticking


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "shared"


@pytest.fixture
def opened(tmp_path):
    with ExitStack() as stack:

        def open_store(name, **options):
            store = MemoryStore(tmp_path / name / "memory.db", clock=Ticking(), **options)
            return stack.enter_context(store)

        yield open_store


@pytest.fixture
def a(opened):
    return opened("a", author="a")


@pytest.fixture
def b(opened):
    return opened("b")

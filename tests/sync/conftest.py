from contextlib import ExitStack

import pytest

from ..helpers import open_store
from .sharing import Ticking


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "shared"


@pytest.fixture
def opened(tmp_path):
    with ExitStack() as stack:

        def open_one(name, **options):
            store = open_store(tmp_path / name / "memory.db", clock=Ticking(), **options)
            return stack.enter_context(store)

        yield open_one


@pytest.fixture
def a(opened):
    return opened("a", author="a")


@pytest.fixture
def b(opened):
    return opened("b")

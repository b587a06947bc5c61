import pytest

from ..helpers import open_store


@pytest.fixture
def fresh(tmp_path, clock):
    with open_store(tmp_path / "new.db", author="ada", clock=clock) as opened:
        yield opened

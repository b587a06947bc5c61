import gc
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from functools import cache

import pytest
from hypothesis import HealthCheck, Phase, settings

from memory_fts.core.tuning import Tuning, using

from .helpers import Clock, open_store
from .vectors.fixtures import model_cache, model_folder  # noqa: F401

# A bare date is a local day, and the tests' times are written in UTC.
os.environ["TZ"] = "UTC"
if os.name == "posix":
    time.tzset()

# Otherwise each of the hundreds of processes that the tests start would compile the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # or each server would search all packages for them

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    # Shrinking a failing sequence of operations takes minutes; remove this line to debug one.
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# `setup --write` follows these.
CLIENTS_FOLDERS = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "COPILOT_HOME",
    "PI_CODING_AGENT_DIR",
    "XDG_DATA_HOME",
    "XDG_CONFIG_HOME",
    "APPDATA",
    "LOCALAPPDATA",
)

PYTHONS_SQLITE = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
for statement in sys.stdin.read().split(";\\n"):
    for row in connection.execute(statement):
        print("|".join("" if value is None else str(value) for value in row))
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test, and no process that one starts, may reach the real store."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    for name in [name for name in os.environ if name.startswith("MEMORY_")]:
        monkeypatch.delenv(name)
    for name in (*CLIENTS_FOLDERS, "CLAUDE_CODE_ENTRYPOINT", "COPILOT_CLI"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(path, clock):
    with open_store(path, clock=clock) as opened:
        yield opened


@pytest.fixture
def small_start(monkeypatch):
    """Limit a session's start, so that a few dozen memories are listed and not given whole."""
    monkeypatch.setenv("MEMORY_BRIEF_TOKENS", "1000")


@pytest.fixture
def accelerated():
    """The index in memory serves even a small store, in this thread."""
    with using(Tuning(accelerated_from=-(2**63))):
        yield


@pytest.fixture
def stock(path):
    """Runs SQL in a SQLite with nothing of ours loaded; gives the rows as lines of text."""

    def run(script):
        done = subprocess.run(
            [*program, path], input=script + ";", capture_output=True, encoding="utf-8"
        )
        if done.returncode:
            raise sqlite3.Error(done.stderr)
        return done.stdout.splitlines()

    program = _stock_sqlite()
    return run


@cache
def _stock_sqlite():
    """The sqlite3 shell if it has the math functions, or else Python's own SQLite."""
    if shutil.which("sqlite3") and not subprocess.call(["sqlite3", "", "SELECT pow(2, 2)"]):
        return ["sqlite3", "-bail"]
    return [sys.executable, "-X", "utf8", "-c", PYTHONS_SQLITE]


def pytest_collection_finish():
    """Spare the garbage collector from walking every imported module again and again."""
    gc.freeze()
    gc.set_threshold(20_000)

import json
from contextlib import closing

import apsw
import pytest

from ..helpers import open_store
from .loading import bring_in, current, only

TIME = "2026-06-01T10:00:00.000Z"
KEY = "ghp_" + "a1B2c3D4e5F6" * 3
SHARED = "id INTEGER PRIMARY KEY, memory_session_id DEFAULT 's1', project, created_at"


@pytest.fixture
def database(tmp_path):
    """A database that claude-mem still has open, so that its rows are only in the WAL."""
    files = json.dumps(["/home/ann/shop/src/cart.py", "README.md", "/etc/hosts"])
    observations = [
        ("shop", "decision", "Prices " * 20, None, "Always keep prices in cents.", files),
        ("shop/fix", "bugfix", "Rounding", None, f"It rounded twice with {KEY}.", None),
        ("shop", "change", "Linter", None, "Never skip the linter from now on.", "setup.cfg"),
        ("shop", "discovery", "Staging", "Manual memory", "Staging is on port 81.", "[]"),
        ("shop", "change", None, None, None, None),
    ]
    with closing(apsw.Connection(str(tmp_path / "claude-mem.db"))) as other:
        other.pragma("journal_mode", "wal")
        other.execute(
            "CREATE TABLE sdk_sessions (id); CREATE TABLE user_prompts AS SELECT 1 AS id;"
            f"CREATE TABLE session_summaries ({SHARED}, request, next_steps);"
            f"CREATE TABLE observations ({SHARED}, type, title, subtitle, narrative, "
            "files_modified)"
        )
        rows = [(project, TIME, *rest) for project, *rest in observations]
        other.executemany("INSERT INTO observations VALUES (NULL, 's1', ?, ?, ?, ?, ?, ?, ?)", rows)
        summary = "INSERT INTO session_summaries VALUES (1, 's1', 'shop', ?, 'Checkout', 'Refunds')"
        other.execute(summary, (TIME,))
        yield tmp_path / "claude-mem.db"


def test_titles_projects_dates_and_files_are_kept_and_the_rest_is_counted(store, database):
    report = bring_in(store, database)
    assert (report["imported"], report["skipped"]) == (5, 3) and report["ignored_fields"]
    decision = only(store, "cents")
    assert decision["title"].startswith("Prices") and decision["category"] == "strategy"
    assert (decision["created_at"], decision["files"]) == (TIME, ["src/cart.py", "README.md"])
    assert only(store, "rounded")["project"] == "shop" and KEY not in str(current(store))
    assert only(store, "Checkout")["content"] == "Checkout\n\nNext steps: Refunds"
    store.forget_source("claude-mem:")
    assert current(store) == []


def test_the_log_is_found_by_recall_but_is_no_rule_and_starts_no_session(path, database):
    with open_store(path, project="shop") as store:
        store.import_file(database)
        [log], [decision] = store.recall("linter", limit=1), store.recall("cents", limit=1)
        assert log.title == "Linter" and not log.rule and not decision.rule
        start = store.session_start()
        assert "Rounding" in start and "Linter" not in start and "Checkout" not in start

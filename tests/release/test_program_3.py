"""A program that follows the docs of release ba90f83, where they went beyond test_program_2.py.

Later releases may add to what these tests see. They may not change an assertion.
"""

import json

import pytest

import memory_fts
from memory_fts import MemoryStore

from ..helpers import Server, found, run
from .client_settings import put_file
from .release_3 import EXPORT, FILES, copy_of_store, id_of

PORT = "The API is on port 81"
ASKED = "Which port is the API on?"
MIGRATIONS = "Migrations run in stock SQLite"
DIARY = "Diary > Health: The dentist is on Elm Street."
NOTE_FIELDS = {
    "id",
    "time",
    "session",
    "project",
    "event",
    "trigger",
    "memory_id",
    "match",
    "outcome",
}


@pytest.fixture
def path(tmp_path):
    return copy_of_store(tmp_path / "memory.db")


def test_a_program_that_reads_and_changes_memories(store):
    assert all(hasattr(memory_fts, name) for name in ("Activity", "Preview", "Session", "Usage"))
    new = store.store("The router is generated", files=["web/routes.py"], project="shop")
    assert (new.files, new.received) == (["web/routes.py"], False)
    assert isinstance(new.file_marks, list)
    assert store.update(new.id, files=["web/*.py"]).files == ["web/*.py"]
    [hit] = store.recall("router", project="shop")
    assert (hit.id, hit.rides_with, hit.stale) == (new.id, None, [])
    assert found(store, "dentist ledger", source="/home/ada/notes/") == [DIARY]
    [listed] = store.listing("router", state="current", project="shop", offset=0, limit=5)
    assert listed.id == new.id
    assert store.origin(new.id) == ""

    changes = store.change_all([new.id], "move", project="garage")
    assert [(each.before.project, each.after.project) for each in changes] == [("shop", "garage")]
    store.undo_changes(changes)
    assert store.get(new.id, as_use=False)["project"] == "shop"
    assert {memory.content for memory in store.would_erase(id_of(PORT))} == {
        "The API is on port 80",
        PORT,
    }

    assert store.forget_source("claude-code:", erase=False, dry_run=True) == 2
    assert store.forget_source("claude-code:") == 2 and found(store, "holiday") == []
    assert store.restore_source("claude-code:", dry_run=False) == 2 and found(store, "holiday")


def test_a_program_that_only_reads(path, tmp_path):
    MemoryStore(path).close()
    with MemoryStore(path, read_only=True) as store:
        assert found(store, "kraken") == [PORT]
        with pytest.raises(memory_fts.MemoryFtsError):
            store.store("Not allowed")
    with pytest.raises(memory_fts.MemoryFtsError):
        MemoryStore(tmp_path / "missing.db", read_only=True).stats()
    assert not (tmp_path / "missing.db").exists()


def test_a_program_on_what_hooks_did(store):
    assert PORT in store.session_notes("s", ASKED, project="shop")
    wanted = {"project": "shop", "since": "2026-12-01", "memory_id": id_of(PORT), "limit": 5}
    [note] = store.activity(session="s", **wanted)
    assert note.keys() >= NOTE_FIELDS and (note["event"], note["trigger"]) == ("prompt", ASKED)
    store.activity_feedback(note["id"], True)
    [session] = store.activity_sessions(session="s", limit=10, offset=0)
    assert [(each.content, each.outcome) for each in session.notes] == [(PORT, "useful")]
    assert store.get(id_of(PORT)).keys() >= {"given_count", "used_count", "files", "received"}
    assert PORT in [tally.content for tally in store.usage().helpful]

    logged = store.activity()
    preview = store.preview(ASKED, project="shop")
    assert "Never push to main" in preview.brief and PORT in preview.brief + preview.notes
    assert preview.reason and PORT in [candidate.hit.content for candidate in preview.candidates]
    assert store.activity() == logged
    assert store.turn_project_off("shop") == "shop"
    assert store.session_notes("t", ASKED, project="shop") == ""
    assert store.turn_project_on("shop") == "shop"

    rule = "Always tag a release"
    assert rule in store.brief(project="shop", rules_only=True)
    assert rule not in store.brief(project="shop", rules_only=True, loaded=["handbook.md"])


def test_a_program_that_reviews(store):
    findings = store.review(project="shop", progress=None)
    [pair] = [f for f in findings if f["kind"] == "similar" and "5432" in str(f["memories"])]
    earlier, later = store.memories_of(pair)
    decided = store.decide([pair], "supersede", first=False)
    assert (decided.count, decided.error, store.are_open([pair])) == (1, None, [False])
    assert store.get(earlier.id)["superseded_by"] == later.id
    store.undecide(decided)
    assert store.are_open([pair]) == [True]


def test_a_program_that_imports_follows_and_syncs(fresh, home, tmp_path):
    table = tmp_path / "dates.csv"
    table.write_text("content,created_at\nThe lease began,01/02/2026\n")
    report = fresh.import_file(table, date_order="dmy")
    assert report.keys() >= {"sources", "unsourced"}
    assert fresh.newest(1)[0].created_at.startswith("2026-02-01")
    diary = put_file(FILES, "notes/diary.md", home)
    assert [report["imported"] for report in fresh.follow([str(diary)])] == [1]
    assert fresh.follow() == fresh.follow([]) == []
    assert fresh.sync(tmp_path / "own", all=True)["files_written"]
    assert fresh.embed(multilingual=False, off=True)["model"] is None


def test_a_program_on_the_documented_functions(fresh, home):
    from memory_fts.clients import checking, hooks, installing, known

    assert known.find("claude-code") is None
    (home / ".claude").mkdir()
    (home / ".claude/CLAUDE.md").write_text("Always run the linter.\n")
    assert known.find("claude-code")
    known.bring_in(fresh, "claude-code")
    assert found(fresh, "linter") == ["Always run the linter."]
    installing.install("claude-code", database=fresh.path, embed=False, import_known=False)
    assert checking.check_clients(fresh.path).faults == []

    event = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(home)}
    view = fresh.restricted(project="shop", author="cy")
    view.store("Never push to main")
    assert "Never push to main" in hooks.hook(view, "claude-code", event)


def test_a_script_on_the_commands(path, tmp_path):
    def command(*arguments):
        return run("--directory", tmp_path, *arguments, "--db", path).stdout

    command("add", "The router is generated", "--file", "web/routes.py", "--project", "shop")
    command("forget", "--source", "/home/ada/notes/diary", "--yes")
    [listed] = json.loads(command("list", "--all", "--source", "/home/ada/notes/diary", "--json"))
    assert (listed["content"], listed["active"]) == (DIARY, False)
    command("projects", "off", "shop")
    with MemoryStore(path) as store:
        assert store.recall("router")[0].files == ["web/routes.py"]
        assert store.session_notes("s", ASKED, project="shop") == ""
        store.turn_project_on("shop")
        store.session_notes("s", ASKED, project="shop")
    [note] = json.loads(command("activity", "--session", "s", "--project", "shop", "--json"))
    assert note.keys() >= NOTE_FIELDS


def test_an_agent_on_the_tools(path):
    with Server(path, MEMORY_PROJECT="shop", MEMORY_AUTHOR="ada", MEMORY_REPLY="full") as server:

        def call(tool, **arguments):
            return json.loads(server.call(f"memory_{tool}", **arguments))

        assert call("recall", query="migrations")[0]["files"] == ["sql/*.sql"]
        new = call("store", content="The router is generated", category="fact", files=["web/a.py"])
        call("update", memory_id=new["id"], files=["web/b.py"])
        trace = call("get", memory_id=new["id"])
        # Changed on purpose, as the changelog says: an agent's `memory_get` counts as a use.
        assert (trace["files"], trace["given_count"], trace["used_count"]) == (["web/b.py"], 0, 1)
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": ASKED}
        assert PORT in server.call("hook", client="claude-code", event=event, capture=False)


def test_the_documented_sql(store, stock):
    columns = "SELECT count(*) FROM (SELECT received, files, file_marks FROM memories)"
    assert stock(columns) == [str(len(EXPORT))]
    stock("""INSERT INTO memories (content, category, files) VALUES ('VPN', 'fact', '["a"]')""")
    assert store.recall("vpn")[0].files == ["a"]
    statement = "SELECT content, files, relevance_score, match FROM recall(:text) LIMIT 1"
    [row] = store.sql(statement, {"text": "migrations"})
    assert row["content"] == MIGRATIONS and row["relevance_score"] > 0 and row["match"] > 0
    assert list(store.sql(statement, {"text": None})) == []

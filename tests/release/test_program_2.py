"""A program that follows the docs of release 2d08f52, where they went beyond test_format_1.py.

Later releases may add to what these tests see. They may not change an assertion.
"""

import io
import json

import pytest

import memory_fts
from memory_fts import MemoryStore

from ..helpers import Server, found, run
from .release_2 import EXPORT, FILES, copy_of_store, id_of

PORT = "The API is on port 81"
NAMES = """BusyError Changes Details DoctorReport EmbedReport Finding Forgotten Hit ImportReport
InvalidInputError Memory MemoryFtsError MemoryStore ModelError NotFoundError OutdatedError Project
Prunable Recovered Similar Stats StorageError Stored Synced Token Trace recover"""
COLUMNS = """id, content, category, tags, source_type, source_id, extraction_method, confidence,
source_trust, created_at, updated_at, access_count, last_accessed, useful_count, not_useful_count,
superseded_by, active, intent, project, pinned, expires_at, derived_from, seq"""
MORE_COLUMNS = "refreshed_at, learned_words, rejected_words, author, text_hash"


@pytest.fixture
def path(tmp_path):
    return copy_of_store(tmp_path / "memory.db")


def test_a_program_on_the_python_api(path, tmp_path, clock):
    assert [name for name in NAMES.split() if not hasattr(memory_fts, name)] == []
    with MemoryStore(path, project="shop", author="ada", clock=clock) as store:
        store.work_in_background()
        old = store.store("Deploys need the VPN", category="lesson", tags=["deploy"])
        new = store.store("Deploys need the VPN, except to staging", "lesson", tags=["deploy"])
        assert (old.author, [similar["id"] for similar in new.similar]) == ("ada", [old.id])
        assert store.update(new.id, distinct_from=[old.id]).id == new.id
        assert store.update(new.id, supersedes=[old.id]).id == new.id
        assert store.full_id(new.id[-8:]) == new.id
        [hit] = store.recall("deploy", author="ada", min_match=0.1, compact=True, max_tokens=500)
        assert (hit.id, hit.newer, hit.similarity) == (new.id, None, None) and hit.match > 0.1
        assert [each["forgotten"] for each in store.forget([new.id])] == [True]
        assert [memory.id for memory in store.restore([new.id])] == [new.id]
        assert "Never push to main" in store.brief(project="shop", handles=True, rules_only=True)

        assert "Never push to main" in store.session_start("s")
        store.session_compacted("s")
        assert PORT in store.session_notes("s", "Which port is the API on?")
        assert store.session_reply("s", "Done.") == ""

        assert store.project_of(tmp_path).startswith(tmp_path.name)
        store.merge_projects("garage", "cars")
        assert "cars" in [project["name"] for project in store.projects()]
        finding = store.review(project="shop", limit=5)[0]
        assert finding.keys() >= {"kind", "why", "memories"}
        store.keep(finding)
        assert finding not in store.review(project="shop")

        choices = {"format": "jsonl", "encoding": "utf-8", "project": "*", "dry_run": True}
        assert store.import_file(FILES / "export.jsonl", **choices)["imported"] == 0
        chosen = {"project": "shop", "category": "operational", "tags": ["api"]}
        assert store.export(io.StringIO(), "jsonl", **chosen) == 2
        assert store.sync(tmp_path / "team", project="shop", progress=None).keys() >= {
            *("store", "project", "imported", "updated", "removed", "rivals", "outside"),
            *("authors", "files_written", "bytes_written", "skipped", "problems", "warnings"),
        }
        assert store.embed(off=True) == {"model": None, "added": 0, "embedded": 0}

        secret = store.add_token("cy", project="shop", read_only=True)
        assert store.find_token(secret) in store.list_tokens()
        store.revoke_token("cy")
        assert store.find_token(secret) is None
        view = store.restricted(project="shop", author="cy", read_only=True)
        assert (found(view, "API")[0], found(view, "battery")) == (PORT, [])
        with pytest.raises(memory_fts.MemoryFtsError):
            view.store("Not allowed")
        backup = store.backup(tmp_path / "copy.db")
        assert store.recover(backup).keys() >= {"memories", "kept", "warnings"}
    assert memory_fts.recover(backup, path=tmp_path / "other.db")["memories"] == len(EXPORT) + 2


def test_a_program_on_the_documented_functions(store, home):
    from memory_fts.clients.hooks import hook
    from memory_fts.clients.installing import install, uninstall

    event = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(home)}
    answer = json.loads(hook(store, "claude-code", event))
    assert "Metric units" in answer["hookSpecificOutput"]["additionalContext"]
    install("claude-code", embed=False)
    assert "memory" in json.loads((home / ".claude.json").read_text())["mcpServers"]
    uninstall("claude-code")
    assert not (home / ".claude.json").exists()


def test_a_script_on_the_commands(path, tmp_path):
    def command(*arguments, **options):
        return run(*arguments, "--db", path, cwd=tmp_path, **options).stdout

    def answer(*arguments):
        return json.loads(command(*arguments, "--json"))

    assert "Never push" in command("brief", "--project", "shop", "--rules-only", "--handles")
    assert answer("review", "--project", "shop", "--limit", "3")[0]["kind"] == "rivals"
    command("projects", "merge", "garage", "cars")
    assert "cars" in command("projects")
    assert command("token", "add", "cy", "--project", "shop", "--read-only").startswith("mfts_")
    command("token", "revoke", "cy")
    assert "guest" in command("token", "list")
    assert answer("sync", "own")["files_written"]
    assert answer("sync", "team", "--project", "shop")["project"] == "shop"
    event = {"hook_event_name": "UserPromptSubmit", "prompt": "Do refunds need a manager?"}
    event |= {"session_id": "s", "cwd": str(tmp_path)}
    hook = ("hook", "claude-code", "--project", "shop", "--capture")
    assert "Refunds need a manager" in command(*hook, input=json.dumps(event))
    assert answer("embed", "--off")["model"] is None
    assert answer("recover", copy_of_store(tmp_path / "copy.db"))["memories"] == len(EXPORT)
    assert "port 80" in command("sql", "history", "--param", f"id={id_of(PORT)}")


def test_an_agent_on_the_tools(path):
    with Server(path, MEMORY_REPLY="compact", MEMORY_PROJECT="shop", MEMORY_AUTHOR="ada") as server:

        def call(tool, **arguments):
            return json.loads(server.call(f"memory_{tool}", **arguments))

        hit = call("recall", query="API port", author="ada", min_match=0.3, max_tokens=500)[0]
        assert hit["content"] == PORT and hit.keys() >= {"id", "date"}
        # Changed on purpose, as the changelog says: a compact `memory_get` is short unless `full`.
        assert call("get", memory_id=hit["id"]) == {"id": hit["id"], "content": PORT}
        assert call("get", memory_id=hit["id"], full=True)["id"] == id_of(PORT)
        assert "Never push to main" in server.call("memory_recall", brief=True)
        new = call("store", content="The API is on port 82", category="fact", tags=["api"])
        assert new["next"] and new["similar"][0].keys() >= {"id", "date"}
        assert call("update", memory_id=new["id"], supersedes=[hit["id"]])["id"] == new["id"]
        assert call("stats").keys() >= {"by_category", "by_project", "embedded", "meaning"}
        assert call("forget", memory_id=new["id"], erase=True)["erased"]
        server.send("resources/read", uri="memory://brief")
        assert "Never push to main" in server.receive()["result"]["contents"][0]["text"]
        server.send("prompts/get", name="tidy")
        assert "Standup" in server.receive()["result"]["messages"][0]["content"]["text"]


def test_the_documented_sql(store, stock):
    everything = f"SELECT count(*) FROM (SELECT {COLUMNS}, {MORE_COLUMNS} FROM memories)"
    assert stock(everything) == [str(len(EXPORT))]
    assert (
        stock(f"SELECT weight > 0 FROM (SELECT weight, {COLUMNS} FROM ranked_memories)")[0] == "1"
    )
    assert stock("SELECT query FROM feedback_log ORDER BY id") == ["kraken", "squid", "backlog"]
    stock("INSERT INTO memories (content, category, author) VALUES ('Use the VPN', 'fact', 'cy')")
    assert stock("SELECT content FROM memories_fts('pieces:cy')") == ["Use the VPN"]
    stock("DELETE FROM memories WHERE author = 'cy'")
    assert found(store, "vpn") == []
    [row] = store.sql("SELECT memory_weight(0.8, 0.8, 0, 0, 0, 0, 0, 30) AS weight")
    assert row["weight"] == pytest.approx(0.48)

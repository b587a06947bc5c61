"""A store that the first release (commit 1ed714b) made, and a program written against it.

Later releases may add to what these tests see. They may not change an assertion.
"""

import io
import json
import shutil
from pathlib import Path

import pytest

import memory_fts
from memory_fts import MemoryStore

from ..helpers import Server, assert_sound, exported, found, query, run

HERE = Path(__file__).parent
EXPORT = [json.loads(line) for line in (HERE / "format-1.jsonl").read_bytes().splitlines()]
HIT_KEYS = {"id", "content", "category", "tags", "relevance_score", "confidence", "source_trust"}
HIT_KEYS |= {"access_count", "useful_count", "source_type", "created_at"}


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(HERE / "format-1.sqlite", tmp_path / "memory.db"))


def holds(new, old):
    """Whether `new` has all that `old` has; a dict may have gained keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_the_store_opens_whole(store):
    assert holds([json.loads(line) for line in exported(store).splitlines()], EXPORT)
    assert store.stats()["half_life_days"] == 45
    assert query(store.path, "SELECT * FROM my_notes, my_pins") == [("mine", "My name is Ada")]
    assert query(store.path, "SELECT 1 FROM sqlite_master WHERE name = 'my_index'")
    assert query(store.path, "SELECT 1 FROM memory_backups WHERE path = '/backups/memory.db'")
    for asked in ("kraken", "café", "配置", "user", "C++", "Köln", "الفاتورة", "shell", "holiday"):
        assert found(store, asked), asked
    assert found(store, "soup") == found(store, "freeze") == found(store, "erased") == []
    assert_sound(store)


def test_its_export_imports_whole(tmp_path):
    with MemoryStore(tmp_path / "new.db") as store:
        assert store.import_file(HERE / "format-1.jsonl")["imported"] == len(EXPORT)
        assert holds([json.loads(line) for line in exported(store).splitlines()], EXPORT)


def test_a_program_on_the_python_api(path, tmp_path, clock):
    options = {"project": "shop", "half_life_days": 45, "allow_secrets": False, "clock": clock}
    with MemoryStore(path, **options) as store:
        assert (store.path, store.project) == (path, "shop")
        old = store.store("Deploys need the VPN", "lesson", tags=["deploy"], supersedes=[])
        assert isinstance(old, memory_fts.Stored) and (old.duplicate, old.similar) == (False, [])
        new = store.update(old.id, content="Deploys need WireGuard")
        assert store.feedback(old.id, True, "why", "release") == new.id
        [hit] = store.recall(
            "deploy",
            category="lesson",
            tags=["deploy"],
            project="shop",
            min_confidence=0.5,
            min_trust=0.5,
            since="2026-01-01",
            until="2027-01-01",
            limit=5,
            max_tokens=500,
            reinforce=False,
        )
        assert isinstance(hit, memory_fts.Hit) and hit.relevance_score > 0 < hit.text_score
        assert (hit.id, hit.weight, hit.truncated, hit.omitted) == (
            new.id,
            pytest.approx(0.48),
            0,
            0,
        )
        assert f"- [{new.id}] lesson: {new.content}" in store.brief(max_tokens=800).splitlines()
        assert store.newest(1, hidden=True, category="lesson")[0].id == new.id
        assert store.get(new.id).keys() >= EXPORT[0].keys() | {
            *("status", "weight", "weight_factors", "half_life_days", "versions", "rests_on"),
            *("earlier_versions", "later_versions", "warnings"),
        }
        with pytest.raises(memory_fts.OutdatedError) as outdated:
            store.forget(old.id)
        assert outdated.value.successor == new.id
        assert store.forget(memory_id=new.id) == {"id": new.id, "forgotten": True, "erased": False}
        assert store.restore(memory_id=new.id).active
        assert store.forget(new.id, erase=True)["versions_erased"] == 2
        assert store.prune(apply=False, project="*")[0].keys() >= {"id", "reason", "weight"}
        assert store.stats(detailed=True).keys() >= {
            *("total", "active", "by_category", "avg_confidence", "feedback_count"),
            *("half_life_days", "file_bytes", "by_source_type", "by_weight"),
        }
        choices = {"dry_run": True, "skip_invalid": True, "date_order": "dmy", "progress": None}
        report = {"imported": 0, "duplicates": len(EXPORT), "invalid": 0, "problems": []}
        report |= {"ignored_fields": [], "dry_run": True}
        assert holds(store.import_file(HERE / "format-1.jsonl", **choices), report)
        assert store.export(io.StringIO(), "csv", progress=None) == len(EXPORT)
        assert store.backup(tmp_path / "copy.db") == tmp_path / "copy.db"
        assert holds(store.doctor(fix=True, progress=None), {"ok": True, "faults": [], "fixed": []})
        assert list(store.sql("SELECT :n AS n", {"n": 1}, write=False)) == [{"n": 1}]
    assert issubclass(memory_fts.BusyError, memory_fts.StorageError)
    assert issubclass(memory_fts.NotFoundError, LookupError)
    assert issubclass(memory_fts.InvalidInputError, ValueError)


def test_a_script_on_the_commands(path, tmp_path):
    def command(*arguments):
        return run(*arguments, "--db", path).stdout

    old = command("add", "Deploys need the VPN", "-c", "lesson", "-t", "a", "--pin").strip()
    new = command("update", old, "--content", "Deploys need WireGuard").strip()
    assert command("feedback", new, "--useful", "--query", "x") == f"Feedback recorded for {new}\n"
    [hit] = json.loads(command("recall", "deploy", "-n", "1", "--explain", "--reinforce", "--json"))
    assert hit.keys() >= HIT_KEYS | {"text_score", "weight"}
    assert command("recall", "deploy").split("\t")[::3] == [new, "Deploys need WireGuard\n"]
    assert f"- [{new}] lesson: Deploys need WireGuard\n" in command("brief", "--max-tokens", "400")
    assert json.loads(command("show", new, "--json"))["versions"] == 2
    assert json.loads(command("forget", new, "--json"))["forgotten"]
    assert json.loads(command("restore", new, "--json"))["id"] == new
    assert len(json.loads(command("list", "--all", "--json"))) == len(EXPORT) + 2
    assert json.loads(command("stats", "--json"))["total"] == len(EXPORT) + 2
    assert json.loads(command("prune", "--json"))[0]["reason"]
    command("export", tmp_path / "all.csv", "--format", "csv")
    assert json.loads(command("import", HERE / "format-1.jsonl", "--json"))["imported"] == 0
    command("backup", tmp_path / "copy.db")
    assert json.loads(command("doctor", "--fix", "--json"))["ok"]
    assert new in command("sql", "search", "--param", "query=deploy")
    assert json.loads(command("setup", "claude-desktop"))["mcpServers"]["memory"]["command"]


def test_an_agent_on_the_tools(path):
    with Server(path) as server:

        def call(tool, **arguments):
            return json.loads(server.call(f"memory_{tool}", **arguments))

        stored = call("store", content="Deploys need the VPN", category="lesson", pinned=True)
        assert stored.keys() >= {"id", "category", "created_at"}
        assert call("recall", query="vpn", limit=3, tags=[])[0].keys() >= HIT_KEYS | {"pinned"}
        vote = server.call("memory_feedback", memory_id=stored["id"], useful=True, context="x")
        assert vote == f"Feedback recorded for {stored['id']}"
        new = call("update", memory_id=stored["id"], content="Deploys need WireGuard")["id"]
        assert call("get", memory_id=stored["id"])["superseded_by"] == new
        assert call("forget", memory_id=new)["forgotten"]
        assert call("stats")["total"] == len(EXPORT) + 2


def test_the_documented_sql(store, stock):
    columns = ", ".join(name for name in EXPORT[0] if name != "feedback")
    assert stock(f"SELECT count(*) FROM (SELECT {columns}, text_hash, seq FROM memories)") == ["15"]
    assert (
        len(stock("SELECT id, memory_id, useful, context, created_at, query FROM feedback_log"))
        == 2
    )
    stock("INSERT INTO memories (content, category) VALUES ('Deploys need the VPN', 'lesson')")
    stock("UPDATE memories SET pinned = 1 WHERE category = 'lesson'")
    assert stock(
        "SELECT m.content, f.tags, f.intent, f.learned_words, f.pieces IS NOT '' "
        "FROM memories_fts AS f JOIN memories AS m ON m.seq = f.rowid "
        "WHERE memories_fts MATCH 'deploy' AND m.active ORDER BY rank"
    ) == ["Deploys need the VPN|[]|||1"]
    assert stock("""SELECT content FROM memories_fts('"配置 置文 文件"')""") == ["修改配置文件"]
    assert stock("SELECT round(weight, 2) FROM ranked_memories WHERE content LIKE 'Dep%'") == [
        "0.48"
    ]
    assert stock("SELECT half_life_days FROM memory_settings") == ["45.0"]
    assert found(store, "deploy") == ["Deploys need the VPN"]

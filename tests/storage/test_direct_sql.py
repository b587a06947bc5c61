"""The file in a stock SQLite with nothing loaded, the recipes, and `MemoryStore.sql`."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from memory_fts import InvalidInputError, MemoryStore
from memory_fts.core import times
from memory_fts.storage.sqlfiles import recipes

from ..helpers import assert_sound, exported, fill, found, open_store, query, run

MATCH = "SELECT m.content FROM memories_fts('{}') AS f JOIN memories AS m ON m.rowid = f.rowid"


@pytest.fixture
def store(path):
    """A store on the real clock, which is the one that the views read."""
    with open_store(path) as opened:
        yield opened


def test_insert_update_delete_and_vacuum_keep_the_index_right(store, stock):
    fill(store, ["first", "second", "third"])
    stock("INSERT INTO memories (content, category) VALUES ('修改配置 getUserName', 'lesson')")
    assert found(store, "配置") == found(store, "user") == stock(MATCH.format("配置"))
    assert store.recall("配置")[0].id.startswith("mem_")
    stock(
        "UPDATE memories SET content = 'kraken', tags = '[\"Sea\"]' WHERE content = 'second';\n"
        "DELETE FROM memories WHERE content = 'first';\nVACUUM"
    )
    assert found(store, "first second") == []
    assert found(store, "kraken", tags="sea") == stock(MATCH.format("sea")) == ["kraken"]
    assert store.store("kraken").duplicate
    assert_sound(store)


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT OR REPLACE INTO memories (id, content, category) VALUES ('a', 'new', 'fact')",
        "INSERT OR IGNORE INTO memories (id, content, category) VALUES ('a', 'new', 'fact')",
        "REPLACE INTO memories (seq, id, content, category) VALUES (2, 'a', 'new', 'fact')",
        "INSERT INTO memories (id, content, category) VALUES ('a', 'new', 'fact') "
        "ON CONFLICT DO UPDATE SET content = excluded.content",
        "UPDATE OR IGNORE memories SET content = 'new', confidence = 9",
        "UPDATE memories SET id = 'c' WHERE id = 'b'",
        "UPDATE memories SET active = 0, pinned = 1, project = 'p'",
        "DELETE FROM memories",
        "INSERT INTO memories_fts (memories_fts) VALUES ('rebuild')",
    ],
)
def test_every_way_of_writing_keeps_the_file_sound(store, stock, statement):
    fill(store, [{"id": "a", "content": "旧的 oldName"}, {"id": "b", "content": "other"}])
    stock(statement)
    assert_sound(store)


def test_constraints_name_the_value_that_they_refuse(store, stock):
    store.store("one")
    for change in (
        *("category = 'bug'", "confidence = 2", "source_trust = 'high'", "tags = 'a,b'"),
        *("created_at = 'yesterday'", "expires_at = 5", "useful_count = -1", "active = 2"),
        *("content = NULL", "content = x'ff'", "seq = 99"),
    ):
        with pytest.raises(sqlite3.Error, match=change.split()[0]):
            stock(f"UPDATE memories SET {change}")


def test_an_update_cannot_replace_another_memory_behind_the_index(store, stock):
    fill(store, [{"id": "a", "content": "one"}, {"id": "b", "content": "two"}])
    with pytest.raises(sqlite3.Error, match="id is taken"):
        stock("UPDATE OR REPLACE memories SET id = 'a' WHERE id = 'b'")


@pytest.mark.skipif(sys.platform != "linux", reason="needs locks of an open file")
def test_no_write_is_lost_when_pythons_sqlite3_opens_the_file_in_the_same_process(store):
    store.store("before")
    with closing(sqlite3.connect(store.path)) as other:
        assert other.execute("SELECT count(*) FROM memories").fetchone() == (1,)
    store.store("after")
    assert run("sql", "SELECT count(*) FROM memories", "--db", store.path).stdout == "2\n"
    store.close()
    assert not [fd for fd in Path("/proc/self/fd").iterdir() if fd.resolve() == store.path]


@pytest.mark.parametrize("half_life", [30, 3.5])
def test_the_view_computes_the_same_weight_as_python(path, stock, half_life):
    def ago(days):
        return times.to_text(time.time() - days * times.DAY)

    with MemoryStore(path, half_life_days=half_life) as store:
        fill(
            store,
            [
                {"content": "plain"},
                {"content": "old", "created_at": ago(45), "confidence": 0.3},
                {"content": "used", "created_at": ago(45), "last_accessed": ago(2)},
                {"content": "voted", "created_at": ago(45), "refreshed_at": ago(9)},
                {"content": "counts", "useful_count": 3, "not_useful_count": 7},
                {"content": "pinned", "created_at": ago(400), "pinned": True, "source_trust": 1},
                {"content": "future", "created_at": ago(-50), "confidence": 0.1},
                {"content": "hidden", "active": False},
                {"content": "expired", "expires_at": ago(1)},
            ],
        )
        rows = [row.split("|") for row in stock("SELECT content, weight FROM ranked_memories")]
        hits = store.recall()
    assert [content for content, _ in rows] == [hit.content for hit in hits]
    assert [float(w) for _, w in rows] == pytest.approx([h.relevance_score for h in hits], rel=1e-3)


EXPECTED = {
    "search": ["port 81"],
    "fading": ["ancient", "useless", "port 81", "helpful"],
    "most_useful": ["helpful"],
    "least_useful": ["useless"],
    "history": ["port 80", "port 81"],
    "sources": ["", "wiki"],
}


def test_each_recipe_gives_the_expected_rows_in_a_stock_sqlite(store, stock):
    fill(store, [{"content": "ancient", "created_at": "2020-01-01", "source_id": "wiki"}])
    old = store.store("port 80")
    store.update(old.id, content="port 81")
    store.feedback(store.store("helpful").id, True)
    store.feedback(store.store("useless").id, False)
    for name, recipe in recipes().items():
        statement = recipe.replace(":query", "'port'").replace(":id", f"'{old.id}'")
        assert [row.split("|")[1] for row in stock(statement.rstrip(";\n"))] == EXPECTED[name]


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs the sqlite3 shell")
def test_a_store_restored_from_a_dump_opens(store, tmp_path):
    store.feedback(store.store("修改配置文件", tags=["a"]).id, True, query="kraken")
    dump = subprocess.run(["sqlite3", store.path, ".dump"], capture_output=True, check=True).stdout
    subprocess.run(["sqlite3", tmp_path / "again.db"], input=dump, check=True)
    with MemoryStore(tmp_path / "again.db") as again:
        assert exported(again) == exported(store)
        again.store("配置 again")
        assert len(found(again, "配置")) == 2
        assert_sound(again)


@pytest.mark.parametrize(
    "change",
    [
        *("tags = 'not json'", "tags = '[1, null, {}]'", "tags = x'ff'", "derived_from = '{'"),
        *("confidence = 'high'", "source_trust = 1e999", "created_at = 'once'", "created_at = 5"),
        *("useful_count = 'x'", "not_useful_count = -2", "access_count = 1.5", "pinned = 'y'"),
        *("content = CAST(x'6465706c6f7920ff' AS TEXT)", "content = x'6465706c6f79'"),
        *("category = x'ff'", "last_accessed = '9999-12-31'", "expires_at = 'never'"),
        *("superseded_by = id", "project = x'ff'", "rejected_words = x'ff'", "id = x'ff'"),
        "source_type = 'conversation', source_id = x'ff'",
    ],
)
def test_a_row_with_odd_values_breaks_no_other_operation(store, change):
    store.store("deploy odd")
    good = store.store("deploy good", tags=["a"])
    edit = f"PRAGMA ignore_check_constraints = 1; UPDATE memories SET {change} WHERE seq = 1"
    query(store.path, edit)
    for asked in ("deploy", ""):
        assert good.id in [hit.id for hit in store.recall(asked)]
        assert found(store, asked, tags="a") == [good.content]
    assert store.get(good.id)["access_count"] == 1
    assert store.stats(detailed=True)["total"] == len(exported(store).splitlines()) == 2
    assert good.id in store.brief() and good.id not in str(store.prune())
    assert store.store("deploy another").id and "faults" in store.doctor()


def test_sql_has_our_function_and_is_read_only_unless_asked(store):
    store.store("one")
    [row] = store.sql("SELECT memory_weight(1, 1, 0, 0, 0, :days, :days, 30) AS w", {"days": 30})
    assert row == {"w": 0.375}
    for statement in ("DELETE FROM memories", "PRAGMA query_only = 0; DELETE FROM memories"):
        with pytest.raises(InvalidInputError, match="--write"):
            list(store.sql(statement))
    assert found(store) == ["one"]
    store.sql("DELETE FROM memories", write=True)
    assert query(store.path, "SELECT count(*) FROM memories") == [(0,)]

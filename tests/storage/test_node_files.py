"""Files of the Node server, and files that are not ours."""

import sqlite3
from contextlib import closing

import pytest

from memory_fts import MemoryStore, StorageError

from ..helpers import NODE_INSERT, assert_sound, found, make_node_file, posix_only, python, query

COLUMNS = """id, hex(content), category, tags, source_type, source_id, extraction_method,
    confidence, source_trust, created_at, updated_at, access_count, last_accessed, useful_count,
    not_useful_count, superseded_by, active"""


def everything(path):
    return (
        query(path, f"SELECT {COLUMNS} FROM memories ORDER BY rowid"),
        query(path, "SELECT id, memory_id, useful, context, created_at FROM feedback_log"),
    )


def backups(path):
    return list(path.parent.glob("memory.db.node-backup*"))


@pytest.mark.parametrize("intent", [False, True], ids=["0.1.0", "0.1.2"])
def test_a_node_file_is_converted_in_place_with_everything_kept(path, intent):
    before = everything(make_node_file(path, intent=intent))
    with MemoryStore(path) as store:
        assert found(store, "port") == ["The API is on port 81"]
        assert found(store, "配置") and found(store, "emoji") and found(store, "sensor")
        assert len(found(store)) == 7
        assert_sound(store)
    MemoryStore(path).close()
    [backup] = backups(path)
    assert everything(path) == everything(backup) == before


@posix_only
def test_the_backup_is_private(path):
    MemoryStore(make_node_file(path)).close()
    assert backups(path)[0].stat().st_mode & 0o777 == 0o600


def test_odd_values_and_the_users_own_objects_are_kept(path):
    query(
        make_node_file(path),
        """UPDATE memories SET category = 'bug', tags = 'a,b', confidence = 7, created_at = 'once'
            WHERE id = 'mem_a_8';
        INSERT INTO feedback_log (memory_id, useful) VALUES ('gone', 1);
        CREATE VIEW mine AS SELECT id FROM memories; CREATE INDEX my_index ON memories (tags)""",
    )
    with MemoryStore(path) as store:
        assert store.get("mem_a_8")["category"] == "bug"
        assert store.stats()["feedback_count"] == 3
    assert len(query(path, "SELECT * FROM mine")) == 8
    assert query(path, "SELECT 1 FROM sqlite_master WHERE name = 'my_index'")


def test_the_node_servers_statements_still_work(path):
    MemoryStore(make_node_file(path)).close()
    with closing(sqlite3.connect(path)) as node, node:
        node.execute("PRAGMA foreign_keys = ON")
        node.execute(NODE_INSERT, ("mem_c_1", "The kraken wakes", '["sea"]'))
        node.executescript("""
            UPDATE memories SET access_count = access_count + 1,
                last_accessed = '2026-12-01T00:00:00.000Z' WHERE id = 'mem_c_1';
            UPDATE memories SET useful_count = useful_count + 1 WHERE id = 'mem_c_1';
            INSERT INTO feedback_log (memory_id, useful, context) VALUES ('mem_c_1', 1, NULL);
            UPDATE memories SET superseded_by = 'mem_c_1', active = 0 WHERE id = 'mem_a_3';
            CREATE INDEX IF NOT EXISTS idx_memories_active ON memories (active);
        """)
    with MemoryStore(path) as store:
        assert found(store, "kraken port") == ["The kraken wakes"]
        assert store.store("The kraken wakes", "lesson").id == "mem_c_1"
        assert_sound(store)


OPEN = "import sys, memory_fts; print(memory_fts.MemoryStore(sys.argv[1]).stats()['total'])"


@pytest.mark.parametrize("node_rows", [None, 3_000], ids=["new", "node"])
def test_several_processes_can_open_a_node_file_at_once(path, node_rows):
    if node_rows:
        make_node_file(path, more_rows=node_rows - 8)
    processes = [python(OPEN, path) for _ in range(4)]
    assert {process.communicate()[0].strip() for process in processes} == {str(node_rows or 0)}
    assert len(backups(path)) == bool(node_rows)


DIE_AT_STATEMENT = """
import apsw, os, sys, memory_fts
def trace(cursor, statement, bindings):
    return sys.argv[2] not in statement or os.kill(os.getpid(), 9)
apsw.connection_hooks.append(lambda connection: setattr(connection, "exec_trace", trace))
memory_fts.MemoryStore(sys.argv[1])
"""


def test_a_conversion_that_is_killed_is_done_again(path):
    before = everything(make_node_file(path, intent=False))
    for statement in ("locking_mode", "RENAME TO", "CREATE VIRTUAL", "DROP TABLE", "seq > :seq"):
        with python(DIE_AT_STATEMENT, path, statement) as process:
            assert process.wait() != 0
        assert everything(path) == before
    with MemoryStore(path) as store:
        assert_sound(store)
    [backup] = backups(path)
    assert everything(path) == everything(backup) == before


def newer(path):
    MemoryStore(path).close()
    query(path, "PRAGMA user_version = 99")


def truncated(path):
    MemoryStore(path).close()
    path.write_bytes(path.read_bytes()[:10_000])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (newer, "newer format 99"),
        (lambda path: query(path, "CREATE TABLE memories (id, text)"), "not a memory store"),
        (lambda path: path.write_text("shopping list\n" * 100), "not a SQLite database"),
        (lambda path: path.write_text("x"), "cut short"),
        (truncated, "damaged"),
        (lambda path: query(make_node_file(path), "ALTER TABLE memories ADD mood"), "mood"),
    ],
)
def test_a_file_that_is_not_a_store_is_refused_and_left_unchanged(path, make, message):
    make(path)
    before = path.read_bytes()
    with pytest.raises(StorageError, match=message):
        MemoryStore(path)
    assert path.read_bytes() == before
    assert [file.name for file in path.parent.glob("memory*")] == ["memory.db"]

"""Many threads and processes use one file at once."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from memory_fts import BusyError, MemoryStore
from memory_fts.core import limits

from ..helpers import (
    Server,
    assert_sound,
    eventually,
    found,
    holding,
    posix_only,
    query,
    run,
    write_lines,
)
from .test_swaps import cp


def test_four_servers_beside_an_import_and_plain_sql(store, tmp_path):
    shared = store.store("the kraken")
    source = write_lines(tmp_path / "a.jsonl", ({"content": f"bulk {n}"} for n in range(2_000)))

    def use(server):
        for n in range(10):
            for tool, arguments in (
                ("store", {"content": f"note {server.process.pid}x{n}", "category": "fact"}),
                ("feedback", {"memory_id": shared.id, "useful": True}),
                ("recall", {"query": "kraken"}),
            ):
                server.send("tools/call", name=f"memory_{tool}", arguments=arguments)
        return [server.receive()["result"] for _ in range(30)]

    def edit():
        # In a process of its own: two copies of SQLite in one would not see each other's locks.
        insert = "INSERT INTO memories (content, category) VALUES ('by hand', 'fact')"
        if shutil.which("sqlite3"):
            subprocess.run(["sqlite3", "-cmd", ".timeout 30000", store.path, insert], check=True)
        else:
            run("sql", insert, "--write", "--db", store.path)

    with ExitStack() as stack, ThreadPoolExecutor(10) as pool:
        servers = [stack.enter_context(s) for s in [Server(store.path) for _ in range(4)]]
        others = [pool.submit(run, "import", source, "--db", store.path), pool.submit(edit)]
        replies = [reply for replies in pool.map(use, servers) for reply in replies]
        assert [reply for reply in replies if reply.get("isError")] == []
        assert all(other.exception() is None for other in others)
        assert json.loads(servers[0].call("memory_recall", query=f"{servers[3].process.pid}x9"))
        for server in servers:
            server.process.communicate(timeout=60)
    trace = store.get(shared.id)
    assert (trace["useful_count"], trace["access_count"]) == (40, 40)
    assert store.stats()["total"] == 1 + 40 + 2_000 + 1
    assert_sound(store)


def test_threads_share_one_store(store):
    def work(n):
        store.feedback(store.store(f"note w{n}").id, True)
        return found(store, f"w{n}")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(80))) == [[f"note w{n}"] for n in range(80)]


def test_recall_answers_under_anothers_lock_and_writes_work_again(store, monkeypatch):
    monkeypatch.setattr(limits, "LOCK_WAIT_SECONDS", 0.2)
    memory = store.store("kraken")
    with holding(store.path):
        with MemoryStore(store.path) as late:
            assert found(late, "kraken") == ["kraken"]
        assert len(store.recall("kraken")) == 1
        with pytest.raises(BusyError, match="locked by another writer"):
            store.store("squid")
    store.store("squid")
    assert store.get(memory.id)["access_count"] == 1


def test_recall_does_not_queue_behind_a_write_that_waits(store):
    store.store("kraken")
    with ThreadPoolExecutor(1) as pool:
        with holding(store.path):
            waiting = pool.submit(store.store, "squid")
            for _ in range(50):
                assert len(store.recall("kraken")) == 1
            assert not waiting.done()
        assert waiting.result().content == "squid"


def test_the_wal_shrinks_once_a_reader_has_gone(quick_upkeep, store):
    wal = store.path.with_name("memory.db-wal")
    with holding(store.path, "BEGIN"):
        store.sql("CREATE TABLE large AS SELECT zeroblob(33000000)", write=True)
        store.store("one")
        assert wal.stat().st_size > 32_000_000
    eventually(lambda: wal.stat().st_size == 0)


@posix_only
def test_after_idle_seconds_the_db_file_alone_is_whole(quick_upkeep, store, tmp_path):
    store.store("one")
    eventually(lambda: store.path.with_name("memory.db-wal").stat().st_size == 0)
    cp(store.path, tmp_path / "copy.db")
    assert query(tmp_path / "copy.db", "SELECT content FROM memories") == [("one",)]

"""The pool of readers, and the writes that are put off."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from memory_fts import BusyError, MemoryStore, StorageError
from memory_fts.core import times

from ..helpers import START, Server, assert_sound, eventually, fill, found, holding, query

REORDERING = "SELECT * FROM memory_reordering"
HALF_LIFE = "SELECT half_life_days FROM memory_settings"


def test_a_slow_query_holds_up_no_recall(store):
    store.store("kraken")
    begun, finish = threading.Event(), threading.Event()

    def slow():
        with store._database.read() as connection:
            connection.create_scalar_function("slow", lambda: begun.set() or finish.wait(30))
            return connection.execute("SELECT slow() FROM memories").get

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(slow)
        assert begun.wait(30) and len(store.recall("kraken")) == 1
        finish.set()
        assert running.result() == 1


def test_the_last_connection_is_used_again_and_spare_ones_are_closed(quick_upkeep, store):
    database = store._database
    with database._upkeep_lock:
        with ExitStack() as stack:
            connections = [stack.enter_context(database.read()) for _ in range(5)]
        with database.read() as connection:
            assert connection is connections[0] and len(set(connections)) == 5
    eventually(lambda: sum(map(bool, connections)) == 2)


def test_closing_lets_a_read_finish_and_refuses_the_next(store):
    store.store("kraken")
    with store._database.read() as connection:
        store.close()
        assert connection.execute("SELECT count(*) FROM memories").get == 1
    assert not connection
    with pytest.raises(StorageError, match="closed"):
        store.recall("kraken")


def test_queued_writes_do_not_time_out_while_the_queue_advances(store, monkeypatch):
    elapsed = [0.0]  # each write takes four seconds of this clock
    clock = SimpleNamespace(monotonic=lambda: elapsed[0], sleep=time.sleep)
    monkeypatch.setattr("memory_fts.storage.database.time", clock)
    monkeypatch.setattr("memory_fts.storage.database._CANCEL_CHECK_SECONDS", 0.001)

    def write(_):
        with store._database.write():
            time.sleep(0.02)
            elapsed[0] += 4

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    assert elapsed == [24]


def test_derived_data_is_written_only_when_the_file_is_free(store):
    with holding(store.path), pytest.raises(BusyError), store._database.write_if_free():
        pass
    with store._database.write_if_free() as connection:
        assert connection.pragma("synchronous") == 1
        connection.execute("CREATE TABLE written (x)")
    assert query(store.path, "SELECT * FROM written") == []


@pytest.mark.parametrize("closing", [False, True])
def test_the_backlog_of_recalled_memories_is_emptied_in_the_background_or_on_close(
    quick_upkeep, store, closing
):
    store.store("kraken")
    with store._database._upkeep_lock:
        store.recall("kraken")
        assert query(store.path, "SELECT * FROM memory_recalled")
        if closing:
            store.close()
    eventually(lambda: not query(store.path, "SELECT * FROM memory_recalled"))


def test_a_new_half_life_is_applied_in_batches_and_recall_is_right_meanwhile(path, clock):
    def aged(days, **values):
        return {"created_at": times.to_text(START - days * times.DAY), **values}

    with MemoryStore(path, clock=clock) as store:
        fill(store, [aged(90, content=f"note {n}") for n in range(1_600)])
        fill(store, [aged(9, content="note sure"), aged(0, content="note new", confidence=0.5)])
        assert found(store, limit=1) == ["note sure"]
    with MemoryStore(path, clock=clock, half_life_days=7) as store:
        with store._database._upkeep_lock:
            assert query(path, HALF_LIFE) == [(7,)] and query(path, REORDERING) == [(1, 501)]
            assert found(store, limit=1) == found(store, "note", limit=1) == ["note new"]
            store.store("between two batches", confidence=0.1)
            assert_sound(store)
        eventually(lambda: not query(path, REORDERING))
        assert found(store, limit=1) == ["note new"]
        assert_sound(store)


def test_a_server_without_the_variable_keeps_the_files_half_life(path):
    MemoryStore(path, half_life_days=7).close()
    with Server(path) as server:
        server.call("memory_stats")
    assert query(path, HALF_LIFE) == [(7,)]

"""Erasure leaves none of a memory's bytes, and says where it cannot know."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_fts import BusyError, MemoryStore, NotFoundError
from memory_fts.admin import erasure
from memory_fts.memories.ownership import Owner
from memory_fts.storage.connections import cancellable

from ..helpers import assert_sound, eventually, exported, fill, found, holding, python, query


def files_with(store, marker="zqx"):
    """List the store's files that hold the marker. Reading them here would drop our locks."""
    code = """
import pathlib, sys
for file in pathlib.Path(sys.argv[1]).glob("*memory.db*"):
    if sys.argv[2].encode() in file.read_bytes().lower():
        print(file.name)
"""
    return python(code, store.path.parent, marker).communicate()[0].split()


def test_hidden_copies_of_every_version_go_too(store):
    store.forget(store.store("zqxold  secret", "lesson").id)
    store.forget(store.store("zqxnew secret").id)
    store.forget(kept := store.store("another hidden text").id)
    by_hand = "INSERT INTO memories (content, category, active) VALUES ('zqxnew secret', 'fact', 0)"
    query(store.path, by_hand)
    memory = store.update(store.store("zqxold secret").id, content="zqxnew secret")
    assert files_with(store)
    reply = store.forget(memory.id, erase=True)
    assert reply == {"id": memory.id, "erased": True, "versions_erased": 5}
    assert files_with(store) == [] and "zqx" not in exported(store)
    assert [memory.id for memory in store.newest(hidden=True)] == [kept]
    assert_sound(store)


def test_an_active_memory_with_the_same_text_is_kept_and_named(store):
    twin = store.store("the same", project="other")
    [warning] = store.forget(store.store("the same").id, erase=True)["warnings"]
    assert twin.id in warning and found(store) == ["the same"]


def test_a_history_that_passed_through_a_hidden_copy_stays_whole(store):
    first = store.store("first")
    last = store.update(store.update(first.id, content="zqxsecret").id, content="last")
    store.forget(store.store("zqxsecret").id, erase=True)
    assert files_with(store) == []
    assert store.get(first.id)["superseded_by"] == last.id


def test_successors_lose_the_words_that_the_erased_version_learned(store):
    first, merged = store.store("first"), store.store("merged")
    store.feedback(first.id, True, query="zqxLearned harbour lantern")
    store.feedback(merged.id, True, query="lantern")
    second = store.store("second", supersedes=[first.id, merged.id])
    store.feedback(second.id, True, query="harbour anchor")
    third = store.update(second.id, content="third")
    store.feedback(first.id, False, query="zqxLearned")  # it no longer has the word itself
    assert found(store, "zqxlearned") == ["third"]
    assert third.id in store.forget(first.id, erase=True)["warnings"][0]
    assert files_with(store) == [] and found(store, "zqxlearned") == []
    assert set(store.get(third.id)["learned_words"].split()) == {"harbour", "anchor", "lantern"}
    assert_sound(store)


def test_a_projects_view_reaches_and_names_nothing_outside(store, tmp_path):
    hidden = store.store("the same", project="other")
    store.forget(hidden.id)
    outside = [hidden, store.store("the same", project="other"), store.store("the same")]
    own = store.store("the same", project="shop")
    outside.append(store.update(own.id, content="moved", project="other"))
    store.backup(tmp_path / "copy.db")
    reply = store.restricted(project="shop").forget(own.id, erase=True)
    assert reply["versions_erased"] == 1
    assert reply["warnings"] == ["A backup still holds it; ask the store's owner to delete that."]
    assert {m.id for m in store.newest(hidden=True)} == {memory.id for memory in outside}


def test_several_are_erased_whole_or_not_at_all(store):
    first = store.store("zqxfirst")
    second = store.update(first.id, content="zqxsecond")
    with pytest.raises(NotFoundError):
        store.forget([first.id, "mem_nope"], erase=True)
    replies = store.forget([first.id, second.id], erase=True)
    assert [(r["versions_erased"], "warnings" in r) for r in replies] == [(1, False), (2, False)]
    assert files_with(store) == []


def test_a_merge_erases_exactly_the_rows_that_it_names(store):
    first = store.store("first")
    second = store.update(first.id, content="zqxsecond")
    assert (
        erasure.erase_tombstoned(store._database, [second.id, "mem_nope"], None, Owner(), "") == []
    )
    assert [memory.id for memory in store.newest(hidden=True)] == [first.id]
    assert files_with(store) == []


CHECKPOINT = """
import apsw, sys
connection = apsw.Connection(sys.argv[1])
connection.execute("SELECT count(*) FROM memories").get
file = open(sys.argv[1] + "-shm", "rb+")
import fcntl
fcntl.lockf(file, fcntl.LOCK_EX, 1, 121)  # SQLite's lock for the time of a checkpoint
print("locked")
sys.stdin.read()
"""


def test_an_erasure_waits_for_another_servers_checkpoint(store, monkeypatch):
    pytest.importorskip("fcntl")
    memory = store.store("zqxsecret")
    turns = []
    writer = store._database.writer
    monkeypatch.setattr(store._database, "writer", lambda *a: turns.append(a) or writer(*a))
    with ThreadPoolExecutor(1) as pool:
        with python(CHECKPOINT, store.path, stdin=subprocess.PIPE) as other:
            assert other.stdout.readline()
            erasing = pool.submit(store.forget, memory.id, erase=True)
            eventually(lambda: len(turns) > 4 or erasing.done())
            assert not erasing.done()
        assert "warnings" not in erasing.result()
    assert files_with(store) == []


def test_an_erasure_leaves_no_bytes_while_others_write_and_read(store):
    fill(store, ["zqxsecret", *(f"note {n}" for n in range(1_000))])
    [memory] = store.recall("zqxsecret")
    code = """
import itertools, sys, time, memory_fts
store = memory_fts.MemoryStore(sys.argv[1])
for n in itertools.count():
    store.store(f"busy {n}"), store.recall("note"), print(), time.sleep(0.01)
"""
    with python(code, store.path) as other:
        try:
            other.stdout.readline()
            [warning] = store.forget(memory.id, erase=True)["warnings"]
            assert warning.startswith("It was imported from") and "fill.jsonl" in warning
            assert files_with(store) == [] and other.poll() is None
        finally:
            other.kill()


@pytest.mark.parametrize("erase", [False, True])
def test_a_write_that_is_cancelled_while_it_waits_does_nothing(store, erase):
    memory = store.store("kraken")
    cancel = threading.Event()

    def forget():
        with cancellable(cancel):
            store.forget(memory.id, erase=erase)

    with ThreadPoolExecutor(2) as pool, holding(store.path):
        waiting = [pool.submit(forget), pool.submit(forget)]  # for the file, and for the first
        cancel.set()
        assert all("cancelled" in str(call.exception()) for call in waiting)
    with pytest.raises(BusyError, match="cancelled"):
        forget()  # nor when the lock is free
    assert found(store) == ["kraken"]


def test_another_open_store_no_longer_finds_it(store):
    memory = store.store("zqxsecret")
    with MemoryStore(store.path) as other:
        assert found(other, "zqxsecret")
        store.forget(memory.id, erase=True)
        store.store("the next row takes its seq")
        assert found(other, "zqxsecret") == found(other, "zqxsecre") == []


def test_what_recover_replaced_is_named_even_if_it_is_damaged(store, tmp_path):
    memory, later = store.store("zqxsecret"), store.store("other")
    store.recover(store.backup(tmp_path / "copy.db"))
    (tmp_path / "copy.db").unlink()
    assert "replaced-1" in store.forget(memory.id, erase=True)["warnings"][0]
    with (tmp_path / "memory.db.replaced-1").open("rb+") as file:
        file.write(b"junk")
    assert "replaced-1" in store.forget(later.id, erase=True)["warnings"][0]
    assert "warnings" not in store.forget(store.store("new").id, erase=True)

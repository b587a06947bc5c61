"""The path is given to another file, or taken away, while a store is open."""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from memory_fts import MemoryStore, StorageError
from memory_fts.admin import erasure
from memory_fts.storage import migrations
from memory_fts.storage.connections import epoch
from memory_fts.storage.database import Database

from ..helpers import (
    Server,
    assert_sound,
    eventually,
    fill,
    found,
    open_store,
    posix_only,
    python,
    query,
)

pytestmark = posix_only

STORE_AND_WAIT = """
import sys, memory_fts.storage.database
memory_fts.storage.database._UPKEEP_SECONDS = 3_600
store = memory_fts.MemoryStore(sys.argv[1])
for line in sys.stdin:
    print(store.store(line.strip()).id)
"""


def leave_wal(path, text):
    """Store a text from a process that is killed before its WAL reaches the file."""
    with python(STORE_AND_WAIT, path, stdin=subprocess.PIPE) as process:
        print(text, file=process.stdin, flush=True)
        assert process.stdout.readline()
        process.kill()
    assert path.with_name(path.name + "-wal").stat().st_size


def contents(path):
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    return {text for (text,) in query(path, "SELECT content FROM memories")}


def cp(source, destination):
    subprocess.run(["cp", source, destination], check=True)  # shutil would drop our locks.


@pytest.fixture(autouse=True)
def no_upkeep(monkeypatch):
    """Stop the upkeep thread, so that each test decides who notices the swap first."""
    monkeypatch.setattr("memory_fts.storage.database._UPKEEP_SECONDS", 3_600)


@pytest.fixture(params=["backup", "plain copy"])
def other(request, tmp_path):
    """Another store. Only the plain copy is in WAL mode, and so looks like the WAL's own file."""
    with open_store(tmp_path / "other.db") as store:
        fill(store, ["other kraken"])
        return store.backup(tmp_path / "backup.db") if request.param == "backup" else store.path


def test_a_write_goes_to_the_file_that_was_moved_in(store, other):
    fill(store, [f"old kraken {n}" for n in range(300)])
    assert len(store.recall("kraken")) == 10
    other.replace(store.path)
    assert found(store, "kraken") == ["other kraken"]
    store.store("new")
    assert_sound(store)
    store.close()
    assert contents(store.path) == {"other kraken", "new"}
    left = {file.name for file in store.path.parent.glob("*memory.db*")}
    assert left - {"memory.db-machine"} == {"memory.db"}


def test_a_process_that_opens_the_new_file_first_ignores_the_old_wal(store, other, tmp_path):
    store.store("old")
    old = store.path.rename(tmp_path / "old.db")
    other.replace(store.path)
    leave_wal(store.path, "second")
    store.store("first")
    store.close()
    assert contents(store.path) == {"other kraken", "second", "first"}
    assert contents(old) == {"old"}


def test_a_swap_while_a_store_is_being_opened_gives_the_new_file(path, other, monkeypatch):
    open_store(path).close()
    identify = migrations.identify

    def swap_then_identify(*arguments):
        if other.exists():
            other.replace(path)
        return identify(*arguments)

    monkeypatch.setattr(migrations, "identify", swap_then_identify)
    with MemoryStore(path) as store:
        assert found(store) == ["other kraken"]


def test_closing_after_a_swap_leaves_each_file_its_own_rows(store, other, tmp_path):
    store.store("old")
    old = store.path.rename(tmp_path / "old.db")
    other.replace(store.path)
    store.close()
    assert (contents(store.path), contents(old)) == ({"other kraken"}, {"old"})


def test_the_wal_of_a_killed_server_is_set_aside_and_can_be_applied(path, other, tmp_path):
    leave_wal(path, "last words")
    old = path.rename(tmp_path / "old.db")
    other.replace(path)
    with MemoryStore(path) as store:
        assert found(store) == ["other kraken"]
        assert "memory.db.stray-wal-1" in " ".join(store.doctor()["notes"])
    path.with_name("memory.db.stray-wal-1").rename(tmp_path / "old.db-wal")
    assert contents(old) == {"last words"}


@pytest.mark.parametrize("copy", [["cp", "-r"], ["cp", "-a"], ["mv"]], ids=" ".join)
def test_a_wal_that_travels_with_its_file_is_kept(tmp_path, copy):
    leave_wal(tmp_path / "here/memory.db", "last words")
    subprocess.run([*copy, tmp_path / "here", tmp_path / "there"], check=True)
    with MemoryStore(tmp_path / "there/memory.db") as store:
        assert found(store) == ["last words"]


@pytest.mark.parametrize("remove", ["file", "folder"])
def test_writes_to_a_deleted_file_are_refused_until_a_file_is_there_again(tmp_path, remove):
    with open_store(tmp_path / "folder/memory.db") as store:
        store.store("old")
        store.path.unlink() if remove == "file" else shutil.rmtree(store.path.parent)
        for call in (store.store, store.recall):
            with pytest.raises(StorageError, match="moved or deleted"):
                call("refused")
        assert not store.path.exists()
        MemoryStore(store.path).close()
        store.store("new")
    assert contents(store.path) == {"new"}


def test_a_file_that_is_moved_away_and_back_loses_nothing(store, tmp_path):
    with MemoryStore(store.path) as unaware:
        store.store("one")
        away = store.path.rename(tmp_path / "away.db")
        with pytest.raises(StorageError):
            store.store("refused")
        away.rename(store.path)
        unaware.store("two")
        store.store("three")
    store.close()
    assert contents(store.path) == {"one", "two", "three"}


@pytest.mark.parametrize("suffixes", [["-wal"], ["-shm"], ["-wal", "-shm"]], ids="".join)
def test_deleting_the_files_beside_an_open_store_loses_nothing(store, suffixes):
    store.store("one")
    for suffix in suffixes:
        store.path.with_name("memory.db" + suffix).unlink()
    store.store("two")
    store.close()
    assert contents(store.path) == {"one", "two"}


@pytest.mark.parametrize("way", ["write", "long_read"])
def test_a_swap_during_a_write_is_not_acknowledged(store, other, way):
    writing = getattr(store._database, way)
    with pytest.raises(StorageError, match="replaced"), writing() as connection:
        connection.execute("INSERT INTO memories (content, category) VALUES ('late', 'fact')")
        other.replace(store.path)
    assert found(store) == ["other kraken"]


@pytest.mark.parametrize("step", ["_scrub", "empty_wal"])
def test_a_swap_during_an_erasure_is_not_acknowledged(store, tmp_path, monkeypatch, step):
    memory = store.store("zqxsecret")
    backup = store.backup(tmp_path / "backup.db")
    owner = erasure if step == "_scrub" else Database
    original = getattr(owner, step)

    def swap_first(*arguments):
        backup.replace(store.path)
        return original(*arguments)

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="replaced"):
        patch.setattr(owner, step, swap_first)
        store.forget(memory.id, erase=True)
    assert found(store) == ["zqxsecret"]
    assert store.forget(memory.id, erase=True)["erased"] and found(store) == []


def test_a_backup_copied_over_the_open_file_is_followed(store, tmp_path):
    store.store("one")
    backup = store.backup(tmp_path / "backup.db")
    fill(store, [f"note {n}" for n in range(300)])
    cp(backup, store.path)
    store.store("two")
    store.close()
    assert contents(store.path) == {"one", "two"}


def test_any_store_copied_over_an_idle_file_is_followed(store, other):
    fill(store, [f"old kraken {n}" for n in range(300)])
    assert found(store, "kraken") and store._database.empty_wal(1)
    wal = store.path.with_name("memory.db-wal")
    eventually(lambda: cp(other, store.path) or store.path.stat().st_ctime > wal.stat().st_ctime)
    store.store("new")
    store.close()
    assert contents(store.path) == {"other kraken", "new"}


def test_a_symlink_that_is_pointed_elsewhere_is_followed(tmp_path, other):
    link = tmp_path / "link.db"
    link.symlink_to(tmp_path / "first.db")
    with MemoryStore(link) as store:
        store.store("first")
        link.unlink()
        link.symlink_to(other)
        store.store("second")
    assert contents(tmp_path / "first.db") == {"first"}
    assert contents(other) == {"other kraken", "second"}


def test_the_cache_epoch_changes_on_a_swap_but_not_on_a_write(store, other):
    def current():
        with store._database.read() as connection:
            return epoch(connection)

    before = current()
    store.store("one")
    assert current() == before
    other.replace(store.path)
    assert current() != before


def test_an_idle_server_removes_its_old_wal_and_opens_the_new_file(path, tmp_path):
    def old_wal_is_gone():
        """A background thread may open the new file at once, and so make a new one."""
        with suppress(FileNotFoundError):
            return b"old kraken" not in path.with_name("memory.db-wal").read_bytes()
        return True

    with open_store(tmp_path / "other.db") as other:
        other.store("other kraken")
    with Server(path) as server:
        server.call("memory_store", content="old kraken", category="fact")
        other.path.replace(path)
        eventually(old_wal_is_gone)
        assert contents(path) == {"other kraken"}  # to a program that knows nothing of markers
        server.call("memory_store", content="new kraken", category="fact")
        hits = json.loads(server.call("memory_recall", query="kraken"))
        assert {hit["content"] for hit in hits} == {"other kraken", "new kraken"}
    assert contents(path) == {"other kraken", "new kraken"}


FORK = """
import os, sys
from memory_fts import MemoryStore, StorageError
store = MemoryStore(sys.argv[1])
store.store("before")
if not os.fork():
    for call in (store.store, store.recall):
        try:
            call("refused")
        except StorageError as error:
            print(error)
    store.close()
    with MemoryStore(sys.argv[1]) as own:
        own.store("child")
    sys.exit()
os.wait()
store.store("after")
os._exit(0)
"""


def test_a_store_used_after_a_fork_says_so(path):
    refusals = python(FORK, path).communicate()[0].splitlines()
    assert len(refusals) == 2 and all("fork" in refusal for refusal in refusals)
    assert contents(path) == {"before", "child", "after"}


def test_writes_use_a_full_fsync_on_macos(store):
    with store._database.writer() as connection:
        assert (connection.pragma("fullfsync"), connection.pragma("synchronous")) == (1, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_replaced_file_is_not_held_open(store, other):
    other.replace(store.path)
    store.store("new")
    store.close()
    names = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]  # noqa: PTH208
    assert not [name for name in names if str(store.path) in name]


def test_a_wal_that_is_being_emptied_is_no_sign_of_an_overwritten_file(path, monkeypatch):
    """ext4 shows a truncated file's size before its new time."""
    monkeypatch.setattr("memory_fts.storage.connection_pool._TRUNCATION_SECONDS", 30)
    database, wal = Database(path), path.with_name(f"{path.name}-wal")
    assert database.empty_wal(10)
    with database.same_file():
        eventually(lambda: os.utime(path) or path.stat().st_ctime_ns > wal.stat().st_ctime_ns)
        (finishing := threading.Timer(0.05, os.utime, [wal])).start()
    finishing.join()
    database.close()

"""Recovering a store from a backup."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_fts import BusyError, InvalidInputError, MemoryStore, StorageError
from memory_fts.core import limits
from memory_fts.store import recover

from ..helpers import (
    ROOT,
    Server,
    assert_sound,
    eventually,
    fill,
    found,
    holding,
    make_node_file,
    open_store,
    posix_only,
    query,
    run,
)
from ..storage.test_swaps import contents, leave_wal


@pytest.fixture
def backup(tmp_path):
    with open_store(tmp_path / "source/memory.db") as store:
        store.store("saved kraken")
        return store.backup(tmp_path / "backup.db")


def overwrite(path, offset, length=4096):
    with path.open("rb+") as file:
        file.seek(offset)
        file.write(b"\xff" * length)


def damage_a_page(path):
    [(page,)] = query(path, "SELECT max(pageno) FROM dbstat WHERE name = 'memories'")
    overwrite(path, (page - 1) * 4096)


def test_a_running_server_follows_and_what_was_replaced_is_kept(path, backup):
    before = backup.read_bytes()
    with Server(path) as server:
        server.call("memory_store", content="replaced kraken", category="fact")
        assert "replaced" in server.call("memory_recall", query="kraken")
        said = run("recover", backup, "--db", path).stdout
        server.call("memory_store", content="new kraken", category="fact")
        hits = json.loads(server.call("memory_recall", query="kraken"))
    assert {hit["content"] for hit in hits} == contents(path) == {"saved kraken", "new kraken"}
    kept = path.with_name("memory.db.replaced-1")
    assert "1 memory " in said and str(kept) in said
    assert contents(kept) == {"replaced kraken"} and backup.read_bytes() == before


def test_importing_what_was_replaced_brings_the_later_memories_back(store, backup):
    store.store("later kraken")
    store.import_file(store.recover(backup)["kept"])
    assert set(found(store, "kraken")) == {"saved kraken", "later kraken"}


def test_no_write_is_lost_between_keeping_the_old_file_and_restoring_the_backup(store, backup):
    acknowledged, stop = [], threading.Event()

    def keep_storing():
        while not stop.is_set():
            acknowledged.append(store.store(f"note {len(acknowledged)}").content)

    with ThreadPoolExecutor(1) as pool:
        storing = pool.submit(keep_storing)
        eventually(lambda: acknowledged)
        kept = [recover(backup, store.path)["kept"] for _ in range(3)]
        stop.set()
        storing.result()
    assert set(acknowledged) <= contents(store.path).union(*map(contents, kept))


DAMAGE = {
    "a page": damage_a_page,
    "the header": lambda path: overwrite(path, 0, 100),
    "the schema": lambda path: overwrite(path, 100, 2_000),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:10_000]),
    "a few bytes": lambda path: path.write_bytes(b"junk"),
    "no memories": lambda path: query(path, "DROP TABLE memories"),
    "no settings": lambda path: query(path, "DROP TABLE memory_settings"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_suggests_recover_which_replaces_it(path, backup, damage):
    with open_store(path) as store:
        fill(store, [f"note {n} " * 20 for n in range(200)])
    DAMAGE[damage](path)
    try:
        with MemoryStore(path) as store:
            advice = " ".join(store.doctor()["faults"])
    except StorageError as error:
        advice = str(error)
    assert "recover BACKUP" in advice
    before = path.read_bytes()
    outcome = recover(backup, path)
    with open(outcome["kept"], "rb") as kept:  # noqa: PTH123
        assert kept.read()[100:] == before[100:]
    with MemoryStore(path) as store:
        assert found(store, "kraken") == ["saved kraken"]
        assert_sound(store)


@posix_only
@pytest.mark.parametrize("copied", ["backup", "plain copy"])
def test_a_copy_that_was_put_beside_a_stale_wal_is_repaired(path, backup, copied):
    with open_store(path) as store:
        fill(store, [f"note {n} " * 20 for n in range(200)])
    leave_wal(path, "last words")
    shutil.copy(backup if copied == "backup" else backup.parent / "source/memory.db", path)
    recover(backup, path)
    assert contents(path) == {"saved kraken"}


@posix_only
def test_an_open_store_whose_folder_was_deleted_follows(tmp_path, backup):
    with open_store(tmp_path / "folder/memory.db") as store:
        shutil.rmtree(store.path.parent)
        assert store.recover(backup) == {"memories": 1, "kept": None, "warnings": []}
        assert found(store) == ["saved kraken"]
        assert store.path.stat().st_mode & 0o777 == 0o600


@posix_only
def test_a_backup_with_a_wal_of_its_own_is_read_whole(store, tmp_path):
    leave_wal(tmp_path / "copy/memory.db", "last words")
    store.recover(tmp_path / "copy/memory.db")
    assert found(store) == ["last words"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (damage_a_page, "backup .* is damaged"),
        (DAMAGE["cut short"], "backup .* is damaged"),
        (DAMAGE["no memories"], "backup .* is damaged"),
        (lambda path: path.write_text('{"content": "an export"}\n' * 50), "`import` reads"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.unlink(), "no file"),
        (lambda path: query(path, "PRAGMA user_version = 99"), "newer format"),
        (lambda path: path.unlink() or query(path, "CREATE TABLE t (x)"), "not a memory store"),
    ],
)
def test_a_bad_backup_changes_nothing(store, backup, spoil, message):
    store.store("current")
    spoil(backup)
    with pytest.raises((InvalidInputError, StorageError), match=message):
        store.recover(backup)
    assert found(store) == ["current"] and not list(store.path.parent.glob("*replaced*"))


def test_recover_refuses_another_programs_file_and_the_store_as_its_own_backup(
    store, backup, tmp_path
):
    query(tmp_path / "theirs.db", "CREATE TABLE t (x)")
    with pytest.raises(StorageError, match="not a memory store"):
        recover(backup, tmp_path / "theirs.db")
    with pytest.raises(InvalidInputError, match="the store itself"):
        store.recover(store.path)


def test_a_locked_store_is_left_alone(store, backup, monkeypatch):
    monkeypatch.setattr(limits, "LOCK_WAIT_SECONDS", 0.1)
    store.store("current")
    with holding(store.path), pytest.raises(BusyError):
        store.recover(backup)
    assert found(store) == ["current"]


def test_older_and_odd_backups_are_brought_up_to_date(store, backup, tmp_path):
    query(backup, "DROP TRIGGER memories_fts_insert; PRAGMA page_size = 1024; VACUUM")
    query(backup, "INSERT INTO memories (content, category) VALUES ('unindexed', 'fact')")
    format_1 = shutil.copy(ROOT / "tests/release/format-1.sqlite", tmp_path / "one.db")
    for file in (make_node_file(tmp_path / "node.db"), format_1, backup):
        before = file.read_bytes()
        outcome = store.recover(file)
        assert file.read_bytes() == before
        assert [(outcome["memories"],)] == query(file, "SELECT count(*) FROM memories")
        assert_sound(store)
    assert found(store, "unindexed") == ["unindexed"]


def test_tokens_stay_as_they_are_now_and_erasures_that_are_undone_are_counted(store, tmp_path):
    add = "INSERT INTO memory_tokens (name, sha256, created_at) VALUES (?1, ?1, 'now')"
    query(store.path, add, "revoked")
    memory = store.store("secret")
    assert query(store.backup(tmp_path / "backup.db"), "SELECT * FROM memory_tokens") == []
    query(store.path, "VACUUM INTO ?", str(tmp_path / "plain.db"))
    query(store.path, f"DELETE FROM memory_tokens; {add}", "added")
    store.forget(memory.id, erase=True)
    assert (
        "erased after the backup are back: 1" in store.recover(tmp_path / "plain.db")["warnings"][0]
    )
    assert query(store.path, "SELECT name FROM memory_tokens") == [("added",)]
    warnings = " ".join(store.forget(memory.id, erase=True)["warnings"])
    assert "plain.db" in warnings and "backup.db" in warnings and "replaced" not in warnings

"""What `import memory_fts` offers and leaves unloaded, and opening a store read-only."""

import subprocess
import sys

import pytest

import memory_fts
from memory_fts import MemoryFtsError, MemoryStore, StorageError

from .helpers import exported


def test_every_public_name_can_be_imported():
    assert [getattr(memory_fts, name).__name__ for name in memory_fts.__all__] == memory_fts.__all__


def test_a_recall_loads_only_what_it_needs(store):
    store.store("Deploys need the VPN")
    script = (
        "import sys, memory_fts; assert memory_fts.MemoryStore(sys.argv[1]).recall('deploy');"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, store.path], text=True).split()
    folders = ("admin", "importing", "index", "hooks", "sync")
    assert not {"numpy", *(f"memory_fts.{name}" for name in folders)} & set(loaded)


def test_a_read_only_store_follows_writers_and_changes_nothing(store, tmp_path):
    memory = store.store("Deploys need the VPN")
    backup = store.backup(tmp_path / "backup.db")
    with MemoryStore(store.path, read_only=True, half_life_days=1) as reader:
        store.store("Deploys wait for review")
        before = exported(store)
        assert len(reader.recall("deploys")) == 2 and reader.doctor()["faults"] == []
        assert "Nothing was rebuilt" in reader.doctor(fix=True)["faults"][0]
        for change in (
            lambda: reader.store("More"),
            lambda: reader.forget(memory.id, erase=True),
            lambda: list(reader.sql("DELETE FROM memories", write=True)),
            lambda: reader.recover(backup),
            lambda: reader.sync(tmp_path / "mistyped"),
        ):
            with pytest.raises(MemoryFtsError, match="read-only"):
                change()
    assert exported(store) == before
    with pytest.raises(StorageError, match="no store"):
        MemoryStore(tmp_path / "mistyped.db", read_only=True)
    assert not list(tmp_path.glob("mistyped*"))

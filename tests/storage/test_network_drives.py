"""Drives as Windows shows them: paths that begin with a server, and files without an inode."""

import os
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from memory_fts import InvalidInputError, MemoryStore, recover
from memory_fts.storage.connections import connect_immutable

from ..helpers import assert_sound, found, open_store, posix_only
from .test_swaps import cp, leave_wal


@pytest.fixture
def backup(tmp_path):
    with open_store(tmp_path / "source/memory.db") as store:
        store.store("saved kraken")
        return store.backup(tmp_path / "backup.db")


@pytest.fixture
def no_inodes(monkeypatch):
    def stat(*arguments, real=os.stat, **options):
        make, (fields, further) = real(*arguments, **options).__reduce__()
        return make((fields[0], 0, *fields[2:]), further)

    monkeypatch.setattr(os, "stat", stat)


@posix_only
@pytest.mark.parametrize(
    "name", [r"\\server\share\backup.db", r"\\?\UNC\server\share\b.db", r"C:\100% #1 ü\b.db"]
)
def test_sqlite_is_given_a_windows_path_as_it_is(backup, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    backup.rename(name)  # to POSIX, an odd name for a file in this folder
    with closing(connect_immutable(PureWindowsPath(name))) as connection:
        assert connection.execute("SELECT content FROM memories").get == "saved kraken"


def test_recover_and_backup_work_without_inodes(no_inodes, path, backup, tmp_path):
    with MemoryStore(path) as store, MemoryStore(path) as other:
        store.store("later squid")
        assert found(other) == ["later squid"]
        assert store.recover(backup)["memories"] == 1
        assert found(store) == found(other) == ["saved kraken"]
        store.backup(tmp_path / "second.db")
        with pytest.raises(InvalidInputError, match="is the store itself"):
            store.recover(tmp_path / "source" / ".." / path.name)
        assert_sound(store)
    path.write_bytes(b"damaged" * 1000)
    assert recover(backup, path)["memories"] == 1
    with MemoryStore(path) as store:
        assert found(store) == ["saved kraken"]


def test_an_old_wal_is_not_applied_to_a_restored_backup_without_inodes(no_inodes, path, backup):
    leave_wal(path, "later squid")
    cp(backup, path)
    with MemoryStore(path) as store:
        assert found(store) == ["saved kraken"]
        assert_sound(store)

"""A file of format 1 is upgraded to the current format."""

import os
import shutil

import apsw
import pytest

from memory_fts import MemoryStore, StorageError

from ..helpers import ROOT, assert_sound, found, posix_only, python, query
from .test_faults import WITHOUT_RIGHTS, Disk, disk, public_folder  # noqa: F401
from .test_node_files import DIE_AT_STATEMENT, OPEN, everything

FORMAT_1 = ROOT / "tests/release/format-1.sqlite"


@pytest.fixture
def old(path):
    return shutil.copy(FORMAT_1, path)


def copies(path):
    return list(path.parent.glob("memory.db.format-backup*"))


def whole(path):
    definitions = query(path, "SELECT name, sql FROM sqlite_master ORDER BY name")
    return everything(path), definitions, query(path, "PRAGMA user_version")


def test_an_upgrade_keeps_one_copy_of_the_old_file_and_erasure_knows_of_it(old):
    before = whole(old)
    with MemoryStore(old) as store:
        assert everything(old) == before[0]
        assert_sound(store)
        [copy] = copies(old)
        assert str(copy) in " ".join(store.forget(store.newest(1)[0].id, erase=True)["warnings"])
        assert "warnings" not in store.forget(store.store("later").id, erase=True)
    MemoryStore(old).close()
    assert copies(old) == [copy] and whole(copy) == before
    assert os.name != "posix" or copy.stat().st_mode & 0o777 == 0o600


def test_several_processes_can_open_an_old_store_at_once(old):
    total = str(len(everything(old)[0]))
    processes = [python(OPEN, old) for _ in range(3)]
    assert {process.communicate()[0].strip() for process in processes} == {total}
    assert len(copies(old)) == 1


def test_a_migration_that_is_killed_has_changed_nothing(old):
    before = whole(old)
    for statement in ("locking_mode", "ADD COLUMN author", "TABLE memory_reordering", "RELEASE"):
        with python(DIE_AT_STATEMENT, old, statement) as process:
            assert process.wait() != 0
        assert whole(old) == before
    with MemoryStore(old) as store:
        assert_sound(store)
    [copy] = copies(old)
    assert whole(copy) == before and everything(old) == before[0]


def test_a_fault_in_the_copy_leaves_format_1_whole(disk, old):  # noqa: F811
    def open_and_break_the_copy(name, flags):
        # The store tries the upgrade again whenever it has something to write.
        if "format-backup" in (
            name.filename() if isinstance(name, apsw.URIFilename) else name or ""
        ):
            disk.log, disk.fail_at = [], 5
        return Disk.xOpen(disk, name, flags)

    before = whole(old)
    disk.xOpen = open_and_break_the_copy
    with MemoryStore(old) as store:
        assert found(store, "kraken")
        with pytest.raises(StorageError, match="disk"):
            store.store("Not kept")
        assert whole(old) == before and copies(old) == []
        del disk.xOpen
        store.store("Kept once the disk works")
        assert_sound(store)
    [copy] = copies(old)
    assert whole(copy) == before


@pytest.mark.parametrize(
    "damage",
    ["DROP VIEW memories_text", "DROP TABLE memories_fts", "DROP TABLE memory_standings"],
)
def test_a_damaged_file_is_repaired_by_the_upgrade(old, damage):
    before = everything(old)
    query(old, damage)
    with MemoryStore(old) as store:
        assert_sound(store)
    assert everything(old) == before


def test_a_table_that_blocks_the_upgrade_is_named_in_the_error(old):
    query(old, "CREATE TABLE memory_tokens (mine); INSERT INTO memory_tokens VALUES ('kept')")
    before = whole(old)
    with pytest.raises(StorageError, match=r"cannot be upgraded .*memory_tokens"):
        MemoryStore(old)
    assert whole(old) == before


@posix_only
@pytest.mark.parametrize("folder_mode", [0o555, 0o777], ids=oct)
def test_a_read_only_file_of_format_1_answers_recalls(public_folder, path, folder_mode):  # noqa: F811
    old = shutil.copy(FORMAT_1, public_folder / "memory.db")
    query(old, "INSERT INTO memories (content, category) VALUES ('narwhal', 'fact')")
    before = old.read_bytes()
    # The process gives up its rights, and may then be unable to read the checkout. So it gets a
    # copy of the migrations, and loads the upgrade's code beforehand by upgrading a scratch file.
    shutil.copytree(ROOT / "sql/migrations", public_folder / "migrations")
    scratch = shutil.copy(FORMAT_1, path)
    old.chmod(0o444)
    public_folder.chmod(folder_mode)
    code = (
        "import pathlib, sys, tempfile, memory_fts.storage.migrations as migrations\n"
        "migrations.SQL_FOLDER = pathlib.Path(sys.argv[1]).parent"
    ) + WITHOUT_RIGHTS.replace("kraken", "narwhal")  # a vote has taught the file "kraken"
    recalled, refusal = python(code, old, scratch).communicate()[0].splitlines()
    assert recalled == "narwhal" and "read-only" in refusal and old.read_bytes() == before

"""Crashes, failing disks and read-only places."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import apsw
import pytest

from memory_fts import MemoryStore, StorageError

from ..helpers import (
    COMMAND,
    assert_sound,
    eventually,
    exported,
    fill,
    found,
    make_node_file,
    open_store,
    posix_only,
    python,
    query,
    write_lines,
)

WRITE_FOR_EVER = """
import itertools, os, sys
from memory_fts import MemoryStore
store = MemoryStore(sys.argv[1])
for n in itertools.count():
    memory = store.store(f"note {os.getpid()} {n}")
    print(memory.id)
    print(store.update(memory.id, content=f"corrected {os.getpid()} {n}").id)
"""


def test_kill_during_stores_and_corrections(path):
    acknowledged = set()
    for lines in (1, 2, 9, 28):
        with python(WRITE_FOR_EVER, path) as process:
            written = [process.stdout.readline() for _ in range(lines)]
            process.kill()
            written += process.stdout
        acknowledged.update(line.strip() for line in written if line.endswith("\n"))
    with MemoryStore(path) as store:
        memories = store.newest(10_000, hidden=True)
        assert_sound(store)
    assert acknowledged <= {memory.id for memory in memories}
    corrections = {memory.id for memory in memories if memory.content.startswith("corrected")}
    assert corrections == {memory.superseded_by for memory in memories if not memory.active}


def test_a_killed_import_is_finished_by_running_it_again(store, tmp_path):
    texts = [f"note {n}" for n in range(20_000)]  # four batches
    source = write_lines(tmp_path / "a.jsonl", ({"content": text} for text in texts))
    with subprocess.Popen([*COMMAND, "import", source, "--db", store.path]) as process:
        eventually(lambda: store.newest(1))
        process.kill()
    before = store.stats()["total"]
    assert store.import_file(source)["imported"] == len(texts) - before
    assert [
        row[0] for row in query(store.path, "SELECT content FROM memories ORDER BY seq")
    ] == texts
    assert_sound(store)


class Disk(apsw.VFS):
    """The real disk, but the write, sync or truncation with a given number fails."""

    def __init__(self):
        self.log, self.fail_at, self.error, self.stays_broken = [], None, apsw.IOError, False
        super().__init__("faulty", base="", makedefault=True)

    def xOpen(self, name, flags):
        return DiskFile(self, name, flags)

    def note(self, action):
        self.log.append(action)
        if self.fail_at and (
            len(self.log) >= self.fail_at if self.stays_broken else len(self.log) == self.fail_at
        ):
            raise self.error("injected")


class DiskFile(apsw.VFSFile):
    def __init__(self, disk, name, flags):
        self._disk = disk
        super().__init__(disk.real, name, flags)

    def xWrite(self, data, offset):
        self._disk.note("write")
        super().xWrite(data, offset)

    def xSync(self, flags):
        self._disk.note("sync")
        super().xSync(flags)

    def xTruncate(self, size):
        self._disk.note("truncate")
        super().xTruncate(size)


@pytest.fixture
def disk(monkeypatch):
    monkeypatch.setattr("memory_fts.storage.database._UPKEEP_SECONDS", 3_600)  # it would write too
    Disk.real = apsw.vfs_names()[0]
    faulty = Disk()
    yield faulty
    faulty.unregister()
    apsw.set_default_vfs(Disk.real)


WRITES = {
    "store": lambda store: store.store("three"),
    "vote": lambda store: store.feedback("one", True, query="kraken"),
    "correct": lambda store: store.update("one", content="uno"),
    "forget": lambda store: store.forget("one"),
    "import": lambda store: fill(store, ["three", "four"]),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_write_is_synced_before_it_is_acknowledged(disk, path, name):
    with open_store(path) as store:
        fill(store, [{"id": "one", "content": "one"}])
        disk.log.clear()
        WRITES[name](store)
        assert "write" in disk.log and disk.log[-1] == "sync"


@pytest.mark.parametrize(
    ("name", "error"), [*((name, apsw.IOError) for name in WRITES), ("store", apsw.FullError)]
)
def test_a_fault_at_each_write_in_turn(disk, path, name, error):
    disk.error, disk.stays_broken = error, error is apsw.FullError
    with open_store(path) as store:
        fill(store, [{"id": "one", "content": "one"}, "two"])
        before = exported(store)
        for number in itertools.count(1):
            disk.log, disk.fail_at = [], number
            try:
                WRITES[name](store)
                break
            except StorageError as failure:
                assert "disk" in str(failure)
            assert found(store, "two") == ["two"] and exported(store) == before
        disk.fail_at = None
        assert number > 5 and exported(store) != before
        assert_sound(store)


def test_a_fault_at_any_stage_of_a_conversion(disk, tmp_path):
    original = make_node_file(tmp_path / "original.db")
    for number in itertools.count(1, 23):
        path = shutil.copy(original, tmp_path / f"{number}.db")
        disk.log, disk.fail_at = [], number
        try:
            MemoryStore(path).close()
        except StorageError as failure:
            assert "disk" in str(failure)
        reached, disk.fail_at = len(disk.log) >= number, None
        with MemoryStore(path) as store:
            assert store.stats()["total"] == 8 and found(store, "配置")
        if not reached:
            break
    assert number > 30


def test_recall_works_on_a_full_disk(disk, path):
    with open_store(path) as store:
        memory = store.store("kraken")
        disk.error, disk.stays_broken, disk.fail_at = apsw.FullError, True, 1
        assert len(store.recall("kraken")) == 1
        disk.fail_at = None
        assert store.get(memory.id)["access_count"] == 1


FILL_THE_DISK = """
import itertools, resource, signal, sys
from memory_fts import MemoryStore, StorageError
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
store = MemoryStore(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000,) * 2)
try:
    for n in itertools.count():
        store.store(f"note {n} " * 500)
except StorageError as error:
    print(n, len(store.recall("note", limit=1)), error)
"""


@posix_only
def test_a_real_file_that_cannot_grow(path):
    stored, recalled, message = python(FILL_THE_DISK, path).communicate()[0].split(maxsplit=2)
    assert "full" in message and recalled == "1"
    with MemoryStore(path) as store:
        assert store.stats()["total"] == int(stored) > 0
        assert_sound(store)


WITHOUT_RIGHTS = """
import os, sys
from memory_fts import MemoryStore, StorageError
with MemoryStore(sys.argv[2]) as scratch:  # loads all that is needed, while it still can be read
    scratch.store("kraken"), scratch.recall("kraken"), scratch.path.as_uri()
if os.geteuid() == 0:
    os.setuid(65534)
try:
    store = MemoryStore(sys.argv[1])
    print(store.recall("kraken")[0].content)
    store.store("squid")
except StorageError as error:
    print(error)
"""


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@posix_only
@pytest.mark.parametrize("folder_mode", [0o555, 0o777], ids=oct)
def test_a_read_only_file_answers_recalls(public_folder, path, folder_mode):
    with open_store(public_folder / "memory.db") as store:
        store.store("kraken")
    store.path.chmod(0o444)
    public_folder.chmod(folder_mode)
    recalled, refusal = python(WITHOUT_RIGHTS, store.path, path).communicate()[0].splitlines()
    assert recalled == "kraken" and "read-only" in refusal


@posix_only
def test_a_folder_that_cannot_be_written_is_named(public_folder, path):
    public_folder.chmod(0o555)
    message = python(WITHOUT_RIGHTS, public_folder / "memory.db", path).communicate()[0]
    assert str(public_folder) in message and os.strerror(13) in message

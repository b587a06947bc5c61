"""A store can be read where no file may grow, and an error names the file that could not."""

import json
import shutil

import pytest

from memory_fts import MemoryStore

from ..helpers import found, posix_only, python

pytestmark = posix_only

NO_SPACE = """
import resource, signal, sys
from memory_fts import MemoryStore, StorageError
from memory_fts.clients.hooks import hook
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
_, unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, unlimited))
with MemoryStore(sys.argv[1], project="auto") as store:
    print(store.recall("kraken")[0].content)
    print(hook(store, "claude-code", {"hook_event_name": "SessionStart", "session_id": "s"}))
    for write in (lambda: store.store("squid"), lambda: store.backup(sys.argv[2])):
        try:
            write()
        except StorageError as error:
            print(error)
    resource.setrlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
    store.backup(sys.argv[2])
    store.store("octopus")
"""


@pytest.mark.parametrize("after_a_crash", [False, True])
def test_a_store_opens_without_space_and_writes_once_there_is_some(path, tmp_path, after_a_crash):
    rule, backup, copy = "Never feed the kraken", tmp_path / "backup.db", tmp_path / "copy.db"
    with MemoryStore(path) as store:
        store.store(rule, rule=True)
        for suffix in ("", "-wal") if after_a_crash else ():
            shutil.copy(f"{path}{suffix}", f"{copy}{suffix}")
    path = copy if after_a_crash else path
    said = python(NO_SPACE, path, backup).communicate()[0]
    recalled, brief, not_stored, not_copied = said.splitlines()
    assert recalled == rule and rule in json.loads(brief)["hookSpecificOutput"]["additionalContext"]
    assert str(path) in not_stored and "full" in not_stored
    assert str(backup) in not_copied and str(path) not in not_copied
    with MemoryStore(path) as store, MemoryStore(backup) as copied:
        assert sorted(found(store)) == [rule, "octopus"] and found(copied) == [rule]

"""What `import memory_fts` offers, and what it leaves unloaded."""

import subprocess
import sys

import memory_fts


def test_every_public_name_can_be_imported():
    assert [getattr(memory_fts, name).__name__ for name in memory_fts.__all__] == memory_fts.__all__


def test_a_recall_loads_only_what_it_needs(store):
    store.store("Deploys need the VPN")
    script = (
        "import sys, memory_fts; assert memory_fts.MemoryStore(sys.argv[1]).recall('deploy');"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, store.path], text=True).split()
    folders = ("admin", "importing", "index", "sessions", "sync")
    assert not {"numpy", *(f"memory_fts.{name}" for name in folders)} & set(loaded)

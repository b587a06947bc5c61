"""Names the machine that a store is on, without revealing anything about it."""

import hashlib
from pathlib import Path

from ..storage import files

PREFIX = "machine:"


def identity(store: Path, *, create: bool = True) -> str:
    """Return this machine's anonymous name, the `source_place` of memories from its files.

    Host names and home paths can be equal on two machines, and a store can be copied. So the name
    comes from the inode and time of an empty file beside the store, which no copy keeps. With
    `create=False` that file is not created.
    """
    marker = files.beside(store.resolve(), "-machine")
    if create:
        files.create_private(marker)
    elif not marker.exists():
        return PREFIX  # no memory has this place
    status = marker.stat()
    return PREFIX + hashlib.sha256(b"%d %d" % (status.st_ino, status.st_mtime_ns)).hexdigest()[:16]


def has_synced(store: Path) -> bool:
    """Tell whether the store has used a sync folder, and so may hold other machines' memories."""
    return files.beside(store.resolve(), "-sync").exists()

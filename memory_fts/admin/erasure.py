"""Removes a memory so that none of its bytes stay behind, and says where some still may."""

from contextlib import closing
from pathlib import Path

import apsw

from ..memories import lookup
from ..model.errors import StorageError
from ..model.records import to_json
from ..model.results import Forgotten
from ..storage import migrations
from ..storage.connections import connect, transaction
from ..storage.database import Database
from ..storage.sqlfiles import sql

_READER_WAIT_SECONDS = 2.0


def erase(database: Database, memory_id: str) -> Forgotten:
    with database.writer() as connection:
        connection.pragma("secure_delete", True)
        try:
            with transaction(connection):
                latest = lookup.successor(connection, lookup.require(connection, memory_id))
                earlier = lookup.select(connection, "earlier_versions", id=memory_id)
                ids = [memory_id, *(memory.id for memory in earlier)]
                connection.execute(sql("memories.delete"), {"ids": to_json(ids)})
                # Until its segments are merged, the index holds both the words and their removal.
                connection.execute(sql("upkeep.optimize"))
                recorded = [Path(path) for (path,) in connection.execute(sql("upkeep.backups"))]
        finally:
            connection.pragma("secure_delete", False)
    warnings = _scrub(database)
    for backup in dict.fromkeys(migrations.node_backups(database.path) + recorded):
        if _holds(backup, ids):
            warnings.append(f"The backup {backup} still holds it; delete that file too.")
    reply: Forgotten = {"id": memory_id, "erased": True, "versions_erased": len(ids)}
    if latest:
        warnings.append(f"Its successor {latest} was kept.")
    if warnings:
        reply["warnings"] = warnings
    return reply


def _scrub(database: Database) -> list[str]:
    """Earlier edits leave copies in the free space of pages, which only VACUUM clears."""
    try:
        with database.writer() as connection:
            connection.execute("VACUUM")
    except StorageError as error:
        return [f"Old copies may remain in free space until `memory-fts doctor --fix`: {error}"]
    if not database.empty_wal(_READER_WAIT_SECONDS):
        return [
            "Another reader has the file open, so old copies remain in the file and its WAL until "
            "that reader ends and this store is next idle or closed."
        ]
    return []


def _holds(backup: Path, ids: list[str]) -> bool:
    if not backup.is_file():
        return False
    try:
        name = backup.as_uri() + "?immutable=1"
        with closing(connect(name, read_only=True)) as connection:
            return bool(connection.execute(sql("memories.any_of"), {"ids": to_json(ids)}).get)
    except apsw.Error:
        return True  # it cannot be ruled out

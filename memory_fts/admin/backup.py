"""Copies of the store."""

from contextlib import closing, suppress
from pathlib import Path

from ..model.errors import InvalidInputError, StorageError
from ..storage import files
from ..storage.connections import connect, writing_to
from ..storage.database import Database
from ..storage.sqlfiles import sql


def make(database: Database, path: Path) -> Path:
    files.refuse_store_itself(path, database.path)
    if path.is_dir() or files.size(path):
        raise InvalidInputError(f"{path} exists; a backup never overwrites, so name a new file.")
    with (
        database.long_read(snapshot=False) as connection,
        writing_to(path),
        files.written_whole(path) as partial,
    ):
        connection.execute(sql("upkeep.copy_into"), {"path": str(partial)})
        with closing(connect(str(partial))) as copy:  # or it could bring a revoked token back
            copy.execute(sql("upkeep.delete_tokens"))
            copy.pragma("secure_delete", True)
            copy.execute(sql("activity.clear_triggers"))  # nothing would expire them in a copy
    # A read-only or locked store is when a backup matters most, so the note is not required.
    with suppress(StorageError), database.write() as connection:
        connection.execute(sql("upkeep.note_backup"), {"path": str(path)})
    return path

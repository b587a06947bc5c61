"""Recognises a file and brings it to the current format, in one transaction."""

import filecmp
import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from ..model.errors import StorageError
from . import files
from .bulk import bulk_loading
from .connections import connect, transaction
from .sqlfiles import SQL_FOLDER, sql

FORMAT = 2
EMPTY = -1
NODE = 0
_APPLICATION_ID = 0x4D465453  # "MFTS"
_BACKUP = ".node-backup"

# 0.1.2 of the Node server added `intent` to these.
_NODE_COLUMNS = frozenset(
    "id content category tags source_type source_id extraction_method confidence source_trust "  # noqa: SIM905
    "created_at updated_at access_count last_accessed useful_count not_useful_count "
    "superseded_by active".split()
)
_NODE_FEEDBACK_COLUMNS = {"id", "memory_id", "useful", "context", "created_at"}


def identify(connection: apsw.Connection, path: Path) -> int:
    """The format of the file, EMPTY or NODE. Only reads, and refuses any other file."""
    if "format" in _columns(connection, "memory_settings"):
        stated = (
            connection.execute(sql("format.stated")).get
            or connection.pragma("user_version")
            or FORMAT
        )
        version = int(max(stated, connection.pragma("user_version")))
        if version > FORMAT:
            raise StorageError(
                f"{path} has the newer format {version}, and this memory-fts reads up to "
                f"{FORMAT}; upgrade memory-fts."
            )
        return version
    if not connection.pragma("user_version") and not connection.pragma("application_id"):
        if not connection.execute(sql("format.object_count")).get:
            return EMPTY
        columns = _columns(connection, "memories")
        feedback_columns = _columns(connection, "feedback_log")
        if columns >= _NODE_COLUMNS and feedback_columns >= _NODE_FEEDBACK_COLUMNS:
            added = columns - _NODE_COLUMNS - {"intent"} | feedback_columns - _NODE_FEEDBACK_COLUMNS
            if added:
                raise StorageError(
                    f"{path} has columns that the Node server did not make and that conversion "
                    f"would lose ({', '.join(sorted(added))}); move them to a table of their own."
                )
            return NODE
    raise StorageError(
        f"{path} is a SQLite file, but not a memory store, so it was left untouched; "
        "name another file."
    )


def _columns(connection: apsw.Connection, table: str) -> set[str]:
    return {name for (name,) in connection.execute(sql("format.columns"), {"table": table})}


def migrate(connection: apsw.Connection, path: Path, *, back_up: bool = True) -> None:
    with transaction(connection):
        found = identify(connection, path)  # another server may have been first
        if found == NODE:
            if back_up:
                _back_up_node_file(path)
            with _node_rows_carried_over(connection):
                run_migrations(connection, after=NODE)
        elif found < FORMAT:
            run_migrations(connection, after=found)


def run_migrations(connection: apsw.Connection, after: int = EMPTY) -> None:
    for script in sorted((SQL_FOLDER / "migrations").glob("*.sql")):
        if int(script.name[:3]) > after:
            connection.execute(script.read_text(encoding="utf-8"))
    connection.pragma("application_id", _APPLICATION_ID)
    connection.pragma("user_version", FORMAT)


def node_backups(path: Path) -> list[Path]:
    return [file for file in path.parent.iterdir() if file.name.startswith(path.name + _BACKUP)]


def _back_up_node_file(path: Path) -> None:
    """Copy the file as it is now, while the caller's write lock keeps it so."""
    names = (files.beside(path, f"{_BACKUP}-{number}") for number in itertools.count(1))
    backup = next(name for name in names if not name.exists())  # an earlier one may differ
    with closing(connect(str(path))) as reader, files.written_whole(backup) as partial:
        reader.execute(sql("upkeep.copy_into"), {"path": str(partial)})
    if any(old != backup and filecmp.cmp(old, backup, False) for old in node_backups(path)):
        backup.unlink()  # a conversion that was interrupted has made the same one


@contextmanager
def _node_rows_carried_over(connection: apsw.Connection) -> Iterator[None]:
    """Rebuild the Node server's tables, whose rowids are not stable enough for an index."""
    users_objects = connection.execute(sql("node.users_objects")).fetchall()
    if "intent" not in _columns(connection, "memories"):
        connection.execute(sql("node.add_intent"))
    connection.pragma("legacy_alter_table", True)  # the user's views keep naming `memories`
    connection.pragma("ignore_check_constraints", True)  # odd rows are kept as they are
    try:
        connection.execute(sql("node.set_aside"))
        yield
        with bulk_loading(connection):
            connection.execute(sql("node.copy_rows"))
        for (definition,) in users_objects:
            connection.execute(str(definition))
    finally:
        connection.pragma("ignore_check_constraints", False)
        connection.pragma("legacy_alter_table", False)

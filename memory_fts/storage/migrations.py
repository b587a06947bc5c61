"""Recognises a file and brings it to the current format. The schema changes all or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from ..core.errors import DamagedError, StorageError
from . import classifier, copies, schema
from .bulk import bulk_loading
from .connections import RECOVER_ADVICE, transaction
from .schema import FORMAT
from .sqlfiles import sql

EMPTY = -1
NODE = 0
_APPLICATION_ID = 0x4D465453  # "MFTS"

# Version 0.1.2 of the Node server has these columns and also `intent`.
_NODE_COLUMNS = frozenset(
    "id content category tags source_type source_id extraction_method confidence source_trust "  # noqa: SIM905
    "created_at updated_at access_count last_accessed useful_count not_useful_count "
    "superseded_by active".split()
)
_NODE_FEEDBACK_COLUMNS = {"id", "memory_id", "useful", "context", "created_at"}


def identify(connection: apsw.Connection, path: Path) -> int:
    """Return the file's format number, EMPTY or NODE, without writing. Raise for any other file."""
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
    if connection.pragma("application_id") == _APPLICATION_ID:
        raise DamagedError(f"{path} has lost its table memory_settings; {RECOVER_ADVICE}.")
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
        # Another process may have migrated the file in the meantime.
        found = identify(connection, path)
        if found == FORMAT:
            return
        if back_up and found != EMPTY:
            copies.keep(path, copies.NODE_BACKUP if found == NODE else copies.FORMAT_BACKUP)
        try:
            if found == NODE:
                with _node_rows_carried_over(connection):
                    schema.run_scripts(connection, after=NODE)
            else:
                _upgrade(connection, found)
        except apsw.SQLError as error:
            raise DamagedError(
                f"{path} cannot be upgraded ({error}), so it was left as it was; "
                "rename or drop what was added to it by hand."
            ) from error
        classifier.classify_some(connection)
        connection.pragma("application_id", _APPLICATION_ID)
        connection.pragma("user_version", FORMAT)
    # Classifying a large store takes minutes. Each batch is committed, so that the work is kept
    # if a client gives up on its server meanwhile.
    while classifier.is_due(connection):
        with transaction(connection):
            classifier.classify_some(connection)


def _upgrade(connection: apsw.Connection, version: int) -> None:
    """Run the migrations. If a missing view or a damaged index fails them, rebuild and retry."""
    try:
        with connection:  # a savepoint
            schema.run_scripts(connection, after=version)
    except (apsw.SQLError, apsw.CorruptError):
        if not connection.in_transaction:
            raise
        schema.rebuild(connection, version)
        schema.run_scripts(connection, after=version)
        schema.rebuild(connection)


@contextmanager
def _node_rows_carried_over(connection: apsw.Connection) -> Iterator[None]:
    """Set the Node server's tables aside, and copy their rows into those that the block creates.

    The old tables cannot be kept, because their rowids are not stable enough for an index.
    """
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

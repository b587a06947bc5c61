"""Recognises a store's file, upgrades it to the current format, and rebuilds its derived tables."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import apsw

from ..core.errors import DamagedError, StorageError
from . import copies, new_rows
from .connections import RECOVER_ADVICE, connect, transaction
from .new_rows import bulk_loading
from .sqlfiles import SQL_FOLDER, sql

FORMAT = 4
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

# A table that is not named here is never dropped. Indexes, views and triggers hold no data.
DERIVED_TABLES = frozenset(
    {
        *("memories_fts", "memories_outgoing"),
        *("memory_standings", "memory_facets", "memory_recalled", "memory_reordering"),
        *("memory_changes", "memory_snapshot", "memory_files"),
        *("memory_links", "memory_unlinked"),
        *("memory_pages", "memory_sync_files", "memory_editing"),
    }
)


class Definition(NamedTuple):
    """A table, index, view or trigger, with the statement that creates it."""

    name: str
    kind: str
    statement: str

    @property
    def is_derived(self) -> bool:
        return self.kind != "table" or self.name in DERIVED_TABLES


def identify(connection: apsw.Connection, path: Path) -> int:
    """Return the store's format number, without writing to the file.

    An empty database gives EMPTY, and a file of the earlier Node.js server gives NODE. Raise for a
    newer format, or for a file that is not a store.
    """
    user_version = connection.pragma("user_version")
    application_id = connection.pragma("application_id")
    if "format" in _columns(connection, "memory_settings"):
        stated = connection.execute(sql("format.stated")).get or user_version or FORMAT
        version = int(max(stated, user_version))
        if version > FORMAT:
            raise StorageError(
                f"{path} has the newer format {version}, and this memory-fts reads up to "
                f"{FORMAT}; upgrade memory-fts."
            )
        return version
    if application_id == _APPLICATION_ID:
        raise DamagedError(f"{path} has lost its table memory_settings; {RECOVER_ADVICE}.")
    if not user_version and not application_id:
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
    """Upgrade the schema in one transaction, and then classify the memories."""
    with transaction(connection):
        # Another process may have migrated the file in the meantime.
        found = identify(connection, path)
        if found == FORMAT:
            return
        if back_up and found != EMPTY:
            copies.keep(path, copies.NODE_BACKUP if found == NODE else copies.FORMAT_BACKUP)
        try:
            if found == NODE:
                _convert_node_file(connection)
            else:
                _upgrade(connection, found)
        except apsw.SQLError as error:
            raise DamagedError(
                f"{path} cannot be upgraded ({error}), so it was left as it was; "
                "rename or drop what was added to it by hand."
            ) from error
        connection.pragma("application_id", _APPLICATION_ID)
        connection.pragma("user_version", FORMAT)
        new_rows.classify_batch(connection)  # A small store is then whole, even if the disk fills.
    # Each batch would mend its own hashes, but rewrite most of their index to do so.
    connection.execute(sql("classifying.rehash_waiting"), {"most": -1})
    new_rows.classify_all(connection)


def _run_scripts(connection: apsw.Connection, after: int, until: int = FORMAT) -> None:
    for script in sorted((SQL_FOLDER / "migrations").glob("*.sql")):
        if after < int(script.name[:3]) <= until:
            connection.execute(script.read_text(encoding="utf-8"))


def _upgrade(connection: apsw.Connection, version: int) -> None:
    """Run the migrations. If a missing view or a damaged index fails them, rebuild and retry."""
    try:
        with connection:  # This opens a savepoint.
            _run_scripts(connection, after=version)
    except (apsw.SQLError, apsw.CorruptError):
        if not connection.in_transaction:
            raise
        rebuild(connection, version)
        _run_scripts(connection, after=version)
        rebuild(connection)


def _convert_node_file(connection: apsw.Connection) -> None:
    """Create our tables, and move the rows of the Node server's tables into them.

    The old tables cannot be kept, because their rowids are not stable enough for an index.
    """
    users_objects = connection.execute(sql("node.users_objects")).fetchall()
    if "intent" not in _columns(connection, "memories"):
        connection.execute(sql("node.add_intent"))
    connection.pragma("legacy_alter_table", True)  # The user's views keep naming `memories`.
    connection.pragma("ignore_check_constraints", True)  # Invalid rows are kept as they are.
    try:
        connection.execute(sql("node.set_aside"))
        _run_scripts(connection, after=NODE)
        with bulk_loading(connection):
            connection.execute(sql("node.copy_rows"))
        for (definition,) in users_objects:
            connection.execute(str(definition))
    finally:
        connection.pragma("ignore_check_constraints", False)
        connection.pragma("legacy_alter_table", False)


def definitions(connection: apsw.Connection) -> dict[str, Definition]:
    """Read the file's tables, indexes, views and triggers, keyed by name."""
    found = (Definition(*map(str, row)) for row in connection.execute(sql("format.schema")))
    return {definition.name: definition for definition in found}


def expected_definitions(version: int = FORMAT) -> list[Definition]:
    """List the tables, indexes, views and triggers that a new store of this format has."""
    with closing(connect(":memory:", create=True)) as fresh:
        _run_scripts(fresh, after=0, until=version)
        return list(definitions(fresh).values())


def rebuild(connection: apsw.Connection, version: int = FORMAT) -> None:
    """Recreate all derived objects and any missing table, inside the caller's transaction.

    For an older format it fills only the full-text index, which is all that a migration needs.
    """
    wanted, present = expected_definitions(version), definitions(connection)
    if "memories" not in present:
        raise DamagedError(f"The table memories is gone; {RECOVER_ADVICE}.")
    for definition in reversed(wanted):
        if definition.is_derived:
            connection.execute(f"DROP {definition.kind} IF EXISTS {definition.name}")
    for definition in wanted:
        is_absent = definition.is_derived or definition.name not in present
        if is_absent and definition.kind != "trigger":
            connection.execute(definition.statement)
    connection.execute(sql("format.reset"), {"format": version})
    if version == FORMAT:
        connection.execute(sql("bulk.index_rows_after"), {"seq": -(2**63)})
        connection.execute(sql("links.start_over"))
    else:
        connection.execute(sql("format.index_text"))
    for definition in wanted:  # Triggers come last, so that filling the tables does not fire them.
        if definition.kind == "trigger":
            connection.execute(definition.statement)

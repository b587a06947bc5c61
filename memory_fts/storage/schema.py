"""Builds the schema of each format, and rebuilds the parts that are derived from the others."""

from contextlib import closing
from typing import NamedTuple

import apsw

from ..core.errors import DamagedError
from .connections import RECOVER_ADVICE, connect
from .sqlfiles import SQL_FOLDER, sql

FORMAT = 4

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
    name: str
    kind: str  # table, index, view or trigger
    statement: str

    @property
    def is_derived(self) -> bool:
        return self.kind != "table" or self.name in DERIVED_TABLES


def run_scripts(connection: apsw.Connection, after: int, until: int = FORMAT) -> None:
    for script in sorted((SQL_FOLDER / "migrations").glob("*.sql")):
        if after < int(script.name[:3]) <= until:
            connection.execute(script.read_text(encoding="utf-8"))


def found(connection: apsw.Connection) -> dict[str, Definition]:
    """Read the definitions that the file has, by name."""
    definitions = (Definition(*map(str, row)) for row in connection.execute(sql("format.schema")))
    return {definition.name: definition for definition in definitions}


def expected(version: int = FORMAT) -> list[Definition]:
    """List the definitions that a new file of this format has."""
    with closing(connect(":memory:", create=True)) as fresh:
        run_scripts(fresh, after=0, until=version)
        return list(found(fresh).values())


def rebuild(connection: apsw.Connection, version: int = FORMAT) -> None:
    """Recreate all derived objects and any missing table, inside the caller's transaction.

    For an older format it fills only the full-text index, which is all that a migration needs.
    """
    wanted, present = expected(version), found(connection)
    if "memories" not in present:
        raise DamagedError(f"The table memories is gone; {RECOVER_ADVICE}.")
    for definition in reversed(wanted):
        if definition.is_derived:
            connection.execute(f"DROP {definition.kind} IF EXISTS {definition.name}")
    for definition in wanted:
        if definition.kind != "trigger" and (
            definition.is_derived or definition.name not in present
        ):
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

"""Opens SQLite files other than our store, and gives each session inside one a path of its own.

OpenCode keeps all sessions in one database. The path `opencode.db/ID` stands for one of them, so
that import, following and `learn` can treat it as they treat another client's transcript file.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw

from ...core.errors import InvalidInputError, StorageError
from ...core.results import Format
from ...storage import copies, migrations
from ...storage.connections import connect, plain_errors
from ...storage.sqlfiles import sql
from ..entries import Found

# A folder's import opens only the databases with this name. Another might be the store itself,
# whose locks this process would lose by closing the file.
OPENCODE_NAME = "opencode*.db"

_HEADER = b"SQLite format 3\0"
_TABLES: dict[Format, set[str]] = {
    "opencode": {"session", "message", "part"},
    "claude-mem": {"sdk_sessions", "observations", "session_summaries"},
}


def read_store(path: Path) -> Iterator[Found]:
    """Read the memories in another database of memory-fts, or of its Node.js predecessor.

    A temporary copy is migrated to the present schema, so the file itself is not changed.
    """
    from ...sync import export  # slow to load, and a session's start imports this module

    with plain_errors(path), closing(connect("", create=True)) as copy:
        try:
            with (
                closing(copies.open_untouched(path.absolute())) as other,
                copy.backup("main", other, "main") as copying,
            ):
                copying.step(-1)
            migrations.migrate(copy, path, back_up=False)
            for record in export.lines(copy):
                yield Found(f"memory {record.get('id', '(erased)')}", dict(record))
        except (apsw.NotADBError, apsw.CorruptError) as error:
            # The usual message advises `doctor` or `recover`, which would act on the wrong file.
            cause = "it is not a SQLite database, or it is damaged"
            raise StorageError(f"Cannot import {path}: {cause}.") from error


@contextmanager
def opened(path: Path) -> Iterator[apsw.Connection]:
    try:
        with closing(copies.open_untouched(file_of(path).absolute())) as connection:
            yield connection
    except apsw.Error as error:
        raise InvalidInputError(f"the database cannot be read ({error}).") from None


def rows(connection: apsw.Connection, query: str, *bindings: str) -> Iterator[dict[str, Any]]:
    """Yield the rows of a statement in other_tools.sql, each by its columns' names."""
    cursor = connection.cursor()
    for row in cursor.execute(sql(f"other_tools.{query}"), bindings):
        yield {name: value for (name, _), value in zip(cursor.get_description(), row, strict=True)}


def tables(connection: apsw.Connection) -> set[str]:
    return {row["name"] for row in rows(connection, "tables")}


def format_of(path: Path) -> Format | None:
    """Detect which program wrote a database. None if the file is no database."""
    with file_of(path).open("rb") as file:
        if file.read(len(_HEADER)) != _HEADER:
            return None
    with suppress(InvalidInputError), opened(path) as connection:
        found = tables(connection)
        return next((name for name, marks in _TABLES.items() if marks <= found), "sqlite")
    return "sqlite"  # `read_store` reports the damage.


def file_of(path: Path) -> Path:
    """Return the file that holds a session, which for most clients is the path itself."""
    return path.parent if path.parent.is_file() else path


def sessions_in(file: Path) -> list[Path]:
    """List a path for each session in an OpenCode database, or just `file` for any other file."""
    with suppress(InvalidInputError, OSError):
        if file.is_file() and format_of(file) == "opencode":
            with opened(file) as connection:
                return [file / str(row["id"]) for row in rows(connection, "opencode_sessions")]
    return [file] if file_of(file).is_file() else []


def changed(path: Path) -> tuple[float, str]:
    """Return the time of a session's last change, and a stamp that differs after each change."""
    if file_of(path) == path:
        status = path.stat()
        return status.st_mtime, f"{status.st_size}:{status.st_mtime_ns}"
    with opened(path) as connection:
        found = connection.execute(sql("other_tools.opencode_changed"), (path.name,)).get
    milliseconds, parts = found or (0, 0)
    return milliseconds / 1000, f"{parts}:{milliseconds}"

"""Runs the user's own SQL."""

from collections.abc import Iterator, Mapping
from typing import Any

import apsw

from ..model.errors import InvalidInputError
from ..storage.database import Database
from . import recall_table
from .recall_table import Recall

_MISTAKES = (apsw.SQLError, apsw.ConstraintError, apsw.BindingsError, apsw.MismatchError)


def run_sql(
    database: Database,
    query: str,
    parameters: Mapping[str, Any] | None,
    write: bool,
    recall: Recall,
) -> Iterator[dict[str, Any]]:
    rows = _rows(database, query, dict(parameters or {}), write, recall)
    return iter(list(rows)) if write else rows  # a write happens even if nobody reads its result


def _rows(
    database: Database, query: str, parameters: dict[str, Any], write: bool, recall: Recall
) -> Iterator[dict[str, Any]]:
    with database.long_read(snapshot=False) as connection:
        recall_table.register(connection, database, recall)
        if not write:
            connection.pragma("query_only", True)
            connection.limit(apsw.SQLITE_LIMIT_ATTACHED, 0)
            connection.authorizer = _keep_query_only
        try:
            cursor = connection.execute(query, parameters)
            for row in cursor:
                yield dict(zip(_distinct(cursor.get_description()), row, strict=True))
        except (apsw.ReadOnlyError, apsw.AuthError):
            if write:
                raise
            raise InvalidInputError("This SQL would write; allow that with --write.") from None
        except KeyError as name:
            raise InvalidInputError(f"The SQL needs a value for the parameter {name}.") from None
        except UnicodeError:
            message = "The SQL or its result is not valid UTF-8; select such a column AS BLOB."
            raise InvalidInputError(message) from None
        except (*_MISTAKES, ValueError) as error:
            raise InvalidInputError(f"SQL error: {error}") from None


def _keep_query_only(action: int, name: str | None, value: str | None, *_: str | None) -> int:
    changes = value is not None and (name or "").lower() in ("query_only", "journal_mode")
    return apsw.SQLITE_DENY if action == apsw.SQLITE_PRAGMA and changes else apsw.SQLITE_OK


def _distinct(description: tuple[tuple[str, str], ...]) -> list[str]:
    """Column names, numbered where they repeat, so that none is lost as a key."""
    names = [name for name, _ in description]
    return [f"{name}:{n}" if name in names[:n] else name for n, name in enumerate(names)]

"""Runs the user's own SQL, in which `recall('text')` is a virtual table of hits, best first."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any

import apsw

from ..core import records
from ..core.errors import InvalidInputError
from ..core.records import Hit
from ..memories import lookup
from ..storage.database import Database
from ..storage.sqlfiles import sql

Recall = Callable[[str], list[Hit]]
Row = tuple[Any, ...]

_COLUMNS = (*records.COLUMNS, "seq", "relevance_score", "match")
_ARGUMENT = len(_COLUMNS)  # SQLite passes a function's argument as a filter on a hidden column
_COST = 1e9  # high, so that a join runs the search once, as its outer loop, and keeps its order
_MISTAKES = (apsw.SQLError, apsw.ConstraintError, apsw.BindingsError, apsw.MismatchError)


def run_sql(
    database: Database,
    query: str,
    parameters: Mapping[str, Any] | None,
    write: bool,
    recall: Recall,
) -> Iterator[dict[str, Any]]:
    """Run the SQL and give its rows as dictionaries. It may write only if `write` is set."""
    rows = _rows(database, query, dict(parameters or {}), write, recall)
    return iter(list(rows)) if write else rows  # A write must happen even if nobody iterates.


def _rows(
    database: Database, query: str, parameters: dict[str, Any], write: bool, recall: Recall
) -> Iterator[dict[str, Any]]:
    with database.long_read(snapshot=False) as connection:
        table: Any = _Table(partial(_search, database, recall))  # It has no methods for writing.
        connection.create_module(
            "recall", table, use_bestindex_object=True, eponymous_only=True, read_only=True
        )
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
    """Return the column names, numbered where they repeat, so that each is a distinct key."""
    names = [name for name, _ in description]
    return [f"{name}:{n}" if name in names[:n] else name for n, name in enumerate(names)]


def _search(database: Database, recall: Recall, text: str) -> list[Row]:
    """Recall memories for a text, and return them as rows of the `recall()` virtual table.

    Each memory is read again from the file, because a hit has Python lists where SQL needs JSON.
    """
    hits, rows = recall(text), []
    with database.read() as connection:
        for hit in hits:
            asked = {"id": hit.id, **lookup.bindings(None)}
            seq = connection.execute(sql("memories.seq_of"), asked).get
            for row in connection.execute(sql("memories.by_id"), asked):
                stored = map(records.decode, row[: len(records.COLUMNS)])
                rows.append((*stored, seq, hit.relevance_score, hit.match, text))
    return rows


class _Table:
    """The virtual table, which also acts as its own module and cursor. apsw names the methods."""

    def __init__(self, search: Callable[[str], list[Row]]) -> None:
        self._search = search
        self._rows: list[Row] = []
        self._position = 0

    def Connect(self, *_: object) -> tuple[str, "_Table"]:
        columns = ", ".join(f'"{name}"' for name in _COLUMNS)
        return f"CREATE TABLE recall({columns}, recall_text HIDDEN)", self

    def BestIndexObject(self, plan: apsw.IndexInfo) -> bool:
        """Refuse a query plan that would search before the argument's value is known."""
        arguments = [
            n
            for n in range(plan.nConstraint)
            if plan.get_aConstraint_iColumn(n) == _ARGUMENT
            and plan.get_aConstraint_op(n) == apsw.SQLITE_INDEX_CONSTRAINT_EQ
        ]
        usable = [n for n in arguments if plan.get_aConstraint_usable(n)]
        if usable:
            plan.set_aConstraintUsage_argvIndex(usable[0], 1)
            plan.set_aConstraintUsage_omit(usable[0], True)
        plan.estimatedCost = _COST if usable else _COST**2
        return bool(usable) or not arguments

    def Open(self) -> "_Table":
        """Make a cursor, which caches its last search, since a join may repeat it for every row."""
        return _Table(lru_cache(1)(self._search))

    def Filter(self, _number: int, _name: str | None, arguments: Row) -> None:
        if not arguments:
            raise InvalidInputError("recall needs the text to search for: recall('deploy').")
        text = records.decode(arguments[0])
        self._rows = [] if text is None else self._search(str(text))
        self._position = 0

    def Eof(self) -> bool:
        return self._position >= len(self._rows)

    def Next(self) -> None:
        self._position += 1

    def Column(self, number: int) -> Any:
        return self._rows[self._position][number]

    def Rowid(self) -> Any:
        return self.Column(_COLUMNS.index("seq"))

    def Close(self) -> None:
        pass

    Disconnect = Close

"""Merges the segments that an import leaves in the full-text index, since a word is looked up in
each. Like FTS5's `optimize`, but in short transactions, so that others can write meanwhile."""

from contextlib import suppress

from ..model.errors import StorageError
from ..storage.database import Database
from ..storage.sqlfiles import sql

_LEAST_SHARE = 0.1  # of all rows; a smaller import is not worth rewriting the index
_PAGES_AT_ONCE = 1_000


def after_import(database: Database, added: int) -> None:
    with suppress(StorageError):  # the rows are stored, and are found without this
        with database.read() as connection:
            if added < _LEAST_SHARE * connection.execute(sql("bulk.last_seq")).get:
                return
        pages = -_PAGES_AT_ONCE
        while _merge(database, pages):
            database.let_others_write()
            pages = _PAGES_AT_ONCE


def _merge(database: Database, pages: int) -> bool:
    """Whether there was work to do, which FTS5 tells by the number of changes."""
    with database.write() as connection:
        before = connection.total_changes()
        connection.execute(sql("bulk.merge"), {"pages": pages})
        return connection.total_changes() - before > 1

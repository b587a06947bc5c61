"""Indexes many new rows in one go, which is twice as fast as row by row."""

from collections.abc import Iterator
from contextlib import contextmanager

import apsw

from .sqlfiles import sql


@contextmanager
def bulk_loading(connection: apsw.Connection) -> Iterator[None]:
    """Drop the indexing triggers for the block, and index its new rows at the end.

    Use it inside a transaction, so that no other connection sees the triggers missing, and only
    to add rows.
    """
    last = connection.execute(sql("bulk.last_seq")).get
    triggers = connection.execute(sql("bulk.triggers")).fetchall()
    for name, _ in triggers:
        connection.execute(f"DROP TRIGGER {name!s}")
    yield
    connection.execute(sql("bulk.index_rows_after"), {"seq": last})
    for _, definition in triggers:
        connection.execute(str(definition))

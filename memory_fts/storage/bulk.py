"""Indexes many new rows in one go, which is twice as fast as row by row."""

from collections.abc import Iterator
from contextlib import contextmanager

import apsw

from .sqlfiles import sql


@contextmanager
def bulk_loading(connection: apsw.Connection) -> Iterator[None]:
    """Index the rows that are added meanwhile in one go. Only inside a transaction."""
    last = connection.execute(sql("bulk.last_seq")).get
    connection.execute(sql("bulk.set_bulk_loading"), {"on": True})
    yield
    connection.execute(sql("bulk.index_rows_after"), {"seq": last})
    connection.execute(sql("bulk.set_bulk_loading"), {"on": False})

"""Classifies each new or edited row, whoever wrote it, and indexes many new rows in one go."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import apsw

from ..core import records
from .connections import transaction
from .sqlfiles import sql

_BATCH = 2_000


def classify_all(connection: apsw.Connection) -> None:
    """Store the origin of each new or edited memory, and whether it is a rule or personal.

    Inside a transaction, the writes become part of it. Otherwise each batch is committed, because
    a large store takes minutes, and the work should survive an interruption.
    """
    while connection.execute(sql("classifying.is_due")).get:
        with nullcontext() if connection.in_transaction else transaction(connection):
            classify_batch(connection)


def classify_batch(connection: apsw.Connection) -> None:
    """Classify one batch of new or edited memories, and bring their hashes up to date."""
    from ..core import classification  # Most processes only read, and need no word lists.

    connection.execute(sql("classifying.rehash_waiting"), {"most": _BATCH})
    for row in connection.execute(sql("classifying.waiting"), {"most": _BATCH}).fetchall():
        values = map(records.decode, row)
        seq, content, category, tags, expires, author, *fields, decided, is_derived = values
        source_type, source_id, method, earlier_origin = fields
        tags = records.read_list(tags)
        source = classification.Source(source_type, source_id, method, tags, earlier_origin)
        inherits = is_derived and connection.execute(sql("classifying.from_outside"), (seq,)).get
        origin = classification.origin_type(source, rests_on_outside=inherits)
        certainty, is_personal = 0.0, False
        if origin != records.TURN:
            text = classification.parse(content, tags)
            certainty = classification.rule_certainty(text, category, source_type, expires)
            is_personal = classification.is_personal(text, category, author)
        is_rule = certainty > 0 and origin != records.OUTSIDE
        if decided is not None:
            is_rule, certainty = decided, records.DECIDED
        connection.execute(sql("classifying.save"), (is_rule, certainty, origin, is_personal, seq))


@contextmanager
def bulk_loading(connection: apsw.Connection) -> Iterator[None]:
    """Drop the indexing triggers for the block, and index its new rows at the end.

    That is twice as fast as indexing row by row. Use it inside a transaction, so that no other
    connection sees the triggers missing, and only to add rows.
    """
    last = connection.execute(sql("bulk.last_seq")).get
    triggers = connection.execute(sql("bulk.triggers")).fetchall()
    for name, _ in triggers:
        connection.execute(f"DROP TRIGGER {name!s}")
    yield
    connection.execute(sql("bulk.index_rows_after"), {"seq": last})
    for _, definition in triggers:
        connection.execute(str(definition))

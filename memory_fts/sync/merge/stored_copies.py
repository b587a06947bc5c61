"""Reads and writes memories together with the history that a merge needs (their `Past`)."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import apsw

from ...core import records
from ...storage.bulk import bulk_loading
from ...storage.sqlfiles import sql
from .exchange import BASE, Copy, Past, Record, Tombstone, canonical, stored_copy


def select(
    connection: apsw.Connection, condition: str, bindings: Mapping[str, Any]
) -> Iterator[Record]:
    """Yield the memories that a `where_` statement of merging.sql selects, as exported."""
    query = f"{sql('merging.select')} {sql(f'merging.where_{condition}')}"
    for row in connection.execute(query, bindings):
        record = records.from_row(row)
        record["feedback"] = []
        if row[-1]:
            _add_past(connection, record)
        yield record


def _add_past(connection: apsw.Connection, record: Record) -> None:
    which = {"id": record["id"]}
    for useful, context, query, time, vote_id in connection.execute(sql("merging.votes"), which):
        vote = {
            "useful": bool(useful),
            "context": records.decode(context),
            "query": records.decode(query),
            "created_at": records.read_time(records.decode(time)),
        }
        record["feedback"].append(vote | {"id": vote_id} if vote_id else vote)
    found = connection.execute(sql("merging.past"), which).get
    edited, changes, rivals, cleared = (json.loads(records.decode(text)) for text in found)
    past = {
        "edited": canonical(edited, record["updated_at"]),
        "count_changes": changes,
        "rivals": rivals,
        "cleared": cleared,
    }
    record |= {key: value for key, value in past.items() if value}


def copies(connection: apsw.Connection, ids: Iterable[str]) -> dict[str, Copy]:
    found = select(connection, "ids", {"ids": records.to_json(list(ids))})
    return {record["id"]: stored_copy(record) for record in found}


def tombstones(
    connection: apsw.Connection, statement: str, bindings: Mapping[str, Any]
) -> list[Tombstone]:
    rows = connection.execute(sql(statement), bindings)
    found = (Tombstone._make(map(records.decode, row)) for row in rows)
    return [
        one._replace(
            by_owner=None if one.by_owner is None else bool(one.by_owner),
            received=bool(one.received),
        )
        for one in found
    ]


def insert(connection: apsw.Connection, new: Sequence[Copy], now: str) -> None:
    connection.execute(sql("transfer.create_staging"))
    width = len(records.COLUMNS) + 1  # the extra field is the hash of the text
    connection.executemany(sql("transfer.stage"), [copy.row[:width] for copy in new])
    with bulk_loading(connection):
        connection.execute(sql("transfer.store_staged"), {"now": now})
    for copy in new:
        if any(copy.past):
            _write_past(connection, copy, Past())


def update(connection: apsw.Connection, old: Copy, new: Copy) -> None:
    """Replace the stored copy `old` with the merged copy `new`, including its history.

    The SQL triggers record the update as a local edit, so the merged edit times are written last.
    """
    before, values = old.row._asdict(), new.row._asdict()
    changed = {"updated_at", *(name for name in records.COLUMNS if values[name] != before[name])}
    assignments = ", ".join(f"{name} = :{name}" for name in sorted(changed))
    connection.execute(sql("merging.update").replace("ASSIGNMENTS", assignments), values)
    connection.execute(sql("merging.clear_past"), {"id": new.id})
    _write_past(connection, new, old.past)


def _write_past(connection: apsw.Connection, copy: Copy, old: Past) -> None:
    past = copy.past
    edits = {BASE: copy.base, **past.edited}
    connection.executemany(sql("merging.add_edit"), [(copy.id, *edit) for edit in edits.items()])
    changes = [(copy.id, key, *pair) for key, pair in past.count_changes.items()]
    connection.executemany(sql("merging.add_count_change"), changes)
    connection.executemany(sql("merging.add_rival"), [(copy.id, *r) for r in past.rivals.items()])
    connection.executemany(
        sql("memories.clear"), [{"id": copy.id, "other": o} for o in past.cleared]
    )
    kept = len(old.votes)
    if list(past.votes[:kept]) != list(old.votes):
        connection.execute(sql("merging.clear_votes"), {"id": copy.id})
        kept = 0
    for vote in past.votes[kept:]:
        connection.execute(sql("merging.add_vote"), vote._asdict() | {"memory_id": copy.id})

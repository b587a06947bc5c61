"""Imports in two passes: check every record, then write them in short transactions.

So a bad file writes nothing, others can write between the transactions, and running an
interrupted import again adds just what is missing.
"""

import marshal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import apsw

from ..memories import writing
from ..model import records
from ..model.errors import InvalidInputError
from ..storage import files
from ..storage.bulk import bulk_loading
from ..storage.connections import plain_errors
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import readers
from .validation import Rules

_BATCH_ROWS = 5_000
_BATCH_BYTES = 2_000_000
_TRANSACTION_SECONDS = 0.7  # longer ones are faster, but keep other writers waiting
_MOST_NAMED = 20

_ID, _CONTENT, _CATEGORY, _PROJECT, _SOURCE_TYPE, _SOURCE_ID, _CREATED_AT, _SUCCESSOR = map(
    records.COLUMNS.index,
    "id content category project source_type source_id created_at superseded_by".split(),  # noqa: SIM905
)
_HASH, _VOTES = -2, -1

Row = tuple[Any, ...]
Progress = Callable[[str, int, int], None]


def run(
    database: Database,
    path: Path,
    rules: Rules,
    dry_run: bool,
    skip_invalid: bool,
    progress: Progress | None,
) -> dict[str, Any]:
    path = path.expanduser()
    files.refuse_store_itself(path, database.path)
    report: dict[str, Any] = {"imported": 0, "duplicates": 0, "invalid": 0, "problems": []}
    progress = progress or (lambda *_: None)
    with plain_errors(path), tempfile.TemporaryFile() as spool:
        total = 0
        for batch in _checked_batches(path, rules, report):
            total += len(batch)
            marshal.dump(marshal.dumps(batch), spool)
            progress("Checking", total, 0)
        if report["invalid"] and not skip_invalid:
            raise InvalidInputError(_refusal(path, report))
        batches = _spooled(spool, lambda done: progress("Storing", done, total))
        report["imported"] = (
            _rehearse(database, batches) if dry_run else _store(database, batches, rules.now)
        )
    report["duplicates"] = total - report["imported"]
    return report | {"ignored_fields": sorted(rules.ignored_fields), "dry_run": dry_run}


def _checked_batches(path: Path, rules: Rules, report: dict[str, Any]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for where, record in readers.read(path):
        try:
            if isinstance(record, InvalidInputError):
                raise record
            row = rules.row(record)
            batch.append(marshal.dumps((*row[:-1], list(map(tuple, row.votes)))))
        except InvalidInputError as error:
            report["invalid"] += 1
            if len(report["problems"]) < _MOST_NAMED:
                report["problems"].append(f"{where}: {error}")
            continue
        size += len(batch[-1])
        if len(batch) == _BATCH_ROWS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _refusal(path: Path, report: dict[str, Any]) -> str:
    unnamed = report["invalid"] - len(report["problems"])
    lines = [*report["problems"], *([f"and {unnamed:,} more"] if unnamed else [])]
    return (
        f"Nothing was imported from {path.name}; mend these records, or use --skip-invalid:\n  "
        + "\n  ".join(lines)
    )


def _spooled(spool: IO[bytes], report_done: Callable[[int], None]) -> Iterator[list[Row]]:
    end, done = spool.tell(), 0
    spool.seek(0)
    while spool.tell() < end:
        batch = marshal.loads(marshal.load(spool))
        yield list(map(marshal.loads, batch))
        done += len(batch)
        report_done(done)


def _store(database: Database, batches: Iterator[list[Row]], now: str) -> int:
    stored = 0
    for first in batches:
        with database.write() as connection:
            deadline = time.monotonic() + _TRANSACTION_SECONDS
            stored += _write(connection, first, now)
            while time.monotonic() < deadline and (batch := next(batches, None)):
                stored += _write(connection, batch, now)
        database.let_others_write()
    return stored


def _write(connection: apsw.Connection, batch: list[Row], now: str) -> int:
    connection.execute(sql("memories.hash_foreign_rows"))
    connection.execute(sql("transfer.create_staging"))
    new, corrections = _sort_out(connection, batch)
    connection.executemany(sql("transfer.stage"), [row[:_VOTES] for row in new])
    with bulk_loading(connection):
        connection.execute(sql("transfer.store_staged"), {"now": now})
    votes = [(row[_ID], *vote) for row in new for vote in row[_VOTES]]
    connection.executemany(sql("transfer.add_vote"), votes)
    connection.executemany(sql("memories.supersede"), (c | {"now": now} for c in corrections))
    return len(new)


def _rehearse(database: Database, batches: Iterator[list[Row]]) -> int:
    """The rows stay staged, where the later batches are compared with them."""
    staged = 0
    with database.long_read(snapshot=False) as connection:
        connection.execute(sql("transfer.create_staging"))
        connection.execute(sql("transfer.index_staging"))
        for batch in batches:
            new, _ = _sort_out(connection, batch)
            with connection:
                connection.executemany(sql("transfer.stage"), [row[:_VOTES] for row in new])
            staged += len(new)
    return staged


def _sort_out(
    connection: apsw.Connection, batch: list[Row]
) -> tuple[list[Row], list[dict[str, Any]]]:
    """The rows that the store lacks, each with an id; and corrections of those that it has."""
    ids = records.to_json([row[_ID] for row in batch if row[_ID]])
    by_id = {
        memory_id: (text_hash, replaced)
        for memory_id, text_hash, replaced in connection.execute(
            sql("transfer.by_id"), {"ids": ids}
        )
    }
    hashes = records.to_json([row[_HASH] for row in batch])
    seen: set[tuple[Any, ...]] = set()
    counts = Counter(row[_HASH] for row in batch)
    for text_hash, *stored in connection.execute(sql("transfer.by_hash"), {"hashes": hashes}):
        counts[text_hash] += 1
        content, category, project, source_id, created_at = map(records.decode, stored)
        text, created_at = records.squeeze(content), records.read_time(created_at)
        seen.update(_identities(text, category, project, source_id, created_at))
    new, corrections = [], []
    for row in batch:
        stored_hash, replaced = by_id.get(row[_ID], (None, None))
        if stored_hash == row[_HASH]:
            if row[_SUCCESSOR] and not replaced:  # or both versions would be current
                corrections.append({"id": row[_ID], "successor": row[_SUCCESSOR]})
            continue
        # An id that is taken by another text, as row numbers are, counts as none.
        own_id = row[_ID] if stored_hash is None else None
        if counts[row[_HASH]] > 1:
            text = records.squeeze(row[_CONTENT])
            known = (text, row[_CATEGORY], row[_PROJECT], row[_SOURCE_ID], row[_CREATED_AT])
            in_conversation = row[_SOURCE_TYPE] == "conversation"
            if not own_id and (*known[:3], known[3] if in_conversation else None, known[4]) in seen:
                continue
            seen.update(_identities(*known))
        if own_id:
            by_id[own_id] = (row[_HASH], row[_SUCCESSOR])
        new.append(row if own_id else (writing.new_id(), *row[1:]))
    return new, corrections


def _identities(
    text: str, category: str, project: str | None, source_id: str | None, created_at: str | None
) -> list[tuple[Any, ...]]:
    """The records without an id that a memory stands for. The same words said in another
    conversation, or at another stated time, are another memory."""
    return [
        (text, category, project, source, time)
        for source in (None, source_id)
        for time in (None, created_at)
    ]

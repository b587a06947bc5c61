"""Writes the store out: lossless JSON Lines, Markdown for reading, or CSV."""

import csv
import re
from collections.abc import Iterator
from typing import TextIO

import apsw

from ..core import records
from ..core.errors import InvalidInputError
from ..core.results import Progress
from ..memories.filters import Filters
from ..storage.sqlfiles import sql
from ..text import spreadsheet
from . import exchange
from .exchange import Record

_PROGRESS_STEP = 1_000
_TOMBSTONES_PER_LINE = 1_000
_EVERYTHING = Filters()
_MARKUP = re.compile(r"[\\`*_\[<&|~\n\r]|^\s*(?:[-+#>=]|\d+[.)]|$)")


def _memories(
    connection: apsw.Connection, filters: Filters, progress: Progress | None
) -> Iterator[Record]:
    """Yield each memory with its votes and edit times, hidden ones too, in the order stored."""
    bindings = filters.bindings(connection, 0)
    total = connection.execute(sql("merging.count"), bindings).get if progress else 0
    for done, record in enumerate(exchange.select_records(connection, "wanted", bindings)):
        if progress and done % _PROGRESS_STEP == 0:
            progress("Exporting", done, total)
        yield record


def lines(
    connection: apsw.Connection, filters: Filters = _EVERYTHING, progress: Progress | None = None
) -> Iterator[Record]:
    """Yield the memories and the tombstones, which are all that another store needs to merge.

    Programs read an export as one memory per line, so tombstones (the records of erased memories)
    are attached to the first memories by id. They get lines of their own only if there are too few
    memories.
    """
    tombstones = []
    # Tombstones have no category or tags, so a filter on those leaves them out.
    if filters._replace(project=None, only_project=False) == _EVERYTHING:
        found = exchange.select_tombstones(
            connection, "merging.tombstones", {"project": filters.project}
        )
        tombstones = [tombstone.record() for tombstone in found]
    starts = range(0, len(tombstones), _TOMBSTONES_PER_LINE)
    chunks = [tombstones[start : start + _TOMBSTONES_PER_LINE] for start in starts]
    bindings = {**filters.bindings(connection, 0), "limit": len(chunks)}
    first_ids = connection.execute(sql("merging.first_ids"), bindings)
    attached = {records.decode(raw_id): chunks.pop(0) for (raw_id,) in first_ids}
    for record in _memories(connection, filters, progress):
        if record["id"] in attached:
            record["erased"] = attached[record["id"]]
        yield record
    for chunk in chunks:
        yield {"erased": chunk}


def write(
    connection: apsw.Connection,
    file: TextIO,
    format: str,
    filters: Filters,
    progress: Progress | None,
) -> int:
    """Write the export to `file`, and return how many memories were written."""
    count = 0
    if format == "jsonl":
        for record in lines(connection, filters, progress):
            file.write(records.to_printable_json(record) + "\n")
            count += "id" in record
    elif format == "csv":
        # Every cell is quoted, so that a spreadsheet that splits at semicolons cannot find the
        # start of a formula in the middle of a cell.
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(records.COLUMNS)
        for record in _memories(connection, filters, progress):
            writer.writerow(_cell(record[name]) for name in records.COLUMNS)
            count += 1
    elif format == "markdown":
        file.write("# Memories\n")
        for record in _memories(connection, filters, progress):
            if record["active"]:  # This format is for people to read.
                file.write(_markdown(record))
                count += 1
    else:
        raise InvalidInputError("format must be one of jsonl, markdown, csv.")
    return count


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else records.to_json(value)
    return spreadsheet.guard(records.printable(text))


def _markdown(record: Record) -> str:
    facts = [record[name] for name in ("id", "project", "source_type", "source_id")]
    details = " ".join(map(_code, filter(None, [*facts, *record["tags"]])))
    title = f"{_code(record['category'])} {_code(record['created_at'][:10])}"
    return f"\n## {title}\n\n{_literal(record['content'])}\n\n{details}\n"


def _fence(text: str, least: int) -> str:
    """Return a run of backticks that is longer than any in the text."""
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    text = records.printable(records.squeeze(text))
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"


def _literal(text: str) -> str:
    """Put text that could be taken for markup in a code block, where it is shown unchanged."""
    text = records.printable(text)
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}" if _MARKUP.search(text) else text

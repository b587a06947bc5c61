"""Writes the store out: lossless JSON Lines, Markdown for reading, or CSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import TextIO

import apsw

from ..core import records
from ..core.errors import InvalidInputError
from ..core.results import Progress
from ..memories.filters import Filters
from ..storage.sqlfiles import sql
from ..text import spreadsheet
from .merge import stored_copies
from .merge.exchange import Record

_PROGRESS_STEP = 1_000
_TOMBSTONES_A_LINE = 1_000
_EVERYTHING = Filters()
_MARKUP = re.compile(r"[\\`*_\[<&|~\n\r]|^\s*(?:[-+#>=]|\d+[.)]|$)")


def memories(
    connection: apsw.Connection, filters: Filters = _EVERYTHING, progress: Progress | None = None
) -> Iterator[Record]:
    """Every memory with its votes and edit times, hidden ones too, in the order of storing."""
    bindings = filters.bindings(connection, 0)
    total = connection.execute(sql("merging.count"), bindings).get if progress else 0
    for done, record in enumerate(stored_copies.select(connection, "wanted", bindings)):
        if progress and done % _PROGRESS_STEP == 0:
            progress("Exporting", done, total)
        yield record


def lines(
    connection: apsw.Connection, filters: Filters = _EVERYTHING, progress: Progress | None = None
) -> Iterator[Record]:
    """The memories and the tombstones: all that another store needs for a merge.

    Programs read an export as one memory a line, so tombstones (the records of erased memories)
    are attached to the first memories by id. They get their own lines only if those are too few.
    """
    erased = []
    if filters._replace(project=None, only_project=False) == _EVERYTHING:  # tombstones have no tags
        found = stored_copies.tombstones(
            connection, "merging.tombstones", {"project": filters.project}
        )
        erased = [
            found[n : n + _TOMBSTONES_A_LINE] for n in range(0, len(found), _TOMBSTONES_A_LINE)
        ]
    bindings = {**filters.bindings(connection, 0), "limit": len(erased)}
    carriers = [
        records.decode(id) for (id,) in connection.execute(sql("merging.first_ids"), bindings)
    ]
    loads = dict(zip(carriers, erased, strict=False))
    for record in memories(connection, filters, progress):
        if load := loads.pop(record["id"], None):
            record["erased"] = [tombstone.record() for tombstone in load]
        yield record
    for load in erased[len(carriers) :]:
        yield {"erased": [tombstone.record() for tombstone in load]}


def write(
    connection: apsw.Connection,
    file: TextIO,
    format: str,
    filters: Filters,
    progress: Progress | None,
) -> int:
    """Returns how many memories were written."""
    if format not in _WRITERS:
        raise InvalidInputError(f"format must be one of {', '.join(_WRITERS)}.")
    found = (lines if format == "jsonl" else memories)(connection, filters, progress)
    return sum(1 for _ in _WRITERS[format](found, file))


def _write_lines(found: Iterable[Record], file: TextIO) -> Iterator[object]:
    for record in found:
        file.write(records.to_printable_json(record) + "\n")
        if "id" in record:
            yield record


def _write_csv(found: Iterable[Record], file: TextIO) -> Iterator[object]:
    # All quoted, so that a spreadsheet that splits at semicolons finds no new start of a cell.
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(records.COLUMNS)
    for record in found:
        yield writer.writerow(_cell(record[name]) for name in records.COLUMNS)


def _cell(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else records.to_json(value)
    return spreadsheet.guard(records.printable(text))


def _write_markdown(found: Iterable[Record], file: TextIO) -> Iterator[object]:
    """The current memories only: this is for reading."""
    file.write("# Memories\n")
    for record in found:
        if record["active"]:
            facts = [record[name] for name in ("id", "project", "source_type", "source_id")]
            details = " ".join(map(_code, filter(None, [*facts, *record["tags"]])))
            title = f"{_code(record['category'])} {_code(record['created_at'][:10])}"
            yield file.write(f"\n## {title}\n\n{_literal(record['content'])}\n\n{details}\n")


def _fence(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    text = records.printable(records.squeeze(text))
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"


def _literal(text: str) -> str:
    """Text that could be taken for markup goes in a code block, where it is shown as it is."""
    text = records.printable(text)
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}" if _MARKUP.search(text) else text


_WRITERS = {"jsonl": _write_lines, "markdown": _write_markdown, "csv": _write_csv}

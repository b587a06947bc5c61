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
_TOMBSTONES_PER_LINE = 1_000
_EVERYTHING = Filters()
_MARKUP = re.compile(r"[\\`*_\[<&|~\n\r]|^\s*(?:[-+#>=]|\d+[.)]|$)")


def memories(
    connection: apsw.Connection, filters: Filters = _EVERYTHING, progress: Progress | None = None
) -> Iterator[Record]:
    """Yield each memory with its votes and edit times, hidden ones too, in the order stored."""
    bindings = filters.bindings(connection, 0)
    total = connection.execute(sql("merging.count"), bindings).get if progress else 0
    for done, record in enumerate(stored_copies.select(connection, "wanted", bindings)):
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
    erased = []
    if filters._replace(project=None, only_project=False) == _EVERYTHING:  # tombstones have no tags
        found = stored_copies.tombstones(
            connection, "merging.tombstones", {"project": filters.project}
        )
        erased = [
            found[n : n + _TOMBSTONES_PER_LINE] for n in range(0, len(found), _TOMBSTONES_PER_LINE)
        ]
    bindings = {**filters.bindings(connection, 0), "limit": len(erased)}
    carrier_ids = [
        records.decode(id) for (id,) in connection.execute(sql("merging.first_ids"), bindings)
    ]
    attached = dict(zip(carrier_ids, erased, strict=False))
    for record in memories(connection, filters, progress):
        if chunk := attached.pop(record["id"], None):
            record["erased"] = [tombstone.record() for tombstone in chunk]
        yield record
    for chunk in erased[len(carrier_ids) :]:
        yield {"erased": [tombstone.record() for tombstone in chunk]}


def write(
    connection: apsw.Connection,
    file: TextIO,
    format: str,
    filters: Filters,
    progress: Progress | None,
) -> int:
    """Write the export to `file`, and return how many memories were written."""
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
    # Every cell is quoted, so that a spreadsheet that splits at semicolons cannot find the start of
    # a formula in the middle of a cell.
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(records.COLUMNS)
    for record in found:
        yield writer.writerow(_cell(record[name]) for name in records.COLUMNS)


def _cell(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else records.to_json(value)
    return spreadsheet.guard(records.printable(text))


def _write_markdown(found: Iterable[Record], file: TextIO) -> Iterator[object]:
    """Write only the active memories, because this format is for people to read."""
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
    """Put text that could be taken for markup in a code block, where it is shown unchanged."""
    text = records.printable(text)
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}" if _MARKUP.search(text) else text


_WRITERS = {"jsonl": _write_lines, "markdown": _write_markdown, "csv": _write_csv}

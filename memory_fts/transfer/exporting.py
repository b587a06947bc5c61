"""Writes the store out: lossless JSON Lines, Markdown for reading, or CSV."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO

import apsw

from ..memories import lookup
from ..model import records
from ..model.errors import InvalidInputError
from ..storage.sqlfiles import sql
from . import spreadsheet

Record = dict[str, Any]

_PROGRESS_STEP = 1_000
_MARKUP = re.compile(r"[\\`*_\[<&|~\n\r]|^\s*(?:[-+#>=]|\d+[.)]|$)")


def memories(
    connection: apsw.Connection, progress: Callable[[str, int, int], None] | None = None
) -> Iterator[Record]:
    """Every memory with its votes, hidden ones too, in the order in which they were stored."""
    total = connection.execute(sql("transfer.count")).get if progress else 0
    for done, row in enumerate(connection.execute(sql("transfer.all"))):
        if progress and done % _PROGRESS_STEP == 0:
            progress("Exporting", done, total)
        record = records.from_row(row)
        record["feedback"] = lookup.votes(connection, record["id"]) if row[-1] else []
        yield record


def write(found: Iterable[Record], file: TextIO, format: str) -> int:
    if format not in _WRITERS:
        raise InvalidInputError(f"format must be one of {', '.join(_WRITERS)}.")
    return sum(1 for _ in _WRITERS[format](found, file))


def _write_lines(found: Iterable[Record], file: TextIO) -> Iterator[object]:
    for record in found:
        yield file.write(records.to_printable_json(record) + "\n")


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

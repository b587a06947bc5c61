"""CSV, as spreadsheets save it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ...core import limits, records
from ...core.errors import InvalidInputError
from ...memories.validation import field_name
from ...text import spreadsheet
from .. import text_files
from ..entries import Entry, Found, Invalid, Record, Skipped, origin
from ..text_files import Source

_HEADER_LINES = 30  # how far down the header may be
_TITLE_LINES = 3
_SAMPLE_ROWS = 10
_DELIMITERS = "\t,;|"  # The tab is first, so that a single column is not split at its commas.
_CONTENT_NAMES = ("content", "memory", "text")
_FENCE = "```"  # surrounds a table that was copied from a chat


class Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    names: list[str]  # the cells as field names
    lines_below: list[str]

    @property
    def is_certain(self) -> bool:
        """Tell whether this line is surely a header, as it names two or more memory fields."""
        return len(set(self.names) & set(records.COLUMNS)) > 1

    @property
    def is_unlike_prose(self) -> bool:
        """Tell whether this line is really a CSV header, and not prose such as "Memory"."""
        if len(self.names) == 1:
            return self.line == 1 and self.cells[0].lower() == "content"
        rows = csv.reader(self.lines_below, delimiter=self.delimiter, skipinitialspace=True)
        widths = {len(row) for row in islice(filter(None, rows), _SAMPLE_ROWS)}
        return self.is_certain or widths == {len(self.names)}


def find_header(source: Source) -> Header | None:
    """Find the first line that names a column of text and has only a title above it."""
    head, size = [], 0
    with source.open() as file:
        for line in islice(text_files.lines(file), _HEADER_LINES):
            size += len(line or "")
            if size > limits.IMPORT_RECORD:
                break
            head.append(line or "")
    found = [header for delimiter in _DELIMITERS for header in _possible_headers(head, delimiter)]
    first = min(found, key=lambda header: (header.line, -len(header.names)), default=None)
    if not first or first.is_certain:
        return first
    # A title such as "Memory" or "Text, 2026" looks like a header too.
    for later in sorted(found, key=lambda header: header.line):
        is_apart = later.line > 1 and not head[later.line - 2].strip(f"{later.delimiter} \n")
        is_next = later.line == first.line + 1 and len(later.names) > len(first.names)
        if later.is_certain and (is_apart or is_next):
            return later
    return first


def _possible_headers(head: list[str], delimiter: str) -> Iterator[Header]:
    above: list[int] = []  # how many cells each earlier line fills
    for number, line in enumerate(head, 1):
        cells = _cells(line, delimiter)
        names = [field_name(cell) if len(cell) < limits.NAME else cell for cell in cells]
        if content := next((name for name in _CONTENT_NAMES if name in names), None):
            names[names.index(content)] = "content"
            header = Header(number, delimiter, cells, names, head[number:])
            if header.is_certain or _is_under_titles(names, above):
                yield header
        above.append(0 if line.startswith(_FENCE) else sum(map(bool, cells)))


def _is_under_titles(names: list[str], above: list[int]) -> bool:
    """Tell whether the lines above a possible header row are only titles, and not data.

    `names` holds the row's cells, and `above` the width of each earlier line. Lines that are
    narrower than the row count as titles.
    """
    if max(above, default=0) < sum(map(bool, names)):
        return True
    is_set_apart = above[-1] == 0 and len(above) - above.count(0) <= _TITLE_LINES
    return names[0] == "content" and (is_set_apart or (len(names) == 1 and len(above) == 1))


def _cells(line: str, delimiter: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.IMPORT_RECORD))
    if line.count(delimiter) > limits.TABLE_COLUMNS:  # a long text, or a header that `read` refuses
        cells = line.split(delimiter, limits.TABLE_COLUMNS)
    else:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip(" \t\"'\n") for cell in cells]


def read(source: Source) -> Iterator[Entry]:
    if not (header := find_header(source)):
        raise InvalidInputError(
            "no `content` column is named in the header, which only a title may precede "
            f"(at most {limits.TABLE_COLUMNS:,} columns are read)."
        )
    where = f"line {header.line}"
    if len(header.names) > limits.TABLE_COLUMNS:
        cause = f"a table may have at most {limits.TABLE_COLUMNS:,} columns."
        raise InvalidInputError(f"{where}: {cause}")
    if repeated := [name for name, count in Counter(header.names).items() if name and count > 1]:
        raise InvalidInputError(f"{where}: the column {repeated[0][:40]} is there twice.")
    with source.open() as file:
        lines = map(_within_limit, text_files.lines(file))
        for line in islice(lines, header.line - 1):
            if line.strip(f"{header.delimiter} \t\n"):
                yield Skipped("lines above the header")
        next(lines)
        yield from _rows(lines, header, {} if "source_id" in header.names else origin(source.name))


def _within_limit(line: str | None) -> str:
    if line is None:
        raise InvalidInputError(text_files.TOO_LONG)
    return line


def _rows(lines: Iterator[str], header: Header, defaults: Record) -> Iterator[Entry]:
    rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    where = f"line {header.line + 1}"
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header.names) :]):
                cause = "the row has more cells than the header; put quotes around the text."
                yield Invalid(where, cause)
            elif cells == [_FENCE]:
                yield Skipped("code fences")
            elif cells == header.cells:
                yield Skipped("repeated headers")
            elif any(cells):
                yield Found(where, defaults | _record(header.names, cells))
            where = f"line {header.line + rows.line_num + 1}"
    except (csv.Error, InvalidInputError) as error:
        raise InvalidInputError(f"{where}: not valid CSV ({error}).") from None


def _record(names: list[str], cells: list[str]) -> Record:
    record: Record = {
        name or "(unnamed column)": spreadsheet.unguard(cell)
        for name, cell in zip(names, cells, strict=False)
        if cell
    }
    for name in record.keys() & {"confidence", "source_trust"}:
        record[name] = record[name].replace(",", ".")
        if percent := re.fullmatch(r"(\d{1,3}(?:\.\d+)?)\s*%", record[name]):
            record[name] = round(float(percent[1]) / 100, 10)
    if not record.get("tags", "[").startswith("["):
        record["tags"] = re.split("[,;|]", record["tags"])
    return record

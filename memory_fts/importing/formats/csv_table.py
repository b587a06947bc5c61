"""CSV, as spreadsheets save it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TextIO

from ...core import limits, records
from ...core.errors import InvalidInputError
from ...memories.validation import field_name
from ...text import spreadsheet
from .. import text_files
from ..entries import Entry, Found, Invalid, Record, Skipped, origin
from ..text_files import Source

_HEADER_LINES = 30
_TITLE_LINES = 3
_DELIMITERS = "\t,;|"  # the tab first, so that a single column is not split at its commas
_CONTENT_NAMES = ("content", "memory", "text")
_FENCE = "```"  # the table was copied from a chat, fence and all


class Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    names: list[str]  # the cells as field names
    is_regular: bool  # the lines under it have as many cells

    @property
    def is_certain(self) -> bool:
        """Tell whether the line names at least two of our fields, as a row of data rarely does."""
        return len(set(self.names) & set(records.COLUMNS)) > 1


def find_header(file: TextIO) -> Header | None:
    """Find the first line that names a column of text and has only a title above it."""
    head = [line or "" for line in _head(file)]
    found = [header for delimiter in _DELIMITERS for header in _headers(head, delimiter)]
    if not found:
        return None
    first = min(found, key=lambda header: (header.line, -len(header.names)))
    if first.is_certain:
        return first
    # A title such as "Memory" or "Text, 2026" looks like a header too.
    for later in sorted(found, key=lambda header: header.line):
        is_apart = later.line > 1 and not head[later.line - 2].strip(f"{later.delimiter} \n")
        is_next = later.line == first.line + 1 and len(later.names) > len(first.names)
        if later.is_certain and (is_apart or is_next):
            return later
    return first


def _head(file: TextIO) -> Iterator[str | None]:
    size = 0
    for line in islice(text_files.lines(file), _HEADER_LINES):
        if (size := size + len(line or "")) > limits.IMPORT_RECORD:
            return
        yield line


def _headers(head: list[str], delimiter: str) -> Iterator[Header]:
    above: list[int] = []  # how many cells each earlier line fills
    for place, line in enumerate(head):
        cells = _cells(line, delimiter)
        names = [field_name(cell) if len(cell) < limits.NAME else cell for cell in cells]
        if content := next((name for name in _CONTENT_NAMES if name in names), None):
            names[names.index(content)] = "content"
            below = csv.reader(head[place + 1 :], delimiter=delimiter, skipinitialspace=True)
            widths = [len(row) for row in islice(filter(None, below), _HEADER_LINES // 3)]
            is_regular = set(widths) == {len(cells)}
            header = Header(place + 1, delimiter, cells, names, is_regular)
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
    with source.open() as file:
        header = _checked(find_header(file))
    with source.open() as file:
        lines = _whole_lines(file)
        for line in islice(lines, header.line - 1):
            if line.strip(f"{header.delimiter} \t\n"):
                yield Skipped("lines above the header")
        next(lines)
        yield from _rows(lines, header, {} if "source_id" in header.names else origin(source.name))


def _checked(header: Header | None) -> Header:
    if not header:
        raise InvalidInputError(
            "no `content` column is named in the header, which only a title may precede "
            f"(at most {limits.TABLE_COLUMNS:,} columns are read)."
        )
    if len(header.names) > limits.TABLE_COLUMNS:
        cause = f"a table may have at most {limits.TABLE_COLUMNS:,} columns."
        raise InvalidInputError(f"line {header.line}: {cause}")
    if repeated := [name for name, count in Counter(header.names).items() if name and count > 1]:
        raise InvalidInputError(
            f"line {header.line}: the column {repeated[0][:40]} is there twice."
        )
    return header


def _rows(lines: Iterator[str], header: Header, shared: Record) -> Iterator[Entry]:
    names = header.names
    rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        where = f"line {header.line + rows.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(rows)]
        except StopIteration:
            return
        except (csv.Error, InvalidInputError) as error:
            raise InvalidInputError(f"{where}: not valid CSV ({error}).") from None
        if any(cells[len(names) :]):
            yield Invalid(
                where, "the row has more cells than the header; put quotes around the text."
            )
        elif cells == [_FENCE]:
            yield Skipped("code fences")
        elif cells == header.cells:
            yield Skipped("repeated headers")
        elif any(cells):
            yield Found(where, shared | _record(names, cells))


def _whole_lines(file: TextIO) -> Iterator[str]:
    for line in text_files.lines(file):
        if line is None:
            raise InvalidInputError(text_files.TOO_LONG)
        yield line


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

"""CSV: reading it as spreadsheets save it, and writing cells that stay text."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

from ..model import limits
from ..model.errors import InvalidInputError
from . import Entry, decoding, other_tools
from .validation import field_name

_HEADER_LINES = 30
_CONTENT_NAMES = ("content", "memory", "text")
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")


def guard(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell. Reading takes it off again."""
    return "'" + cell if _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def find_header(file: TextIO) -> tuple[int, str, list[str]] | None:
    """The line of the header, which may follow a title; its delimiter; and its names."""
    found = []
    for number, line in enumerate(islice(decoding.lines(file), _HEADER_LINES), 1):
        for delimiter in ",;\t|":
            names = [field_name(cell.strip(" \"'\n")) for cell in (line or "").split(delimiter)]
            if content := next((name for name in _CONTENT_NAMES if name in names), None):
                names[names.index(content)] = "content"
                found.append((content != "content", number, -len(names), delimiter, names))
    file.seek(0)
    if not found:
        return None
    _, number, _, delimiter, names = min(found)
    return number, delimiter, names


def read(file: TextIO, source: str) -> Iterator[Entry]:
    if not (header := find_header(file)):
        raise InvalidInputError(f"no `content` column is named in the first {_HEADER_LINES} lines.")
    start, delimiter, names = header
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise InvalidInputError(f"line {start}: the column {min(repeated)[:40]} is there twice.")
    csv.field_size_limit(max(csv.field_size_limit(), limits.IMPORT_RECORD))
    lines = islice(_whole_lines(file), start, None)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    origin = {} if "source_id" in names else other_tools.origin(source)
    while True:
        where = f"line {start + rows.line_num + 1}"
        try:
            cells = next(rows, None)
        except (csv.Error, InvalidInputError) as error:
            raise InvalidInputError(f"{where}: not valid CSV ({error}).") from None
        if cells is None:
            return
        if any(cell.strip() for cell in cells[len(names) :]):
            cause = "the row has more cells than the header; put quotes around the text."
            yield where, InvalidInputError(cause)
        elif cells == ["```"]:
            continue  # the table was copied from a chat, fence and all
        elif any(map(str.strip, cells)) and list(map(field_name, cells)) != names:
            yield where, origin | _record(names, cells)


def _whole_lines(file: TextIO) -> Iterator[str]:
    for line in decoding.lines(file):
        if line is None:
            raise decoding.too_long()
        yield line


def _record(names: list[str], cells: list[str]) -> dict[str, Any]:
    record: dict[str, Any] = {
        name or "(unnamed column)": _unguard(cell.strip())
        for name, cell in zip(names, cells, strict=False)
        if cell.strip()
    }
    for name in record.keys() & {"confidence", "source_trust"}:
        record[name] = record[name].replace(",", ".")
        if percent := re.fullmatch(r"(\d{1,3}(?:\.\d+)?)\s*%", record[name]):
            record[name] = round(float(percent[1]) / 100, 10)
    if not record.get("tags", "[").startswith("["):
        record["tags"] = re.split("[,;|]", record["tags"])
    return record

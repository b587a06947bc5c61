"""Tells what kind of input a path is, and reads it."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TextIO

from ..model.errors import InvalidInputError
from ..storage import files, migrations
from ..storage.connections import connect, plain_errors
from . import Entry, decoding, exporting, read_json, spreadsheet

Reader = Callable[[TextIO, str], Iterator[Entry]]

_NOTES = (".md", ".markdown", ".mdc")
_SQLITE_HEADER = b"SQLite format 3\0"


def read(path: Path) -> Iterator[Entry]:
    if path.is_dir():
        yield from _read_folder(path)
        return
    with path.open("rb") as file:
        is_database = file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    yield from _read_database(path) if is_database else _read_text(path)


def _read_folder(folder: Path) -> Iterator[Entry]:
    notes = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in _NOTES and path.is_file()
        if not {".git", ".venv", "node_modules"} & set(path.relative_to(folder).parts)
    ]
    if not notes:
        raise InvalidInputError(f"{folder} holds no Markdown files; name a file to import instead.")
    for path in notes:
        for where, record in _read_text(path):
            yield f"{path.relative_to(folder)}, {where}", record


def _read_text(path: Path) -> Iterator[Entry]:
    source = str(path.absolute()).encode(errors="replace").decode()
    with decoding.open_text(path) as file:
        try:
            yield from _choose_reader(file, path.suffix.lower())(file, source)
        except InvalidInputError as error:
            raise InvalidInputError(f"{path.name}: {error}") from None


def _choose_reader(file: TextIO, suffix: str) -> Reader:
    written = (line for line in decoding.lines(file) if line is None or line.strip())
    first, second, *_ = [*islice(written, 2), "", ""]
    file.seek(0)
    start = file.read(4096).lstrip()[:1]
    file.seek(0)
    if suffix in _NOTES:
        return _read_markdown
    if start == "{":
        return read_json.read_lines if _is_lines(first, second, suffix) else read_json.read_document
    if start == "[" and suffix not in (".csv", ".tsv"):
        return (
            read_json.read_lines
            if (second or "").startswith("{") and _parses(first)
            else read_json.read_document
        )
    if not start or suffix in (".jsonl", ".ndjson") or (second or "").startswith('{"'):
        return read_json.read_lines
    if suffix in (".csv", ".tsv") or spreadsheet.find_header(file):
        return spreadsheet.read
    if suffix == ".json":
        return read_json.read_document
    if suffix == ".txt" or start in "#-*":
        return _read_markdown
    raise InvalidInputError(
        "the format is not recognised; use JSON, JSON Lines, CSV with a `content` column, "
        "Markdown or a memory database."
    )


def _parses(line: str | None) -> object:
    try:
        return json.loads(line or "")
    except (ValueError, RecursionError):
        return None


def _is_lines(first: str | None, second: str | None, suffix: str) -> bool:
    """Other tools name JSON Lines `.json` and write documents on one line, so look at the text."""
    if isinstance(record := _parses(first), dict):
        return "name" in record or not record.keys() & set(read_json.RECORD_LISTS)
    if first and first.strip() == "{":
        return False
    return suffix in (".jsonl", ".ndjson") or isinstance(_parses(second), dict)


def _read_markdown(file: TextIO, source: str) -> Iterator[Entry]:
    from . import read_markdown

    return read_markdown.read(file, source)


def _read_database(path: Path) -> Iterator[Entry]:
    """Through a private copy, so that the other file is neither converted nor kept locked."""
    # Without a WAL the file is whole, and a reader need leave nothing beside it.
    options = "" if files.beside(path, "-wal").exists() else "?immutable=1"
    with plain_errors(path), closing(connect("", create=True)) as copy:
        with (
            closing(connect(path.absolute().as_uri() + options, read_only=True)) as other,
            copy.backup("main", other, "main") as copying,
        ):
            copying.step(-1)
        migrations.migrate(copy, path, back_up=False)
        for record in exporting.memories(copy):
            yield f"memory {record['id']}", record

"""Tells a file's format from its ending and its first record."""

import json
from contextlib import suppress
from itertools import islice

from ...model.errors import InvalidInputError
from ...model.imports import Format
from .. import decoding
from ..decoding import Source
from ..entries import NOTE_ENDINGS, Record
from ..json_stream import Stream
from . import chat_exports, chatgpt, claude_ai, claude_code, codex, gemini, table
from .json_document import RECORD_KEYS, RECORD_LISTS

_TABLE_ENDINGS = (".csv", ".tsv")
_LINE_ENDINGS = (".jsonl", ".ndjson")
_SQLITE_HEADER = b"SQLite format 3\0"
_EXPORT_MARKS: dict[str, Format] = {chatgpt.MARK: "chatgpt", claude_ai.MARK: "claude-ai"}
_START = 4_096


def of_bytes(source: Source) -> Format | None:
    """The formats that are not text."""
    with source.path.open("rb") as file:
        if file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
            return "sqlite"
    if not chat_exports.is_zip(source):
        return None
    streams = (found for found in chat_exports.streams(source) if isinstance(found, Stream))
    return _of_first_object(next(streams)) or "chatgpt"


def of_text(source: Source) -> Format:
    ending = source.path.suffix.lower()
    if ending in NOTE_ENDINGS:
        return "markdown"
    with source.open(errors="replace") as file:
        written = (line for line in decoding.lines(file) if line is None or line.strip())
        first, second, *_ = [*islice(written, 2), "", ""]
        file.seek(0)
        start = (first or file.read(_START)).lstrip().lstrip("\ufeff")[:1]
    if start == "{" or (start == "[" and ending not in _TABLE_ENDINGS):
        return _of_json(source, first, second, start)
    if not start or ending in _LINE_ENDINGS or (second or "").startswith('{"'):
        return "jsonl"
    may_be_note = ending == ".txt" or start in "#-*"
    if ending in _TABLE_ENDINGS or _is_table(source, may_be_note):
        return "csv"
    if ending == ".json":
        return "json"
    if may_be_note:
        return "markdown"
    raise InvalidInputError(
        "the format is not recognised; give --format, or use JSON, JSON Lines, CSV with a "
        "`content` column, Markdown, a transcript or a memory database."
    )


def _is_table(source: Source, may_be_note: bool) -> bool:
    """A note does not become one by a line that happens to say "Memory"."""
    with source.open() as file:
        header = table.find_header(file)
    if not header or header.is_certain or not may_be_note:
        return bool(header)
    if len(header.names) > 1:
        return header.is_regular
    return header.line == 1 and [cell.lower() for cell in header.cells] == ["content"]


def _of_json(source: Source, first: str | None, second: str | None, start: str) -> Format:
    """Other tools name JSON Lines `.json` and write documents on one line, so look at the text."""
    record = _parse(first)
    if isinstance(record, dict):
        if transcript := _of_transcript(record):
            return transcript
        if record.keys() & RECORD_KEYS or not record.keys() & {*RECORD_LISTS, *_EXPORT_MARKS}:
            return "jsonl"
    elif start == "{" and (first or "").strip() != "{":  # the first line may just be a bad one
        following = _parse(second)
        if isinstance(following, dict):
            return _of_transcript(following) or "jsonl"
        if source.path.suffix.lower() in _LINE_ENDINGS:
            return "jsonl"
    elif record is not None and (second or "").startswith("{"):
        return "jsonl"
    with source.open(errors="replace") as file:
        return _of_first_object(Stream(file)) or "json"


def _of_transcript(record: Record) -> Format | None:
    if codex.recognises(record):
        return "codex"
    if gemini.recognises(record):
        return "gemini"
    return "claude-code" if claude_code.recognises(record) else None


def _of_first_object(stream: Stream) -> Format | None:
    """By its keys alone: the values may be too large to hold. The reader names any bad syntax."""
    with suppress(InvalidInputError):
        if next(chat_exports.conversations(stream), False) is False or not stream.at_object:
            return None
        seen: Record = {}
        for key in islice(stream.keys(), _START):
            seen[key] = None
            if key in _EXPORT_MARKS:
                return _EXPORT_MARKS[key]
            if gemini.recognises(seen):
                return "gemini"
            if key in RECORD_KEYS or key in RECORD_LISTS:
                break
            stream.skip()
    return None


def _parse(line: str | None) -> object:
    try:
        return json.loads(line or "")
    except (ValueError, RecursionError):
        return None

"""Chooses the reader for a file: by its ending, and among JSON formats by its first record."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...core.errors import InvalidInputError
from ...core.results import Format
from .. import text_files
from ..entries import NOTE_ENDINGS, Found, Record
from ..json_stream import Stream
from ..text_files import Source
from . import (
    chat_exports,
    chatgpt,
    claude_ai,
    csv_table,
    gemini,
    json_lines,
    other_databases,
    transcripts,
)
from .json_document import RECORD_KEYS, RECORD_LISTS

_BY_ENDING: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    **dict.fromkeys(NOTE_ENDINGS, "markdown"),
}
_EXPORT_MARKS: dict[str, Format] = {chatgpt.MARK: "chatgpt", claude_ai.MARK: "claude-ai"}
_MOST_KEYS = 4_096


def of_bytes(source: Source) -> Format | None:
    """Detect a binary format: a database or a ZIP. None for any other file."""
    if database := other_databases.format_of(source.path):
        return database
    if not chat_exports.is_zip(source):
        return None
    streams = (found for found in chat_exports.streams(source) if isinstance(found, Stream))
    return _of_first_object(next(streams)) or "chatgpt"


def client_of(source: Source) -> Format | None:
    """Name the client whose transcript this is. None for any other file."""
    if not other_databases.file_of(source.path).is_file():
        return None
    format = other_databases.format_of(source.path) or of_text(source)
    return format if format in transcripts.READERS else None


def of_text(source: Source) -> Format:
    ending = Path(source.path.name.lower().removesuffix(".zst")).suffix
    format = _BY_ENDING.get(ending) or _without_ending(source)
    if format not in ("json", "jsonl"):
        return format
    with source.open(errors="replace") as file:
        if format == "json":
            return _of_first_object(Stream(file)) or "json"
        entries = islice(json_lines.objects(file), 2)  # the first line may be a broken one
        first = next((entry.record for entry in entries if isinstance(entry, Found)), {})
        return transcripts.client_of(first) or "jsonl"


def _without_ending(source: Source) -> Format:
    """Detect the format from the content, for stdin, `.txt` and other unknown endings."""
    with source.open(errors="replace") as file:
        written = filter(None, ((line or "{").strip() for line in text_files.lines(file)))
        first, second = next(written, ""), next(written, "")
    if not first or (first.startswith("{") and first != "{" and second.startswith("{")):
        return "jsonl"
    if first.startswith(("{", "[")):
        return "json"
    may_be_note = source.path.suffix.lower() == ".txt" or first[0] in "#-*"
    if _is_table(source, may_be_note):
        return "csv"
    if may_be_note:
        return "markdown"
    raise InvalidInputError(
        "the format is not recognised; give --format, or use JSON, JSON Lines, CSV with a "
        "`content` column, Markdown, a transcript or a memory database."
    )


def _is_table(source: Source, may_be_note: bool) -> bool:
    """Tell whether the file is CSV. A possible notes file needs a clearer header to count.

    The reason is that a notes file may have a line that just says "Memory".
    """
    with source.open() as file:
        header = csv_table.find_header(file)
    if not header or header.is_certain or not may_be_note:
        return bool(header)
    if len(header.names) > 1:
        return header.is_regular
    return header.line == 1 and [cell.lower() for cell in header.cells] == ["content"]


def _of_first_object(stream: Stream) -> Format | None:
    """Detect the format from the first object's keys alone, since values may be huge.

    Bad syntax is left for the reader to report.
    """
    with suppress(InvalidInputError):
        if next(chat_exports.conversations(stream), False) is False or not stream.at_object:
            return None
        seen: Record = {}
        for key in islice(stream.keys(), _MOST_KEYS):
            seen[key] = None
            if key in _EXPORT_MARKS:
                return _EXPORT_MARKS[key]
            if gemini.recognises(seen):
                return "gemini"
            if key in RECORD_KEYS or key in RECORD_LISTS:
                break
            stream.skip()
    return None

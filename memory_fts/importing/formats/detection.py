"""Detects a file's format: by its ending, and among JSON formats by its first record."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...core.errors import InvalidInputError
from ...core.results import Format
from .. import json_files, text_files
from ..entries import NOTE_ENDINGS, Found, Record
from ..json_files import Stream
from ..text_files import Source
from . import chat_exports, csv_table, json_records, other_databases
from .claude_code import ClaudeCode
from .codex import Codex
from .copilot import Copilot
from .gemini import Gemini
from .opencode import OpenCode
from .pi import Pi
from .transcripts import Transcript

# Claude Code comes last, since its `recognises` is the least strict.
TRANSCRIPTS: dict[Format, type[Transcript]] = {
    reader.client: reader for reader in (Codex, Gemini, Copilot, OpenCode, Pi, ClaudeCode)
}
_BY_ENDING: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    **dict.fromkeys(NOTE_ENDINGS, "markdown"),
}
_MOST_KEYS = 4_096


def client_of(source: Source) -> Format | None:
    """Name the client whose transcript this is. None for any other file."""
    if not other_databases.file_of(source.path).is_file():
        return None
    format = other_databases.format_of(source.path) or of_text(source)
    return format if format in TRANSCRIPTS else None


def of_bytes(source: Source) -> Format | None:
    """Detect a binary format: a database or a ZIP. None for any other file."""
    if database := other_databases.format_of(source.path):
        return database
    if not chat_exports.is_zip(source):
        return None
    streams = (found for found in chat_exports.streams(source) if isinstance(found, Stream))
    return _of_first_object(next(streams)) or "chatgpt"


def of_text(source: Source) -> Format:
    ending = Path(source.path.name.lower().removesuffix(".zst")).suffix
    format = _BY_ENDING.get(ending) or _of_first_lines(source)
    if format not in ("json", "jsonl"):
        return format
    with source.open(errors="replace") as file:
        if format == "json":
            return _of_first_object(Stream(file)) or "json"
        entries = islice(json_files.objects(file), 2)  # The first line may be a broken one.
        first = next((entry.record for entry in entries if isinstance(entry, Found)), {})
    return next((name for name, client in TRANSCRIPTS.items() if client.recognises(first)), "jsonl")


def _of_first_lines(source: Source) -> Format:
    """Detect the format from the content, for stdin, `.txt` and other unknown endings."""
    with source.open(errors="replace") as file:
        written = filter(None, ((line or "{").strip() for line in text_files.lines(file)))
        first, second = next(written, ""), next(written, "")
    if not first or (first.startswith("{") and first != "{" and second.startswith("{")):
        return "jsonl"
    if first.startswith(("{", "[")):
        return "json"
    header = csv_table.find_header(source)
    if source.path.suffix.lower() == ".txt" or first[0] in "#-*":
        return "csv" if header and header.is_unlike_prose else "markdown"
    if header:
        return "csv"
    raise InvalidInputError(
        "the format is not recognised; give --format, or use JSON, JSON Lines, CSV with a "
        "`content` column, Markdown, a transcript or a memory database."
    )


def _of_first_object(stream: Stream) -> Format | None:
    """Detect a conversation from the first object's keys alone, since values may be huge."""
    with suppress(InvalidInputError):  # The format's reader reports bad syntax.
        if not (next(chat_exports.conversations(stream), None) and stream.at_object):
            return None
        seen: Record = {}
        for key in islice(stream.members(), _MOST_KEYS):
            seen[key] = None
            if key in chat_exports.SERVICE_BY_KEY:
                return chat_exports.SERVICE_BY_KEY[key]
            if Gemini.recognises(seen):
                return "gemini"
            if key in json_records.RECORD_KEYS or key in json_records.RECORD_LISTS:
                break
    return None

"""Reads JSON Lines and JSON documents, one record at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from ..model import limits
from ..model.errors import InvalidInputError
from . import Entry, decoding, other_tools

# The keys under which other tools' documents list their records.
RECORD_LISTS = ("results", "memories", "observations", "entities", "relations")
_BLOCK = 1 << 16
_TOO_DEEP = f"JSON may be nested at most {limits.IMPORT_NESTING} deep."
_NOT_SPACE = re.compile(r"\S")


def read_lines(file: TextIO, source: str) -> Iterator[Entry]:
    for number, line in enumerate(decoding.lines(file), 1):
        where = f"line {number}"
        if line is None:
            yield where, decoding.too_long()
        elif line := line.strip().lstrip("\ufeff"):  # joined files have a mark in the middle
            try:
                value = json.loads(line)
            except (ValueError, RecursionError) as error:
                yield where, _explain(error)
            else:
                yield from _entries(where, value, line, source)


def _explain(error: Exception) -> InvalidInputError:
    if isinstance(error, RecursionError):
        return InvalidInputError(_TOO_DEEP)
    cause = error.msg if isinstance(error, json.JSONDecodeError) else "a number is too long"
    return InvalidInputError(f"not valid JSON ({cause}).")


def _entries(where: str, value: Any, text: str, source: str) -> Iterator[Entry]:
    if not isinstance(value, dict):
        yield where, InvalidInputError("a record must be a JSON object.")
    elif text.count("[") + text.count("{") > limits.IMPORT_NESTING and _is_too_deep(value):
        yield where, InvalidInputError(_TOO_DEEP)
    else:
        try:
            for record in other_tools.convert(value, source):
                yield where, record
        except InvalidInputError as error:
            yield where, error


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(limits.IMPORT_NESTING):
        inner = (v for item in level for v in (item.values() if isinstance(item, dict) else item))  # type: ignore[attr-defined]
        level = [item for item in inner if isinstance(item, dict | list)]
    return bool(level)


def read_document(file: TextIO, source: str) -> Iterator[Entry]:
    """An array of records, or an object that lists them. Broken syntax ends the reading."""
    stream = _Stream(file)
    try:
        while start := stream.peek():
            if start not in "{[":
                raise InvalidInputError("not valid JSON (there is text outside the brackets).")
            yield from (_read_object if start == "{" else _read_array)(stream, source)
    except InvalidInputError as error:
        raise InvalidInputError(f"line {stream.line}: {error}") from None


def _read_array(stream: "_Stream", source: str) -> Iterator[Entry]:
    for number, _ in enumerate(stream.members("[", "]"), 1):
        where = f"line {stream.line} (record {number})"
        yield from _entries(where, *stream.value(), source)


def _read_object(stream: "_Stream", source: str) -> Iterator[Entry]:
    where = f"line {stream.line}"
    rest: dict[str, Any] = {}
    is_record = True
    for _ in stream.members("{", "}"):
        key = str(stream.value()[0])
        stream.expect(":")
        if key in RECORD_LISTS and "name" not in rest:
            is_record = False
            # engram's relations join its observations by id, and hold no text of their own.
            if stream.peek() == "[" and not (key == "relations" and "version" in rest):
                yield from _read_array(stream, source)
                continue
        if not is_record and stream.peek() == "[":
            for _ in stream.members("[", "]"):
                stream.value()
        else:
            rest[key] = stream.value()[0]
    if is_record:
        yield from _entries(where, rest, "[" * (limits.IMPORT_NESTING + 1), source)


class _Stream:
    """JSON values from a file that may be larger than memory."""

    def __init__(self, file: TextIO) -> None:
        self.line = 1
        self._file = file
        self._text = ""
        self._place = 0
        self._decoder = json.JSONDecoder()

    def _read_more(self) -> bool:
        rest = self._text[self._place :]
        more = self._file.read(max(_BLOCK, len(rest)))
        self._text, self._place = rest + more, 0
        return bool(more)

    def _advance(self, place: int) -> None:
        self.line += self._text.count("\n", self._place, place)
        self._place = place

    def peek(self) -> str:
        """The next character that is not a space; nothing at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._place)):
            self._advance(len(self._text))
            if not self._read_more():
                return ""
        self._advance(found.start())
        return found[0]

    def expect(self, character: str) -> None:
        if self.peek() != character:
            raise InvalidInputError(f"not valid JSON (expected '{character}').")
        self._place += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of an array or object, for the caller to read it."""
        self.expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.expect(",")
        self._place += 1

    def value(self) -> tuple[Any, str]:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._place)
            except json.JSONDecodeError as error:
                if len(self._text) - self._place > limits.IMPORT_RECORD:
                    unfinished = (
                        error.msg.startswith("Unterminated") or error.pos > len(self._text) - 8
                    )
                    raise (decoding.too_long() if unfinished else _explain(error)) from None
                lines_in = self._text.count("\n", self._place, error.pos)
                if not self._read_more():
                    self.line += lines_in
                    raise _explain(error) from None
            except (ValueError, RecursionError) as error:
                raise _explain(error) from None
            else:
                text = self._text[self._place : end]
                if len(text) > limits.IMPORT_RECORD:
                    raise decoding.too_long()
                # A number at the end of what was read so far may go on.
                if len(self._text) - end > 2 or not self._read_more():
                    self._advance(self._place + len(text))
                    return value, text

"""Parses JSON documents and JSON Lines, either of which may be larger than memory."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, TextIO

import ijson

from ..core import limits
from ..core.errors import InvalidInputError
from . import text_files
from .entries import Found, Invalid, Record, Skipped

NOT_AN_OBJECT = "a record must be a JSON object."
OUTSIDE_BRACKETS = "not valid JSON (there is text outside the brackets)."
_TOO_DEEP = f"JSON may be nested at most {limits.IMPORT_NESTING} deep."
_SURROGATE = re.compile(rb"\xed[\xa0-\xbf]")  # what ijson makes of an escape such as \udc00
_DECODER = json.JSONDecoder()
_DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


class Stream:
    """A cursor in a JSON document. A value that the caller neither reads nor enters is skipped."""

    def __init__(self, file: TextIO) -> None:
        self.where = "line 1"
        self._file = file
        self._next_line = 1
        self._held = 0  # characters read for the current value, which must fit in memory
        self._events = self._parse()
        self._event = ""
        self._scalar: Any = None

    @property
    def at_object(self) -> bool:
        return self._event == "start_map"

    @property
    def at_array(self) -> bool:
        return self._event == "start_array"

    def items(self) -> Iterator[int]:
        """Move the cursor to each item of the current array, and yield its number, from 1.

        On a stream that has not been read yet, the items are the top-level JSON documents.
        """
        for number, (event, scalar) in enumerate(self._events, 1):
            self._event, self._scalar, self._held = event, scalar, 0
            if event in ("end_array", "end_map"):
                return
            yield number
            for _ in self._rest_of_value():
                self._held = 0

    def members(self) -> Iterator[str]:
        """Move to each value of the object, and yield its key."""
        for _ in self.items():
            key = self._scalar
            self._event, self._scalar = next(self._events)
            yield key

    def value(self) -> Any:
        """Read the whole value at the cursor."""
        if not (self.at_object or self.at_array):
            return _plain(self._scalar)
        builder = ijson.ObjectBuilder()
        builder.event(self._event, None)
        for event, scalar in self._rest_of_value():
            builder.event(event, _plain(scalar))
        return builder.value

    def error(self, cause: str) -> InvalidInputError:
        return InvalidInputError(f"{self.where}: {cause}")

    def read(self, size: int) -> bytes:
        """Feed ijson one line at a time, so that errors can name their line."""
        if self._held > limits.IMPORT_RECORD + size:
            raise self.error(text_files.TOO_LONG)
        if text := self._file.readline(size):
            self._held += len(text)
            self.where = f"line {self._next_line}"
            self._next_line += text.endswith("\n")
        return text.encode()

    def _rest_of_value(self) -> Iterator[tuple[str, Any]]:
        """Yield the parser's events up to the end of the array or object that begins here."""
        depth = _DEPTH_CHANGE.get(self._event, 0)
        self._event = ""
        while depth > 0:
            event, scalar = next(self._events)
            depth += _DEPTH_CHANGE.get(event, 0)
            if depth > limits.IMPORT_NESTING:
                raise self.error(_TOO_DEEP)
            yield event, scalar

    def _parse(self) -> Iterator[tuple[str, Any]]:
        try:
            yield from ijson.basic_parse(self, multiple_values=True)
        except InvalidInputError:
            raise
        except UnicodeDecodeError as error:
            if not _SURROGATE.match(error.object, error.start):
                raise  # The file's encoding is wrong, which `Source.open` explains.
            raise self.error("not valid JSON (a \\u escape is half of a character).") from None
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            # The parser's further lines quote the input, which may hold a credential.
            cause = str(error).removeprefix("b'").replace("\\n", "\n").partition("\n")[0]
            raise self.error(f"not valid JSON ({cause[:100].rstrip('.')}).") from None


def _plain(scalar: object) -> object:
    return float(scalar) if isinstance(scalar, Decimal) else scalar


def objects(file: TextIO, *, live: bool = False) -> Iterator[Found | Invalid | Skipped]:
    """Yield the records of a JSON Lines file, and an entry for each line that cannot be read.

    A `live` file is a client's log. Its last line may be half written, a line past the limit is an
    image or a tool's output, and the line break between two records may be missing.
    """
    for number, line in enumerate(text_files.lines(file), 1):
        where = f"line {number}"
        if line is None and live:
            yield Skipped("lines that are too long")
        elif line is None:
            yield Invalid(where, text_files.TOO_LONG)
        elif text := line.strip().lstrip("\ufeff"):  # Concatenated files have a BOM in the middle.
            try:
                yield from (Found(where, record) for record in _parse_line(text, live))
            except InvalidInputError as error:
                is_torn = live and not line.endswith("\n")
                yield Skipped("unfinished last lines") if is_torn else Invalid(where, str(error))


def _parse_line(text: str, may_hold_several: bool) -> list[Record]:
    try:
        values = list(_consecutive_values(text)) if may_hold_several else [json.loads(text)]
    except json.JSONDecodeError as error:
        raise InvalidInputError(f"not valid JSON ({error.msg}).") from None
    except ValueError:
        raise InvalidInputError("not valid JSON (a number is too long).") from None
    except RecursionError:
        raise InvalidInputError(_TOO_DEEP) from None
    if not all(isinstance(value, dict) for value in values):
        raise InvalidInputError(NOT_AN_OBJECT)
    if text.count("[") + text.count("{") > limits.IMPORT_NESTING and any(map(_is_too_deep, values)):
        raise InvalidInputError(_TOO_DEEP)
    return values


def _consecutive_values(text: str) -> Iterator[Any]:
    end = 0
    while end < len(text):
        value, end = _DECODER.raw_decode(text, end)
        yield value


def _is_too_deep(value: object) -> bool:
    level: list[Any] = [value]
    for _ in range(limits.IMPORT_NESTING):
        inner = (v for item in level for v in (item.values() if isinstance(item, dict) else item))
        level = [item for item in inner if isinstance(item, dict | list)]
    return bool(level)

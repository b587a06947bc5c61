"""Walks a JSON document that may be larger than memory. ijson does the parsing."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, TextIO

import ijson

from ..core import limits
from ..core.errors import InvalidInputError
from .text_files import TOO_LONG

TOO_DEEP = f"JSON may be nested at most {limits.IMPORT_NESTING} deep."
OUTSIDE = "not valid JSON (there is text outside the brackets)."
_SURROGATE = re.compile(rb"\xed[\xa0-\xbf]")  # what ijson makes of an escape such as \udc00
_DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


class Stream:
    """A cursor at the start of a JSON value, which the caller reads, skips or steps into."""

    def __init__(self, file: TextIO) -> None:
        self.line = 1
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
        """Advance to each item of the array, and yield its number.

        On a new stream, advance to each top-level document instead.
        """
        for number, (event, scalar) in enumerate(self._events, 1):
            if event == "end_array":
                return
            self._event, self._scalar, self._held = event, scalar, 0
            yield number

    def keys(self) -> Iterator[str]:
        """Advance to each value of the object, and yield its key."""
        for event, key in self._events:
            if event == "end_map":
                return
            self._event, self._scalar = next(self._events)
            self._held = 0
            yield key

    def skip(self) -> None:
        for _ in self._events_of_value():
            self._held = 0

    def value(self) -> Any:
        builder = ijson.ObjectBuilder()
        for event, scalar in self._events_of_value():
            builder.event(event, float(scalar) if type(scalar) is Decimal else scalar)
        return builder.value

    def error(self, cause: str) -> InvalidInputError:
        return InvalidInputError(f"line {self.line}: {cause}")

    def read(self, size: int) -> bytes:
        """Feed ijson one line at a time, so that errors can name their line."""
        if self._held > limits.IMPORT_RECORD + size:
            raise self.error(TOO_LONG)
        if text := self._file.readline(size):
            self._held += len(text)
            self.line = self._next_line
            self._next_line += text.endswith("\n")
        return text.encode()

    def _events_of_value(self) -> Iterator[tuple[str, Any]]:
        yield self._event, self._scalar
        depth = _DEPTH_CHANGE.get(self._event, 0)
        while depth:
            event, scalar = next(self._events)
            depth += _DEPTH_CHANGE.get(event, 0)
            if depth > limits.IMPORT_NESTING:
                raise self.error(TOO_DEEP)
            yield event, scalar

    def _parse(self) -> Iterator[tuple[str, Any]]:
        try:
            yield from ijson.basic_parse(self, multiple_values=True)
        except InvalidInputError:
            raise
        except UnicodeDecodeError as error:
            if not _SURROGATE.match(error.object, error.start):
                raise  # the file's encoding is wrong, which `Source.open` explains
            raise self.error("not valid JSON (a \\u escape is half of a character).") from None
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            # The parser's further lines quote the input, which may hold a credential.
            cause = str(error).removeprefix("b'").replace("\\n", "\n").partition("\n")[0]
            raise self.error(f"not valid JSON ({cause[:100].rstrip('.')}).") from None

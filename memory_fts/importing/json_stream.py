"""Walks a JSON document that may be larger than memory. ijson does the parsing."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import Any, TextIO

import ijson

from ..model import limits
from ..model.errors import InvalidInputError
from .decoding import TOO_LONG

TOO_DEEP = f"JSON may be nested at most {limits.IMPORT_NESTING} deep."
OUTSIDE = "not valid JSON (there is text outside the brackets)."
_BLOCK = 1 << 16
_BY_LINE = 200_000  # characters; beyond, only the lines where objects start are told apart
_DEEPEST_WRAPPER = 3  # a record's own nesting is counted from inside `{"results": [`
# Hand edits leave a last comma and Python writes NaN. The first group passes over strings.
_LAX = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])|NaN|-?Infinity')
_STRICT = {",": "", "NaN": "9e999", "Infinity": "1e999", "-Infinity": "-1e999"}
_NAN = Decimal(_STRICT["NaN"])
_LAST_COMMA = re.compile(r",\s*+[\]}]")


class Stream:
    """Stands at the start of a value, which the caller reads, skips or steps into."""

    def __init__(self, file: TextIO) -> None:
        self.line = 1
        self._read = 0  # characters
        self._events = chain.from_iterable(self._parse(file))
        self._event = ""
        self._scalar: Any = None

    @property
    def at_object(self) -> bool:
        return self._event == "start_map"

    @property
    def at_array(self) -> bool:
        return self._event == "start_array"

    def items(self) -> Iterator[int]:
        """Stops at each item of the array, with its number. At first: at each whole document."""
        for number, (event, scalar) in enumerate(self._events, 1):
            if event == "end_array":
                return
            self._event, self._scalar = event, scalar
            yield number

    def keys(self) -> Iterator[str]:
        """Stops at each value of the object, with its key."""
        for event, key in self._events:
            if event == "end_map":
                return
            self._event, self._scalar = next(self._events)
            yield key

    def skip(self) -> None:
        depth = int(self.at_object or self.at_array)
        while depth:
            event, _ = next(self._events)
            depth += event.startswith("start_") - event.startswith("end_")
            if depth > limits.IMPORT_NESTING + _DEEPEST_WRAPPER:
                raise self.error(TOO_DEEP)

    def value(self) -> Any:
        return self._build(self._event, self._scalar, 1, self._read + limits.IMPORT_RECORD + _BLOCK)

    def error(self, cause: str) -> InvalidInputError:
        return InvalidInputError(f"line {self.line}: {cause}")

    def _build(self, event: str, scalar: Any, depth: int, end: int) -> Any:
        if self._read > end:
            raise self.error(TOO_LONG)
        if event not in ("start_map", "start_array"):
            if type(scalar) is Decimal:
                return math.nan if scalar == _NAN else float(scalar)
            return scalar
        if depth > limits.IMPORT_NESTING:
            raise self.error(TOO_DEEP)
        events = self._events
        if event == "start_array":
            items = []
            for event, scalar in events:
                if event == "end_array":
                    break
                items.append(self._build(event, scalar, depth + 1, end))
            return items
        members = {}
        for event, key in events:
            if event == "end_map":
                break
            event, scalar = next(events)
            if event == "string" and self._read <= end:  # most are, and a call is slow
                members[key] = scalar
            else:
                members[key] = self._build(event, scalar, depth + 1, end)
        return members

    def _parse(self, file: TextIO) -> Iterator[list[tuple[str, Any]]]:
        """The events of each piece. Pieces are small, since the parser does not say where it is."""
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        last_event = 0
        for block in _blocks(file):
            # Each piece starts on the line of its first event.
            cut = "\n" if self._read < _BY_LINE else "{"
            first, *others = block.split(cut)
            for piece in filter(None, (first, *(cut + other for other in others))):
                self._read += len(piece)
                if self._read - last_event > limits.IMPORT_RECORD + _BLOCK:
                    raise self.error(TOO_LONG)  # the parser would hold all of an endless string
                self.line += piece[0] == "\n"
                try:
                    parser.send(piece.encode())
                except (ijson.JSONError, ValueError) as error:
                    yield events
                    raise self._syntax_error(error) from None
                if events:
                    yield events
                    events.clear()
                    last_event = self._read
                self.line += piece.count("\n", 1)
        try:
            parser.close()
        except (ijson.JSONError, ValueError) as error:
            raise self._syntax_error(error) from None
        yield events

    def _syntax_error(self, error: Exception) -> InvalidInputError:
        if not self._event:
            return self.error(OUTSIDE)
        if isinstance(error, UnicodeError):
            return self.error("not valid JSON (a \\u escape is half of a character).")
        # The parser's further lines quote the input, which may hold a credential.
        cause = str(error).removeprefix("b'").replace("\\n", "\n").partition("\n")[0]
        return self.error(f"not valid JSON ({cause[:100].rstrip('.')}).")


def _blocks(file: TextIO) -> Iterator[str]:
    """The text as strict JSON, in blocks. A line past the limit is passed on as it is."""
    held = ""
    outside_string = True
    while text := file.read(_BLOCK):
        text = held + text + file.readline(limits.IMPORT_RECORD)
        is_whole = text.endswith("\n") or len(text) < limits.IMPORT_RECORD
        held = ""
        if outside_string:
            if "NaN" in text or "Infinity" in text or _LAST_COMMA.search(text):
                text = _LAX.sub(lambda lax: lax[1] or _STRICT[lax[0]], text)
            if is_whole and text.endswith(",\n"):  # the bracket may be in the next block
                text, held = text[:-2], ",\n"
        outside_string = is_whole
        for start in range(0, len(text), 2 * _BLOCK):
            yield text[start : start + 2 * _BLOCK]
    yield held

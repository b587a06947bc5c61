"""JSON Lines, with one record on each line."""

import json
from collections.abc import Iterator
from typing import Any, TextIO

from ...core import limits
from .. import text_files
from ..entries import Entry, Found, Invalid, Skipped
from ..json_stream import TOO_DEEP
from ..text_files import Source
from . import other_tools

NOT_AN_OBJECT = "a record must be a JSON object."


def read(source: Source) -> Iterator[Entry]:
    with source.open() as file:
        for entry in objects(file):
            if isinstance(entry, Found):
                yield from other_tools.convert(entry, source.name)
            else:
                yield entry


def objects(file: TextIO, *, live: bool = False) -> Iterator[Found | Invalid | Skipped]:
    """Yield an entry for each line that is not blank.

    A `live` file is a client's log: its last line may be half written, and a line past the limit
    is an image or a tool's output.
    """
    for number, line in enumerate(text_files.lines(file), 1):
        where = f"line {number}"
        if line is None:
            yield (
                Skipped("lines that are too long") if live else Invalid(where, text_files.TOO_LONG)
            )
        elif text := line.strip().lstrip("\ufeff"):  # concatenated files have a BOM in the middle
            entry = _parse(where, text)
            is_torn = live and isinstance(entry, Invalid) and not line.endswith("\n")
            yield Skipped("unfinished last lines") if is_torn else entry


def _parse(where: str, text: str) -> Found | Invalid:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        return Invalid(where, f"not valid JSON ({error.msg}).")
    except ValueError:
        return Invalid(where, "not valid JSON (a number is too long).")
    except RecursionError:
        return Invalid(where, TOO_DEEP)
    if not isinstance(value, dict):
        return Invalid(where, NOT_AN_OBJECT)
    if text.count("[") + text.count("{") > limits.IMPORT_NESTING and _is_too_deep(value):
        return Invalid(where, TOO_DEEP)
    return Found(where, value)


def _is_too_deep(value: object) -> bool:
    level: list[Any] = [value]
    for _ in range(limits.IMPORT_NESTING):
        inner = (v for item in level for v in (item.values() if isinstance(item, dict) else item))
        level = [item for item in inner if isinstance(item, dict | list)]
    return bool(level)

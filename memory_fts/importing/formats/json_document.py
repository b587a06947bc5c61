"""JSON: an array of records, an object that lists them, or one record."""

from collections.abc import Iterator

from ...core import fields
from ..entries import Entry, Found, Invalid, Record, Skipped
from ..json_stream import OUTSIDE, Stream
from ..text_files import Source
from . import other_tools
from .json_lines import NOT_AN_OBJECT

# The keys under which other tools' documents list their records.
RECORD_LISTS = frozenset(("results", "memories", "observations", "entities", "relations"))
# An object with one of these keys is a record itself, whatever it lists.
RECORD_KEYS = frozenset(("content", "memory", "entityType"))
_MOST_KEYS = 1_000


def read(source: Source) -> Iterator[Entry]:
    """Yield each record's entries. Bad syntax ends the reading, as the rest cannot be trusted."""
    with source.open() as file:
        stream = Stream(file)
        for _ in stream.items():
            if stream.at_array:
                yield from _array(stream, source)
            elif stream.at_object:
                yield from _object(stream, source)
            else:
                raise stream.error(OUTSIDE)


def _array(stream: Stream, source: Source, key: str = "") -> Iterator[Entry]:
    for number in stream.items():
        where = f"line {stream.line} (record {number})"
        if not stream.at_object:
            stream.skip()
            yield Invalid(where, NOT_AN_OBJECT)
        else:
            yield from other_tools.convert(Found(where, stream.value()), source.name, key)


def _object(stream: Stream, source: Source, *, is_inner: bool = False) -> Iterator[Entry]:
    where = f"line {stream.line}"
    rest: Record = {}
    lists_records = False
    for key in stream.keys():  # noqa: SIM118 (not a dict)
        may_list = not rest.keys() & RECORD_KEYS
        is_engram = key == "sessions" and ("version" in rest or lists_records)
        if may_list and stream.at_array and (key in RECORD_LISTS or is_engram):
            if key == "observations" and "name" in rest:  # an entity without its type
                rest[key] = stream.value()
                continue
            lists_records = True
            yield from _array(stream, source, key)
        elif may_list and stream.at_object and key in RECORD_LISTS and not is_inner:
            lists_records = True
            yield from _object(stream, source, is_inner=True)
        elif may_list and lists_records and stream.at_array:
            for _ in stream.items():
                stream.skip()
                yield _unread(key)
        else:
            rest[key] = stream.value()
            if len(rest) > _MOST_KEYS:
                raise stream.error(f"a record may have at most {_MOST_KEYS:,} fields.")
    is_empty_list = any(rest[key] is None for key in rest.keys() & RECORD_LISTS)
    if rest.keys() & RECORD_KEYS or not (lists_records or is_empty_list):
        yield from other_tools.convert(Found(where, rest), source.name)
    else:
        for key, value in rest.items():
            if isinstance(value, list):
                yield from (_unread(key) for _ in value)


def _unread(key: str) -> Skipped:
    return Skipped(f"entries of the list {fields.echo(key)}")

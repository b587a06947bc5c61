"""What the exports of ChatGPT and Claude.ai share: arrays of conversations, often in a ZIP."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...core import fields
from ...core.errors import InvalidInputError
from ..entries import Entry, Invalid, Skipped
from ..json_stream import OUTSIDE, Stream
from ..text_files import Source
from .json_lines import NOT_AN_OBJECT

ZIP_HEADER = b"PK\3\4"
_MEMBER = re.compile(r"(?:.*/)?conversations(?:[-_ ]?\d+)?\.json")
_ENCRYPTED = 1


def is_zip(source: Source) -> bool:
    with source.path.open("rb") as file:
        return file.read(len(ZIP_HEADER)) == ZIP_HEADER


def streams(source: Source) -> Iterator[Stream | Skipped]:
    """Yield a stream for each file of conversations. A ZIP is read without being unpacked."""
    if not is_zip(source):
        with source.open() as file:
            yield Stream(file)
        return
    with _plain_errors(), zipfile.ZipFile(source.path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if not any(_MEMBER.fullmatch(member.filename) for member in members):
            raise InvalidInputError(
                "the ZIP holds no conversations.json; unpack it, or save a spreadsheet as CSV."
            )
        for member in sorted(members, key=lambda member: member.filename):
            if not _MEMBER.fullmatch(member.filename):
                yield Skipped("other files of the ZIP")
                continue
            if member.flag_bits & _ENCRYPTED:
                raise InvalidInputError(f"{fields.echo(member.filename)} is encrypted; unpack it.")
            with io.TextIOWrapper(archive.open(member), "utf-8-sig", "replace") as file:
                yield Stream(file)


def read(source: Source, conversation: Callable[[Stream], Iterator[Entry]]) -> Iterator[Entry]:
    """Read an export, calling `conversation` with the stream at the start of each conversation."""
    for stream in streams(source):
        if isinstance(stream, Skipped):
            yield stream
            continue
        with _plain_errors():
            for _ in conversations(stream):
                if stream.at_object:
                    yield from conversation(stream)
                else:
                    stream.skip()
                    yield Invalid(f"line {stream.line}", NOT_AN_OBJECT)


def conversations(stream: Stream) -> Iterator[object]:
    """Advance the stream to each item of an array, or to a single conversation."""
    for _ in stream.items():
        if not (stream.at_array or stream.at_object):
            raise stream.error(OUTSIDE)
        yield from stream.items() if stream.at_array else [None]


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InvalidInputError(f"the ZIP cannot be read ({error}); download it again.") from None

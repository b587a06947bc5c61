"""Opens a text file however it was saved."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from ..model import limits
from ..model.errors import InvalidInputError

_BLOCK = 1 << 20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# Western text has accents one or two at a time. A longer run is another code page, and a UTF-8
# sequence is a file that mixes the two; the rest are not characters in cp1252.
_NOT_CP1252 = (
    rb"[\x80-\xff]{4}|[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\xbf]{2}|[\x00\x81\x8d\x8f\x90\x9d]"
)


def open_text(path: Path) -> TextIO:
    return path.open(encoding=_encoding(path))


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(_BLOCK), b"")


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(4096)
    encoding = next((name for mark, name in _MARKS if head.startswith(mark)), None)
    if encoding is None and head.count(0) > len(head) // 8:
        encoding = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    line = _first_bad_line(path, encoding or "utf-8")
    if line is None:
        return encoding or "utf-8"
    if encoding is None and not any(re.search(_NOT_CP1252, block) for block in _blocks(path)):
        return "cp1252"
    raise InvalidInputError(
        f"{path.name}, line {line}: the text is not in UTF-8, UTF-16 or Windows-1252 throughout; "
        "save the file as UTF-8."
    )


def _first_bad_line(path: Path, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for block in _blocks(path):
            line += decoder.decode(block).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].count(b"\n")
    return None


def too_long() -> InvalidInputError:
    return InvalidInputError(f"a record may have at most {limits.IMPORT_RECORD:,} characters.")


def lines(file: TextIO) -> Iterator[str | None]:
    """Each line, or None for one past the limit, which is never held whole."""
    while line := file.readline(limits.IMPORT_RECORD + 1):
        if len(line) <= limits.IMPORT_RECORD or line.endswith("\n"):
            yield line
            continue
        yield None
        while (rest := file.readline(_BLOCK)) and not rest.endswith("\n"):
            pass

"""Opens a text file however it was saved, and reads lines of a bounded length."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from ..model import fields, limits
from ..model.errors import InvalidInputError

UTF8 = "utf-8"
TOO_LONG = f"a record may have at most {limits.IMPORT_RECORD:,} characters."
_ADVICE = "name its encoding with --encoding, or save the file as UTF-8."
_BLOCK = 1 << 16
# charset-normalizer's scale: a line of Western text stays under this; other scripts pass it.
_MOST_CHAOS = 0.8


class Source(NamedTuple):
    """A file to read."""

    path: Path
    name: str  # for `source_id`: its absolute path, or `stdin`
    encoding: str
    is_pipe: bool = False
    date_order: str | None = None

    @contextmanager
    def open(self, errors: str = "strict") -> Iterator[TextIO]:
        with self.path.open(encoding=self.encoding, errors=errors) as file:
            try:
                if file.read(1) != "\ufeff":
                    file.seek(0)
                yield file
            except UnicodeError:
                cause = f"line {self._first_bad_line()}: the text is not {self.encoding}"
                raise InvalidInputError(f"{cause}; {_ADVICE}") from None

    def _first_bad_line(self) -> int:
        number = 1
        try:
            with self.path.open(encoding=self.encoding, errors="replace") as file:
                for number, line in enumerate(lines(file), 1):
                    if line and "\ufffd" in line:
                        return number
        except UnicodeError:  # UTF-16 without its byte-order mark
            pass
        return number


def check_name(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError, TypeError):
        raise InvalidInputError(
            f"encoding must be a name such as utf-8 or cp1250, not {fields.echo(encoding)}."
        ) from None


def encoding_of(path: Path) -> str:
    """UTF-8, or else what charset-normalizer makes of the file."""
    sample = _sample_unless_utf8(path)
    if sample is None:
        return UTF8
    import charset_normalizer  # slow to load, and few files need it

    # Given every encoding to choose from, it takes short Turkish for Chinese. Almost any bytes
    # pass for UTF-16, so without a byte-order mark that needs the zeros that it has in Latin text.
    candidates = ["utf_32", "utf_16", "cp1252"] + ["utf_16_le", "utf_16_be"] * (b"\0" in sample)
    best = charset_normalizer.from_bytes(
        sample, cp_isolation=candidates, threshold=_MOST_CHAOS, preemptive_behaviour=False
    ).best()
    if best is None:
        raise InvalidInputError(f"the text is not in UTF-8, UTF-16 or Windows-1252; {_ADVICE}")
    return best.encoding.replace("_", "-")


def _sample_unless_utf8(path: Path) -> bytes | None:
    """The bytes around the first line that is not ASCII, which may be far into the file."""
    with path.open("rb") as file:
        head = file.read(_BLOCK)
        if head.count(0) > len(head) // 8:
            while len(head) > _BLOCK // 2 and not head[-2:].isascii():
                head = head[:-4]  # so that it does not end inside a character
            return head
        file.seek(0)
        pieces = iter(lambda: file.readline(limits.IMPORT_RECORD), b"")
        line = next((piece for piece in pieces if not piece.isascii()), b"")
        try:
            line.decode()
        except UnicodeDecodeError as error:
            if error.start < limits.IMPORT_RECORD - 4:  # or it was only cut there
                file.seek(max(file.tell() - len(line) + error.start - _BLOCK // 2, 0))
                return file.read(_BLOCK)
    return None


def lines(file: TextIO) -> Iterator[str | None]:
    """Each line, or None for one past the limit, which is never held whole."""
    while line := file.readline(limits.IMPORT_RECORD + 1):
        if len(line) <= limits.IMPORT_RECORD or line.endswith("\n"):
            yield line
            continue
        yield None
        while (rest := file.readline(_BLOCK)) and not rest.endswith("\n"):
            pass

"""Opens a text file however it was saved, and reads lines of a bounded length."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO, cast

from ..core import fields, limits
from ..core.errors import InvalidInputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

UTF8 = "utf-8"
PIPE = "stdin"
TOO_LONG = f"a record may have at most {limits.IMPORT_RECORD:,} characters."
_ADVICE = "name its encoding with --encoding, or save the file as UTF-8."
_ZSTD_HEADER = b"\x28\xb5\x2f\xfd"
_BLOCK = 1 << 16


class Source(NamedTuple):
    """A file to read."""

    path: Path
    name: str = ""  # for `source_id`: its absolute path, or `stdin`
    encoding: str = UTF8
    date_order: str | None = None
    shared: dict[Path, Any] | None = None  # a cache that lasts for all the files of one import
    is_followed: bool = False  # if so, credentials are redacted, since nobody chose to store them

    @property
    def is_pipe(self) -> bool:
        return self.name == PIPE

    @contextmanager
    def open(self, errors: str = "strict") -> Iterator[TextIO]:
        with _bytes(self.path) as raw, io.TextIOWrapper(raw, self.encoding, errors) as file:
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
            with _bytes(self.path) as raw, io.TextIOWrapper(raw, self.encoding, "replace") as file:
                for number, line in enumerate(lines(file), 1):
                    if line and "\ufffd" in line:
                        return number
        except UnicodeError:  # UTF-16 without its byte-order mark
            pass
        return number


@contextmanager
def _bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file's bytes, and decompress them if they are zstd, as Codex's old sessions are."""
    with path.open("rb") as file:
        if not file.peek().startswith(_ZSTD_HEADER):
            yield file
            return
        try:
            with zstd.open(file) as unpacked:
                yield cast(IO[bytes], unpacked)
        except (zstd.ZstdError, EOFError):
            raise InvalidInputError("it is compressed with zstd, and damaged.") from None


def check_name(encoding: str) -> None:
    """Raise unless Python knows a text encoding of this name."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError, TypeError):
        raise InvalidInputError(
            f"encoding must be a name such as utf-8 or cp1250, not {fields.echo(encoding)}."
        ) from None


def encoding_of(path: Path) -> str:
    """Detect a file's encoding, judging by its first lines that are not plain ASCII."""
    with _bytes(path) as file:
        blocks = iter(lambda: file.read(_BLOCK) + file.readline(_BLOCK), b"")
        # UTF-16 has zero bytes even where it has no accent.
        sample = next((block for block in blocks if not block.isascii() or 0 in block), b"")
    if 0 not in sample:
        lines = sample.splitlines(keepends=True)
        non_ascii = [line for line in lines if not line.isascii()]
        # A stray byte later in a UTF-8 file is reported by its line, and must not garble the rest.
        if not non_ascii or "\ufffd" not in codecs.utf_8_decode(non_ascii[0], "replace")[0]:
            return UTF8
        sample = b"".join(lines[:2] + non_ascii)  # More lines of English would outvote these.
    import chardet  # slow to load, and few files need it

    return codecs.lookup(chardet.detect(sample, prefer_superset=True)["encoding"] or UTF8).name


def lines(file: TextIO) -> Iterator[str | None]:
    """Yield each line, or None for a line past the limit, which is never held in memory whole."""
    while line := file.readline(limits.IMPORT_RECORD + 1):
        if len(line) <= limits.IMPORT_RECORD or line.endswith("\n"):
            yield line
            continue
        yield None
        while (rest := file.readline(_BLOCK)) and not rest.endswith("\n"):
            pass

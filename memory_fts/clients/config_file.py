"""Edits a client's configuration file, and leaves the rest of its text unchanged."""

import itertools
import re
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ..core.errors import InvalidInputError
from ..storage import files
from . import jsonc
from .jsonc import Key

_BYTE_ORDER_MARK = "\ufeff"


class Backups:
    """Copies of a client's files, made before each change.

    They can hold API keys and the client's folder may be a git repository, so they are kept beside
    the store.
    """

    def __init__(self, store: Path, client: str) -> None:
        self._folder = store.parent / "before-memory-fts"
        self._client = client

    def _name(self, path: Path, number: int) -> Path:
        return self._folder / f"{self._client}-{path.name.lstrip('.')}-{number}"

    def of(self, path: Path) -> list[Path]:
        """List the backups of a file, the oldest first."""
        names = (self._name(path, number) for number in itertools.count(1))
        return list(itertools.takewhile(Path.exists, names))

    def keep(self, path: Path, content: bytes) -> Path:
        """Save a backup unless an identical one exists, and return its path."""
        earlier = self.of(path)
        for backup in earlier:
            if backup.read_bytes() == content:
                return backup
        backup = self._name(path, len(earlier) + 1)
        with files.written_whole(backup) as partial:
            (self._folder / ".gitignore").write_text("*\n")  # The store may be in a repository too.
            partial.write_bytes(content)
        return backup


class File:
    """A file's bytes as they were read, and as `save` will write them. None means no file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.original = self.content = self._read()

    def _read(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    @property
    def changed(self) -> bool:
        return self.content != self.original

    def refusal(self, why: str) -> InvalidInputError:
        """Return the error that says why this file cannot be edited."""
        return InvalidInputError(f"Cannot use {self.path}: {why}. No file was changed.")

    def save(self, backups: Backups | None) -> Path | None:
        """Write or delete the file, and return the backup of its old content if one was made."""
        if self._read() != self.original:
            raise InvalidInputError(f"{self.path} was just changed by another program; try again.")
        backup = None
        if backups and self.original is not None:
            backup = backups.keep(self.path, self.original)
        if self.content is None:
            self.path.unlink(missing_ok=True)
            return backup
        target = self.path.resolve()  # A symbolic link into the user's dotfiles must remain a link.
        with files.written_whole(target) as partial:
            partial.write_bytes(self.content)
            if target.exists():
                partial.chmod(stat.S_IMODE(target.stat().st_mode))
        return backup


class Document(File):
    """A file of JSON with comments, or of TOML, whose values are edited in place."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._is_toml = path.suffix == ".toml"
        try:
            text = (self.original or b"").decode()
            self._mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
            text = text.removeprefix(_BYTE_ORDER_MARK)
            self._text = text if text.strip() or self._is_toml else "{}\n"
            self.values = self._parse(self._text)
        except UnicodeDecodeError:
            raise self.refusal("it is not in UTF-8") from None
        except (ValueError, TOMLKitError, RecursionError) as error:
            raise self.refusal(f"it is not valid {path.suffix[1:].upper()} ({error})") from None
        if not isinstance(self.values, dict):
            raise self.refusal("it does not hold a JSON object")

    def _parse(self, text: str) -> Any:
        return tomlkit.parse(text).unwrap() if self._is_toml else jsonc.loads(text or "{}")

    def _set_text(self, text: str) -> None:
        self._text, self.values = text, self._parse(text)
        self.content = (self._mark + text).encode()

    def table(self, *path: str) -> dict[str, Any]:
        """Return the object at a path of keys, or an empty one if there is none."""
        found: dict[str, Any] = self.values
        for key in path:
            if not isinstance(found := found.get(key, {}), dict):
                raise self.refusal(f"its {'.'.join(path)} is not a table of names")
        return found

    def items(self, table: str, key: str) -> list[Any]:
        """Return the list under a key of a top-level table, or an empty one if there is none."""
        if not isinstance(found := self.table(table).get(key, []), list):
            raise self.refusal(f"its {table}.{key} is not a list")
        return found

    def put(self, path: Sequence[Key], value: object) -> None:
        """Set the value at a path of keys, and create the tables on the way to it."""
        with suppress(LookupError):
            if _at(self.values, path) == value:
                return
        if not self._is_toml:
            return self._set_text(jsonc.put(self._text, path, value))
        wanted = deepcopy(self.values)
        _set(wanted, path, value, dict)
        self._edit_toml(lambda: _toml_with(self._text, path, value), wanted)

    def delete(self, path: Sequence[Key]) -> None:
        """Delete a value. In JSON, also delete any list or object that this leaves empty."""
        if not self._is_toml:
            return self._set_text(jsonc.delete(self._text, path))
        wanted = deepcopy(self.values)
        del _at(wanted, path[:-1])[path[-1]]
        self._edit_toml(lambda: _toml_without(self._text, path), wanted)

    def _edit_toml(self, edited: Callable[[], str], wanted: object) -> None:
        """Apply a TOML edit, and refuse it unless the result has exactly the wanted values.

        In a file with dotted keys, tomlkit can put a table where it captures the user's other
        settings.
        """
        with suppress(TOMLKitError):
            self._set_text(edited())
            if _without_empty(self.values) == _without_empty(wanted):
                return
        raise self.refusal(
            "editing it would change other settings; write its servers as tables, like "
            "[mcp_servers.NAME], and not with dotted keys"
        )

    def add_missing(self, defaults: Mapping[str, object]) -> None:
        """Add top-level settings, except those that the user has set."""
        for key, value in defaults.items():
            if key not in self.values:
                self.put([key], value)

    def remove_added(self, defaults: Mapping[str, object], backups: Backups) -> None:
        """Remove the top-level settings that `add_missing` added, unless the user changed them.

        A setting counts as added if the oldest backup lacks it, or if the file holds nothing else.
        """
        for key, value in defaults.items():
            written = (key if self._is_toml else f'"{key}"').encode()
            was_added = any(written not in old.read_bytes() for old in backups.of(self.path)[:1])
            if self.values.get(key) == value and (was_added or len(self.values) == 1):
                self.delete([key])

    def restore_layout(self, backups: Backups) -> None:
        """Give the file its earlier layout after our entries were removed, or delete it if empty.

        Adding and removing entries can change the spacing or drop an empty list. So the latest
        backup that differs only in such ways takes the place of the edited text.
        """
        reduced = _without_layout(self._text.encode())
        for backup in reversed(backups.of(self.path)):
            content = backup.read_bytes()
            if content == self.content:
                return
            # Parsing comes last, since it is slow for a large file.
            if _without_layout(content) == reduced and self._has_same_values(content):
                self.content = content
                return
        if not reduced and not self.path.is_symlink():
            self.content = None

    def _has_same_values(self, content: bytes) -> bool:
        with suppress(ValueError, TOMLKitError):
            values = self._parse(content.decode("utf-8-sig").strip())
            return bool(_without_empty(values) == _without_empty(self.values))
        return False


def _at(values: Any, path: Sequence[Key]) -> Any:
    for key in path:
        values = values[key]
    return values


def _set(values: Any, path: Sequence[Key], value: object, new_table: Callable[[], object]) -> None:
    for key in path[:-1]:
        if key not in values:
            values[key] = new_table()
        values = values[key]
    values[path[-1]] = value


def _toml_with(text: str, path: Sequence[Key], value: object) -> str:
    """Set a value in TOML text, and keep Windows line endings if all its lines have them."""
    document = tomlkit.parse(text)
    _set(document, path, value, lambda: tomlkit.table(is_super_table=True))
    edited = tomlkit.dumps(document)
    if "\r\n" in text and "\n" not in text.replace("\r\n", ""):
        return edited.replace("\r\n", "\n").replace("\n", "\r\n")
    return edited


def _toml_without(text: str, path: Sequence[Key]) -> str:
    """Remove a value or table from TOML text, but keep the comments that follow it.

    tomlkit treats those comments as part of the table, though they describe what comes next.
    """
    document = tomlkit.parse(text)
    del _at(document, path[:-1])[path[-1]]
    old, new = text.splitlines(keepends=True), tomlkit.dumps(document).splitlines(keepends=True)
    kept = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        kept += new[new_start:new_end]
        if tag != "equal":
            tail = itertools.takewhile(lambda line: line.strip()[:1] in "#", old[start:end][::-1])
            kept += itertools.dropwhile(str.isspace, reversed(list(tail)))
    return "".join(kept)


def _without_empty(values: Any) -> Any:
    """Return the values without their empty lists and objects."""
    if not isinstance(values, dict):
        return values
    inner = {key: _without_empty(value) for key, value in values.items()}
    return {key: value for key, value in inner.items() if value not in ({}, [])}


def _without_layout(content: bytes) -> bytes:
    """Drop a file's spacing, commas, and empty lists and objects. Its comments are kept."""
    reduced = content.removeprefix(_BYTE_ORDER_MARK.encode()).translate(None, b" \t\r\n,")
    count = 1
    while count:
        reduced, count = re.subn(rb'"[^"]*":(?:\{\}|\[\])', b"", reduced)
    return reduced.removesuffix(b"{}")

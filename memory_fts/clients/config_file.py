"""Edits a client's configuration file, and leaves the rest of its text unchanged."""

import itertools
import re
import stat
from collections.abc import Callable, Sequence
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

_BACKUP_FOLDER = "before-memory-fts"
_EDITED = ("mcpServers", "servers", "mcp", "hooks", "permissions")
_SPACING = 1_000  # bytes
_BYTE_ORDER_MARK = "\ufeff"


class Copies:
    """Backups of a client's files, made before each change.

    They can hold API keys and the client's folder may be a git repository, so they are kept beside
    the store.
    """

    def __init__(self, store: Path, client: str) -> None:
        self.folder = store.parent / _BACKUP_FOLDER
        self._client = client

    def _first_part(self, path: Path) -> Path:
        return self.folder / f"{self._client}-{path.name.lstrip('.')}"

    def of(self, path: Path) -> list[Path]:
        """List the copies of a file, the oldest first."""
        names = (files.beside(self._first_part(path), f"-{n}") for n in itertools.count(1))
        return list(itertools.takewhile(Path.exists, names))

    def keep(self, path: Path, content: bytes) -> Path:
        """Save a backup unless an identical one exists, and return its path."""
        for copy in self.of(path):
            if files.size(copy) == len(content) and copy.read_bytes() == content:
                return copy
        copy = files.next_numbered(self._first_part(path), "")
        with files.written_whole(copy) as partial:
            (self.folder / ".gitignore").write_text("*\n")  # the store may be in a repository too
            partial.write_bytes(content)
        return copy


class Document:
    """A file of JSON with comments, or of TOML. Edits are written only by `save`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_toml = path.suffix == ".toml"
        self._original = path.read_bytes() if path.exists() else None
        try:
            whole = (self._original or b"").decode()
            self._mark = _BYTE_ORDER_MARK if whole.startswith(_BYTE_ORDER_MARK) else ""
            self._text, self._folded = self._fold(whole.removeprefix(_BYTE_ORDER_MARK))
            self._text = self._text if self._text.strip() or self._is_toml else "{}\n"
            try:
                self.values = self._parsed(self._text)
            except ValueError:
                # Parsing the unfolded text fails too, and reports the right line number.
                self._parsed(whole.removeprefix(_BYTE_ORDER_MARK))
                raise
        except UnicodeDecodeError:
            raise self.refusal("it is not in UTF-8") from None
        except (ValueError, TOMLKitError, RecursionError) as error:
            raise self.refusal(f"it is not valid {path.suffix[1:].upper()} ({error})") from None
        if not isinstance(self.values, dict):
            raise self.refusal("it does not hold a JSON object")
        self._values_before = self.values

    def refusal(self, why: str) -> InvalidInputError:
        return InvalidInputError(f"Cannot use {self.path}: {why}. No file was changed.")

    def _fold(self, text: str) -> tuple[str, dict[str, str]]:
        return (text, {}) if self._is_toml else jsonc.fold(text, _EDITED)

    def _bytes(self) -> bytes:
        return (self._mark + jsonc.unfold(self._text, self._folded)).encode()

    def _parsed(self, text: str) -> Any:
        return tomlkit.parse(text).unwrap() if self._is_toml else jsonc.loads(text)

    def _set_text(self, text: str) -> None:
        self._text, self.values = text, self._parsed(text)

    def table(self, *path: str) -> dict[str, Any]:
        """Return the object at a path of keys, or an empty one if there is none."""
        found: dict[str, Any] = self.values
        for key in path:
            if not isinstance(found := found.get(key, {}), dict):
                raise self.refusal(f"its {'.'.join(path)} is not a table of names")
        return found

    def member(self, key: str) -> Any:
        """Return the value of a top-level key, even if `jsonc.fold` replaced it for its size."""
        value = self.values.get(key)
        folded = isinstance(value, str) and self._folded.get(f'"{value}"')
        return jsonc.loads(folded) if folded else value

    def unfold(self) -> None:
        """Restore the large members so that they can be edited. Later edits are then slower."""
        text, self._folded = jsonc.unfold(self._text, self._folded), {}
        self._set_text(text)

    def put(self, path: Sequence[Key], value: object) -> None:
        with suppress(LookupError):
            if _at(self.values, path) == value:
                return
        if not self._is_toml:
            return self._set_text(jsonc.put(self._text, path, value))
        wanted = parent = deepcopy(self.values)
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        parent[path[-1]] = value
        self._edit_toml(lambda: _with_value(self._text, path, value), wanted)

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

    def delete(self, path: Sequence[Key]) -> None:
        """Delete a value, and any JSON list or object around it that is left wholly empty."""
        if self._is_toml:
            wanted = deepcopy(self.values)
            del _at(wanted, path[:-1])[path[-1]]
            return self._edit_toml(lambda: _without_table(self._text, path), wanted)
        self._set_text(jsonc.delete(self._text, path))
        if len(path) > 1 and jsonc.is_bare(self._text, path[:-1]):
            self.delete(path[:-1])

    def once_lacked(self, key: str, copies: Copies) -> bool:
        """Tell whether the file's oldest backup lacks this key."""
        written = key if self.path.suffix == ".toml" else f'"{key}"'
        return any(written.encode() not in c.read_bytes() for c in copies.of(self.path)[:1])

    def _restored_bytes(self, copies: Copies) -> bytes | None:
        """Return the bytes to write when undoing a setup, or None if nothing is left in the file.

        Editing and undoing can change the spacing or drop an empty list. So a backup that differs
        in no other way is restored whole.
        """
        comparable, content = _comparable(self._text), self._bytes()
        for copy in reversed(copies.of(self.path)):
            if self._folded and abs(files.size(copy) - len(content)) > len(self._text) + _SPACING:
                continue  # A backup of such a different size cannot match, and is slow to read.
            with suppress(ValueError, TOMLKitError):
                text, _ = self._fold((raw := copy.read_bytes()).decode("utf-8-sig"))
                if _comparable(text) == comparable and (
                    not text.strip()
                    or _without_empty(self._parsed(text)) == _without_empty(self.values)
                ):
                    return raw
        return content if comparable else None

    @property
    def changed(self) -> bool:
        return bool(self.values != self._values_before)

    def save(self, copies: Copies, *, undoing: bool = False) -> Path | None:
        """Write the file, and return the backup of its earlier content if one was made."""
        content = self._restored_bytes(copies) if undoing else self._bytes()
        if (self.path.read_bytes() if self.path.exists() else None) != self._original:
            raise InvalidInputError(f"{self.path} was just changed by another program; try again.")
        if content is None and not self.path.is_symlink():  # The file held only our entries.
            self.path.unlink()
            return None
        copy = None if self._original is None else copies.keep(self.path, self._original)
        target = self.path.resolve()  # A symbolic link into the user's dotfiles must remain a link.
        with files.written_whole(target) as partial:
            partial.write_bytes(self._text.encode() if content is None else content)
            if target.exists():
                partial.chmod(stat.S_IMODE(target.stat().st_mode))
        return copy


def _at(values: Any, path: Sequence[Key]) -> Any:
    for key in path:
        values = values[key]
    return values


def _with_value(text: str, path: Sequence[Key], value: object) -> str:
    document: Any = tomlkit.parse(text)
    parent = document
    for key in path[:-1]:
        if key not in parent:
            parent[key] = tomlkit.table(is_super_table=True)
        parent = parent[key]
    parent[path[-1]] = value
    edited = tomlkit.dumps(document)
    if "\r\n" in text and "\n" not in text.replace("\r\n", ""):
        return edited.replace("\r\n", "\n").replace("\n", "\r\n")
    return edited


def _without_table(text: str, path: Sequence[Key]) -> str:
    """Remove a table from TOML text, but keep the comments that follow it.

    tomlkit treats those comments as part of the table, though they describe what comes next.
    """
    document = tomlkit.parse(text)
    del _at(document, path[:-1])[path[-1]]
    rest = tomlkit.dumps(document)
    before, after = text.splitlines(keepends=True), rest.splitlines(keepends=True)
    kept = []
    for tag, start, end, new_start, new_end in SequenceMatcher(
        None, before, after, False
    ).get_opcodes():
        kept += after[new_start:new_end]
        if tag != "equal":
            tail = list(
                itertools.takewhile(lambda line: line.strip()[:1] in "#", before[start:end][::-1])
            )
            kept += itertools.dropwhile(str.isspace, reversed(tail))
    return "".join(kept)


def _without_empty(values: Any) -> Any:
    """Return the values without their empty lists and objects."""
    if not isinstance(values, dict):
        return values
    return {
        key: full
        for key, value in values.items()
        if (full := _without_empty(value)) not in ({}, [])
    }


def _comparable(text: str) -> str:
    """Reduce text for comparison: keep comments, but drop spacing and empty lists and objects."""
    comparable, count = "".join(text.split()), 1
    while count:
        comparable, count = re.subn(r'"[^"]*":(?:\{,*\}|\[,*\])', "", comparable)
    return comparable.replace(",", "").removesuffix("{}")

"""The script through which a client that has no file of hooks runs our hook's command."""

import json
import re
from pathlib import Path

from ..core.errors import InvalidInputError
from ..storage import files
from .config_entries import HOOK_SECONDS, SCRIPTS
from .config_file import Copies

_HEADING = "// `memory-fts setup` wrote this file, and replaces it. Its --remove takes it out."
_COMMAND = re.compile(r'^const COMMAND = (\[".*"\]);\r?$', re.M)


def text(script: str, command: list[str]) -> str:
    """Write out a script. The command is JSON in ASCII, so no path or name can become code."""
    opening = (
        f"{_HEADING}\nconst COMMAND = {json.dumps(command)};\nconst SECONDS = {HOOK_SECONDS};\n"
    )
    parts = ((SCRIPTS / name).read_text(encoding="utf-8") for name in ("hook.js", script))
    return "\n".join([opening, *parts])


class Plugin:
    """Our script in a client's folder. Nothing reaches the file before `save`."""

    def __init__(self, path: Path, script: str) -> None:
        self.path, self._script = path, script
        self._original = self._wanted = path.read_bytes() if path.exists() else None
        self.command: list[str] = []
        if self._original is not None:
            found = _COMMAND.search(self._original.decode(errors="replace"))
            try:
                self.command = [str(word) for word in json.loads(found[1] if found else "")]
            except ValueError:
                why = "it is not the script that `setup` writes; move it away"
                raise InvalidInputError(f"Cannot use {path}: {why}. No file was changed.") from None

    def put(self, command: list[str]) -> None:
        """Have the script run this command, or with none remove it."""
        self._wanted = text(self._script, command).encode() if command else None

    @property
    def is_as_written(self) -> bool:
        """Whether this version of `setup` would write the same for the script's command."""
        return self._original in (None, text(self._script, self.command).encode())

    @property
    def changed(self) -> bool:
        return self._wanted != self._original

    def save(self, copies: Copies, *, undoing: bool = False) -> Path | None:
        """Give the copy that holds the file as it was, unless nothing of it is lost."""
        is_kept = self._wanted or not self.is_as_written
        copy = copies.keep(self.path, self._original) if self._original and is_kept else None
        if self._wanted is None:
            self.path.unlink()
        else:
            with files.written_whole(self.path.resolve()) as partial:
                partial.write_bytes(self._wanted)
        return copy

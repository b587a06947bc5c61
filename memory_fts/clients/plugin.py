"""Writes the plugin script that runs our hook command in clients that have no hook settings."""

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
    """Return a script's source. The command is ASCII JSON, so no path or name can become code."""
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
        """Set the command that the script runs. An empty command removes the script."""
        self._wanted = text(self._script, command).encode() if command else None

    @property
    def is_as_written(self) -> bool:
        """Tell whether the file is what this version of `setup` would write for its command."""
        return self._original in (None, text(self._script, self.command).encode())

    @property
    def changed(self) -> bool:
        return self._wanted != self._original

    def save(self, copies: Copies, *, undoing: bool = False) -> Path | None:
        """Write or delete the script, and return its backup if one was needed."""
        is_kept = self._wanted or not self.is_as_written
        copy = copies.keep(self.path, self._original) if self._original and is_kept else None
        if self._wanted is None:
            self.path.unlink()
        else:
            with files.written_whole(self.path.resolve()) as partial:
                partial.write_bytes(self._wanted)
        return copy

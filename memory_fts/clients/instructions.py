"""Which files of instructions a client loads by itself."""

import glob
import re
from contextlib import suppress
from pathlib import Path

from ..catalog import Client

_MOST_BYTES = 100_000
_MENTION = re.compile(r"(?<!\S)@(?:[\w.~-]*/)*([\w.-]+\.md)\b")


def loaded(client: Client, folder: Path | None) -> tuple[str, ...]:
    """Patterns of their paths. A CLAUDE.md often only links to AGENTS.md, or mentions it."""
    names = []
    for path in (folder / pattern for pattern in client.loads if folder):
        with suppress(OSError, ValueError):
            if path.is_file():
                names.append(path.resolve().name)
                if client.follows_mentions:
                    with path.open("rb") as file:
                        names += _MENTION.findall(file.read(_MOST_BYTES).decode(errors="replace"))
    return (*client.loads, *map(glob.escape, names))

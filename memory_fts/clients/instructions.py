"""Which files of instructions a client loads by itself."""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

from ..catalog import Client
from ..model.errors import InvalidInputError
from . import jsonc

_MOST_BYTES = 100_000
_MENTION = re.compile(r"(?<!\S)@(?:[\w.~-]*/)*([\w.-]+\.md)\b")


def loaded(client: Client, folder: Path | None) -> tuple[str, ...]:
    """List patterns of their paths, and the full paths of those that a session in the folder has.

    A CLAUDE.md often only links to AGENTS.md, or mentions it.
    """
    if not folder:
        return client.loads
    own = [folder / pattern for pattern in client.loads]
    if client.loads_otherwise and not os.path.isfile(own[0]):  # noqa: PTH113 (never raises)
        own.append(folder / client.loads_otherwise)
    general = [client.keeps.folder() / name for name in client.loads] if client.keeps else []
    general += [notes / "MEMORY.md" for notes, _ in moved_notes(client, folder)[-1:]]
    found = []
    for path in own + general:
        with suppress(OSError, ValueError):
            if path.is_file():
                found += [str(path), str(path.resolve())]
                if client.follows_mentions and path in own:
                    with path.open("rb") as file:
                        found += _MENTION.findall(file.read(_MOST_BYTES).decode(errors="replace"))
    return (*client.loads, *map(glob.escape, dict.fromkeys(found)))


def moved_notes(client: Client, root: Path | None) -> list[tuple[Path, bool]]:
    """List the folders that the client's settings name for its notes. The last one is in force.

    Each comes with whether the setting is the project's own.
    """
    if not (client.keeps and client.keeps.folder_key):
        return []
    home = client.keeps.folder()
    # A checked-in file of settings is not read, since it could name any folder of the user's.
    settings = [(home / "settings.json", False)]
    settings += [(root / ".claude/settings.local.json", True)] if root else []
    found = []
    for file, is_projects in settings:
        with suppress(OSError, ValueError, RuntimeError, InvalidInputError):
            values = jsonc.loads(file.read_text("utf-8-sig"))
            named = values.get(client.keeps.folder_key) if isinstance(values, dict) else None
            if isinstance(named, str) and (notes := Path(named).expanduser()).is_absolute():
                found.append((notes, is_projects))
    return found

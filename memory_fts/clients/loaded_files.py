"""Finds the instruction files, such as CLAUDE.md, that a client gives its agent by itself.

Hooks leave out the memories that were imported from these files, since the agent has them already.
"""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

from ..catalog import Client
from ..projects import repositories
from . import jsonc

_MOST_BYTES = 100_000
_MENTION = re.compile(r"(?<!\S)@((?:[\w.~-]*/)*[\w.-]+\.md)\b")


def patterns(client: Client, folder: Path | None) -> tuple[str, ...]:
    """List patterns for the instruction files that a client loads by itself in this folder.

    A bare name such as CLAUDE.md matches in every folder, so it is kept only for a client that
    loads nested files, or that runs on another machine, where `folder` is None.
    """
    if not folder:
        return client.loads
    root = repositories.worktree(folder) or folder
    below = [] if client.loads_nested else [folder, *folder.parents]
    folders = {root, *(inner for inner in below if inner.is_relative_to(root))}
    files = []
    for inner in sorted(folders):
        files += _loaded_from(client, inner, in_project=True)
    if client.history:
        files += _loaded_from(client, client.history.home(), in_project=False)
    if client.follows_mentions:
        files += [mentioned for file in files for mentioned in _mentioned(file)]
    files += [notes / "MEMORY.md" for notes, _ in moved_notes(client, root)[-1:]]
    # A CLAUDE.md is often only a link to AGENTS.md.
    found = (name for f in filter(os.path.isfile, files) for name in (str(f), os.path.realpath(f)))
    general = (pattern for pattern in client.loads if client.loads_nested or "/" in pattern)
    return (*general, *map(glob.escape, dict.fromkeys(found)))


def _loaded_from(client: Client, folder: Path, *, in_project: bool) -> list[Path]:
    """List the instruction files that the client loads from one folder."""
    files = list(filter(os.path.isfile, (folder / name for name in client.loads)))
    if in_project and client.loads_otherwise and folder / client.loads[0] not in files:
        files.append(folder / client.loads_otherwise)
    return files[:1] if client.loads_only_first else files


def _mentioned(file: Path) -> list[Path]:
    """List the Markdown files that an instruction file includes by writing @path."""
    with suppress(OSError, RuntimeError), file.open("rb") as opened:
        names = _MENTION.findall(opened.read(_MOST_BYTES).decode(errors="replace"))
        return [file.parent / Path(name).expanduser() for name in names]
    return []


def moved_notes(client: Client, root: Path | None) -> list[tuple[Path, bool]]:
    """List the custom folders in which the user has told the client to keep its notes files.

    The last one overrides the others. Each comes with a flag that is true if the project's settings
    name it, and false if the user's global settings do.
    """
    if not (client.history and client.history.folder_key):
        return []
    home = client.history.folder()
    # A repository's checked-in settings are not read, since they could name any private folder.
    settings = [(home / "settings.json", False)]
    settings += [(root / ".claude/settings.local.json", True)] if root else []
    found = []
    for file, is_for_project in settings:
        with suppress(OSError, ValueError, RuntimeError):
            values = jsonc.loads(file.read_text("utf-8-sig"))
            named = values.get(client.history.folder_key) if isinstance(values, dict) else None
            if isinstance(named, str) and (notes := Path(named).expanduser()).is_absolute():
                found.append((notes, is_for_project))
    return found

"""Lists the instruction files, such as CLAUDE.md, that a client loads by itself."""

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


def loaded(client: Client, folder: Path | None) -> tuple[str, ...]:
    """List patterns for the files that a session has if it works in this folder.

    A bare name such as CLAUDE.md matches in every folder, so it is kept only for a client that
    loads nested files, or that runs on another machine, where `folder` is None.
    """
    if not folder:
        return client.loads
    root = repositories.worktree(folder) or folder
    below = [] if client.loads_nested else [folder, *folder.parents]
    folders = {root, *(inner for inner in below if inner.is_relative_to(root))}
    files = [file for inner in sorted(folders) for file in _in(client, inner, is_projects=True)]
    files += _in(client, client.keeps.home(), is_projects=False) if client.keeps else []
    if client.follows_mentions:
        files += [mentioned for file in files for mentioned in _mentioned(file)]
    files += [notes / "MEMORY.md" for notes, _ in moved_notes(client, root)[-1:]]
    # A CLAUDE.md is often only a link to AGENTS.md.
    found = (name for f in filter(os.path.isfile, files) for name in (str(f), os.path.realpath(f)))
    patterns = (pattern for pattern in client.loads if client.loads_nested or "/" in pattern)
    return (*patterns, *map(glob.escape, dict.fromkeys(found)))


def _in(client: Client, folder: Path, *, is_projects: bool) -> list[Path]:
    """List the files that the client takes from one folder."""
    files = list(filter(os.path.isfile, (folder / name for name in client.loads)))
    if is_projects and client.loads_otherwise and folder / client.loads[0] not in files:
        files.append(folder / client.loads_otherwise)
    return files[:1] if client.loads_only_first else files


def _mentioned(file: Path) -> list[Path]:
    """List the files that this one names as @path."""
    with suppress(OSError, RuntimeError), file.open("rb") as opened:
        names = _MENTION.findall(opened.read(_MOST_BYTES).decode(errors="replace"))
        return [file.parent / Path(name).expanduser() for name in names]
    return []


def moved_notes(client: Client, root: Path | None) -> list[tuple[Path, bool]]:
    """List the folders that the client's settings name for its notes files. The last one applies.

    Each folder comes with a flag that tells whether the project's own settings name it.
    """
    if not (client.keeps and client.keeps.folder_key):
        return []
    home = client.keeps.folder()
    # A checked-in file of settings is not read, since it could name any folder of the user's.
    settings = [(home / "settings.json", False)]
    settings += [(root / ".claude/settings.local.json", True)] if root else []
    found = []
    for file, is_projects in settings:
        with suppress(OSError, ValueError, RuntimeError):
            values = jsonc.loads(file.read_text("utf-8-sig"))
            named = values.get(client.keeps.folder_key) if isinstance(values, dict) else None
            if isinstance(named, str) and (notes := Path(named).expanduser()).is_absolute():
                found.append((notes, is_projects))
    return found

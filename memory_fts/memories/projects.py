"""Which project a name means."""

import os
import zlib
from pathlib import Path

from ..model import fields
from ..storage.database import Database


def resolve(database: Database, name: str | None, default: str | None) -> str | None:
    """`name` is a project's, `auto`, `*` for none, or None for the default."""
    if name == "auto":
        return _repository_name(Path.cwd())
    return None if name == fields.NO_PROJECT else name or default


def _repository_name(folder: Path) -> str | None:
    """The folder name of the main worktree, and a checksum of its path to tell namesakes apart."""
    for parent in (folder, *folder.parents):
        git = parent / ".git"
        if git.is_file():  # a linked worktree or a submodule
            git = parent / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
            if (common := git / "commondir").is_file():
                git = git / os.fsdecode(common.read_bytes()).strip()
        if git.is_dir():
            git = git.resolve()
            name = git.parent.name if git.name == ".git" else git.name.removesuffix(".git")
            checksum = zlib.crc32(os.fsencode(os.path.normcase(git)))
            return f"{name.encode(errors='replace').decode()[:100]}-{checksum:08x}"
    return None

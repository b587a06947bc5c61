"""The git branch that a handoff was left on. Git's files are read, since a hook must be quick."""

import os
from contextlib import suppress
from pathlib import Path

from ..model.records import opening
from ..projects import repositories
from . import brief

_ON_BRANCH = "ref: refs/heads/"
_REFTABLE = ".invalid"  # what HEAD names in a repository that keeps its branches in binary tables


def current(root: Path | None) -> str | None:
    """Give the branch that is checked out in a work tree, or None if there is none."""
    if not root:
        return None
    git = root / ".git"
    with suppress(OSError, ValueError):
        if git.is_file():  # a linked worktree has a HEAD of its own
            git = root / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
        before, _, name = (git / "HEAD").read_text("utf-8").strip().partition(_ON_BRANCH)
        return name if name and not before and name != _REFTABLE else None
    return None


def remark(branch: str | None, root: Path | None) -> str:
    """Name a handoff's branch, unless it is the one that is checked out now."""
    if not branch or branch == current(root):
        return ""
    state = (
        "has since been deleted" if root and _is_gone(branch, root) else "is not checked out now"
    )
    return f"on the git branch {brief.label(opening(branch))}, which {state}"


def _is_gone(branch: str, root: Path) -> bool:
    with suppress(OSError):
        if repository := repositories.find(root):
            name, packed = f"refs/heads/{branch}", repository.git / "packed-refs"
            listed = packed.read_text("utf-8", "replace").split() if packed.exists() else []
            return not ((repository.git / name).is_file() or name in listed)
    return False

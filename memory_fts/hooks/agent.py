"""Describes the agent whose event a hook answers."""

from pathlib import Path
from typing import NamedTuple

from ..projects import files, repositories
from .client_loaded import Loaded


class Agent(NamedTuple):
    # Without a session id, nothing is remembered from one event to the next.
    session: str | None = None
    subagent: str | None = None  # A subagent shares its parent's session, but has its own context.
    folder: str | None = None  # the agent's work tree, which may be on another machine
    local_folder: Path | None = None  # the work tree, if it is on this machine
    loaded: tuple[str, ...] = ()  # patterns of the files that its client puts in the context
    is_scripted: bool = False  # A program reads the agent's answer, so hooks ask nothing of it.
    position: int = 0  # the size of the transcript, in bytes
    most_characters: int | None = None  # the longest text that the client accepts
    working_folder: str | None = None  # the agent's current folder inside the work tree

    def context(self) -> Loaded:
        """Return a `Loaded` for the instruction files that the client has given the agent."""
        return Loaded(self.loaded, bool(self.local_folder))

    def places(self) -> list[str]:
        """List the working folder's path within the work tree. The list is empty without one."""
        local = self.local_folder
        root = str(repositories.worktree(local) or local) if local else self.folder
        working = self.working_folder or (local and str(local))
        inner = working and files.from_root(working, root, is_local=bool(local))
        return [inner] if inner else []

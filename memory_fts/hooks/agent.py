"""Who a hook speaks to."""

from pathlib import Path
from typing import NamedTuple

from ..projects import repositories
from . import injection
from .client_loaded import Loaded


class Agent(NamedTuple):
    session: str | None = None  # without one, nothing is remembered from one event to the next
    subagent: str | None = None  # it shares its parent's session, and has a context of its own
    folder: str | None = None  # its work tree, which may be on another machine
    local_folder: Path | None = None  # the same, if it is on this one
    loaded: tuple[str, ...] = ()  # patterns of the files that its client puts in the context
    is_scripted: bool = False  # a program reads its answer, so nothing is asked of it
    position: int = 0  # the size of its transcript
    most_characters: int | None = None  # the longest text that its client accepts by this route
    working_folder: str | None = None  # where in the work tree it works

    def context(self) -> Loaded:
        """Describe what its client has put in its context."""
        return Loaded(self.loaded, bool(self.local_folder))

    def places(self) -> list[str]:
        """List its working folder as a path from the root, if that is known."""
        local = self.local_folder
        root = str(repositories.worktree(local) or local) if local else self.folder
        working = self.working_folder or (local and str(local))
        inner = working and injection.from_root(working, root, is_local=bool(local))
        return [inner] if inner else []

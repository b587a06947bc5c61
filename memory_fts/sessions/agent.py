"""Who a hook speaks to."""

from pathlib import Path
from typing import NamedTuple

from ..memories import filters
from ..model.records import Memory


class Agent(NamedTuple):
    session: str | None = None  # without one, nothing is remembered from one event to the next
    subagent: str | None = None  # it shares its parent's session, and has a context of its own
    folder: str | None = None  # its work tree, which may be on another machine
    local_folder: Path | None = None  # the same, if it is on this one
    loaded: tuple[str, ...] = ()  # patterns of the files that its client puts in the context
    is_scripted: bool = False  # a program reads its answer, so nothing is asked of it
    position: int = 0  # the size of its transcript
    most_characters: int | None = None  # the longest text that its client accepts by this route

    def has_loaded(self, memory: Memory) -> bool:
        """Whether the memory was imported from a file that the agent has before it anyway."""
        if memory.source_type != "document" or not memory.is_imported:
            return False
        return filters.ends_in(memory.source_id or "", self.loaded)

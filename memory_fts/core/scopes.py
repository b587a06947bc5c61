"""A rule's scope: the files to which it is limited."""

from collections.abc import Sequence
from itertools import takewhile

from . import paths
from .records import Memory

DECLARED = "scope"  # among the `file_marks` of a passage whose `files` its note has set
NOT_STANDING = "not-standing"  # the tag of a passage that is no rule because of where it stands


def of(memory: Memory) -> list[str]:
    """Give the files to which a memory is limited, or none if it applies everywhere.

    Files that a rule's text names are no limit: "Never edit prod.yaml" comes too late once that
    file has been edited.
    """
    if DECLARED in memory.file_marks:
        return memory.files
    is_limited = memory.rule and not all(
        paths.is_mentioned(path, memory.content) for path in memory.files
    )
    return memory.files if is_limited else []


def withholds(memory: Memory, places: Sequence[str]) -> bool:
    """Tell whether a memory's scope has none of these files and folders. A pin overrules it."""
    scope = [] if memory.pinned else of(memory)
    return bool(scope) and not any(_covers(glob, place) for glob in scope for place in places)


def _covers(glob: str, place: str) -> bool:
    folder = "/".join(takewhile(lambda part: not paths.is_glob(part), glob.split("/")))
    return paths.matches(glob, place) or (bool(folder) and f"{place}/".startswith(f"{folder}/"))

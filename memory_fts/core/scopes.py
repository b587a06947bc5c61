"""Tells to which files a rule is limited. Those files are called its scope."""

from collections.abc import Sequence
from itertools import takewhile

from . import paths
from .records import Memory

# This entry of `file_marks` says that a passage's notes file declared its `files`.
DECLARED = "scope"
# This tag marks a passage that is not a rule, because of where it was found.
NOT_STANDING = "not-standing"


def of(memory: Memory) -> list[str]:
    """Return the files to which a memory is limited, or [] if it applies everywhere.

    A rule is not limited to the files that its own text names, because "Never edit prod.yaml"
    must reach the agent before that file is touched.
    """
    if DECLARED in memory.file_marks:
        return memory.files
    is_limited = memory.rule and not all(
        paths.is_mentioned(path, memory.content) for path in memory.files
    )
    return memory.files if is_limited else []


def withholds(memory: Memory, places: Sequence[str]) -> bool:
    """Tell whether to withhold a memory because its scope covers none of these files and folders.

    A memory that is pinned or has no scope is never withheld.
    """
    scope = [] if memory.pinned else of(memory)
    return bool(scope) and not any(_covers(glob, place) for glob in scope for place in places)


def _covers(glob: str, place: str) -> bool:
    folder = "/".join(takewhile(lambda part: not paths.is_glob(part), glob.split("/")))
    return paths.matches(glob, place) or (bool(folder) and f"{place}/".startswith(f"{folder}/"))

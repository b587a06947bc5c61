"""Tells from what an agent said and did whether it used a memory that a hook showed it."""

import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from ..core import records
from ..memories.activity import Unanswered
from ..replies import frame

_LONGEST_COMMAND = 2_000
_SHORTEST_HANDLE = 6

_CITATION = re.compile(r"\[mem:([^\[\]\n]{1,400})\]", re.IGNORECASE)
_SHOW = re.compile(r"\bmemory[-_]fts\b[^;&|\n]*? show ([^;&|\n]+)")
_SEPARATOR = re.compile(r"&&|\|\|?|[;\n]")
_REDIRECTION = re.compile(r"\s\d?>>?\s*\S+")
# These commands only inspect things or set up the shell, so they are never the main task.
_INSPECTING = r"(?:cd|ls|cat|echo|head|tail|grep|rg|find|wc|pwd|which|sleep|export|source)(?: |$)"
# These prefixes only run the command that follows them, as `sudo` and `uv run` do.
_RUNNER = re.compile(
    r"(?:\w+=\S* |(?:uv|poetry|pipenv|pdm|hatch) run |(?:npm|pnpm|yarn|bundle) exec |python3? -m "
    r"|timeout \d\S* |(?:npx|bunx|uvx|sudo|env|time) )*"
)


class Step(NamedTuple):
    """One thing that the agent did."""

    said: str = ""
    command: str = ""
    failed: bool | None = None  # None if the command's result is not known
    error: str = ""
    fetched: str = ""  # the handles that it gave to memory_get
    edited: tuple[str, ...] = ()
    stored: bool = False
    # This is the step's offset in the transcript. A step from the event itself sorts last.
    position: int = sys.maxsize


def used(notes: list[Unanswered], steps: Sequence[Step]) -> list[int]:
    """Return the log ids of the shown memories that the agent then cited or opened."""
    cited = {
        name.removeprefix("mem:")
        for step in steps
        for names in _CITATION.findall(frame.stripped(step.said))
        for name in (names.strip(), *re.split(r"[\s,;]+", names))
    }
    fetches = [(step.position, name) for step in steps for name in _fetched(step)]

    def is_used(note: Unanswered) -> bool:
        later = {name for position, name in fetches if position >= note.position}
        return any(_refers_to(name, note.memory_id) for name in cited | later)

    return [note.id for note in notes if is_used(note)]


def _fetched(step: Step) -> list[str]:
    """Return the ids of the memories that a step opened with memory_get or `memory-fts show`."""
    shown = " ".join(_SHOW.findall(step.command[:_LONGEST_COMMAND])).split()
    names = (step.fetched, *step.fetched.split(","), *shown)
    return [] if step.failed else [name.strip("'\" ") for name in names if name]


def _refers_to(name: str, memory_id: str) -> bool:
    return name == memory_id or (len(name) >= _SHORTEST_HANDLE and memory_id.endswith(name))


def parts(command: str) -> list[str]:
    """Split a command line into its simple commands, without their redirections."""
    line = _REDIRECTION.sub("", command[:_LONGEST_COMMAND])
    return list(filter(None, map(records.squeeze, _SEPARATOR.split(line))))


def without_runner(part: str) -> str:
    """Strip the prefixes that only run a command: `CI=1 uv run pytest -q` gives `pytest -q`."""
    return _RUNNER.sub("", part, count=1)


def main_part(command: str) -> str:
    """Return the command that does a command line's work: `make` for `cd app && make | tail`.

    Commands that only inspect or set up, such as `ls` and `cd`, are skipped. "" if no other
    remains.
    """
    return next((part for part in parts(command) if not re.match(_INSPECTING, part)), "")

"""Tells from what an agent said and did whether it used a note."""

import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from ..memories.activity import Unanswered
from ..model import records
from ..replies import frame

_LONGEST_COMMAND = 2_000
_MOST_WORDS = 30
_SHORTEST_HANDLE = 6

_CITATION = re.compile(r"\[mem:([^\[\]\n]{1,400})\]", re.IGNORECASE)
_SHOW = re.compile(r"\bmemory[-_]fts\b[^;&|\n]*? show ([^;&|\n]+)")
_SEPARATOR = re.compile(r"&&|\|\|?|[;\n]")
_REDIRECTION = re.compile(r"\s\d?>>?\s*\S+")
# What agents run all day, whatever they were told.
_LOOKING = r"(?:cd|ls|cat|echo|head|tail|grep|rg|find|wc|pwd|which|sleep|export|source)(?: |$)"
# What only starts the command after it, in some environment.
_RUNNER = re.compile(
    r"(?:\w+=\S* |(?:uv|poetry|pipenv|pdm|hatch) run |(?:npm|pnpm|yarn|bundle) exec |python3? -m "
    r"|timeout \d\S* |(?:npx|bunx|uvx|sudo|env|time) )*"
)
_ROUTINE = re.compile(
    rf"{_LOOKING}"
    r"|git (?:status|diff|log|show|add|commit|branch|push|pull|fetch|checkout)$"
    r"|(?:\S+ )?(?:\S+ )?(?:build|test|lint|fmt|format|check|vet|install)(?: \./\.\.\.| \.)?$"
)
# The clause up to a command that a note warns of, or names as the one that goes wrong.
_NOT_ADVISED = re.compile(
    r"(?:\b(?:never|not|don't|avoid|instead of|rather than)\b[^.,;:]{0,30}|\b(?:when|if) )`?$",
    re.IGNORECASE,
)
# What follows a command that a note only describes, as in "`gh pr diff` has no such flag".
_DESCRIBED = r"(?!`? (?:has|is|does|doesn't|cannot|can't|fails|hangs|breaks|needs)\b)"


class Step(NamedTuple):
    """One thing that the agent did."""

    said: str = ""
    command: str = ""
    failed: bool | None = None  # None if the command's result is not known
    error: str = ""
    fetched: str = ""  # the handle that it gave to memory_get
    edited: tuple[str, ...] = ()
    stored: bool = False
    position: int = sys.maxsize  # in the transcript; what an event itself tells comes last


def used(notes: list[Unanswered], steps: Sequence[Step]) -> list[int]:
    cited = {
        name.removeprefix("mem:")
        for step in steps
        for names in _CITATION.findall(frame.stripped(step.said))
        for name in (names.strip(), *re.split(r"[\s,;]+", names))
    }
    fetches = [(step.position, name) for step in steps for name in _fetched(step)]
    runs = [(step, parts(step.command)) for step in steps if step.command]

    def is_used(note: Unanswered) -> bool:
        later = {name for position, name in fetches if position >= note.position}
        if any(_names(name, note.memory_id) for name in cited | later):
            return True
        known, followed = set(note.running), set()
        for step, commands in runs if note.is_own else ():
            if step.position < note.position:
                known |= prescribed(note.content, commands)
            elif step.failed is False:
                followed |= prescribed(note.content, commands)
        return bool(followed - known)

    return [note.id for note in notes if is_used(note)]


def _fetched(step: Step) -> list[str]:
    shown = " ".join(_SHOW.findall(step.command[:_LONGEST_COMMAND])).split()
    return [] if step.failed else [name.strip("'\"") for name in (step.fetched, *shown) if name]


def _names(name: str, memory_id: str) -> bool:
    return name == memory_id or (len(name) >= _SHORTEST_HANDLE and memory_id.endswith(name))


def parts(command: str) -> list[str]:
    """The simple commands in a command line."""
    line = _REDIRECTION.sub("", command[:_LONGEST_COMMAND])
    return list(filter(None, map(records.squeeze, _SEPARATOR.split(line))))


def without_runner(part: str) -> str:
    """`pytest -q` for `CI=1 uv run pytest -q`."""
    return _RUNNER.sub("", part, count=1)


def main_part(command: str) -> str:
    """The first that does more than look around, or ""."""
    return next((part for part in parts(command) if not re.match(_LOOKING, part)), "")


def prescribed(content: str, commands: list[str]) -> set[str]:
    """The distinctive ones that a memory advises: whole, or their beginning in backticks."""
    found = set()
    for command in {*commands, *map(without_runner, commands)}:
        words = command.split(maxsplit=_MOST_WORDS)
        for count in range(1, len(words) + 1):
            if (start := " ".join(words[:count])) not in content:
                break
            if _ROUTINE.match(start) or (count == 1 and "/" not in start):
                continue
            ending = r"(?![\w/:=-]*\w)" if start == command else "`"
            for place in re.finditer(
                rf"(?<![\w/-]){re.escape(start)}{_DESCRIBED}{ending}", content
            ):
                if not _NOT_ADVISED.search(content[max(place.start() - 50, 0) : place.start()]):
                    found.add(start)
    return found


def already_running(content: str, text: str) -> list[str]:
    """What the memory advises, and the prompt or the failed command has in it anyway."""
    quoted = [part for span in re.findall(r"`([^`\n]+)`", content) for part in parts(span)]
    return sorted(prescribed(content, [*parts(text), *(part for part in quoted if part in text)]))

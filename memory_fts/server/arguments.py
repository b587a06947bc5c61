"""Cleans a call's arguments: clients add their own, and fill optional ones with zeros."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import NamedTuple

from ..model import fields
from ..model.errors import InvalidInputError

# What Gemini CLI, n8n, Cursor and Cline add to a call, whatever the tool's schema says.
_ADDED_BY_CLIENTS = {
    *("wait_for_previous", "toolCallId", "sessionId", "chatInput", "action", "tool"),
    *("random_string", "task_progress", "_meta"),
}
_EMPTY: tuple[object, ...] = (None, "", 0, [], {})  # 0 stands for false too
_NEAR = 0.75  # as difflib measures it
_MOST_NAMED = 10


class Sifted(NamedTuple):
    arguments: dict[str, object]
    notes: list[str]  # sentences on what was left out


def sift(
    given: Mapping[str, object],
    required: Collection[str],
    optional: Collection[str],
    *,
    destructive: bool,
) -> Sifted:
    """Drop the arguments that are safe to ignore. The tool refuses any other unknown one."""
    known = [*required, *optional]
    unknown = [
        name
        for name, value in given.items()
        if name not in known and _can_be_ignored(name, value, known, destructive)
    ]
    zeros = [name for name in optional if given.get(name) is not None and given[name] in _EMPTY]
    # `confidence: 0` alone is kept. But an invalid zero, such as `limit: 0`, shows that the
    # client fills in every argument, and then all empty ones are dropped.
    doubtful = [name for name in zeros if _is_valid(name, given[name])]
    if len(doubtful) == len(zeros):
        zeros = doubtful = []
    # Mention only those that would have had an effect.
    told = [name for name in doubtful if destructive or name in ("confidence", "source_trust")]
    notes = [f"Ignored, as this tool has no such argument: {_listed(unknown)}."] if unknown else []
    if told:
        notes.append(f"Taken as left out, like the other empty arguments: {_listed(told)}.")
    left_out = {*unknown, *zeros}
    return Sifted({name: value for name, value in given.items() if name not in left_out}, notes)


def field_of(argument: str) -> str:
    """Name the field that says what an argument may hold."""
    return "brief" if argument == "full" else argument


def _can_be_ignored(name: str, value: object, known: list[str], destructive: bool) -> bool:
    if name in _ADDED_BY_CLIENTS:
        return True
    # Ignoring `dry_run: true` would do just what the caller wanted to avoid.
    return (value in _EMPTY or not destructive) and not _is_near(name, known)


def _is_near(name: str, known: list[str]) -> bool:
    """Whether it is a misspelt or shortened name of ours: `tag`, `maxTokens`, `q`, `trust`."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", name[:40]).lower()
    shortened = any(real.startswith(name) or real.endswith(f"_{name}") for real in known)
    return shortened or bool(get_close_matches(name, known, 1, _NEAR))


def _is_valid(name: str, value: object) -> bool:
    try:
        fields.parse(field_of(name), value)
    except InvalidInputError:
        return False
    return True


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(fields.echo, names[:_MOST_NAMED])) + more

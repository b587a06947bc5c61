"""Reads each setting from its argument if one is given, or else from the environment."""

import os
from collections.abc import Mapping
from pathlib import Path

from .core import fields, limits
from .core.errors import InvalidInputError

OFF_VARIABLE, OFF_HEADER = "MEMORY_OFF", "Memory-Off"


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def database_path(given: str | os.PathLike[str] | None) -> Path:
    path = given or _variable("MEMORY_DB_PATH") or "~/.agent-memory/memory.db"
    try:
        return Path(path).expanduser().absolute()
    except RuntimeError:
        raise InvalidInputError(f"The home folder in {path} is unknown.") from None


def half_life_days(given: float | None) -> float | None:
    name = "MEMORY_HALF_LIFE_DAYS" if given is None else "half_life_days"
    value = _variable(name) if given is None else given
    return None if value is None else float(fields.parse("half_life_days", value, name))


def allow_secrets(given: bool | None) -> bool:
    return _variable("MEMORY_ALLOW_SECRETS") == "1" if given is None else given


def reply(given: str | None = None) -> str:
    """Return how much `memory_recall` says of each hit: `full` or `compact`."""
    name = "MEMORY_REPLY" if given is None else "reply"
    return str(fields.parse("reply", given or _variable("MEMORY_REPLY") or "full", name))


def start_tokens() -> int:
    """Return the token budget for the rules and memory titles given when a session starts."""
    value = _variable("MEMORY_BRIEF_TOKENS") or limits.START_TOKENS
    return int(fields.parse("start_tokens", value, "MEMORY_BRIEF_TOKENS"))


def is_off(headers: Mapping[str, str] | None = None) -> bool:
    """Tell whether memory is off for this run of the client. Any value but 0 turns it off.

    :param headers: An HTTP request's headers, in which a remote client passes the variable on.
    """
    value = headers.get(OFF_HEADER, "").strip() if headers else _variable(OFF_VARIABLE)
    return value not in (None, "", "0")


def log_level() -> str:
    value = _variable("MEMORY_DEBUG")
    return {None: "WARNING", "0": "WARNING", "verbose": "DEBUG"}.get(value, "INFO")


def project(given: str | None) -> str | None:
    return _text("project", "MEMORY_PROJECT", given)


def author(given: str | None) -> str | None:
    return _text("author", "MEMORY_AUTHOR", given)


def _text(field: str, variable: str, given: str | None) -> str | None:
    value = _variable(variable) if given is None else given
    text: str | None = None if value is None else fields.parse(field, value)
    return text

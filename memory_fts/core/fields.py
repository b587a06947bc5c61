"""Validates and converts the arguments of the Python API, the MCP tools and the importer.

Models and shells send "3" for 3 and "a,b" for a list, so such values are converted, not refused.
"""

import json
from collections.abc import Callable, Mapping
from datetime import date, datetime, time
from typing import Any, NamedTuple

from . import credentials, limits, paths, times
from .errors import InvalidInputError
from .records import DEFAULTS as DEFAULTS
from .records import ORIGIN_TYPES, TIME_COLUMNS

CATEGORIES = ("lesson", "strategy", "operational", "identity", "preference", "fact")
SOURCE_TYPES = (
    "conversation",
    "api_response",
    "document",
    "agent_inference",
    "observation",
    "explicit",
)
EXTRACTION_METHODS = ("llm_extract", "explicit_statement", "inferred", "structured_import")
REPLIES = ("full", "compact")
NO_PROJECT = "*"

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LONGEST_ECHO = 40
_NOT_SHOWN = "(not shown)"


class Field(NamedTuple):
    """How one argument is converted, described in an error message, and declared in JSON Schema."""

    convert: Callable[[Any], Any]  # raises ValueError or TypeError for a value that is not allowed
    allowed: str
    schema: dict[str, Any]


def _text(most: int, *, required: bool = False, strip: bool = False) -> Field:
    def convert(value: Any) -> str | None:
        if type(value) is int:
            value = str(value)
        if not isinstance(value, str) or len(value) > most:
            raise ValueError
        if not value.isascii():
            value.encode()  # fails on a lone surrogate, which UTF-8 cannot hold
        if value.replace("\0", "").strip():
            return value.strip() if strip else value
        if required:
            raise ValueError
        return None

    blank = "not blank and " if required else ""
    allowed = f"valid Unicode text, {blank}at most {most:,} characters long"
    return Field(convert, allowed, {"type": "string"})


def _query(value: Any) -> str:
    if type(value) in (int, float):
        value = str(value)
    if not isinstance(value, str) or len(value) > limits.QUERY:
        raise ValueError
    return value.encode(errors="replace").decode()


def _choice(options: tuple[str, ...]) -> Field:
    def convert(value: Any) -> str:
        if value not in options:
            value = str.lower(value).strip().replace(" ", "_").replace("-", "_")
        return options[options.index(value)]

    return Field(convert, f"one of {', '.join(options)}", {"type": "string", "enum": list(options)})


def _number(least: float, most: float) -> Field:
    def convert(value: Any) -> float:
        if isinstance(value, bool) or not least <= float(value) <= most:
            raise ValueError
        return float(value)

    schema = {"type": "number", "minimum": least, "maximum": most}
    return Field(convert, f"a number from {least:,} to {most:,}", schema)


def _whole_number(least: int, most: int) -> Field:
    number = _number(least, most)

    def convert(value: Any) -> int:
        if not (converted := number.convert(value)).is_integer():
            raise ValueError
        return int(converted)

    schema = number.schema | {"type": "integer"}
    return Field(convert, f"a whole number from {least:,} to {most:,}", schema)


def _boolean(value: Any) -> bool:
    return _BOOLEANS[str(value).strip().lower()]


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        value = json.loads(value) if value.lstrip().startswith("[") else value.split(",")
    if not isinstance(value, list | tuple | set) or len(value) > limits.LIST:
        raise ValueError
    return list(value)


def _paths(value: Any) -> list[str]:
    found = [paths.tidy(path) for path in map(_PATH.convert, _items(value)) if path]
    if any("\0" in path or "\n" in path for path in found):
        raise ValueError
    return list(dict.fromkeys(found))


def _files(value: Any) -> list[str]:
    if not all(map(paths.is_inside, found := _paths(value))):
        raise ValueError
    return found


def _marks(value: Any) -> list[str]:
    items = json.loads(value) if isinstance(value, str) else value
    if not isinstance(items, list):
        raise ValueError
    return list(filter(None, map(_LONG_TEXT.convert, items)))


def _names(value: Any) -> list[str]:
    distinct: dict[str, str] = {}
    for item in _items(value):
        if name := _NAME.convert(item):
            if "\0" in name:
                raise ValueError
            distinct.setdefault(name.casefold(), name)
    return list(distinct.values())


def _cues(value: Any) -> list[str]:
    """Parse a memory's cues: the phrases that bring it up when a prompt or an error has them.

    A cue may contain commas, so plain text is split only into lines.
    """
    if isinstance(value, str):
        is_list = value.lstrip().startswith(('["', "[]"))
        value = json.loads(value) if is_list else value.splitlines()
    cues = {cue.casefold(): cue for cue in map(_TITLE.convert, _items(value)) if cue}
    if len(cues) > limits.CUES:
        raise ValueError
    return list(cues.values())


def _time(bare_date_at: time | None = None) -> Field:
    """Make a time field. A bare date means the local time `bare_date_at`, or else 00:00 UTC."""

    def convert(value: Any) -> str | None:
        if isinstance(value, datetime):
            return times.normalize(value)
        text = value.isoformat() if isinstance(value, date) else str.strip(value)
        if bare_date_at is not None and 0 < len(text) <= len("2026-12-25"):
            return times.local(date.fromisoformat(text), bare_date_at)
        return times.normalize(text) if text else None

    return Field(convert, "an ISO 8601 time such as 2026-12-25T09:30:00Z", {"type": "string"})


_NAME = _text(limits.NAME, strip=True)
_ID = _text(limits.NAME, required=True, strip=True)
_TITLE = _text(limits.TITLE, strip=True)
_LONG_TEXT = _text(limits.NOTE)
_PATH = _text(limits.PATH, strip=True)
_FRACTION = _number(0, 1)
_COUNT = _whole_number(0, 10**15)
_BOOLEAN = Field(_boolean, "true or false", {"type": "boolean"})
_NAMES = Field(
    _names,
    f"a list of at most {limits.LIST} texts of at most {limits.NAME} characters",
    {"type": "array", "items": {"type": "string"}},
)
_FILES = Field(
    _files,
    f"a list of at most {limits.LIST} paths or globs inside the repository, relative to its root",
    _NAMES.schema,
)

FIELDS: dict[str, Field] = {
    "content": _text(limits.CONTENT, required=True),
    "query": Field(_query, f"text of at most {limits.QUERY:,} characters", {"type": "string"}),
    "category": _choice(CATEGORIES),
    "source_type": _choice(SOURCE_TYPES),
    "extraction_method": _choice(EXTRACTION_METHODS),
    "origin_type": _choice(ORIGIN_TYPES),
    "rule_certainty": _FRACTION,
    **dict.fromkeys(("source_place", "source_path", "source_section", "quote"), _LONG_TEXT),
    "since": _time(time.min),
    "until": _time(time.max),
    "title": _TITLE,
    "cues": Field(
        _cues,
        f"a list of at most {limits.CUES} phrases of at most {limits.TITLE} characters",
        _NAMES.schema,
    ),
    "files": _FILES,
    "paths": _FILES._replace(convert=_paths),  # files as typed, before they are made relative
    "file_marks": Field(_marks, "a list of texts", _NAMES.schema),
    "source": _text(limits.NOTE, required=True),
    "reply": _choice(REPLIES),
    "limit": _whole_number(1, limits.RECALL_RESULTS),
    "max_tokens": _whole_number(limits.MIN_TOKENS, 1_000_000),
    "start_tokens": _whole_number(200, 1_000_000),
    "half_life_days": _number(0.001, 1_000_000),
    **dict.fromkeys(("id", "memory_id"), _ID),
    **dict.fromkeys(("project", "superseded_by", "author"), _NAME),
    **dict.fromkeys(
        ("intent", "source_id", "context", "learned_words", "rejected_words"), _LONG_TEXT
    ),
    **dict.fromkeys(("tags", "derived_from", "supersedes", "distinct_from", "memory_ids"), _NAMES),
    **dict.fromkeys(
        ("confidence", "source_trust", "min_confidence", "min_trust", "min_match"), _FRACTION
    ),
    **dict.fromkeys(("access_count", "useful_count", "not_useful_count", "count"), _COUNT),
    **dict.fromkeys(("pinned", "active", "received", "useful", "rule", "personal"), _BOOLEAN),
    **dict.fromkeys(("erase", "brief", "all", "read_only", "own"), _BOOLEAN),
    **dict.fromkeys(TIME_COLUMNS, _time()),
}


def echo(value: object) -> str:
    """Format a value for an error message, or hide it if it is long or may be a credential."""
    if isinstance(value, float | bool) or (isinstance(value, int) and abs(value) < 10**18):
        return repr(value)
    if isinstance(value, str) and len(value) <= _LONGEST_ECHO and not credentials.find(value):
        return repr(value)
    return _NOT_SHOWN


def parse(name: str, value: object, called: str | None = None) -> Any:
    """Convert an argument to its stored form, or raise an error that says what is allowed.

    `called` is the argument's name in that error, if it differs from the field's `name`.
    """
    try:
        return FIELDS[name].convert(value)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise refusal(name, value, called) from None


def refusal(name: str, value: object, called: str | None = None) -> InvalidInputError:
    """Build the error for a value that the field does not allow."""
    shown = echo(value)
    given = "" if shown == _NOT_SHOWN else f", not {shown}"
    return InvalidInputError(f"{called or name} must be {FIELDS[name].allowed}{given}.")


def parse_given(values: Mapping[str, object]) -> dict[str, Any]:
    """Parse each value that is not None."""
    return {name: parse(name, value) for name, value in values.items() if value is not None}


def refuse_unknown(given: Mapping[str, object], known: Mapping[str, object]) -> None:
    for name in given:
        if name not in known:
            allowed = ", ".join(known) or "none"
            raise InvalidInputError(f"Unknown argument {echo(name)}; allowed: {allowed}.")

"""The records that the store returns, how they are read from rows, and how text is displayed."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, get_type_hints

from . import times
from .results import Similar

# The values of `origin_type`.
STORED = "stored"  # stored on purpose, by the user or their agent
IMPORTED = "imported"  # read from a file by our importer
TURN = "turn"  # said in an imported conversation
OUTSIDE = "outside"  # read on a web page, in a document or in an API's response
LEARNED = "learned"  # drawn from a session by `learn`, and not yet kept by the owner
ORIGIN_TYPES = (STORED, IMPORTED, TURN, OUTSIDE, LEARNED)

# This prefix of `source_place` marks a file in a repository that git does not ignore.
REPOSITORY = "repository:"
DECIDED = 1.0  # the `rule_certainty` of a memory whose `rule` someone has set

_OPENING_LENGTH = 100
_PLAIN_WORD = re.compile(r"`[^`]*`|(?<![^\s(])([^\W\d_]+(?:['’][^\W\d_]+)?)(?=[.,:;!?)]?(?:\s|$))")
_HANDLE_LENGTH = 8
_PLAIN_LIST = re.compile(r'\["[^"\\]*"(?:,"[^"\\]*")*\]')
_GENERATED_ID = re.compile(r"mem_[0-9a-z]+_[0-9a-z]{6,}")
# These characters can mislead a terminal or a reader: controls, overrides of the writing direction,
# and the Unicode tag characters that spell hidden text.
_CONTROLS = (
    *range(0x20),
    *range(0x7F, 0xA0),
    *range(0x2028, 0x202F),
    *range(0x2066, 0x2070),
    *range(0xFFF9, 0xFFFC),
    *range(0xE0000, 0xE0080),
)
# These are invisible, and text reads the same without them. The two joiners and the emoji
# selectors are not among them, since they change how Persian, Hindi and emoji are drawn.
_INVISIBLE = (
    *(0xAD, 0x34F, 0x61C, 0x180E, 0x200B, 0x200E, 0x200F, 0x3164, 0xFEFF, 0xFFA0),
    *range(0x2060, 0x2066),
    *range(0xFE00, 0xFE0E),
    *range(0xE0100, 0xE01F0),
)
_TO_PRINTABLE = {
    **dict.fromkeys(_CONTROLS, "\ufffd"),
    **dict.fromkeys(_INVISIBLE, ""),
    **dict.fromkeys(map(ord, "\n\u2028\u2029"), "\n"),
    ord("\t"): "\t",
}


@dataclass
class Memory:
    """One row of `memories`. docs/schema.md explains the fields.

    The SQL column lists, the importer's rows and the defaults are all derived from this class.
    `Annotated[TYPE, DEFAULT]` marks a field that a caller may set.
    """

    id: str
    content: Annotated[str, None]
    category: Annotated[str, "fact"]
    tags: Annotated[list[str], []]
    source_type: Annotated[str, "agent_inference"]
    source_id: Annotated[str | None, None]
    extraction_method: Annotated[str, "explicit_statement"]
    confidence: Annotated[float, 0.8]
    source_trust: Annotated[float, 0.8]
    intent: Annotated[str | None, None]
    project: Annotated[str | None, None]
    pinned: Annotated[bool, False]
    expires_at: Annotated[str | None, None]
    derived_from: Annotated[list[str], []]
    created_at: str
    updated_at: str
    last_accessed: str | None
    refreshed_at: str | None
    access_count: int
    useful_count: int
    not_useful_count: int
    active: bool
    superseded_by: str | None
    learned_words: str | None
    rejected_words: str | None
    author: Annotated[str | None, None]
    received: bool
    files: Annotated[list[str], []]
    file_marks: list[str]
    rule: Annotated[bool, None]
    rule_certainty: float
    origin_type: str
    personal: bool
    source_place: str | None
    source_path: str | None
    source_section: str | None
    title: Annotated[str | None, None]
    cues: Annotated[list[str], []]
    quote: str | None

    @property
    def is_turn(self) -> bool:
        return self.origin_type == TURN

    @property
    def is_outside(self) -> bool:
        return self.origin_type == OUTSIDE

    @property
    def is_imported(self) -> bool:
        return self.origin_type == IMPORTED

    @property
    def is_learned(self) -> bool:
        return self.origin_type == LEARNED

    @property
    def is_protected(self) -> bool:
        """Tell whether this is pinned or an explicit rule, which only a deliberate edit weakens."""
        return self.pinned or (self.rule and self.source_type == "explicit")


@dataclass
class Stored(Memory):
    """The result of `store` or `update`: the current version of the memory, and what happened."""

    duplicate: bool = False
    private_removed: bool = False  # <private> text was left out
    # memories that this one may replace or repeat
    similar: list[Similar] = field(default_factory=list)
    spared: list[str] = field(default_factory=list)  # ids that `spare_rules` kept as they were


@dataclass
class Answer:
    """The assistant's last turn in reply to a question."""

    id: str
    content: str


@dataclass
class Hit(Memory):
    """A memory that a search found, with its scores.

    Its `access_count` does not yet include this search.
    """

    relevance_score: float = 0.0
    text_score: float | None = None
    weight: float = 0.0
    truncated: bool = False  # the content was cut to fit max_tokens
    omitted: int = 0  # on the last hit: how many more did not fit
    match: float | None = None  # the estimate, from 0 to 1, that the hit bears on the query
    similarity: float | None = None  # the similarity to the query, according to the embedding model
    newer: str | None = None  # the id of a later memory on the same matter
    rides_with: str | None = None  # the id of the hit whose `newer` brought it into the reply
    answer: Answer | None = None  # for a turn in which the user asks something
    evidence: dict[str, float] | None = None  # the features from which `match` is computed
    stale: list[str] = field(default_factory=list)  # its files, or names in them, that have gone


TYPES = get_type_hints(Memory)
COLUMNS = tuple(TYPES)
# The fields that a caller may set, with their defaults.
DEFAULTS: dict[str, Any] = {
    name: hint.__metadata__[0]
    for name, hint in Memory.__annotations__.items()
    if hasattr(hint, "__metadata__")
}
LIST_COLUMNS = tuple(name for name in COLUMNS if TYPES[name] == list[str])  # stored as JSON
_BOOLEAN_COLUMNS = tuple(name for name in COLUMNS if TYPES[name] is bool)
TIME_COLUMNS = ("expires_at", "created_at", "updated_at", "last_accessed", "refreshed_at")


def decode(value: Any) -> Any:
    """Decode a column that was selected as bytes, since other programs may write invalid UTF-8."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def from_row(row: Sequence[Any]) -> dict[str, Any]:
    """Convert a database row to the fields of a `Memory`, tolerating malformed values.

    The row must start with the columns that the SQL fragment `columns` selects.
    """
    # `decode` is inlined here, because calling it for each column would double the time.
    decoded = [v.decode("utf-8", "replace") if type(v) is bytes else v for v in row]
    values = dict(zip(COLUMNS, decoded, strict=False))
    for name in LIST_COLUMNS:
        values[name] = read_list(values[name])
    for name in _BOOLEAN_COLUMNS:
        values[name] = values[name] == 1
    for name in TIME_COLUMNS:
        if (text := values[name]) and not times.is_normal(text):
            values[name] = read_time(text)
    return values


def read_time(text: str | None) -> str | None:
    """Normalise a stored time. Text that is not a valid time is returned unchanged."""
    try:
        return text and times.normalize(text)
    except (ValueError, OverflowError):
        return text


def date_of(created_at: str) -> str:
    """Return the day of a stored time, in UTC."""
    return (read_time(created_at) or "")[: len("2026-12-25")]


def read_list(text: str | None) -> list[str]:
    """Parse a stored JSON list. Any other text is split at its commas."""
    if not text or text == "[]":
        return []
    if _PLAIN_LIST.fullmatch(text):
        # For a list without escapes, splitting is far quicker than parsing JSON.
        return text[2:-2].split('","')
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, list):
        items = text.split(",")
    return [str(item).encode(errors="replace").decode() for item in items]


to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def handle(memory_id: str) -> str:
    """Return the short form of a generated id. Any other id is returned whole."""
    return memory_id[-_HANDLE_LENGTH:] if _GENERATED_ID.fullmatch(memory_id) else memory_id


def squeeze(text: str) -> str:
    """Remove the spaces around a text, and reduce each run of spaces within it to one."""
    return " ".join(text.split())


def comparable(text: str) -> str:
    """Normalise a text, so that copies which differ in bold type, a full stop or case are equal.

    Case is kept where it may carry meaning, as in `Tabs`, -V, PATH_A and /Users.
    """
    plain = re.sub(r"(?<!\S)\*\*(?=\w)(.+?)\*\*", r"\1", squeeze(text))
    plain = re.sub(r"(?<=[^\s.])[.。]$", "", plain)
    return _PLAIN_WORD.sub(lambda found: found[0].casefold() if found[1] else found[0], plain)


def opening(content: str, length: int = _OPENING_LENGTH) -> str:
    """Return the beginning of a text on one line, with an ellipsis if it was cut."""
    line = squeeze(content[: 4 * length])
    return line if len(line) <= length else line[:length] + "…"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 rule" and "1,200 rules"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def list_names(names: Collection[str], most: int) -> str:
    """Join the first `most` names in sorted order, and say how many more there are."""
    listed = ", ".join(map(one_line, sorted(names)[:most]))
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def rounded(score: float) -> float:
    """Round to five significant digits, so that a faded memory's score does not show as 0."""
    return float(f"{score:.5g}")


def printable(text: str) -> str:
    """Replace terminal controls and direction overrides, and remove invisible characters."""
    return text.replace("\r\n", "\n").translate(_TO_PRINTABLE)


def one_line(text: str) -> str:
    """Make a text printable on one line, so that a line break cannot forge an entry in a list."""
    return printable(squeeze(text))


def to_printable_json(value: object) -> str:
    """Encode a value as one line of JSON, with control and invisible characters escaped."""
    text = to_json(value)
    return text if text.isascii() and "\x7f" not in text else text.translate(_escapes())


@cache
def _escapes() -> dict[int, str]:
    return {code: json.dumps(chr(code))[1:-1] for code in (*_CONTROLS, *_INVISIBLE)} | {
        0x7F: "\\u007f"
    }

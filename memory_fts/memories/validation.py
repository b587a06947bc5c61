"""Validates a record parsed from an imported file, and converts it to a row ready to insert."""

import re
from collections import namedtuple
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from ..core import credentials, fields, limits, records
from ..core.errors import InvalidInputError
from ..core.results import DATE_ORDERS
from ..storage.connections import text_hash
from ..text import spreadsheet

Record = dict[str, Any]  # fields as the input has them, not yet checked

_UNSET = object()  # the record lacks the field, which differs from giving it as None
_DEFAULTS: dict[str, Any] = dict.fromkeys(records.COLUMNS) | fields.DEFAULTS
_DEFAULTS |= {name: 0 for name, kind in records.TYPES.items() if kind is int}
_DEFAULTS |= dict.fromkeys(records.LIST_COLUMNS, "[]")
_DEFAULTS |= {"extraction_method": "structured_import", "active": _UNSET, "received": False}
_TIMES = frozenset(records.TIME_COLUMNS)
_DISTINCT = frozenset(("content", "id"))  # these differ in every record, so they are not cached
_TEXTS = frozenset(
    ("content", "intent", "source_id", "source_section", "learned_words", "rejected_words")
)
_LOCATION = ("source_place", "source_path", "source_section")
_DERIVED = frozenset(("origin_type", "rule_certainty", "personal", *_LOCATION))
# Other people's files use these common names for something else, such as a linter's rule.
_COMMON_NAMES = frozenset(("title", "cues", "rule", "quote"))
_IDS = ("id", "superseded_by")
_MOST_IGNORED = 20
_MOST_CACHED = 20_000
_LONGEST_CACHED = 500


class Vote(NamedTuple):
    useful: bool
    context: str | None
    query: str | None
    created_at: str


# Typed as Any, since a type checker cannot see fields that are computed.
_make_tuple: Any = namedtuple
_Fields: Any = _make_tuple("_Fields", (*records.COLUMNS, "text_hash", "votes"))


class Row(_Fields):  # type: ignore[misc]
    """A checked record: a memory's fields as they are stored (lists as JSON), its hash and votes.

    `id`, `created_at` and `updated_at` are None where the input has none.
    """

    __slots__ = ()
    _make: Callable[..., "Row"]
    _replace: Callable[..., "Row"]


def is_exported(record: Record) -> bool:
    """Tell whether a store wrote the record, rather than a person or another tool."""
    return "id" in record and "updated_at" in record and "access_count" in record


def field_name(heading: str) -> str:
    """Convert a heading such as `Created At` or `createdAt` to `created_at`."""
    return _field_name(heading) if len(heading) <= limits.NAME else heading


@lru_cache(maxsize=20_000)
def _field_name(heading: str) -> str:
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", heading.strip()).lower()


@dataclass
class Rules:
    """How the records of one import are checked, and the defaults for missing fields."""

    now: str
    project: str | None
    allow_secrets: bool
    date_order: str | None
    ignored_fields: set[str] = field(default_factory=set)
    author: str | None = None
    with_private_text: int = 0  # how many records had private text removed
    _cache: dict[object, object] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.date_order not in (None, *DATE_ORDERS):
            raise InvalidInputError("date_order must be dmy or mdy.")

    def ignore(self, name: str) -> None:
        """Remember an unknown field's name, so that the import's report lists it as ignored."""
        if len(self.ignored_fields) < _MOST_IGNORED:
            self.ignored_fields.add(fields.echo(name).strip("'"))

    def row(self, record: Record) -> Row:
        """Check a record and convert it to a row. Raise InvalidInputError if it is invalid."""
        # What a store has exported is kept as it is, even where the Node server allowed more.
        exported = is_exported(record)
        if not exported and (public := credentials.public_fields(record)) != record:
            record = public
            self.with_private_text += 1
        values = _DEFAULTS.copy()
        values["project"], values["author"] = self.project, _UNSET
        cache = self._cache
        votes = []
        for name, value in record.items():
            if name not in _DEFAULTS and (name := field_name(name)) not in _DEFAULTS:
                if name != "feedback":
                    self.ignore(name)
                elif value != []:
                    votes = self._votes(value, exported)
            elif value is None or (value == "" and not exported):
                if name in ("project", "author"):
                    values[name] = None
            elif name in _DERIVED and not exported:  # Only a store's export may set these.
                self.ignore(name)
            elif name in _COMMON_NAMES and not (exported or _is_allowed(name, value)):
                self.ignored_fields.add(
                    f"{name} (some values: must be {fields.FIELDS[name].allowed})"
                )
            elif name in _TIMES:
                values[name] = spreadsheet.parse_time(name, value, self.date_order)
            elif name in _DISTINCT:
                values[name] = self._checked(name, value, exported)
            else:  # cached, since most records repeat a category, tags and source
                kind = type(value)
                shown = repr(value) if kind is list or kind is dict else value
                values[name] = cache.get(key := (name, exported, kind, shown))
                if values[name] is None:
                    values[name] = self._checked(name, value, exported)
                    if len(cache) < _MOST_CACHED and not _is_long(shown):
                        cache[key] = values[name]
        if values["content"] is None:
            raise InvalidInputError("content is missing or blank.")
        if values["author"] is _UNSET:
            # In a conversation the author is the speaker, who is not whoever imports it.
            is_ours = not exported and values["source_type"] != "conversation"
            values["author"] = self.author if is_ours else None
        if values["project"] == fields.NO_PROJECT:
            values["project"] = None
        if not exported:
            values["origin_type"] = records.IMPORTED
        elif values["origin_type"] is None and values["extraction_method"] == "structured_import":
            values["origin_type"] = records.IMPORTED  # formats 1 to 3 had no other mark
        if not values["source_place"]:
            values["source_section"] = None  # CSV writes NULL as an empty text
        if values["active"] is _UNSET:
            values["active"] = not values["superseded_by"]
        return Row._make((*values.values(), text_hash(values["content"]), votes))

    def _checked(self, name: str, given: object, exported: bool) -> object:
        """Validate a value, and return it in the form in which it is stored."""
        value = given if exported and _is_storable(name, given) else fields.parse(name, given)
        self._refuse_credentials({name: value}, exported)
        if name in records.LIST_COLUMNS:
            return records.to_json(value)
        if name in _IDS and not exported and isinstance(value, str) and not value.isprintable():
            return _escape_id(value)
        return value

    def _refuse_credentials(self, values: Record, exported: bool) -> None:
        # Earlier releases stored passwords, and what they wrote must import whole. `doctor` names
        # such memories, and they are given to no colleague and in no brief.
        if not self.allow_secrets:
            credentials.refuse(values, passwords=not exported)

    def _votes(self, entries: object, exported: bool) -> list[Vote]:
        if not isinstance(entries, list | None) or not all(type(e) is dict for e in entries or ()):
            raise InvalidInputError("feedback must be a list of objects.")
        votes = []
        for entry in entries or ():
            texts = {name: entry.get(name) for name in ("context", "query")}
            for name, text in texts.items():
                if text is not None and not _is_storable("content", text):
                    raise fields.refusal("context", text, f"feedback's {name}")
            texts = texts if exported else credentials.public_fields(texts)
            self._refuse_credentials(texts, exported)
            when = spreadsheet.parse_time(
                "created_at", entry.get("created_at") or "", self.date_order
            )
            useful = fields.parse("useful", entry.get("useful"), "feedback's useful")
            votes.append(Vote(useful, texts["context"], texts["query"], when or self.now))
        return votes


def _is_allowed(name: str, value: object) -> bool:
    try:
        fields.parse(name, value)
    except InvalidInputError:
        return False
    return True


def _is_storable(name: str, value: object) -> bool:
    """Tell whether an exported value is valid Unicode text, or a list of it, as its field needs.

    Such a value is imported unchanged, even if it exceeds the usual length limits.
    """
    if name in records.LIST_COLUMNS:
        return isinstance(value, list) and all(_is_storable("content", item) for item in value)
    if name in _TEXTS and isinstance(value, str):
        return value.isascii() or value.encode(errors="replace").decode() == value
    return False


def _escape_id(memory_id: str) -> str:
    """Escape unprintable characters, since a line break would forge an entry in a list of ids."""
    spelled = (c if c.isprintable() else ascii(c).strip("'") for c in memory_id)
    return "".join(spelled)[: limits.NAME]


def _is_long(value: object) -> bool:
    return isinstance(value, str) and len(value) > _LONGEST_CACHED

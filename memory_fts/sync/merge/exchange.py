"""A memory as stores exchange it: its row and history, or a tombstone if it was erased."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ...core import credentials, fields, records
from ...core.errors import InvalidInputError
from ...memories.validation import Record as Record
from ...memories.validation import Row, Rules, is_exported

SYNC_HEADER = "memory_fts_sync"  # the key of a sync file's first line
UNIQUE_ID_LENGTH = 16  # a shorter id, such as a row number, may name another memory elsewhere
BASE = "base"
FADED = "faded"  # the key of the edit time at which `prune` hid an unused memory
_PAST_KEYS = ("edited", "count_changes", "rivals", "cleared")
_OWN_KEYS = frozenset((*_PAST_KEYS, "erased"))
_TOMBSTONE_TEXTS = ("project", "created_at", "author", "digest")
_LATEST = 10**15  # milliseconds, beyond the year 9999
_LARGEST_INTEGER = 2**63
_EPOCH = datetime.fromtimestamp(0, UTC)

# A merge treats each group of columns as one field, which has one edit time and is taken whole from
# one of the two copies.
FIELDS: dict[str, tuple[str, ...]] = {
    name: (name,)
    for name in (*fields.DEFAULTS, "created_at", "active", "superseded_by", "origin_type")
} | {
    "words": ("learned_words", "rejected_words"),
    "files": ("files", "file_marks"),
    "rule": ("rule", "rule_certainty"),
    "location": ("source_place", "source_path", "source_section"),
}


class Vote(NamedTuple):
    created_at: str
    id: str | None  # None for a vote from before format 2
    useful: bool
    context: str | None
    query: str | None


class Past(NamedTuple):
    """The history that a merge needs beside a memory's row. The migrations explain its tables."""

    votes: Sequence[Vote] = ()
    edited: Mapping[str, int] = {}  # by field, and BASE: milliseconds since 1970
    # By change id, what was added to useful_count and not_useful_count.
    count_changes: Mapping[str, Sequence[int]] = {}
    rivals: Mapping[str, str | None] = {}  # by losing successor: the version that was hidden
    cleared: Sequence[str] = ()  # memories that a review found not to conflict with it


class Copy(NamedTuple):
    """One store's copy of a memory."""

    row: Row
    past: Past

    @property
    def id(self) -> str:
        return self.row.id or ""

    @property
    def base(self) -> int:
        """Return when the fields that have no edit time of their own were last changed."""
        return self.past.edited.get(BASE, milliseconds(self.row.updated_at))


class Tombstone(NamedTuple):
    """The record that a memory was erased."""

    id: str
    project: str | None
    created_at: str  # tells apart memories whose ids are only row numbers
    # The migrations explain the remaining fields, which are columns of `memory_erasures`.
    author: str | None = None
    by_owner: bool | None = None
    received: bool = False
    digest: str | None = None

    def record(self) -> Record:
        """Return the tombstone as it is exported, without the optional fields that are unset."""
        unset = self._field_defaults.items()
        return dict(item for item in self._asdict().items() if item not in unset)


class Item(NamedTuple):
    """A validated line of an export or a sync file. Any of its parts may be absent."""

    row: Row | None
    past: Past | None
    erased: Sequence[Tombstone]


def milliseconds(time: str | None) -> int:
    """Convert a time to milliseconds since 1970, or to 0 if it is missing or unreadable."""
    try:
        return round((datetime.fromisoformat(time or "") - _EPOCH).total_seconds() * 1000)
    except (ValueError, TypeError):
        return 0


def is_same_memory(memory_id: str, created_at: object, other_created_at: str | None) -> bool:
    """Tell whether two records with this id are the same memory."""
    return len(memory_id) >= UNIQUE_ID_LENGTH or created_at == other_created_at


def canonical(edited: Mapping[str, int], updated_at: str | None) -> Mapping[str, int]:
    """Return the edit times, or an empty mapping if they only repeat `updated_at`."""
    return {} if edited == {BASE: milliseconds(updated_at)} else edited


def stored_copy(record: Record) -> Copy:
    """Make a `Copy` from one of this store's own records, which needs no validation."""
    lists = {name: records.to_json(record[name]) for name in records.LIST_COLUMNS}
    values: dict[str, Any] = {name: record[name] for name in records.COLUMNS} | lists
    votes = [
        Vote(**{"id": None, **vote, "created_at": vote["created_at"] or record["created_at"]})
        for vote in record["feedback"]
    ]
    past = Past(votes, **{key: record[key] for key in _PAST_KEYS if key in record})
    return Copy(Row(**values, text_hash=0, votes=[]), past)


def check(record: Record, rules: Rules) -> Item | None:
    """Validate a line that a store wrote. Return None for any other kind of record."""
    if "content" not in record and (SYNC_HEADER in record or record.keys() == {"erased"}):
        return Item(None, None, _tombstones(record.get("erased", [])))
    if "feedback" not in record or not is_exported(record) or record.get("lossy"):
        return None
    if record["id"] in (None, ""):
        return None
    if not record["feedback"] and _OWN_KEYS.isdisjoint(record):
        return Item(_with_times(rules.row(record), rules), None, ())
    row = _with_times(rules.row({k: v for k, v in record.items() if k not in _OWN_KEYS}), rules)
    past = _past(record, row, rules)
    return Item(row._replace(votes=[]), past, _tombstones(record.get("erased", [])))


def _with_times(row: Row, rules: Rules) -> Row:
    if row.created_at and row.updated_at:
        return row
    time = row.created_at or row.updated_at or rules.now
    return row._replace(created_at=time, updated_at=time)


def _past(record: Record, row: Row, rules: Rules) -> Past:
    votes = [
        Vote(
            vote.created_at if given.get("created_at") else row.created_at or "",
            _name("feedback's id", given["id"], rules) if "id" in given else None,
            *(vote.useful, vote.context, vote.query),
        )
        for vote, given in zip(row.votes, record["feedback"] or (), strict=True)
    ]
    edited, changes, rivals = (_mapping(record, key) for key in _PAST_KEYS[:3])
    if not edited.keys() <= {BASE, FADED, *FIELDS} or not _are_integers(edited.values(), _LATEST):
        raise InvalidInputError("edited must give fields their times in milliseconds.")
    for pair in changes.values():
        if (
            not isinstance(pair, list)
            or len(pair) != 2
            or not _are_integers(pair, _LARGEST_INTEGER)
        ):
            raise InvalidInputError("count_changes must give each id two whole numbers.")
    if not isinstance(cleared := record.get("cleared", []), list):
        raise InvalidInputError("cleared must be a list of ids.")
    return Past(
        votes,
        canonical({BASE: milliseconds(row.updated_at)} | edited, row.updated_at),
        {_name("an id in count_changes", key, rules): pair for key, pair in changes.items()},
        {
            _name("an id in rivals", key, rules): (
                "" if hidden == "" else _name("an id in rivals", hidden, rules)
            )
            for key, hidden in rivals.items()
        },
        sorted({_name("an id in cleared", other, rules) for other in cleared}),
    )


def _tombstones(entries: object) -> list[Tombstone]:
    """Parse tombstones, checking only types, so that an invalid memory can still be erased."""
    if not isinstance(entries, list) or not all(type(entry) is dict for entry in entries):
        raise InvalidInputError("erased must be a list of objects.")
    found = []
    for entry in entries:
        texts = [entry.get("id"), *(entry.get(key) or "" for key in _TOMBSTONE_TEXTS)]
        if not all(isinstance(text, str) for text in texts):
            raise InvalidInputError(f"erased must give id, {', '.join(_TOMBSTONE_TEXTS)} as text.")
        memory_id, project, created_at, author, digest = (
            text.encode(errors="replace").decode() for text in texts
        )
        by_owner = None if entry.get("by_owner") is None else entry["by_owner"] is True
        whose = (author or None, by_owner, bool(entry.get("received")))
        found.append(Tombstone(memory_id, project or None, created_at, *whose, digest or None))
    return found


def _mapping(record: Record, key: str) -> dict[str, Any]:
    if not isinstance(value := record.get(key, {}), dict):
        raise InvalidInputError(f"{key} must be an object.")
    return value


def _are_integers(values: Iterable[object], bound: int) -> bool:
    return all(type(value) is int and abs(value) < bound for value in values)


def _name(called: str, value: object, rules: Rules) -> str:
    name: str = fields.parse("id", value, called)
    if not rules.allow_secrets:
        credentials.refuse({called: name})
    return name

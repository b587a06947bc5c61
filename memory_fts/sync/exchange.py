"""Defines a memory as stores exchange it, checks it as it arrives, and reads and writes it here.

What is exchanged is the memory's row and its history, or a tombstone if it was erased.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import apsw

from ..core import credentials, fields, records
from ..core.errors import InvalidInputError
from ..memories.validation import Record as Record
from ..memories.validation import Row, Rules, is_exported
from ..storage.new_rows import bulk_loading
from ..storage.sqlfiles import sql

SYNC_HEADER = "memory_fts_sync"  # the key of a sync file's first line
UNIQUE_ID_LENGTH = 16  # a shorter id, such as a row number, may name another memory elsewhere
BASE = "base"  # the key of the edit time of all fields that have none of their own
FADED = "faded"  # the key of the edit time at which `prune` hid an unused memory
_HISTORY_KEYS = ("edited", "count_changes", "rivals", "cleared")
_OWN_KEYS = frozenset((*_HISTORY_KEYS, "erased"))
_TOMBSTONE_TEXTS = ("project", "created_at", "author", "digest")
_LATEST = 10**15  # milliseconds, beyond the year 9999
_INTEGER_LIMIT = 2**63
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


class History(NamedTuple):
    """A memory's votes, edit times and other data that a merge needs besides its row.

    The migrations explain the tables that hold them.
    """

    votes: Sequence[Vote] = ()
    edited: Mapping[str, int] = {}  # by field, and BASE: milliseconds since 1970
    # By change id, what was added to useful_count and not_useful_count.
    count_changes: Mapping[str, Sequence[int]] = {}
    rivals: Mapping[str, str | None] = {}  # by losing successor: the version that was hidden
    cleared: Sequence[str] = ()  # memories that a review found not to conflict with it


class Copy(NamedTuple):
    """One store's copy of a memory."""

    row: Row
    history: History

    @property
    def id(self) -> str:
        return self.row.id or ""

    @property
    def base(self) -> int:
        """Return when the fields that have no edit time of their own were last changed."""
        return self.history.edited.get(BASE, milliseconds(self.row.updated_at))

    def edit(self, field: str, time: int, **values: object) -> "Copy":
        """Return this copy with the new values, and with `time` as the edit time of `field`."""
        edited = {BASE: self.base, **self.history.edited, field: time}
        return Copy(self.row._replace(**values), self.history._replace(edited=edited))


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
    """A validated line of an export or a sync file: a memory, records of erasures, or both."""

    row: Row | None
    history: History | None
    erased: Sequence[Tombstone]


def milliseconds(time: str | None) -> int:
    """Convert a time to milliseconds since 1970, or to 0 if it is missing or unreadable."""
    try:
        return round((datetime.fromisoformat(time or "") - _EPOCH).total_seconds() * 1000)
    except (ValueError, TypeError):
        return 0


def is_same_memory(memory_id: str, created_at: object, other_created_at: str | None) -> bool:
    """Tell whether two records with this id are one memory, and do not just share the id.

    A long id is unique. For a short one, such as "1", the creation times must be equal too.
    """
    return len(memory_id) >= UNIQUE_ID_LENGTH or created_at == other_created_at


def informative_times(edited: Mapping[str, int], updated_at: str | None) -> Mapping[str, int]:
    """Return a memory's edit times to store, or none if they only repeat its `updated_at`."""
    return {} if edited == {BASE: milliseconds(updated_at)} else edited


def as_copy(record: Record) -> Copy:
    """Make a `Copy` from one of this store's own records, which needs no validation."""
    lists = {name: records.to_json(record[name]) for name in records.LIST_COLUMNS}
    values: dict[str, Any] = {name: record[name] for name in records.COLUMNS} | lists
    votes = [
        Vote(**{"id": None, **vote, "created_at": vote["created_at"] or record["created_at"]})
        for vote in record["feedback"]
    ]
    history = History(votes, **{key: record[key] for key in _HISTORY_KEYS if key in record})
    return Copy(Row(**values, text_hash=0, votes=[]), history)


def check(record: Record, rules: Rules) -> Item | None:
    """Validate a line of an export or a sync file. Return None for a record in another format."""
    if "content" not in record and (SYNC_HEADER in record or record.keys() == {"erased"}):
        return Item(None, None, _tombstones(record.get("erased", [])))
    if "feedback" not in record or not is_exported(record) or record.get("lossy"):
        return None
    if record["id"] in (None, ""):
        return None
    row = rules.row({key: value for key, value in record.items() if key not in _OWN_KEYS})
    if not (row.created_at and row.updated_at):
        time = row.created_at or row.updated_at or rules.now
        row = row._replace(created_at=time, updated_at=time)
    if not record["feedback"] and _OWN_KEYS.isdisjoint(record):
        return Item(row, None, ())  # Most lines of a large export have no history.
    history = _history(record, row, rules)
    return Item(row._replace(votes=[]), history, _tombstones(record.get("erased", [])))


def _history(record: Record, row: Row, rules: Rules) -> History:
    def checked_id(value: object, called: str) -> str:
        parsed: str = fields.parse("id", value, called)
        if not rules.allow_secrets:
            credentials.refuse({called: parsed})
        return parsed

    votes = []
    for vote, given in zip(row.votes, record["feedback"] or (), strict=True):
        time = vote.created_at if given.get("created_at") else row.created_at
        vote_id = checked_id(given["id"], "feedback's id") if "id" in given else None
        votes.append(Vote(time, vote_id, vote.useful, vote.context, vote.query))
    edited, changes, rivals, cleared = {}, {}, {}, record.get("cleared", [])
    for field, time in _entries(record, "edited"):
        if field not in (BASE, FADED, *FIELDS) or not _are_integers([time], _LATEST):
            raise InvalidInputError("edited must give fields their times in milliseconds.")
        edited[field] = time
    for key, pair in _entries(record, "count_changes"):
        if not (isinstance(pair, list) and len(pair) == 2 and _are_integers(pair, _INTEGER_LIMIT)):
            raise InvalidInputError("count_changes must give each id two whole numbers.")
        changes[checked_id(key, "an id in count_changes")] = pair
    for key, hidden in _entries(record, "rivals"):
        hidden_id = "" if hidden == "" else checked_id(hidden, "an id in rivals")
        rivals[checked_id(key, "an id in rivals")] = hidden_id
    if not isinstance(cleared, list):
        raise InvalidInputError("cleared must be a list of ids.")
    cleared = sorted({checked_id(other, "an id in cleared") for other in cleared})
    times = informative_times({BASE: milliseconds(row.updated_at)} | edited, row.updated_at)
    return History(votes, times, changes, rivals, cleared)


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


def _entries(record: Record, key: str) -> Iterable[tuple[str, Any]]:
    if not isinstance(value := record.get(key, {}), dict):
        raise InvalidInputError(f"{key} must be an object.")
    return value.items()


def _are_integers(values: Iterable[object], bound: int) -> bool:
    return all(type(value) is int and abs(value) < bound for value in values)


def select_records(
    connection: apsw.Connection, condition: str, bindings: Mapping[str, Any]
) -> Iterator[Record]:
    """Yield memories as export records, chosen by `where_CONDITION` in merging.sql."""
    query = f"{sql('merging.select')} {sql(f'merging.where_{condition}')}"
    for row in connection.execute(query, bindings):
        record = records.from_row(row)
        record["feedback"] = []
        if row[-1]:
            _add_history(connection, record)
        yield record


def _add_history(connection: apsw.Connection, record: Record) -> None:
    which = {"id": record["id"]}
    for useful, context, query, time, vote_id in connection.execute(sql("merging.votes"), which):
        vote = {
            "useful": bool(useful),
            "context": records.decode(context),
            "query": records.decode(query),
            "created_at": records.read_time(records.decode(time)),
        }
        record["feedback"].append(vote | {"id": vote_id} if vote_id else vote)
    found = connection.execute(sql("merging.history"), which).get
    edited, *rest = (json.loads(records.decode(text)) for text in found)
    values = (informative_times(edited, record["updated_at"]), *rest)
    record |= {key: value for key, value in zip(_HISTORY_KEYS, values, strict=True) if value}


def select_copies(connection: apsw.Connection, ids: Iterable[str]) -> dict[str, Copy]:
    found = select_records(connection, "ids", {"ids": records.to_json(list(ids))})
    return {record["id"]: as_copy(record) for record in found}


def find_copy(connection: apsw.Connection, memory_id: str) -> Copy | None:
    return select_copies(connection, [memory_id]).get(memory_id)


def select_tombstones(
    connection: apsw.Connection, statement: str, bindings: Mapping[str, Any]
) -> list[Tombstone]:
    found = []
    for row in connection.execute(sql(statement), bindings):
        stored = Tombstone._make(map(records.decode, row))
        by_owner = None if stored.by_owner is None else bool(stored.by_owner)
        found.append(stored._replace(by_owner=by_owner, received=bool(stored.received)))
    return found


def insert(connection: apsw.Connection, new: Sequence[Copy], now: str) -> None:
    connection.execute(sql("transfer.create_staging"))
    width = len(records.COLUMNS) + 1  # The extra field is the hash of the text.
    connection.executemany(sql("transfer.stage"), [copy.row[:width] for copy in new])
    with bulk_loading(connection):
        connection.execute(sql("transfer.store_staged"), {"now": now})
    for copy in new:
        if any(copy.history):
            _write_history(connection, copy, History())


def update(connection: apsw.Connection, old: Copy, new: Copy) -> None:
    """Replace the stored copy `old` with the merged copy `new`, including its history.

    The SQL triggers record the update as a local edit, so the merged edit times are written last.
    """
    before, values = old.row._asdict(), new.row._asdict()
    changed = {"updated_at", *(name for name in records.COLUMNS if values[name] != before[name])}
    assignments = ", ".join(f"{name} = :{name}" for name in sorted(changed))
    connection.execute(sql("merging.update").replace("ASSIGNMENTS", assignments), values)
    connection.execute(sql("merging.clear_history"), {"id": new.id})
    _write_history(connection, new, old.history)


def _write_history(connection: apsw.Connection, copy: Copy, old: History) -> None:
    history = copy.history
    rows = {
        "merging.add_edit": {BASE: copy.base, **history.edited}.items(),
        "merging.add_count_change": [(key, *pair) for key, pair in history.count_changes.items()],
        "merging.add_rival": history.rivals.items(),
    }
    for statement, values in rows.items():
        connection.executemany(sql(statement), [(copy.id, *row) for row in values])
    for other in history.cleared:
        connection.execute(sql("memories.clear"), {"id": copy.id, "other": other})
    kept = len(old.votes)
    if list(history.votes[:kept]) != list(old.votes):
        connection.execute(sql("merging.clear_votes"), {"id": copy.id})
        kept = 0
    for vote in history.votes[kept:]:
        connection.execute(sql("merging.add_vote"), vote._asdict() | {"memory_id": copy.id})

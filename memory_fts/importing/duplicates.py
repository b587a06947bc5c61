"""Finds out which of the rows to import are already in the store, or were removed from it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import apsw

from ..admin.erasure import digest
from ..core import records, scopes
from ..memories import writes
from ..memories.validation import Row
from ..storage.connections import connect
from ..storage.sqlfiles import sql
from ..sync.exchange import UNIQUE_ID_LENGTH

# A text that more memories than this have is read from the store once, and not for each batch.
_FREQUENT = 8
_BEFORE_ALL = -(2**63)  # lower than any seq
_MOST_IN_MEMORY = 20_000  # identities; more than this are moved to the temporary database

# What makes two memories the same: a hash of their text and scope, and their category, project,
# source and creation time. None matches any value.
_Identity = tuple[bytes, str | None, str | None, str | None, str | None]


class Pending(NamedTuple):
    """A validated record that has yet to be written."""

    row: Row
    key: str | None = None  # for another tool's record: the name that its links use for it
    replaces: tuple[str, ...] = ()  # the ids of its earlier versions


class Verdict(NamedTuple):
    """The result of a row's duplicate check: whether it is new, already stored or was removed."""

    # "superseded" means that the row is stored, but the file says that it has been replaced since.
    # "dismissed" means that someone forgot, corrected or erased an earlier version of the row.
    kind: Literal["new", "duplicate", "superseded", "erased", "dismissed"]
    id: str  # the id that the row has, or will have, in the store


class ErasedTexts:
    """The imported texts that were erased, of which the store keeps only hashes."""

    def __init__(self, connection: apsw.Connection) -> None:
        self.hashes = set(connection.execute(sql("transfer.erased_texts")))

    def includes(self, text: str, project: str | None) -> bool:
        """Tell whether a memory with this text was erased, either in `project` or without one."""
        if not self.hashes:
            return False
        text_hash = digest(text)
        return (text_hash, "") in self.hashes or (text_hash, project) in self.hashes


class Duplicates:
    """Finds the rows of an import that are already stored: by id, or else by text.

    For the lookup by text, it caches memories' ids by identity: text, category, project, source and
    creation time. The cache overflows into a temporary database, which bounds memory use. In a dry
    run, it also stands in for the rows that earlier batches would have stored.
    """

    def __init__(self, dry_run: bool, ids_being_hidden: set[str], machine: str) -> None:
        """Prepare the lookups. A memory that this import is about to hide is no row's duplicate."""
        self._dry_run = dry_run
        self._ids_being_hidden = ids_being_hidden
        self._machine = machine
        self._scratch = connect("", create=True)
        self._scratch.execute(sql("transfer.create_scratch")).fetchall()
        self._identities: dict[_Identity, str] = {}  # the memory's id for each recent identity
        self._read_up_to: dict[int, int] = {}  # the last seq read, by a frequent text's hash
        self._must_read_unhashed = dry_run  # a real import gives every stored row its hash

    def close(self) -> None:
        self._scratch.close()

    def judge(
        self, connection: apsw.Connection, batch: list[Pending], earlier_ids: Mapping[str, set[str]]
    ) -> list[Verdict]:
        """Decide for each row whether it is new, already stored, or was removed from the store.

        `earlier_ids` maps a conversation turn's id to the ids of its drafts, its copies and the
        prompt that led to it. If someone removed one of those, the turn is not added.
        """
        ids = {"ids": records.to_json([pending.row.id for pending in batch if pending.row.id])}
        found = list(connection.execute(sql("transfer.by_id"), ids))
        found += self._scratch.execute(sql("transfer.simulated_by_id"), ids)
        stored = {
            memory_id: (text_hash, is_replaced) for memory_id, text_hash, is_replaced in found
        }
        erased = defaultdict(list)
        for memory_id, created_at in connection.execute(sql("transfer.erased"), ids):
            erased[memory_id].append(created_at)
        erased_texts = ErasedTexts(connection)
        known = [_by_id(connection, p.row, stored, erased, erased_texts) for p in batch]
        rest = [pending for pending, verdict in zip(batch, known, strict=True) if not verdict]
        taken = dict.fromkeys(erased) | {name: text_hash for name, (text_hash, _) in stored.items()}
        with self._scratch:
            by_text = iter(list(self._by_text(connection, rest, taken)))
        verdicts = [verdict or next(by_text) for verdict in known]

        earlier = [earlier_ids.get(pending.row.id, pending.replaces) for pending in batch]
        ids = {"ids": records.to_json([old_id for old_ids in earlier for old_id in old_ids])}
        dismissed = {name for (name,) in connection.execute(sql("transfer.dismissed"), ids)}
        for index, old_ids in enumerate(earlier):
            if verdicts[index].kind == "new" and not dismissed.isdisjoint(old_ids):
                verdicts[index] = Verdict("dismissed", verdicts[index].id)
        return verdicts

    def _by_text(
        self, connection: apsw.Connection, batch: list[Pending], taken: dict[str, int | None]
    ) -> Iterator[Verdict]:
        """Check for duplicates by text, for the rows that were not found by their id.

        `taken` maps each id in use to the hash of its text.
        """
        counts = Counter(pending.row.text_hash for pending in batch)
        counts += self._read_same_texts(connection, counts)
        for row, key, _ in batch:
            if taken.get(row.id) == row.text_hash:  # an earlier row of this batch has the id
                yield Verdict("duplicate", row.id)
                continue
            # An id that belongs to another text is ignored. That is common when ids are numbers.
            own_id = None if row.id in taken else row.id
            memory_id = own_id or writes.new_id()
            if own_id:
                taken[own_id] = row.text_hash
                if self._dry_run:
                    simulated = (own_id, row.text_hash, bool(row.superseded_by))
                    self._scratch.execute(sql("transfer.remember_simulated"), simulated)
            if self._dry_run or counts[row.text_hash] > 1 or row.text_hash in self._read_up_to:
                text = _text_key(row.content, row.files, row.file_marks, row.tags)
                if not own_id and (duplicate_id := self._find(text, row, key is not None)):
                    yield Verdict("duplicate", duplicate_id)
                    continue
                self._remember(
                    memory_id, text, row.category, row.project, row.source_id, row.created_at
                )
            yield Verdict("new", memory_id)

    def _read_same_texts(self, connection: apsw.Connection, hashes: Iterable[int]) -> Counter[int]:
        """Cache the stored memories that have these text hashes, and count them by hash."""
        if self._must_read_unhashed:
            self._must_read_unhashed = False
            for stored in connection.execute(sql("transfer.without_hash")):
                self._remember_stored(*stored)
        if not (self._dry_run or self._read_up_to):
            # The next lines read all that this batch needs, so the earlier identities can go.
            self._identities.clear()
            self._scratch.execute(sql("transfer.clear_identities"))
        after = {text_hash: self._read_up_to.get(text_hash, _BEFORE_ALL) for text_hash in hashes}
        wanted = {"hashes": records.to_json(after), "machine": self._machine}
        counts: Counter[int] = Counter()
        for text_hash, seq, *stored in connection.execute(sql("transfer.by_hash"), wanted):
            self._remember_stored(*stored)
            counts[text_hash] += 1
            if counts[text_hash] > _FREQUENT or text_hash in self._read_up_to:
                self._read_up_to[text_hash] = max(seq, self._read_up_to.get(text_hash, seq))
        return counts

    def _remember_stored(self, memory_id: str, *columns: Any) -> None:
        if memory_id not in self._ids_being_hidden:
            content, category, project, source, time, *scope = map(records.decode, columns)
            text = _text_key(content, *scope)
            self._remember(memory_id, text, category, project, source, records.read_time(time))

    def _remember(
        self, memory_id: str, text: bytes, category: Any, project: Any, source: Any, time: Any
    ) -> None:
        """Cache a memory's id under each key by which `_find` may look for a duplicate of it."""
        identities = self._identities
        for its_source in (None, source):
            identities[text, category, project, its_source, None] = memory_id
            identities[text, category, project, its_source, time] = memory_id
        if source and "#" in source and not source.endswith("#"):  # another tool's TOOL:FILE#RECORD
            identities[text, None, None, source, None] = memory_id
            identities[text, None, project, source, None] = memory_id
        if len(identities) > _MOST_IN_MEMORY:
            rows = sorted((_packed(identity), its_id) for identity, its_id in identities.items())
            self._scratch.executemany(sql("transfer.remember_identity"), rows)
            identities.clear()

    def _find(self, text: bytes, row: Row, is_foreign: bool) -> str | None:
        """Return the id of a memory that the row repeats.

        The same words in another conversation, or with another stated time, are another memory.
        """
        conversation = row.source_id if row.source_type == "conversation" else None
        identities: list[_Identity] = [
            (text, row.category, row.project, conversation, row.created_at)
        ]
        if is_foreign:  # the same record of another tool's file, even if its category has changed
            identities.append((text, None, row.project, row.source_id, None))
        for identity in identities:
            if identity in self._identities:
                return self._identities[identity]
            lookup = self._scratch.execute(sql("transfer.identity"), (_packed(identity),))
            if memory_id := lookup.get:
                return str(memory_id)
        return None


def _by_id(
    connection: apsw.Connection,
    row: Row,
    stored: Mapping[str, tuple[int, bool]],
    erased: Mapping[str, list[str]],
    erased_texts: ErasedTexts,
) -> Verdict | None:
    """Return a verdict if the row's id is stored or was erased, or if its text was erased.

    `stored` has each id's text hash and whether it is superseded. `erased` has its creation times.
    """
    if not row.id:
        return Verdict("erased", "") if erased_texts.includes(row.content, row.project) else None
    if row.id in stored:
        text_hash, is_replaced = stored[row.id]
        if text_hash != row.text_hash:
            # A CSV export shows control characters as U+FFFD and leaves invisible ones out.
            content = connection.execute(sql("transfer.content"), {"id": row.id}).get
            shown = records.printable(records.decode(content) or "")
            if records.squeeze(shown) != records.squeeze(row.content):
                return None
        is_change = row.superseded_by and not is_replaced
        return Verdict("superseded" if is_change else "duplicate", row.id)
    if row.id in erased and (row.created_at in erased[row.id] or len(row.id) >= UNIQUE_ID_LENGTH):
        return Verdict("erased", row.id)
    return None


def _text_key(content: str, files: str, marks: str | None, tags: str | None) -> bytes:
    """Hash a normalised text with its scope, so that equal texts of different scopes stay apart.

    The same words may be written for two folders, or both as a rule and as a step of a skill.
    """
    text = records.comparable(content)
    if f'"{scopes.DECLARED}"' in (marks or ""):
        text += f"\0{files}"
    if f'"{scopes.NOT_STANDING}"' in (tags or ""):
        text += "\0"
    return _packed(text)


def _packed(value: _Identity | str) -> bytes:
    return hashlib.blake2b(ascii(value).encode(), digest_size=16).digest()

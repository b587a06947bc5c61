"""Finds out which of the rows to import are already in the store, or were erased from it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import apsw

from ..admin.erasure import digest
from ..core import records, scopes
from ..memories import writes
from ..memories.validation import Row
from ..storage.connections import connect
from ..storage.sqlfiles import sql
from ..sync.merge.exchange import UNIQUE_ID_LENGTH

# A text that more memories than this have is read from the store once, and not for each batch.
_FREQUENT = 8
_MOST_IN_MEMORY = 100_000
_LONGEST_UNHASHED = 500
_BEFORE_ALL = -(2**63)


class Pending(NamedTuple):
    """A validated record that has yet to be written."""

    row: Row
    key: str | None = None  # for another tool's record: the name that its links use for it
    replaces: tuple[str, ...] = ()  # the ids of its earlier versions


class Verdict(NamedTuple):
    # "superseded" means that the row is stored, but the file says that it has been replaced since.
    # "dismissed" means that someone forgot, corrected or erased an earlier version of the row.
    kind: Literal["new", "duplicate", "superseded", "erased", "dismissed"]
    id: str  # the id that the row has, or will have, in the store


class _ById(NamedTuple):
    text_hash: int
    is_replaced: bool


# A record without an id is identified by its text's hash, text, category, project, source and time.
# None stands for any value. Identities are only compared as a whole.
_Identity = tuple[int, str, str | None, str | None, str | None, str | None]


class Duplicates:
    """Classifies each batch's rows. In a dry run it remembers what would have been stored."""

    def __init__(self, dry_run: bool, leaving: set[str], machine: str) -> None:
        """Prepare to check one import's rows for duplicates.

        `leaving` holds the ids of the memories that this import is about to hide.
        """
        self._dry_run = dry_run
        self._leaving = leaving
        self._machine = machine
        self._scratch = connect("", create=True)
        self._scratch.execute(sql("transfer.create_scratch")).fetchall()
        self._read_up_to: dict[int, int] = {}  # the last seq read, by a frequent text's hash
        self._seen: dict[_Identity, str] = {}  # the id of a memory with each identity
        self._is_first_batch = True

    def close(self) -> None:
        self._scratch.close()

    def judge(self, connection: apsw.Connection, batch: list[Pending]) -> list[Verdict]:
        """Return a verdict for each row of the batch, in order."""
        ids = {"ids": records.to_json([row.id for row, _, _ in batch if row.id])}
        found = [*connection.execute(sql("transfer.by_id"), ids)]
        if self._dry_run:
            found += self._scratch.execute(sql("transfer.simulated_by_id"), ids)
        by_id = {memory_id: _ById(*stored) for memory_id, *stored in found}
        erased = set(connection.execute(sql("transfer.erased"), ids))
        erased_ids = {memory_id for memory_id, _ in erased}
        erased_texts = set(connection.execute(sql("transfer.erased_texts")))
        verdicts = [
            _by_id(connection, row, by_id, erased, erased_ids)
            if row.id
            else _by_erased_text(row, erased_texts)
            for row, _, _ in batch
        ]
        open_rows = [p.row for p, verdict in zip(batch, verdicts, strict=True) if not verdict]
        counts = Counter(row.text_hash for row in open_rows)
        self._read_same_hashes(connection, counts)
        judged = [
            verdict or self._by_text(pending, by_id, erased_ids, counts)
            for pending, verdict in zip(batch, verdicts, strict=True)
        ]
        if self._dry_run:
            with self._scratch:
                simulated = ((memory_id, *stored) for memory_id, stored in by_id.items())
                self._scratch.executemany(sql("transfer.remember_simulated"), simulated)
        self._spill()
        self._seen.clear()
        return judged

    def _by_text(
        self, pending: Pending, by_id: dict[str, _ById], erased_ids: set[str], counts: Counter[int]
    ) -> Verdict:
        row = pending.row
        if row.id in by_id and by_id[row.id].text_hash == row.text_hash:  # earlier in this batch
            return Verdict("duplicate", row.id)
        # An id that belongs to another text is ignored. That is common when ids are row numbers.
        own_id = None if row.id in by_id or row.id in erased_ids else row.id
        memory_id = own_id or writes.new_id()
        if own_id:
            by_id[own_id] = _ById(row.text_hash, bool(row.superseded_by))
        is_remembered = self._dry_run or row.text_hash in self._read_up_to
        if is_remembered or counts[row.text_hash] > 1:
            text = _compact(row.content) + _scope_suffix(row.files, row.file_marks, row.tags)
            for identity in () if own_id else _identities(text, pending):
                duplicate_id = self._seen.get(identity)
                if is_remembered and not duplicate_id:
                    lookup = sql("transfer.recall_identity")
                    duplicate_id = self._scratch.execute(lookup, (_packed(identity),)).get
                if duplicate_id:
                    return Verdict("duplicate", duplicate_id)
            full = (row.text_hash, text, row.category, row.project, row.source_id, row.created_at)
            self._register(full, memory_id)
        return Verdict("new", memory_id)

    def _read_same_hashes(self, connection: apsw.Connection, counts: Counter[int]) -> None:
        """Register the stored memories that have one of these hashes, and add them to `counts`."""
        if self._dry_run and self._is_first_batch:
            self._register_rows(connection.execute(sql("transfer.without_hash")), Counter())
            self._is_first_batch = False
        after = {number: self._read_up_to.get(number, _BEFORE_ALL) for number in counts}
        stored: Counter[int] = Counter()
        hashes = {"hashes": records.to_json(after), "machine": self._machine}
        self._register_rows(
            connection.execute(sql("transfer.by_hash"), hashes), stored, is_in_order=True
        )
        counts.update(stored)

    def _register_rows(
        self, rows: Iterable[Any], stored: Counter[int], is_in_order: bool = False
    ) -> None:
        for text_hash, seq, memory_id, *texts in rows:
            stored[text_hash] += 1
            if is_in_order and (stored[text_hash] > _FREQUENT or text_hash in self._read_up_to):
                self._read_up_to[text_hash] = max(seq, self._read_up_to.get(text_hash, seq))
            if memory_id not in self._leaving:
                content, category, project, source_id, time, *scope = map(records.decode, texts)
                time = records.read_time(time)
                text = _compact(content) + _scope_suffix(*scope)
                self._register((text_hash, text, category, project, source_id, time), memory_id)
            if len(self._seen) > _MOST_IN_MEMORY and len(self._seen) % _MOST_IN_MEMORY < _FREQUENT:
                self._spill()

    def _register(self, full: _Identity, memory_id: str) -> None:
        """Register the memory under each identity by which a later record could match it."""
        text_hash, text, category, project, source_id, created_at = full
        for source in {None, source_id}:
            self._seen[text_hash, text, category, project, source, None] = memory_id
            self._seen[text_hash, text, category, project, source, created_at] = memory_id
        if _names_a_record(source_id):
            self._seen[text_hash, text, None, None, source_id, None] = memory_id
            self._seen[text_hash, text, None, project, source_id, None] = memory_id

    def _spill(self) -> None:
        """Move identities that must outlast this batch from memory to the scratch database."""
        if not self._dry_run and not self._read_up_to:
            return
        lasting = [key for key in self._seen if self._dry_run or _hash_of(key) in self._read_up_to]
        pairs = sorted((_packed(identity), self._seen.pop(identity)) for identity in lasting)
        with self._scratch:
            self._scratch.executemany(sql("transfer.remember_identity"), pairs)


def _by_id(
    connection: apsw.Connection,
    row: Row,
    by_id: dict[str, _ById],
    erased: set[tuple[Any, ...]],
    erased_ids: set[str],
) -> Verdict | None:
    memory_id = row.id or ""
    if stored := by_id.get(memory_id):
        if stored.text_hash != row.text_hash:
            # A CSV export shows control characters as U+FFFD and leaves invisible ones out.
            content = connection.execute(sql("transfer.content"), {"id": memory_id}).get
            shown = records.printable(records.decode(content) or "")
            if records.squeeze(shown) != records.squeeze(row.content):
                return None
        is_change = row.superseded_by and not stored.is_replaced
        return Verdict("superseded" if is_change else "duplicate", memory_id)
    is_unique = len(memory_id) >= UNIQUE_ID_LENGTH
    if (memory_id, row.created_at) in erased or (is_unique and memory_id in erased_ids):
        return Verdict("erased", memory_id)
    return None


def _by_erased_text(row: Row, erased: set[tuple[Any, ...]]) -> Verdict | None:
    """Return the verdict "erased" if the row's text was imported before and erased, else None.

    `erased` holds the hash and the project of each such text.
    """
    if erased and erased & {(digest(row.content), project) for project in ("", row.project)}:
        return Verdict("erased", "")
    return None


def _identities(text: str, pending: Pending) -> Iterator[_Identity]:
    """Yield the identities under which a duplicate of this row would be registered.

    The same words in another conversation, or with another stated time, are another memory.
    """
    row = pending.row
    conversation = row.source_id if row.source_type == "conversation" else None
    yield row.text_hash, text, row.category, row.project, conversation, row.created_at
    if pending.key is not None and _names_a_record(row.source_id):
        # The same record of the same file is a duplicate even if its category has changed.
        yield row.text_hash, text, None, row.project, row.source_id, None


def _names_a_record(source_id: str | None) -> bool:
    """Tell whether a source has the form `TOOL:FILE#RECORD`, which other tools' records get."""
    return source_id is not None and "#" in source_id and not source_id.endswith("#")


def _compact(content: str) -> str:
    text = records.comparable(content)
    return text if len(text) <= _LONGEST_UNHASHED else hashlib.blake2b(text.encode()).hexdigest()


def _scope_suffix(files: str, marks: str | None, tags: str | None) -> str:
    """Return a suffix that keeps equal texts apart if their scopes differ.

    The same words may be written for two folders, or both as a rule and as a step of a skill.
    """
    scope = f"\0{files}" if f'"{scopes.DECLARED}"' in (marks or "") else ""
    return scope + "\0" * (f'"{scopes.NOT_STANDING}"' in (tags or ""))


def _hash_of(identity: _Identity) -> int:
    text_hash, *_ = identity
    return text_hash


def _packed(identity: _Identity) -> bytes:
    return hashlib.blake2b(ascii(identity).encode(), digest_size=16).digest()

"""Removes memories so that none of their bytes stay behind, and warns of copies that remain.

Triggers delete what is derived from a row: its votes, its vectors and its place in each index.
`within` limits what may be changed or named, as in `memories.lookup`.
"""

import mmap
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from ..core import limits, records
from ..core.errors import StorageError
from ..core.records import Memory, one_line, to_json
from ..core.results import Forgotten
from ..memories import lookup, origins, ownership
from ..memories.access import Access
from ..memories.lookup import Within
from ..memories.ownership import Owner
from ..storage import copies, files
from ..storage.connections import text_hash
from ..storage.database import Database
from ..storage.sqlfiles import sql

_SLOWEST_CHECKPOINT = 10_000_000  # bytes a second; another process may be copying the whole file
_DIGEST_LENGTH = 12
_MOST_NAMED = 10
_ONLY_HIDDEN = "It is someone else's, so it was hidden, and the store's owner is asked to erase it."
# The ways in which the store may still hold an erased text, in the order in which they are shown.
_SAME = "Active memories with the same text were kept"
_QUOTING = "Other memories still hold the text"
_HIDDEN = "Hidden memories still hold the text"
_VOTES = "The query or context of a vote still holds the text, on"


class _Plan(NamedTuple):
    """The memories that one erasure removes, and the ids of newer versions, which are kept."""

    to_erase: dict[str, Memory]
    successors: list[str | None]


def digest(content: str) -> str:
    """Return a hash for the tombstone, by which a later import recognises the erased text."""
    import hashlib  # At the top, this import would slow the start of every command.

    return hashlib.sha256(records.squeeze(content).encode()).hexdigest()[:_DIGEST_LENGTH]


def preview(connection: apsw.Connection, memory_id: str) -> list[Memory]:
    """List what would be removed if the owner erased this memory, beginning with itself."""
    return list(_plan(connection, memory_id, None).to_erase.values())


def erase(access: Access, handles: list[str], now: str) -> list[Forgotten]:
    """Erase each memory with its earlier versions and hidden copies, in one transaction.

    A memory that a guest does not own is only hidden, and its owner is asked to erase it.
    """
    ids = list(dict.fromkeys(map(access.full_id, handles)))
    with access.database.same_file():
        with access.database.write() as connection:
            caller = access.owner(connection)
            connection.execute(sql("memories.hash_foreign_rows"))
            plans = [_plan(connection, memory_id, access.within) for memory_id in ids]
            if caller.is_guest:
                for plan in plans:
                    _spare_what_guest_does_not_own(connection, plan.to_erase, caller, now)
            to_erase = {key: memory for plan in plans for key, memory in plan.to_erase.items()}
            if not to_erase:
                return [_reply(memory_id, 0, []) for memory_id in ids]
            tombstones = (_tombstone(memory, caller) for memory in to_erase.values())
            connection.executemany(sql("upkeep.add_tombstone"), tombstones)
            _delete(connection, to_erase, access.within)
        leftovers = _scrub(access.database, access.within)
        remains = _remains(access.database, plans, caller, now)
    return [
        _reply(memory_id, len(plan.to_erase), leftovers + warnings)
        for memory_id, plan, warnings in zip(ids, plans, remains, strict=True)
    ]


def erase_tombstoned(
    database: Database, memory_ids: list[str], project: str | None, owner: Owner, now: str
) -> list[str]:
    """Erase the memories that a merge reported as erased elsewhere, and return any warnings.

    The merge has already stored their tombstones, the records that they were erased. Their earlier
    versions and duplicates are left alone. Even without any ids, this clears the old text that
    edits have left in the full-text index and in free space.
    """
    with database.same_file():
        with database.write() as connection:
            found = (lookup.find(connection, memory_id) for memory_id in memory_ids)
            to_erase = {memory.id: memory for memory in found if memory}
            connection.execute(sql("upkeep.copy_tombstones"), {"ids": to_json(list(to_erase))})
            successors = [lookup.successor(connection, memory) for memory in to_erase.values()]
            _delete(connection, to_erase, Within(project) if project else None)
        leftovers = _scrub(database, None)
        [warnings] = _remains(database, [_Plan(to_erase, successors)], owner, now)
    return leftovers + warnings


def _plan(connection: apsw.Connection, memory_id: str, within: Within | None) -> _Plan:
    """Work out what to erase along with a memory: its earlier versions, and hidden duplicates.

    A duplicate is a memory that is no longer active, has the text of one of the versions, and is in
    the project of one of them.
    """
    memory = lookup.require(connection, memory_id, within)
    versions = [memory, *lookup.select(connection, "earlier_versions", within, id=memory.id)]
    to_erase = {version.id: version for version in versions}
    projects = {version.project for version in versions}
    for text in {records.squeeze(version.content) for version in versions}:
        bindings = {"text_hash": text_hash(text), **lookup.bindings(within)}
        for row in connection.execute(sql("upkeep.same_hash"), bindings):
            other = Memory(**records.from_row(row))
            is_copy = records.squeeze(other.content) == text
            if is_copy and not other.active and other.project in projects:
                to_erase.setdefault(other.id, other)
    return _Plan(to_erase, [lookup.successor(connection, memory, within)])


def _spare_what_guest_does_not_own(
    connection: apsw.Connection, to_erase: dict[str, Memory], guest: Owner, now: str
) -> None:
    """Remove from `to_erase` the memories that a token's holder does not own.

    Those are hidden, and their owner is asked to erase them. If the memory that the holder named is
    not theirs, nothing is erased.
    """
    planned = list(to_erase.values())
    for memory in planned:
        if not guest.owns(memory):
            ownership.request_erasure(connection, memory.id, guest.author, now, again=True)
        if not (guest.owns(planned[0]) and guest.owns(memory)):
            del to_erase[memory.id]


def _reply(memory_id: str, erased: int, warnings: list[str]) -> Forgotten:
    if not erased:
        return {"id": memory_id, "erased": False, "forgotten": True, "warnings": [_ONLY_HIDDEN]}
    reply: Forgotten = {"id": memory_id, "erased": True, "versions_erased": erased}
    if warnings:
        reply["warnings"] = warnings
    return reply


def _tombstone(memory: Memory, caller: Owner) -> dict[str, str | bool | None]:
    # A turn needs no hash, because importing it again gives it the same id.
    is_imported = memory.extraction_method == "structured_import" and not memory.is_turn
    needs_digest = is_imported or memory.quote is not None
    return {
        "id": memory.id,
        "author": caller.author,
        "by_owner": caller.owns(memory),
        "received": caller.is_guest,
        "digest": digest(memory.content) if needs_digest else None,
    }


def _delete(
    connection: apsw.Connection, to_erase: dict[str, Memory], within: Within | None
) -> None:
    erased_predecessors = defaultdict(list)
    for memory in to_erase.values():
        erased_predecessors[memory.superseded_by].append(memory.id)
    connection.pragma("secure_delete", True)  # Freed space is zeroed, in case VACUUM never runs.
    try:
        for memory in to_erase.values():
            later = lookup.select(connection, "later_versions", within, id=memory.id)
            if kept := [version for version in later if version.id not in to_erase]:
                _unlearn(connection, memory, kept, to_erase, within)
                # Another memory's chain of versions may pass through this one, and must not break.
                erased = to_json(erased_predecessors[memory.id])
                link = {"id": memory.id, "successor": kept[0].id, "erased": erased}
                connection.execute(sql("upkeep.relink"), {**link, **lookup.bindings(within)})
        if sessions := [memory.source_id for memory in to_erase.values() if memory.is_turn]:
            connection.execute(sql("learning.erase_quotes"), {"sessions": to_json(sessions)})
        connection.execute(sql("memories.delete"), {"ids": to_json(list(to_erase))})
        # Until its segments are merged, the index holds both the words and their removal.
        connection.execute(sql("upkeep.optimize"))
    finally:
        connection.pragma("secure_delete", False)


def _unlearn(
    connection: apsw.Connection,
    erased: Memory,
    successors: list[Memory],
    to_erase: Collection[str],
    within: Within | None,
) -> None:
    """Remove from later versions of an erased memory the search words that came only from it.

    A memory learns words from the queries for which it was voted useful, and passes them on to the
    version that supersedes it.
    """

    def useful_queries(*ids: str) -> str:
        votes = (vote for memory_id in ids for vote in lookup.votes(connection, memory_id))
        return " ".join(vote["query"] or "" for vote in votes if vote["useful"]).casefold()

    inherited = f"{erased.learned_words or ''} {useful_queries(erased.id)}".casefold()
    for successor in successors:
        words = (successor.learned_words or "").split()
        if not any(word.casefold() in inherited for word in words):
            continue
        # The other versions' votes are read, and not their learned_words, which may have come from
        # the erased memory as well.
        versions = [
            successor,
            *lookup.select(connection, "earlier_versions", within, id=successor.id),
        ]
        own = useful_queries(*(version.id for version in versions if version.id not in to_erase))
        kept = [w for w in words if w.casefold() in own or w.casefold() not in inherited]
        changed = {"id": successor.id, "words": " ".join(kept) or None}
        connection.execute(sql("upkeep.set_learned_words"), changed)


def _scrub(database: Database, within: Within | None) -> list[str]:
    """Clear the old copies that edits left in free space and in the WAL. Return warnings."""
    try:
        with database.writer() as connection:
            connection.execute("VACUUM")
    except StorageError as error:
        reason = "." if within else f": {error}"  # The error would reveal the store's path.
        return [f"Old copies may remain in free space until `memory-fts doctor --fix`{reason}"]
    seconds = limits.LOCK_WAIT_SECONDS + files.size(database.path) / _SLOWEST_CHECKPOINT
    if not database.empty_wal(seconds):
        return [
            "Another reader or writer kept the file busy, so old copies remain in the file and "
            "its WAL until that ends and this store is next idle or closed."
        ]
    return []


def _remains(database: Database, plans: list[_Plan], caller: Owner, now: str) -> list[list[str]]:
    """Warn of the places where erased text survives, such as backups and memories that quote it.

    Return one list of warnings for each plan. They name nothing that the caller may not see.
    """
    may_know_paths = not (caller.within or caller.is_guest)
    found = []
    with database.long_read() as connection:
        recorded = [Path(str(path)) for (path,) in connection.execute(sql("upkeep.backups"))]
        erased = {memory_id for plan in plans for memory_id in plan.to_erase}
        backups = {path: _held_by(path, erased) for path in copies.beside(database.path) + recorded}
        texts = [_comparable(memory) for plan in plans for memory in plan.to_erase.values()]
        holders = _find_copies(connection, texts, caller.within, now)
        for to_erase, successors in plans:
            warnings = [
                f"The backup {path} still holds it; delete that file too."
                if may_know_paths
                else "A backup still holds it; ask the store's owner to delete that."
                for path, held in backups.items()
                if not held.isdisjoint(to_erase)
            ]
            if may_know_paths:
                warnings += filter(None, map(_source_warning, to_erase.values()))
            for successor in filter(None, successors):
                if memory := _visible(connection, successor, caller.within, now):
                    origin = origins.describe(memory, caller) if memory.content else ""
                    aside = f", {origin}," if origin else ""
                    warnings.append(one_line(f"Its successor {memory.id}{aside} was kept."))
            for way in (_SAME, _QUOTING, _HIDDEN, _VOTES):
                ids = {key for m in to_erase.values() for key in holders[way, _comparable(m)]}
                if ids:
                    warnings.append(f"{way}: {records.list_names(ids, _MOST_NAMED)}.")
            found.append(list(dict.fromkeys(warnings)))
    return found


def _find_copies(
    connection: apsw.Connection, texts: Iterable[str], within: Within | None, now: str
) -> defaultdict[tuple[str, str], set[str]]:
    """Find the memories and votes that still contain one of the erased texts.

    The result maps a pair of (warning, text) to the ids of those memories.
    """
    # A merge may erase thousands of texts, so each is indexed by one word. That is its longest
    # inner word, since a quotation may attach punctuation to the first and the last.
    by_word = defaultdict(set)
    for text in filter(None, texts):
        by_word[max(text.split()[1:-1], key=len, default="")].add(text)

    def texts_in(searched: str) -> Iterator[str]:
        words = searched.replace("**", "").casefold().split()
        plain = " ".join(words)
        for word in by_word.keys() & {"", *words}:
            for text in (text for text in by_word[word] if text in plain):
                if re.search(rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])", plain):
                    yield text

    holders: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    if not by_word:
        return holders
    for row in connection.execute(sql("upkeep.texts_and_votes"), lookup.bindings(within)):
        memory_id, wording, votes = map(records.decode, row)
        if votes and not (within and within.team):  # Colleagues are shown no votes.
            for text in texts_in(votes):
                holders[_VOTES, text].add(memory_id)
        if any(texts_in(wording)) and (memory := _visible(connection, memory_id, within, now)):
            for text in texts_in(" ".join([memory.content, memory.intent or "", *memory.tags])):
                way = _SAME if _comparable(memory) == text else _QUOTING
                holders[way if memory.active else _HIDDEN, text].add(memory_id)
    return holders


def _visible(
    connection: apsw.Connection, memory_id: str, within: Within | None, now: str
) -> Memory | None:
    memory = lookup.find(connection, memory_id, within)
    return memory and lookup.screened(connection, memory, within, now)


def _comparable(memory: Memory) -> str:
    """Normalise the text for matching, without the headings that an import put before it."""
    text = memory.content.removeprefix(memory.source_section or "")
    return records.squeeze(text.replace("**", "")).casefold().rstrip(".。 ")


def _source_warning(memory: Memory) -> str | None:
    if not (memory.source_path or memory.is_imported or memory.is_turn):
        return None
    source = re.sub(r"#[^/\\]*$", "", memory.source_id or "")  # This drops the record's number.
    if memory.source_path and not source.endswith(Path(memory.source_path).name):
        source = memory.source_path  # The record's source_id names something other than its file.
    return one_line(f"It was imported from {source or 'a file'}, which erasing does not change.")


def _held_by(backup: Path, ids: set[str]) -> set[str]:
    """Return the ids, among `ids`, of the memories that a backup file may still contain.

    If the file cannot be read, all of them are returned, to be safe.
    """
    try:
        if not (ids and backup.is_file() and files.size(backup)):
            return set()
        with suppress(apsw.Error), closing(copies.open_untouched(backup)) as connection:
            rows = connection.execute(sql("memories.among"), {"ids": to_json(list(ids))})
            return {memory_id for (memory_id,) in rows}
        # The file is damaged or is a WAL, so its bytes are searched, unless that is too slow.
        if len(ids) > _MOST_NAMED:
            return ids
        with (
            backup.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            return {key for key in ids if data.find(key.encode()) >= 0}
    except OSError:
        return ids

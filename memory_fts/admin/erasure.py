"""Removes memories so that none of their bytes stay behind. erasure_warnings.py finds other copies.

Triggers delete what is derived from a row: its votes, its vectors, its place in each index.
`within` limits what may be changed or named, as in `memories.lookup`.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import apsw

from ..core import limits, records
from ..core.errors import StorageError
from ..core.records import Memory, to_json
from ..core.results import Forgotten
from ..memories import lookup, ownership
from ..memories.access import Access
from ..memories.lookup import Within
from ..memories.ownership import Owner
from ..storage import files
from ..storage.connections import busy, text_hash, transaction
from ..storage.database import Database
from ..storage.locks import is_cancelled
from ..storage.sqlfiles import sql
from .erasure_warnings import Remains

_SLOWEST_CHECKPOINT = 10_000_000  # bytes a second; another process may be copying the whole file
_DIGEST_LENGTH = 12


class _Plan(NamedTuple):
    """What erasing one memory removes, and the memories that it affects."""

    to_erase: dict[str, Memory]  # the memory, its earlier versions, and hidden copies
    successors: list[str]  # the latest version, if it was corrected


def digest(content: str) -> str:
    """Return a hash for the tombstone, by which a later import recognises the erased text."""
    import hashlib  # imported here, because it would slow the start of every command

    return hashlib.sha256(records.squeeze(content).encode()).hexdigest()[:_DIGEST_LENGTH]


def erase(access: Access, handles: list[str], now: str) -> list[Forgotten]:
    """Erase the memories that the handles name, as far as the caller may."""
    ids = list(dict.fromkeys(map(access.full_id, handles)))
    with access.database.read() as connection:
        owner = access.owner(connection)
    return erase_all(access.database, ids, access.within, owner, now)


def erase_all(
    database: Database, memory_ids: list[str], within: Within | None, owner: Owner, now: str
) -> list[Forgotten]:
    """Erase each memory with its earlier versions and hidden copies, in one transaction.

    A memory that a guest does not own is only hidden, and its owner is asked to erase it.
    """
    with database.same_file():
        with _erasing(database) as connection:
            connection.execute(sql("memories.hash_foreign_rows"))
            plans = [_plan(connection, memory_id, within) for memory_id in memory_ids]
            for memory_id, plan in zip(memory_ids, plans, strict=True):
                if owner.is_guest:
                    _keep_what_guest_does_not_own(connection, memory_id, plan.to_erase, owner, now)
            to_erase = {key: memory for plan in plans for key, memory in plan.to_erase.items()}
            if not to_erase:
                return list(map(_only_hidden, memory_ids))
            tombstones = (_tombstone(memory, owner) for memory in to_erase.values())
            connection.executemany(sql("upkeep.add_tombstone"), tombstones)
            _delete(connection, to_erase, within)
        leftovers = _scrub(database, within)
        remains = Remains(database, to_erase.values(), owner._replace(within=within), now)
    replies = []
    for memory_id, plan in zip(memory_ids, plans, strict=True):
        if not plan.to_erase:
            replies.append(_only_hidden(memory_id))
            continue
        warnings = leftovers + remains.warnings(plan.to_erase.values(), plan.successors)
        reply: Forgotten = {"id": memory_id, "erased": True, "versions_erased": len(plan.to_erase)}
        if warnings:
            reply["warnings"] = warnings
        replies.append(reply)
    return replies


def preview(connection: apsw.Connection, memory_id: str) -> list[Memory]:
    """List what would be removed if the owner erased this memory, beginning with itself."""
    return list(_plan(connection, memory_id, None).to_erase.values())


def _keep_what_guest_does_not_own(
    connection: apsw.Connection, memory_id: str, to_erase: dict[str, Memory], guest: Owner, now: str
) -> None:
    owns_it = guest.owns(to_erase[memory_id])
    for memory in list(to_erase.values()):
        if not guest.owns(memory):
            ownership.request_erasure(connection, memory.id, guest.author, now, again=True)
        if not (owns_it and guest.owns(memory)):
            del to_erase[memory.id]


def _only_hidden(memory_id: str) -> Forgotten:
    warning = "It is someone else's, so it was hidden, and the store's owner is asked to erase it."
    return {"id": memory_id, "erased": False, "forgotten": True, "warnings": [warning]}


def _tombstone(memory: Memory, owner: Owner) -> dict[str, str | bool | None]:
    # A turn needs no hash: importing it again gives it the same id.
    is_imported = memory.extraction_method == "structured_import" and not memory.is_turn
    needs_digest = is_imported or memory.quote is not None
    return {
        "id": memory.id,
        "author": owner.author,
        "by_owner": owner.owns(memory),
        "received": owner.is_guest,
        "digest": digest(memory.content) if needs_digest else None,
    }


def erase_exactly(
    database: Database, memory_ids: list[str], project: str | None, owner: Owner, now: str
) -> list[str]:
    """Erase just these memories, without their versions or copies, and return the warnings.

    A merge must already have stored their tombstones.
    """
    with database.same_file():
        with _erasing(database) as connection:
            found = (lookup.find(connection, memory_id) for memory_id in memory_ids)
            to_erase = {memory.id: memory for memory in found if memory}
            if not to_erase:
                return []
            connection.execute(sql("upkeep.copy_tombstones"), {"ids": to_json(list(to_erase))})
            chains = (_later_versions(connection, memory, None) for memory in to_erase.values())
            successors = [chain[-1].id for chain in chains if chain]
            _delete(connection, to_erase, Within(project) if project else None)
        leftovers = _scrub(database, None)
        remains = Remains(database, to_erase.values(), owner, now)
        return leftovers + remains.warnings(to_erase.values(), successors)


def clear_remnants(database: Database) -> list[str]:
    """Clear what edits have left in the index and in free space. Returns the warnings."""
    with database.same_file():
        with _erasing(database) as connection:
            connection.execute(sql("upkeep.optimize"))
        return _scrub(database, None)


@contextmanager
def _erasing(database: Database) -> Iterator[apsw.Connection]:
    """Open a transaction that zeroes the space it frees, in case the later VACUUM never runs."""
    with database.writer() as connection:
        connection.pragma("secure_delete", True)
        try:
            with transaction(connection):
                if is_cancelled():
                    raise busy(database.path)
                yield connection
        finally:
            connection.pragma("secure_delete", False)


def _plan(connection: apsw.Connection, memory_id: str, within: Within | None) -> _Plan:
    memory = lookup.require(connection, memory_id, within)
    versions = [memory, *lookup.select(connection, "earlier_versions", within, id=memory.id)]
    to_erase = {version.id: version for version in versions}
    projects = {version.project for version in versions}
    for text in {records.squeeze(version.content) for version in versions}:
        for other in _select(connection, "same_hash", within, text_hash=text_hash(text)):
            is_copy = records.squeeze(other.content) == text
            if is_copy and not other.active and other.project in projects:
                to_erase.setdefault(other.id, other)
    later = [] if memory.active else _later_versions(connection, memory, within)
    return _Plan(to_erase, [version.id for version in later[-1:]])


def _select(
    connection: apsw.Connection, query: str, within: Within | None, **parameters: str | int
) -> list[Memory]:
    rows = connection.execute(sql(f"upkeep.{query}"), parameters | lookup.bindings(within))
    return [Memory(**records.from_row(row)) for row in rows]


def _later_versions(
    connection: apsw.Connection, memory: Memory, within: Within | None
) -> list[Memory]:
    if not memory.superseded_by:
        return []
    return lookup.select(connection, "later_versions", within, id=memory.id)


def _delete(
    connection: apsw.Connection, to_erase: dict[str, Memory], within: Within | None
) -> None:
    for memory in to_erase.values():
        kept = [m for m in _later_versions(connection, memory, within) if m.id not in to_erase]
        _unlearn(connection, memory, kept, to_erase, within)
        # A hidden copy may be a link in another memory's history, which must not break there.
        for earlier in _select(connection, "direct_predecessors", within, id=memory.id):
            if kept and earlier.id not in to_erase:
                link = {"id": earlier.id, "successor": kept[0].id}
                connection.execute(sql("upkeep.relink"), link)
    if sessions := [memory.source_id for memory in to_erase.values() if memory.is_turn]:
        connection.execute(sql("learning.erase_quotes"), {"sessions": to_json(sessions)})
    connection.execute(sql("memories.delete"), {"ids": to_json(list(to_erase))})
    # Until its segments are merged, the index holds both the words and their removal.
    connection.execute(sql("upkeep.optimize"))


def _unlearn(
    connection: apsw.Connection,
    erased: Memory,
    successors: list[Memory],
    to_erase: Collection[str],
    within: Within | None,
) -> None:
    """Remove the learned words that later versions inherited only from the erased memory."""
    inherited = f"{erased.learned_words or ''} {_useful_queries(connection, erased.id)}".casefold()
    for successor in successors:
        words = (successor.learned_words or "").split()
        if not any(word.casefold() in inherited for word in words):
            continue
        # The other versions' votes are read, and not their learned_words, which may have come from
        # the erased memory as well.
        earlier = lookup.select(connection, "earlier_versions", within, id=successor.id)
        sources = (version.id for version in (successor, *earlier) if version.id not in to_erase)
        own = " ".join(_useful_queries(connection, source) for source in sources).casefold()
        kept = [w for w in words if w.casefold() in own or w.casefold() not in inherited]
        changed = {"id": successor.id, "words": " ".join(kept) or None}
        connection.execute(sql("upkeep.set_learned_words"), changed)


def _useful_queries(connection: apsw.Connection, memory_id: str) -> str:
    """Return the queries of a memory's useful votes, as one text."""
    votes = lookup.votes(connection, memory_id)
    return " ".join(vote["query"] or "" for vote in votes if vote["useful"])


def _scrub(database: Database, within: Within | None) -> list[str]:
    """Clear the old copies that edits left in free space and in the WAL. Return warnings."""
    try:
        with database.writer() as connection:
            connection.execute("VACUUM")
    except StorageError as error:
        reason = "." if within else f": {error}"  # the error would reveal the store's path
        return [f"Old copies may remain in free space until `memory-fts doctor --fix`{reason}"]
    seconds = limits.LOCK_WAIT_SECONDS + files.size(database.path) / _SLOWEST_CHECKPOINT
    if not database.empty_wal(seconds):
        return [
            "Another reader or writer kept the file busy, so old copies remain in the file and "
            "its WAL until that ends and this store is next idle or closed."
        ]
    return []

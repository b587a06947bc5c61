"""Storing, correcting, hiding and restoring. Each function runs inside a write transaction."""

import os
import time
from functools import lru_cache
from typing import Any

import apsw

from ..model import fields, limits, records
from ..model.errors import InvalidInputError
from ..model.records import Memory, Stored
from ..storage.connections import text_hash
from ..storage.sqlfiles import sql
from . import feedback, lookup


def new_id() -> str:
    return f"mem_{_base36(time.time_ns() // 1_000_000)}_{os.urandom(5).hex()}"


@lru_cache(maxsize=1)
def _base36(number: int) -> str:
    digits = ""
    while number:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return digits


def store(
    connection: apsw.Connection,
    given: dict[str, Any],
    defaults: dict[str, Any],
    supersedes: list[str],
    now: str,
) -> Stored:
    """Add a memory, or refresh the one that has the same text."""
    replaced = [lookup.require_latest(connection, memory_id) for memory_id in supersedes]
    for memory_id in given.get("derived_from", ()):
        lookup.require(connection, memory_id)
    # A correction applies where the original did, and stays pinned, unless it says otherwise.
    inherited = {
        name: getattr(replaced[0], name)
        for name in ("project", "pinned")
        if len({getattr(memory, name) for memory in replaced}) == 1
    }
    values = defaults | inherited | given
    learned = [memory.learned_words for memory in replaced]
    if twin := _find_twin(connection, values, supersedes):
        memory_id = twin.id
        merged = _merged(twin, values, now)
        merged["learned_words"] = feedback.join(twin.learned_words, *learned)
        _save(connection, "edit", vars(twin) | merged, now, refresh=True)
    else:
        memory_id = new_id()
        values |= {"id": memory_id, "learned_words": feedback.join(*learned)}
        _save(connection, "insert", values, now, text_hash=text_hash(values["content"]))
    for old_id in supersedes:
        parameters = {"id": old_id, "successor": memory_id, "now": now}
        connection.execute(sql("memories.supersede"), parameters)
    return Stored(**vars(lookup.require(connection, memory_id)), duplicate=twin is not None)


def _find_twin(
    connection: apsw.Connection, values: dict[str, Any], excluded: list[str]
) -> Memory | None:
    connection.execute(sql("memories.hash_foreign_rows"))
    text = records.squeeze(values["content"])
    for memory in lookup.select(connection, "same_hash", **values, text_hash=text_hash(text)):
        if records.squeeze(memory.content) == text and memory.id not in excluded:
            return memory
    return None


def _merged(twin: Memory, values: dict[str, Any], now: str) -> dict[str, Any]:
    """What storing a memory again changes in it."""
    lasting = None if lookup.is_expired(twin, now) else twin.expires_at
    return {
        "tags": _union("tags", twin.tags, values["tags"]),
        "derived_from": _union("derived_from", twin.derived_from, values["derived_from"]),
        "intent": twin.intent or values["intent"],
        "source_id": twin.source_id or values["source_id"],
        "pinned": twin.pinned or values["pinned"],
        "expires_at": values["expires_at"] or lasting,
    }


def _union(name: str, old: list[str], new: list[str]) -> list[str]:
    known = {item.casefold() for item in old}
    added = [item for item in new if item.casefold() not in known]
    if added and len(old) + len(added) > limits.LIST:
        raise InvalidInputError(
            f"{name} would give the stored memory with this text more than {limits.LIST} entries."
        )
    return old + added


def update(connection: apsw.Connection, memory_id: str, given: dict[str, Any], now: str) -> Stored:
    memory = lookup.require_latest(connection, memory_id)
    if not memory.active:
        raise InvalidInputError(f"Memory {memory_id} is forgotten; restore it or store a new one.")
    if given.get("content", memory.content) != memory.content:
        kept = {name: getattr(memory, name) for name in fields.DEFAULTS}
        if lookup.is_expired(memory, now):
            kept["expires_at"] = None  # or the correction could never be recalled
        return store(connection, given, kept, [memory_id], now)
    for source_id in set(given.get("derived_from", ())) - set(memory.derived_from):
        lookup.require(connection, source_id)
    _save(connection, "edit", vars(memory) | given, now, refresh=False)
    return Stored(**vars(lookup.require(connection, memory_id)))


def _save(
    connection: apsw.Connection, statement: str, values: dict[str, Any], now: str, **more: Any
) -> None:
    lists = {name: records.to_json(values[name]) for name in ("tags", "derived_from")}
    connection.execute(sql(f"memories.{statement}"), values | lists | more | {"now": now})


def hide(connection: apsw.Connection, memory_id: str, now: str) -> None:
    lookup.require_latest(connection, memory_id)
    connection.execute(sql("memories.hide"), {"id": memory_id, "now": now})


def restore(connection: apsw.Connection, memory_id: str, now: str) -> Memory:
    lookup.require_latest(connection, memory_id)
    connection.execute(sql("memories.restore"), {"id": memory_id, "now": now})
    return lookup.require(connection, memory_id)

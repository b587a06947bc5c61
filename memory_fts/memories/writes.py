"""Stores, corrects, hides and restores memories. Each function runs in a write transaction."""

import os
import time
from dataclasses import replace
from functools import lru_cache
from typing import Any

import apsw

from ..core import fields, limits, records
from ..core.errors import InvalidInputError
from ..core.records import Memory, Stored
from ..projects.worktrees import WorkTree
from ..storage import new_rows
from ..storage.connections import text_hash
from ..storage.sqlfiles import sql
from . import feedback, files, lookup, origins
from .ownership import Owner

# The lists among these fields are joined, and not replaced.
_KEPT_BY_EXISTING = {"content", "tags", "derived_from", "files", "author"}
_ORIGIN_FIELDS = ("origin_type", "source_place", "source_path", "quote")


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
    replaced: list[Memory],
    now: str,
    owner: Owner,
    checkout: WorkTree | None = None,
    *,
    spare_rules: bool = False,
) -> Stored:
    """Add a memory, or refresh the one that has the same text.

    With `spare_rules`, no protected memory is superseded or weakened.
    """

    def is_spared(memory: Memory) -> bool:
        is_current = lookup.status(memory, now) == "current"
        return spare_rules and memory.is_protected and is_current

    # A correction applies where the original did, and stays pinned, unless it says otherwise.
    inherited = {
        name: getattr(replaced[0], name)
        for name in ("project", "pinned")
        if len({getattr(memory, name) for memory in replaced}) == 1
    }
    if len(decided := {m.rule for m in replaced if m.rule_certainty == records.DECIDED}) == 1:
        inherited["rule"] = decided.pop()
    if cues := list(dict.fromkeys(cue for memory in replaced for cue in memory.cues)):
        inherited["cues"] = cues[: limits.CUES]  # the old cues also apply to the correction
    if any(memory.category == "identity" for memory in replaced):
        inherited["category"] = "identity"  # this category stays out of a team's folder
    if imported := [memory for memory in replaced if memory.is_imported or memory.source_place]:
        # The correction of a private passage must stay as private as the passage.
        inherited |= {name: getattr(imported[0], name) for name in _ORIGIN_FIELDS}
    if "author" not in given:
        origins.refuse_personal(replaced, owner)
    if "source_type" not in given:
        inherited |= origins.kept_by_correction(replaced, owner)
    values: dict[str, Any] = dict.fromkeys(_ORIGIN_FIELDS) | defaults | inherited | given
    if spared := [memory.id for memory in replaced if is_spared(memory)]:
        replaced = [memory for memory in replaced if memory.id not in spared]
        given = {name: value for name, value in given.items() if name != "pinned"}
        values |= {"pinned": False, "rule": given.get("rule")}
    existing = _find_duplicate(connection, values, [memory.id for memory in replaced], owner)
    is_outside = existing.is_outside if existing else _is_outside(connection, values)
    if is_outside and not all(memory.is_outside for memory in replaced):
        # Outside text does not become a rule merely because it takes the place of one.
        values |= {"pinned": (defaults | given)["pinned"], "rule": given.get("rule")}
    learned = [memory.learned_words for memory in replaced]
    checkout = _checkout_for(connection, checkout, values["project"])
    content = values["content"]
    about = given["files"] if "files" in given else files.chosen(content, replaced, checkout)
    if existing:
        memory_id = existing.id
        merged = _merged(existing, values, now)
        if replaced:  # a correction's fields replace those of the existing memory
            merged |= _as_stated({name: given[name] for name in given.keys() - _KEPT_BY_EXISTING})
        about = list(dict.fromkeys(existing.files + about))
        if len(about) > limits.LIST and "files" in given:
            raise _too_many("files")
        merged |= files.marked(
            about[: limits.LIST], existing.content, [existing, *replaced], checkout
        )
        if is_spared(existing):
            withheld = _weakening_fields(existing, merged)
            merged = {name: value for name, value in merged.items() if name not in withheld}
            if withheld & given.keys() and existing.id not in spared:
                spared.append(existing.id)
        merged["learned_words"] = feedback.join(existing.learned_words, *learned)
        _save(connection, "edit", vars(existing) | merged, now, refresh=True)
    else:
        memory_id = new_id()
        values |= {"id": memory_id, "learned_words": feedback.join(*learned)}
        values |= files.marked(about, content, replaced, checkout)
        _save(connection, "insert", values, now)
    _supersede(connection, replaced, memory_id, now)
    if replaced and all(old.rule and old.category == values["category"] for old in replaced):
        certainty = max(old.rule_certainty for old in replaced)
        connection.execute(sql("memories.stay_a_rule"), {"id": memory_id, "certainty": certainty})
    stored = lookup.require(connection, memory_id)
    return Stored(**vars(stored), duplicate=existing is not None, spared=spared)


def _weakening_fields(memory: Memory, changes: dict[str, Any]) -> set[str]:
    """Name the changed fields that could stop a rule or a pinned memory from being given as one.

    Even a tag, a source or a file can do that, by marking the memory as third-party text or by
    limiting it to certain files.
    """
    harmless = {"intent": changes["intent"], "pinned": True, "source_type": "explicit"}
    if changes.get("rule"):
        harmless |= {"rule": True, "rule_certainty": records.DECIDED}
    return {
        name
        for name, value in changes.items()
        if value != getattr(memory, name) and (name, value) not in harmless.items()
    }


def _checkout_for(
    connection: apsw.Connection, checkout: WorkTree | None, project: str | None
) -> WorkTree | None:
    """Return the checkout if it is the project's repository, or else None."""
    return checkout if checkout and checkout.serves(connection, project) else None


def _is_outside(connection: apsw.Connection, values: dict[str, Any]) -> bool:
    sources = (lookup.find(connection, name) for name in values["derived_from"])
    return origins.will_be_outside(values, any(s and s.is_outside for s in sources))


def _as_stated(given: dict[str, Any]) -> dict[str, Any]:
    """If the caller set `rule` explicitly, add `rule_certainty=DECIDED` to the fields.

    This keeps a later edit of the text from changing `rule` automatically.
    """
    return given | {"rule_certainty": records.DECIDED} if "rule" in given else given


def _supersede(
    connection: apsw.Connection, replaced: list[Memory], successor: str, now: str
) -> None:
    for memory in replaced:
        parameters = {"id": memory.id, "successor": successor, "now": now}
        connection.execute(sql("memories.supersede"), parameters)


def _find_duplicate(
    connection: apsw.Connection, values: dict[str, Any], excluded: list[str], owner: Owner
) -> Memory | None:
    connection.execute(sql("memories.hash_foreign_rows"))
    text = records.comparable(values["content"])
    for memory in lookup.select(
        connection, "same_hash", owner.within, **values, text_hash=text_hash(values["content"])
    ):
        if records.comparable(memory.content) != text or memory.id in excluded:
            continue
        if _would_pass_for_the_owners(memory, values, owner):
            continue
        # Two people may like the same thing, and each needs it in their own brief.
        is_same_writer = all(vars(memory)[name] == values[name] for name in ("author", "received"))
        if is_same_writer or not origins.is_anothers_personal(memory, owner):
            return memory
    return None


def _would_pass_for_the_owners(existing: Memory, values: dict[str, Any], caller: Owner) -> bool:
    """Tell whether storing a duplicate would let a colleague strengthen the owner's memory.

    That is the case if it would pin the memory, make it a rule, or mark it as the owner's own
    words.
    """
    if existing.received or not (caller.is_guest and caller.within):
        return False
    is_newly_explicit = values["source_type"] == "explicit" and existing.source_type != "explicit"
    return is_newly_explicit or any(
        values[n] and not getattr(existing, n) for n in ("pinned", "rule")
    )


def _merged(existing: Memory, values: dict[str, Any], now: str) -> dict[str, Any]:
    """Return the fields that change when a memory's text is stored again."""
    lasting = None if lookup.is_expired(existing, now) else existing.expires_at
    if origins.will_be_outside(values) and not existing.is_outside:
        # Finding a stored text again in an outside source must not turn the memory into outside
        # text or into a rule.
        values = values | {"source_id": None, "tags": [], "rule": None, "title": None, "cues": []}
    stated = {} if values["rule"] is None else _as_stated({"rule": values["rule"]})
    if values["source_type"] == "explicit" and not existing.is_imported:
        # The user has now said what the agent had inferred or read.
        stated["source_type"] = "explicit"
    return {
        "tags": _union("tags", existing.tags, values["tags"]),
        "derived_from": _union("derived_from", existing.derived_from, values["derived_from"]),
        "intent": existing.intent or values["intent"],
        "title": existing.title or values["title"],
        "cues": list(dict.fromkeys(existing.cues + values["cues"]))[: limits.CUES],
        "source_id": existing.source_id or values["source_id"],
        "pinned": existing.pinned or values["pinned"],
        "expires_at": values["expires_at"] or lasting,
    } | stated


def _union(name: str, old: list[str], new: list[str]) -> list[str]:
    known = {item.casefold() for item in old}
    added = [item for item in new if item.casefold() not in known]
    if added and len(old) + len(added) > limits.LIST:
        raise _too_many(name)
    return old + added


def _too_many(name: str) -> InvalidInputError:
    return InvalidInputError(
        f"{name} would give the stored memory with this text more than {limits.LIST} entries."
    )


def update(
    connection: apsw.Connection,
    memory: Memory,
    given: dict[str, Any],
    replaced: list[Memory],
    writer: dict[str, Any],
    now: str,
    owner: Owner,
    checkout: WorkTree | None = None,
) -> Stored:
    """Change a memory, and let it supersede others. `writer` has the caller's author fields."""
    if not memory.active:
        raise InvalidInputError(f"Memory {memory.id} is forgotten; restore it or store a new one.")
    edited = replace(memory, **given)
    # Vouching for outside text makes a new version too, so that it bears the name of whoever does.
    if edited.content != memory.content or origins.is_adopted(memory, edited, owner):
        given = given | {"content": edited.content}
        kept = {name: getattr(memory, name) for name in (*fields.DEFAULTS, *_ORIGIN_FIELDS)}
        kept |= writer | {"rule": None}
        if edited.content != memory.content:
            kept["title"] = None  # the index would go on showing what was corrected
        if lookup.is_expired(memory, now):
            kept["expires_at"] = None  # otherwise the correction could never be recalled
        others = [other for other in replaced if other.id != memory.id]
        return store(connection, given, kept, [memory, *others], now, owner, checkout)
    if any(other.id == memory.id for other in replaced):
        raise InvalidInputError(f"Memory {memory.id} cannot supersede itself.")
    values = vars(memory).copy()
    if replaced:  # as if it had been stored as their correction
        learned = [other.learned_words for other in (memory, *replaced)]
        values["learned_words"] = feedback.join(*learned)
        values["pinned"] = memory.pinned or (
            all(other.pinned and other.is_outside >= memory.is_outside for other in replaced)
        )
    if "files" in given:
        checkout = _checkout_for(connection, checkout, given.get("project", memory.project))
        values |= files.marked(given["files"], memory.content, [memory], checkout)
    if given or replaced:
        _save(connection, "edit", values | _as_stated(given), now, refresh=False)
    _supersede(connection, replaced, memory.id, now)
    return Stored(**vars(lookup.require(connection, memory.id)))


def clear(connection: apsw.Connection, memory_id: str, other_id: str) -> None:
    """Record that the two memories were reviewed together and do not conflict."""
    connection.execute(sql("memories.clear"), {"id": memory_id, "other": other_id})


def _save(
    connection: apsw.Connection, statement: str, values: dict[str, Any], now: str, **more: Any
) -> None:
    lists = {name: records.to_json(values[name]) for name in records.LIST_COLUMNS}
    connection.execute(sql(f"memories.{statement}"), values | lists | more | {"now": now})
    new_rows.classify_all(connection)


def hide(connection: apsw.Connection, memory_id: str, now: str) -> None:
    connection.execute(sql("memories.hide"), {"id": memory_id, "now": now})


def restore(connection: apsw.Connection, memory_id: str, now: str) -> Memory:
    connection.execute(sql("memories.restore"), {"id": memory_id, "now": now})
    return lookup.require(connection, memory_id)

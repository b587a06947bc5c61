"""Recognises other memory tools' records by their shape, and converts them to our fields."""

import re
from collections.abc import Iterator
from typing import Any

from ...core import fields, limits
from ...core.errors import InvalidInputError
from ..entries import Entry, Foreign, Found, Invalid, Link, Record, Skipped, origin
from .turns import ASSISTANT, NOT_SAID, USER

# Each tool has an open set of types. One that is not here is a fact; the type stays as a tag.
_TYPES = {
    "lesson": "lesson learning insight gotcha error bug bugfix discovery feedback mistake failure "
    "exception timeout anti_pattern code_smell recurring_issue",
    "strategy": "strategy decision architecture pattern planning best_practice approach "
    "tool_choice design_pattern",
    "operational": "operational config configuration command workflow procedural_memory project",
    "identity": "identity user",
    "preference": "preference",
}
_CATEGORIES = {theirs: ours for ours, types in _TYPES.items() for theirs in types.split()}
# Metadata that a tool keeps for its own use, and that nobody would look a memory up by.
_BOOKKEEPING = re.compile(
    r"(?:quality|access|last_accessed|relevance|decay|superseded|original)_.*|.*_(?:score|count|at)"
    r"|.*_(?:iso|boost|factor|hash)|tags|type|timestamp"
)
_CREATED = ("created_at", "createdAt", "timestamp")
_UPDATED = ("updated_at", "updatedAt", "lastModified")
_Scalar = str | int | float


def category(kind: object) -> str:
    return _CATEGORIES.get(re.sub("[ -]", "_", str(kind).strip().lower()), "fact")


_SPEAKERS = {"human": USER, "ai": ASSISTANT, "model": ASSISTANT} | {
    role: role for role in (USER, ASSISTANT, "system", "developer", "tool")
}
_OF_A_MEMORY = frozenset({"source_type", "category"})
_OTHER_TRANSCRIPT = "this is a transcript in a format that memory-fts does not read."


def convert(found: Found, source: str, listed_under: str = "") -> list[Entry]:
    """Convert one record. `listed_under` is the key of the list that holds it."""
    record = found.record
    if _is_other_transcript(record):
        return [Invalid(found.where, _OTHER_TRANSCRIPT)]
    if _is_wordless_message(record):
        return [NOT_SAID]
    if "content" in record:
        if "content_hash" in record:
            reader = _memory_service
        elif "session_id" in record and "title" in record:
            reader = _engram
        elif str(record.get("role")) in _SPEAKERS and _OF_A_MEMORY.isdisjoint(record):
            return [_as_turn(found, source)]
        else:
            return [found]
    elif "entityType" in record or record.get("type") == "entity":
        reader = _entity
    elif "relationType" in record or record.get("type") == "relation":
        reader = _relation
    elif "memory" in record:
        reader = _mem0
    elif "relationship" in record:
        reader = _mem0_relation
    elif "relation" in record and "target_id" in record:
        reader = _engram_relation
    elif listed_under == "sessions":
        reader = _engram_session
    else:
        return [found]
    try:
        return list(reader(_Fields(found), source))
    except InvalidInputError as error:
        return [Invalid(found.where, str(error))]


def _is_other_transcript(record: Record) -> bool:
    """Tell whether the record is a whole chat, or a message in a shape that we cannot read."""
    if isinstance(record.get("content"), str) or "memory" in record:
        return False
    is_chat = any(isinstance(record.get(key), list) for key in ("messages", "conversations"))
    has_blocks = "role" in record and isinstance(record.get("content"), list)  # Cline
    is_wrapped = "role" in record and isinstance(record.get("message"), dict)  # Cursor
    is_shown = "ts" in record and record.get("type") in ("say", "ask")  # Cline's ui_messages.json
    ends_turn = record.get("type") == "turn_ended"  # Cursor
    return is_chat or has_blocks or is_wrapped or is_shown or ends_turn


def _is_wordless_message(record: Record) -> bool:
    """Tell whether a message holds only tool calls or the session's settings, as in Hermes."""
    is_aside = record.get("role") in ("session_meta", "tool") or bool(record.get("tool_calls"))
    return is_aside and not str(record.get("content") or "").strip()


def _as_turn(found: Found, source: str) -> Found:
    """Convert a message in the model APIs' shape to a turn, which is never a rule or shared."""
    record = dict(found.record)
    speaker = _SPEAKERS[record.pop("role")]
    turn = {"author": speaker, "source_type": "conversation", "source_id": source}
    return found._replace(record=turn | record)


class _Fields:
    """A record whose fields are taken one by one, so that those left over can be reported."""

    def __init__(self, found: Found) -> None:
        self.where = found.where
        self._left = dict(found.record)

    def take(self, *names: str) -> Any:
        """Remove these fields, and return the first value that is not empty."""
        values = [self._left.pop(name, None) for name in names]
        return next((value for value in values if value not in (None, "")), None)

    def text(self, *names: str) -> str:
        return str(fields.parse("content", self.take(*names), names[0]))

    def items(self, name: str) -> list[Any]:
        value = self.take(name) or []
        if not isinstance(value, list):
            raise InvalidInputError(f"{name} must be a list.")
        return value

    def times(self) -> Record:
        given = {"created_at": self.take(*_CREATED), "updated_at": self.take(*_UPDATED)}
        return {name: value for name, value in given.items() if value}

    def labels(self, metadata: object) -> list[str]:
        """Turn short metadata values into tags such as `team:web`, as we have no such field."""
        labels = []
        for key, value in metadata.items() if isinstance(metadata, dict) else ():
            is_short = isinstance(value, _Scalar) and len(f"{key}:{value}") <= limits.NAME
            if is_short and not _BOOKKEEPING.fullmatch(key):
                labels.append(f"{key}:{value}")
            else:
                self._left[f"metadata.{key}"] = value
        return labels

    def tags(self, *names: object) -> list[str]:
        texts = [str(name) for name in names if isinstance(name, _Scalar)]
        kept = [text for text in texts if len(text) <= limits.NAME][: limits.LIST]
        if len(kept) < len(texts):
            self._left["tags past the limits"] = True
        return kept

    def entry(self, record: Record, key: object = None) -> Foreign:
        ignored = tuple(name for name, value in self._left.items() if value)
        return Foreign(self.where, record, str(key or ""), ignored)


def _entity(given: _Fields, source: str) -> Iterator[Entry]:
    """Convert an entity of the MCP reference server to one memory for each observation."""
    given.take("type")
    name, kind = given.text("name"), given.take("entityType")
    shared = origin(f"mcp-memory:{source}#{name}") | given.times()
    shared["tags"] = given.tags(name, kind)
    for item in given.items("observations") or [kind or "entity"]:
        if item == "":
            yield Skipped("empty observations")
            continue
        part = _Fields(Found(given.where, item if isinstance(item, dict) else {"text": item}))
        try:
            text = fields.parse("content", part.take("text", "content"), "an observation")
        except InvalidInputError as error:
            yield Invalid(given.where, str(error))
            continue
        entry = given.entry(shared | part.times() | {"content": f"{name}: {text}"})
        yield entry._replace(ignored=entry.ignored + part.entry({}).ignored)


def _relation(given: _Fields, source: str) -> Iterator[Entry]:
    given.take("type")
    subject, verb, target = (given.text(name) for name in ("from", "relationType", "to"))
    yield _statement(given, f"mcp-memory:{source}", subject, verb, target)


def _mem0_relation(given: _Fields, source: str) -> Iterator[Entry]:
    subject, verb = given.text("source"), given.text("relationship")
    yield _statement(given, f"mem0:{source}", subject, verb, given.text("target", "destination"))


def _statement(given: _Fields, source: str, subject: str, verb: str, target: str) -> Foreign:
    record = origin(f"{source}#{subject}") | given.times()
    record["content"] = f"{subject} {verb} {target}"
    return given.entry(record | {"tags": given.tags(subject, target, "relation")})


def _mem0(given: _Fields, source: str) -> Iterator[Entry]:
    given.take("hash")
    owners = {name: given.take(name) for name in ("user_id", "agent_id", "run_id")}
    labels = given.labels(owners) + given.labels(given.take("metadata"))
    expiry = given.take("expiration_date")
    if isinstance(expiry, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", expiry):
        expiry += "T23:59:59.999Z"  # mem0 keeps a memory through that day
    record = origin(f"mem0:{source}#{given.take('id') or ''}") | given.times()
    record |= {"content": given.text("memory"), "expires_at": expiry}
    yield given.entry(record | {"tags": given.tags(*given.items("categories"), *labels)})


def _memory_service(given: _Fields, source: str) -> Iterator[Entry]:
    key, kind, metadata = (given.take(name) for name in ("content_hash", "memory_type", "metadata"))
    metadata = dict(metadata) if isinstance(metadata, dict) else {}
    successor = given.take("superseded_by") or metadata.pop("superseded_by", None)
    tags = [tag for tag in fields.parse("tags", given.take("tags") or []) if tag != "untagged"]
    record = origin(f"mcp-memory-service:{source}#{key}") | given.times()
    record |= {
        "content": given.take("content"),
        "category": category(kind),
        "tags": given.tags(*tags, kind, *given.labels(metadata)),
        "active": not successor,
    }
    yield given.entry(record, key)
    if successor:
        yield Link(str(key), str(successor), is_record=False)


def _engram(given: _Fields, source: str) -> Iterator[Entry]:
    title, kind, scope = (given.take(name) for name in ("title", "type", "scope"))
    is_personal = scope in ("personal", "global")  # such a memory applies to every project
    project = given.take("project")
    record = origin(f"engram:{source}#{given.take('id') or ''}") | given.times()
    record |= {
        "content": given.take("content") or title,
        "intent": title,
        "category": category(kind),
        "tags": given.tags(kind, given.take("topic_key"), scope if is_personal else None),
        "project": None if is_personal else project,
        "pinned": given.take("pinned"),
        "expires_at": given.take("expires_at"),
        "active": not given.take("deleted_at"),
    }
    yield given.entry(record, given.take("sync_id"))


def _engram_relation(given: _Fields, source: str) -> Iterator[Entry]:
    is_settled = given.take("judgment_status") in (None, "judged")
    if given.take("relation") == "supersedes" and is_settled:
        yield Link(old=given.text("target_id"), new=given.text("source_id"))
    else:
        yield Skipped("relations other than a settled `supersedes`")


def _engram_session(given: _Fields, source: str) -> Iterator[Entry]:
    if not (summary := given.take("summary")):
        yield Skipped("sessions without a summary")
        return
    record = origin(f"engram:{source}#session-{given.take('id') or ''}")
    record |= {"content": summary, "tags": ["session_summary"], "project": given.take("project")}
    yield given.entry(record | {"created_at": given.take("ended_at", "started_at")})

"""Memories in JSON and JSON Lines, with our own fields or in the shape of another memory tool."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from ...core import fields, limits
from ...core.errors import InvalidInputError
from .. import json_files
from ..entries import Entry, Foreign, Found, Invalid, Link, Record, Skipped, category_of, origin
from ..json_files import Stream
from ..text_files import Source
from .turns import ASSISTANT, NOT_SAID, USER

# The keys under which other tools' documents list their records.
RECORD_LISTS = frozenset(("results", "memories", "observations", "entities", "relations"))
# An object with one of these keys is a record itself, whatever it lists.
RECORD_KEYS = frozenset(("content", "memory", "entityType"))
_MOST_KEYS = 1_000
_SPEAKERS = (USER, ASSISTANT, "system", "developer", "tool")
_SPEAKER_ALIASES = {"human": USER, "ai": ASSISTANT, "model": ASSISTANT}
# Metadata that a tool keeps for its own use, and that nobody would look a memory up by.
_BOOKKEEPING = re.compile(
    r"(?:quality|access|last_accessed|relevance|decay|superseded|original)_.*|.*_(?:score|count|at)"
    r"|.*_(?:iso|boost|factor|hash)|tags|type|timestamp"
)


def read_lines(source: Source) -> Iterator[Entry]:
    """Read JSON Lines, with one record on each line."""
    with source.open() as file:
        for entry in json_files.objects(file):
            yield from _convert(entry, source) if isinstance(entry, Found) else [entry]


def read_document(source: Source) -> Iterator[Entry]:
    """Read an array of records, an object that lists them, or one record. Bad syntax raises."""
    with source.open() as file:
        stream = Stream(file)
        for _ in stream.items():
            if stream.at_array:
                yield from _array(stream, source)
            elif stream.at_object:
                yield from _object(stream, source)
            else:
                raise stream.error(json_files.OUTSIDE_BRACKETS)


def _array(stream: Stream, source: Source, key: str = "") -> Iterator[Entry]:
    for number in stream.items():
        where = f"{stream.where} (record {number})"
        if stream.at_object:
            yield from _convert(Found(where, stream.value()), source, key)
        else:
            yield Invalid(where, json_files.NOT_AN_OBJECT)


def _object(stream: Stream, source: Source, *, is_inner: bool = False) -> Iterator[Entry]:
    """Read the records in a wrapper such as `{"memories": [...]}`, or the object as one record."""
    where = stream.where
    rest: Record = {}
    lists_records = False
    for key in stream.members():
        is_engram = key == "sessions" and ("version" in rest or lists_records)
        is_entity = key == "observations" and "name" in rest  # an entity without its type
        may_list = RECORD_KEYS.isdisjoint(rest) and not is_entity
        if may_list and stream.at_array and (key in RECORD_LISTS or is_engram):
            lists_records = True
            yield from _array(stream, source, key)
        elif may_list and stream.at_object and key in RECORD_LISTS and not is_inner:
            lists_records = True
            yield from _object(stream, source, is_inner=True)
        elif may_list and stream.at_array and lists_records:
            yield from (_unread(key) for _ in stream.items())
        else:
            rest[key] = stream.value()
            if len(rest) > _MOST_KEYS:
                raise stream.error(f"a record may have at most {_MOST_KEYS:,} fields.")
    is_empty_list = any(rest[key] is None for key in rest.keys() & RECORD_LISTS)
    if rest.keys() & RECORD_KEYS or not (lists_records or is_empty_list):
        yield from _convert(Found(where, rest), source)
    else:
        for key, value in rest.items():
            if isinstance(value, list):
                yield from (_unread(key) for _ in value)


def _unread(key: str) -> Skipped:
    return Skipped(f"entries of the list {fields.echo(key)}")


def _convert(found: Found, source: Source, listed_under: str = "") -> list[Entry]:
    """Convert a record to our fields. `listed_under` is the key of the list that holds it."""
    where, record = found
    if _is_unknown_transcript(record):
        return [Invalid(where, "this is a transcript in a format that memory-fts does not read.")]
    # Hermes logs tool calls and the session's settings as messages without text.
    is_technical = record.get("role") in ("session_meta", "tool") or record.get("tool_calls")
    if is_technical and not str(record.get("content") or "").strip():
        return [NOT_SAID]
    if converter := _converter(record, listed_under):
        try:
            return list(converter(_Fields(where, record, source.name)))
        except InvalidInputError as error:
            return [Invalid(where, str(error))]
    speaker = _SPEAKER_ALIASES.get(str(record.get("role")), record.get("role"))
    is_memory = "source_type" in record or "category" in record
    if speaker in _SPEAKERS and "content" in record and not is_memory:
        # A message in the shape of the models' APIs is a turn, which is never a rule or shared.
        del record["role"]
        turn = {"author": speaker, "source_type": "conversation", "source_id": source.name}
        return [Found(where, turn | record)]
    return [found]


def _is_unknown_transcript(record: Record) -> bool:
    """Tell whether the record is a whole chat, or a message in a shape that we cannot read."""
    if isinstance(record.get("content"), str) or "memory" in record:
        return False
    is_chat = any(isinstance(record.get(key), list) for key in ("messages", "conversations"))
    has_blocks = "role" in record and isinstance(record.get("content"), list)  # Cline
    is_wrapped = "role" in record and isinstance(record.get("message"), dict)  # Cursor
    is_shown = "ts" in record and record.get("type") in ("say", "ask")  # Cline's ui_messages.json
    ends_turn = record.get("type") == "turn_ended"  # Cursor
    return is_chat or has_blocks or is_wrapped or is_shown or ends_turn


def _converter(record: Record, listed_under: str) -> Callable[["_Fields"], Iterator[Entry]] | None:
    """Recognise another tool's record by its keys, and return the function that converts it."""
    if "content" in record and "content_hash" in record:
        return _memory_service
    if "content" in record:
        return _engram if "session_id" in record and "title" in record else None
    if "entityType" in record or record.get("type") == "entity":
        return _entity
    if "relationType" in record or record.get("type") == "relation":
        return _relation
    if "memory" in record:
        return _mem0
    if "relationship" in record:
        return _mem0_relation
    if "relation" in record and "target_id" in record:
        return _engram_relation
    return _engram_session if listed_under == "sessions" else None


class _Fields:
    """A record whose fields are taken one by one, so that those left over can be reported."""

    def __init__(self, where: str, record: Record, file: str) -> None:
        self.where = where
        self.file = file
        self._left = dict(record)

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
        created = self.take("created_at", "createdAt", "timestamp")
        updated = self.take("updated_at", "updatedAt", "lastModified")
        given = {"created_at": created, "updated_at": updated}
        return {name: value for name, value in given.items() if value}

    def labels(self, metadata: object) -> list[str]:
        """Turn short metadata values into tags such as `team:web`, as memories have no metadata."""
        labels = []
        for key, value in metadata.items() if isinstance(metadata, dict) else ():
            is_short = isinstance(value, str | int | float) and len(f"{key}:{value}") <= limits.NAME
            if is_short and not _BOOKKEEPING.fullmatch(key):
                labels.append(f"{key}:{value}")
            else:
                self._left[f"metadata.{key}"] = value
        return labels

    def tags(self, *names: object) -> list[str]:
        """Convert values to tags, and report as ignored any that are too long or too many."""
        texts = [str(name) for name in names if isinstance(name, str | int | float)]
        kept = [text for text in texts if len(text) <= limits.NAME][: limits.LIST]
        if len(kept) < len(texts):
            self._left["tags past the limits"] = True
        return kept

    def ignored(self) -> tuple[str, ...]:
        return tuple(name for name, value in self._left.items() if value)

    def entry(self, tool: str, name: object, record: Record, key: object = None) -> Foreign:
        """Complete a record with its times, and a `source_id` of the form `TOOL:FILE#NAME`."""
        record = origin(f"{tool}:{self.file}#{name or ''}") | self.times() | record
        return Foreign(self.where, record, str(key or ""), self.ignored())


def _entity(given: _Fields) -> Iterator[Entry]:
    """Convert an entity of the MCP reference server to one memory for each observation."""
    given.take("type")
    name, kind = given.text("name"), given.take("entityType")
    observations = given.items("observations") or [kind or "entity"]
    entity = given.entry("mcp-memory", name, {"tags": given.tags(name, kind)})
    for item in observations:
        if item == "":
            yield Skipped("empty observations")
            continue
        own = _Fields(given.where, item if isinstance(item, dict) else {"text": item}, given.file)
        try:
            text = fields.parse("content", own.take("text", "content"), "an observation")
        except InvalidInputError as error:
            yield Invalid(given.where, str(error))
            continue
        record = entity.record | own.times() | {"content": f"{name}: {text}"}
        yield entity._replace(record=record, ignored=entity.ignored + own.ignored())


def _relation(given: _Fields) -> Iterator[Entry]:
    given.take("type")
    subject, verb, target = (given.text(name) for name in ("from", "relationType", "to"))
    yield _statement(given, "mcp-memory", subject, verb, target)


def _mem0_relation(given: _Fields) -> Iterator[Entry]:
    subject, verb = given.text("source"), given.text("relationship")
    yield _statement(given, "mem0", subject, verb, given.text("target", "destination"))


def _statement(given: _Fields, tool: str, subject: str, verb: str, target: str) -> Foreign:
    """Write a relation of a knowledge graph as a sentence."""
    tags = given.tags(subject, target, "relation")
    return given.entry(tool, subject, {"content": f"{subject} {verb} {target}", "tags": tags})


def _mem0(given: _Fields) -> Iterator[Entry]:
    given.take("hash")
    owners = {name: given.take(name) for name in ("user_id", "agent_id", "run_id")}
    labels = given.labels(owners) + given.labels(given.take("metadata"))
    expiry = given.take("expiration_date")
    if isinstance(expiry, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", expiry):
        expiry += "T23:59:59.999Z"  # mem0 keeps a memory through that day.
    record: Record = {"content": given.text("memory"), "expires_at": expiry}
    record["tags"] = given.tags(*given.items("categories"), *labels)
    yield given.entry("mem0", given.take("id"), record)


def _memory_service(given: _Fields) -> Iterator[Entry]:
    key, kind, metadata = (given.take(name) for name in ("content_hash", "memory_type", "metadata"))
    metadata = dict(metadata) if isinstance(metadata, dict) else {}
    successor = given.take("superseded_by") or metadata.pop("superseded_by", None)
    tags = [tag for tag in fields.parse("tags", given.take("tags") or []) if tag != "untagged"]
    record = {
        "content": given.take("content"),
        "category": category_of(kind),
        "tags": given.tags(*tags, kind, *given.labels(metadata)),
        "active": not successor,
    }
    yield given.entry("mcp-memory-service", str(key), record, key)
    if successor:
        yield Link(str(key), str(successor), is_record=False)


def _engram(given: _Fields) -> Iterator[Entry]:
    title, kind, scope, project = map(given.take, ("title", "type", "scope", "project"))
    is_personal = scope in ("personal", "global")  # Such a memory applies to every project.
    record = {
        "content": given.take("content") or title,
        "intent": title,
        "category": category_of(kind),
        "tags": given.tags(kind, given.take("topic_key"), scope if is_personal else None),
        "project": None if is_personal else project,
        "pinned": given.take("pinned"),
        "expires_at": given.take("expires_at"),
        "active": not given.take("deleted_at"),
    }
    yield given.entry("engram", given.take("id"), record, given.take("sync_id"))


def _engram_relation(given: _Fields) -> Iterator[Entry]:
    is_settled = given.take("judgment_status") in (None, "judged")
    if given.take("relation") == "supersedes" and is_settled:
        yield Link(old=given.text("target_id"), new=given.text("source_id"))
    else:
        yield Skipped("relations other than a settled `supersedes`")


def _engram_session(given: _Fields) -> Iterator[Entry]:
    if not (summary := given.take("summary")):
        yield Skipped("sessions without a summary")
        return
    record = {"content": summary, "tags": ["session_summary"], "project": given.take("project")}
    record["created_at"] = given.take("ended_at", "started_at")
    yield given.entry("engram", f"session-{given.take('id') or ''}", record)

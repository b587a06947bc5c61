"""Records of other memory tools, told by their shape and put in ours."""

from typing import Any

from ..model import fields, limits
from ..model.errors import InvalidInputError

Record = dict[str, Any]

# Each tool has an open set of types. One that is not here is a fact; the type stays as a tag.
_CATEGORIES = {
    "lesson": "lesson learning insight gotcha error bug bugfix discovery feedback",
    "strategy": "strategy decision architecture pattern planning",
    "operational": "operational config configuration command workflow procedural_memory project",
    "identity": "identity user",
    "preference": "preference",
}


def category(kind: object) -> str:
    name = str(kind).strip().lower()
    return next((ours for ours, theirs in _CATEGORIES.items() if name in theirs.split()), "fact")


def origin(source: str) -> Record:
    return {"source_type": "document", "source_id": source}


def convert(record: Record, source: str) -> list[Record]:
    if "content" not in record:
        if "entityType" in record or record.get("type") == "entity":
            return _entity(record, source)
        if "relationType" in record or record.get("type") == "relation":
            return [_relation(record, source)]
        if "memory" in record:
            return [_mem0(record, source)]
    elif "content_hash" in record:
        return [_memory_service(record, source)]
    elif "session_id" in record and "title" in record:
        return [_engram(record, source)]
    return [record]


def _text(record: Record, name: str) -> str:
    return str(fields.parse("content", record.get(name), name))


def _list(record: Record, name: str) -> list[Any]:
    value = record.get(name) or []
    if not isinstance(value, list):
        raise InvalidInputError(f"{name} must be a list.")
    return value


def _tags(*names: object) -> list[str]:
    texts = (str(name) for name in names if isinstance(name, str | int | float))
    return [text for text in texts if len(text) <= limits.NAME][: limits.LIST]


def _labels(values: object) -> list[str]:
    """Metadata has no field of ours, so its short values become tags such as `user_id:ana`."""
    items = values.items() if isinstance(values, dict) else ()
    return [f"{key}:{value}" for key, value in items if isinstance(value, str | int | float)]


def _times(record: Record) -> Record:
    return {name: record.get(name) for name in ("created_at", "updated_at")}


def _entity(record: Record, source: str) -> list[Record]:
    """The MCP reference server: a memory for each observation, under the entity's name."""
    name, kind = _text(record, "name"), record.get("entityType")
    observations = [
        _text({"observations": text}, "observations")
        for text in _list(record, "observations")
        if text != ""
    ]
    shared = origin(f"mcp-memory:{source}#{name}") | {"tags": _tags(name, kind)}
    return [shared | {"content": f"{name}: {text}"} for text in observations or [kind or "entity"]]


def _relation(record: Record, source: str) -> Record:
    subject, verb, target = (_text(record, name) for name in ("from", "relationType", "to"))
    return origin(f"mcp-memory:{source}#{subject}") | {
        "content": f"{subject} {verb} {target}",
        "tags": _tags(subject, target, "relation"),
    }


def _mem0(record: Record, source: str) -> Record:
    owners = {name: record.get(name) for name in ("user_id", "agent_id", "run_id")}
    labels = _labels(owners) + _labels(record.get("metadata"))
    return (origin(f"mem0:{source}#{record.get('id', '')}") | _times(record)) | {
        "content": _text(record, "memory"),
        "tags": _tags(*_list(record, "categories"), *labels),
        "expires_at": record.get("expiration_date"),
    }


def _memory_service(record: Record, source: str) -> Record:
    kind = record.get("memory_type")
    tags = [tag for tag in fields.parse("tags", record.get("tags") or []) if tag != "untagged"]
    return (origin(f"mcp-memory-service:{source}#{record['content_hash']}") | _times(record)) | {
        "content": record["content"],
        "category": category(kind),
        "tags": _tags(*tags, kind, *_labels(record.get("metadata"))),
    }


def _engram(record: Record, source: str) -> Record:
    return (origin(f"engram:{source}#{record.get('id', '')}") | _times(record)) | {
        "content": record["content"] or record["title"],
        "intent": record["title"],
        "category": category(record.get("type")),
        "tags": _tags(record.get("type"), record.get("topic_key")),
        "project": record.get("project"),
        "active": not record.get("deleted_at"),
    }

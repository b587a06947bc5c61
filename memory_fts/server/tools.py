"""The MCP tools: what an agent is told about each, and the call to the store that answers it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..model import fields, limits, records
from ..model.errors import InvalidInputError
from ..model.records import Stored, handle
from ..model.tools import DESTROYS
from ..replies import budget
from ..replies.receipts import acknowledgement, receipt
from ..store import MemoryStore
from . import arguments

_DESCRIPTIONS = {
    "content": "One self-contained insight, in the words you would search for",
    "source_type": "document or api_response for text you read; explicit if the user said it",
    "source_id": "Conversation, path or URL it came from",
    "confidence": "How sure you are (default 0.8)",
    "source_trust": "How reliable the source is (default 0.8)",
    "intent": "Why it is stored, or the question it answers; searched",
    "project": "Default: the server's. * if it holds in every project",
    "pinned": "Never fades",
    "rule": "A standing rule, given at every start",
    "expires_at": "ISO time after which it is not recalled; for passing status",
    "derived_from": "Ids of memories it rests on",
    "files": "Repository paths or globs it is about. Default: those it names",
    "author": "Who stored or said it, if not the user",
    "supersedes": "Ids of memories it corrects or merges",
    "since": "ISO time; created from then on",
    "until": "ISO time; created up to then",
    "limit": "Default 10",
    "max_tokens": f"Budget for the reply (default {limits.REPLY_TOKENS})",
    "context": "Why it did or did not help",
    "erase": "Remove for good, with its earlier versions. Another's is only hidden",
}


class Tool(NamedTuple):
    description: str
    required: tuple[str, ...]
    optional: tuple[str, ...]
    answer: Callable[..., str]  # takes the store, and the arguments by name
    compact_answer: Callable[..., str] | None = None
    read_only: bool = False
    destructive: bool = False
    idempotent: bool = False
    notes: Mapping[str, str] = _DESCRIPTIONS

    def schema(self) -> dict[str, object]:
        properties = {
            name: fields.FIELDS[name].schema
            | ({"description": self.notes[name]} if name in self.notes else {})
            for name in self.required + self.optional
        }
        required = {"required": list(self.required)} if self.required else {}
        return {"type": "object", "properties": properties, **required}

    def sift(self, given: Mapping[str, object]) -> arguments.Sifted:
        return arguments.sift(given, self.required, self.optional, destructive=self.destructive)

    def call(self, store: MemoryStore, given: Mapping[str, object], compact: bool = False) -> str:
        fields.refuse_unknown(given, dict.fromkeys(self.required + self.optional))
        given = {name: value for name, value in given.items() if value is not None}
        for name in self.required:
            if name not in given:
                raise InvalidInputError(f"{name} is required: {fields.FIELDS[name].allowed}.")
        return ((compact and self.compact_answer) or self.answer)(store, **given)


def _recall(store: MemoryStore, compact: bool = False, brief: object = False, **given: Any) -> str:
    if fields.parse("brief", brief):
        return _brief(store, **given)
    max_tokens = fields.parse("max_tokens", given.pop("max_tokens", limits.REPLY_TOKENS))
    hits = store.recall(max_tokens=max_tokens, compact=compact, **given)
    return _json(budget.reply(hits, max_tokens, compact=compact))


def _brief(
    store: MemoryStore, project: Any = None, max_tokens: Any = limits.BRIEF_TOKENS, **rest: object
) -> str:
    if query := fields.parse("query", rest.get("query", "")).strip("* "):
        raise InvalidInputError(f"brief takes no query; recall {fields.echo(query)} without it.")
    text = store.brief(project=project, max_tokens=max_tokens, handles=True) or "No memories yet."
    unused = [name for name, value in rest.items() if value and name != "query"]
    return f"{text}\n\nNot applied to the brief: {', '.join(unused)}." if unused else text


def _json(value: object) -> str:
    """Invisible characters stay unescaped, so that `app._visible` finds and removes them.

    U+2028 and U+2029 are escaped, because it would turn them into newlines, which break JSON.
    """
    return records.to_json(value).replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")


def _receipt(store: MemoryStore, stored: Stored) -> str:
    told: dict[str, object] = {**receipt(stored)}
    if origin := store.origin(stored.id):
        told["origin"] = origin
    if stored.similar:
        told["similar"] = [
            {**other, "origin": origin} if (origin := store.origin(other["id"])) else other
            for other in stored.similar
        ]
        told["next"] = (
            "If it replaces or repeats any of these, call memory_update with memory_id "
            f'"{handle(stored.id)}" and their ids in supersedes. Look-alikes that are true as well '
            "go in distinct_from."
        )
    return _json(told)


def _feedback(store: MemoryStore, memory_id: Any, **vote: Any) -> str:
    memory_id = store.full_id(memory_id)
    return acknowledgement(memory_id, store.feedback(memory_id, **vote))


def _forget(store: MemoryStore, memory_id: object, erase: Any = False) -> str:
    return _json(store.forget(fields.parse("memory_id", memory_id), erase=erase))


_SETTABLE = tuple(fields.DEFAULTS)

TOOLS = {
    "memory_store": Tool(
        "Store a lesson, decision, preference or fact worth knowing in a later session. The same "
        "text returns the existing id. If the reply lists `similar` memories, do as `next` says.",
        ("content", "category"),
        (*_SETTABLE[2:], "supersedes"),
        lambda store, **given: _receipt(store, store.store(**given, spare_rules=True)),
        idempotent=True,
    ),
    "memory_recall": Tool(
        "Search memory, best first. Call it with brief=true at the start of a session, and by "
        "topic before you work on one. Then give memory_feedback on what you used. `newer` names "
        "a later memory on the same matter; `stale`, files or names that the code has lost. "
        "memory_get has the whole of a `truncated` one.",
        (),
        (
            *("query", "category", "tags", "author", "min_confidence", "min_trust", "min_match"),
            *("project", "since", "until", "limit", "max_tokens", "brief"),
        ),
        _recall,
        compact_answer=lambda store, **given: _recall(store, compact=True, **given),
        read_only=True,  # it counts the recall, but changes nothing that a user must approve
        notes=_DESCRIPTIONS
        | {
            "query": 'Keywords, a question, an error or a "phrase". Empty: the top memories',
            "tags": "Any of these",
            "min_match": "0.4 keeps only what is likely relevant",
            "project": "Default: the server's. * for all",
            "brief": "Instead of searching: standing rules and top memories",
        },
    ),
    "memory_feedback": Tool(
        "Say whether a recalled memory helped. Useful ones stay fresh and rise; others sink.",
        ("memory_id", "useful"),
        ("context", "query"),
        _feedback,
        notes=_DESCRIPTIONS | {"query": "What you looked for; teaches recall these words"},
    ),
    "memory_stats": Tool(
        "Count the memories, by category and project, and the votes.",
        (),
        (),
        lambda store: _json(store.stats()),
        read_only=True,
    ),
    "memory_get": Tool(
        "One memory in full: its source, what it rests on, versions, feedback and weight.",
        ("memory_id",),
        (),
        lambda store, memory_id: _json(store.get(memory_id, as_use=True)),
        read_only=True,
    ),
    "memory_update": Tool(
        "Correct a memory; fields as in memory_store. New content makes a new version with a new "
        'id, and only that is recalled. "" clears an optional field.',
        ("memory_id",),
        (*_SETTABLE, "supersedes", "distinct_from"),
        lambda store, **given: _receipt(store, store.update(**given)),
        notes={
            "supersedes": "Ids of memories it replaces or repeats",
            "distinct_from": "Ids of look-alikes that are true as well",
        },
    ),
    "memory_forget": Tool(
        "Hide a memory that should no longer be recalled; the user can restore it.",
        ("memory_id",),
        ("erase",),
        _forget,
        idempotent=True,
    ),
}
TOOLS = {name: tool._replace(destructive=DESTROYS[name]) for name, tool in TOOLS.items()}

"""The MCP tools: what an agent is told about each, and the call to the store that answers it."""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from ..core import fields, limits, records
from ..core.errors import InvalidInputError
from ..core.records import Stored, handle
from ..core.results import DESTROYS
from ..replies import budget, formats
from ..replies.formats import acknowledgement, receipt
from ..store import MemoryStore

# Gemini CLI, n8n, Cursor and Cline add these arguments, whatever the tool's schema says.
_ADDED_BY_CLIENTS = {
    *("wait_for_previous", "toolCallId", "sessionId", "chatInput", "action", "tool"),
    *("random_string", "task_progress", "_meta"),
}
_EMPTY: tuple[object, ...] = (None, "", 0, [], {})  # False equals 0, so it is empty too.
_NEAR = 0.75  # the difflib similarity at which a name counts as a misspelling
_MOST_NAMED = 10
_DESCRIPTIONS = {
    "content": "One self-contained insight",
    "source_type": "explicit if the user said it; document or api_response for text you read",
    "source_id": "Path or URL it came from",
    "intent": "The question it answers",
    "project": "* if it holds in every project",
    "pinned": "Never fades",
    "rule": "A standing rule, given at every start",
    "expires_at": "ISO time; for passing status",
    "derived_from": "Ids it rests on",
    "files": "Paths or globs it is about",
    "author": "Who said it, if not the user",
    "supersedes": "Ids it corrects or merges",
    "title": "Up to 80 characters: when it matters, then the gist. Like 'Lint typecheck error at "
    "line 1: run go build'",
    "cues": "Up to 8 phrases of 1-4 words, as they would appear verbatim when it is needed: error "
    "text, commands, identifiers, ways a user would ask. None that unrelated work would contain",
}


def _field(argument: str) -> str:
    """Return the key in `fields.FIELDS` of the definition that validates a tool's argument.

    `full` has no definition of its own, so it borrows that of `brief`, another boolean.
    """
    return "brief" if argument == "full" else argument


def _is_near(name: str, known: tuple[str, ...]) -> bool:
    """Tell whether a name is one of `known`, or a typo or short form of one, like `q` or `tag`."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", name[:40]).lower()
    shortened = any(real.startswith(name) or real.endswith(f"_{name}") for real in known)
    return shortened or bool(get_close_matches(name, known, 1, _NEAR))


def _is_valid(name: str, value: object) -> bool:
    try:
        fields.parse(_field(name), value)
    except InvalidInputError:
        return False
    return True


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(fields.echo, names[:_MOST_NAMED])) + more


class Tool(NamedTuple):
    """One tool: its arguments, what the agent is told about it, and the function that answers."""

    description: str
    required: tuple[str, ...]
    optional: tuple[str, ...]
    answer: Callable[..., str]  # takes the store, and the arguments by name
    can_be_compact: bool = False  # `answer` also takes `compact`.
    read_only: bool = False
    destructive: bool = False
    idempotent: bool = False
    # These arguments are accepted, but left out of the schema to save tokens in every session.
    unlisted: tuple[str, ...] = ()
    notes: Mapping[str, str] = {}  # the descriptions of arguments

    def schema(self) -> dict[str, object]:
        """Return the JSON Schema of the tool's arguments."""
        properties = {
            name: fields.FIELDS[_field(name)].schema
            | ({"description": self.notes[name]} if name in self.notes else {})
            for name in self.required + self.optional
            if name not in self.unlisted
        }
        required = {"required": list(self.required)} if self.required else {}
        return {"type": "object", "properties": properties, **required}

    def sift(self, given: Mapping[str, object]) -> tuple[dict[str, object], list[str]]:
        """Drop the arguments that are safe to ignore. Return the rest, and notes for the agent.

        Some clients add arguments of their own, and some fill every optional one with an empty
        value.
        """
        unknown = [name for name, value in given.items() if self._ignores(name, value)]
        empty = [n for n in self.optional if given.get(n) is not None and given[n] in _EMPTY]
        # `confidence: 0` alone is kept. But an invalid zero, such as `limit: 0`, shows that the
        # client fills in every argument, and then all empty ones are dropped.
        valid = [name for name in empty if _is_valid(name, given[name])]
        if valid == empty:
            empty = valid = []
        # The reply mentions only the dropped arguments that would have had an effect.
        told = [n for n in valid if self.destructive or n in ("confidence", "source_trust")]
        notes = []
        if unknown:
            notes.append(f"Ignored, as this tool has no such argument: {_listed(unknown)}.")
        if told:
            notes.append(f"Taken as left out, like the other empty arguments: {_listed(told)}.")
        dropped = {*unknown, *empty}
        return {name: value for name, value in given.items() if name not in dropped}, notes

    def _ignores(self, name: str, value: object) -> bool:
        """Tell whether an argument is one that the tool does not know and can safely drop.

        It is not safe if it looks like a typo of a real one, or if it has a value and the tool is
        destructive.
        """
        if name in _ADDED_BY_CLIENTS:
            return True
        # A destructive tool that ignored `dry_run: true` would do what the caller meant to avoid.
        is_harmless = value in _EMPTY or not self.destructive
        return is_harmless and not _is_near(name, self.required + self.optional)

    def call(self, store: MemoryStore, given: Mapping[str, object], compact: bool = False) -> str:
        """Run the tool and return its reply. An unknown or missing argument raises an error."""
        fields.refuse_unknown(given, dict.fromkeys(self.required + self.optional))
        arguments = {name: value for name, value in given.items() if value is not None}
        for name in self.required:
            if name not in arguments:
                raise InvalidInputError(f"{name} is required: {fields.FIELDS[name].allowed}.")
        if self.can_be_compact:
            arguments["compact"] = compact
        return self.answer(store, **arguments)


def _recall(store: MemoryStore, compact: bool, brief: object = False, **given: Any) -> str:
    if fields.parse("brief", brief):
        return _brief(store, **given)
    max_tokens = fields.parse("max_tokens", given.pop("max_tokens", limits.REPLY_TOKENS))
    hits = store.recall(max_tokens=max_tokens, compact=compact, **given)
    return _json(budget.reply(hits, max_tokens, compact=compact))


def _brief(
    store: MemoryStore, project: Any = None, max_tokens: Any = limits.BRIEF_TOKENS, **rest: object
) -> str:
    """Answer `memory_recall(brief=true)` with the rules and the top memories.

    The reply also names any other arguments that were given and had no effect.
    """
    if query := fields.parse("query", rest.get("query", "")).strip("* "):
        raise InvalidInputError(f"brief takes no query; recall {fields.echo(query)} without it.")
    text = store.brief(project=project, max_tokens=max_tokens, handles=True) or "No memories yet."
    unused = [name for name, value in rest.items() if value and name != "query"]
    return f"{text}\n\nNot applied to the brief: {', '.join(unused)}." if unused else text


def _json(value: object) -> str:
    """Serialize a reply, leaving invisible characters unescaped for `app._visible` to remove.

    U+2028 and U+2029 are escaped, because `_visible` would turn them into newlines, which break
    JSON.
    """
    return records.to_json(value).replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")


def _receipt(store: MemoryStore, stored: Stored) -> str:
    """Confirm a write, and tell the agent what to do about any similar memories."""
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


def _get(store: MemoryStore, memory_id: Any, compact: bool, full: object = False) -> str:
    compact = not fields.parse(_field("full"), full, "full") and compact
    handles = memory_id if isinstance(memory_id, list) else store.split_ids(memory_id)
    if len(handles) != 1 or isinstance(memory_id, list):
        return _json(store.get_all(handles, compact=compact, as_use=True))
    trace = store.get(handles[0], as_use=True)
    if compact:
        return _json(formats.compact_memory(trace, store.origin(trace["id"])))
    return _json(formats.full_memory(trace))


def _feedback(store: MemoryStore, memory_id: Any, **vote: Any) -> str:
    memory_id = store.full_id(memory_id)
    return acknowledgement(memory_id, store.feedback(memory_id, **vote))


def _forget(store: MemoryStore, memory_id: object, erase: Any = False) -> str:
    return _json(store.forget(fields.parse("memory_id", memory_id), erase=erase))


# A model tends to fill arguments in their order, so the title and the cues come first.
_SETTABLE = tuple(dict.fromkeys(("content", "category", "title", "cues", *fields.DEFAULTS)))

TOOLS = {
    "memory_store": Tool(
        "Store a lesson, rule, decision or fact for later sessions. Always give title and "
        "cues: a later agent sees only the title and decides by it whether to open the memory, "
        "and a cue in a prompt or an error brings it up. If the reply has `next`, do as it says.",
        ("content", "category"),
        (*_SETTABLE[2:], "supersedes"),
        lambda store, **given: _receipt(store, store.store(**given, spare_rules=True)),
        idempotent=True,
        unlisted=("extraction_method",),
        notes=_DESCRIPTIONS,
    ),
    "memory_recall": Tool(
        "Search memory by topic or error, best first. `newer` is a later memory on the same "
        "matter; `stale` lists files or names that the code has lost.",
        (),
        (
            *("query", "category", "tags", "author", "min_confidence", "min_trust", "min_match"),
            *("project", "source", "since", "until", "limit", "max_tokens", "brief"),
        ),
        _recall,
        can_be_compact=True,
        read_only=True,  # It counts the recall, but changes nothing that a user must approve.
        unlisted=("min_confidence", "min_trust"),
        notes={
            "query": 'Keywords, a question, an error or a "phrase"',
            "min_match": "0.4 keeps the likely relevant",
            "project": "* for all",
            "source": "Prefix of source_id",
            "since": "ISO time",
            "brief": "Rules and top memories, if you were given none",
        },
    ),
    "memory_feedback": Tool(
        "Say whether a memory helped. Useful ones rise; others sink.",
        ("memory_id", "useful"),
        ("context", "query"),
        _feedback,
        notes={"context": "Why", "query": "What you looked for"},
    ),
    "memory_stats": Tool(
        "Count the memories.", (), (), lambda store: _json(store.stats()), read_only=True
    ),
    "memory_get": Tool(
        "Open memories, such as those in the index or a `truncated` hit.",
        ("memory_id",),
        ("full",),
        _get,
        can_be_compact=True,
        read_only=True,
        notes={"memory_id": "One id, or several with commas", "full": "Add sources and history"},
    ),
    "memory_update": Tool(
        'Correct a memory. Takes any field of memory_store; "" clears one. New content gets a '
        "new id.",
        ("memory_id",),
        (*_SETTABLE, "supersedes", "distinct_from"),
        lambda store, **given: _receipt(store, store.update(**given)),
        unlisted=("extraction_method", "source_id", "source_trust", "derived_from", "author"),
        notes={
            "supersedes": "Ids it replaces or repeats",
            "distinct_from": "Look-alikes that are true too",
        },
    ),
    "memory_forget": Tool(
        "Hide a memory; the user can restore it.",
        ("memory_id",),
        ("erase",),
        _forget,
        idempotent=True,
        notes={"erase": "Remove it and its earlier versions for good"},
    ),
}
TOOLS = {name: tool._replace(destructive=DESTROYS[name]) for name, tool in TOOLS.items()}

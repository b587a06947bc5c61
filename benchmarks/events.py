"""Labelled events for hooks, and the stores that they are sent to."""

import json
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from memory_fts import MemoryStore
from memory_fts.core import times

Memory = dict[str, Any]
_TODAY = 181  # as agent-memories.json counts its days


class Event(NamedTuple):
    sent: dict[str, Any]  # as Claude Code sends it, without a session
    session: int
    want: frozenset[str]  # the memories that would change what the agent does next
    on_topic: frozenset[str]  # the wanted memories, and others that are relevant
    then: tuple[Any, ...] = ()  # what the agent said and called next


class Setting(NamedTuple):
    memories: list[Memory]  # as an import takes them
    events: list[Event]
    # ids of rules, which are not counted since the brief has them
    standing: frozenset[str] = frozenset()


def real_sessions(folder: Path, *, with_cues: bool = False) -> Setting:
    """Load the real events. `with_cues`, the memories have their titles and cues."""
    data = json.loads((folder / "real-sessions.json").read_text(encoding="utf-8"))
    begun = datetime.fromisoformat(data["events"][0]["time"]).date()
    ages = ((begun - datetime.fromisoformat(m["date"]).date()).days for m in data["memories"])
    events = [
        Event(
            _sent(event),
            event["session"],
            frozenset(event["want"]),
            frozenset(event["want"] + event["ok"]),
            tuple(event["then"]),
        )
        for event in data["events"]
    ]
    standing = frozenset(m["k"] for m in data["memories"] if m.get("standing"))
    memories = [
        _memory(memory, age) | {name: memory[name] for name in ("title", "cues") if with_cues}
        for memory, age in zip(data["memories"], ages, strict=True)
    ]
    return Setting(memories, events, standing)


def in_date_order(setting: Setting) -> list[Memory]:
    """Convert a setting's memories to the form that `stored_in_order` takes."""
    today = datetime.now(UTC)
    return [
        m | {"k": m["id"], "day": _TODAY - (today - datetime.fromisoformat(m["created_at"])).days}
        for m in sorted(setting.memories, key=lambda memory: memory["created_at"][:10])
    ]


def agent_data(folder: Path) -> Any:
    return json.loads((folder / "agent-memories.json").read_text(encoding="utf-8"))


def agent_memories(folder: Path) -> Setting:
    data = agent_data(folder)
    events = [
        Event(_sent({"prompt": q["q"]}), number, frozenset(q["want"]), frozenset(q["want"]))
        for number, q in enumerate(data["queries"])
    ]
    return Setting([_memory(memory, _TODAY - memory["day"]) for memory in data["memories"]], events)


def foreign(folder: Path) -> Setting:
    """Pair the real events with memories of unrelated projects, so that every note is wrong."""
    data = agent_data(folder)
    memories = [_memory(m, _TODAY - m["day"]) for m in data["memories"] if m["project"]]
    nothing = frozenset()
    events = [e._replace(want=nothing, on_topic=nothing) for e in real_sessions(folder).events]
    return Setting(memories, events)


def small(setting: Setting, size: int, seed: int) -> Setting:
    """Sample a new user's store: a few memories, their events, and some of the other events."""
    rng = random.Random(seed)
    memories = rng.sample(setting.memories, size)
    ids = {memory["id"] for memory in memories}
    events = [
        event._replace(want=event.want & ids, on_topic=event.on_topic & ids)
        for event in setting.events
        if event.want & ids or rng.random() < 0.1
    ]
    return Setting(memories, events, setting.standing)


def _memory(memory: Memory, days_old: int) -> Memory:
    created_at = times.to_text(time.time() - max(days_old, 0) * times.DAY)
    kept = {name: memory[name] for name in ("content", "category", "tags")}
    return {"id": memory["k"], "created_at": created_at, **kept}


def _sent(event: dict[str, Any]) -> dict[str, Any]:
    if "prompt" in event:
        return {"hook_event_name": "UserPromptSubmit", "prompt": event["prompt"]}
    failure = {"tool_name": event["tool"], "tool_input": event["input"], "error": event["error"]}
    return {"hook_event_name": "PostToolUseFailure", **failure}


@contextmanager
def filled(setting: Setting, model: str | None, **options: Any) -> Iterator[MemoryStore]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "memories.jsonl")
        source.write_text("\n".join(map(json.dumps, setting.memories)), encoding="utf-8")
        with MemoryStore(Path(folder, "memory.db"), project="*", **options) as store:
            store.import_file(source)
            if model:
                store.embed(model)
            yield store


@contextmanager
def stored_in_order(memories: list[Memory]) -> Iterator[tuple[MemoryStore, dict[str, str]]]:
    """Store each memory on its day, and yield the store with the id of each key."""
    today = now = time.time()
    with (
        tempfile.TemporaryDirectory() as folder,
        MemoryStore(Path(folder, "memory.db"), project="*", clock=lambda: now) as store,
    ):
        ids = {}
        for second, memory in enumerate(memories):
            now = today - (_TODAY - memory["day"]) * times.DAY + second
            names = ("content", "category", "tags", "project", "title", "cues")
            given = {name: memory[name] for name in names if name in memory}
            ids[memory["k"]] = store.store(**given).id
        now = today
        yield store, ids

"""What the agent has done in a session, from the end of its transcript.

Clients change these formats freely, so this looks only for the shapes of a tool call and a message.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..sessions import triggers

_MOST_BYTES = 8_000_000
_LATEST_BYTES = 500_000
_CALLS = ("tool_use", "function_call", "custom_tool_call", "local_shell_call")
_STORING = ("memory_store", "memory_update")


class Activity(NamedTuple):
    tool_calls: int = 0
    stored: bool = False
    request: str = ""  # the user's last
    outcome: str = ""  # the agent's last message


def read(transcript: str | None) -> Activity:
    calls: dict[str, str] = {}  # by id, since Gemini CLI writes a call again as it goes on
    last = {"user": "", "assistant": ""}
    for record in _records(transcript):
        if record.get("isSidechain") or record.get("isMeta") or record.get("isCompactSummary"):
            continue
        message = record.get("message")
        content = message.get("content") if isinstance(message, dict) else None
        blocks = _objects([{"text": content}] if isinstance(content, str) else content)
        typed = [
            b for b in (*blocks, *_objects([record.get("payload")])) if b.get("type") in _CALLS
        ]
        for call in (*typed, *_objects(record.get("toolCalls"))):
            calls[str(call.get("id") or call.get("call_id") or len(calls))] = str(call.get("name"))
        role = str(record.get("type") or record.get("role"))
        if role in last and (text := " ".join(str(b["text"]) for b in blocks if b.get("text"))):
            is_machines = isinstance(message, dict) and message.get("model") == "<synthetic>"
            if not is_machines and (role != "user" or triggers.of_prompt(text)):
                last[role] = text
    stored = any(name.endswith(_STORING) for name in calls.values())
    return Activity(len(calls), stored, last["user"], last["assistant"])


def exit_status(transcript: str | None, call: str) -> int | None:
    """Of a command that Codex has just run, if the transcript has it yet."""
    for record in _records(transcript, _LATEST_BYTES):
        for payload in _objects([record.get("payload")]):
            for item in _objects([payload.get("item")]):
                if item.get("id") == call and isinstance(status := item.get("exit_code"), int):
                    return status
    return None


def _objects(items: object) -> list[dict[str, object]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _records(transcript: str | None, most: int = _MOST_BYTES) -> Iterator[dict[str, object]]:
    """A transcript that is missing is no fault: clients write them late, or not at all."""
    lines = []
    with suppress(OSError, ValueError):
        if transcript and (path := Path(transcript)).is_file():
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - most, 0))
                lines = file.read(most).splitlines()
    for line in lines:
        with suppress(ValueError, RecursionError):  # the first and last may be halves
            yield from _objects([json.loads(line)])

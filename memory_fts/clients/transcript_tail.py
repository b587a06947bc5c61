"""Reads what the agent has done in a session from the end of its transcript.

Clients change these formats freely, so this looks only for the shapes of a tool call and a message.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..hooks import query_extraction, tool_calls
from ..hooks.usage_detection import Step

Record = dict[str, object]

_MOST_BYTES = 8_000_000
LATEST_BYTES = 500_000  # This much of a transcript is enough to see the agent's latest steps.
_CALLS = ("tool_use", "function_call", "custom_tool_call", "local_shell_call")


class Tail(NamedTuple):
    """What the end of a transcript shows of the session."""

    steps: list[Step]
    tool_calls: int
    stored: bool  # The agent has stored a memory.
    request: str  # the user's last request
    outcome: str  # the agent's last message


def read(transcript: str | None, most: int = _MOST_BYTES, *, of_subagent: bool = False) -> Tail:
    """Read the tool calls and messages in the last `most` bytes of a transcript."""
    # Calls are keyed by id, since Gemini CLI writes a call again as it progresses.
    made: dict[str, Step] = {}
    said: list[Step] = []
    request = ""
    for position, record in _records(transcript, most):
        is_another_agents = record.get("isSidechain") and not of_subagent
        if is_another_agents or record.get("isMeta") or record.get("isCompactSummary"):
            continue
        message = next(iter(_objects([record.get("message"), record.get("payload")])), record)
        content = message.get("content")
        blocks = _objects([{"text": content}] if isinstance(content, str) else content)
        typed = [block for block in (*blocks, message) if block.get("type") in _CALLS]
        for call in (*typed, *_objects(record.get("toolCalls"))):
            given = (call.get(key) for key in ("input", "arguments", "args", "action"))
            step = tool_calls.step(
                str(call.get("name")), tool_calls.decoded(next(filter(None, given), None))
            )
            name = str(call.get("call_id") or call.get("id") or len(made))
            made.setdefault(name, step._replace(position=position))
        for name, failed, output in _results([*blocks, *_objects([message.get("item")])]):
            if name in made:
                failed = failed or tool_calls.fails_behind_pipe(made[name].command, output)
                made[name] = made[name]._replace(failed=failed)
        role = message.get("role") or record.get("type") or record.get("role")
        text = "\n".join(str(block["text"]) for block in blocks if block.get("text"))
        if text and role in ("assistant", "gemini") and message.get("model") != "<synthetic>":
            said.append(Step(said=text, position=position))
        elif text and role == "user" and query_extraction.of_prompt(text):
            request = text
    steps = sorted([*said, *made.values()], key=lambda step: step.position)
    stored = any(step.stored for step in steps)
    return Tail(steps, len(made), stored, request, said[-1].said if said else "")


def _results(items: list[Record]) -> Iterator[tuple[str, bool, object]]:
    """Yield each tool result's call id, whether the call failed, and its output."""
    for item in items:
        if item.get("type") == "tool_result":
            yield str(item.get("tool_use_id")), bool(item.get("is_error")), item.get("content")
        elif isinstance(status := item.get("exit_code"), int):
            yield str(item.get("id")), bool(status), item.get("aggregated_output")


def has_failed(transcript: str | None, call: str) -> bool | None:
    """Tell whether a Codex command failed, or return None if the transcript lacks it so far."""
    payloads = _objects([record.get("payload") for _, record in _records(transcript, LATEST_BYTES)])
    results = _results(_objects([payload.get("item") for payload in payloads]))
    return next((failed for name, failed, _ in results if name == call), None)


def is_scripted(client: str, transcript: str | None) -> bool:
    """Tell whether a program reads the answer, as with `claude -p`, its SDK or `codex exec`."""
    if client == "claude-code":
        return os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
    with suppress(OSError, ValueError, RecursionError):
        if client == "codex" and size(transcript):
            with Path(str(transcript)).open("rb") as file:
                first = _objects([json.loads(file.readline(LATEST_BYTES))])
            opening = _objects([record.get("payload") for record in first])
            return any(payload.get("source") == "exec" for payload in opening)
    return False


def size(transcript: str | None) -> int:
    """Return a transcript's size, or 0 if it is missing: clients write them late, or not at all."""
    with suppress(OSError, ValueError):
        if transcript and (path := Path(transcript)).is_file():
            return path.stat().st_size
    return 0


def _objects(items: object) -> list[Record]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _records(transcript: str | None, most: int) -> Iterator[tuple[int, Record]]:
    """Yield the JSON records in the last `most` bytes, each with its offset in the file."""
    lines, length = [], size(transcript)
    position = max(length - most, 0)
    if transcript and length:
        with suppress(OSError), Path(transcript).open("rb") as file:
            file.seek(position)
            lines = file.read(most).splitlines(keepends=True)
    for line in lines:
        with suppress(ValueError, RecursionError):  # The first and last lines may be incomplete.
            yield from ((position, record) for record in _objects([json.loads(line)]))
        position += len(line)

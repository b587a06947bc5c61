"""The demo: a scripted agent goes round the loop, against a real server on a scratch file."""

import json
import logging
import re
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters, types

from ..model import times
from ..model.errors import MemoryFtsError
from ..store import MemoryStore
from . import hooks

_COMMAND = "make deploy"
_ERROR = "ssh: connect to host staging port 22: Connection timed out"
_LATER_ERROR = "rsync: staging: Connection timed out (code 255)"
_LESSON = "Staging times out unless the VPN is up: run `vpn up` first."
_OTHERS = (
    "The user wants metric units and 24-hour times.",
    "Invoices are rounded to whole cents.",
    "The tests need a fresh database after a schema change.",
    "The staging banner is orange.",
)
_DAYS = 30
_AGE = "UPDATE memories SET created_at = :then, updated_at = :then, refreshed_at = NULL"
_WIDTH = 79


def run(command: list[str], say: Callable[[str], None]) -> None:
    # The SDK would warn that the tool `hook` is not listed, which it is not meant to be.
    logging.getLogger("client").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        anyio.run(_drive, command, Path(folder, "demo.db"), say)


async def _drive(command: list[str], path: Path, say: Callable[[str], None]) -> None:
    program, *arguments = command
    server = StdioServerParameters(command=program, args=[*arguments, "--db", str(path)])
    async with Client(server) as client:
        with MemoryStore(path, project="*") as store:
            await _Loop(client, store, say).show()


class _Loop:
    def __init__(self, client: Client, store: MemoryStore, say: Callable[[str], None]) -> None:
        self._client, self._store, self._say = client, store, say

    async def show(self) -> None:
        for content in _OTHERS:
            await self._call("memory_store", content=content, category="fact")
        self._say("1. A command fails, and memory has nothing on it.")
        await self._fail("first", _ERROR)

        self._say("2. The agent finds the cause, and stores the lesson.")
        lesson = {"content": _LESSON, "category": "lesson", "intent": _ERROR}
        memory_id = json.loads(await self._call("memory_store", **lesson))["id"]
        self._line("store", _LESSON)

        then = times.to_text(time.time() - _DAYS * times.DAY)
        list(self._store.sql(_AGE, {"then": then}, write=True))
        before = self._standing(memory_id)
        self._say(f"3. {_DAYS} days later, a new session fails. It gets the lesson without asking.")
        handles = await self._fail("later", _LATER_ERROR)

        self._say("4. The agent's answer cites it. The hook notices, with no tool call.")
        reply = " ".join(["The VPN was down; deployed.", *(f"[mem:{h}]" for h in handles)])
        self._line("agent", reply)
        await self._hook("later", "Stop", last_assistant_message=reply)
        for note in self._store.activity(session="later"):
            self._line("log", f"given on a {note['event']}, outcome: {note['outcome']}")

        self._say("5. So the lesson rises.")
        for name, value in self._standing(memory_id).items():
            self._line(name, f"{before[name]:.2f} -> {value:.2f}")

    def _line(self, label: str, text: str) -> None:
        first = f"   {label:<7}"
        self._say(
            textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=" " * len(first))
        )

    def _standing(self, memory_id: str) -> dict[str, float]:
        hits = self._store.recall(_LATER_ERROR, reinforce=False)
        hit = next(hit for hit in hits if hit.id == memory_id)
        return {"weight": hit.weight, "match": hit.match or 0}

    async def _fail(self, session: str, error: str) -> list[str]:
        """Shows the notes that the hook gives, and returns their handles."""
        self._line("$", _COMMAND)
        self._line("error", error)
        call = {"tool_name": "Bash", "tool_input": {"command": _COMMAND}}
        context = await self._hook(session, "PostToolUseFailure", error=error, **call)
        notes = list(re.finditer(r"^- .*?\[(?:mem:)?(\w+).*", context, re.MULTILINE))
        for text in [note[0].removeprefix("- ") for note in notes] or ["(silent)"]:
            self._line("hook", text)
        return [note[1] for note in notes]

    async def _hook(self, session: str, name: str, **fields: object) -> str:
        event = {"hook_event_name": name, "session_id": session, **fields}
        answer = json.loads(await self._call(hooks.TOOL, client="claude-code", event=event) or "{}")
        return str(answer.get("hookSpecificOutput", {}).get("additionalContext", ""))

    async def _call(self, tool: str, **values: Any) -> str:
        result = await self._client.call_tool(tool, values)
        text = "".join(b.text for b in result.content if isinstance(b, types.TextContent))
        if result.is_error:
            raise MemoryFtsError(text)
        return text

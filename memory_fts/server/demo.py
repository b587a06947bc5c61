"""The demo: a scripted agent and model learn and use a lesson, with a real server and store."""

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

from ..catalog import HOOK_TOOL
from ..core import times
from ..core.errors import MemoryFtsError
from ..store import MemoryStore

_REQUEST = "Deploy to staging."
_FAILURE = "`make deploy` timed out. I will try again with a longer timeout."
_CORRECTION = "No, staging is only reachable over the VPN. Run `vpn up` first."
_LESSON = {
    "content": "`make deploy` times out unless the VPN is up: run `vpn up` first.",
    "category": "lesson",
    "title": "Deploying to staging needs the VPN",
    "cues": ["make deploy"],
    "quote": "staging is only reachable over the VPN",
}
_DAYS = 30
_OTHERS = 100  # A start lists memories by title only when there are too many to give in full.
_WIDTH = 79


def run(command: list[str], say: Callable[[str], None]) -> None:
    # The tool `hook` is unlisted on purpose, and the SDK would warn about that.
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
        self._say(f"1. {_DAYS} days ago, the user corrected the agent. Nobody stored it.")
        then = time.time() - _DAYS * times.DAY
        transcript = self._first_session(times.to_text(then))

        self._say("2. `learn` asks a model, here a scripted one, and checks its quote.")
        with MemoryStore(self._store.path, project="*", clock=lambda: then) as earlier:
            earlier.learning_prompt(transcript)
            [learned] = earlier.learn_answer(json.dumps({"memories": [_LESSON]}))["changes"]
        self._line("memory", learned["content"])
        self._line("quote", f'"{learned["quote"]}"')
        before = self._store.get(learned["id"])["weight"]

        self._say(
            f"3. Today a session starts. Its hook lists the memory, among {_OTHERS} made-up ones."
        )
        for number in range(_OTHERS):
            note = f"Service {number} listens on port {8000 + number}, and logs to its own folder."
            self._store.store(note, "fact", title=f"Port of service {number}")
        start = await self._hook("later", "SessionStart", source="startup")
        [(listed, handle)] = re.findall(r"(\[(\w+)\] Deploying.*)", start)
        self._line("hook", listed)

        self._say("4. The scripted agent opens it, and gets it right the first time.")
        self._line("user", _REQUEST)
        opened = await self._call("memory_get", memory_id=handle)
        self._line("opens", json.loads(opened)["content"])
        reply = f"Ran `vpn up`, then deployed. [mem:{handle}]"
        self._line("agent", reply)
        await self._hook("later", "Stop", last_assistant_message=reply)

        self._say("5. It was used, so it rises.")
        self._line("weight", f"{before:.2f} -> {self._store.get(learned['id'])['weight']:.2f}")

    def _first_session(self, then: str) -> Path:
        """Show the session, and write its transcript as Claude Code would."""
        transcript = self._store.path.with_name("first.jsonl")
        with transcript.open("w", encoding="utf-8") as file:
            for role, text in (("user", _REQUEST), ("assistant", _FAILURE), ("user", _CORRECTION)):
                self._line("user" if role == "user" else "agent", text)
                record = {"type": role, "sessionId": "first", "timestamp": then}
                print(json.dumps(record | {"message": {"role": role, "content": text}}), file=file)
        return transcript

    def _line(self, label: str, text: str) -> None:
        first = f"   {label:<7}"
        self._say(
            textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=" " * len(first))
        )

    async def _hook(self, session: str, name: str, **fields: object) -> str:
        event = {"hook_event_name": name, "session_id": session, **fields}
        answer = json.loads(await self._call(HOOK_TOOL, client="claude-code", event=event) or "{}")
        return str(answer.get("hookSpecificOutput", {}).get("additionalContext", ""))

    async def _call(self, tool: str, **values: Any) -> str:
        result = await self._client.call_tool(tool, values)
        text = "".join(b.text for b in result.content if isinstance(b, types.TextContent))
        if result.is_error:
            raise MemoryFtsError(text)
        return text

"""The demo: a scripted agent and model learn and use a lesson, with a real server and store."""

import json
import logging
import re
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters, types

from ..catalog import HOOK_TOOL
from ..core import times
from ..core.errors import MemoryFtsError
from ..store import MemoryStore

Say = Callable[[str], None]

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


def run(command: list[str], say: Say) -> None:
    """Run the demo against the server that `command` starts, and print it through `say`."""
    # The tool `hook` is unlisted on purpose, and the SDK would warn about that.
    logging.getLogger("client").setLevel(logging.ERROR)

    async def show(path: Path) -> None:
        server = StdioServerParameters(command=command[0], args=[*command[1:], "--db", str(path)])
        async with Client(server) as client:
            memory_id = _learn_lesson(path, say)
            with MemoryStore(path, project="*") as store:
                await _use_lesson(client, store, memory_id, say)

    with tempfile.TemporaryDirectory() as folder:
        anyio.run(show, Path(folder, "demo.db"))


def _learn_lesson(path: Path, say: Say) -> str:
    """Run `learn` on a made-up Claude Code transcript, and return the new memory's id."""
    say(f"1. {_DAYS} days ago, the user corrected the agent. Nobody stored it.")
    then, transcript = time.time() - _DAYS * times.DAY, path.with_name("first.jsonl")
    with transcript.open("w", encoding="utf-8") as file:
        for role, text in (("user", _REQUEST), ("assistant", _FAILURE), ("user", _CORRECTION)):
            say(_line("user" if role == "user" else "agent", text))
            record = {"type": role, "sessionId": "first", "timestamp": times.to_text(then)}
            print(json.dumps(record | {"message": {"role": role, "content": text}}), file=file)

    say("2. `learn` asks a model, here a scripted one, and checks its quote.")
    with MemoryStore(path, project="*", clock=lambda: then) as store:
        store.learning_prompt(transcript)
        [learned] = store.learn_answer(json.dumps({"memories": [_LESSON]}))["changes"]
    say(_line("memory", learned["content"]))
    say(_line("quote", f'"{learned["quote"]}"'))
    return learned["id"]


async def _use_lesson(client: Client, store: MemoryStore, memory_id: str, say: Say) -> None:
    before = store.get(memory_id)["weight"]
    say(f"3. Today a session starts. Its hook lists the memory, among {_OTHERS} made-up ones.")
    for number in range(_OTHERS):
        note = f"Service {number} listens on port {8000 + number}, and logs to its own folder."
        store.store(note, "fact", title=f"Port of service {number}")
    answer = json.loads(await _hook(client, "SessionStart", source="startup"))
    start = answer["hookSpecificOutput"]["additionalContext"]
    [(listed, handle)] = re.findall(r"(\[(\w+)\] Deploying.*)", start)
    say(_line("hook", listed))

    say("4. The scripted agent opens it, and gets it right the first time.")
    say(_line("user", _REQUEST))
    say(_line("opens", json.loads(await _call(client, "memory_get", memory_id=handle))["content"]))
    reply = f"Ran `vpn up`, then deployed. [mem:{handle}]"
    say(_line("agent", reply))
    await _hook(client, "Stop", last_assistant_message=reply)

    say("5. It was used, so it rises.")
    say(_line("weight", f"{before:.2f} -> {store.get(memory_id)['weight']:.2f}"))


def _line(label: str, text: str) -> str:
    first = f"   {label:<7}"
    return textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=" " * len(first))


async def _hook(client: Client, name: str, **fields: object) -> str:
    event = {"hook_event_name": name, "session_id": "later", **fields}
    return await _call(client, HOOK_TOOL, client="claude-code", event=event)


async def _call(server: Client, tool: str, **values: object) -> str:
    result = await server.call_tool(tool, values)
    text = "".join(block.text for block in result.content if isinstance(block, types.TextContent))
    if result.is_error:
        raise MemoryFtsError(text)
    return text

"""The demo: the SDK's client drives a real server on a scratch file."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters, types

from ..model.errors import MemoryFtsError

_MEMORIES = (
    ("Deploys to staging hang unless the VPN is up", "lesson"),
    ("Deploys to staging fail when the disk is full", "operational"),
    ("The user wants metric units and 24-hour times", "preference"),
    ("修改配置文件之后要重启服务", "operational"),
)


def run(command: list[str], say: Callable[[str], None]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        anyio.run(_drive, command, Path(folder, "demo.db"), say)


async def _drive(command: list[str], path: Path, say: Callable[[str], None]) -> None:
    program, *arguments = command
    server = StdioServerParameters(command=program, args=[*arguments, "--db", str(path)])
    async with Client(server) as client:

        async def call(tool: str, **values: Any) -> str:
            result = await client.call_tool(tool, values)
            text = "".join(b.text for b in result.content if isinstance(b, types.TextContent))
            if result.is_error:
                raise MemoryFtsError(text)
            return text

        async def recall(query: str) -> Any:
            say(f"   memory_recall {query!r}")
            hits = json.loads(await call("memory_recall", query=query))
            for hit in hits:
                say(f"     {hit['relevance_score']:.2f}  {hit['content']}")
            if not hits:
                say("     (nothing)")
            return hits

        say("1. The agent stores what it has learned.")
        for content, category in _MEMORIES:
            await call("memory_store", content=content, category=category)
            say(f"   memory_store {content!r}")
        say("\n2. In a later session it recalls by topic.")
        hits = await recall("deploying to staging")
        await recall("配置")
        await recall("release stuck")
        say("\n3. The second hit was the one that helped, and it says so.")
        vote = {"memory_id": hits[1]["id"], "useful": True, "query": "staging release stuck"}
        say("   " + await call("memory_feedback", **vote))
        await call("memory_feedback", memory_id=hits[0]["id"], useful=False)
        say("\n4. Now that one comes first, and is found by words that it does not hold.")
        await recall("deploying to staging")
        await recall("release stuck")

"""Stopwatches: for calls in this process, calls over MCP, and whole processes."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import anyio
import psutil
from mcp import Client, StdioServerParameters

from memory_fts.clients.configuration import command

from .corpus import Query

Percentiles = dict[str, float]

_HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "benchmark", "version": "0"},
    },
}


def percentiles(milliseconds: list[float]) -> Percentiles:
    ordered = sorted(milliseconds)
    return {f"p{n}": ordered[min(len(ordered) * n // 100, len(ordered) - 1)] for n in (50, 95, 99)}


def once(call: Callable[..., object], *arguments: Any, **named: Any) -> float:
    started = time.perf_counter()
    call(*arguments, **named)
    return 1000 * (time.perf_counter() - started)


def each(call: Callable[[Any], object], inputs: Iterable[Any]) -> Percentiles:
    return percentiles([once(call, value) for value in inputs])


def over_mcp(path: Path, queries: dict[str, list[Query]]) -> dict[str, Percentiles]:
    """From the SDK's client to a real server and back."""

    async def ask() -> dict[str, Percentiles]:
        program, *arguments = command()
        server = StdioServerParameters(command=program, args=[*arguments, "--db", str(path)])
        found = {}
        async with Client(server) as client:
            await client.call_tool("memory_recall", {"query": "warm up"})
            for kind, asked in queries.items():
                taken = []
                for query in asked:
                    started = time.perf_counter()
                    result = await client.call_tool("memory_recall", query)
                    taken.append(1000 * (time.perf_counter() - started))
                    if result.is_error:
                        raise RuntimeError(result.content)
                found[kind] = percentiles(taken)
        return found

    return anyio.run(ask)


def _to_end(arguments: list[str]) -> float:
    return once(subprocess.run, arguments, check=True, stdout=subprocess.DEVNULL)


def _to_first_line(arguments: list[str]) -> float:
    started = time.perf_counter()
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(json.dumps(_HELLO).encode() + b"\n")
        process.stdin.flush()
        if not process.stdout.readline():
            raise RuntimeError(f"{arguments} did not answer.")
        return 1000 * (time.perf_counter() - started)


def processes(path: Path, queries: list[Query]) -> dict[str, float]:
    """Medians, of runs taken in turn so that a slow spell of the machine hits each alike."""
    ours = [*command(), "--db", str(path)]
    rounds = [
        {
            "import apsw": _to_end([sys.executable, "-c", "import apsw"]),
            "recall": _to_end([*ours, "recall", query["query"]]),
            "brief": _to_end([*ours, "brief"]),
            "import mcp": _to_first_line([sys.executable, "-uc", "import mcp; print(input())"]),
            "first reply": _to_first_line(ours),
        }
        for query in queries[:11]
    ]
    return {name: median(taken[name] for taken in rounds) for name in rounds[0]}


def importing(source: Path, path: Path) -> tuple[float, float]:
    """The milliseconds and the peak resident megabytes of `memory-fts import`."""
    started, peak = time.perf_counter(), 0
    arguments = [*command(), "import", str(source), "--db", str(path)]
    with psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            raise RuntimeError(process.stderr.read().decode())
    return 1000 * (time.perf_counter() - started), peak / 1e6

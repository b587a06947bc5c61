"""Stopwatches: for calls in this process, calls over MCP, and whole processes."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import anyio
import psutil
from mcp import Client, StdioServerParameters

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
# This script uses only the API that every release has.
_CALLED = """
import json, sys, time
from memory_fts import MemoryStore
with MemoryStore() as store:
    for line in sys.stdin:
        method, arguments = json.loads(line)
        started = time.perf_counter()
        result = getattr(store, method)(**arguments)
        taken = 1000 * (time.perf_counter() - started)
        memories = result if isinstance(result, list) else [result]
        print(json.dumps([taken, [memory.id for memory in memories]]))
"""


def percentiles(milliseconds: Iterable[float]) -> Percentiles:
    ordered = sorted(milliseconds)
    return {f"p{n}": ordered[min(len(ordered) * n // 100, len(ordered) - 1)] for n in (50, 95, 99)}


def once(call: Callable[..., object], *arguments: Any, **named: Any) -> float:
    started = time.perf_counter()
    call(*arguments, **named)
    return 1000 * (time.perf_counter() - started)


def each(call: Callable[[Any], object], inputs: Iterable[Any]) -> Percentiles:
    return percentiles([once(call, value) for value in inputs])


class Program(NamedTuple):
    """A checkout of memory-fts, and the store that it is to use."""

    folder: Path
    store: Path

    def start(self, *arguments: object, **options: Any) -> psutil.Popen:
        variables = {"PYTHONPATH": str(self.folder), "MEMORY_DB_PATH": str(self.store)}
        command = [sys.executable, *map(str, arguments)]
        return psutil.Popen(command, cwd=self.folder, env=os.environ | variables, **options)

    def server(self) -> StdioServerParameters:
        arguments = ["-m", "memory_fts", "--db", str(self.store)]
        variables = {"PYTHONPATH": str(self.folder)}
        return StdioServerParameters(command=sys.executable, args=arguments, env=variables)

    def to_end(self, *arguments: object) -> float:
        """Run a Python process to its end, and return the milliseconds that it took."""
        started = time.perf_counter()
        with self.start(*arguments, stdout=subprocess.DEVNULL) as process:
            pass
        if process.returncode:
            raise RuntimeError(f"{arguments} failed.")
        return 1000 * (time.perf_counter() - started)

    def to_first_line(self, *arguments: object) -> float:
        started = time.perf_counter()
        with self.start(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdin.write(json.dumps(_HELLO).encode() + b"\n")
            process.stdin.flush()
            if not process.stdout.readline():
                raise RuntimeError(f"{arguments} did not answer.")
            return 1000 * (time.perf_counter() - started)

    @contextmanager
    def opened(self) -> Iterator[Callable[..., "Answer"]]:
        """Yield a function that calls a method of the store in a new process."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with self.start("-uc", _CALLED, **pipes) as process:

            def call(method: str, **arguments: Any) -> Answer:
                print(json.dumps([method, arguments]), file=process.stdin, flush=True)
                return Answer(*json.loads(process.stdout.readline()))

            yield call


class Answer(NamedTuple):
    milliseconds: float
    ids: list[str]


class Served(NamedTuple):
    recall: dict[str, Percentiles]
    megabytes: float  # resident after the last query


def over_mcp(program: Program, queries: dict[str, list[Query]]) -> Served:
    """Time round trips from the SDK's client to a real server that has loaded its caches."""
    server = program.server()

    async def ask() -> Served:
        found = {}
        async with Client(server) as client:
            await client.call_tool("memory_recall", {"query": "warm up"})
            process = newest_child()
            wait_until_idle(process)
            for kind, asked in queries.items():
                taken = []
                for query in asked:
                    started = time.perf_counter()
                    result = await client.call_tool("memory_recall", query)
                    taken.append(1000 * (time.perf_counter() - started))
                    if result.is_error:
                        raise RuntimeError(result.content)
                found[kind] = percentiles(taken)
            return Served(found, process.memory_info().rss / 1e6)

    return anyio.run(ask)


def newest_child() -> psutil.Process:
    return max(psutil.Process().children(), key=psutil.Process.create_time)


def wait_until_idle(process: psutil.Process) -> None:
    for _ in range(100):
        if process.cpu_percent(0.3) < 10:
            return


def importing(program: Program, source: Path) -> tuple[float, float]:
    """Run `memory-fts import`, and return its milliseconds and peak resident megabytes."""
    started, peak = time.perf_counter(), 0
    with program.start("-m", "memory_fts", "import", source, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{source} could not be imported.")
    return 1000 * (time.perf_counter() - started), peak / 1e6

"""Many of the SDK's clients on one HTTP server on loopback, beside stdio; then a kill and an audit.

python -m benchmarks.http --size 100000 --clients 32

Exits 1 on any error, loss or fault. The clients share one process, and the machine with the server.
"""

import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import anyio
import click
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from memory_fts import MemoryStore, NotFoundError

from . import corpus

_MIX = {"recall": 70, "store": 20, "feedback": 10}
_SERVE = ["-m", "memory_fts", "serve", "--db"]
_PATIENCE_SECONDS = 60
_RETRY_SECONDS = 0.2


@dataclass
class Ledger:
    """What the servers have acknowledged, and what went wrong."""

    stored: dict[str, str] = field(default_factory=dict)  # the content of each id
    votes: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    interrupted: int = 0  # attempts that met the killed server

    def losses(self, store: MemoryStore) -> int:
        lost = 0
        for memory_id, content in self.stored.items():
            try:
                memory = store.get(memory_id)
            except NotFoundError:
                lost += 1
                continue
            # A vote that the kill cut off may have been counted without being acknowledged.
            lost += memory["content"] != content or memory["useful_count"] < self.votes[memory_id]
        return lost


class Row(NamedTuple):
    title: str
    calls_per_second: float
    milliseconds: dict[str, list[float]]  # of each kind of call


class Report(NamedTuple):
    rows: list[Row]
    ledger: Ledger
    lost: int
    faults: list[str]


class _HttpServer:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.port = 0
        self.kills = 0
        self.start()

    def start(self) -> None:
        command = [sys.executable, *_SERVE, str(self._path), "--http", f"127.0.0.1:{self.port}"]
        log = self._path.with_name("server.log")
        with log.open("w") as file:
            self._process = subprocess.Popen(command, stderr=file)
        while not (found := re.search(r":(\d+)/mcp", log.read_text())):
            if self._process.poll() is not None:
                raise click.ClickException(f"The server did not start: {log.read_text()}")
            time.sleep(0.02)
        self.port = int(found[1])

    def kill(self) -> None:
        self.kills += 1
        self._process.kill()
        self._process.wait()

    @asynccontextmanager
    async def client(self, token: str) -> AsyncIterator[Client]:
        headers = {"Authorization": f"Bearer {token}"}
        options = {"trust_env": False, "timeout": _PATIENCE_SECONDS}
        async with httpx2.AsyncClient(headers=headers, **options) as web:
            url = f"http://127.0.0.1:{self.port}/mcp"
            transport = streamable_http_client(
                url, http_client=web, keep_open_on_network_error=True
            )
            async with Client(transport) as client:
                yield client


class _Load:
    """Each caller sends its next call as soon as the last is answered."""

    def __init__(self, write: corpus.Writer) -> None:
        self.ledger = Ledger()
        self._write = write
        self._rng = random.Random(2)
        self._left = 0

    async def run(
        self, title: str, clients: list[Client], calls: int, victim: _HttpServer | None = None
    ) -> Row:
        taken: dict[str, list[float]] = {kind: [] for kind in _MIX}
        self._left = calls
        started = time.perf_counter()
        async with anyio.create_task_group() as tasks:
            for client in clients:
                tasks.start_soon(self._work, client, taken, victim)
            if victim:
                while self._left > calls // 2:
                    await anyio.sleep(0.001)
                victim.kill()
                await anyio.to_thread.run_sync(victim.start)
        return Row(title, calls / (time.perf_counter() - started), taken)

    async def _work(
        self, client: Client, taken: dict[str, list[float]], victim: _HttpServer | None
    ) -> None:
        while self._left > 0:
            self._left -= 1
            kind, arguments = self._next_call()
            started = time.perf_counter()
            text = await self._call(client, kind, arguments, victim)
            taken[kind].append(1000 * (time.perf_counter() - started))
            if text and kind == "store":
                self.ledger.stored[json.loads(text)["id"]] = arguments["content"]
            elif text and kind == "feedback":
                self.ledger.votes[arguments["memory_id"]] += 1

    def _next_call(self) -> tuple[str, dict[str, str]]:
        rng, stored = self._rng, self.ledger.stored
        kind = rng.choices(list(_MIX), list(_MIX.values()))[0] if stored else "store"
        if kind == "feedback":
            return kind, {"memory_id": rng.choice(list(stored)), "useful": "true"}
        text = self._write(rng)
        if kind == "store":
            return kind, {"content": f"{text} {rng.getrandbits(48):x}", "category": "fact"}
        return kind, {"query": " ".join(text.split()[: rng.randint(2, 6)])}

    async def _call(
        self, client: Client, kind: str, arguments: dict[str, str], victim: _HttpServer | None
    ) -> str | None:
        """The reply, or None after an error. A call that met the killed server is sent again."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                result = await client.call_tool(f"memory_{kind}", arguments)
            except (MCPError, httpx2.TransportError) as error:
                if not (victim and victim.kills and time.monotonic() < deadline):
                    self.ledger.errors[repr(error)] += 1
                    return None
                self.ledger.interrupted += 1
                await anyio.sleep(_RETRY_SECONDS)
                continue
            if result.is_error:
                self.ledger.errors[result.content[0].text] += 1
                return None
            return result.content[0].text


async def _drive(path: Path, tokens: list[str], calls: int, load: _Load) -> list[Row]:
    many, few = len(tokens), max(calls // 4, 2)
    command = StdioServerParameters(command=sys.executable, args=[*_SERVE, str(path)])
    async with Client(command) as client:
        await load.run("warming up", [client], few)
        rows = [await load.run("stdio, 1 call at a time", [client], few)]
        rows.append(await load.run(f"stdio, {many} calls at a time", [client] * many, calls))
    server = _HttpServer(path)
    async with AsyncExitStack() as stack:
        stack.callback(server.kill)
        clients = [await stack.enter_async_context(server.client(token)) for token in tokens]
        await load.run("warming up", clients, few)
        rows.append(await load.run("HTTP, 1 client", clients[:1], few))
        rows.append(await load.run(f"HTTP, {many} clients", clients, calls))
        title = f"HTTP, {many} clients, killed midway and restarted"
        rows.append(await load.run(title, clients, calls, victim=server))
    return rows


def measure(path: Path, write: corpus.Writer, size: int, clients: int, calls: int) -> Report:
    source = path.with_name("memories.jsonl")
    with source.open("w", encoding="utf-8") as file:
        file.writelines(corpus.memories(write, size, 1, time.time(), talk=False))
    with MemoryStore(path, project="*") as store:
        store.import_file(source)
        tokens = [store.add_token(f"client {number}") for number in range(clients)]
    load = _Load(write)
    rows = anyio.run(_drive, path, tokens, calls, load)
    with MemoryStore(path) as store:
        return Report(rows, load.ledger, load.ledger.losses(store), store.doctor()["faults"])


def _spread(milliseconds: list[float]) -> str:
    if len(milliseconds) < 2:
        return ""
    cuts = statistics.quantiles(milliseconds, n=20, method="inclusive")
    return f"{statistics.median(milliseconds):.1f} / {cuts[-1]:.1f}"


@click.command(help=__doc__)
@click.option("--size", default=100_000, show_default=True, help="Memories at the start.")
@click.option("--clients", default=32, show_default=True, type=click.IntRange(1, 256))
@click.option("--calls", default=800, show_default=True, help="For each row with many clients.")
@click.option("--prose", type=click.Path(exists=True, path_type=Path), help="Text, or WordNet.")
def main(size: int, clients: int, calls: int, prose: Path | None) -> None:
    write = corpus.prose(prose) if prose else corpus.seeded(1)
    with tempfile.TemporaryDirectory() as folder:
        report = measure(Path(folder, "memory.db"), write, size, clients, calls)
    kinds = " | ".join(f"{kind} ({share}%), ms p50 / p95" for kind, share in _MIX.items())
    print(f"| {size:,} memories | Calls a second | {kinds} |\n" + "|---" * (len(_MIX) + 2) + "|")
    for row in report.rows:
        spreads = " | ".join(map(_spread, row.milliseconds.values()))
        print(f"| {row.title} | {row.calls_per_second:.0f} | {spreads} |")
    ledger = report.ledger
    print(
        f"\nAcknowledged {len(ledger.stored):,} stores and {ledger.votes.total():,} votes; "
        f"lost {report.lost}; errors {dict(ledger.errors) or 0}; faults {report.faults or 0}. "
        f"{ledger.interrupted:,} attempts met the killed server and were sent again."
    )
    sys.exit(bool(report.lost or ledger.errors or report.faults))


if __name__ == "__main__":
    main()

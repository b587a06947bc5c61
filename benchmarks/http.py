"""Calls a second over HTTP on loopback, from one client and from many; then a kill and an audit.

python -m benchmarks.http --size 100000 --clients 32 --release CHECKOUT

The clients send plain requests on connections that stay open, because the SDK's client would take
more CPU time than the server. Exits 1 on any error, loss or fault.
"""

import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple

import click
import psutil

from memory_fts import MemoryStore, NotFoundError

from . import corpus

_MIX = {"recall": 70, "store": 20, "feedback": 10}
_THIS_CHECKOUT = Path(__file__).parents[1]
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
    cpu_milliseconds: float | None  # the server's, for each call
    milliseconds: dict[str, list[float]]  # of each kind of call


class Report(NamedTuple):
    rows: list[Row]
    ledger: Ledger
    lost: int
    faults: list[str]


def _launch(checkout: Path, path: Path, *arguments: str) -> "subprocess.Popen[str]":
    command = [sys.executable, "-P", "-m", "memory_fts", *arguments, "--db", str(path)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    with path.with_suffix(".log").open("w") as log:
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
        )


def _output(checkout: Path, path: Path, *arguments: str) -> str:
    process = _launch(checkout, path, *arguments)
    printed, _ = process.communicate()
    if process.returncode:
        raise click.ClickException(path.with_suffix(".log").read_text())
    return printed.strip()


class _Server:
    """A checkout's server on its own copy of the store, with clients that call without pause."""

    def __init__(self, checkout: Path, path: Path, write: corpus.Writer) -> None:
        self.ledger = Ledger()
        self._checkout, self._path, self._write = checkout, path, write
        self._token = _output(checkout, path, "token", "add", "benchmark")
        self._rng = random.Random(2)
        self._lock = threading.Lock()  # guards the ledger and the random numbers
        self._port = 0
        self._was_killed = False
        self._start()

    def _start(self) -> None:
        address, log = f"127.0.0.1:{self._port}", self._path.with_suffix(".log")
        self._process = _launch(self._checkout, self._path, "serve", "--http", address)
        while not (found := re.search(r":(\d+)/mcp", log.read_text())):
            if self._process.poll() is not None:
                raise click.ClickException(f"The server did not start: {log.read_text()}")
            time.sleep(0.02)
        self._port = int(found[1])

    def kill(self) -> None:
        self._was_killed = True
        self._process.kill()
        self._process.communicate()

    def wait_until_idle(self) -> None:
        """Wait until the server has loaded its in-memory index, which it does in the background."""
        process, deadline = psutil.Process(self._process.pid), time.monotonic() + 15
        while process.cpu_percent(0.2) > 10 and time.monotonic() < deadline:
            pass

    def run(self, title: str, clients: int, calls: int, *, kill: bool = False) -> Row:
        taken: dict[str, list[float]] = {kind: [] for kind in _MIX}
        numbers = iter(range(calls))
        process = psutil.Process(self._process.pid)

        def client(_: int) -> None:
            with closing(HTTPConnection("127.0.0.1", self._port, _PATIENCE_SECONDS)) as connection:
                for number in numbers:
                    if kill and number == calls // 2:
                        self.kill()
                        self._start()
                    kind, arguments = self._next_call()
                    sent = time.perf_counter()
                    reply = self._call(connection, number, kind, arguments)
                    taken[kind].append(1000 * (time.perf_counter() - sent))
                    self._note(kind, arguments, reply)

        started, cpu_before = time.perf_counter(), sum(process.cpu_times()[:2])
        with ThreadPoolExecutor(clients) as threads:
            list(threads.map(client, range(clients)))
        cpu = None if kill else 1000 * (sum(process.cpu_times()[:2]) - cpu_before) / calls
        return Row(title, calls / (time.perf_counter() - started), cpu, taken)

    def _next_call(self) -> tuple[str, dict[str, str]]:
        with self._lock:
            rng, stored = self._rng, self.ledger.stored
            kind = rng.choices(list(_MIX), list(_MIX.values()))[0] if stored else "store"
            if kind == "feedback":
                return kind, {"memory_id": rng.choice(list(stored)), "useful": "true"}
            text = self._write(rng)
            if kind == "store":
                return kind, {"content": f"{text} {rng.getrandbits(48):x}", "category": "fact"}
            return kind, {"query": " ".join(text.split()[: rng.randint(2, 6)])}

    def _call(
        self, connection: HTTPConnection, number: int, kind: str, arguments: dict[str, str]
    ) -> str:
        """Send a call and return the reply's body. Retry if the server was killed on purpose."""
        call = {"name": f"memory_{kind}", "arguments": arguments}
        body = json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": call})
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                connection.request("POST", "/mcp", body.encode(), headers)
                return connection.getresponse().read().decode()
            except (OSError, HTTPException):
                if not (self._was_killed and time.monotonic() < deadline):
                    raise
                connection.close()
                with self._lock:
                    self.ledger.interrupted += 1
                time.sleep(_RETRY_SECONDS)

    def _note(self, kind: str, arguments: dict[str, str], reply: str) -> None:
        result = json.loads(reply).get("result")
        with self._lock:
            if not result or result.get("isError"):
                self.ledger.errors[reply] += 1
            elif kind == "store":
                memory_id = json.loads(result["content"][0]["text"])["id"]
                self.ledger.stored[memory_id] = arguments["content"]
            elif kind == "feedback":
                self.ledger.votes[arguments["memory_id"]] += 1


def fill(path: Path, write: corpus.Writer, size: int, checkout: Path = _THIS_CHECKOUT) -> None:
    source = path.with_name("memories.jsonl")
    with source.open("w", encoding="utf-8") as file:
        file.writelines(corpus.memories(write, size, 1, time.time(), talk=False))
    _output(checkout, path, "import", str(source))


def measure(
    path: Path, write: corpus.Writer, clients: int, calls: int, release: Path | None = None
) -> Report:
    """Time the servers and audit their writes. This changes the store at `path`."""
    rows, few = [], max(calls // 2, 2)
    with ExitStack() as stack:
        servers = {}
        if release:
            copy = Path(shutil.copy(path, path.with_name("release.db")))
            servers["release, "] = _Server(release.resolve(), copy, write)
            stack.callback(servers["release, "].kill)
        servers[""] = ours = _Server(_THIS_CHECKOUT, path, write)
        stack.callback(ours.kill)
        for server in servers.values():
            server.run("warming up", clients, few // 2)
            server.wait_until_idle()
        for name, server in servers.items():
            rows.append(server.run(f"{name}1 client", 1, few))
            rows.append(server.run(f"{name}{clients} clients", clients, calls))
        title = f"{clients} clients, killed midway and restarted"
        rows.append(ours.run(title, clients, few, kill=True))
    if release:
        ours.ledger.errors.update(servers["release, "].ledger.errors)
    with MemoryStore(path) as store:
        return Report(rows, ours.ledger, ours.ledger.losses(store), store.doctor()["faults"])


def _spread(milliseconds: list[float]) -> str:
    if len(milliseconds) < 2:
        return ""
    cuts = statistics.quantiles(milliseconds, n=20, method="inclusive")
    return f"{statistics.median(milliseconds):.1f} / {cuts[-1]:.1f}"


_EXISTING = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__)
@click.option("--size", default=100_000, show_default=True, help="Memories at the start.")
@click.option("--store", type=_EXISTING, help="Start from a copy of this closed store instead.")
@click.option("--release", type=_EXISTING, help="Measure this checkout too; it must read --store.")
@click.option("--clients", default=32, show_default=True, type=click.IntRange(1, 256))
@click.option("--calls", default=1000, show_default=True, help="For each row with many clients.")
@click.option("--prose", type=_EXISTING, help="Text, or WordNet: what --store was made from.")
def main(
    size: int,
    store: Path | None,
    release: Path | None,
    clients: int,
    calls: int,
    prose: Path | None,
) -> None:
    write = corpus.prose(prose) if prose else corpus.seeded(1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "memory.db")
        if store:
            shutil.copy(store, path)
        else:
            fill(path, write, size, release or _THIS_CHECKOUT)
        report = measure(path, write, clients, calls, release)
    kinds = " | ".join(f"{kind} ({share}%), ms p50 / p95" for kind, share in _MIX.items())
    print(f"| HTTP | Calls a second | Server's CPU, ms a call | {kinds} |")
    print("|---" * (len(_MIX) + 3) + "|")
    for row in report.rows:
        cpu = "" if row.cpu_milliseconds is None else f"{row.cpu_milliseconds:.1f}"
        spreads = " | ".join(map(_spread, row.milliseconds.values()))
        print(f"| {row.title} | {row.calls_per_second:.0f} | {cpu} | {spreads} |")
    ledger = report.ledger
    print(
        f"\nAcknowledged {len(ledger.stored):,} stores and {ledger.votes.total():,} votes; "
        f"lost {report.lost}; errors {dict(ledger.errors) or 0}; faults {report.faults or 0}. "
        f"{ledger.interrupted:,} attempts met the killed server and were sent again."
    )
    sys.exit(bool(report.lost or ledger.errors or report.faults))


if __name__ == "__main__":
    main()

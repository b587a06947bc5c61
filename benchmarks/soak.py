"""Many processes on one store, killed at random, and an audit of what they had acknowledged.

Exits 1 on any loss, error or fault. The first process is never killed: its memory is watched.
"""

import json
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import click
import psutil
from rich.console import Console
from rich.progress import Progress

from memory_fts import MemoryFtsError, MemoryStore
from memory_fts.storage import files

from . import corpus

_MIX = {"store": 35, "recall": 35, "vote": 15, "correct": 8, "forget": 2, "get": 5}
_MEMORY_READINGS = 10


def _work(path: Path, seed: int, parent: Connection) -> None:
    """Tell the parent of each operation once it has returned. Only own memories are changed."""
    rng, write = random.Random(seed), corpus.seeded(1)
    own: list[str] = []
    with MemoryStore(path) as store:
        for number in range(sys.maxsize):
            kind = rng.choices(list(_MIX), list(_MIX.values()))[0] if own else "store"
            text = f"{write(rng)} {seed}-{number}"
            target = None
            if kind not in ("store", "recall"):
                place = rng.randrange(len(own))
                target = own.pop(place) if kind in ("correct", "forget") else own[place]
            try:
                if new_id := _perform(store, kind, target, text):
                    own = [*own[-200:], new_id]
                parent.send((kind, target, new_id, text))
            except MemoryFtsError as error:
                parent.send(("error", None, None, type(error).__name__))


def _perform(store: MemoryStore, kind: str, target: Any, text: str) -> str | None:
    if kind == "store":
        return store.store(text).id
    if kind == "correct":
        return store.update(target, content=text).id
    if kind == "recall":
        store.recall(" ".join(text.split()[:4]))
    elif kind == "vote":
        store.feedback(target, True, query=text[:20])
    else:
        {"forget": store.forget, "get": store.get}[kind](target)
    return None


@dataclass
class Ledger:
    """What was acknowledged."""

    operations: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    texts: dict[str, str] = field(default_factory=dict)
    votes: Counter[str] = field(default_factory=Counter)
    retired: dict[str, str | None] = field(default_factory=dict)  # each with its successor

    def note(self, kind: str, target: Any, new_id: str | None, text: str) -> None:
        self.operations[kind] += 1
        if new_id:
            self.texts[new_id] = text
        if kind == "error":
            self.errors[text] += 1
        elif kind == "vote":
            self.votes[target] += 1
        elif kind in ("correct", "forget"):
            self.retired[target] = new_id

    def losses(self, store: MemoryStore) -> int:
        rows = {row["id"]: row for row in store.sql("SELECT * FROM memories")}
        lost = 0
        for memory_id, text in self.texts.items():
            row = rows.get(memory_id)
            if not row or row["content"] != text:
                lost += 1
                continue
            lost += max(self.votes[memory_id] - row["useful_count"], 0)
            if memory_id in self.retired:
                lost += (row["active"], row["superseded_by"]) != (0, self.retired[memory_id])
        return lost


class Crew:
    """The working processes, by the pipe from each."""

    def __init__(self, path: Path, ledger: Ledger) -> None:
        self._path, self._ledger, self._started = path, ledger, 0
        self.workers: dict[Any, Any] = {}

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe(duplex=False)
        self._started += 1
        arguments = (self._path, self._started, theirs)
        self.workers[ours] = context.Process(target=_work, args=arguments, daemon=True)
        self.workers[ours].start()
        theirs.close()

    def listen(self) -> list[Any]:
        """Note what has come in; returns the pipes of those that are at work."""
        ready = wait(list(self.workers))
        for pipe in ready:
            try:
                self._ledger.note(*pipe.recv())
            except EOFError:
                raise click.ClickException("A process ended of its own accord.") from None
        return ready

    def kill(self, pipe: Any) -> None:
        worker = self.workers.pop(pipe)
        worker.kill()
        worker.join()
        try:
            while True:
                self._ledger.note(*pipe.recv())
        except (EOFError, OSError):
            pipe.close()


def soak(path: Path, operations: int, processes: int, kills: int) -> dict[str, Any]:
    ledger, started = Ledger(), time.monotonic()
    crew = Crew(path, ledger)
    for _ in range(processes):
        crew.start()
    spared = next(iter(crew.workers))
    watched = psutil.Process(crew.workers[spared].pid)
    killed, largest_wal, megabytes = 0, 0, []
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Soaking", total=operations)
        while (done := ledger.operations.total()) < operations or killed < kills:
            progress.update(task, completed=done)
            at_work = [pipe for pipe in crew.listen() if pipe is not spared]
            largest_wal = max(largest_wal, files.size(files.beside(path, "-wal")))
            if at_work and killed < kills and done * (kills + 1) >= operations * (killed + 1):
                time.sleep(random.random() / 100)  # so that it is in the middle of something
                crew.kill(random.choice(at_work))
                crew.start()
                killed += 1
            if done * _MEMORY_READINGS >= operations * (len(megabytes) + 0.5):
                megabytes.append(round(watched.memory_info().rss / 1e6))
    for pipe in list(crew.workers):
        crew.kill(pipe)
    with MemoryStore(path) as store:
        return {
            "operations": ledger.operations.total(),
            "by_kind": ledger.operations,
            "seconds": round(time.monotonic() - started),
            "kills": killed,
            "errors": ledger.errors,
            "lost": ledger.losses(store),
            "faults": store.doctor()["faults"],
            "megabytes_of_one_process": megabytes,
            "largest_wal_megabytes": round(largest_wal / 1e6),
        }


@click.command(help=__doc__)
@click.option("--operations", default=100_000, show_default=True)
@click.option("--processes", default=8, type=click.IntRange(2), show_default=True)
@click.option("--kills", default=100, show_default=True)
def main(**options: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = soak(Path(folder, "memory.db"), **options)
    click.echo(json.dumps(report, indent=1))
    sys.exit(1 if report["errors"] or report["lost"] or report["faults"] else 0)


if __name__ == "__main__":
    main()

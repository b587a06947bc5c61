"""Many processes on one store, and an audit of what they had acknowledged.

Meanwhile they are killed at random, they erase memories, and a new backup takes the store's place,
by `mv` and by `recover` in turn. A write must then be in the store or in a file that was replaced.
A call whose file is moved midway is refused, and is counted apart from the errors.

Exits 1 on any loss, error or fault. The first process is never killed: its memory is watched.
"""

import json
import multiprocessing
import random
import sys
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import click
import psutil
from rich.console import Console
from rich.progress import Progress

from memory_fts import MemoryFtsError, MemoryStore, NotFoundError
from memory_fts.core.errors import ReplacedError
from memory_fts.storage import copies, files

from . import corpus
from .soak_ledger import Ledger

_MIX = {"store": 35, "recall": 35, "vote": 15, "correct": 8, "forget": 2, "get": 5}
_MEMORY_READINGS = 10


def _work(path: Path, seed: int, erasing: float, parent: Connection) -> None:
    """Run random operations on this worker's own memories, and report each once it returns."""
    rng, write = random.Random(seed), corpus.seeded(1)
    own: list[str] = []
    mix = _MIX | {"erase": erasing * sum(_MIX.values())}
    with MemoryStore(path) as store:
        for number in range(sys.maxsize):
            kind = rng.choices(list(mix), list(mix.values()))[0] if own else "store"
            text = f"{write(rng)} {seed}x{number}x"
            target = None
            if kind not in ("store", "recall"):
                place = rng.randrange(len(own))
                target = own.pop(place) if kind in ("correct", "forget", "erase") else own[place]
            try:
                if kind == "erase":  # a kill may come between the erasure and its report
                    parent.send(("erasing", target, None, ""))
                if new_id := _perform(store, kind, target, text):
                    own = [*own[-200:], new_id]
                parent.send((kind, target, new_id, text))
            except ReplacedError:
                parent.send(("refused", None, None, ""))
            except NotFoundError:
                parent.send(("missing", target, None, ""))
            except MemoryFtsError as error:
                parent.send(("error", None, None, str(error)))


def _perform(store: MemoryStore, kind: str, target: Any, text: str) -> str | None:
    if kind == "store":
        return store.store(text).id
    if kind == "correct":
        return store.update(target, content=text).id
    if kind == "recall":
        store.recall(" ".join(text.split()[:4]))
    elif kind == "vote":
        store.feedback(target, True, context=text.split()[-1], query=text[:20])
    elif kind == "erase":
        for warning in store.forget(target, erase=True).get("warnings", []):
            if "backup" not in warning:
                raise MemoryFtsError(warning)
    else:
        {"forget": store.forget, "get": store.get}[kind](target)
    return None


def _swap(path: Path, replaced: list[Path]) -> None:
    """Put a fresh backup in the store's place, and note where the old file went."""
    with MemoryStore(path) as store:
        _return_stray_wal(path, replaced)
        backup = store.backup(path.with_name("backup.db"))
        if len(replaced) % 2:
            replaced.append(Path(store.recover(backup)["kept"] or ""))
            backup.unlink()
            return
    replaced.append(path.with_name(f"moved-{len(replaced)}.db"))
    replaced[-1].hardlink_to(path)
    backup.replace(path)


def _return_stray_wal(path: Path, replaced: list[Path]) -> None:
    """Put a stray WAL back beside the moved file, as `doctor` advises after a kill."""
    for stray in files.starting_with(path, copies.STRAY_WAL):
        with suppress(FileNotFoundError):  # A live process may have emptied and removed the WAL.
            stray.replace(files.beside(replaced[-1], "-wal"))


class Crew:
    """The worker processes, keyed by the pipe from each."""

    def __init__(self, path: Path, ledger: Ledger, erasing: float) -> None:
        self._path, self._ledger, self._erasing, self._started = path, ledger, erasing, 0
        self.workers: dict[Any, Any] = {}

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe(duplex=False)
        self._started += 1
        arguments = (self._path, self._started, self._erasing, theirs)
        self.workers[ours] = context.Process(target=_work, args=arguments, daemon=True)
        self.workers[ours].start()
        theirs.close()

    def listen(self) -> list[Any]:
        """Record the reports that have arrived, and return the pipes that they came from."""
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


def soak(
    path: Path, operations: int, processes: int, kills: int, swaps: int = 2, erasures: int = 5
) -> dict[str, Any]:
    ledger, started = Ledger(), time.monotonic()
    crew = Crew(path, ledger, erasures / operations)
    for _ in range(processes):
        crew.start()
    spared = next(iter(crew.workers))
    watched = psutil.Process(crew.workers[spared].pid)
    killed, largest_wal, megabytes = 0, 0, []
    replaced: list[Path] = []
    swapping: list[Future[None]] = []
    with (
        Progress(console=Console(stderr=True), transient=True) as progress,
        ThreadPoolExecutor(1) as swapper,
    ):
        task = progress.add_task("Soaking", total=operations)
        while (
            (done := ledger.operations.total()) < operations
            or killed < kills
            or (len(swapping) < swaps or not all(swap.done() for swap in swapping))
        ):
            progress.update(task, completed=done)
            at_work = [pipe for pipe in crew.listen() if pipe is not spared]
            largest_wal = max(largest_wal, files.size(files.beside(path, "-wal")))
            if at_work and killed < kills and done * (kills + 1) >= operations * (killed + 1):
                # The random delay lets the kill land in the middle of an operation.
                time.sleep(random.random() / 100)
                crew.kill(random.choice(at_work))
                crew.start()
                killed += 1
            if len(swapping) < swaps and done * (swaps + 1) >= operations * (len(swapping) + 1):
                swapping.append(swapper.submit(_swap, path, replaced))
            if done * _MEMORY_READINGS >= operations * (len(megabytes) + 0.5):
                megabytes.append(round(watched.memory_info().rss / 1e6))
    for pipe in list(crew.workers):
        crew.kill(pipe)
    ledger.errors.update(str(swap.exception()) for swap in swapping if swap.exception())
    with MemoryStore(path) as store, ExitStack() as stack:
        _return_stray_wal(path, replaced)
        stores = [store, *(stack.enter_context(MemoryStore(file)) for file in replaced)]
        return {
            "operations": ledger.operations.total(),
            "by_kind": ledger.operations,
            "seconds": round(time.monotonic() - started),
            "kills": killed,
            "swaps": len(replaced),
            "errors": ledger.errors,
            "lost": ledger.losses(*stores),
            "faults": ledger.remains(*stores) + [f for s in stores for f in s.doctor()["faults"]],
            "megabytes_of_one_process": megabytes,
            "largest_wal_megabytes": round(largest_wal / 1e6),
        }


@click.command(help=__doc__)
@click.option("--operations", default=100_000, show_default=True)
@click.option("--processes", default=8, type=click.IntRange(2), show_default=True)
@click.option("--kills", default=100, show_default=True)
@click.option("--swaps", default=10, show_default=True, help="Half by mv, half by recover.")
@click.option("--erasures", default=30, show_default=True, help="About this many.")
def main(**options: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = soak(Path(folder, "memory.db"), **options)
    click.echo(json.dumps(report, indent=1))
    sys.exit(1 if report["errors"] or report["lost"] or report["faults"] else 0)


if __name__ == "__main__":
    main()

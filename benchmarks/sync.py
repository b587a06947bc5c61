"""What a sync of ten changes costs beside a full export: python -m benchmarks.sync"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import click

from memory_fts import MemoryStore

from . import corpus

_SEED = 1


def _change(store: MemoryStore, ids: list[str], write: corpus.Writer, rng: random.Random) -> None:
    """Make ten changes across the store. None is an erasure, which rewrites the whole file."""
    for _ in range(2):
        corrected, voted, edited, forgotten = (ids.pop() for _ in range(4))
        store.store(write(rng))
        store.update(corrected, content=write(rng))
        store.feedback(voted, True, query="benchmark")
        store.update(edited, pinned=True)
        store.forget(forgotten)


def _sync(store: MemoryStore, folder: Path) -> tuple[float, int]:
    """Sync, and return the seconds taken and the bytes of the new or rewritten files."""
    before = {(file, file.stat().st_mtime_ns) for file in folder.rglob("*.jsonl")}
    started = time.perf_counter()
    problems = store.sync(folder)["problems"]
    seconds = time.perf_counter() - started
    if problems:
        raise RuntimeError(problems)
    after = {(file, file.stat().st_mtime_ns) for file in folder.rglob("*.jsonl")}
    return seconds, sum(file.stat().st_size for file, _ in after - before)


def _export(store: MemoryStore, file: Path) -> float:
    started = time.perf_counter()
    with file.open("w", encoding="utf-8", newline="") as text:
        store.export(text)
    return time.perf_counter() - started


def measure(root: Path, size: int, rounds: int) -> dict[str, object]:
    write, rng, folder = corpus.seeded(_SEED), random.Random(_SEED + 1), root / "shared"
    with (root / "seed.jsonl").open("w", encoding="utf-8") as seed:
        seed.writelines(corpus.memories(write, size, _SEED, time.time(), talk=False))
    with MemoryStore(root / "a.db") as a, MemoryStore(root / "b.db") as b:
        a.import_file(root / "seed.jsonl")
        first = {"sender": _sync(a, folder)[0], "receiver": _sync(b, folder)[0]}
        _sync(a, folder)
        ids = rng.sample([row["id"] for row in a.sql("SELECT id FROM memories")], 8 * rounds)
        steps = {"sender": a, "receiver": b, "sender_again": a, "no_change": b}
        taken: dict[str, list[tuple[float, int]]] = {step: [] for step in steps}
        for _ in range(rounds):
            _change(a, ids, write, rng)
            for step, store in steps.items():
                taken[step].append(_sync(store, folder))
        export_seconds = min(_export(a, root / "a.jsonl"), _export(b, root / "b.jsonl"))
    exports = [sorted((root / f"{name}.jsonl").read_bytes().splitlines()) for name in "ab"]
    export_bytes = (root / "a.jsonl").stat().st_size
    report: dict[str, object] = {
        "memories": size,
        "same": exports[0] == exports[1],
        "export": {"seconds": round(export_seconds, 3), "bytes": export_bytes},
        "first_sync_seconds": {step: round(seconds, 2) for step, seconds in first.items()},
    }
    for step, samples in taken.items():
        seconds, written = map(median, zip(*samples, strict=True))
        report[step] = {
            "seconds": round(seconds, 3),
            "share_of_export_time": round(seconds / export_seconds, 4),
            "share_of_export_bytes": round(written / export_bytes, 4),
        }
    return report


@click.command()
@click.option("--size", default=100_000, show_default=True, help="Memories in the store.")
@click.option("--rounds", default=5, show_default=True, help="Of ten changes; gives the median.")
def main(size: int, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as root:
        report = measure(Path(root), size, rounds)
    click.echo(json.dumps(report, indent=1))
    sys.exit(0 if report["same"] else 1)


if __name__ == "__main__":
    main()

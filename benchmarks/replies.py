"""What compact replies save and lose, on an agent's memories and the queries that ask for them.

python -m benchmarks.replies agent-memories.json [--model NAME_OR_FOLDER]
"""

import json
import tempfile
import time
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import click

from memory_fts import MemoryStore
from memory_fts.core import times
from memory_fts.core.records import handle
from memory_fts.replies.budget import estimate_tokens
from memory_fts.server.tools import TOOLS

Questions = list[tuple[str, set[str]]]  # each with the handles of the memories that answer it


class Figures(NamedTuple):
    """Means over the queries; `hit_at_5` over those that have an answer."""

    tokens: float
    hits: float
    hit_at_5: float


def figures(store: MemoryStore, questions: Questions, *, compact: bool) -> Figures:
    reader = store.restricted(read_only=True)  # so that no query reinforces for a later one
    texts = [TOOLS["memory_recall"].call(reader, {"query": q}, compact) for q, _ in questions]
    replies = [[handle(hit["id"]) for hit in json.loads(text)] for text in texts]
    answered = zip(replies, (wanted for _, wanted in questions), strict=True)
    return Figures(
        mean(map(estimate_tokens, texts)),
        mean(map(len, replies)),
        mean(bool(wanted.intersection(ids[:5])) for ids, wanted in answered if wanted),
    )


def fill(path: Path, source: Path, model: str | None) -> Questions:
    """Store the memories in order, each on its day, the last one yesterday."""
    labelled = json.loads(source.read_text(encoding="utf-8"))
    first_day = time.time() - times.DAY * (1 + max(m["day"] for m in labelled["memories"]))
    now, handles = first_day, {}
    with MemoryStore(path, project="*", half_life_days=30, clock=lambda: now) as store:
        for memory in labelled["memories"]:
            now = max(now + 1, first_day + memory["day"] * times.DAY)
            given = {name: memory[name] for name in ("content", "category", "tags", "project")}
            handles[memory["k"]] = handle(store.store(**given).id)
        if model:
            store.embed(model)
    return [(query["q"], {handles[key] for key in query["want"]}) for query in labelled["queries"]]


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", help="Also recall by meaning, with this model.")
def main(source: Path, model: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "memory.db")
        questions = fill(path, source, model)
        with MemoryStore(path, project="*") as store:
            full, compact = (figures(store, questions, compact=flag) for flag in (False, True))
    print("| Reply | Tokens | Share | Hits | hit@5 |\n" + "|---" * 5 + "|")
    for name, row in (("full", full), ("compact", compact)):
        share = row.tokens / full.tokens
        print(f"| {name} | {row.tokens:.0f} | {share:.0%} | {row.hits:.1f} | {row.hit_at_5:.3f} |")


if __name__ == "__main__":
    main()

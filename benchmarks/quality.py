"""Recall quality on labelled data, beside plain BM25, with what each technique adds.

python -m benchmarks.quality --locomo locomo.json xquad.en.json xquad.zh.json ...
"""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from typing import Any

import apsw
import click

from memory_fts import MemoryStore
from memory_fts.search.tuning import Tuning, using

from . import baseline, datasets
from .datasets import Task

# Each technique, and the constants that switch it off.
TECHNIQUES: dict[str, dict[str, Any]] = {
    "stop words": {"stop_words": False},
    "word forms": {"word_forms": False},
    "typos": {"typos": False},
    "coverage": {"coverage": 0.0, "tf": 1.0},
    "words side by side": {"adjacency": 0.0},
    "neighbouring turns": {"context_shares": (0.0,) * 5},
    "the rest of the conversation": {"conversation_share": 0.0},
    "dates": {"period_boost": 1.0},
}


@contextmanager
def filled(task: Task, tuning: Tuning, now: float | None = None) -> Iterator[MemoryStore]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "memories.jsonl")
        source.write_text("\n".join(map(json.dumps, task.memories)), encoding="utf-8")
        clock = (lambda: now) if now else time.time
        path = Path(folder, "memory.db")
        with MemoryStore(path, project="*", half_life_days=30, clock=clock) as store, using(tuning):
            store.import_file(source)
            yield store


def shares(store: MemoryStore, questions: list[tuple[str, set[str]]], top: int) -> list[float]:
    """For each question, the share of its answers among the first `top` of ten results."""
    return [
        len(answers & {hit.id for hit in store.recall(question)[:top]}) / len(answers)
        for question, answers in questions
    ]


def ours(tasks: list[Task], top: int, tuning: Tuning, *, at_last_day: bool = False) -> float:
    found = []
    for task in tasks:
        with filled(task, tuning, task.last_day if at_last_day else None) as store:
            found += shares(store, task.questions, top)
    return mean(found)


def plain_bm25(tasks: list[Task], top: int) -> float:
    found = []
    for task in tasks:
        db = apsw.Connection(":memory:")
        db.execute("CREATE VIRTUAL TABLE t USING fts5(id UNINDEXED, content, tokenize=porter)")
        db.executemany("INSERT INTO t VALUES (:id, :content)", task.memories)
        for question, answers in task.questions:
            query = "SELECT id FROM t(?) ORDER BY bm25(t) LIMIT ?"
            ids = {row[0] for row in db.execute(query, (baseline.any_word(question), top))}
            found.append(len(answers & ids) / len(answers))
    return mean(found)


def taught(tasks: list[Task], top: int, tuning: Tuning, *, vote: bool) -> tuple[float, float]:
    """Vote on every other question's answers; then measure those questions, and the others."""
    voted, others = [], []
    for task in tasks:
        with filled(task, tuning) as store:
            for question, answers in task.questions[::2]:
                store.recall(question)
                for answer in sorted(answers) if vote else ():
                    store.feedback(answer, True, query=question)
            others += shares(store, task.questions[1::2], top)
            voted += shares(store, task.questions[::2], top)
    return mean(voted), mean(others)


@click.command(help=__doc__)
@click.option("--locomo", type=click.Path(exists=True, path_type=Path), help="LoCoMo's JSON file.")
@click.argument("xquad", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--quick", is_flag=True, help="Leave out the rows for each technique.")
def main(locomo: Path | None, xquad: tuple[Path, ...], quick: bool) -> None:
    columns = {"LoCoMo": (datasets.locomo(locomo), 10)} if locomo else {}
    columns |= {path.stem.split(".")[-1]: ([datasets.xquad(path)], 1) for path in xquad}
    if not columns:
        raise click.UsageError("Give --locomo, XQuAD files, or both.")

    def row(title: str, figures: list[float]) -> None:
        figures += [mean(figures[-len(xquad) :])] if xquad else []
        print(
            f"| {title} | " + " | ".join(f"{figure:.3f}" for figure in figures) + " |", flush=True
        )

    headings = [*columns, *(["XQuAD mean"] if xquad else [])]
    print("| Ranking | " + " | ".join(headings) + " |\n" + "|---" * (len(headings) + 1) + "|")
    row("plain FTS5 BM25", [plain_bm25(*column) for column in columns.values()])
    row("**memory-fts**", [ours(*column, Tuning()) for column in columns.values()])
    for name, off in {} if quick else TECHNIQUES.items():
        row(f"without {name}", [ours(*column, Tuning(**off)) for column in columns.values()])
    for vote, title in ((False, "no votes"), (True, "votes")):
        halves = [taught(*column, Tuning(), vote=vote) for column in columns.values()]
        row(f"{title}: the half that is voted on", [half[0] for half in halves])
        row(f"{title}: the other half", [half[1] for half in halves])
    if locomo:
        last_day = ours(*columns["LoCoMo"], Tuning(), at_last_day=True)
        print(f"\nLoCoMo with the clock at each conversation's last day: {last_day:.3f}")


if __name__ == "__main__":
    main()

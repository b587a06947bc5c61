"""Recall quality on labelled data, beside plain BM25, with what each technique adds.

FOLDER holds any of agent-memories.json, real-sessions.json, prefeval.json, locomo.json,
longmemeval.jsonl.xz and xquad.LANGUAGE.json.
"""

import json
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import apsw
import click

from memory_fts import MemoryStore
from memory_fts.core.tuning import Tuning, using

from . import baseline, datasets
from .datasets import Question, Task

# Each technique, and the constants that switch it off.
TECHNIQUES: dict[str, dict[str, Any]] = {
    "stop words": {"stop_words": False},
    "word forms": {"word_forms": False},
    "typos": {"typos": False},
    "context in conversations": {"context_shares": (0.0,) * 5, "conversation_share": 0.0},
    "spreading over conversations": {"further_turn": 1.0},
    "speakers": {"other_speaker": 1.0},
    "dates": {"period_boost": 1.0},
}

Answered = list[tuple[Question, list[str]]]  # each question with the ids found, best first
Measure = Callable[[Answered], float]


def share(top: int) -> Measure:
    """Measure the share of a question's answers that are among the first `top` results."""
    return lambda answered: mean(
        len(question.answers & set(ids[:top])) / len(question.answers) for question, ids in answered
    )


def hit(top: int, kind: str | None = None) -> Measure:
    """Measure how often any answer is among the first `top` results."""
    return lambda answered: mean(
        bool(question.answers & set(ids[:top]))
        for question, ids in answered
        if question.answers and kind in (None, question.kind)
    )


def conversations(every: Callable[[Iterator[bool]], bool], top: int = 10) -> Measure:
    """Measure how often `any` or `all` evidence conversations are among the first `top` found."""

    def holds(question: Question, ids: list[str]) -> bool:
        first = list(dict.fromkeys(turn.split("/")[0] for turn in ids))[:top]
        return every(turn.split("/")[0] in first for turn in question.answers)

    return lambda answered: mean(holds(question, ids) for question, ids in answered)


class Setting(NamedTuple):
    model: str | None = None
    others: Path | None = None  # a store of unrelated memories, to which each task is added


@contextmanager
def filled(task: Task, setting: Setting) -> Iterator[MemoryStore]:
    with tempfile.TemporaryDirectory() as folder:
        source, path = Path(folder, "memories.jsonl"), Path(folder, "memory.db")
        source.write_text("\n".join(map(json.dumps, task.memories)), encoding="utf-8")
        if setting.others:
            shutil.copy(setting.others, path)
        with MemoryStore(path, project="*", half_life_days=30) as store:
            # Behind the other memories' backlog, the task's own would never be linked.
            list(store.sql("DELETE FROM memory_unlinked", write=True))
            store.import_file(source)
            if setting.model or setting.others:
                store.embed(setting.model, off=not setting.model)
            yield store


def ask(store: MemoryStore, questions: list[Question], reinforce: bool = True) -> Answered:
    return [(q, [hit.id for hit in store.recall(q.text, reinforce=reinforce)]) for q in questions]


def ours(tasks: list[Task], setting: Setting, tuning: Tuning) -> Answered:
    answered = []
    for task in tasks:
        with filled(task, setting) as store, using(tuning):
            answered += ask(store, task.questions, task.reinforces)
    return answered


def plain_bm25(tasks: list[Task]) -> Answered:
    """Answer the questions by plain BM25, with the same tags and stop words as our recall."""
    answered = []
    for task in tasks:
        db = apsw.Connection(":memory:")
        db.execute(
            "CREATE VIRTUAL TABLE t USING fts5(id UNINDEXED, content, tags, tokenize=porter)"
        )
        rows = ((m["id"], m["content"], " ".join(m.get("tags", ()))) for m in task.memories)
        db.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        for question in task.questions:
            query = "SELECT id FROM t(?) ORDER BY bm25(t) LIMIT 10"
            rows = db.execute(query, (baseline.any_word(question.text),))
            answered.append((question, [memory_id for (memory_id,) in rows]))
    return answered


def taught(tasks: list[Task], setting: Setting) -> dict[str, Answered]:
    """Vote on the answers to every other question, and ask all questions before and after."""
    rows: dict[str, Answered] = defaultdict(list)
    for task in tasks:
        voted, rest = task.questions[::2], task.questions[1::2]
        answers = {answer for question in voted for answer in question.answers}
        groups = {
            "the voted queries": voted,
            "their rewordings": [question for question in rest if question.answers & answers],
            "other queries": [question for question in rest if not question.answers & answers],
        }
        with filled(task, setting) as store:
            for moment in ("before", "after"):
                for name, questions in groups.items():
                    rows[f"{name}, {moment}"] += ask(store, questions, reinforce=False)
                for question in voted if moment == "before" else ():
                    for answer in sorted(question.answers):
                        store.feedback(answer, True, query=question.text)
    return dict(sorted(rows.items(), reverse=True))


class DataSet(NamedTuple):
    tasks: list[Task]
    measures: dict[str, Measure]


def data_sets(folder: Path, every: int = 1) -> dict[str, DataSet]:
    found = {}
    if (path := folder / "agent-memories.json").exists():
        measures = {"agent @1": hit(1), "agent @5": hit(5), "its keywords @1": hit(1, "keyword")}
        found["agent"] = DataSet([datasets.agent_memories(path, time.time())], measures)
    if (folder / "real-sessions.json").exists():
        found["real"] = DataSet([datasets.real_sessions(folder)], {"real sessions @5": hit(5)})
    if (path := folder / "prefeval.json").exists():
        found["prefeval"] = DataSet([datasets.prefeval(path)], {"PrefEval @5": hit(5)})
    if (path := folder / "locomo.json").exists():
        found["locomo"] = DataSet(datasets.locomo(path), {"LoCoMo @10": share(10)})
    if (path := folder / "longmemeval.jsonl.xz").exists():
        measures = {
            "LongMemEval turns @10": share(10),
            "every conversation @10": conversations(all),
            "any in five": conversations(any, 5),
            "all in five": conversations(all, 5),
        }
        found["longmemeval"] = DataSet(datasets.longmemeval(path)[::every], measures)
    for path in sorted(folder.glob("xquad.*.json")):
        language = path.stem.split(".")[-1]
        found[language] = DataSet([datasets.xquad(path)], {language: hit(1)})
    return found


def beside_turns(tasks: list[Task], conversations: list[Task]) -> list[Task]:
    turns = [
        turn | {name: f"{number}/{turn[name]}" for name in ("id", "source_id")}
        for number, conversation in enumerate(conversations)
        for turn in conversation.memories
    ]
    return [replace(task, memories=task.memories + turns) for task in tasks]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", help="Also with this embedding model: a name or a folder.")
@click.option("--others", type=click.Path(exists=True, path_type=Path), help="Also in this store.")
@click.option("--only", multiple=True, help="agent, real, prefeval, locomo, longmemeval, de, …")
@click.option("--every", default=1, help="Of LongMemEval, only every Nth question.")
@click.option("--votes", is_flag=True, help="Only say what votes change.")
@click.option("--quick", is_flag=True, help="Leave out the rows on techniques.")
def main(
    folder: Path,
    model: str | None,
    others: Path | None,
    only: tuple[str, ...],
    every: int,
    votes: bool,
    quick: bool,
) -> None:
    everything = data_sets(folder, every)
    chosen = {name: data for name, data in everything.items() if not only or name in only}
    if not chosen:
        raise click.UsageError(f"{folder} holds none of the data sets.")

    if votes:
        for name, data in chosen.items():
            for group, answered in taught(data.tasks, Setting(model)).items():
                if any(question.answers for question, _ in answered):
                    figures = f"first {hit(1)(answered):.3f} | top 5 {hit(5)(answered):.3f}"
                    click.echo(f"| {name} | {group} ({len(answered)}) | {figures} |")
        return

    def row(title: str, answer: Callable[[list[Task]], Answered], *names: str) -> None:
        cells = []
        for name, data in chosen.items():
            answered = answer(data.tasks) if not names or name in names else None
            cells += [f"{m(answered):.3f}" if answered else "" for m in data.measures.values()]
        click.echo(f"| {title} | {' | '.join(cells)} |")

    headings = [heading for data in chosen.values() for heading in data.measures]
    click.echo(f"| Ranking | {' | '.join(headings)} |\n{'|---' * (len(headings) + 1)}|")
    row("plain FTS5 BM25", plain_bm25)
    for title, name in {
        "**words**": None,
        **({"**with the model**": model} if model else {}),
    }.items():
        row(title, lambda tasks, name=name: ours(tasks, Setting(name), Tuning()))
        if "locomo" in everything:
            turns = everything["locomo"].tasks
            row(
                "beside LoCoMo's turns",
                lambda tasks, name=name, turns=turns: ours(
                    beside_turns(tasks, turns), Setting(name), Tuning()
                ),
                "agent",
            )
        if others:
            among = Setting(name, others)
            english = ("agent", "prefeval", "locomo", "en")
            row(
                "among the others",
                lambda tasks, among=among: ours(tasks, among, Tuning()),
                *english,
            )
    if quick:
        return
    for name, off in TECHNIQUES.items():
        row(f"words, without {name}", lambda tasks, off=off: ours(tasks, Setting(), Tuning(**off)))


if __name__ == "__main__":
    main()

"""What hooks give an agent: standing memories at the start, and notes on each prompt.

DATA is agent-memories.json. Each query is the first prompt of its own session, with no project.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, median
from typing import Any

import click

from memory_fts import MemoryStore
from memory_fts.clients.hooks import hook
from memory_fts.model import times
from memory_fts.model.records import handle
from memory_fts.storage import hook_log

# What a hook with a model cannot do without.
LOAD_AND_EMBED = """
import sys, numpy, onnxruntime, tokenizers
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[2])
tokenizer.padding = None
ids = numpy.array([tokenizer.compile().encode(sys.argv[3]).ids], dtype=numpy.int64)
feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
session.run(None, {given.name: feed[given.name] for given in session.get_inputs()})
"""


def build(path: Path, memories: list[dict[str, Any]], others: Path | None) -> dict[str, str]:
    """Store each memory on its day, as an agent would. Gives the handle of each key."""
    if others:
        with MemoryStore(others) as source:
            source.backup(path)
    today, moment, handles = time.time(), 0.0, {}
    last_day = max(memory["day"] for memory in memories) + 1
    with MemoryStore(path, project="*", clock=lambda: moment) as store:
        for memory in memories:
            moment = today - (last_day - memory["day"]) * times.DAY
            values = {name: memory[name] for name in ("content", "category", "tags", "project")}
            handles[memory["k"]] = handle(store.store(**values).id)
    return handles


def event(name: str, session: object, prompt: str = "") -> dict[str, str]:
    return {"hook_event_name": name, "session_id": f"{session}-{time.time()}", "prompt": prompt}


def given(store: MemoryStore, values: dict[str, str], project: str | None = None) -> set[str]:
    printed = hook(store, "claude-code", values, project=project)
    return listed(json.loads(printed)["hookSpecificOutput"]["additionalContext"] if printed else "")


def listed(text: str) -> set[str]:
    return set(map(handle, re.findall(r"^- \[(.*?)\]", text, re.MULTILINE)))


def share(outcomes: Iterable[bool]) -> str:
    outcomes = list(outcomes)
    return f"{mean(outcomes):.0%} ({sum(outcomes)} of {len(outcomes)})" if outcomes else "none"


def standing(store: MemoryStore, data: dict[str, Any], handles: dict[str, str]) -> dict[str, str]:
    rows = {}
    for project in sorted({memory["project"] for memory in data["memories"]} - {None}):
        own = [m for m in data["memories"] if m.get("standing") and m["project"] in (None, project)]
        texts = {
            "the start hook": given(store, event("SessionStart", project), project),
            "`brief`": listed(store.brief(project=project)),
        }
        for name, found in texts.items():
            rows[f"standing memories of {project} in {name}"] = share(
                handles[memory["k"]] in found for memory in own
            )
    return rows


def prompts(store: MemoryStore, data: dict[str, Any], handles: dict[str, str]) -> dict[str, str]:
    asked = [
        (query, given(store, event("UserPromptSubmit", number, query["q"])))
        for number, query in enumerate(data["queries"])
    ]
    rows = {
        "prompts given a wanted memory": share(
            any(handles[key] in found for key in query["want"])
            for query, found in asked
            if query["want"]
        )
    }
    for kind in ("chatter", "unrelated"):
        rows[f"silence on {kind}"] = share(not found for q, found in asked if q["kind"] == kind)
    return rows


def process_times(store: MemoryStore, queries: list[str]) -> dict[str, str]:
    """Medians of whole processes, taken in turn so that all meet the same load."""
    command = [sys.executable, "-m", "memory_fts", "hook", "claude-code", "--db", str(store.path)]
    models = [Path(row["folder"]) for row in store.sql("SELECT folder FROM memory_model")]
    taken: dict[str, list[float]] = {}
    for number, query in enumerate(queries):
        runs = {
            "start hook": (command, event("SessionStart", number)),
            "prompt hook": (command, event("UserPromptSubmit", number, query)),
        }
        for folder in models:
            files = [min(folder.rglob("*.onnx")), folder / "tokenizer.json"]
            runs["loading the model"] = ([sys.executable, "-c", LOAD_AND_EMBED, *files, query], {})
        for name, (words, values) in runs.items():
            started = time.perf_counter()
            subprocess.run(
                words, input=json.dumps(values).encode(), check=True, capture_output=True
            )
            taken.setdefault(name, []).append(time.perf_counter() - started)
    if failures := hook_log.notes(store.path):
        raise click.ClickException(failures[0])  # a hook that fails is quick, and exits 0
    medians = {name: median(seconds) for name, seconds in taken.items()}
    rows = {f"process: {name}": f"{1000 * seconds:.0f} ms" for name, seconds in medians.items()}
    if models:
        ratio = medians["prompt hook"] / medians["loading the model"]
        rows["prompt hook against loading the model"] = f"{ratio:.2f}×"
    return rows


def measure(
    data: dict[str, Any], others: Path | None, model: str | None, runs: int
) -> dict[str, dict[str, str]]:
    """A column of figures with the model, if one is given, and one by words alone."""
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "memory.db")
        handles = build(path, data["memories"], others)
        answerable = [query["q"] for query in data["queries"] if query["want"]]
        timed = answerable[:: max(len(answerable) // runs, 1)][:runs] if runs else []
        for column in ("with the model", "by words") if model else ("by words",):
            with MemoryStore(path, project="*") as store:
                store.embed(off=True) if column == "by words" else store.embed(model)
                columns[column] = standing(store, data, handles) | prompts(store, data, handles)
            with MemoryStore(path) as store:
                columns[column] |= process_times(store, timed) if timed else {}
    return columns


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", help="Also with this model: a name or a folder.")
@click.option(
    "--others",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Work in a copy of this store of other memories. Embed it first, with the same model.",
)
@click.option("--runs", default=11, help="Processes to time, of each kind; 0 for none.")
def main(data: Path, model: str | None, others: Path | None, runs: int) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the script that imports ONNX Runtime itself
    columns = measure(json.loads(data.read_text(encoding="utf-8")), others, model, runs)
    click.echo(f"| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for row in next(iter(columns.values())):
        click.echo(f"| {row} | {' | '.join(column.get(row, '') for column in columns.values())} |")


if __name__ == "__main__":
    main()

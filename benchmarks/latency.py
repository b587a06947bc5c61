"""Recall latency against store size, beside the plain FTS5 query and tantivy.

Writes latency.json and latency.png, and prints the tables. Run nothing beside it.
"""

import json
import os
import platform
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import apsw
import click

from memory_fts import MemoryFtsError, MemoryStore
from memory_fts.vectors.model_files import DEFAULT_MODEL

from . import corpus, measures, report
from .measures import EXTRAS, Plan, Run, Trial
from .stores import Stores

_EXISTING = click.Path(exists=True, resolve_path=True, path_type=Path)
_ROWS = {row.replace(",", "").replace(" ", "-"): row for row in (*corpus.KINDS, *EXTRAS)}
# The row "meaning" needs a model.
_USUAL_ROWS = ",".join(name for name in _ROWS if name != "meaning")
_HARD_ROWS = {"keywords", "question", "oracle"}


class Corpus(NamedTuple):
    name: str
    key: str  # names the folder in which its built stores are cached
    lines: Iterable[str]
    is_hard: bool = False


def _sizes(_: object, __: object, text: str) -> list[int]:
    return sorted(click.IntRange(100)(part) for part in text.split(","))


def _rows(_: object, __: object, text: str) -> set[str]:
    names = _ROWS if text == "all" else map(click.Choice(list(_ROWS)), text.split(","))
    return {_ROWS[name] for name in names}


@click.command(help=__doc__)
@click.option("--sizes", default="10000,100000", callback=_sizes, show_default=True)
@click.option(
    "--rows",
    default=_USUAL_ROWS,
    callback=_rows,
    help=f"all, or some of: {', '.join(_ROWS)}. Default: all but meaning.",
)
@click.option("--seed", default=1, show_default=True)
@click.option("--queries", default=200, type=click.IntRange(60), help="Of keywords, at each size.")
@click.option("--text", type=_EXISTING, help="Real prose: a text file, or a WordNet folder.")
@click.option("--store", type=_EXISTING, help="Instead, a copy of this store, at its own size.")
@click.option("--hard", is_flag=True, help="Also Chinese and conversations, at the largest size.")
@click.option("--churn", default=0, help="Also recall after this many single writes.")
@click.option("--release", type=_EXISTING, help="A checkout to compare new processes with.")
@click.option("--model", default=DEFAULT_MODEL, help="A name or folder, for the row meaning.")
@click.option("--keep", type=Path, help="Keep the stores in this folder, and use those there.")
@click.option("--build", is_flag=True, help="Only build the stores to keep; time nothing.")
@click.option("--out", default="benchmark-results", type=Path, show_default=True)
def main(
    sizes: list[int],
    rows: set[str],
    seed: int,
    queries: int,
    text: Path | None,
    store: Path | None,
    hard: bool,
    churn: int,
    release: Path | None,
    model: str,
    keep: Path | None,
    build: bool,
    out: Path,
) -> None:
    if build and not keep:
        raise click.UsageError("--build needs --keep.")
    for name in [name for name in os.environ if name.startswith("MEMORY_")]:
        del os.environ[name]
    os.environ["MEMORY_ALLOW_SECRETS"] = "1"  # the user's own text may hold some
    plan = Plan(rows, queries, seed, release, model)
    scratch = Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()))
    try:
        write = corpus.prose(text) if text else corpus.seeded(seed)
        corpora = _corpora(write, text, [sizes[-1]] if hard else [], sizes, seed, store)
        runs: list[Run] = []
        for trial in (_trial(each, (keep or scratch).resolve(), plan) for each in corpora):
            if build:
                trial.build()
            else:
                runs.append(trial.run())
                _save(runs, seed, out)  # so that an interrupted run keeps what it has measured
        if runs:
            click.echo(f"{_machine()}. Milliseconds: p50 / p95 / p99.\n\n{report.tables(runs)}")
        if churn and not build:
            lines = corpus.memories(write, 3_000, seed, time.time(), talk=False)
            worn = measures.churn(Stores(scratch / "churn", lines, seed, _say), plan, churn, write)
            click.echo(
                f"Keywords after {churn:,} single writes: {report.shown(worn['worn'])}; "
                f"in a fresh import of the same memories: {report.shown(worn['fresh'])}."
            )
    except (MemoryFtsError, ValueError) as error:
        raise click.ClickException(str(error)) from None


def _corpora(
    write: corpus.Writer,
    text: Path | None,
    hard_sizes: list[int],
    sizes: list[int],
    seed: int,
    store: Path | None,
) -> Iterator[Corpus]:
    def made(name: str, write: corpus.Writer, size: int, *, talk: bool = False) -> Corpus:
        lines = corpus.memories(write, size, seed, time.time(), talk=talk)
        return Corpus(name, f"{size}-{seed}-{_stamp(text)}", lines)

    if store:
        yield Corpus("your store", _stamp(store), _copied(store))
    else:
        yield from (made("prose" if text else "seeded", write, size) for size in sizes)
    for size in hard_sizes:
        yield made("Chinese", corpus.chinese(seed), size)._replace(is_hard=True)
        yield made("conversations", write, size, talk=True)._replace(is_hard=True)


def _stamp(path: Path | None) -> str:
    return f"{zlib.crc32(os.fsencode(f'{path} {path.stat().st_mtime_ns}')) if path else 0:x}"


def _trial(memories: Corpus, folder: Path, plan: Plan) -> Trial:
    _say(f"{memories.name}, {memories.key}")
    stores = Stores(folder / f"{memories.name}-{memories.key}", memories.lines, plan.seed, _say)
    if memories.is_hard:
        plan = plan._replace(rows=_HARD_ROWS.intersection(plan.rows), release=None)
    return Trial(memories.name, stores, plan, _say)


def _say(step: str) -> None:
    click.echo(f"{time.strftime('%H:%M:%S')} {step}", err=True)


def _save(runs: list[Run], seed: int, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    results = {"machine": _machine(), "seed": seed, "runs": list(map(asdict, runs))}
    (out / "latency.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
    if "keywords" in runs[0].recall:
        report.plot([run for run in runs if run.corpus == runs[0].corpus], out / "latency.png")


def _copied(path: Path) -> Iterator[str]:
    """Yield a store's memories as JSON Lines, through an import that leaves it unchanged."""
    with tempfile.TemporaryDirectory() as folder, MemoryStore(Path(folder, "copy.db")) as copy:
        if not copy.import_file(path, skip_invalid=True)["imported"]:
            raise ValueError(f"{path} holds no memories.")
        with Path(folder, "copy.jsonl").open("w+", encoding="utf-8") as file:
            copy.export(file)
            file.seek(0)
            yield from file


def _machine() -> str:
    return (
        f"{os.cpu_count()} cores ({platform.machine()}), {platform.system()}, "
        f"Python {platform.python_version()}, SQLite {apsw.sqlite_lib_version()}"
    )


if __name__ == "__main__":
    main()

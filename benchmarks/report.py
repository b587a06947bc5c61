"""The latency benchmark's results, as Markdown tables and a plot."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from .measures import WITH_MODEL, Run
from .timing import Percentiles

_ENGINES = {"ours": "memory-fts", "mcp": "over MCP", "baseline": "plain FTS5", "tantivy": "tantivy"}


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def shown(figure: float | Percentiles | None) -> str:
    if isinstance(figure, dict):
        return " / ".join(map(shown, figure.values()))
    return "" if figure is None else f"{figure:,.0f}" if figure >= 10 else f"{figure:.2g}"


def _title(run: Run) -> str:
    return f"{run.corpus}, {run.size:,}"


def _recall_row(run: Run, kind: str) -> list[str]:
    taken = run.recall[kind]
    gain = f"{taken['baseline']['p95'] / taken['ours']['p95']:.1f}×" if "baseline" in taken else ""
    agreement = f"{run.agreement[kind]:.1%}" if kind in run.agreement else ""
    return [_title(run), kind, *(shown(taken.get(engine)) for engine in _ENGINES), gain, agreement]


def tables(runs: list[Run]) -> str:
    headings = ("Store", "Query", *_ENGINES.values(), "Gain at p95", "Same order")
    labels = dict.fromkeys(label for run in runs for label in run.figures)
    parts = [
        table(headings, (_recall_row(run, kind) for run in runs for kind in run.recall)),
        table(
            ("", *map(_title, runs)),
            ([label, *(shown(run.figures.get(label)) for run in runs)] for label in labels),
        ),
    ]
    if any(WITH_MODEL in run.recall for run in runs):
        parts.append("With the model, the queries' vectors are real and the memories' synthetic.\n")
    return "\n".join(parts)


def plot(runs: list[Run], path: Path) -> None:
    """Plot the p95 latency of keyword queries against store size, for runs on one corpus."""
    lines = {label: ("keywords", engine) for engine, label in _ENGINES.items()}
    lines["memory-fts with the model"] = (WITH_MODEL, "ours")
    figure = Figure(figsize=(6, 4), layout="constrained")
    panel = figure.subplots()
    for label, (kind, engine) in lines.items():
        if own := [run for run in runs if engine in run.recall.get(kind, ())]:
            taken = [run.recall[kind][engine]["p95"] for run in own]
            panel.loglog([run.size for run in own], taken, marker="o", label=label)
    panel.set(
        title=f"Keyword recall: {runs[0].corpus}", xlabel="memories", ylabel="p95, milliseconds"
    )
    panel.grid(alpha=0.3)
    panel.legend()
    figure.savefig(path, dpi=100)

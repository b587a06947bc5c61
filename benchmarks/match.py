"""Fits the weights of `match`, and says how hooks do with them on sessions left out of the fit.

FOLDER holds real-sessions.json and agent-memories.json.
Copy the weights to recall/ranking.py.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import click
import numpy as np

from memory_fts.clients import events as client_events
from memory_fts.hooks import injection, query_extraction
from memory_fts.hooks.agent import Agent
from memory_fts.recall import ranking
from memory_fts.store import responder_for

from . import events, hooks
from .events import Event, Setting

_FOLDS = 5
_SMALL_STORES = (1, 2, 3, 5, 8, 12, 20, 30) * 2
_WANTED = 4.0  # a missed lesson costs more than a missed remark
_UNLABELLED = 0.2  # agent-memories.json names the answers, but not what else is on topic
_WEIGHTS = {"cued": 1.0, "real": 1.0, "foreign": 0.5, "agent": 1.0, "small": 0.3}
_OF_CUES = ("cue", "has_cues")
_BINS = (0, 0.2, 0.4, 0.6, 0.8, 1.01)


class Row(NamedTuple):
    """One candidate for one event."""

    data: str
    number: int  # of the event in its data
    event: Event
    memory: str
    evidence: dict[str, float]


def _trigger(event: Event) -> query_extraction.EventQuery | None:
    parsed = client_events.parse("claude-code", event.sent)
    if "prompt" in event.sent:
        trigger = query_extraction.from_prompt(parsed.text)
    else:
        trigger = query_extraction.from_failure(parsed.step.command, parsed.text)
    return trigger if parsed.moment and trigger.query else None


def rows(data: str, setting: Setting, model: str | None) -> Iterator[Row]:
    with events.filled(setting, model) as store:
        at = responder_for(store, Agent(), None)
        for number, event in enumerate(setting.events):
            if not (trigger := _trigger(event)):
                continue
            for hit, _ in injection.with_thresholds(at, trigger):
                if hit.relevance_score and hit.id not in setting.standing:
                    yield Row(data, number, event, hit.id, hit.evidence)


def _importance(row: Row) -> float:
    if row.memory in row.event.want:
        return _WANTED if row.data in ("cued", "real") else _WEIGHTS[row.data]
    return _UNLABELLED if row.data == "agent" and row.event.want else _WEIGHTS[row.data]


def _regression(
    features: np.ndarray, labels: np.ndarray, importance: np.ndarray, offset: np.ndarray | int = 0
) -> np.ndarray:
    """Fit a logistic regression with a light L2 penalty, by Newton's method."""
    weights, penalty = np.zeros(features.shape[1]), 0.05 * np.eye(features.shape[1])
    for _ in range(20):
        chance = 1 / (1 + np.exp(-features @ weights - offset))
        curvature = (features.T * importance * chance * (1 - chance)) @ features + penalty
        slope = features.T @ (importance * (labels - chance)) - penalty @ weights
        weights += np.linalg.solve(curvature, slope)
    return weights


def fit(found: list[Row], names: list[str]) -> tuple[dict[str, float], np.ndarray]:
    """Return the weights fitted on all rows, and each row's match with its session held out."""
    features = np.array([[row.evidence[name] or 0 for name in names] for row in found], float)
    labels = np.array([row.memory in row.event.on_topic for row in found], float)
    importance = np.array(list(map(_importance, found)))
    folds, held_out = np.array([row.event.session % _FOLDS for row in found]), np.zeros(len(found))
    cued, of_cues = np.array([row.data == "cued" for row in found]), np.isin(names, _OF_CUES)

    def fitted_on(rows: np.ndarray) -> np.ndarray:
        """Fit the cues' weights last, so that they change nothing for a store without cues."""
        weights = np.zeros(len(names))
        for some, columns in ((rows & ~cued, ~of_cues), (rows & cued, of_cues)):
            own, offset = features[some][:, columns], features[some] @ weights
            weights[columns] = _regression(own, labels[some], importance[some], offset)
        return weights

    for out in (folds == fold for fold in range(_FOLDS)):
        held_out[out] = 1 / (1 + np.exp(-features[out] @ fitted_on(~out)))
    weights = fitted_on(folds >= 0).round(2).tolist()
    return dict(zip(names, weights, strict=True)), held_out


def _notes(found: list[Row], matches: np.ndarray, least: float) -> Callable[[str, int], set[str]]:
    given: dict[tuple[str, int], set[str]] = {}
    for place in np.argsort(-matches):
        notes = given.setdefault((found[place].data, found[place].number), set())
        if len(notes) < 2 and matches[place] >= max(least, injection.FURTHER_MATCH * bool(notes)):
            notes.add(found[place].memory)
    return lambda data, number: given.get((data, number), set())


def report(found: list[Row], names: list[str], settings: dict[str, Setting]) -> None:
    weights, matches = fit(found, names)
    click.echo(f"{weights}\n\n| From a match of | {' | '.join(hooks.MEASURES)} |")
    for least in (0.3, 0.4, 0.45, 0.5, 0.55, 0.6, 0.7):
        notes = _notes(found, matches, least)
        given = {
            data: [(event, notes(data, number)) for number, event in enumerate(setting.events)]
            for data, setting in settings.items()
        }
        click.echo(f"| {least} | {' | '.join(hooks.figures(given))} |")
    bins = list(pairwise(_BINS))
    click.echo(f"\n| On topic, of hits | {' | '.join(f'{a} to {min(b, 1)}' for a, b in bins)} |")
    for data in ("cued", "real", "agent", "small"):
        own = [(m, r) for m, r in zip(matches, found, strict=True) if r.data == data]
        held = ([r.memory in r.event.on_topic for m, r in own if a <= m < b] for a, b in bins)
        cells = (f"{mean(some):.0%} of {len(some):,}" if some else "" for some in held)
        click.echo(f"| {data} | {' | '.join(cells)} |")


def collect(settings: dict[str, Setting], model: str | None) -> list[Row]:
    found = [row for data, setting in settings.items() for row in rows(data, setting, model)]
    for seed, size in enumerate(_SMALL_STORES):
        for data in ("agent", "real"):
            found += rows("small", events.small(settings[data], size, seed), model)
    return found


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", help="Fit the weights for this model, instead of those for words alone.")
def main(folder: Path, model: str | None) -> None:
    settings = hooks.settings(folder)
    names = list(ranking.WITH_MODEL if model else ranking.BY_WORDS)
    report(collect(settings, model), names, settings)


if __name__ == "__main__":
    main()

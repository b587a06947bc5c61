"""How well links find the memories that a later one replaces or restates.

python -m benchmarks.links agent-memories.json [--model FOLDER]
"""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click

from memory_fts import MemoryStore
from memory_fts.core import times

TODAY = 181  # in the data's days


class Figure(NamedTuple):
    name: str
    outcomes: list[bool]


def measure(data: dict[str, Any], model: str | None, *, tags: bool, ages: bool) -> list[Figure]:
    """Store the memories one by one, as an agent would, and then ask the queries."""
    start = time.time() - TODAY * times.DAY
    now = start
    with (
        tempfile.TemporaryDirectory() as folder,
        MemoryStore(Path(folder, "memory.db"), project="*", clock=lambda: now) as store,
    ):
        if model:
            store.embed(model)
        keys: dict[str, str] = {}
        similar: dict[str, set[str]] = {}
        for place, memory in enumerate(data["memories"]):
            now = start + (memory["day"] if ages else TODAY - 1) * times.DAY + place
            stored = store.store(
                memory["content"],
                memory["category"],
                tags=memory["tags"] if tags else None,
                project=memory["project"],
            )
            keys[stored.id] = memory["k"]
            similar[memory["k"]] = {keys[other["id"]] for other in stored.similar}
        now = start + TODAY * times.DAY
        return [
            *_on_storing(data, similar),
            *_on_recalling(data, store, keys),
            *_on_marking(data, store, keys),
            *_on_reviewing(data, store, keys),
        ]


def _pairs(data: dict[str, Any], *relations: str) -> dict[str, str]:
    """Map the key of each pair's old memory to the key of its new one."""
    return {pair["old"]: pair["new"] for pair in data["pairs"] if pair["relation"] in relations}


def _on_storing(data: dict[str, Any], similar: dict[str, set[str]]) -> Iterator[Figure]:
    pairs = _pairs(data, "replaces", "restates")
    named = [old in similar[new] for old, new in pairs.items()]
    yield Figure("`similar` names the replaced or restated memory", named)
    others = [bool(found) for key, found in similar.items() if key not in pairs.values()]
    yield Figure("other stores that show any", others)


def _on_recalling(
    data: dict[str, Any], store: MemoryStore, keys: dict[str, str]
) -> Iterator[Figure]:
    replaced = _pairs(data, "replaces")
    misled, marked, first, top_five, of_five, exact = [], [], [], [], [], []
    for query in data["queries"]:
        if not query["want"]:
            continue
        hits = store.recall(query["q"], reinforce=False)
        found = [keys[hit.id] in query["want"] for hit in hits]
        first.append(any(found[:1]))
        top_five.append(any(found[:5]))
        five = store.recall(query["q"], limit=5, reinforce=False)
        of_five.append(any(keys[hit.id] in query["want"] for hit in five))
        if query["kind"] == "keyword":
            exact.append(first[-1])
        top = keys[hits[0].id] if hits else None
        if query["kind"] == "current":
            misled.append(top in replaced and not any(found[:2]))
        if first[-1] and top not in replaced:
            marked.append(hits[0].newer is not None)
    yield Figure("`current` queries with an outdated first hit and no replacement second", misled)
    yield Figure("sound first hits that have a `newer`", marked)
    yield Figure("hit@1", first)
    yield Figure("hit@1 of the `keyword` queries", exact)
    yield Figure("hit@5", top_five)
    yield Figure("hit@5 with a limit of 5", of_five)


def _marks(store: MemoryStore, keys: dict[str, str]) -> set[tuple[str, str]]:
    """Collect each (old key, new key) that `newer` names in `get` or in a recall of a text."""
    marks = set()
    for memory_id in keys:
        trace = store.get(memory_id)
        marks.add((memory_id, trace.get("newer")))
        marks |= {(hit.id, hit.newer) for hit in store.recall(trace["content"], reinforce=False)}
    return {(keys[old], keys[new]) for old, new in marks if new}


def _on_marking(data: dict[str, Any], store: MemoryStore, keys: dict[str, str]) -> Iterator[Figure]:
    marks, right = _marks(store, keys), _pairs(data, "replaces", "restates").items()
    yield Figure("`newer` that is a replacement or a repeat", [mark in right for mark in marks])
    replaced = _pairs(data, "replaces").items()
    yield Figure("replaced memories with the right `newer`", [pair in marks for pair in replaced])


def _on_reviewing(
    data: dict[str, Any], store: MemoryStore, keys: dict[str, str]
) -> Iterator[Figure]:
    pairs = _pairs(data, "replaces", "restates").items()
    listed = [
        tuple(keys[memory["id"]] for memory in finding["memories"])
        for finding in store.review()
        if finding["kind"] == "similar"
    ]
    yield Figure("`review` lists the pair", [pair in listed for pair in pairs])
    yield Figure("pairs in `review` that are right", [pair in pairs for pair in listed])


def _share(outcomes: list[bool]) -> str:
    return f"{sum(outcomes) / len(outcomes):.0%} of {len(outcomes)}" if outcomes else "-"


@click.command(help=__doc__)
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--model", help="A model's name or folder, for a second column.")
@click.option("--tags/--no-tags", default=True, help="Store the memories with their tags.")
@click.option("--ages/--no-ages", default=True, help="Store them on their days, or all on one.")
@click.option("--halves", is_flag=True, help="Also give each figure for every other case.")
def main(path: Path, model: str | None, tags: bool, ages: bool, halves: bool) -> None:
    data = json.loads(path.read_text(encoding="utf-8"))
    models = {"Words alone": None} | ({"With the model": model} if model else {})
    columns = [measure(data, chosen, tags=tags, ages=ages) for chosen in models.values()]
    print("| | " + " | ".join(models) + " |\n" + "|---" * (len(models) + 1) + "|")
    for figures in zip(*columns, strict=True):
        cells = [
            _share(outcomes) + f" ({_share(outcomes[::2])}; {_share(outcomes[1::2])})" * halves
            for _, outcomes in figures
        ]
        print(f"| {figures[0].name} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()

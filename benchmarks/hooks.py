"""What hooks give an agent: the rules at the start, and notes on real prompts and errors.

FOLDER holds real-sessions.json and agent-memories.json. Each event is sent as a new session.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from statistics import mean
from typing import Any

import click

from memory_fts import MemoryStore
from memory_fts.clients.hooks import hook
from memory_fts.core.records import handle

from . import events
from .events import Event, Setting

MEASURES = (
    "with cues: events with an off-topic note",
    "with cues: notes on topic",
    "with cues: events helped",
    "events with an off-topic note",
    "notes on topic",
    "events helped",
    "the foreign store speaks",
    "agent-memories: helped",
)
Given = list[tuple[Event, set[str]]]  # each event with the memories of its notes


def settings(folder: Path) -> dict[str, Setting]:
    return {
        "cued": events.real_sessions(folder, with_cues=True),
        "real": events.real_sessions(folder),
        "foreign": events.foreign(folder),
        "agent": events.agent_memories(folder),
    }


def context(store: MemoryStore, sent: dict[str, Any], session: object) -> str:
    printed = hook(store, "claude-code", {**sent, "session_id": str(session)})
    return json.loads(printed or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")


def listed(text: str) -> set[str]:
    return set(re.findall(r"^- \[(.*?)\]", text, re.MULTILINE))


def share(outcomes: Iterable[bool]) -> str:
    outcomes = list(outcomes)
    return f"{mean(outcomes):.0%}" if outcomes else "none"


def figures(given: dict[str, Given]) -> list[str]:
    """Compute the figures, in the order of MEASURES."""

    def of_real(real: Given) -> list[str]:
        return [
            share(bool(notes - event.on_topic) for event, notes in real),
            share(note in event.on_topic for event, notes in real for note in notes),
            share(bool(notes & event.want) for event, notes in real if event.want),
        ]

    return [
        *of_real(given["cued"]),
        *of_real(given["real"]),
        share(bool(notes) for _, notes in given["foreign"]),
        share(bool(notes & event.want) for event, notes in given["agent"] if event.want),
    ]


def notes(setting: Setting, model: str | None) -> Given:
    with events.filled(setting, model) as store:
        return [
            (event, listed(context(store, event.sent, number)) - setting.standing)
            for number, event in enumerate(setting.events)
        ]


def rules_at_the_start(setting: Setting) -> str:
    with events.filled(setting, None) as store:
        given = listed(context(store, {"hook_event_name": "SessionStart"}, "start"))
    return share(rule in given for rule in setting.standing)


def wanted_at_the_start(setting: Setting) -> str:
    """Return the share of events for which the start gives or lists a wanted memory.

    Events that want no memory are not counted.
    """
    with events.stored_in_order(events.in_date_order(setting)) as (store, ids):
        text = context(store, {"hook_event_name": "SessionStart"}, "start")
    shown = {key for key, memory_id in ids.items() if f"[{handle(memory_id)}]" in text}
    return share(bool(event.want & shown) for event in setting.events if event.want)


def rules_in_briefs(memories: list[events.Memory]) -> dict[str, list[bool]]:
    """Tell for each project which of the standing rules that apply to it reach its brief."""
    with events.stored_in_order(memories) as (store, ids):
        reached = {}
        for project in sorted({memory["project"] for memory in memories if memory["project"]}):
            given = listed(store.brief(project=project))
            applying = (m for m in memories if m["project"] in (None, project))
            reached[project] = [ids[m["k"]] in given for m in applying if m.get("standing")]
    return reached


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", help="With this model, a name or a folder, instead of by words alone.")
def main(folder: Path, model: str | None) -> None:
    chosen = settings(folder)
    given = {name: notes(setting, model) for name, setting in chosen.items()}
    rows = dict(zip(MEASURES, figures(given), strict=True))
    rows["standing memories at the start"] = rules_at_the_start(chosen["real"])
    rows["with cues: wanted memory at the start"] = wanted_at_the_start(chosen["cued"])
    rows["wanted memory at the start"] = wanted_at_the_start(chosen["real"])
    for project, reached in rules_in_briefs(events.agent_data(folder)["memories"]).items():
        rows[f"standing rules in the brief of {project}"] = (
            f"{share(reached)} ({sum(reached)} of {len(reached)})"
        )
    click.echo("\n".join(f"| {name} | {figure} |" for name, figure in rows.items()))


if __name__ == "__main__":
    main()

"""How often a note is taken as used when no agent saw it.

FOLDER holds real-sessions.json. Each event is sent as a new session, and what the agent really did
next, without any note, is then put in its transcript.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from memory_fts.memories.activity import Unanswered
from memory_fts.sessions import evidence

from . import events, hooks
from .events import Event, Setting


def transcript(event: Event) -> Iterator[dict[str, Any]]:
    for number, step in enumerate(event.then):
        if "said" in step:
            yield {"type": "assistant", "message": {"content": step["said"]}}
            continue
        call = {"type": "tool_use", "id": str(number), "name": step["tool"], "input": step["input"]}
        result = {"type": "tool_result", "tool_use_id": str(number), "is_error": step["failed"]}
        yield {"type": "assistant", "message": {"content": [call]}}
        yield {"type": "user", "message": {"content": [result]}}


def given(setting: Setting, model: str | None) -> list[bool]:
    """For each off-topic note that hooks gave, whether it was taken as used."""
    taken = []
    with events.filled(setting, model) as store, tempfile.TemporaryDirectory() as folder:
        for number, event in enumerate(setting.events):
            path = Path(folder, f"{number}.jsonl")
            hooks.context(store, event.sent, number)
            path.write_text("\n".join(map(json.dumps, transcript(event))), encoding="utf-8")
            hooks.context(store, {"hook_event_name": "Stop", "transcript_path": str(path)}, number)
            notes = store.activity(session=str(number))
            taken += [bool(n["outcome"]) for n in notes if n["memory_id"] not in event.on_topic]
    return taken


def possible(setting: Setting) -> Iterator[bool]:
    """The same if every off-topic memory had been given, since hooks give few."""
    for event in setting.events:
        running = event.sent.get("prompt") or event.sent["tool_input"].get("command", "")
        notes = [
            Unanswered(n, m["id"], text, 0, evidence.already_running(text, running), True)
            for n, m in enumerate(setting.memories)
            if m["id"] not in event.on_topic and (text := m["content"])
        ]
        steps = [
            evidence.Step(command=step["input"].get("command", ""), failed=step["failed"])
            for step in event.then
            if "tool" in step
        ]
        used = evidence.used(notes, steps)
        yield from (note.id in used for note in notes)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", help="With this model, a name or a folder, instead of by words alone.")
def main(folder: Path, model: str | None) -> None:
    setting = events.real_sessions(folder)
    rows = {"that hooks gave": given(setting, model), "possible": list(possible(setting))}
    for name, taken in rows.items():
        click.echo(f"| off-topic notes {name} | {sum(taken):,} of {len(taken):,} taken as used |")


if __name__ == "__main__":
    main()

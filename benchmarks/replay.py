"""Whether hooks get better with use: the real events in order, answered by a simulated agent.

FOLDER holds real-sessions.json. The figures are those of the second half of the events.
"""

import random
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import apsw
import click

from memory_fts import MemoryStore

from . import events
from .events import Setting
from .hooks import context, listed


class Outcome(NamedTuple):
    off_topic: int  # notes
    helped: int  # events for which the session has been given a wanted memory


def replay(setting: Setting, model: str | None, cites: float | None, seed: int = 0) -> Outcome:
    """Replay the events with an agent that cites each wanted note with probability `cites`.

    If `cites` is None, the store learns nothing from its notes.
    """
    rng, off_topic, helped = random.Random(seed), 0, 0
    given: dict[int, set[str]] = {}
    with events.filled(setting, model) as store:
        for number, event in enumerate(setting.events):
            notes = listed(context(store, event.sent, event.session)) - setting.standing
            given.setdefault(event.session, set()).update(notes)
            if number >= len(setting.events) / 2:
                off_topic += len(notes - event.on_topic)
                helped += bool(given[event.session] & event.want)
            if cites is None:
                _unlearn(store)
            elif cited := [note for note in sorted(notes & event.want) if rng.random() < cites]:
                reply = " ".join(f"[mem:{note}]" for note in cited)
                stop = {"hook_event_name": "Stop", "last_assistant_message": reply}
                context(store, stop, event.session)
    return Outcome(off_topic, helped)


def _unlearn(store: MemoryStore) -> None:
    connection = apsw.Connection(str(store.path))
    connection.execute("DELETE FROM memory_note_counts")
    connection.close()


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", help="With this model, a name or a folder, instead of by words alone.")
@click.option("--runs", default=5, show_default=True, help="Of the agent that cites by chance.")
def main(folder: Path, model: str | None, runs: int) -> None:
    setting = events.real_sessions(folder)
    rows = {
        "a store that does not learn": [replay(setting, model, None)],
        "cites half of the wanted notes": [replay(setting, model, 0.5, n) for n in range(runs)],
        "never cites": [replay(setting, model, 0)],
    }
    click.echo("| | Off-topic notes | Events helped |")
    for name, outcomes in rows.items():
        off_topic, helped = map(mean, zip(*outcomes, strict=True))
        click.echo(f"| {name} | {off_topic:.1f} | {helped:.1f} |")


if __name__ == "__main__":
    main()

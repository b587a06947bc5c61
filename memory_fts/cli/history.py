"""Commands about past sessions: sessions, follow and activity."""

from pathlib import Path
from typing import Any

import click

from ..core import records
from ..core.records import handle
from . import output
from .common import database_option, examples, open_store, option, project_option, record_options

_SESSION_COLUMNS = ("date", "client", "first request", "files edited", "id")
_MOST_FILES = 5
_ACTIVITY_COLUMNS = ("time", "memory", "event", "match", "outcome", "trigger")


@click.command(epilog=examples("sessions --since 2026-12-01", "sessions --file relay.go --json"))
@option("since", help="Only those that were active from this ISO time on.")
@click.option("--file", metavar="PATH", help="Only those that edited this file; its name will do.")
@project_option
@option("limit", "-n", field="count", help="At most this many.")
@record_options
def sessions(as_json: bool, **arguments: Any) -> None:
    """List imported sessions, the latest first, with their first request and edited files."""
    found = open_store().sessions(**arguments)
    if as_json:
        output.print_json(found)
        return
    rows = (
        (
            session["started_at"][:16] + "Z",
            session["client"],
            records.opening(session["first_request"]),
            _file_list(session["files"]),
            session["source_id"],
        )
        for session in found
    )
    output.table(_SESSION_COLUMNS, rows, empty="No such session has been imported.")


def _file_list(files: list[str]) -> str:
    more = len(files) - _MOST_FILES
    return ", ".join(files[:_MOST_FILES]) + f" and {more:,} more" * (more > 0)


@click.command(epilog=examples("follow", "follow --stop ~/.codex"))
@click.option(
    "--stop",
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    help="Stop following the notes files and transcripts in this folder.",
)
@click.option("--learn", metavar="CLIENT", help="First learn, if `setup --learn` allows a run now.")
@database_option
def follow(stop: Path | None, learn: str | None) -> None:
    """Import the followed transcripts that are new or have grown.

    A session's start does this in the background.
    """
    store = open_store()
    if learn:
        store.learn_if_due(learn)
    if stop:
        store.unfollow(stop)
        output.say(f"Nothing in {stop} is followed now.")
    else:
        output.say(f"Imported {sum(r['imported'] for r in store.follow_transcripts()):,}.")


@click.command(epilog=examples("activity", "activity --since 2026-12-01 --json"))
@option("session", field="id", help="Only in this session.")
@project_option
@option("since", help="Only from this ISO time on.")
@option("memory_id", help="Only of this memory.")
@option("limit", "-n", field="count", help="At most this many.")
@record_options
def activity(as_json: bool, **arguments: Any) -> None:
    """List the notes that hooks gave in the last 30 days, and what agents used or opened."""
    notes = open_store().activity(**arguments)
    if as_json:
        output.print_json(notes)
        return
    rows = (
        (
            note["time"][:16] + "Z",
            handle(note["memory_id"]),
            note["event"],
            note["match"] and f"{note['match']:.2f}",
            note["outcome"],
            note["trigger"],
        )
        for note in notes
    )
    output.table(_ACTIVITY_COLUMNS, rows, empty="Hooks have given no such note.")

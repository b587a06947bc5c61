"""The `activity` command."""

from typing import Any

import click

from ..model.records import handle
from . import output
from .common import examples, open_store, option, project_option, record_options

_COLUMNS = ("time", "memory", "event", "match", "outcome", "trigger")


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
    output.table(_COLUMNS, rows, empty="Hooks have given no such note.")

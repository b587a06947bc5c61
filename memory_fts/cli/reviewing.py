"""Commands that show what needs the owner's eye."""

import sys

import click

from . import output
from .common import (
    examples,
    open_store,
    project_option,
    record_options,
)


@click.command(epilog=examples("prune", "prune --apply"))
@click.option("--apply", is_flag=True, help="Hide them; each can be restored.")
@project_option
@record_options
def prune(apply: bool, project: str | None, as_json: bool) -> None:
    """List the faded, expired and useless memories."""
    found = open_store().prune(apply=apply, project=project)
    if as_json:
        output.print_json(found)
        return
    headings = ("id", "reason", "weight", "content")
    output.table(headings, (list(row.values()) for row in found), empty="Nothing to prune.")
    if found:
        outcome = "hidden; `restore` brings one back" if apply else "found; --apply hides them"
        output.say(f"{len(found):,} {outcome}.", err=not sys.stdout.isatty())

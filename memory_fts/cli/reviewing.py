"""Commands that show the memories that the owner should check."""

import sys

import click

from . import output
from .common import (
    examples,
    open_store,
    option,
    project_option,
    record_options,
)
from .review_screen import Screen


@click.command(epilog=examples("review", "review --project shop --limit 20", "review --json"))
@project_option
@option("limit", field="count", help="At most this many findings.")
@record_options
def review(project: str | None, limit: int | None, as_json: bool) -> None:
    """Go through contradictions, repeats and what is new.

    On a terminal, one key decides each finding. With --json or in a pipe it only lists them.
    """
    store = open_store(must_exist=True)
    findings = store.review(project=project, limit=limit)
    if as_json:
        output.print_json(findings)
    elif sys.stdin.isatty() and sys.stdout.isatty():
        Screen(store, findings).run()
    else:
        rows = (
            (
                finding["kind"],
                [memory["id"] for memory in finding["memories"]],
                finding["why"],
                " | ".join(memory["content"] for memory in finding["memories"]),
            )
            for finding in findings
        )
        output.table(("kind", "ids", "why", "memories"), rows, empty="Nothing needs your eye.")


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

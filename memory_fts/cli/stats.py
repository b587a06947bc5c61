"""The command that counts."""

import click

from . import output
from .common import (
    examples,
    open_store,
    record_options,
)


@click.command(epilog=examples("stats", "stats --json"))
@record_options
def stats(as_json: bool) -> None:
    """Show categories, sources and the spread of weights."""
    store = open_store()
    figures = store.stats(detailed=True)
    if as_json:
        output.print_json(figures)
        return
    output.say(f"{store.path} ({figures['file_bytes'] / 1e6:,.1f} MB)")
    output.say(
        "{active:,} active of {total:,} memories, {feedback_count:,} votes, average confidence "
        "{avg_confidence:.2f}, half-life {half_life_days:g} days".format(**figures)
    )
    output.bars("Categories", figures["by_category"])
    output.bars("Sources", figures["by_source_type"])
    output.bars("Weights", figures["by_weight"])

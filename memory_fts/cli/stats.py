"""The `stats` command."""

import click

from . import output
from .common import examples, open_store, record_options

_MOST_PROJECTS = 20


@click.command(epilog=examples("stats", "stats --json"))
@record_options
def stats(as_json: bool) -> None:
    """Show categories, projects, sources and the spread of weights."""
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
    output.say("Hooks gave {given_count:,} notes, and {used_count:,} were used.".format(**figures))
    embedded = f" {figures['embedded']:,} memories have a vector." if figures["embedded"] else ""
    output.say(figures["meaning"] + embedded)
    for warning in figures.get("warnings", ()):
        output.say(f"Warning: {warning}")
    output.bars("Categories", figures["by_category"])
    projects = list(figures["by_project"].items())
    output.bars("Projects (* for none)", dict(projects[:_MOST_PROJECTS]))
    if len(projects) > _MOST_PROJECTS:
        output.say(f"  and {len(projects) - _MOST_PROJECTS:,} more; see `memory-fts projects`")
    output.bars("Sources", figures["by_source_type"])
    output.bars("Weights", figures["by_weight"])

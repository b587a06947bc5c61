"""Commands for agent clients: setting them up, and what their hooks run."""

from typing import Any

import click

from ..clients import configuration
from ..model import limits
from . import output
from .common import (
    chosen_database,
    database_option,
    examples,
    open_store,
    option,
    project_option,
    record_options,
)


@click.command(epilog=examples("setup claude-desktop", "setup claude-code --project auto"))
@click.argument("client", type=click.Choice(configuration.NAMES, case_sensitive=False))
@click.option("--project", "-p", help="Keep projects apart: a name, or auto for each repository.")
@database_option
def setup(client: str, project: str | None) -> None:
    """Print the configuration for an MCP client. Changes no file."""
    printed = configuration.configuration(client, chosen_database(), project)
    output.say(printed.where + "\n", err=True)
    output.say(printed.text)


@click.command(epilog=examples("brief", "brief --project auto --max-tokens 400"))
@project_option
@option("max_tokens", default=limits.BRIEF_TOKENS, help=f"Default: {limits.BRIEF_TOKENS}.")
@record_options
def brief(as_json: bool, **arguments: Any) -> None:
    """Print the top memories, for a client's start-up hook."""
    text = open_store().brief(**arguments)
    if as_json:
        output.print_json(text.splitlines())
    elif text:
        output.say(text)

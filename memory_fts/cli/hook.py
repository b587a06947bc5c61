"""The command that a client's hooks run."""

import os
import sys
from itertools import pairwise

import click

from ..clients import events, hooks
from .common import chosen_database, database_option, examples, option, project_option


@click.command(epilog=examples("hook claude-code --project auto < event.json"))
@click.argument("client", type=click.Choice(list(events.EVENTS), case_sensitive=False))
@project_option
@option("author", help="Whose session it is. Default: MEMORY_AUTHOR.")
@click.option(
    "--brief-tokens",
    metavar="N",
    help="The most that a session's start may take. Default: MEMORY_BRIEF_TOKENS.",
)
@click.option(
    "--capture",
    is_flag=True,
    help="Leave a handoff for the next session, and ask the agent once to store what it learned.",
)
@database_option
def hook(
    client: str, project: str | None, author: str | None, brief_tokens: str | None, capture: bool
) -> None:
    """Read a client's event on stdin, and print the memories that the agent should see.

    Always exits 0; `doctor` shows what went wrong. `setup CLIENT --write` installs it.
    """
    if sys.stderr and not sys.stderr.isatty():
        # With nothing on stdout, Gemini CLI shows stderr, where libraries print warnings.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    if author:
        os.environ["MEMORY_AUTHOR"] = author
    if brief_tokens:
        os.environ["MEMORY_BRIEF_TOKENS"] = brief_tokens
    hooks.run(client, chosen_database(), project, capture)


def report_usage(arguments: list[str], error: click.UsageError) -> None:
    """Log a usage error of `hook`, finding --db in the arguments that click could not parse."""
    words = [word for argument in arguments for word in argument.split("=", 1)]
    database = next((value for flag, value in pairwise(words) if flag == "--db"), None)
    hooks.report(database, f"hook: {error.format_message()}")

"""Commands that serve the store."""

import gc
import sys

import click

from .. import settings
from ..clients import configuration
from ..model import scoring
from . import output
from .common import chosen_database, database_option, examples, open_store


@click.command(epilog=examples("serve --db ~/work/memory.db"))
@database_option
def serve() -> None:
    """Serve MCP on standard input and output."""
    # The server decides the half-life, so that removing the variable brings the default back.
    store = open_store(
        half_life_days=settings.half_life_days(None) or scoring.DEFAULT_HALF_LIFE_DAYS
    )
    if sys.stdin.isatty():
        output.say("Waiting for an MCP client on stdin. See `memory-fts --help`.", err=True)
    gc.disable()  # the SDK makes many objects as it loads, and none of them is garbage
    from ..server import app

    gc.freeze()
    gc.enable()
    app.serve(store)


@click.command(epilog=examples("demo"))
@database_option
def demo() -> None:
    """Show a real server at work, on a scratch file.

    --db only goes into the configuration that is printed at the end.
    """
    from ..server.demo import run

    run(output.say)
    output.say("\nTo use it, give your MCP client this (`memory-fts setup --help` has more):\n")
    output.say(configuration.configuration("claude-desktop", chosen_database(), None).text)

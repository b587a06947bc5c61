"""The command that serves the owner's page."""

import threading
import webbrowser

import click

from . import output
from .common import database_option, examples, open_store
from .listening import Address, listen


@click.command(epilog=examples("browse", "browse --port 8123 --no-open", "browse --read-only"))
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=0,
    help="On this machine only. Default: a free one.",
)
@click.option("--no-open", is_flag=True, help="Only print the address.")
@click.option("--read-only", is_flag=True, help="Allow no change.")
@database_option
def browse(port: int, no_open: bool, read_only: bool) -> None:
    """See what memory holds and does, and put it right, in your browser."""
    from ..web import app, guard

    listener, keys = listen(Address("127.0.0.1", port)), guard.Keys()
    store = open_store(must_exist=read_only, read_only=read_only)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/?key="
    click.echo(address + keys.key)
    output.say(f"Showing {store.path}. Ctrl-C stops it.", err=True)
    if not read_only:
        store.work_in_background()
    if not no_open:
        # In a thread, since a browser in the terminal returns only when it is closed.
        opening = f"{address}{keys.ticket}"
        threading.Thread(target=webbrowser.open, args=[opening], daemon=True).start()
    app.serve(app.create(store, keys, read_only=read_only), listener)

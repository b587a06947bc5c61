"""Commands that run a server: serve (MCP), demo and browse; and token, for access over HTTP."""

import ctypes
import errno
import json
import logging
import re
import socket
import sys
import threading
import webbrowser

import click

from .. import catalog, settings
from ..admin.tokens import Token
from ..clients import config_entries
from ..clients.served_sessions import ServedSessions
from ..core import fields
from ..core.errors import StorageError
from . import output
from .common import (
    chosen_database,
    database_option,
    examples,
    open_store,
    option,
    record_options,
    text_argument,
)

_HOST = r"\[[0-9a-fA-F:.]+\]|[\w.-]+"  # An IPv6 address is in brackets, as in a URL.
_LOOPBACK = re.compile(r"127\.[\d.]+|localhost|\[::1\]")
_EVERY_ADDRESS = ("0.0.0.0", "[::]")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_RETURNED_BYTES = 2_000_000  # A freed block of at least this size goes straight back to the system.
_RETAINED_BYTES = 16_000_000  # Up to this much freed memory is retained for the next query.


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise click.ClickException(f"Cannot listen on {host}:{port}: {cause}.") from None
    # Otherwise the body of each reply waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    found = re.fullmatch(rf"(?:({_HOST})?:)?([0-9]{{1,5}})", text.strip())
    if not found or int(found[2]) > 65_535:
        raise click.BadParameter("give a port, or a host and a port: 8765, [::1]:8765.")
    return found[1] or "127.0.0.1", int(found[2])


def _host_names(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(rf"({_HOST})(:[0-9]+)?", name) for name in names):
        raise click.BadParameter("give a name alone, such as memory.example.com.")
    return names


@click.command(
    epilog=examples(
        "serve --db ~/work/memory.db",
        "serve --http 8765",
        "serve --http 8765 --allow-host memory.example.com",
    )
)
@click.option(
    "--http",
    "address",
    metavar="[HOST:]PORT",
    callback=_address,
    help="Serve streamable HTTP at /mcp, to those who have a token. Default host: 127.0.0.1.",
)
@click.option(
    "--allow-host",
    "hosts",
    metavar="NAME",
    multiple=True,
    callback=_host_names,
    help="A further name or address by which clients reach the server. May be repeated.",
)
@database_option
def serve(address: tuple[str, int] | None, hosts: tuple[str, ...]) -> None:
    """Serve MCP on standard input and output, or over HTTP."""
    if hosts and not address:
        raise click.UsageError("--allow-host needs --http.")
    logging.basicConfig(stream=sys.stderr, format="%(name)s %(levelname)s: %(message)s")
    logging.getLogger("memory_fts").setLevel(settings.log_level())
    compact = settings.reply() == "compact"
    # A bad value must stop the server here, or its sessions would lack the rules.
    settings.start_tokens()
    _share_freed_memory()
    if address:
        _serve_http(*address, hosts, compact)
    else:
        _serve_stdio(compact)


def _share_freed_memory() -> None:
    """Make all threads share one heap.

    By default glibc gives each thread its own heap, which grows as large as that thread's largest
    query.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, _RETURNED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _RETAINED_BYTES)


def _serve_stdio(compact: bool) -> None:
    from ..server import app, stdio

    try:
        store = open_store()
    except StorageError as error:
        if not sys.stdin.isatty():
            stdio.serve_without_store(str(error))
        raise
    if sys.stdin.isatty():
        output.say("Waiting for an MCP client on stdin. See `memory-fts --help`.", err=True)
    stdio.serve(app.App(store, ServedSessions(settings.project(None)), compact))


def _serve_http(host: str, port: int, hosts: tuple[str, ...], compact: bool) -> None:
    listener, store = _listen(host, port), open_store()
    from ..server import http

    name = socket.gethostname() if host in _EVERY_ADDRESS else host
    url = f"http://{name}:{listener.getsockname()[1]}{http.PATH}"
    output.say(f"Serving {store.path} at {url}", err=True)
    if not store.list_tokens():
        output.say("Nobody can connect until you run `memory-fts token add NAME`.", err=True)
    if not _LOOPBACK.fullmatch(host):
        output.say(
            "This is plain HTTP: others on the network can read tokens and memories. "
            "Requests to any other name or address need --allow-host.",
            err=True,
        )
    app = http.HttpApp(store, ServedSessions(is_remote=True), compact)
    http.serve(app, listener, (name, *hosts))


@click.command(epilog=examples("demo"))
@database_option
def demo() -> None:
    """Show the whole loop, with a scripted agent and model and a real server on a scratch file.

    --db only goes into the configuration that is printed at the end.
    """
    from ..server.demo import run

    try:
        run(config_entries.command(), output.say)
    except* BrokenPipeError as errors:
        # Click ends quietly on this error, but not on the group that the demo's tasks raise.
        raise BrokenPipeError(errno.EPIPE, "") from errors
    output.say("\nTo use it: `memory-fts setup claude-code --write`, or give an MCP client this:")
    variables = config_entries.chosen_variables(chosen_database(), None)
    entry = config_entries.local_server(catalog.named("claude-desktop"), variables)
    output.say(json.dumps({"mcpServers": {"memory": entry}}, ensure_ascii=False))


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
    from ..web import app

    listener, keys = _listen("127.0.0.1", port), app.Keys()
    store = open_store(must_exist=read_only, read_only=read_only)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/?key="
    click.echo(address + keys.key)
    output.say(f"Showing {store.path}. Ctrl-C stops it.", err=True)
    if not read_only:
        store.work_in_background()
    if not no_open:
        # This needs a thread, since a browser in the terminal returns only when it is closed.
        opening = f"{address}{keys.ticket}"
        threading.Thread(target=webbrowser.open, args=[opening], daemon=True).start()
    app.serve(app.create(store, keys, read_only=read_only), listener)


@click.group(epilog=examples("token add ada", "token list", "token revoke ada"))
@database_option
def token() -> None:
    """Manage the bearer tokens of `serve --http`."""


@token.command("add", epilog=examples("token add bob --project shop", "token add laptop --own"))
@click.argument("name")
@option("project", "-p", help="The only project that it reaches. Default: all of them.")
@click.option("--own", is_flag=True, help="For your own other machine, not a colleague.")
@click.option("--read-only", is_flag=True, help="It can change nothing.")
@database_option
def add(name: str, project: str | None, read_only: bool, own: bool) -> None:
    """Print a new token, this once. NAME is the author of what it writes."""
    store = open_store()
    secret = store.add_token(text_argument(name), project=project, read_only=read_only, own=own)
    output.say(secret)
    if added := store.find_token(secret):
        reach = f"the project {added['project']}" if added["project"] else "every project"
        if added["project"] and not own:
            reach = f"what a team's folder would get of {reach}"
        else:
            reach += ", with your private notes files and chats"
        may = "read" if read_only else "read and change"
        output.say(f"It can {may} {reach}. Keep it: it cannot be shown again.", err=True)


@token.command("list", epilog=examples("token list", "token list --json"))
@record_options
def list_(as_json: bool) -> None:
    """Show what each token allows."""
    output.records(open_store(must_exist=True).list_tokens(), as_json, _row, "No tokens.")


def _row(token: Token) -> dict[str, str]:
    guest = "colleague" if token["project"] else "trusted"
    return {
        "name": token["name"],
        "project": token["project"] or fields.NO_PROJECT,
        "access": "read-only" if token["read_only"] else "read-write",
        "created": token["created_at"],
        "holder": "own" if token["own"] else guest,
    }


@token.command("revoke", epilog=examples("token revoke ada"))
@click.argument("name")
@database_option
def revoke(name: str) -> None:
    """Withdraw a token. Running servers refuse its next request."""
    open_store(must_exist=True).revoke_token(text_argument(name))
    output.say(f"Revoked {name}")

"""Commands that serve the store."""

import ctypes
import json
import logging
import re
import socket
import sys
from functools import partial

import click

from .. import catalog, settings
from ..clients import configuration, greeting, served
from ..clients.callers import Callers
from ..model.errors import StorageError
from ..model.records import printable
from ..projects.projects import AUTO
from ..store import MemoryStore
from . import output
from .common import chosen_database, database_option, examples, open_store
from .listening import Address, listen
from .tokens import token as token  # registers `token` without its subcommands

_HOST = r"\[[0-9a-fA-F:.]+\]|[\w.-]+"  # as a URL has it: an IPv6 address is in brackets
_LOOPBACK = re.compile(r"127\.[\d.]+|localhost|\[::1\]")
_EVERY_ADDRESS = ("0.0.0.0", "[::]")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_RETURNED_BYTES = 2_000_000  # a block of this size goes back to the system when it is freed
_KEPT_BYTES = 16_000_000  # of smaller ones, for the next query


def _address(_: click.Context, __: click.Parameter, text: str | None) -> Address | None:
    if text is None:
        return None
    found = re.fullmatch(rf"(?:({_HOST})?:)?([0-9]{{1,5}})", text.strip())
    if not found or int(found[2]) > 65_535:
        raise click.BadParameter("give a port, or a host and a port: 8765, [::1]:8765.")
    return Address(found[1] or "127.0.0.1", int(found[2]))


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
    help="Serve streamable HTTP at /mcp, to the holders of a token. Default host: 127.0.0.1.",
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
def serve(address: Address | None, hosts: tuple[str, ...]) -> None:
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
        _serve_http(address, hosts, compact)
    else:
        _serve_stdio(compact)


def _share_freed_memory() -> None:
    """Use one heap. glibc would give each thread its own, each as large as its largest query."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, _RETURNED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)


def _serve_stdio(compact: bool) -> None:
    try:
        store = open_store()
    except StorageError as error:
        if not sys.stdin.isatty():
            from ..server import off

            logging.getLogger("memory_fts").error("Memory is off: %s", printable(str(error)))
            off.serve(str(error))
        raise
    if sys.stdin.isatty():
        output.say("Waiting for an MCP client on stdin. See `memory-fts --help`.", err=True)
    from ..server import stdio

    greet = greeting.local_agent
    if (project := settings.project(None)) == AUTO:
        callers = Callers()
        stdio.serve(store, callers.answer_hook, greet, compact=compact, calling=callers.calling)
    stdio.serve(store, partial(served.answer, project=project), greet, compact=compact)


def _serve_http(address: Address, hosts: tuple[str, ...], compact: bool) -> None:
    listener = listen(address)
    store = open_store()
    from ..server import http

    name = socket.gethostname() if address.host in _EVERY_ADDRESS else address.host
    url = f"http://{name}:{listener.getsockname()[1]}{http.PATH}"
    output.say(f"Serving {store.path} at {url}", err=True)
    _warn(store, address)
    http.serve(
        store, listener, (name, *hosts), served.answer, greeting.remote_agent, compact=compact
    )


def _warn(store: MemoryStore, address: Address) -> None:
    if not store.list_tokens():
        output.say("Nobody can connect until you run `memory-fts token add NAME`.", err=True)
    if not _LOOPBACK.fullmatch(address.host):
        output.say(
            "This is plain HTTP: others on the network can read tokens and memories. "
            "Requests to any other name or address need --allow-host.",
            err=True,
        )


@click.command(epilog=examples("demo"))
@database_option
def demo() -> None:
    """Show the whole loop, with a scripted agent and model and a real server on a scratch file.

    --db only goes into the configuration that is printed at the end.
    """
    from ..server.demo import run

    run(configuration.command(), output.say)
    output.say("\nTo use it: `memory-fts setup claude-code --write`, or give an MCP client this:")
    client = catalog.named("claude-desktop")
    entry = configuration.server(client, configuration.variables(chosen_database(), None))
    servers = {client.servers_key: {configuration.SERVER_NAME: entry}}
    output.say(json.dumps(servers, ensure_ascii=False))

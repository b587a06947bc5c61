"""The entries that a client needs for the server and for the hooks."""

import os
import re
import shlex
import site
import sys
from pathlib import Path
from urllib.parse import urlsplit

from .. import settings
from ..catalog import Client, Entry, Moment
from ..core.errors import InvalidInputError
from ..projects.projects import AUTO
from . import hooks, mcp_hooks

SERVER_NAME = "memory"
STORE, PROJECT = "MEMORY_DB_PATH", "MEMORY_PROJECT"
_START_TOKENS = "MEMORY_BRIEF_TOKENS"
# A hook does not get the server's variables, so it takes them as options.
FLAGS = {
    STORE: "--db",
    PROJECT: "--project",
    "MEMORY_AUTHOR": "--author",
    _START_TOKENS: "--brief-tokens",
}
PASSED_ON = "env_vars"
WORKSPACE = "${workspaceFolder}"
HOOK_SECONDS = 2 * hooks.SECONDS
SCRIPTS = Path(__file__).resolve().with_name("scripts")


def command() -> list[str]:
    """Give the command that runs this copy of memory-fts, wherever a client starts it.

    Clients lack the PATH of a shell. With -E and -P, no package in PYTHONPATH or in the working
    folder can take the place of ours or of one that we need.
    """
    sites = (
        Path(folder).resolve() for folder in (*site.getsitepackages(), site.getusersitepackages())
    )
    is_installed = any(map(SCRIPTS.is_relative_to, sites))
    program = ["-m", "memory_fts"] if is_installed else [str(SCRIPTS / "memory-fts")]
    return [sys.executable, "-E", "-P", *program]


def variables(database: str | None, project: str | None) -> dict[str, str]:
    """Return the variables that the user has set, by an option or in the environment."""
    chosen = {}
    if database or os.environ.get(STORE, "").strip():
        chosen[STORE] = str(settings.database_path(database))
    if project := settings.project(project):
        chosen[PROJECT] = project
    if os.environ.get(_START_TOKENS, "").strip():
        chosen[_START_TOKENS] = str(settings.start_tokens())
    return chosen


def server(client: Client, variables: dict[str, str], directory: str | None = None) -> Entry:
    """Return the entry that makes a client start the server on this machine."""
    program, *arguments = command()
    if not directory and client.starts_in_home and variables.get(PROJECT) == AUTO:
        directory = WORKSPACE
    arguments += ["--directory", directory] if directory else []
    for name, value in variables.items():
        if client.evaluates and re.search(client.evaluates, value):
            raise InvalidInputError(f"{client.title} would not take {name}={value} as plain text.")
    entry: Entry = {**client.local, "command": program, "args": arguments}
    if client.lists_command:
        entry = {**client.local, "command": [program, *arguments]}
    entry |= for_any_server(client)
    entry |= {PASSED_ON: list(client.passed_on)} if client.passed_on else {}
    return entry | ({client.variables_key: variables} if variables else {})


def for_any_server(client: Client) -> Entry:
    """Return the keys that a server's entry needs, whether it is local or remote."""
    return {**mcp_hooks.route(client.name).server, **client.shows_tools}


def remote_server(client: Client, url: str) -> Entry:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc
    except ValueError:
        sound = False
    if not sound or not url.isprintable() or " " in url:
        raise InvalidInputError("The URL must look like https://HOST/mcp, with no password in it.")
    if not client.remote:
        raise InvalidInputError(
            f"{client.title}'s file takes no URL; it can run the server by SSH."
        )
    return {**client.remote(url), **for_any_server(client)}


def hook_entries(
    client: Client, server: str, variables: dict[str, str] | None, capture: bool
) -> dict[str, Entry]:
    """Return the hook entry for each event. `variables` is None for a remote server."""
    command = None if variables is None else _hook_command(client, variables, capture)
    entries = {}
    for name, moment in client.events.items():
        asking = mcp_hooks.handler(client, moment, server, capture, is_local=variables is not None)
        # A command is preferred for the start, since it gives the rules even if the server is down.
        handler = (command or asking) if moment is Moment.START else (asking or command)
        if handler:
            if moment in (Moment.START, Moment.SUBAGENT):
                handler = {**handler, **client.start_handler}
            matcher: Entry = {"matcher": client.matchers[name]} if name in client.matchers else {}
            is_grouped = client.groups_handlers and not client.script
            entries[name] = matcher | ({"hooks": [handler]} if is_grouped else handler)
    return entries


def _hook_command(client: Client, variables: dict[str, str], capture: bool) -> Entry:
    words = [*command(), "hook", client.name]
    for name, flag in FLAGS.items():
        words += [flag, variables[name]] if variables.get(name) else []
    words += ["--capture"] if capture else []
    if client.script:
        return {"command": words}
    handler: Entry = {**client.handler}
    if os.name != "nt":
        handler["command"] = shlex.join(words)
    elif client.takes_hook_args:
        handler |= {"command": words[0], "args": words[1:]}
    else:  # On Windows, the other clients run the command in PowerShell.
        handler["command"] = "& " + " ".join("'" + word.replace("'", "''") + "'" for word in words)
    handler["timeout"] = HOOK_SECONDS * client.timeout_units
    return handler

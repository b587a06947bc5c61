"""Builds what a client's configuration needs for our server and hooks: entries, or a script."""

import json
import os
import re
import shlex
import site
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .. import settings
from ..catalog import HOOK_TOOL, Client, Entry, Moment
from ..core.errors import InvalidInputError
from ..core.results import HARMLESS
from ..projects.projects import AUTO
from . import hooks

STORE, PROJECT, START_TOKENS = "MEMORY_DB_PATH", "MEMORY_PROJECT", "MEMORY_BRIEF_TOKENS"
# A hook does not get the server's variables, so it takes them as options.
FLAGS = {
    STORE: "--db",
    PROJECT: "--project",
    "MEMORY_AUTHOR": "--author",
    START_TOKENS: "--brief-tokens",
}
WORKSPACE = "${workspaceFolder}"
SCRIPTS = Path(__file__).resolve().with_name("scripts")
_COMMAND_SECONDS = 2 * hooks.SECONDS
_TOOL_SECONDS = 6  # The server gives up sooner, so this timeout is for one that is stuck.


def command() -> list[str]:
    """Return the command that runs this copy of memory-fts, wherever a client starts it.

    Its paths are absolute, since clients lack a shell's PATH. -E and -P keep packages in PYTHONPATH
    or in the working folder from breaking the server, as they would by shadowing one that it needs.
    """
    sites = (*site.getsitepackages(), site.getusersitepackages())
    is_installed = any(SCRIPTS.is_relative_to(Path(folder).resolve()) for folder in sites)
    program = ["-m", "memory_fts"] if is_installed else [str(SCRIPTS / "memory-fts")]
    return [sys.executable, "-E", "-P", *program]


def chosen_variables(database: str | None, project: str | None) -> dict[str, str]:
    """Return the user's settings as environment variables for the client's configuration.

    They are the store, the project and the token budget at a session's start, each only if chosen.
    """
    chosen = {}
    if database or os.environ.get(STORE, "").strip():
        chosen[STORE] = str(settings.database_path(database))
    if project := settings.project(project):
        chosen[PROJECT] = project
    if os.environ.get(START_TOKENS, "").strip():
        chosen[START_TOKENS] = str(settings.start_tokens())
    return chosen


def local_server(client: Client, variables: dict[str, str], directory: str | None = None) -> Entry:
    """Return the entry that makes a client start the server on this machine."""
    for name, value in variables.items():
        if client.evaluates and re.search(client.evaluates, value):
            raise InvalidInputError(f"{client.title} would not take {name}={value} as plain text.")
    if not directory and client.starts_in_home and variables.get(PROJECT) == AUTO:
        directory = WORKSPACE
    words = [*command(), "--directory", directory] if directory else command()
    launch = (
        {"command": words} if client.lists_command else {"command": words[0], "args": words[1:]}
    )
    entry: Entry = {**client.local, **launch, **client.loads_early, **client.shows_tools}
    if client.passed_on:
        entry["env_vars"] = list(client.passed_on)
    if variables:
        entry[client.variables_key] = variables
    return entry


def remote_server(client: Client, url: str) -> Entry:
    """Return the entry that connects a client to the server at a URL."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable() or " " in url:
        raise InvalidInputError("The URL must look like https://HOST/mcp, with no password in it.")
    if not client.remote:
        raise InvalidInputError(
            f"{client.title}'s file takes no URL; it can run the server by SSH."
        )
    return client.remote(url)


def permission_rules(client: Client, server: str) -> list[str]:
    """List the rules that let the agent call the harmless tools without a dialog."""
    rule = client.permission_rule
    return [rule.format(server=server, tool=tool) for tool in HARMLESS] if rule else []


def hook_command(client: Client, variables: dict[str, str], capture: bool) -> list[str]:
    """Return the command that answers a client's events from the store in `variables`."""
    words = [*command(), "hook", client.name]
    for name, flag in FLAGS.items():
        if variables.get(name):
            words += [flag, variables[name]]
    return [*words, "--capture"] if capture else words


def hook_entries(
    client: Client, server: str, words: list[str] | None, capture: bool
) -> dict[str, Entry]:
    """Return the hooks to put in a client's configuration, keyed by the client's event names.

    `words` is the hook's command line, or None if the store is on a remote server.
    """
    entries = {}
    for name, moment in client.events.items():
        # The start runs the command if it can, which gives the rules even if the server is down.
        if words and (moment is Moment.START or moment not in client.sent_fields):
            handler = _command_handler(client, words)
        elif moment in client.sent_fields:
            handler = _tool_handler(client, moment, server, capture, is_local=bool(words))
        else:
            continue
        if moment in (Moment.START, Moment.SUBAGENT):
            handler |= client.start_handler
        matcher: Entry = {"matcher": client.matchers[name]} if name in client.matchers else {}
        entries[name] = matcher | ({"hooks": [handler]} if client.groups_handlers else handler)
    return entries


def _command_handler(client: Client, words: list[str]) -> Entry:
    handler: Entry = {**client.handler}
    if os.name != "nt":
        handler["command"] = shlex.join(words)
    elif client.takes_hook_args:
        handler |= {"command": words[0], "args": words[1:]}
    else:  # On Windows, the other clients run the command in PowerShell.
        handler["command"] = "& " + " ".join("'" + word.replace("'", "''") + "'" for word in words)
    return handler | {"timeout": _COMMAND_SECONDS * client.timeout_units}


def _tool_handler(
    client: Client, moment: Moment, server: str, capture: bool, *, is_local: bool
) -> Entry:
    """Return the configuration of a hook that calls our MCP tool `hook` instead of a command.

    Its arguments hold placeholders such as `${cwd}`, which the client fills in from the event.
    """
    local = client.local_fields.get(moment, "") if is_local else ""
    fields = f"{client.common_fields} {client.sent_fields[moment]} {local}".split()
    event: dict[str, Any] = {}
    for field in sorted(fields, key=lambda field: "." in field):
        outer, _, name = field.rpartition(".")
        parent = event.setdefault(outer, {}) if outer else event
        parent[name] = f"${{{field}}}"
    given = {"client": client.name, "event": event} | ({"capture": True} if capture else {})
    call = {"type": "mcp_tool", "server": server, "tool": HOOK_TOOL, "input": given}
    return call | {"timeout": _TOOL_SECONDS * client.timeout_units}


def script(client: Client, words: list[str]) -> bytes:
    """Return the plugin that runs the hook command, for a client that has no hooks' file.

    The command is written as ASCII JSON, so no path or name can become code.
    """
    opening = (
        "// `memory-fts setup` wrote this file, and replaces it. Its --remove takes it out.\n"
        f"const COMMAND = {json.dumps(words)};\nconst SECONDS = {_COMMAND_SECONDS};\n"
    )
    parts = ((SCRIPTS / name).read_text(encoding="utf-8") for name in ("hook.js", client.script))
    return "\n".join([opening, *parts]).encode()

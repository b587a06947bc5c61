"""Decides what a client is to be given. `setup` prints this plan, or writes it."""

import json
import os
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import tomlkit

from ..catalog import START_HEADER, TOKEN_VARIABLE, Client, Entry, Moment
from ..core.errors import InvalidInputError
from ..projects.projects import AUTO
from . import config_entries, events, mcp_hooks, permissions, plugin
from .config_entries import PROJECT, STORE
from .installed import NAMES, TOKEN, Installation, expanded, store_of, words_of


class Plan(NamedTuple):
    name: str
    entry: Entry
    hooks: dict[str, Entry]
    store: Path | None  # None for a remote server, or if each folder has its own store
    notes: list[str]
    # These are the key paths of the Node server's other entries for the same store.
    replaced: tuple[list[str], ...] = ()
    settings: Mapping[str, object] = {}  # top-level settings to add to the servers' file

    def script_command(self) -> list[str]:
        """Give the one command that a client's script runs for all events, if there are hooks."""
        return words_of(next(iter(self.hooks.values()), {}))


class Part(NamedTuple):
    advice: str
    text: str
    is_main: bool  # Main parts go to stdout, so that they can be piped.


def plan(
    installation: Installation,
    *,
    database: str | None = None,
    project: str | None = None,
    capture: bool = False,
    hooks: bool = True,
    url: str | None = None,
) -> Plan:
    """Plan a setup. Options that are not given keep their values, so a rerun keeps the store."""
    name, notes = _name(installation)
    if url or (installation.servers and installation.servers[0].url and not database):
        if project:
            raise InvalidInputError(
                "The server elsewhere and its token decide the project; --db PATH uses a file here."
            )
        made = _remote(installation, name, url)
        if hooks:
            made = made._replace(
                hooks=config_entries.hook_entries(installation.client, name, None, capture)
            )
        made = made._replace(entry=_with_start_header(installation.client, made))
    else:
        made = _local(
            installation, name, config_entries.variables(database, project), capture, hooks
        )
    if capture and not any(
        installation.client.events[name] in events.CAPTURING for name in made.hooks
    ):
        raise InvalidInputError(
            "Capture needs hooks at the end of a reply, and there will be none."
        )
    if installation.captures() and not capture:
        notes.append("Capture goes off; --capture keeps it on.")
    has = installation.servers_file.values
    settings = {key: value for key, value in installation.client.defaults.items() if key not in has}
    return made._replace(notes=notes + made.notes, settings=settings)


def _with_start_header(client: Client, made: Plan) -> Entry:
    """Add the header that tells a remote server whether a hook gives the session's start."""
    if Moment.START not in mcp_hooks.route(client.name).fields:
        return made.entry
    old = made.entry.get(client.headers_key)
    headers = {START_HEADER: "hook" if made.hooks else "instructions"}
    return made.entry | {client.headers_key: (old if isinstance(old, dict) else {}) | headers}


def _name(installation: Installation) -> tuple[str, list[str]]:
    if installation.servers:
        return installation.servers[0].name, []
    taken = installation.names_of_others()
    first, second = NAMES
    if first not in taken:
        return first, []
    if second in taken:
        raise installation.servers_file.refusal(f"other servers are named {first} and {second}")
    return second, [f"Another server is named {first}, so this one is named {second}."]


def _remote(installation: Installation, name: str, url: str | None) -> Plan:
    old = installation.servers[0] if installation.servers else None
    notes = [f"Set {TOKEN_VARIABLE} to your token where the client starts."]
    if old and not url:
        notes.append(f"It goes on using the server at {old.url}; --db PATH uses a file here.")
        kept = {
            key: value for key, value in old.entry.items() if key != installation.client.fatal_key
        }
        # The entry gains what is new, such as a header, and keeps the values that it has.
        fresh = installation.client.remote(old.url or "") if installation.client.remote else {}
        for key, value in fresh.items():
            if isinstance(value, dict) and isinstance(has := kept.get(key, {}), dict):
                kept[key] = value | has
        return Plan(
            name, {**kept, **config_entries.for_any_server(installation.client)}, {}, None, notes
        )
    if old and not old.url:
        notes.append(f"Its memories so far stay in {_shown(old.variables)}; --db goes back to it.")
    return Plan(name, config_entries.remote_server(installation.client, url or ""), {}, None, notes)


def _local(
    installation: Installation, name: str, chosen: dict[str, str], capture: bool, hooks: bool
) -> Plan:
    client, old = installation.client, installation.servers[0] if installation.servers else None
    variables = {PROJECT: AUTO} if client.has_folder else {}
    variables |= {"MEMORY_REPLY": "compact"} | installation.variables() | chosen
    entry = config_entries.server(client, variables, old.directory if old else None)
    store = store_of(variables)
    notes = [f"The store is {_shown(variables)}."]
    if old and not old.url and installation.store() != store:
        notes.append(f"It was {_shown(old.variables)}; `memory-fts import` brings that one in.")
    if old and old.is_node:
        notes.append(f"This takes the place of the Node server, under its name {name}.")
    replaced = []
    for folder, other in [
        *(("", one) for one in installation.servers[1:]),
        *installation.for_one_folder,
    ]:
        called = f"{other.name} for {folder}" if folder else other.name
        if other.is_node and store and store_of(other.variables) == store:
            above = [client.folders_key, folder] if folder else []
            replaced.append([*above, client.servers_key, other.name])
            notes.append(f"The Node server {called} had the same store, so its entry goes.")
        else:
            where = other.url or _shown(other.variables)
            notes.append(f"The server {called}, with {where}, stays as it is.")

    wanted = {}
    if hooks and store:
        # The client expands ${HOME} in the server's variables, but not inside a hook's quotes.
        meant = {key: expanded(value) for key, value in variables.items()}
        wanted = config_entries.hook_entries(client, name, meant, capture)
    elif hooks and client.events:
        notes.append(
            "That path depends on the folder, and hooks could open another store, so there are "
            "none. Give the full path with --db to have them."
        )
    return Plan(name, entry, wanted, store, notes, tuple(replaced))


def _shown(variables: dict[str, str]) -> str:
    return str(store_of(variables) or variables[STORE])


def printed(installation: Installation, made: Plan) -> list[Part]:
    """Return the plan as text for the user to apply by hand."""
    client, paths = installation.client, installation.client.files()
    servers: Entry = {**made.settings, client.servers_key: {made.name: made.entry}}
    hooks: Entry = {"hooks": {event: [entry] for event, entry in made.hooks.items()}}
    if allowed := permissions.rules(client, made.name):
        hooks = (hooks if made.hooks else {}) | {permissions.KEY: {"allow": allowed}}
    hooks |= {"version": client.hooks_version} if client.hooks_version else {}
    is_one_file = paths.hooks == paths.servers
    if client.add_command:
        words = [*client.add_command, made.name, json.dumps(made.entry, ensure_ascii=False)]
        line = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        parts = [Part(f"Run this, which adds the server to {paths.servers}:", line, True)]
    else:
        parts = [_part(paths.servers, servers | hooks if made.hooks and is_one_file else servers)]
    if made.hooks and client.script:
        script = plugin.text(client.script, made.script_command()).strip()
        parts.append(Part(f"Save this as {paths.hooks}:", script, False))
    elif (made.hooks or allowed) and paths.hooks and not is_one_file:
        parts.append(_part(paths.hooks, hooks)._replace(is_main=bool(client.add_command)))
    return [part._replace(text=TOKEN.sub("YOUR_TOKEN", part.text)) for part in parts]


def _part(path: Path, values: Entry) -> Part:
    is_toml = path.suffix == ".toml"
    text = tomlkit.dumps(values) if is_toml else json.dumps(values, indent=2, ensure_ascii=False)
    return Part(f"Merge this into {path}:", text.strip(), True)

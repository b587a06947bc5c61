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
    store: Path | None  # None: elsewhere, or one for each folder
    notes: list[str]
    replaced: tuple[list[str], ...] = ()  # where the Node server has further entries for the store
    settings: Mapping[str, object] = {}  # the client's own, at the top of the servers' file

    def script_command(self) -> list[str]:
        """Give the one command that a client's script runs for all events, if there are hooks."""
        return words_of(next(iter(self.hooks.values()), {}))


class Part(NamedTuple):
    advice: str
    text: str
    is_main: bool  # the main parts can be piped on as they are


def plan(
    present: Installation,
    *,
    database: str | None = None,
    project: str | None = None,
    capture: bool = False,
    hooks: bool = True,
    url: str | None = None,
) -> Plan:
    """Whatever is not given stays as the client has it, so that no run changes its store."""
    name, notes = _name(present)
    if url or (present.servers and present.servers[0].url and not database):
        if project:
            raise InvalidInputError(
                "The server elsewhere and its token decide the project; --db PATH uses a file here."
            )
        made = _remote(present, name, url)
        if hooks:
            made = made._replace(
                hooks=config_entries.hook_entries(present.client, name, None, capture)
            )
        made = made._replace(entry=_with_start_header(present.client, made))
    else:
        made = _local(present, name, config_entries.variables(database, project), capture, hooks)
    if capture and not any(present.client.events[name] in events.CAPTURING for name in made.hooks):
        raise InvalidInputError(
            "Capture needs hooks at the end of a reply, and there will be none."
        )
    if present.captures() and not capture:
        notes.append("Capture goes off; --capture keeps it on.")
    has = present.servers_file.values
    settings = {key: value for key, value in present.client.defaults.items() if key not in has}
    return made._replace(notes=notes + made.notes, settings=settings)


def _with_start_header(client: Client, made: Plan) -> Entry:
    """Tell a server elsewhere where the start comes from, since it cannot read the hooks' file."""
    if Moment.START not in mcp_hooks.route(client.name).fields:
        return made.entry
    old = made.entry.get(client.headers_key)
    headers = {START_HEADER: "hook" if made.hooks else "instructions"}
    return made.entry | {client.headers_key: (old if isinstance(old, dict) else {}) | headers}


def _name(present: Installation) -> tuple[str, list[str]]:
    if present.servers:
        return present.servers[0].name, []
    taken = present.names_of_others()
    first, second = NAMES
    if first not in taken:
        return first, []
    if second in taken:
        raise present.servers_file.refusal(f"other servers are named {first} and {second}")
    return second, [f"Another server is named {first}, so this one is named {second}."]


def _remote(present: Installation, name: str, url: str | None) -> Plan:
    old = present.servers[0] if present.servers else None
    notes = [f"Set {TOKEN_VARIABLE} to your token where the client starts."]
    if old and not url:
        notes.append(f"It goes on using the server at {old.url}; --db PATH uses a file here.")
        kept = {key: value for key, value in old.entry.items() if key != present.client.fatal_key}
        # The entry gains what is new, such as a header, and keeps the values that it has.
        fresh = present.client.remote(old.url or "") if present.client.remote else {}
        for key, value in fresh.items():
            if isinstance(value, dict) and isinstance(has := kept.get(key, {}), dict):
                kept[key] = value | has
        return Plan(
            name, {**kept, **config_entries.for_any_server(present.client)}, {}, None, notes
        )
    if old and not old.url:
        notes.append(f"Its memories so far stay in {_shown(old.variables)}; --db goes back to it.")
    return Plan(name, config_entries.remote_server(present.client, url or ""), {}, None, notes)


def _local(
    present: Installation, name: str, chosen: dict[str, str], capture: bool, hooks: bool
) -> Plan:
    client, old = present.client, present.servers[0] if present.servers else None
    variables = {PROJECT: AUTO} if client.has_folder else {}
    variables |= {"MEMORY_REPLY": "compact"} | present.variables() | chosen
    entry = config_entries.server(client, variables, old.directory if old else None)
    store = store_of(variables)
    notes = [f"The store is {_shown(variables)}."]
    if old and not old.url and present.store() != store:
        notes.append(f"It was {_shown(old.variables)}; `memory-fts import` brings that one in.")
    if old and old.is_node:
        notes.append(f"This takes the place of the Node server, under its name {name}.")
    replaced = []
    for folder, other in [*(("", one) for one in present.servers[1:]), *present.for_one_folder]:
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


def printed(present: Installation, made: Plan) -> list[Part]:
    """The plan as text, for the user to put in place."""
    client, paths = present.client, present.client.files()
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

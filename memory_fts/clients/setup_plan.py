"""Decides which entries a client's configuration needs. `setup` prints them, or writes them."""

import json
from pathlib import Path

import tomlkit

from ..catalog import START_HEADER, TOKEN_VARIABLE, Entry, Moment
from ..core.errors import InvalidInputError
from ..projects import programs
from ..projects.projects import AUTO
from . import config_entries, events
from .config_entries import PROJECT, STORE
from .installed import NAMES, TOKEN, Installation, as_table, expanded, store_of


class Plan:
    """The server and hook entries that a client should have.

    The store, the project and the URL stay as the client has them, unless a new one is given.
    """

    def __init__(
        self,
        found: Installation,
        database: str | None,
        project: str | None,
        capture: bool,
        hooks: bool,
        url: str | None,
    ) -> None:
        self._found = found
        self._client = client = found.client
        self.notes: list[str] = []  # what the user should know, or has still to do
        self.store: Path | None = None  # None for a remote server, or a store for each folder
        self.command: list[str] = []  # what the hooks run, if they run a command
        self.obsolete: list[list[str]] = []  # the paths of Node server entries that are to go
        self.name = found.server.name if found.server else self._free_name()
        if found.captures() and not capture:
            self.notes.append("Capture goes off; --capture keeps it on.")

        if url or (found.server and found.server.url and not database):
            if project:
                raise InvalidInputError(
                    "The server elsewhere and its token decide the project; --db PATH uses a file "
                    "here."
                )
            self.entry = self._remote(url, hooks)
        else:
            variables = {PROJECT: AUTO} if client.has_folder else {}
            variables |= {"MEMORY_REPLY": "compact"} | found.variables()
            variables |= config_entries.chosen_variables(database, project)
            self.entry = self._local(variables)
            if hooks and self.store:
                # The client expands ${HOME} in a server's variables, but not in a hook's quotes.
                values = {name: expanded(value) for name, value in variables.items()}
                self.command = config_entries.hook_command(client, values, capture)
            elif hooks and client.events:
                hooks = False
                self.notes.append(
                    "That path depends on the folder, and hooks could open another store, so there "
                    "are none. Give the full path with --db to have them."
                )

        self.hooks: dict[str, Entry] = {}
        if hooks:
            self.hooks = config_entries.hook_entries(client, self.name, self.command, capture)
        if capture and not any(client.events[name] in events.CAPTURING for name in self.hooks):
            raise InvalidInputError(
                "Capture needs hooks at the end of a reply, and there will be none."
            )

    def _free_name(self) -> str:
        """Choose a name for our server that no other program has in the client's configuration."""
        taken: set[str] = set()
        for folder, table in self._found.tables.items():
            taken |= table.keys() - {server.name for server in self._found.servers_in(folder)}
        first, second = NAMES
        if first not in taken:
            return first
        if second in taken:
            raise self._found.servers_file.refusal(f"other servers are named {first} and {second}")
        self.notes.append(f"Another server is named {first}, so this one is named {second}.")
        return second

    def _remote(self, url: str | None, hooks: bool) -> Entry:
        """Return the configuration entry for a remote server.

        Without `url`, the client keeps the remote server that it has now.
        """
        client, old = self._client, self._found.server
        self.notes.append(f"Set {TOKEN_VARIABLE} to your token where the client starts.")
        if old and old.url and not url:
            self.notes.append(
                f"It goes on using the server at {old.url}; --db PATH uses a file here."
            )
            entry = {key: value for key, value in old.entry.items() if key != client.fatal_key}
            # Headers that are missing are added, and those that the user has set stay.
            for key, value in (client.remote(old.url) if client.remote else {}).items():
                if isinstance(value, dict) and isinstance(entry.get(key, {}), dict):
                    entry[key] = value | entry.get(key, {})
        else:
            entry = config_entries.remote_server(client, url or "")
            if old and not old.url:
                where = _shown(old.variables)
                self.notes.append(f"Its memories so far stay in {where}; --db goes back to it.")
        entry |= {**client.loads_early, **client.shows_tools}
        if Moment.START in client.sent_fields:
            start = {START_HEADER: "hook" if hooks else "instructions"}
            entry[client.headers_key] = as_table(entry.get(client.headers_key)) | start
        return entry

    def _local(self, variables: dict[str, str]) -> Entry:
        """Return the entry for a local server, and decide what becomes of other memory servers."""
        client, old, say = self._client, self._found.server, self.notes.append
        self.store = store_of(variables)
        say(f"The store is {_shown(variables)}.")
        if old and not old.url and store_of(old.variables) != self.store:
            say(f"It was {_shown(old.variables)}; `memory-fts import` brings that one in.")
        if old and old.is_node:
            say(f"This takes the place of the Node server, under its name {self.name}.")
        for folder in self._found.tables:
            others = self._found.servers_in(folder) if folder else self._found.servers[1:]
            for other in others:
                called = f"{other.name} for {folder}" if folder else other.name
                if other.is_node and self.store and store_of(other.variables) == self.store:
                    above = [client.folders_key, folder] if folder else []
                    self.obsolete.append([*above, client.servers_key, other.name])
                    say(f"The Node server {called} had the same store, so its entry goes.")
                else:
                    where = other.url or _shown(other.variables)
                    say(f"The server {called}, with {where}, stays as it is.")
        return config_entries.local_server(client, variables, old.directory if old else None)

    def printed(self) -> list[tuple[str, str]]:
        """Return the plan for the user to apply by hand, as pairs of an instruction and a text."""
        client, paths = self._client, self._client.files()
        present = self._found.servers_file.values
        servers = {key: value for key, value in client.defaults.items() if key not in present}
        servers[client.servers_key] = {self.name: self.entry}
        hooks: Entry = {}
        if self.hooks:
            hooks["hooks"] = {event: [entry] for event, entry in self.hooks.items()}
            hooks |= client.hooks_defaults
        if rules := config_entries.permission_rules(client, self.name):
            hooks["permissions"] = {"allow": rules}

        if paths.hooks == paths.servers:
            servers, hooks = servers | hooks, {}
        if client.add_command:
            entry = json.dumps(self.entry, ensure_ascii=False)
            line = programs.shell_line([*client.add_command, self.name, entry])
            parts = [(f"Run this, which adds the server to {paths.servers}:", line)]
        else:
            parts = [_merge_into(paths.servers, servers)]
        if hooks and client.script:
            script = config_entries.script(client, self.command).decode()
            parts.append((f"Save this as {paths.hooks}:", script))
        elif hooks and paths.hooks:
            parts.append(_merge_into(paths.hooks, hooks))
        return [(advice, TOKEN.sub("YOUR_TOKEN", text.strip())) for advice, text in parts]


def _shown(variables: dict[str, str]) -> str:
    """Return the store's path for a message: resolved if possible, or else as configured."""
    return str(store_of(variables) or variables[STORE])


def _merge_into(path: Path, values: Entry) -> tuple[str, str]:
    is_toml = path.suffix == ".toml"
    text = tomlkit.dumps(values) if is_toml else json.dumps(values, indent=2, ensure_ascii=False)
    return f"Merge this into {path}:", text

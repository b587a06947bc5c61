"""Checks that each configured client can reach its store, and reports what is broken."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import settings
from ..admin.doctor import DoctorReport, Findings
from ..catalog import CLIENTS, TOKEN_VARIABLE, Client, Moment
from ..core.errors import MemoryFtsError
from ..core.results import StrPath
from ..projects import programs, repositories
from ..store import MemoryStore
from . import installed
from .config_file import Document
from .installed import Installation, Server, as_table, hook_variables, store_of, words_of


def check_clients(database: StrPath | None = None) -> Findings:
    """Return `doctor`'s findings on the clients. This only reads files, and starts nothing.

    :param database: The store. Faults of a client that uses another store are reported as notes.
    """
    store = settings.database_path(database).resolve()
    faults: list[str] = []
    notes: list[str] = []
    for client in CLIENTS.values():
        try:
            found = Installation(client)
            if found.servers or found.has_hooks:
                is_elsewhere = _stores(found) and store not in _stores(found)
                (notes if is_elsewhere else faults).extend(_faults(found))
                notes += _notes(found, store)
                if (missing := cannot_learn(client)) and _has_consent(client, store):
                    faults += missing
        except (MemoryFtsError, OSError) as error:
            findings = faults if _was_set_up(client) else notes
            findings.append(f"{client.title} was not checked. {error}")
    return Findings(faults, notes)


def doctor_report(of_store: DoctorReport | None, database: StrPath | None) -> DoctorReport:
    """Check the clients, and add the findings to the report on the store, if there is one."""
    earlier = of_store or DoctorReport(ok=True, faults=[], notes=[], fixed=[])
    clients = check_clients(database)
    faults, notes = earlier["faults"] + clients.faults, earlier["notes"] + clients.notes
    return DoctorReport(ok=not faults, faults=faults, notes=notes, fixed=earlier["fixed"])


def has_start_hook(client: Client, store: Path) -> bool:
    """Tell whether a hook gives the client this store's rules and titles when a session starts."""
    # If we cannot read the configuration, the client cannot take a hook from it either.
    with suppress(MemoryFtsError, OSError):
        found = Installation(client)
        moments = [client.events.get(hook.event) for hook in found.hooks]
        if found.script or Moment.START in moments:
            stores = filter(None, map(store_of, map(hook_variables, found.hook_commands)))
            return store.resolve() in map(Path.resolve, stores) and not hooks_switched_off(found)
    return False


def cannot_learn(client: Client) -> list[str]:
    """Return a warning if the program through which `learn` asks the client's model is missing."""
    if not client.ask or programs.find(client.ask[0], scripts=True):
        return []
    return [
        f"{client.title} cannot learn in the background, because `{client.ask[0]}` is not on the "
        f"PATH. Install it, or run `memory-fts setup {client.name} --write --no-learn`."
    ]


def hooks_switched_off(found: Installation) -> list[str]:
    """Return a warning if the user's or the current project's settings disable hooks."""
    switch = found.client.hooks_switch
    if not (switch and found.hooks_file):
        return []
    users = found.servers_file if switch.in_servers_file else found.hooks_file
    for path in reversed([users.path, *(Path(name).absolute() for name in switch.project_files)]):
        value = _read_table(path, *switch.keys[:-1]).get(switch.keys[-1])
        if value is switch.off:
            setting = f"`{'.'.join(switch.keys)}` is {json.dumps(value)} in {path}"
            return [f"{found.client.title} runs no hooks, because {setting}; remove it."]
        if value is not None:
            break
    return []


def overridden(found: Installation, name: str, store: Path | None) -> list[str]:
    """Return a warning if this folder's own settings send our hooks to a different MCP server.

    :param name: The name by which the hooks call the server.
    :param store: The store that they are meant to use, if it is on this machine.
    """
    client, path = found.client, found.servers_file.path
    entry = as_table(_settings_here(found).get(client.servers_key)).get(name)
    if not entry and client.project_file and Path(client.project_file).resolve() != path.resolve():
        path = Path(client.project_file).absolute()
        entry = _read_table(path, client.servers_key).get(name)
    if not (isinstance(entry, dict) and (words_of(entry) or entry.get("url"))):
        return []
    asking = f"{client.title}'s hooks ask the server {name}, but here that is"
    if not (other := installed.parse_server(client, name, entry)):
        return [f"{asking} another program, from {path}; rename that one."]
    if other.is_node:
        return [f"{asking} the Node server, from {path}; remove that entry."]
    theirs = store_of(other.variables)
    if store and theirs and not other.url and theirs.resolve() != store.resolve():
        return [f"{asking} one with another store, {theirs}, from {path}; give both the same."]
    return []


def _read_table(path: Path, *keys: str) -> dict[str, Any]:
    """Read a table from a file of settings. A broken file is empty, as it is for the client."""
    with suppress(MemoryFtsError, OSError):
        return Document(path).table(*keys)
    return {}


def _settings_here(found: Installation) -> dict[str, Any]:
    """Return the client's per-folder settings for the working folder, or else its git root."""
    folders, root = found.folders(), repositories.worktree(Path.cwd())
    return as_table(folders.get(str(Path.cwd())) or folders.get(str(root)))


def _has_consent(client: Client, store: Path) -> bool:
    """Tell whether the user has allowed background learning from the client's sessions."""
    with suppress(MemoryFtsError):  # `doctor` has its own checks for a store that does not open.
        if store.exists():
            with MemoryStore(store, project="*", read_only=True) as opened:
                return client.name in opened.learning_clients()
    return False


def _was_set_up(client: Client) -> bool:
    """Tell whether `setup` has configured a client, without parsing files that may be broken."""
    with suppress(OSError):
        paths = (path for path in client.files() if path and path.exists())
        # `setup` writes this variable into the entry of every local server.
        return any(b"MEMORY_REPLY" in path.read_bytes() for path in paths)
    return False


def _stores(found: Installation) -> list[Path]:
    """Return the distinct stores that the client's server and hooks use, the server's first."""
    servers = [found.server.variables] if found.server and not found.server.url else []
    stores = map(store_of, [*servers, *map(hook_variables, found.hook_commands)])
    return list(dict.fromkeys(store.resolve() for store in stores if store))


def _remedy(found: Installation, more: str = "") -> str:
    """Return the `setup` command that repairs a client, with --capture if its hooks have that."""
    capture = " --capture" if found.captures() else ""
    return f"`memory-fts setup {found.client.name} --write{capture}{more}`"


def _faults(found: Installation) -> Iterator[str]:
    """Yield a message for each thing that keeps a client's server or hooks from working."""
    title, setup = found.client.title, _remedy(found)
    server = found.server if found.server and not found.server.is_node else None
    commands = found.hook_commands
    if server and not server.url:
        commands = [words_of(server.entry), *commands]
    for cause in dict.fromkeys(filter(None, map(_cannot_run, commands))):
        yield f"{title} cannot run {cause}. {setup} mends it."
    if server:
        yield from _entry_faults(found, server)
    if len(stores := _stores(found)) > 1:
        both = " and ".join(map(str, stores))
        yield (
            f"{title}'s server and hooks use different stores: {both}. "
            f"{setup} points them all at the first."
        )
    if found.has_hooks:
        yield from hooks_switched_off(found)
    calls = (hook.handler for hook in found.hooks if installed.calls_server(hook.handler))
    for name in sorted({str(handler.get("server")) for handler in calls}):
        if all(other.name != name for other in found.servers):
            missing = f"the server {name}, which is not in {found.servers_file.path}"
            yield f"{title}'s hooks ask {missing}. {setup} mends it."
        yield from overridden(found, name, stores[0] if stores else None)


def _entry_faults(found: Installation, server: Server) -> Iterator[str]:
    """Yield a message for each setting that hides or disables the server, or blocks sessions."""
    client, entry, file = found.client, server.entry, found.servers_file.path
    for key, wanted in client.shows_tools.items():
        given = entry.get(key)
        if isinstance(given, list) and isinstance(wanted, list):
            given = [item for item in wanted if item in given]  # The user may add further items.
        if given != wanted:
            yield (
                f"{client.title}'s model does not see the tools, because the server {server.name} "
                f"in {file} lacks `{key}` = {json.dumps(wanted)}. {_remedy(found)} adds it."
            )
    if entry.get("enabled") is False or entry.get("disabled") is True:
        yield f"{client.title} has the server {server.name} disabled; enable it in {file}."
    if server.name in (_settings_here(found).get("disabledMcpServers") or ()):
        yield f"{client.title} has the server {server.name} disabled here; enable it with /mcp."
    if client.fatal_key and entry.get(client.fatal_key):
        yield (
            f"{client.title} starts no session while memory is out of reach, because {file} has "
            f"`{client.fatal_key} = true`. {_remedy(found)} takes that out."
        )


def _cannot_run(words: list[str]) -> str | None:
    """Name the file that keeps a command from running, and say why. Return None if it can run."""
    program = installed.expanded(words[0])
    if not (path := shutil.which(program)):
        cause = "it is not executable" if Path(program).exists() else "it has moved or is gone"
        return f"{words[0]}: {cause}"
    with Path(path).open("rb") as file:
        line = os.fsdecode(file.readline(1_000)).strip() if file.read(2) == b"#!" else ""
    # A script stays behind when its virtual environment is moved, or its Python is removed.
    if line and not any(map(os.path.exists, (line, line.split()[0]))):
        return f"{words[0]}: its interpreter {line} has moved or is gone"
    # A source checkout is run as `python -E -P SCRIPT`.
    for script in map(Path, words[3:4]):
        if script.match("scripts/memory-fts") and not script.exists():
            return f"{script}: it has moved"
    return None


def _notes(found: Installation, store: Path) -> Iterator[str]:
    """Yield a message for each part of a client's setup that works, but may not be intended."""
    title, setup = found.client.title, _remedy(found)
    for server in found.servers:
        if server.is_node:
            yield f"{title} still runs the Node server {server.name}; see {setup}."
        elif server.url:
            unset = f" {TOKEN_VARIABLE} is not set here, and memory is off without it."
            token = "" if os.environ.get(TOKEN_VARIABLE) else unset
            yield f"{title} uses the server at {server.url}, not this store.{token}"
    if found.script and found.is_script_edited():
        yield f"{found.script.path} is edited or of another version; {setup} renews it."
    if (stores := _stores(found)) and store not in stores:
        missing = "" if stores[0].exists() else ", which does not exist"
        yield (
            f"{title} uses another store, {stores[0]}{missing}. Check that with --db, or point "
            f"it here with {_remedy(found, ' --db PATH')}."
        )
    elif stores and found.client.events and not found.has_hooks:
        yield f"{title} has no hooks, so it recalls only when asked; {setup} adds them."
    elif not found.servers:
        yield f"{title} has hooks but no server among the user's; {setup} adds it."

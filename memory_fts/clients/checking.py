"""Follows the way from each client that is set up to its store, and says where it breaks."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import settings
from ..admin.doctor import Findings
from ..catalog import CLIENTS, TOKEN_VARIABLE, Client
from ..core.errors import MemoryFtsError
from ..core.results import StrPath
from ..projects import programs
from ..store import MemoryStore
from .config_file import Document
from .installed import Installation, Server, expanded, hook_variables, store_of, words_of


def check_clients(database: StrPath | None = None) -> Findings:
    """What `doctor` says of the clients. It only reads their files, and starts nothing.

    :param database: The store. What is wrong with a client of another store is only a note.
    """
    store = settings.database_path(database).resolve()
    found = Findings([], [])
    for client in CLIENTS.values():
        try:
            present = Installation(client)
            if present.servers or present.has_hooks:
                is_elsewhere = (stores := _stores(present)) and store not in stores
                (found.notes if is_elsewhere else found.faults).extend(_faults(present))
                found.notes.extend(_notes(present, store))
                if (missing := cannot_learn(client)) and _has_consent(client, store):
                    found.faults.extend(missing)
        except (MemoryFtsError, OSError) as error:
            said = found.faults if _was_set_up(client) else found.notes
            said.append(f"{client.title} was not checked. {error}")
    return found


def cannot_learn(client: Client) -> list[str]:
    """Say so if the program through which `learn` asks this client's model is missing."""
    if not client.ask or programs.find(client.ask[0], scripts=True):
        return []
    return [
        f"{client.title} cannot learn in the background, because `{client.ask[0]}` is not on the "
        f"PATH. Install it, or run `memory-fts setup {client.name} --write --no-learn`."
    ]


def _has_consent(client: Client, store: Path) -> bool:
    with suppress(MemoryFtsError):  # `doctor` has its own checks for a store that does not open
        if store.exists():
            with MemoryStore(store, project="*", read_only=True) as opened:
                return client.name in opened.learning_clients()
    return False


def _was_set_up(client: Client) -> bool:
    """For a client whose files cannot be parsed: whether they hold a variable that `setup` sets."""
    with suppress(MemoryFtsError, OSError):
        paths = (path for path in client.files() if path and path.exists())
        return any(b"MEMORY_REPLY" in path.read_bytes() for path in paths)
    return False


def _stores(present: Installation) -> list[Path]:
    """Those of its server and its hooks."""
    given = [server.variables for server in present.servers[:1] if not server.url]
    stores = map(store_of, [*given, *map(hook_variables, present.hooks)])
    return list(dict.fromkeys(store.resolve() for store in stores if store))


def _setup(present: Installation, more: str = "") -> str:
    capture = " --capture" if present.captures() else ""
    return f"`memory-fts setup {present.client.name} --write{capture}{more}`"


def _faults(present: Installation) -> Iterator[str]:
    client, file = present.client, present.servers_file.path
    ours = [server for server in present.servers[:1] if not server.is_node]
    commands = [words_of(server.entry) for server in ours if not server.url] + present.hooks
    for program in dict.fromkeys(words[0] for words in commands):
        if cause := _cannot_run(expanded(program)):
            yield f"{client.title} cannot run {program}: {cause}. {_setup(present)} mends it."
    for script in dict.fromkeys(word for words in commands for word in words[3:4]):
        if Path(script).match("scripts/memory-fts") and not Path(script).exists():
            yield f"{client.title} cannot run {script}: it has moved. {_setup(present)} mends it."
    for server in ours:
        for key, value in client.shows_tools.items():
            if not _has(server.entry.get(key), value):
                yield (
                    f"{client.title}'s model does not see the tools, because the server "
                    f"{server.name} in {file} lacks `{key}` = {json.dumps(value)}. "
                    f"{_setup(present)} adds it."
                )
        if _is_disabled(server):
            yield f"{client.title} has the server {server.name} disabled; enable it in {file}."
        if server.name in (present.settings_here().get("disabledMcpServers") or ()):
            yield f"{client.title} has the server {server.name} disabled here; enable it with /mcp."
        if client.fatal_key and server.entry.get(client.fatal_key):
            yield (
                f"{client.title} starts no session while memory is out of reach, because {file} "
                f"has `{client.fatal_key} = true`. {_setup(present)} takes that out."
            )
    if len(stores := _stores(present)) > 1:
        yield (
            f"{client.title}'s server and hooks use different stores: "
            f"{' and '.join(map(str, stores))}. {_setup(present)} gives all the first."
        )
    if present.has_hooks:
        yield from hooks_switched_off(present)
    for name in present.asked:
        yield from _cannot_ask(present, name)


def _has(given: object, wanted: object) -> bool:
    if isinstance(given, list) and isinstance(wanted, list):
        return all(item in given for item in wanted)
    return given == wanted


def _cannot_ask(present: Installation, name: str) -> Iterator[str]:
    """Why the hooks that ask this server would get no answer."""
    client, file = present.client, present.servers_file.path
    asking = f"{client.title}'s hooks ask the server {name}"
    if all(server.name != name for server in present.servers):
        yield f"{asking}, which is not in {file}. {_setup(present)} mends it."
    yield from overridden(present, name)


def overridden(present: Installation, name: str) -> list[str]:
    """Whether an entry for the working folder takes the place of the server that hooks ask."""
    path, other = present.overriding(name) or (None, None)
    if not path or (other and other.url):
        return []
    asking = f"{present.client.title}'s hooks ask the server {name}, but here that is"
    if not other:
        return [f"{asking} another program, from {path}; rename that one."]
    if other.is_node:
        return [f"{asking} the Node server, from {path}; remove that entry."]
    if (store := store_of(other.variables)) and _stores(present)[:1] not in ([], [store.resolve()]):
        return [f"{asking} one with another store, {store}, from {path}; give both the same."]
    return []


def _is_disabled(server: Server) -> bool:
    return server.entry.get("enabled") is False or server.entry.get("disabled") is True


def _cannot_run(program: str) -> str | None:
    if not (found := shutil.which(program)):
        return "it is not executable" if Path(program).exists() else "it has moved or is gone"
    with Path(found).open("rb") as file:
        line = os.fsdecode(file.readline(1_000)) if file.read(2) == b"#!" else ""
    # A script stays behind when its virtual environment is moved, or its Python is removed.
    if line.split() and not any(map(os.path.exists, (line.strip(), line.split()[0]))):
        return f"its interpreter {line.strip()} has moved or is gone"
    return None


def hooks_switched_off(present: Installation) -> list[str]:
    """By the user's settings, or by those of the project in the working folder."""
    if not (switch := present.client.hooks_switch):
        return []
    own: Document = getattr(present, f"{switch.file}_file")
    for path in reversed([own.path, *(Path(name).absolute() for name in switch.overrides)]):
        try:
            value: Any = (own if path == own.path else Document(path)).table(*switch.keys[:-1])
        except (MemoryFtsError, OSError):  # the client cannot take a setting from it either
            continue
        if (value := value.get(switch.keys[-1])) is switch.off:
            setting = f"`{'.'.join(switch.keys)}` is {str(value).lower()} in {path}"
            return [f"{present.client.title} runs no hooks, because {setting}; remove it."]
        if value is not None:
            break
    return []


def _notes(present: Installation, store: Path) -> Iterator[str]:
    title = present.client.title
    for server in present.servers:
        if server.is_node:
            yield f"{title} still runs the Node server {server.name}; see {_setup(present)}."
        elif server.url:
            unset = f" {TOKEN_VARIABLE} is not set here, and memory is off without it."
            token = "" if os.environ.get(TOKEN_VARIABLE) else unset
            yield f"{title} uses the server at {server.url}, not this store.{token}"
    if present.plugin and not present.plugin.is_as_written:
        yield f"{present.plugin.path} is edited or of another version; {_setup(present)} renews it."
    if (stores := _stores(present)) and store not in stores:
        missing = "" if stores[0].exists() else ", which does not exist"
        yield (
            f"{title} uses another store, {stores[0]}{missing}. Check that with --db, or point "
            f"it here with {_setup(present, ' --db PATH')}."
        )
    elif stores and present.client.events and not present.has_hooks:
        yield f"{title} has no hooks, so it recalls only when asked; {_setup(present)} adds them."
    elif not present.servers:
        yield f"{title} has hooks but no server among the user's; {_setup(present)} adds it."

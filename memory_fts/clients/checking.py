"""Checks that each configured client can reach its store, and reports what is broken."""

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
    """Return `doctor`'s findings on the clients. This only reads files, and starts nothing.

    :param database: The store. What is wrong with a client of another store is only a note.
    """
    store = settings.database_path(database).resolve()
    found = Findings([], [])
    for client in CLIENTS.values():
        try:
            installation = Installation(client)
            if installation.servers or installation.has_hooks:
                is_elsewhere = (stores := _stores(installation)) and store not in stores
                (found.notes if is_elsewhere else found.faults).extend(_faults(installation))
                found.notes.extend(_notes(installation, store))
                if (missing := cannot_learn(client)) and _has_consent(client, store):
                    found.faults.extend(missing)
        except (MemoryFtsError, OSError) as error:
            said = found.faults if _was_set_up(client) else found.notes
            said.append(f"{client.title} was not checked. {error}")
    return found


def cannot_learn(client: Client) -> list[str]:
    """Return a warning if the program through which `learn` asks the client's model is missing."""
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
    """Guess whether `setup` has run for a client whose files cannot be parsed.

    The sign is a variable that `setup` writes.
    """
    with suppress(MemoryFtsError, OSError):
        paths = (path for path in client.files() if path and path.exists())
        return any(b"MEMORY_REPLY" in path.read_bytes() for path in paths)
    return False


def _stores(installation: Installation) -> list[Path]:
    """Return the distinct stores that the client's server and hooks use, the server's first."""
    given = [server.variables for server in installation.servers[:1] if not server.url]
    stores = map(store_of, [*given, *map(hook_variables, installation.hooks)])
    return list(dict.fromkeys(store.resolve() for store in stores if store))


def _setup(installation: Installation, more: str = "") -> str:
    """Return the `setup` command to suggest as the remedy."""
    capture = " --capture" if installation.captures() else ""
    return f"`memory-fts setup {installation.client.name} --write{capture}{more}`"


def _faults(installation: Installation) -> Iterator[str]:
    client, file = installation.client, installation.servers_file.path
    ours = [server for server in installation.servers[:1] if not server.is_node]
    commands = [words_of(server.entry) for server in ours if not server.url] + installation.hooks
    for program in dict.fromkeys(words[0] for words in commands):
        if cause := _cannot_run(expanded(program)):
            yield f"{client.title} cannot run {program}: {cause}. {_setup(installation)} mends it."
    for script in dict.fromkeys(word for words in commands for word in words[3:4]):
        if Path(script).match("scripts/memory-fts") and not Path(script).exists():
            yield (
                f"{client.title} cannot run {script}: it has moved. "
                f"{_setup(installation)} mends it."
            )
    for server in ours:
        for key, value in client.shows_tools.items():
            if not _has(server.entry.get(key), value):
                yield (
                    f"{client.title}'s model does not see the tools, because the server "
                    f"{server.name} in {file} lacks `{key}` = {json.dumps(value)}. "
                    f"{_setup(installation)} adds it."
                )
        if _is_disabled(server):
            yield f"{client.title} has the server {server.name} disabled; enable it in {file}."
        if server.name in (installation.settings_here().get("disabledMcpServers") or ()):
            yield f"{client.title} has the server {server.name} disabled here; enable it with /mcp."
        if client.fatal_key and server.entry.get(client.fatal_key):
            yield (
                f"{client.title} starts no session while memory is out of reach, because {file} "
                f"has `{client.fatal_key} = true`. {_setup(installation)} takes that out."
            )
    if len(stores := _stores(installation)) > 1:
        yield (
            f"{client.title}'s server and hooks use different stores: "
            f"{' and '.join(map(str, stores))}. {_setup(installation)} gives all the first."
        )
    if installation.has_hooks:
        yield from hooks_switched_off(installation)
    for name in installation.asked:
        yield from _cannot_ask(installation, name)


def _has(given: object, wanted: object) -> bool:
    if isinstance(given, list) and isinstance(wanted, list):
        return all(item in given for item in wanted)
    return given == wanted


def _cannot_ask(installation: Installation, name: str) -> Iterator[str]:
    """Yield a warning if the server that hooks call is not configured, or is overridden."""
    client, file = installation.client, installation.servers_file.path
    asking = f"{client.title}'s hooks ask the server {name}"
    if all(server.name != name for server in installation.servers):
        yield f"{asking}, which is not in {file}. {_setup(installation)} mends it."
    yield from overridden(installation, name)


def overridden(installation: Installation, name: str) -> list[str]:
    """Return a warning if an entry for the working folder replaces the server that hooks call."""
    path, other = installation.overriding(name) or (None, None)
    if not path or (other and other.url):
        return []
    asking = f"{installation.client.title}'s hooks ask the server {name}, but here that is"
    if not other:
        return [f"{asking} another program, from {path}; rename that one."]
    if other.is_node:
        return [f"{asking} the Node server, from {path}; remove that entry."]
    if (store := store_of(other.variables)) and _stores(installation)[:1] not in (
        [],
        [store.resolve()],
    ):
        return [f"{asking} one with another store, {store}, from {path}; give both the same."]
    return []


def _is_disabled(server: Server) -> bool:
    return server.entry.get("enabled") is False or server.entry.get("disabled") is True


def _cannot_run(program: str) -> str | None:
    """Return the reason why a program cannot be run, or None if it can."""
    if not (found := shutil.which(program)):
        return "it is not executable" if Path(program).exists() else "it has moved or is gone"
    with Path(found).open("rb") as file:
        line = os.fsdecode(file.readline(1_000)) if file.read(2) == b"#!" else ""
    # A script stays behind when its virtual environment is moved, or its Python is removed.
    if line.split() and not any(map(os.path.exists, (line.strip(), line.split()[0]))):
        return f"its interpreter {line.strip()} has moved or is gone"
    return None


def hooks_switched_off(installation: Installation) -> list[str]:
    """Return a warning if the user's or the current project's settings disable hooks."""
    if not (switch := installation.client.hooks_switch):
        return []
    own: Document = getattr(installation, f"{switch.file}_file")
    for path in reversed([own.path, *(Path(name).absolute() for name in switch.overrides)]):
        try:
            value: Any = (own if path == own.path else Document(path)).table(*switch.keys[:-1])
        except (MemoryFtsError, OSError):  # The client cannot read a broken file either.
            continue
        if (value := value.get(switch.keys[-1])) is switch.off:
            setting = f"`{'.'.join(switch.keys)}` is {str(value).lower()} in {path}"
            return [f"{installation.client.title} runs no hooks, because {setting}; remove it."]
        if value is not None:
            break
    return []


def _notes(installation: Installation, store: Path) -> Iterator[str]:
    title = installation.client.title
    for server in installation.servers:
        if server.is_node:
            yield f"{title} still runs the Node server {server.name}; see {_setup(installation)}."
        elif server.url:
            unset = f" {TOKEN_VARIABLE} is not set here, and memory is off without it."
            token = "" if os.environ.get(TOKEN_VARIABLE) else unset
            yield f"{title} uses the server at {server.url}, not this store.{token}"
    if installation.plugin and not installation.plugin.is_as_written:
        yield (
            f"{installation.plugin.path} is edited or of another version; "
            f"{_setup(installation)} renews it."
        )
    if (stores := _stores(installation)) and store not in stores:
        missing = "" if stores[0].exists() else ", which does not exist"
        yield (
            f"{title} uses another store, {stores[0]}{missing}. Check that with --db, or point "
            f"it here with {_setup(installation, ' --db PATH')}."
        )
    elif stores and installation.client.events and not installation.has_hooks:
        yield (
            f"{title} has no hooks, so it recalls only when asked; "
            f"{_setup(installation)} adds them."
        )
    elif not installation.servers:
        yield f"{title} has hooks but no server among the user's; {_setup(installation)} adds it."

"""Decides whether the server's instructions carry a session's start, or the client's hook does."""

from collections.abc import Mapping
from pathlib import Path

from .. import catalog
from ..catalog import Client, Moment
from ..core.errors import MemoryFtsError
from ..hooks.agent import Agent
from ..store import MemoryStore
from . import instruction_files


def local_agent(store: MemoryStore, name: str, _headers: Mapping[str, str]) -> Agent | None:
    """Describe the agent whose start a stdio server must give, or None if a hook gives it."""
    client = catalog.greeting_as(name)
    if client and _has_start_hook(client, store.path):
        return None
    return _agent(client, Path.cwd())


def remote_agent(_store: MemoryStore, name: str, headers: Mapping[str, str]) -> Agent | None:
    """Describe the agent whose start an HTTP server must give.

    Return None if a request header says that a hook gives the start.
    """
    if headers.get(catalog.START_HEADER) == "hook":
        return None
    return _agent(catalog.greeting_as(name), None)


def _agent(client: Client | None, folder: Path | None) -> Agent:
    return Agent(
        local_folder=folder,
        loaded=instruction_files.loaded(client, folder) if client else (),
        # The agent is not asked to cite notes, since there may be no hook to read its answer.
        is_scripted=True,
        most_characters=client.most_instructions if client else None,
    )


def _has_start_hook(client: Client, store: Path) -> bool:
    # These are imported here, since tomlkit would slow the start of every server.
    from . import checking, installed

    try:
        found = installed.Installation(client)
        starts = (event for event, moment in client.events.items() if moment is Moment.START)
        if (file := found.hooks_file) and not any(installed.our_hooks(file, e) for e in starts):
            return False
        stores = (installed.store_of(installed.hook_variables(words)) for words in found.hooks)
        is_same_store = any(path and path.resolve() == store.resolve() for path in stores)
        return is_same_store and not checking.hooks_switched_off(found)
    except (MemoryFtsError, OSError):  # The client cannot take a hook from such a file either.
        return False

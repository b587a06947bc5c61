"""Sets up a session of a chosen client and project, in which the page tries the hooks."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..catalog import CLIENTS
from ..clients import checking, events, hooks
from ..clients.installed import Installation, hook_variables
from ..core import fields
from ..core.errors import MemoryFtsError
from ..hooks.responder import Responder
from .site import Visit

_TOKENS = "MEMORY_BRIEF_TOKENS"


class Trial(NamedTuple):
    """The client and project chosen in the form, and the simulated session for them."""

    clients: dict[str, str]  # titles by name
    client: str
    projects: list[str]
    project: str
    folder: Path | None  # the project's checkout on this machine
    warnings: list[str]  # reasons why a real session would get nothing from the hooks
    conversation: Responder

    def as_delivered(self, text: str) -> str:
        """Return a text as the client's hook would deliver it."""
        return events.as_delivered(self.client, text)


def chosen(visit: Visit) -> Trial:
    store = visit.store
    folders = {project["name"]: project["folders"] for project in store.projects()}
    project = visit.text("project") or store.project or next(iter(folders), fields.NO_PROJECT)
    client = visit.text("client") or next(filter(_installed, events.EVENTS), "claude-code")
    folder = _checkout([Path(name) for name in folders.get(project, [])])
    conversation = hooks.trial_responder(store, client, project, folder)
    command = f"memory-fts setup {client} --write"
    warnings = [f"{CLIENTS[client].title} has no hooks yet; `{command}` adds them."]
    if present := _installed(client):
        warnings = checking.hooks_switched_off(present)
        variables = hook_variables(present.hooks[0]) if present.hooks else present.variables()
        if tokens := variables.get(_TOKENS):
            conversation.start_tokens = fields.parse("start_tokens", tokens, _TOKENS)
    clients = {name: CLIENTS[name].title for name in events.EVENTS}
    projects = list(dict.fromkeys([*folders, project, fields.NO_PROJECT]))
    return Trial(clients, client, projects, project, folder, warnings, conversation)


def _installed(client: str) -> Installation | None:
    """Open the client's settings, if they hold our hooks."""
    # The Health section of the Overview reports settings that cannot be read.
    with suppress(MemoryFtsError, OSError):
        present = Installation(CLIENTS[client])
        return present if present.has_hooks else None
    return None


def _checkout(folders: list[Path]) -> Path | None:
    """Choose one of the folders that exist, preferring one that contains the working folder."""
    existing = [folder for folder in folders if folder.is_dir()]
    return next(filter(Path.cwd().is_relative_to, existing), next(iter(existing), None))

"""The views at /overview and /start: whether memory helps, what hooks would say, and its health."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..catalog import CLIENTS
from ..clients import checking, events, hooks
from ..clients.installed import Installation, hook_variables
from ..core import fields, times
from ..core.errors import MemoryFtsError
from ..hooks import preview
from ..memories.activity import DAYS
from . import jobs
from .site import Done, View, Visit

_TOKENS = "MEMORY_BRIEF_TOKENS"


class Trial:
    """A simulated session that shows what hooks would give to the chosen client and project."""

    def __init__(self, visit: Visit) -> None:
        store = visit.store
        folders = {project["name"]: project["folders"] for project in store.projects()}
        project = visit.text("project") or store.project or next(iter(folders), fields.NO_PROJECT)
        client = visit.text("client") or next(filter(_installed, events.EVENTS), "claude-code")
        self.client, self.clients = client, {name: CLIENTS[name].title for name in events.EVENTS}
        self.project, self.projects = project, dict.fromkeys([*folders, project, fields.NO_PROJECT])
        self.folder = _checkout([Path(name) for name in folders.get(project, [])])
        self.responder = hooks.trial_responder(store, client, project, self.folder)
        self.as_delivered = partial(events.as_delivered, client)
        # The warnings say why a real session would get nothing from the hooks.
        command = f"memory-fts setup {client} --write"
        self.warnings = [f"{CLIENTS[client].title} has no hooks yet; `{command}` adds them."]
        if present := _installed(client):
            self.warnings = checking.hooks_switched_off(present)
            commands = present.hook_commands
            variables = hook_variables(commands[0]) if commands else present.variables()
            if tokens := variables.get(_TOKENS):
                self.responder.start_tokens = fields.parse("start_tokens", tokens, _TOKENS)


def _installed(client: str) -> Installation | None:
    """Return a client's settings if they hold our hooks, or else None."""
    # The Health section of the Overview reports settings that cannot be read.
    with suppress(MemoryFtsError, OSError):
        present = Installation(CLIENTS[client])
        return present if present.has_hooks else None
    return None


def _checkout(folders: list[Path]) -> Path | None:
    """Choose an existing folder of a project, preferring one that contains the working folder."""
    existing = [folder for folder in folders if folder.is_dir()]
    return next(filter(Path.cwd().is_relative_to, existing), next(iter(existing), None))


def show(visit: Visit) -> View:
    trial, prompt, doctor = Trial(visit), visit.text("prompt"), visit.site.doctor
    if not doctor.ended:
        doctor.start(partial(jobs.check, "doctor", visit.store))
    # Progress is read before the result, since the check may end between the two reads.
    progress, file_report = doctor.progress, doctor.result
    # Building the start is the slowest part of this view, so it waits until the form is sent.
    is_asked = "project" in visit.given or prompt
    return View(
        "overview.html",
        usage=visit.store.usage(),
        days=DAYS,
        trial=trial,
        prompt=prompt,
        preview=preview.of(trial.responder, prompt) if is_asked else None,
        progress=progress,
        error=doctor.error,
        report=checking.doctor_report(file_report, visit.store.path),
        file_checked_at=file_report and times.to_text(doctor.ended),
        now=times.to_text(time.time()),
    )


def check_again(visit: Visit) -> Done:
    visit.site.doctor.start(partial(jobs.check, "doctor", visit.store))
    return Done("A new check of the file was started.", "/overview#health")


def show_start(visit: Visit) -> View:
    trial = Trial(visit)
    start = preview.of_start(trial.responder, trial.as_delivered)
    return View("start.html", trial=trial, start=start)

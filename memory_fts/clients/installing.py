"""Puts the server and the hooks into a client's configuration, and takes them out again."""

import json
from pathlib import Path
from typing import NamedTuple

from .. import catalog, settings
from ..catalog import Client, Entry
from ..core.errors import InvalidInputError, MemoryFtsError
from ..core.results import Progress, StrPath
from ..learning import background
from ..store import MemoryStore
from ..vectors import model_loader
from ..vectors.model_files import ModelError
from . import checking, config_entries, known
from .config_file import Backups, Document
from .installed import NAMES, Installation
from .setup_plan import Plan

# These keys of an entry say how to reach the server, so `setup` removes those that no longer apply.
# The user's other keys, such as a timeout, are kept.
_CONNECTION = (
    *("type", "command", "args", "env", "environment", "url", "httpUrl", "headers"),
    *("bearer_token_env_var", "http_headers", "env_http_headers", "env_vars"),
)
_COMMAND_KEYS = ("command", "args")  # These lists are replaced, while others are extended.


class Change(NamedTuple):
    """A file that `setup` has created, changed or removed."""

    path: Path
    copy: Path | None  # the backup of the file before the change


class SetupReport(NamedTuple):
    """What `install` or `uninstall` has done."""

    changes: list[Change]
    notes: list[str]  # what the user should know, or has still to do
    store: Path | None = None  # None for a remote server, or if each folder has its own store
    offer: known.Known | None = None  # what `known.bring_in` would import
    project: str | None = None  # the client's project: a name, `*` or `auto`


def install(
    client: str,
    *,
    database: StrPath | None = None,
    project: str | None = None,
    capture: bool = False,
    hooks: bool = True,
    embed: bool = True,
    url: str | None = None,
    import_known: bool | None = None,
    learn: bool | None = None,
    progress: Progress | None = None,
) -> SetupReport:
    """Configure a client. Every file is checked before any is written.

    :param client: claude-code, claude-desktop, codex, copilot, cursor, gemini, opencode, pi or
        vscode.
    :param database: The store. Default: MEMORY_DB_PATH, or the one that the client has already.
    :param project: Default: MEMORY_PROJECT, or the one that the client has already, or `auto`.
    :param capture: Let the hooks leave a handoff, and ask the agent to store what it learned.
    :param hooks: False sets up the server alone.
    :param embed: Turn on recall by meaning, if the `semantic` extra is installed.
    :param url: A server that runs elsewhere. It gets the hooks that it can answer itself.
        Default: the one that the client has already, unless `database` is given.
    :param import_known: True imports the client's own notes and transcripts, and follows Claude
        Code's notes. False stops following them. None only reports them, in `offer`.
    :param learn: True consents to learning from the client's sessions in the background, False
        withdraws that, and None leaves it as it is.
    :param progress: As in `MemoryStore.embed`.
    """
    spec = catalog.named(client)
    found = Installation(spec)
    plan = Plan(found, str(database) if database else None, project, capture, hooks, url)
    if import_known and not plan.store:
        raise InvalidInputError("Importing needs one store on this machine; name it with --db.")
    if learn:
        background.require_model(client)
        if not (plan.store and plan.hooks):
            raise InvalidInputError(
                "Learning in the background needs the hooks, and one store on this machine."
            )
    project = settings.project(project) or found.variables().get(config_entries.PROJECT)

    _put_server(found, plan)
    _put_hooks(found, plan.hooks, plan.command)
    allowed, permissions = _allow(found, config_entries.permission_rules(spec, plan.name))
    notes = plan.notes
    if allowed:
        tools = ", ".join(rule.rpartition("__")[2] for rule in allowed)
        notes.append(
            f"The agent may use these tools without asking you, since they delete nothing: {tools}."
        )

    backups = _backups(found, plan.store)
    if plan.store:
        # The store is opened first, so that a bad one stops the setup and not each later session.
        with MemoryStore(plan.store, project="*") as store:
            changes = _save(found, backups, permissions)
            notes += _set_consent(store, spec, learn, project)
            if import_known:
                notes += known.bring_in(store, client, progress)
            elif import_known is False and spec.history:
                store.unfollow(spec.history.folder())
            if embed:  # This follows the import, since the memories' language decides the model.
                notes.append(enable_embeddings(store, progress))
    else:
        changes = _save(found, backups, permissions)
    if plan.hooks:
        notes += checking.hooks_switched_off(found)
        notes += checking.overridden(found, plan.name, plan.store)
    trust = spec.trust if plan.hooks else ""
    notes.append(f"Restart {spec.title}{spec.restart}. {trust}".strip())
    offer = known.find(client) if plan.store and import_known is None else None
    return SetupReport(changes, notes, plan.store, offer, project)


def uninstall(client: str) -> SetupReport:
    """Take the server and the hooks out of a client's configuration. The memories stay.

    :param client: As in `install`.
    """
    spec = catalog.named(client)
    found = Installation(spec)
    backups = _backups(found, None)
    for server in found.servers:
        if not server.is_node and (server is found.server or server.name in NAMES):
            found.servers_file.delete([spec.servers_key, server.name])
    _put_hooks(found, {}, [])
    _, permissions = _allow(found, [])
    documents = {found.hooks_file: spec.hooks_defaults, found.servers_file: spec.defaults}
    for file, defaults in documents.items():
        if file and file.changed:
            file.remove_added(defaults, backups)
            file.restore_layout(backups)
    changes = _save(found, backups, permissions)

    notes = []
    store = None if any(server.url for server in found.servers) else found.store()
    if store and store.exists() and spec.history:
        try:
            with MemoryStore(store, project="*") as opened:
                notes += _set_consent(opened, spec, False, None)
                opened.unfollow(spec.history.folder())
        except MemoryFtsError as error:  # A damaged store must not prevent the uninstall.
            notes.append(f"The store may go on following {spec.title}'s files: {error}")
    if changes:
        where = f" in {store}" if store else ""
        notes.append(f"Restart {spec.title}. The memories are kept{where}.")
    return SetupReport(changes, notes)


def _put_server(found: Installation, plan: Plan) -> None:
    """Write the server's entry, and keep what the user has added to an earlier one."""
    client, file = found.client, found.servers_file
    path = [client.servers_key, plan.name]
    if old := file.table(*path):
        # Each value is put separately, so that comments inside the entry survive.
        for key, value in plan.entry.items():
            had = old.get(key)
            if isinstance(value, dict) and isinstance(had, dict):
                for name, inner in value.items():
                    file.put([*path, key, name], inner)
            elif isinstance(value, list) and isinstance(had, list) and key not in _COMMAND_KEYS:
                file.put([*path, key], [*had, *(item for item in value if item not in had)])
            else:
                file.put([*path, key], value)
        for key in filter(None, (*_CONNECTION, client.fatal_key)):
            if key in old and key not in plan.entry:
                file.delete([*path, key])
    else:
        file.put(path, plan.entry)
    file.add_missing(client.defaults)
    for keys in plan.obsolete:
        file.delete(keys)


def _put_hooks(found: Installation, entries: dict[str, Entry], command: list[str]) -> None:
    """Replace the memory-fts hooks in a client's configuration, and leave the user's own."""
    if found.script:
        found.script.content = config_entries.script(found.client, command) if command else None
    if not (file := found.hooks_file):
        return
    outdated = dict.fromkeys(hook.path for hook in found.hooks)
    for event, entry in entries.items():
        # The new entry takes the place of our first one, or else goes to the end.
        places = [("hooks", event, place) for place in range(len(file.items("hooks", event)) + 1)]
        path = next((place for place in places if place in outdated), places[-1])
        file.put(path, entry)
        outdated.pop(path, None)
    for keys in reversed(outdated):
        file.delete(keys)
    if entries:
        file.add_missing(found.client.hooks_defaults)


def _allow(found: Installation, rules: list[str]) -> tuple[list[str], Document | None]:
    """Replace our permission rules with these, except any that the user set to "deny" or "ask".

    Our rules look like the user's own, so a separate file lists the ones that `setup` added. Return
    the rules that are now allowed, and that file, not yet saved.
    """
    if not (found.client.permission_rule and (file := found.hooks_file)):
        return [], None
    added_file = Document(file.path.with_name("memory-fts-allowed.json"))
    refused = file.items("permissions", "deny") + file.items("permissions", "ask")
    rules = [r for r in rules if r not in refused and r.rpartition("__")[0] not in refused]
    added = []
    for rule in added_file.values.get("added", []):
        if rule in rules:
            added.append(rule)
        elif rule in (allowed := file.items("permissions", "allow")):
            file.delete(["permissions", "allow", allowed.index(rule)])
    for rule in rules:
        if rule not in (allowed := file.items("permissions", "allow")):
            file.put(["permissions", "allow", len(allowed)], rule)
            added.append(rule)
    text = json.dumps({"added": list(dict.fromkeys(added))}, indent=2) + "\n"
    added_file.content = text.encode() if added else None
    return rules, added_file


def _backups(found: Installation, store: Path | None) -> Backups:
    return Backups(store or found.store() or settings.database_path(None), found.client.name)


def _save(found: Installation, backups: Backups, permissions: Document | None) -> list[Change]:
    """Write the files that were edited, each after a backup, and list them."""
    changes = []
    for file in dict.fromkeys([found.servers_file, found.hooks_file, found.script]):
        if file and file.changed:
            # A file that is deleted held only our text, unless it is a script that the user edited.
            needs_backup = file.content is not None or (
                file is found.script and found.is_script_edited()
            )
            changes.append(Change(file.path, file.save(backups if needs_backup else None)))
    if permissions and permissions.changed:
        permissions.save(None)
    return changes


def _set_consent(
    store: MemoryStore, client: Client, learn: bool | None, project: str | None
) -> list[str]:
    """Give, renew or withdraw consent to background learning, and return notes for the user."""
    had_consent = client.name in store.learning_clients()
    if learn or (had_consent and learn is None):
        store.allow_learning(client.name, project=project)
        return [
            f"At most once a day, digests of {client.title}'s finished sessions and the present "
            "memories go to its model, on your own login; --no-learn stops that.",
            *checking.cannot_learn(client),
        ]
    if had_consent:
        store.disallow_learning(client.name)
        return [f"{client.title}'s sessions are no longer learned from in the background."]
    return []


def enable_embeddings(store: MemoryStore, progress: Progress | None) -> str:
    """Turn on recall by meaning, and return a message that says it is on or why it is not."""
    try:
        model_loader.require_extra()
    except ModelError as error:
        return f"Recall goes by words. {error}"
    try:
        report = store.embed(progress=progress)
        said = f"Recall by meaning is on, with {report['model']}."
        return " ".join([said, *report.get("notes", ())])
    except (MemoryFtsError, OSError) as error:
        return f"{error} Recall goes by words until `memory-fts embed` succeeds."

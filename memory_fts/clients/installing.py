"""Puts the server and the hooks into a client's configuration, and takes them out again."""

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
from . import checking, known, permissions, setup_plan
from .config_entries import PASSED_ON, PROJECT, variables
from .config_file import Copies, Document
from .installed import NAMES, Installation, our_hooks
from .jsonc import Key
from .permissions import Permissions
from .plugin import Plugin

# These keys say how to reach the server. The user's other keys, such as a timeout, are kept.
_CONNECTION = (
    "type",
    "command",
    "args",
    "env",
    "environment",
    "url",
    "httpUrl",
    "headers",
    "bearer_token_env_var",
    "http_headers",
    "env_http_headers",
    PASSED_ON,
)
# These lists are replaced, while other lists only gain our items.
_CONNECTION_LISTS = ("command", "args")


class Change(NamedTuple):
    path: Path
    copy: Path | None  # the backup of the file before the change


class SetupReport(NamedTuple):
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
    installation = Installation(record := catalog.named(client))
    made = setup_plan.plan(
        installation,
        database=str(database) if database else None,
        project=project,
        capture=capture,
        hooks=hooks,
        url=url,
    )
    if import_known and not made.store:
        raise InvalidInputError("Importing needs one store on this machine; name it with --db.")
    project = (installation.variables() | variables(None, project)).get(PROJECT)
    if learn:
        background.require_model(client)
        if not (made.store and made.hooks):
            raise InvalidInputError(
                "Learning in the background needs the hooks, and one store on this machine."
            )
    servers, hooks_file = installation.servers_file, installation.hooks_file
    _put_server(servers, [record.servers_key, made.name], made.entry, record.fatal_key)
    for key, value in made.settings.items():
        servers.put([key], value)
    for path in made.replaced:
        if path[0] == record.folders_key:
            servers.unfold()
        servers.delete(path)
    if installation.plugin:
        installation.plugin.put(made.script_command())
    if hooks_file:
        _put_hooks(hooks_file, made.hooks)
        if made.hooks and record.hooks_version and "version" not in hooks_file.values:
            hooks_file.put(["version"], record.hooks_version)

    granted, allowed = _allow(installation, made.name)

    copies = _copies(installation, made.store)
    notes = made.notes + allowed
    if made.store:
        # The store is opened first, so that a bad one stops the setup and not each later session.
        with MemoryStore(made.store, project="*") as store:
            changes = _save(installation, copies, granted)
            notes += _set_consent(store, record, learn, project)
            if import_known:
                notes += known.bring_in(store, client, progress)
            elif import_known is False and record.keeps:
                store.unfollow(record.keeps.folder())
            # Embedding follows the import, since the memories' language decides the model.
            notes += [turn_on_meaning(store, progress)] if embed else []
    else:
        changes = _save(installation, copies, granted)
    if made.hooks:
        notes += checking.hooks_switched_off(installation)
        notes += checking.overridden(Installation(record), made.name)
    trust = record.trust if made.hooks else ""
    notes.append(f"Restart {record.title}{record.restart}. {trust}".strip())
    offer = known.find(client) if made.store and import_known is None else None
    return SetupReport(changes, notes, made.store, offer, project)


def _set_consent(
    store: MemoryStore, client: Client, learn: bool | None, project: str | None
) -> list[str]:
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


def uninstall(client: str) -> SetupReport:
    """Take the server and the hooks out of a client's configuration. The memories stay.

    :param client: As in `install`.
    """
    installation = Installation(record := catalog.named(client))
    copies = _copies(installation, None)
    notes = []
    for place, server in enumerate(installation.servers):
        if not server.is_node and (place == 0 or server.name in NAMES):
            installation.servers_file.delete([record.servers_key, server.name])
    servers = installation.servers_file
    for key, value in record.defaults.items():
        is_ours = servers.changed and servers.values.get(key) == value
        if is_ours and (list(servers.values) == [key] or servers.once_lacked(key, copies)):
            servers.delete([key])
    if installation.plugin:
        installation.plugin.put([])
    if file := installation.hooks_file:
        _put_hooks(file, {})
        # The user's own hooks need `version` too, so it is removed only if nothing else is left or
        # `setup` added it.
        is_ours = record.hooks_version and file.changed and "version" in file.values
        if is_ours and (list(file.values) == ["version"] or file.once_lacked("version", copies)):
            file.delete(["version"])
    store = None if any(server.url for server in installation.servers) else installation.store()
    changes = _save(installation, copies, _allow(installation, None)[0], undoing=True)
    if store and store.exists() and record.keeps:
        try:
            with MemoryStore(store, project="*") as opened:
                notes += _set_consent(opened, record, False, None)
                opened.unfollow(record.keeps.folder())
        except MemoryFtsError as error:  # A damaged store must not prevent the uninstall.
            notes.append(f"The store may go on following {record.title}'s files: {error}")
    if changes:
        where = f" in {store}" if store else ""
        notes.append(f"Restart {record.title}. The memories are kept{where}.")
    return SetupReport(changes, notes)


def _files(installation: Installation) -> list[Document | Plugin]:
    files = (installation.servers_file, installation.hooks_file, installation.plugin)
    return [file for file in dict.fromkeys(files) if file]


def _copies(installation: Installation, store: Path | None) -> Copies:
    return Copies(
        store or installation.store() or settings.database_path(None), installation.client.name
    )


def _allow(installation: Installation, server: str | None) -> tuple[Permissions | None, list[str]]:
    """Allow a server's harmless tools, or remove those permissions if `server` is None."""
    if not (installation.client.permission_rule and installation.hooks_file):
        return None, []
    granted = Permissions(installation.hooks_file)
    rules = granted.allow(permissions.rules(installation.client, server) if server else [])
    names = ", ".join(rule.rpartition("__")[2] for rule in rules)
    said = f"The tools are there from the first turn. Allowed, as they destroy nothing: {names}."
    return granted, [said] if rules else []


def _save(
    installation: Installation,
    copies: Copies,
    granted: Permissions | None,
    *,
    undoing: bool = False,
) -> list[Change]:
    changed = [file for file in _files(installation) if file.changed]
    changes = [Change(file.path, file.save(copies, undoing=undoing)) for file in changed]
    if granted:
        granted.save()
    return changes


def _put_server(file: Document, path: list[str], entry: Entry, fatal_key: str | None) -> None:
    if not (old := file.table(*path)):
        return file.put(path, entry)
    for key, value in entry.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            for name, inner in value.items():
                file.put([*path, key, name], inner)
        elif (
            key not in _CONNECTION_LISTS
            and isinstance(value, list)
            and isinstance(old.get(key), list)
        ):
            file.put([*path, key], [*old[key], *(item for item in value if item not in old[key])])
        else:
            file.put([*path, key], value)
    for key in filter(None, (*_CONNECTION, fatal_key)):
        if key in old and key not in entry:
            file.delete([*path, key])


def _put_hooks(file: Document, wanted: dict[str, Entry]) -> None:
    """Replace our hooks in the file with these, and leave the user's own."""
    for event in dict.fromkeys([*wanted, *file.table("hooks")]):
        if event in wanted and not isinstance(file.table("hooks").get(event, []), list):
            raise file.refusal(f"its hooks.{event} is not a list")
        found = our_hooks(file, event)
        if event in wanted:
            end: list[Key] = ["hooks", event, len(file.table("hooks").get(event, []))]
            own = next((path for path in found if len(path) == len(end)), end)
            file.put(own, wanted[event])
            found = [path for path in found if path != own]
        for path in reversed(found):
            file.delete(path)


def turn_on_meaning(store: MemoryStore, progress: Progress | None) -> str:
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

"""Puts the server and the hooks into a client's configuration, and takes them out again."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .. import settings
from ..embedding import loading
from ..embedding.files import ModelError
from ..memories.projects import AUTO
from ..model.errors import InvalidInputError, MemoryFtsError
from ..model.results import Progress, StrPath
from ..store import MemoryStore
from . import configuration
from .configuration import SERVER_NAME, TOKEN_VARIABLE, Entry
from .documents import Document
from .jsonc import Key

_OTHER_NAME = "memory-fts"  # where another server is already called "memory"
_PROGRAM = re.compile(r"(?:^|[/\\\s'\"])memory[-_]fts(?:\.exe)?(?:$|['\"\s])")
# The program alone, not a script of the user's that calls it among other things.
_HOOK = re.compile(
    r"(?:& )?(?:[^\s;&|]+ -m |[^\s;&|]*[/\\])?memory[-_]fts(?:\.exe)? "
    r"(?:hook|brief)(?: [^;&|<>`]*)?"
)
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
# All that says how to reach the server. The user's other keys, such as a timeout, are kept.
_CONNECTION = (
    "type",
    "command",
    "args",
    "env",
    "url",
    "httpUrl",
    "headers",
    "bearer_token_env_var",
)

_RESTART = {
    "claude-desktop": "Restart Claude Desktop.",
    "claude-code": "Restart Claude Code.",
    "cursor": "Restart Cursor, and check in its MCP settings that the server is switched on.",
    "vscode": "Restart VS Code, and trust the server when it asks.",
    "codex": "Restart Codex.",
    "gemini": "Restart Gemini CLI, and trust each folder in which it should use memory.",
}
_TRUST_HOOKS = {
    "claude-code": "It runs hooks only in folders that you have trusted.",
    "codex": "It skips new or changed hooks until you trust them, when it asks or with /hooks.",
}


class Change(NamedTuple):
    path: Path
    copy: Path | None  # of the file as it was


class SetupReport(NamedTuple):
    changes: list[Change]
    notes: list[str]  # what the user should know, or has still to do


def install(
    client: str,
    *,
    database: StrPath | None = None,
    project: str | None = None,
    capture: bool = False,
    hooks: bool = True,
    embed: bool = True,
    url: str | None = None,
    progress: Progress | None = None,
) -> SetupReport:
    """Configure a client. Every file is checked before any is written.

    :param client: claude-code, claude-desktop, codex, cursor, gemini or vscode.
    :param database: The store. Default: MEMORY_DB_PATH, or the one that the client has already.
    :param project: Default: MEMORY_PROJECT, or the one that the client has already, or `auto`.
    :param capture: Let the hooks leave a handoff, and ask the agent to store what it learned.
    :param hooks: False sets up the server alone.
    :param embed: Turn on recall by meaning, if the `semantic` extra is installed.
    :param url: A server that runs elsewhere. It gets no hooks, since they read the file.
    :param progress: As in `MemoryStore.embed`.
    """
    servers, hooks_file = _open(client)
    key = configuration.servers_key(client)
    present = servers.table(key)
    free = (name for name in (SERVER_NAME, _OTHER_NAME) if name not in present)
    if not (name := next(_our_servers(servers, key), None) or next(free, None)):
        raise servers.refusal(f"other servers are named {SERVER_NAME} and {_OTHER_NAME}")

    # Claude Desktop has no working folder for `auto` to look at.
    variables = {} if client == "claude-desktop" else {"MEMORY_PROJECT": AUTO}
    variables |= {"MEMORY_REPLY": "compact"} | servers.table(key, name, "env")
    variables |= configuration.variables(str(database) if database else None, project)
    entry = (
        configuration.remote_server(client, url) if url else configuration.server(client, variables)
    )
    # The client expands ${HOME} in the server's variables, but not inside a hook's quotes.
    meant = {name: os.path.expandvars(str(value)) for name, value in variables.items()}
    hooked = hooks and not url and hooks_file is not None
    if capture and not (hooked and client != "vscode"):
        raise InvalidInputError(
            "Capture needs hooks at the end of a reply, and there will be none."
        )
    _put_server(servers, [key, name], entry)
    if hooks_file:
        _put_hooks(hooks_file, configuration.hook_entries(client, meant, capture) if hooked else {})
        if hooked and client == "cursor" and "version" not in hooks_file.values:
            hooks_file.put(["version"], 1)

    notes = []
    if name != SERVER_NAME and SERVER_NAME in present:
        notes.append(f"Another server is named {SERVER_NAME}, so this one is named {name}.")
    if url:
        changes = _save(servers, hooks_file)
        notes.append(f"Set {TOKEN_VARIABLE} to your token where the client starts.")
    else:
        # Opened first: a store that cannot be used should stop this, not each later session.
        path = settings.database_path(meant.get("MEMORY_DB_PATH"))
        with MemoryStore(path, project="*") as store:
            changes = _save(servers, hooks_file)
            notes += [_embed(store, progress)] if embed else []
    trust = _TRUST_HOOKS.get(client, "") if hooked else ""
    return SetupReport(changes, [*notes, f"{_RESTART[client]} {trust}".strip()])


def uninstall(client: str) -> SetupReport:
    """Take the server and the hooks out of a client's configuration. The memories stay.

    :param client: As in `install`.
    """
    servers, hooks_file = _open(client)
    key = configuration.servers_key(client)
    for name in list(_our_servers(servers, key)):
        servers.delete([key, name])
    if hooks_file:
        _put_hooks(hooks_file, {})
        # Cursor needs a version for any hook, so it goes only if none is left or it was not there.
        unneeded = list(hooks_file.values) == ["version"] or hooks_file.once_lacked("version")
        if (
            client == "cursor"
            and hooks_file.changed
            and unneeded
            and "version" in hooks_file.values
        ):
            hooks_file.delete(["version"])
    changes = _save(servers, hooks_file, undoing=True)
    return SetupReport(changes, ["Restart the client. The memories are kept."] if changes else [])


def _open(client: str) -> tuple[Document, Document | None]:
    if client not in configuration.NAMES:
        raise InvalidInputError(f"The client must be one of {', '.join(configuration.NAMES)}.")
    paths = configuration.files(client)
    servers = Document(paths.servers)
    if paths.hooks == paths.servers:
        return servers, servers
    return servers, Document(paths.hooks) if paths.hooks else None


def _save(servers: Document, hooks: Document | None, *, undoing: bool = False) -> list[Change]:
    changed = [file for file in dict.fromkeys([servers, hooks]) if file and file.changed]
    return [Change(file.path, file.save(undoing=undoing)) for file in changed]


def _command_line(entry: Entry) -> str:
    arguments = entry.get("args")
    words = [entry.get("command"), *(arguments if isinstance(arguments, list) else [])]
    return " ".join(word for word in words if isinstance(word, str))


def _our_servers(file: Document, key: str) -> Iterator[str]:
    for name in (SERVER_NAME, _OTHER_NAME):
        entry = file.table(key, name)
        is_remote = TOKEN_VARIABLE in str([entry.get("headers"), entry.get("bearer_token_env_var")])
        # One that reaches memory-fts through ssh or docker is the user's own work.
        is_local = _PROGRAM.search(str(entry.get("command"))) or "-m memory_fts" in _command_line(
            entry
        )
        if is_local or is_remote:
            yield name


def _put_server(file: Document, path: list[str], entry: Entry) -> None:
    if not (old := file.table(*path)):
        return file.put(path, entry)
    for key, value in entry.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            for name, inner in value.items():
                file.put([*path, key, name], inner)
        else:
            file.put([*path, key], value)
    for key in _CONNECTION:
        if key in old and key not in entry:
            file.delete([*path, key])


def _is_our_hook(handler: object) -> bool:
    if not isinstance(handler, dict):
        return False
    line = _command_line(handler)
    if "args" in handler:
        return bool(re.search(r"memory[-_]fts(?:\.exe)? (?:hook|brief)\b", line))
    # Inside quotes, spaces and the shell's signs are only parts of a path.
    unquoted = _QUOTED.sub(lambda found: re.sub(r"[\s;&|<>`]", "_", found[0][1:-1]), line)
    return bool(_HOOK.fullmatch(unquoted))


def _our_hooks(file: Document, event: str) -> list[list[Key]]:
    """The path of each, or of its group where that holds nothing else."""
    listed = file.table("hooks").get(event)
    found: list[list[Key]] = []
    for place, item in enumerate(listed if isinstance(listed, list) else []):
        group = item.get("hooks") if isinstance(item, dict) else None
        handlers = group if isinstance(group, list) and group else [item]
        ours = [number for number, handler in enumerate(handlers) if _is_our_hook(handler)]
        if len(ours) == len(handlers):
            found.append(["hooks", event, place])
        else:
            found += [["hooks", event, place, "hooks", number] for number in ours]
    return found


def _put_hooks(file: Document, wanted: dict[str, Entry]) -> None:
    """Leave exactly these as our hooks."""
    for event in dict.fromkeys([*wanted, *file.table("hooks")]):
        if event in wanted and not isinstance(file.table("hooks").get(event, []), list):
            raise file.refusal(f"its hooks.{event} is not a list")
        found = _our_hooks(file, event)
        if event in wanted:
            end: list[Key] = ["hooks", event, len(file.table("hooks").get(event, []))]
            own = next((path for path in found if len(path) == len(end)), end)
            file.put(own, wanted[event])
            found = [path for path in found if path != own]
        for path in reversed(found):
            file.delete(path)


def _embed(store: MemoryStore, progress: Progress | None) -> str:
    try:
        loading.require_extra()
    except ModelError:
        return "Recall goes by words. The `semantic` extra and `memory-fts embed` add meaning."
    try:
        return f"Recall by meaning is on, with {store.embed(progress=progress)['model']}."
    except (MemoryFtsError, OSError) as error:
        return f"{error} Recall goes by words until `memory-fts embed` succeeds."

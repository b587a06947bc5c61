"""Finds the memory-fts servers and hooks in a client's configuration, and the store they use."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from .. import settings
from ..catalog import TOKEN_VARIABLE, Client
from ..core.errors import MemoryFtsError
from ..projects import repositories
from . import mcp_hooks
from .config_entries import FLAGS, SERVER_NAME, STORE, WORKSPACE
from .config_file import Document
from .jsonc import Key
from .plugin import Plugin

NAMES = (SERVER_NAME, "memory-fts")  # The second name is used if another server has the first.
TOKEN = re.compile(r"mfts_[\w-]+")

# This path is fixed, because a client does not get the variables of the user's shell.
_DEFAULT_STORE = "~/.agent-memory/memory.db"
_PROGRAM = re.compile(r"(?:^|[/\\])memory[-_]fts(?:\.exe|\[.*\])?(?:[@=]=?[\w.]+)?$")
_NODE_PROGRAM = re.compile(
    r"@kiraautonoma[/\\]agent-memory-mcp(?:$|[@/\\])"
    r"|[/\\]agent-memory-mcp[/\\](?:dist|build|src)[/\\]index\.[jt]s$"
)
# These programs start a local server. An entry that uses another, such as ssh or docker, was
# written by the user and is left alone.
_LAUNCHER = re.compile(
    r"uvx?|pipx|py(?:thon[\d.]*t?)?|poetry|pdm|pipenv|hatch|pixi|conda|(?:micro)?mamba"
    r"|npx|p?npm|yarn|node|bunx?|tsx|cmd|env"
)
# This matches a plain call of memory-fts, but not a user's shell line that also does other things.
_HOOK = re.compile(
    r"(?:& )?(?:[^\s;&|]+ (?:-E -P (?:-m )?|-m ))?(?:[^\s;&|]*[/\\])?"
    r"memory[-_]fts(?:\.exe)? (?:hook|brief)(?: [^;&|<>`]*)?"
)
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")


class Server(NamedTuple):
    name: str
    entry: dict[str, Any]
    variables: dict[str, str]  # the MEMORY_ variables, including a store given by --db
    directory: str | None = None
    url: str | None = None
    is_node: bool = False


class Installation:
    """A client's configuration files, and the memory-fts entries found in them."""

    def __init__(self, client: Client) -> None:
        self.client = client
        paths = client.files()
        self.servers_file = Document(paths.servers)
        self.hooks_file: Document | None = self.servers_file
        self.plugin: Plugin | None = None
        if client.script and paths.hooks:
            self.hooks_file, self.plugin = None, Plugin(paths.hooks, client.script)
        elif paths.hooks != paths.servers:
            self.hooks_file = Document(paths.hooks) if paths.hooks else None
        # `setup` manages the first server in this list.
        self.servers = _servers(client, self.servers_file.table(client.servers_key))
        by_folder = self.servers_file.member(client.folders_key)
        self._folders: dict[str, dict[str, Any]] = {
            folder: values
            for folder, values in (by_folder.items() if isinstance(by_folder, dict) else ())
            if isinstance(values, dict)
        }
        self.for_one_folder = [
            (folder, server)
            for folder, values in self._folders.items()
            for server in _servers(client, values.get(client.servers_key))
        ]
        handlers = list(_handlers(self.hooks_file)) if self.hooks_file else []
        if self.plugin and self.plugin.command:
            handlers = [{"command": self.plugin.command[0], "args": self.plugin.command[1:]}]
        self.has_hooks = bool(handlers)
        # `hooks` has the words of each command hook, and `asked` the servers that MCP hooks call.
        self.hooks = [_hook_words(h) for h in handlers if not mcp_hooks.is_handler(h)]
        self.asked = sorted({str(h.get("server")) for h in handlers if mcp_hooks.is_handler(h)})

    def variables(self) -> dict[str, str]:
        """Return the environment variables that are configured for our server, or else our hooks.

        With neither, return just the store's variable from the servers that are set up for single
        folders, provided that they all use the same store.
        """
        if self.servers:
            return self.servers[0].variables
        if self.hooks:
            return hook_variables(self.hooks[0])
        local = [server.variables for _, server in self.for_one_folder if not server.url]
        is_one = len(stores := set(map(store_of, local))) == 1 and None not in stores
        return {STORE: local[0][STORE]} if is_one and STORE in local[0] else {}

    def store(self) -> Path | None:
        return store_of(self.variables())

    def names_of_others(self) -> set[str]:
        """Return the names that unrelated servers have taken, globally or for one folder."""
        key = self.client.servers_key
        tables = [self.servers_file.table(key), *(one.get(key) for one in self._folders.values())]
        return {
            name
            for table in tables
            if isinstance(table, dict)
            for name in table.keys() - {server.name for server in _servers(self.client, table)}
        }

    def settings_here(self) -> dict[str, Any]:
        """Return the client's settings for the working folder."""
        folder = repositories.worktree(Path.cwd()) or Path.cwd()
        return self._folders.get(str(Path.cwd())) or self._folders.get(str(folder), {})

    def overriding(self, name: str) -> tuple[Path, Server | None] | None:
        """Find an entry that replaces the named server in the working folder.

        Return its file, and its `Server` if it is a memory server.
        """
        key, own = self.client.servers_key, Path(mcp_hooks.route(self.client.name).project_file)
        tables = {self.servers_file.path: self.settings_here().get(key)}
        with suppress(MemoryFtsError, OSError):  # The client cannot read a broken file either.
            if own.resolve() != self.servers_file.path.resolve():
                tables[own.absolute()] = Document(own).table(key)
        for path, table in tables.items():
            entry = table.get(name) if isinstance(table, dict) else None
            if isinstance(entry, dict) and (words_of(entry) or entry.get("url")):
                return path, _server(self.client, name, entry)
        return None

    def captures(self) -> bool:
        return any("--capture" in words for words in self.hooks)


def expanded(value: str) -> str:
    """Expand the variables in a value as the client would, as far as they are known here."""
    value = value.replace("${userHome}", str(Path.home())).replace("${env:", "${")
    value = re.sub(r"\$\{(\w+):-([^}]*)\}", lambda m: os.environ.get(m[1]) or m[2], value)
    return re.sub(r"\$\{?\w+\}?", lambda m: os.path.expandvars(m[0]), value)


def store_of(variables: dict[str, str]) -> Path | None:
    """Return the store's path, or None if it depends on the folder in which the client starts."""
    given = expanded(variables.get(STORE, "")).strip() or _DEFAULT_STORE
    is_fixed = "${" not in given and (given.startswith("~") or Path(given).is_absolute())
    return settings.database_path(given) if is_fixed else None


def words_of(entry: dict[str, Any]) -> list[str]:
    """Return an entry's command and arguments as one list."""
    command, arguments = entry.get("command"), entry.get("args")
    words = command if isinstance(command, list) else [command]
    words = [*words, *(arguments if isinstance(arguments, list) else [])]
    return [word for word in words if isinstance(word, str)]


def _option(words: list[str], flag: str) -> str | None:
    """Return an option's last value, given as `--flag VALUE` or as `--flag=VALUE`."""
    split = [p for w in words for p in (w.split("=", 1) if w.startswith(f"{flag}=") else [w])]
    return next((value for name, value in reversed(list(pairwise(split))) if name == flag), None)


def _servers(client: Client, table: object) -> list[Server]:
    entries = table.items() if isinstance(table, dict) else ()
    found = (_server(client, name, entry) for name, entry in entries if isinstance(entry, dict))
    return sorted(filter(None, found), key=lambda s: (s.is_node, s.name not in NAMES))


def _server(client: Client, name: str, entry: dict[str, Any]) -> Server | None:
    """Parse an entry if it runs memory-fts or the Node server, or else return None."""
    token = str([entry.get("headers"), entry.get("bearer_token_env_var")])
    if (url := entry.get("url") or entry.get("httpUrl")) and name in NAMES:
        is_ours = TOKEN_VARIABLE in token or bool(TOKEN.search(token))
        return Server(name, entry, {}, url=str(url)) if is_ours else None
    if not (words := words_of(entry)):
        return None
    program = re.sub(r".*[/\\]|\.(?:exe|cmd)$", "", words[0].lower())
    candidates = words if _LAUNCHER.fullmatch(program) else words[:1]
    is_ours = any(map(_PROGRAM.search, candidates))
    is_node = program == "agent-memory-mcp" or any(map(_NODE_PROGRAM.search, candidates))
    if not (is_ours or is_node):
        return None

    given = entry.get(client.variables_key)
    pairs = given.items() if isinstance(given, dict) else ()
    variables = {key: str(value) for key, value in pairs if key.startswith("MEMORY_")}
    variables |= dict(word.split("=", 1) for word in words if re.match(r"MEMORY_\w+=", word))
    if database := _option(words, "--db"):
        variables[STORE] = database
    directory = _option(words, "--directory")
    folder = directory or entry.get("cwd") or ("~" if client.starts_in_home else None)
    if folder and not store_of(variables) and not variables[STORE].startswith("$"):
        variables[STORE] = str(Path(str(folder), variables[STORE]))
    # A launcher's --directory says where the program is, while ours says where the project is.
    is_own_option = bool(_PROGRAM.search(words[0])) or words[1:2] in (["-m"], ["-E"])
    keeps = is_own_option and directory != WORKSPACE
    return Server(name, entry, variables, directory if keeps else None, is_node=not is_ours)


def _is_our_hook(handler: object) -> bool:
    if not isinstance(handler, dict):
        return False
    if mcp_hooks.is_handler(handler):
        return True
    line = " ".join(words_of(handler))
    if "args" in handler:
        return bool(re.search(r"memory[-_]fts(?:\.exe)? (?:hook|brief)\b", line))
    # Inside quotes, spaces and the shell's signs are only parts of a path.
    unquoted = _QUOTED.sub(lambda found: re.sub(r"[\s;&|<>`]", "_", found[0][1:-1]), line)
    return bool(_HOOK.fullmatch(unquoted))


def _groups(file: Document, event: str) -> Iterator[list[Any]]:
    listed = file.table("hooks").get(event)
    for item in listed if isinstance(listed, list) else []:
        group = item.get("hooks") if isinstance(item, dict) else None
        yield group if isinstance(group, list) and group else [item]


def our_hooks(file: Document, event: str) -> list[list[Key]]:
    """Return the key path of each of our hooks, or of its group if that holds only ours."""
    found: list[list[Key]] = []
    for place, handlers in enumerate(_groups(file, event)):
        ours = [number for number, handler in enumerate(handlers) if _is_our_hook(handler)]
        if len(ours) == len(handlers):
            found.append(["hooks", event, place])
        else:
            found += [["hooks", event, place, "hooks", number] for number in ours]
    return found


def _handlers(file: Document) -> Iterator[dict[str, Any]]:
    groups = (group for event in file.table("hooks") for group in _groups(file, event))
    return (handler for group in groups for handler in group if _is_our_hook(handler))


def _hook_words(handler: dict[str, Any]) -> list[str]:
    words = words_of(handler)
    if "args" in handler:
        return words
    if words[0].startswith("& "):  # PowerShell
        found = re.findall(r"'((?:[^']|'')*)'|(\S+)", words[0][2:])
        return [quoted.replace("''", "'") or bare for quoted, bare in found]
    try:
        return shlex.split(words[0])
    except ValueError:  # a quote is left open
        return words[0].split()


def hook_variables(words: list[str]) -> dict[str, str]:
    return {name: value for name, flag in FLAGS.items() if (value := _option(words, flag))}

"""Finds the memory-fts servers and hooks in a client's configuration, and the store they use."""

import json
import os
import re
import shlex
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from .. import settings
from ..catalog import HOOK_TOOL, TOKEN_VARIABLE, Client
from . import config_entries
from .config_entries import FLAGS, STORE, WORKSPACE
from .config_file import Document, File
from .jsonc import Key

NAMES = ("memory", "memory-fts")  # The second name is used if another server has the first.
TOKEN = re.compile(r"mfts_[\w-]+")

# MEMORY_DB_PATH is not consulted here, because a client does not get the shell's variables.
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
_SCRIPT_COMMAND = re.compile(rb'^const COMMAND = (\[".*"\]);\r?$', re.M)


class Server(NamedTuple):
    """A memory server's entry in a client's configuration.

    It runs memory-fts or the Node.js server agent-memory-mcp, or connects to a remote memory-fts.
    """

    name: str
    entry: dict[str, Any]
    variables: dict[str, str]  # the MEMORY_ variables, including a store given by --db
    directory: str | None = None  # the value of our option --directory
    url: str | None = None
    is_node: bool = False


class Hook(NamedTuple):
    """A memory-fts hook that was found in a client's configuration."""

    event: str
    path: tuple[Key, ...]  # the keys of the handler, or of its group if that holds only ours
    handler: dict[str, Any]


class Installation:
    """A client's configuration files, and the memory-fts entries that they had when read."""

    def __init__(self, client: Client) -> None:
        self.client = client
        paths = client.files()
        self.servers_file = Document(paths.servers)
        self.hooks_file: Document | None = None
        self.script: File | None = None
        if paths.hooks == paths.servers:
            self.hooks_file = self.servers_file
        elif paths.hooks and client.script:
            self.script = File(paths.hooks)
        elif paths.hooks:
            self.hooks_file = Document(paths.hooks)

        # These tables list MCP servers. The one for all folders has the key "".
        self.tables = {"": self.servers_file.table(client.servers_key)}
        for folder, values in self.folders().items():
            self.tables.setdefault(folder, as_table(as_table(values).get(client.servers_key)))
        self.servers = self.servers_in("")
        self.server = self.servers[0] if self.servers else None  # the one that `setup` manages

        self.hooks = _our_hooks(self.hooks_file) if self.hooks_file else []
        # These are the commands that our hooks run, each as a list of words.
        handlers = (hook.handler for hook in self.hooks)
        self.hook_commands = [_hook_words(h) for h in handlers if not calls_server(h)]
        if self.script and self.script.original is not None:
            self.hook_commands = [_script_words(self.script)]
        self.has_hooks = bool(self.hooks or self.hook_commands)

    def folders(self) -> dict[str, Any]:
        """Return the settings that the client keeps for single folders, keyed by folder."""
        return as_table(self.servers_file.values.get(self.client.folders_key))

    def servers_in(self, folder: str) -> list[Server]:
        """List the memory servers that are configured for one folder, or for all folders if "".

        Entries for memory-fts come before those for the Node.js server agent-memory-mcp.
        """
        found = (parse_server(self.client, *item) for item in self.tables[folder].items())
        return sorted(filter(None, found), key=lambda s: (s.is_node, s.name not in NAMES))

    def variables(self) -> dict[str, str]:
        """Return the environment variables that are configured for our server, or else our hooks.

        With neither, return just the store's variable from the servers that are set up for single
        folders, provided that they all use the same store.
        """
        if self.server:
            return self.server.variables
        if self.hook_commands:
            return hook_variables(self.hook_commands[0])
        local = [
            s.variables for folder in self.tables for s in self.servers_in(folder) if not s.url
        ]
        stores = set(map(store_of, local))
        if len(stores) == 1 and None not in stores and STORE in local[0]:
            return {STORE: local[0][STORE]}
        return {}

    def store(self) -> Path | None:
        """Return the path of the client's store, or None if it varies with the working folder."""
        return store_of(self.variables())

    def captures(self) -> bool:
        """Tell whether any of our hooks was set up with --capture, to save handoffs after replies.

        A hook that is a command has the flag itself, and one that calls the server has an argument.
        """
        inputs = (hook.handler["input"] for hook in self.hooks if calls_server(hook.handler))
        in_calls = any(given.get("capture") is True for given in inputs)
        return in_calls or any("--capture" in words for words in self.hook_commands)

    def is_script_edited(self) -> bool:
        """Tell whether the installed hook plugin differs from the one that `setup` would write."""
        if not (self.script and self.hook_commands):
            return False
        return self.script.original != config_entries.script(self.client, self.hook_commands[0])


def as_table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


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
    command = _as_list(entry.get("command")) or [entry.get("command")]
    return [word for word in (*command, *_as_list(entry.get("args"))) if isinstance(word, str)]


def _option(words: list[str], flag: str) -> str | None:
    """Return an option's last value, given as `--flag VALUE` or as `--flag=VALUE`."""
    split = [p for w in words for p in (w.split("=", 1) if w.startswith(f"{flag}=") else [w])]
    return dict(pairwise(split)).get(flag)


def hook_variables(words: list[str]) -> dict[str, str]:
    """Convert a hook command's options to environment variables, as --db to MEMORY_DB_PATH."""
    return {name: value for name, flag in FLAGS.items() if (value := _option(words, flag))}


def parse_server(client: Client, name: str, given: object) -> Server | None:
    """Parse a client's MCP server entry, or return None if it is not for a memory server.

    Those are memory-fts, local or remote, and the Node.js server agent-memory-mcp.
    """
    entry = as_table(given)
    if (url := entry.get("url") or entry.get("httpUrl")) and name in NAMES:
        token = str([entry.get("headers"), entry.get("bearer_token_env_var")])
        is_ours = TOKEN_VARIABLE in token or bool(TOKEN.search(token))
        return Server(name, entry, {}, url=str(url)) if is_ours else None
    if not (words := words_of(entry)):
        return None
    program = re.sub(r".*[/\\]|\.(?:exe|cmd)$", "", words[0].lower())
    candidates = words if _LAUNCHER.fullmatch(program) else words[:1]
    is_ours = any(map(_PROGRAM.search, candidates))
    if not (is_ours or program == "agent-memory-mcp" or any(map(_NODE_PROGRAM.search, candidates))):
        return None

    pairs = as_table(entry.get(client.variables_key)).items()
    variables = {key: str(value) for key, value in pairs if key.startswith("MEMORY_")}
    variables |= dict(word.split("=", 1) for word in words if re.match(r"MEMORY_\w+=", word))
    if database := _option(words, "--db"):
        variables[STORE] = database
    directory = _option(words, "--directory")
    folder = directory or entry.get("cwd") or ("~" if client.starts_in_home else None)
    if folder and not store_of(variables) and not variables[STORE].startswith("$"):
        variables[STORE] = str(Path(str(folder), variables[STORE]))
    # A launcher's --directory says where the program is, while ours says where the project is.
    is_own_option = _PROGRAM.search(words[0]) or words[1:2] in (["-m"], ["-E"])
    if not is_own_option or directory == WORKSPACE:
        directory = None
    return Server(name, entry, variables, directory, is_node=not is_ours)


def _our_hooks(file: Document) -> list[Hook]:
    """List the memory-fts hooks in a configuration file, including those nested in a group."""
    found = []
    for event, items in file.table("hooks").items():
        for place, item in enumerate(_as_list(items)):
            group = _as_list(as_table(item).get("hooks")) or [item]
            ours = [n for n, handler in enumerate(group) if _is_our_hook(as_table(handler))]
            for number in ours:
                inner = () if len(ours) == len(group) else ("hooks", number)
                found.append(Hook(event, ("hooks", event, place, *inner), group[number]))
    return found


def calls_server(handler: dict[str, Any]) -> bool:
    """Tell whether a hook calls the tool `hook` of a memory-fts server."""
    is_call = handler.get("type") == "mcp_tool" and handler.get("tool") == HOOK_TOOL
    return is_call and as_table(handler.get("input")).keys() >= {"client", "event"}


def _is_our_hook(handler: dict[str, Any]) -> bool:
    if calls_server(handler):
        return True
    line = " ".join(words_of(handler))
    if "args" in handler:
        return bool(re.search(r"memory[-_]fts(?:\.exe)? (?:hook|brief)\b", line))
    # Inside quotes, spaces and shell operators are only parts of a path, so they are masked.
    unquoted = _QUOTED.sub(lambda found: re.sub(r"[\s;&|<>`]", "_", found[0][1:-1]), line)
    return bool(_HOOK.fullmatch(unquoted))


def _hook_words(handler: dict[str, Any]) -> list[str]:
    """Split a hook's command into words, as its shell would."""
    words = words_of(handler)
    if "args" in handler:
        return words
    if words[0].startswith("& "):  # This is a line for PowerShell.
        found = re.findall(r"'((?:[^']|'')*)'|(\S+)", words[0][2:])
        return [quoted.replace("''", "'") or bare for quoted, bare in found]
    try:
        return shlex.split(words[0])
    except ValueError:  # A quote is left open.
        return words[0].split()


def _script_words(script: File) -> list[str]:
    """Read the hook command from the plugin that `setup` wrote."""
    found = _SCRIPT_COMMAND.search(script.original or b"")
    try:
        return [str(word) for word in json.loads(found[1] if found else "")]
    except ValueError:
        raise script.refusal("it is not the script that `setup` writes; move it away") from None

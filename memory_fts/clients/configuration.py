"""The configuration that each MCP client needs, and the files that hold it."""

import json
import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from .. import settings
from ..memories.projects import AUTO
from ..model.errors import InvalidInputError
from . import events, hooks
from .events import Moment

Entry = dict[str, object]

SERVER_NAME = "memory"
TOKEN_VARIABLE = "MEMORY_TOKEN"
_FLAGS = {"MEMORY_DB_PATH": "--db", "MEMORY_PROJECT": "--project"}
_HOOK_SECONDS = 2 * hooks.SECONDS

_WHERE = {
    "claude-desktop": "Merge this into claude_desktop_config.json (Settings > Developer > Edit "
    "Config), then restart Claude Desktop.",
    "claude-code": "Run the command. For a brief at the start of each session, merge the hook into "
    "~/.claude/settings.json.",
    "cursor": "Merge this into ~/.cursor/mcp.json, or a project's .cursor/mcp.json.",
    "vscode": 'Merge this into .vscode/mcp.json, or the file that "MCP: Open User Configuration" '
    "opens.",
    "codex": "Add this to ~/.codex/config.toml.",
    "gemini": "Merge this into ~/.gemini/settings.json, or a project's .gemini/settings.json.",
}
NAMES = tuple(_WHERE)


class Configuration(NamedTuple):
    where: str
    text: str


class Files(NamedTuple):
    servers: Path
    hooks: Path | None


def files(client: str) -> Files:
    """The user's own files, where the client's variables may have moved them."""
    home = Path.home()

    def folder(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default).expanduser().absolute()

    applications = {
        "darwin": home / "Library/Application Support",
        "win32": folder("APPDATA", home / "AppData/Roaming"),
    }.get(sys.platform) or folder("XDG_CONFIG_HOME", home / ".config")
    codex = folder("CODEX_HOME", home / ".codex")
    gemini = folder("GEMINI_CLI_HOME", home) / ".gemini/settings.json"
    return {
        "claude-desktop": Files(applications / "Claude/claude_desktop_config.json", None),
        "claude-code": Files(
            folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",
            folder("CLAUDE_CONFIG_DIR", home / ".claude") / "settings.json",
        ),
        "cursor": Files(home / ".cursor/mcp.json", home / ".cursor/hooks.json"),
        "vscode": Files(
            applications / "Code/User/mcp.json", home / ".copilot/hooks/memory-fts.json"
        ),
        "codex": Files(codex / "config.toml", codex / "hooks.json"),
        "gemini": Files(gemini, gemini),
    }[client]


def servers_key(client: str) -> str:
    return {"codex": "mcp_servers", "vscode": "servers"}.get(client, "mcpServers")


def command() -> list[str]:
    """By its full path, since clients do not start servers with the PATH of a shell."""
    name = "memory-fts.exe" if os.name == "nt" else "memory-fts"
    for script in (Path(sys.argv[0]).absolute(), Path(sysconfig.get_path("scripts"), name)):
        if script.name == name and script.is_file():
            return [str(script)]
    return [sys.executable, "-m", "memory_fts"]


def variables(database: str | None, project: str | None) -> dict[str, str]:
    """Those that the user has chosen, by an option or in the environment."""
    chosen = {}
    if database or os.environ.get("MEMORY_DB_PATH"):
        chosen["MEMORY_DB_PATH"] = str(settings.database_path(database))
    if project := settings.project(project):
        chosen["MEMORY_PROJECT"] = project
    return chosen


def server(client: str, variables: dict[str, str]) -> Entry:
    program, *arguments = command()
    if client == "cursor" and variables.get("MEMORY_PROJECT") == AUTO:
        arguments += ["--directory", "${workspaceFolder}"]  # it starts servers in the home folder
    entry: Entry = {"type": "stdio"} if client in ("claude-code", "cursor", "vscode") else {}
    entry |= {"command": program, "args": arguments}
    if client == "codex":
        entry["required"] = True  # or it starts the first turn without waiting for our tools
    return entry | ({"env": variables} if variables else {})


def remote_server(client: str, url: str) -> Entry:
    """The token stays in the environment, from where each client has its own way to take it."""
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc
    except ValueError:
        sound = False
    if not sound or not url.isprintable() or " " in url:
        raise InvalidInputError("The URL must look like https://HOST/mcp, with no password in it.")
    if client == "claude-desktop":
        raise InvalidInputError("Claude Desktop's file takes no URL; it can run the server by SSH.")
    if client == "codex":
        return {"url": url, "bearer_token_env_var": TOKEN_VARIABLE, "required": True}
    token = f"env:{TOKEN_VARIABLE}" if client in ("cursor", "vscode") else TOKEN_VARIABLE
    headers = {"Authorization": f"Bearer ${{{token}}}"}
    if client == "gemini":
        return {"httpUrl": url, "headers": headers}
    return ({} if client == "cursor" else {"type": "http"}) | {"url": url, "headers": headers}


def _arguments(variables: dict[str, str]) -> list[str]:
    return [
        word
        for name, flag in _FLAGS.items()
        if name in variables
        for word in (flag, variables[name])
    ]


def hook_entries(client: str, variables: dict[str, str], capture: bool) -> dict[str, Entry]:
    """What to list under each event."""
    words = [
        *command(),
        "hook",
        client,
        *_arguments(variables),
        *(["--capture"] if capture else []),
    ]
    handler: Entry = {} if client == "cursor" else {"type": "command"}
    if os.name != "nt":
        handler["command"] = shlex.join(words)
    elif client == "claude-code":
        handler |= {"command": words[0], "args": words[1:]}  # no shell, so no quoting
    else:  # the others run it in PowerShell
        handler["command"] = "& " + " ".join("'" + word.replace("'", "''") + "'" for word in words)
    handler["timeout"] = _HOOK_SECONDS * (1000 if client == "gemini" else 1)

    def entry(moment: Moment) -> Entry:
        if client in ("cursor", "vscode"):
            return handler
        matcher = {"matcher": "manual"} if moment is Moment.COMPACTION else {}
        return {**matcher, "hooks": [handler]}

    return {
        name: entry(moment)
        for name, moment in events.EVENTS[client].items()
        if capture or moment not in events.CAPTURING
    }


def configuration(
    client: str, database: str | None, project: str | None, url: str | None = None
) -> Configuration:
    """The server's entry as text, for the user to put in place."""
    chosen = variables(database, project)
    entry = remote_server(client, url) if url else server(client, chosen)
    where = _WHERE[client]
    if client == "codex":
        table = f"{servers_key(client)}.{SERVER_NAME}"
        lines = [f"[{table}]", *_toml({k: v for k, v in entry.items() if k != "env"})]
        lines += ["", f"[{table}.env]", *_toml({**chosen})] if "env" in entry else []
        text = "\n".join(lines)
    elif client == "claude-code" and url:
        where = "Run the command."
        add = ["claude", "mcp", "add-json", "--scope", "user", SERVER_NAME, json.dumps(entry)]
        text = _for_shell(add)
    elif client == "claude-code":
        text = _claude_code(chosen)
    else:
        text = _json({servers_key(client): {SERVER_NAME: entry}})
    return Configuration(where + (f" Set {TOKEN_VARIABLE} for the client." if url else ""), text)


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _toml(values: Entry) -> list[str]:
    return [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()]


def _for_shell(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _claude_code(variables: dict[str, str]) -> str:
    # --env takes every word up to the next option, so it must not come just before the name.
    add = ["claude", "mcp", "add"]
    add += [word for name, value in variables.items() for word in ("--env", f"{name}={value}")]
    add += ["--transport", "stdio", "--scope", "user", SERVER_NAME, "--", *command()]
    brief = shlex.join([*command(), "brief", *_arguments(variables)])
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": brief}]}]}
    return f"{_for_shell(add)}\n\n{_json({'hooks': hook})}"

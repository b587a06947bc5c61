"""The configuration that each MCP client needs."""

import json
import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any, NamedTuple

from .. import settings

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


def command() -> list[str]:
    """By its full path, since clients do not start servers with the PATH of a shell."""
    name = "memory-fts.exe" if os.name == "nt" else "memory-fts"
    for script in (Path(sys.argv[0]).absolute(), Path(sysconfig.get_path("scripts"), name)):
        if script.name == name and script.is_file():
            return [str(script)]
    return [sys.executable, "-m", "memory_fts"]


def configuration(client: str, database: str | None, project: str | None) -> Configuration:
    program, *arguments = command()
    variables = {}
    if database or os.environ.get("MEMORY_DB_PATH"):
        variables["MEMORY_DB_PATH"] = str(settings.database_path(database))
    if project := project or os.environ.get("MEMORY_PROJECT"):
        variables["MEMORY_PROJECT"] = project
    server: dict[str, Any] = {"command": program, "args": arguments}
    if client == "codex":
        lines = ["[mcp_servers.memory]", *_toml(server)]
        lines += ["", "[mcp_servers.memory.env]", *_toml(variables)] if variables else []
        text = "\n".join(lines)
    elif client == "claude-code":
        text = _claude_code(variables)
    else:
        server |= {"env": variables} if variables else {}
        if client in ("cursor", "vscode"):
            server = {"type": "stdio"} | server
        text = _json({"servers" if client == "vscode" else "mcpServers": {"memory": server}})
    return Configuration(_WHERE[client], text)


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _toml(values: dict[str, Any]) -> list[str]:
    return [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()]


def _claude_code(variables: dict[str, str]) -> str:
    # --env takes every word up to the next option, so it must not come just before the name.
    add = ["claude", "mcp", "add"]
    add += [word for name, value in variables.items() for word in ("--env", f"{name}={value}")]
    add += ["--transport", "stdio", "--scope", "user", "memory", "--", *command()]
    flags = {"MEMORY_DB_PATH": "--db", "MEMORY_PROJECT": "--project"}
    brief = [*command(), "brief", *(w for n, value in variables.items() for w in (flags[n], value))]
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": shlex.join(brief)}]}]}
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return f"{join(add)}\n\n{_json({'hooks': hook})}"

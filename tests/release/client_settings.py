"""Uses the settings that a release wrote for a client, as that client would."""

import json
import shlex
import subprocess
import tomllib

from memory_fts.clients import config_entries

from ..helpers import COMMAND, Server

CLIENTS = {  # the files of the server and of the hooks
    "claude-code": (".claude.json", ".claude/settings.json"),
    "codex": (".codex/config.toml", ".codex/hooks.json"),
    "cursor": (".cursor/mcp.json", ".cursor/hooks.json"),
    "gemini": (".gemini/settings.json", ".gemini/settings.json"),
}


def put_settings(files, client, home):
    """Make the home folder as `setup --write --capture` left Ada's."""
    program = home / "bin" / "memory-fts"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    program.chmod(0o755)
    for name in CLIENTS[client]:
        put_file(files, name, home)


def put_file(files, name, home):
    text = (files / "home" / name.removeprefix(".")).read_text()
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text(text.replace("/home/ada", str(home)))
    return home / name


def servers(file):
    settings = (tomllib.loads if file.suffix == ".toml" else json.loads)(file.read_text())
    return settings.get("mcpServers") or settings.get("mcp_servers") or {}


def start_hooks(file):
    hooks = json.loads(file.read_text()).get("hooks", {})
    entries = hooks.get("SessionStart") or hooks.get("sessionStart") or []
    return [hook["command"] for entry in entries for hook in entry.get("hooks", [entry])]


def server_of(client, home):
    [entry] = servers(home / CLIENTS[client][0]).values()
    arguments = [word.replace("${workspaceFolder}", str(home)) for word in entry["args"]]
    for launch in (COMMAND[1:], config_entries.command()[1:]):  # a release's way, and today's
        if arguments[: len(launch)] == launch:
            del arguments[: len(launch)]
    return Server(home / "unused.db", *arguments, **entry["env"])


def assert_reaches_the_store(client, home):
    with server_of(client, home) as server:
        assert "Metric units" in server.call("memory_recall", query="metric")
    assert_start_hook_answers(client, home)


def assert_start_hook_answers(client, home):
    [hook] = start_hooks(home / CLIENTS[client][1])
    event = {"session_id": "s", "conversation_id": "s", "source": "startup", "cwd": str(home)}
    event["hook_event_name"] = "sessionStart" if client == "cursor" else "SessionStart"
    answer = subprocess.check_output(hook, shell=True, input=json.dumps(event), text=True, cwd=home)
    if client == "gemini":  # its brief comes with the first prompt
        sent = json.dumps(event | {"hook_event_name": "BeforeAgent", "prompt": "continue"})
        answer = subprocess.check_output(hook, shell=True, input=sent, text=True, cwd=home)
    assert "Metric units" in answer


def assert_removed(client, home):
    for name in CLIENTS[client]:
        assert not (home / name).exists() or "memory" not in (home / name).read_text()

"""`setup --write` over an entry that is there: the client keeps its store, and can start."""

import json
import os
from pathlib import Path

import pytest
import tomlkit

from memory_fts import InvalidInputError, catalog
from memory_fts.clients import config_entries, installing

from ..helpers import Server, call
from .test_setup import install, paths, read, server, write

NODE = "@kiraautonoma/agent-memory-mcp"


def give(client, **entries):
    values = {catalog.named(client).servers_key: entries}
    write(paths(client)[0], (tomlkit.dumps if client == "codex" else json.dumps)(values))


@pytest.mark.parametrize("client", ["claude-code", "codex"])
@pytest.mark.parametrize("name", ["memory", "agent-memory"])
@pytest.mark.parametrize(
    ("line", "variable"),
    [
        ("/old/memory-fts serve --db {}", None),
        ("memory-fts --db={}", "/overruled.db"),
        ("python3.12 -m memory_fts --db {}", None),
        ("env MEMORY_DB_PATH={} memory-fts", None),
        ("uv run --directory {.parent} memory-fts --db work.db", None),
        ("poetry run memory-fts", "{}"),
        ("uvx memory-fts@latest", "{}"),
        ("uvx --from git+https://example.com/x memory-fts", "{}"),
        (f"npx -y {NODE}@0.1.2", "{}"),
        (f"cmd /c npx {NODE}", "{}"),
        ("node /src/agent-memory-mcp/dist/index.js", "{}"),
        ("/usr/local/bin/agent-memory-mcp", "${{HOME}}/work.db"),
    ],
)
def test_an_entry_is_taken_over_with_its_store(client, name, line, variable, home):
    store = home / "work.db"
    program, *arguments = (word.format(store) for word in line.split())
    variables = {"MEMORY_DB_PATH": variable.format(store)} if variable else {}
    give(client, **{name: {"command": program, "args": arguments, "env": variables | {"A": "b"}}})
    install(client)
    entries = read(paths(client)[0])[catalog.named(client).servers_key]
    entry = entries.pop(name)
    assert not entries and [entry["command"], *entry["args"]] == config_entries.command()
    assert entry["env"]["A"] == "b"
    assert Path(os.path.expandvars(entry["env"]["MEMORY_DB_PATH"])) == store
    [start] = read(paths(client)[1])["hooks"]["SessionStart"]
    assert "work.db" in str(start) and not (home / ".agent-memory").exists()
    assert install(client).changes == []


def test_a_store_for_each_folder_is_kept_and_gets_no_hooks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    give("gemini", memory={"command": "memory-fts", "args": ["serve", "--db", "work.db"]})
    assert "depends on the folder" in str(install("gemini").notes)
    assert server("gemini")["env"]["MEMORY_DB_PATH"] == "work.db"
    assert "hooks" not in read(paths("gemini")[0]) and not list(tmp_path.rglob("*.db"))


def test_a_node_entry_beside_ours_goes_only_if_it_has_the_same_store(path):
    node = {"command": "npx", "args": [NODE]}
    other = node | {"env": {"MEMORY_DB_PATH": str(path)}}
    give("gemini", memory=node, other=other, **{"memory-fts": {"command": "memory-fts"}})
    assert str(path) in " ".join(install("gemini").notes)
    assert list(read(paths("gemini")[0])["mcpServers"]) == ["other", "memory-fts"]
    installing.uninstall("gemini")
    assert read(paths("gemini")[0]) == {"mcpServers": {"other": other}}


def test_the_hooks_know_the_servers_author():
    give("gemini", memory={"command": "memory-fts", "env": {"MEMORY_AUTHOR": "Ada"}})
    install("gemini")
    [start] = read(paths("gemini")[0])["hooks"]["SessionStart"]
    assert "--author" in str(start) and "Ada" in str(start)


@pytest.mark.parametrize("client", ["codex", "gemini"])
def test_a_server_elsewhere_is_kept_until_a_store_is_named(client, path, home):
    install(client, database=path)
    assert str(path) in " ".join(install(client, url="https://example.com/mcp").notes)
    assert install(client).changes == [] and not list(home.rglob("*.db"))
    install(client, database=path)
    assert server(client)["env"]["MEMORY_DB_PATH"] == str(path)
    assert "example.com" not in str(server(client))


def test_a_token_in_the_file_is_kept_and_is_not_printed():
    entry = {"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer mfts_abc"}}
    give("cursor", memory=entry)
    assert "mfts_" not in call("setup", "cursor").stdout and install("cursor").changes == []


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "memory-fts"},
        {"url": "http://127.0.0.1/mcp", "bearer_token_env_var": "MEMORY_TOKEN"},
    ],
)
def test_codex_no_longer_needs_the_server_to_start(entry):
    give("codex", memory=entry | {"required": True, "tool_timeout_sec": 9})
    install("codex")
    assert "required" not in server("codex") and server("codex")["tool_timeout_sec"] == 9


def test_a_server_whose_store_is_damaged_starts_and_says_that_memory_is_off(path):
    path.write_text("junk" * 200)
    started = Server(path)
    with started.process:
        assert "Memory is off" in started.receive()["result"]["instructions"]
        started.send("tools/call", name="memory_store", arguments={"content": "x"})
        answer = started.receive()["result"]
        assert answer["isError"] and "recover BACKUP" in answer["content"][0]["text"]
        assert started.call("hook", client="codex", event={}) == ""
        _, log = started.process.communicate(timeout=60)
    assert started.process.returncode == 1 and b"recover BACKUP" in log and b"Traceback" not in log
    assert path.read_text() == "junk" * 200


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers.docs.command = "docs"\napproval_policy = "never"\n',
        '[mcp_servers]\nmemory.command = "memory-fts"\nmemory.args = []\nmemory.required = true\n',
    ],
)
def test_an_edit_that_would_change_other_settings_is_refused(text):
    write(file := paths("codex")[0], text)
    with pytest.raises(InvalidInputError, match="dotted keys"):
        install("codex")
    assert file.read_text() == text


@pytest.mark.parametrize("history", [0, 100_000])
def test_a_node_entry_for_one_folder_is_taken_over_with_its_store(path, history):
    node = {"command": "npx", "args": [NODE], "env": {"MEMORY_DB_PATH": str(path)}}
    kept = {"history": "x" * history}
    projects = {"/src/shop": kept | {"mcpServers": {"memory": node}}}
    write(file := paths("claude-code")[0], json.dumps({"projects": projects}))
    assert install("claude-code").store == path
    assert read(file)["projects"] == {"/src/shop": kept}


def test_a_name_that_one_folder_gives_to_another_server_is_not_taken():
    projects = {"/src/shop": {"mcpServers": {"memory": {"command": "another"}}}}
    write(file := paths("claude-code")[0], json.dumps({"projects": projects}))
    install("claude-code")
    assert list(read(file)["mcpServers"]) == ["memory-fts"]

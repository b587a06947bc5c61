"""`setup --write` and `--remove`, in a scratch home."""

import json
import os
import shlex
import subprocess
import tomllib
from unittest import mock

import pytest

from memory_fts import InvalidInputError, MemoryStore, catalog
from memory_fts.clients import events, installing, jsonc
from memory_fts.clients.installed import words_of
from memory_fts.vectors.model_files import ModelError

from ..helpers import call, open_store, posix_only, run

USERS_JSON = """{
\t// Mine: "é", http://example.com
\t"theme": "dark // no comment", /* and so on */
\t"mcpServers": {"other": {"command": "other"}},
\t"hooks": {
\t\t"SessionStart": [{"hooks": [{"type": "command", "command": "date; memory-fts brief"}]}],
\t\t"Stop": [],
\t} // last
}
"""
USERS_TOML = """# Mine
model = 'x'  # and so on

[mcp_servers.other]
command = "other"

# About the profile
[profiles.fast]
model = "y"
"""


def install(client, **options):
    with mock.patch.object(installing, "MemoryStore", open_store):  # This skips the migrations.
        return installing.install(client, embed=False, **options)


def paths(client):
    return [path for path in dict.fromkeys(catalog.named(client).files()) if path]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def read(path):
    text = path.read_text("utf-8-sig")
    return tomllib.loads(text) if path.suffix == ".toml" else jsonc.loads(text)


def server(client, name="memory"):
    return read(paths(client)[0])[catalog.named(client).servers_key][name]


def snapshot(client):
    return {path: path.read_bytes() for path in paths(client) if path.exists()}


@pytest.mark.parametrize("client", catalog.CLIENTS)
def test_setup_creates_the_files_and_removal_deletes_them(client, home):
    assert [change.copy for change in install(client).changes] == [None] * len(paths(client))
    entry = server(client)
    project = {} if client == "claude-desktop" else {"MEMORY_PROJECT": "auto"}
    assert entry[catalog.named(client).variables_key] == project | {"MEMORY_REPLY": "compact"}
    assert os.access(words_of(entry)[0], os.X_OK) and all(
        p.is_relative_to(home) for p in paths(client)
    )
    assert ("${workspaceFolder}" in words_of(entry)) == (client == "cursor")
    assert "required" not in entry
    assert install(client).changes == []
    installing.uninstall(client)
    assert snapshot(client) == {} and installing.uninstall(client).changes == []


@pytest.mark.parametrize("client", ["claude-code", "codex", "cursor", "gemini"])
@pytest.mark.parametrize(
    "saved",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.strip, lambda text: ""],
    ids=["plain", "windows", "no last newline", "empty"],
)
def test_the_rest_of_a_file_stays_as_it_was(client, saved):
    for path in paths(client):
        write(path, saved(USERS_TOML if path.suffix == ".toml" else USERS_JSON))
    before = snapshot(client)
    for path, copy in install(client).changes:
        assert copy.read_bytes() == before[path]
        written = iter(path.read_bytes())
        assert all(byte in written for byte in before[path])  # only insertions
        assert b"\r" not in before[path] or b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    assert server(client) and install(client).changes == []
    installing.uninstall(client)
    assert snapshot(client) == before


def test_removing_keeps_what_the_user_added_later():
    config, hooks = paths("codex")
    write(config, "# Mine\nmodel = 'x'\n")
    install("codex")
    write(config, config.read_text() + "\n# About the profile\n[profiles.fast]\nmodel = 'y'\n")
    values = read(hooks)
    values["hooks"]["SessionStart"][0]["hooks"].append({"command": "date"})
    write(hooks, json.dumps(values))
    installing.uninstall("codex")
    assert config.read_text().split() == (
        "# Mine\nmodel = 'x'\n# About the profile\n[profiles.fast]\nmodel = 'y'".split()  # noqa: SIM905
    )
    assert read(hooks) == {"hooks": {"SessionStart": [{"hooks": [{"command": "date"}]}]}}


@pytest.mark.parametrize(
    ("client", "text", "cause"),
    [
        ("claude-code", '{\n"a": 1\n"b": 2}', "line 3"),
        ("claude-code", "[]", "JSON object"),
        ("claude-code", '{"hooks": []}', "hooks is not"),
        ("cursor", '{"hooks": {"sessionStart": {}}}', "not a list"),
        ("gemini", '{"mcpServers": "x"}', "mcpServers"),
        ("gemini", "{} /* open", "line 1"),
        ("gemini", "{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_cannot_be_parsed_stops_everything(client, text, cause):
    write(paths(client)[-1], text)
    before = snapshot(client)
    with pytest.raises(InvalidInputError, match=cause):
        install(client)
    assert snapshot(client) == before


def test_another_server_named_memory_is_left_alone():
    other = {"command": "npx", "args": ["server-memory"]}
    write(paths("gemini")[0], json.dumps({"mcpServers": {"memory": other}}))
    assert "named memory-fts" in install("gemini").notes[0]
    assert server("gemini") == other and server("gemini", "memory-fts")
    installing.uninstall("gemini")
    assert read(paths("gemini")[0]) == {"mcpServers": {"memory": other}}


def test_what_the_release_printed_is_upgraded_with_its_store(tmp_path):
    servers, hooks = paths("claude-code")
    variables = {"MEMORY_DB_PATH": str(tmp_path / "mine.db"), "MEMORY_HALF_LIFE_DAYS": "7"}
    entry = {"command": "/old/bin/memory-fts", "env": variables, "timeout": 5}
    write(servers, json.dumps({"mcpServers": {"memory": entry}}))
    brief = {"type": "command", "command": "'/o ld/bin/memory-fts' brief --db x"}
    write(hooks, json.dumps({"hooks": {"SessionStart": [{"hooks": [brief]}]}}))
    install("claude-code")
    assert server("claude-code")["env"].items() > variables.items()
    assert server("claude-code")["timeout"] == 5
    [[start]] = (group["hooks"] for group in read(hooks)["hooks"]["SessionStart"])
    assert "hook claude-code" in start["command"] and "mine.db" in start["command"]


def test_each_run_leaves_the_hooks_that_it_was_asked_for():
    def hooked(**options):
        install("gemini", **options)
        return set(read(paths("gemini")[0]).get("hooks", ()))

    assert hooked(capture=True) == set(events.EVENTS["gemini"])
    assert hooked() == set(events.EVENTS["gemini"])  # a reply's end shows which notes were used
    assert hooked(hooks=False) == set()
    with pytest.raises(InvalidInputError, match="Capture"):
        hooked(hooks=False, capture=True)


@posix_only
@pytest.mark.parametrize("client", ["gemini", "cursor"])
def test_the_written_hook_runs_in_a_shell(client, tmp_path):
    with MemoryStore(tmp_path / "it's my $store; 记忆.db") as store:
        store.store("Never push to main", project="shop")
    install(client, database=store.path, project="shop")
    start = next(iter(events.EVENTS[client]))
    [entry] = read(paths(client)[-1])["hooks"][start]
    [handler] = entry.get("hooks", [entry])
    event = json.dumps({"hook_event_name": start}).encode()
    printed = subprocess.check_output(handler["command"], shell=True, input=event)
    assert b"Never push" in printed and (handler["timeout"] > 1_000) == (client == "gemini")
    assert install(client).changes == []


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_the_server_answers_every_hook_that_it_can(client):
    def kinds(**options):
        install(client, **options)
        assert install(client, **options).changes == []
        listed = read(paths(client)[1])["hooks"].items()
        return {name: one.get("server", "command") for name, [g] in listed for one in g["hooks"]}

    write(paths(client)[0], "" if client == "codex" else '{"mcpServers": {"memory": {}}}')
    name = "memory" if client == "codex" else "memory-fts"
    commands = {"SessionStart", "Stop"} if client == "codex" else {"SessionStart"}
    asking = dict.fromkeys(events.EVENTS[client].keys() - commands, name)
    assert kinds(capture=True) == asking | dict.fromkeys(commands, "command")
    start = {"SessionStart": name} if client == "codex" else {}
    assert kinds(url="https://example.com/mcp") == kinds() == asking | start
    assert server(client, name).get("alwaysLoad", False) == (client == "claude-code")
    installing.uninstall(client)
    assert not paths(client)[1].exists()


@posix_only
def test_setup_keeps_a_symbolic_link_and_the_files_mode(tmp_path):
    write(real := tmp_path / "dotfiles/settings.json", "{}")
    real.chmod(0o644)
    [path] = paths("gemini")
    path.parent.mkdir()
    path.symlink_to(real)
    [change] = install("gemini").changes
    assert path.is_symlink() and "hooks" in read(real) and real.stat().st_mode & 0o777 == 0o644
    assert change.copy.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("client", events.EVENTS)
def test_a_remote_server_has_no_command_and_no_token_in_the_file(client, monkeypatch):
    monkeypatch.setenv("MEMORY_TOKEN", "mfts_secret")
    install(client)
    install(client, url="https://example.com/mcp")
    text = b"".join(snapshot(client).values()).decode()
    assert "https://example.com/mcp" in text and "MEMORY_TOKEN" in text
    assert (
        "mfts_" not in text
        and f"hook {client}" not in text
        and '"args"' not in text
        and "command =" not in text
        and "MEMORY_PROJECT" not in text
    )
    installing.uninstall(client)
    assert "example.com" not in str(snapshot(client))
    with pytest.raises(InvalidInputError, match="URL"):
        install(client, url="https://me:secret@example.com/mcp")


def test_a_model_that_cannot_be_fetched_does_not_undo_the_setup(monkeypatch):
    def fail(*arguments, **options):
        raise ModelError("The hub cannot be reached.")

    monkeypatch.setattr("memory_fts.vectors.model_loader.require_extra", lambda: None)
    monkeypatch.setattr("memory_fts.vectors.model_setup.obtain", fail)
    assert "cannot be reached" in str(installing.install("codex").notes) and server("codex")


def test_the_setup_command_prints_by_default_and_writes_when_asked(home, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    assert "[mcp_servers.memory]" in call("setup", "codex").stdout
    assert "${workspaceFolder}" in call("setup", "cursor", "--project", "auto").stdout
    assert not list(home.iterdir())
    assert "trust" in run("setup", "codex", "--write", "--no-embed").stdout
    assert (tmp_path / "codex/hooks.json").exists()
    write(tmp_path / "codex/config.toml", "a = ")
    assert "not valid TOML" in run("setup", "codex", "--remove", status=1).stderr


@posix_only
@pytest.mark.parametrize("client", catalog.CLIENTS)
def test_what_is_printed_is_what_is_written(client, tmp_path):
    options = ["--db", tmp_path / "my 记忆.db", "--no-embed"]
    printed = call("setup", client, *options)
    assert snapshot(client) == {} and "brief" not in printed.stdout + printed.stderr
    call("setup", client, "--write", *options)
    files = paths(client)
    if catalog.named(client).script:
        assert files.pop().read_text().strip() in printed.stderr
    servers, *hooks = map(read, files)
    if client == "claude-code":
        *_, name, entry = shlex.split(printed.stdout.splitlines()[0])
        assert {"mcpServers": {name: json.loads(entry)}} == servers
    else:
        assert (tomllib.loads if client == "codex" else json.loads)(printed.stdout) == servers
    assert all(
        json.dumps(h, indent=2, ensure_ascii=False) in printed.stdout + printed.stderr
        for h in hooks
    )


def test_copies_are_kept_beside_the_store(path):
    settings = paths("claude-code")[1]
    write(settings, '{"env": {"KEY": "new"}}')
    install("claude-code", database=path)
    installing.uninstall("claude-code")
    assert list(settings.parent.iterdir()) == [settings]
    kept = "".join(file.read_text() for file in (path.parent / "before-memory-fts").iterdir())
    assert "new" in kept and "*\n" in kept


def test_a_long_history_stays_as_it_was():
    history = {f"/work/{n}": {"history": ['é "{" // x'] * 5} for n in range(2_000)}
    text = json.dumps({"projects": history, "mcpServers": {}, "last": 1}, indent=2)
    write(file := paths("claude-code")[0], text)
    install("claude-code")
    assert read(file)["projects"] == history and server("claude-code")
    installing.uninstall("claude-code")
    assert file.read_text() == text
    write(file, text.replace('"last":', '"last"'))
    with pytest.raises(InvalidInputError, match=f"line {len(text.splitlines()) - 1} "):
        install("claude-code")


def test_setup_finds_claude_desktops_file_in_a_windows_package(tmp_path, monkeypatch):
    [usual] = paths("claude-desktop")
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path))
    (package := tmp_path / "Packages/Claude_pzs8sxrjxfjjc").mkdir(parents=True)
    [change] = install("claude-desktop").changes
    assert change.path == package / "LocalCache/Roaming/Claude/claude_desktop_config.json"
    write(usual, "{}")
    assert paths("claude-desktop") == [change.path]
    change.path.unlink()
    assert paths("claude-desktop") == [usual]


def test_codex_passes_on_the_size_of_the_start_and_memory_off(path, monkeypatch):
    files = catalog.named("codex").files()
    files.servers.parent.mkdir(exist_ok=True)
    files.servers.write_text('[mcp_servers.memory]\ncommand = "memory-fts"\nenv_vars = ["MINE"]\n')
    monkeypatch.setenv("MEMORY_BRIEF_TOKENS", "4000")
    installing.install("codex", database=path, embed=False)
    monkeypatch.delenv("MEMORY_BRIEF_TOKENS")
    assert not installing.install("codex", embed=False).changes
    values = tomllib.loads(files.servers.read_text())
    entry = values["mcp_servers"]["memory"]
    assert entry["env"]["MEMORY_BRIEF_TOKENS"] == "4000" and entry["env_vars"][0] == "MINE"
    assert "MEMORY_OFF" in entry["env_vars"] and values["mcp_optional_startup_grace_ms"]
    [start] = json.loads(files.hooks.read_text())["hooks"]["SessionStart"][0]["hooks"]
    assert "--brief-tokens" in start["command"] and start["additionalContextLimit"] == 0


def test_removal_parses_a_file_once_for_each_edit_and_no_backup_that_differs(monkeypatch):
    write(file := paths("claude-code")[0], text := json.dumps({"history": ["first"]}, indent=2))
    for project in ("shop", "blog", "wiki"):
        install("claude-code", project=project)
    monkeypatch.setattr(json, "loads", loads := mock.Mock(wraps=json.loads))
    installing.uninstall("claude-code")
    assert sum("history" in made.args[0] for made in loads.call_args_list) == 2
    assert file.read_text() == text


def test_a_comment_inside_our_entry_survives_an_update():
    entry = '{"command": "memory-fts", /* mine */ "timeout": 5}'
    write(file := paths("gemini")[0], f'{{"mcpServers": {{"memory": {entry}}}}}')
    install("gemini")
    assert '/* mine */ "timeout": 5' in file.read_text() and server("gemini")["args"]

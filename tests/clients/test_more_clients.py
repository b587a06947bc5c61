"""Copilot CLI, OpenCode and Pi, and the command that every client is given."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from memory_fts import InvalidInputError, MemoryStore
from memory_fts.catalog import CLIENTS, by_handshake_name
from memory_fts.clients import config_entries, hooks, installing
from memory_fts.clients.checking import check_clients
from memory_fts.clients.installed import Installation
from memory_fts.clients.served_sessions import ServedSessions

from ..helpers import call, posix_only
from .test_setup import install, paths, read, server, snapshot, write

RULE = "Never push to the branch called trunk."
LESSON = "When ls cannot access 'no-such-folder': No such file or directory, mount it."
ERROR = "ls: cannot access 'no-such-folder': No such file or directory"
ODD_NAME = """it's "a" `b` $(c) \\ \u2028 é.db"""


@pytest.fixture
def stocked(store, small_start):
    store.store(RULE, "preference", rule=True, source_type="explicit")
    for number in range(60):
        store.store(f"Job {number} of the queue holds lock {number * 7} for the whole night.")
    store.store(LESSON, "lesson", title="A folder is missing")
    return store


def to_copilot(store, name, **fields):
    answer = hooks.hook(store, "copilot", {"hook_event_name": name, "session_id": "s", **fields})
    return json.loads(answer)["additionalContext"] if answer else ""


def test_copilot_gets_one_whole_start_whichever_hook_is_first(stocked):
    first = to_copilot(stocked, "UserPromptSubmit", prompt=ERROR)
    assert RULE in first and LESSON in first and "Job 59" in first
    assert to_copilot(stocked, "SessionStart", source="new") == ""
    assert RULE in to_copilot(stocked, "SessionStart", source="new", session_id="t")
    assert RULE not in to_copilot(stocked, "UserPromptSubmit", prompt=ERROR, session_id="t")


@pytest.mark.parametrize("status", [0, 2])
def test_copilot_tells_a_failure_only_by_the_end_of_a_result(stocked, status):
    result = {"text_result_for_llm": f"{ERROR}\n<shellId: 0 completed with exit code {status}>"}
    call = {"tool_name": "Bash", "tool_input": {"command": "ls no-such-folder"}}
    assert (LESSON in to_copilot(stocked, "PostToolUse", **call, tool_result=result)) == bool(
        status
    )


def test_one_hook_answers_where_copilot_and_vscode_read_each_others(monkeypatch):
    def answering():
        return [c for c in ("copilot", "vscode") if not hooks._is_answered_by_another(c)]

    install("vscode")
    monkeypatch.setenv("COPILOT_CLI", "1")
    assert "vscode" in answering()
    install("copilot")
    assert answering() == ["copilot"]
    monkeypatch.delenv("COPILOT_CLI")
    assert answering() == ["vscode"]
    installing.uninstall("vscode")
    assert "copilot" in answering() and Installation(CLIENTS["copilot"]).has_hooks


@pytest.mark.parametrize(("client", "key"), [("codex", "omit_tools_from"), ("pi", "exposure")])
def test_an_entry_that_hides_the_tools_is_a_fault(client, key):
    install(client)
    write(file := paths(client)[0], file.read_text().replace(key, "other"))
    [fault] = check_clients().faults
    assert key in fault
    install(client)
    assert check_clients() == ([], [])


def test_opencode_keeps_its_store_and_gets_a_new_command(path):
    entry = {"type": "local", "command": ["uvx", "memory-fts", "--db", str(path)], "timeout": 9}
    file = paths("opencode")[0].with_suffix(".jsonc")
    write(file, "// Mine\n" + json.dumps({"mcp": {"memory": entry}}))
    install("opencode")
    entry = server("opencode")
    assert entry["command"] == config_entries.command() and entry["timeout"] == 9
    assert entry["environment"]["MEMORY_DB_PATH"] == str(path)
    assert file.read_text().startswith("// Mine") and not file.with_suffix(".json").exists()


@pytest.mark.parametrize(("client", "project"), [("pi", "!date"), ("opencode", "{file:notes}")])
def test_a_name_that_the_client_would_evaluate_is_refused(client, project):
    with pytest.raises(InvalidInputError, match="plain text"):
        install(client, project=project)
    assert snapshot(client) == {}


def test_a_script_that_the_user_wrote_or_edited_is_not_lost():
    write(script := paths("pi")[1], "// Mine\n")
    with pytest.raises(InvalidInputError, match="not the script"):
        install("pi")
    script.unlink()
    install("pi")
    write(script, script.read_text() + "// Mine\n")
    assert "edited" in check_clients().notes[0]
    [copy] = [copy for path, copy in installing.uninstall("pi").changes if path == script]
    assert not script.exists() and copy.read_text().endswith("// Mine\n")


def test_the_server_gives_the_start_only_where_no_script_does(store, path):
    install("pi", database=path)
    assert ServedSessions().agent(store, "pi", {}) is None
    install("pi", database=path, hooks=False)
    assert ServedSessions().agent(store, "pi", {}) and not paths("pi")[1].exists()
    assert by_handshake_name("pieces") is None


def test_printing_shows_the_script_and_leaves_stdout_to_the_servers_file():
    printed = call("setup", "opencode")
    assert json.loads(printed.stdout)["mcp"]["memory"]["type"] == "local"
    assert "chat.message" in printed.stderr and snapshot("opencode") == {}


DRIVERS = {
    "opencode": """
        const parts = [{ id: "prt_1", type: "text", text: "Hello" }];
        const plugin = await script.MemoryFts({ directory: process.cwd() });
        await plugin["chat.message"]({ sessionID: "s" }, { message: { id: "m" }, parts });
        console.log(parts[1].text);""",
    "pi": """
        const on = {};
        script.default({ on: (name, handler) => (on[name] = handler) });
        const context = { cwd: process.cwd(), sessionManager: { getSessionId: () => "s" } };
        on.session_start({ reason: "startup" });
        const { message } = await on.before_agent_start({ prompt: "Hello" }, context);
        console.log(message.content);""",
}


@posix_only
@pytest.mark.skipif(not shutil.which("node"), reason="no Node.js")
@pytest.mark.parametrize("client", DRIVERS)
def test_a_script_gives_the_start_from_a_store_with_any_name(client, tmp_path):
    with MemoryStore(database := tmp_path / ODD_NAME, project="*") as store:
        store.store(RULE, "preference", rule=True, source_type="explicit")
    install(client, database=database)
    shutil.copy(paths(client)[1], tmp_path / "script.mjs")
    driver = f'import * as script from "./script.mjs";{DRIVERS[client]}'
    command = ["node", "--input-type=module", "-e", driver]
    assert RULE in subprocess.check_output(command, cwd=tmp_path, text=True)


def test_no_package_in_pythonpath_or_the_working_folder_stops_the_server(tmp_path):
    for package in ("mcp", "memory_fts", "click"):
        write(tmp_path / package / "__init__.py", "raise SystemExit(1)")
    install("gemini")
    entry = server("gemini")
    variables = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [entry["command"], *entry["args"]]
    assert subprocess.run(command, input=b"", cwd=tmp_path, env=variables).returncode == 0


def test_an_installed_package_is_run_by_its_name_and_known_again(monkeypatch):
    monkeypatch.setattr("site.getsitepackages", lambda: [str(config_entries.SCRIPTS.parents[2])])
    assert config_entries.command() == [sys.executable, "-E", "-P", "-m", "memory_fts"]
    install("gemini")
    assert install("gemini").changes == [] and read(paths("gemini")[0])["hooks"]
    installing.uninstall("gemini")
    assert snapshot("gemini") == {}


def test_a_checkout_that_has_moved_is_a_fault(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(config_entries, "SCRIPTS", tmp_path / "scripts")
        install("gemini")
    [fault] = check_clients().faults
    assert "moved" in fault

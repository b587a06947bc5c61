"""`doctor`, on the way from each client to the store."""

import json

import pytest

from memory_fts import catalog
from memory_fts.clients import config_entries
from memory_fts.clients.checking import check_clients

from ..helpers import call, posix_only
from .test_setup import install, paths, read, write
from .test_takeover import NODE, give


def test_doctor_finds_nothing_wrong_after_setup(path):
    for client in catalog.CLIENTS:
        install(client, database=path)
    assert check_clients(path) == ([], [])


@posix_only
@pytest.mark.parametrize("client", catalog.CLIENTS)
def test_a_program_that_has_moved_is_named_and_the_remedy_works(client, tmp_path, monkeypatch):
    program = tmp_path / "old bin/memory-fts"
    with monkeypatch.context() as patch:
        patch.setattr(config_entries, "command", lambda: [str(program)])
        install(client)
    [fault] = check_clients().faults
    assert str(program) in fault and "moved" in fault and f"setup {client} --write" in fault
    write(program, "#!/gone/bin/python\n")
    program.chmod(0o700)
    assert "/gone/bin/python" in check_clients().faults[0]
    install(client)
    assert check_clients() == ([], [])


@pytest.mark.parametrize(
    ("client", "setting", "text"),
    [
        ("claude-code", "disableAllHooks", '{"disableAllHooks": true}'),
        ("gemini", "hooksConfig.enabled", '{"hooksConfig": {"enabled": false}}'),
        ("codex", "features.hooks", "[features]\nhooks = false\n"),
    ],
)
def test_hooks_that_are_switched_off_are_a_fault(client, setting, text):
    write(file := paths(client)[0 if client == "codex" else -1], text)
    assert setting in str(install(client).notes)
    said = call("doctor", status=1).stdout
    assert setting in said and str(file) in said and "No faults" not in said


def test_a_projects_settings_override_the_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    install("claude-code")
    write(tmp_path / ".claude/settings.json", '{"disableAllHooks": true}')
    assert str(tmp_path / ".claude") in check_clients().faults[0]
    write(tmp_path / ".claude/settings.local.json", '{"disableAllHooks": false}')
    assert not check_clients().faults


def test_another_store_is_named_even_if_this_one_is_missing(path):
    install("gemini", database=path)
    assert f"another store, {path}" in call("doctor", status=1).stderr
    values = read(file := paths("gemini")[0])
    del values["mcpServers"]["memory"]["env"]["MEMORY_DB_PATH"]
    write(file, json.dumps(values))
    assert "different stores" in check_clients(path).faults[0]
    assert not check_clients(path.with_name("backup.db")).faults


@pytest.mark.parametrize(
    ("entry", "kind", "cause"),
    [
        ({"required": True}, "faults", "starts no session"),
        ({"enabled": False}, "faults", "disabled"),
        ({}, "notes", "no hooks"),
        ({"command": "npx", "args": [NODE]}, "notes", "Node server"),
        ({"url": "http://127.0.0.1/", "bearer_token_env_var": "MEMORY_TOKEN"}, "notes", "not set"),
    ],
)
def test_doctor_reports_what_is_wrong_with_a_server_entry(entry, kind, cause):
    program, *arguments = config_entries.command()
    needed = {"command": program, "args": arguments, "omit_tools_from": ["deferred"]}
    give("codex", memory=needed | entry)
    assert cause in getattr(check_clients(), kind)[0]


def test_a_file_that_cannot_be_parsed_stops_no_other_check():
    install("gemini", hooks=False)
    write(paths("cursor")[0], "{")
    broken, unhooked = check_clients().notes
    assert "not valid JSON" in broken and "no hooks" in unhooked


def test_hooks_that_call_a_missing_or_unrelated_server_are_a_fault(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    install("claude-code")
    write(paths("claude-code")[0], "{}")
    assert "which is not in" in check_clients().faults[0]
    install("claude-code")
    assert check_clients() == ([], [])
    write(tmp_path / ".mcp.json", '{"mcpServers": {"memory": {"command": "other"}}}')
    assert ".mcp.json" in check_clients().faults[0]


@pytest.mark.parametrize(
    ("here", "cause"),
    [
        ({"disabledMcpServers": ["memory"]}, "disabled here"),
        ({"mcpServers": {"memory": {"command": "npx", "args": [NODE]}}}, "the Node server"),
        (
            {"mcpServers": {"memory": {"command": "memory-fts", "args": ["--db=/a"]}}},
            "another store",
        ),
    ],
)
def test_settings_for_the_working_folder_are_checked(here, cause, tmp_path, monkeypatch):
    install("claude-code")
    monkeypatch.chdir(tmp_path)
    file = paths("claude-code")[0]
    write(file, json.dumps(read(file) | {"projects": {str(tmp_path): here}}))
    [fault] = check_clients().faults
    assert cause in fault


def test_a_file_that_cannot_be_parsed_is_a_fault_once_the_client_is_set_up():
    install("claude-code")
    write(paths("claude-code")[1], '{"hooks": {,')
    [fault] = check_clients().faults
    assert "not valid JSON" in fault


def test_capture_through_a_remote_server_is_not_turned_off_unannounced():
    install("claude-code", url="https://example.com/mcp", capture=True)
    write(paths("claude-code")[0], "{}")
    assert "--write --capture`" in check_clients().faults[0]
    assert any("Capture goes off" in note for note in install("claude-code").notes)

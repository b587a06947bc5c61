"""The command line. Real processes test its pipes, terminals, locale and exit statuses."""

import json
import os
import re
import subprocess
from contextlib import suppress

import pytest
from click.testing import CliRunner

from memory_fts import MemoryFtsError, __version__
from memory_fts.cli import cli

from ..helpers import COMMAND, call, fill, posix_only, python, run

COMMANDS = cli.list_commands(None)


@pytest.fixture(autouse=True)
def default_store(home, path, monkeypatch):
    monkeypatch.setenv("MEMORY_DB_PATH", str(path))


def as_json(*arguments):
    return json.loads(call(*arguments, "--json").stdout)


def test_a_memory_is_added_corrected_recalled_forgotten_restored_and_erased():
    old = call("add", "The API is on port 80", "-c", "Lesson", "--tags", "a,b").stdout.strip()
    new = as_json("update", old, "--content", "The API is on port 81")["id"]
    call("feedback", new, "--useful", "--query", "kraken")
    [hit] = as_json("recall", "kraken", "--explain")
    assert (hit["id"], hit["tags"]) == (new, ["a", "b"]) and hit["text_score"] > 0 < hit["weight"]
    shown = call("show", new).stdout
    assert old in shown and "decay 1" in shown and "kraken" in shown
    assert new in call("brief").stdout
    call("forget", new)
    assert as_json("list") == [] and len(as_json("list", "--all")) == 2
    call("restore", new)
    assert as_json("prune") == []
    assert all(word in call("stats").stdout for word in ("lesson", "explicit", "0.5-1"))
    assert as_json("forget", new, "--erase")["versions_erased"] == 2


def test_recall_reinforces_only_when_asked(store):
    memory = store.store("kraken")
    assert call("recall", "kraken").stdout.split("\t")[::3] == [memory.id, "kraken\n"]
    assert as_json("recall", "kraken", "--reinforce")[0]["access_count"] == 0
    assert store.get(memory.id)["access_count"] == 1


def test_export_import_and_backup_carry_a_store_unchanged(tmp_path):
    call("import", "-", input='{"content": "Đà Nẵng"}\n')
    call("export", tmp_path / "all.jsonl")
    other = ("--db", tmp_path / "other.db")
    assert "Would import 1" in call("import", tmp_path / "all.jsonl", "--dry-run", *other).stdout
    assert as_json("import", tmp_path / "all.jsonl", *other)["imported"] == 1
    call("backup", tmp_path / "copy.db", *other)
    assert call("export", "--db", tmp_path / "copy.db").stdout == call("export").stdout != ""


def test_sql_runs_recipes_and_writes_only_when_allowed(store):
    store.store("kraken")
    assert as_json("sql", "search", "--param", "query=kraken")[0]["content"] == "kraken"
    call("sql", "UPDATE memories SET pinned = 1", status=1)
    call("sql", "UPDATE memories SET pinned = 1", "--write")
    assert call("sql", "SELECT pinned, content FROM memories").stdout == "1\tkraken\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["show", "mem_nope"], "mem_nope"),
        (["add", " "], "content"),
        (["import", "missing.jsonl"], "missing.jsonl"),
        (["sql", "SELEKT"], "syntax error"),
        (["doctor"], "no store"),
    ],
)
def test_a_command_that_fails_names_the_cause(arguments, cause):
    error = call(*arguments, status=1).exception
    assert isinstance(error, MemoryFtsError | OSError) and cause in str(error)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", "x", "--category", "bug"], "lesson"),
        (["recall", "--limit", "0"], "from 1 to 50"),
        (["feedback", "mem_x"], "--useful"),
        (["nope"], "nope"),
    ],
)
def test_a_usage_error_has_status_2_and_names_the_cause(arguments, cause):
    assert cause in call(*arguments, status=2).stderr


def test_export_refuses_to_overwrite_the_store_with_status_1_and_a_message(store):
    store.store("one")
    assert "store itself" in run("export", store.path, status=1).stderr


@pytest.mark.parametrize("command", [["export"], ["list", "-n", "1100"]])
def test_a_closed_pipe_is_quiet(store, command):
    fill(store, [f"note {n} " * 20 for n in range(1_100)])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *command], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_the_locale_does_not_change_text():
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run("add", "Đà Nẵng", "--tags", "Huế", env=ascii_only)
    [hit] = json.loads(run("recall", "Nẵng", "--json", env=ascii_only).stdout)
    assert (hit["content"], hit["tags"]) == ("Đà Nẵng", ["Huế"])


def on_a_terminal(*arguments):
    import pty

    ours, theirs = pty.openpty()
    variables = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    variables |= {"TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen([*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=variables):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while more := os.read(ours, 65_536):
                shown += more
    os.close(ours)
    return shown.decode()


@posix_only
def test_a_terminal_gets_a_table_with_highlights_and_no_stored_control_characters(store):
    attack = "\x1b]0;title\x07 \x9b2J \u202e [red]"
    memory = store.store(f"Deploys {attack}", tags=[attack], source_id=attack)
    store.feedback(memory.id, True, context=attack)
    assert re.search(r"score.*\x1b\[1;33mDeploys", on_a_terminal("recall", "deploy"), re.DOTALL)
    for command in (
        *(["recall"], ["recall", "--json"], ["list"], ["brief"], ["show", memory.id], ["export"]),
        *(["export", "--format", "csv"], ["export", "--format", "markdown"]),
        ["sql", "SELECT content FROM memories"],
    ):
        shown = on_a_terminal(*command)
        assert "[red]" in shown and not re.search("\x1b]|[\x07\x9b\u202e]", shown), command


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_db(command):
    text = CliRunner().invoke(cli, [command, "--help"]).output
    assert f"memory-fts {command}" in text.partition("Examples:")[2] and "--db" in text


def test_the_version_and_shell_completion_are_printed():
    assert __version__ in call("--version").stdout
    asked = {"_MEMORY_FTS_COMPLETE": "bash_complete", "COMP_WORDS": "x reca", "COMP_CWORD": "1"}
    assert run(env=asked).stdout == "plain,recall\n"


def test_recall_does_not_load_the_slow_libraries():
    code = """if True:
        import atexit, sys
        from memory_fts.cli import main
        atexit.register(lambda: print({"mcp", "rich", "markdown_it"} & sys.modules.keys()))
        main()"""
    assert python(code, "recall", "kraken").communicate()[0] == "set()\n"


def test_the_demo_ends_with_the_configuration_and_touches_no_store(path, home):
    text = run("demo").stdout
    *lines, _ = text.splitlines()
    assert len(lines) < 23 and max(map(len, lines)) <= 80 and "a scripted one" in text
    assert "] Deploying to staging" in text and "opens  `make deploy` times out" in text
    rises = [line.split()[1::2] for line in lines if " -> " in line]
    assert len(rises) == 1 and all(float(old) < float(new) for old, new in rises)
    assert json.loads(text[text.index("{") :])["mcpServers"]
    assert not path.exists() and not list(home.iterdir())

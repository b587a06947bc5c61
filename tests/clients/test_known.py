"""A full first day: importing and following what a client knows, and allowing the tools."""

import json
import os
import select
import shlex
import subprocess

import pytest

from memory_fts import InvalidInputError, MemoryStore
from memory_fts.clients import hooks, installing, known
from memory_fts.memories.filters import Filters
from memory_fts.server.tools import TOOLS

from ..helpers import COMMAND, call, found, holding, posix_only, run
from .test_setup import install, paths, read, write

VPN, DISK = "Deploys to staging hang unless the VPN is up.", "Builds fail when the disk is full."


def notes_of(home, name):
    """Claude Code's folder of notes for a project, beside one transcript."""
    (work := home / name).mkdir()
    folder = home / ".claude/projects" / f"-{name}"
    turn = {"type": "user", "sessionId": name, "uuid": name, "cwd": str(work)}
    turn["message"] = {"role": "user", "content": f"Tell me about the {name} otter"}
    write(folder / "one.jsonl", json.dumps(turn) + "\n")
    return folder / "memory"


@pytest.fixture
def notes(home, path):
    write((folder := notes_of(home, "shop")) / "MEMORY.md", f"- {VPN}\n")
    return folder


@pytest.fixture
def followed(notes, path):
    install("claude-code", database=path, import_known=True)
    with MemoryStore(path) as store:
        yield store


def start(store, client="codex"):
    hooks.hook(store, client, {"hook_event_name": "SessionStart", "source": "startup"})
    return {memory.content for memory in store.newest(50) if memory.source_type == "document"}


def test_off_a_terminal_setup_only_says_what_it_found(notes, path):
    said = call("setup", "claude-code", "--write", "--no-embed", "--capture", "--db", path).stdout
    assert "Found 1 note and 1 transcript in" in said and not call("list", "--db", path).stdout
    said = call(*shlex.split(said.splitlines()[-1].split("memory-fts ")[1])).stdout
    assert "Imported 2." in said and "Capture goes off" not in said
    undo = shlex.split(said.split("To undo it: memory-fts ")[1].splitlines()[0])
    assert "hide 2 memories" in run(*undo, status=1, input="").stderr
    assert "Hid 2" in call(*undo, "--yes").stdout and not call("list", "--db", path).stdout


@posix_only
@pytest.mark.parametrize(("answer", "count"), [(b"\n", 2), (b"n\n", 0)])
def test_on_a_terminal_setup_asks_before_importing(notes, store, answer, count):
    ours, theirs = os.openpty()
    os.write(ours, answer + b"\n")  # the second line declines to learn
    words = [*COMMAND, "setup", "claude-code", "--write", "--no-embed", "--db", store.path]
    subprocess.run(words, stdin=theirs, stdout=theirs, stderr=theirs, check=True, timeout=60)
    shown = b""
    while select.select([ours], [], [], 0)[0]:  # a slow machine also draws a progress bar
        shown += os.read(ours, 4_000)
    assert b"Import them?" in shown and len(store.newest()) == count
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize(
    ("client", "variable", "note"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", "CLAUDE.md"),
        ("codex", "CODEX_HOME", "AGENTS.md"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/GEMINI.md"),
    ],
)
def test_the_clients_variables_are_honoured(client, variable, note, tmp_path, store, monkeypatch):
    monkeypatch.setenv(variable, str(tmp_path / "else[where]"))
    assert known.find(client) is None
    write(tmp_path / "else[where]" / note, VPN)
    install(client, database=store.path, import_known=True)
    assert [(memory.content, memory.project) for memory in store.newest()] == [(VPN, None)]


def test_notes_are_followed_and_reach_the_other_clients(followed, notes, home):
    assert followed.follow() == []
    shop = followed.project_of(home / "shop")
    [old] = followed.newest(source=str(notes))
    write(notes / "MEMORY.md", f"- {(edited := VPN.replace('VPN', 'office VPN'))}\n")
    write(notes_of(home, "blog") / "MEMORY.md", f"- {DISK}\n")
    assert start(followed) == {edited, DISK} and followed.get(old.id)["superseded_by"]
    blog = followed.project_of(home / "blog")
    assert {memory.project for memory in followed.newest(source=str(home))} == {shop, blog}
    event = {"hook_event_name": "UserPromptSubmit", "prompt": "why do deploys to staging hang?"}
    assert edited in hooks.hook(followed, "codex", event, project=shop)
    assert edited not in hooks.hook(followed, "claude-code", event, project=shop)
    (notes / "MEMORY.md").unlink()
    assert start(followed) == {DISK}


def test_what_was_forgotten_or_undone_does_not_come_back(followed, notes):
    followed.forget(followed.newest(source=str(notes))[0].id)
    write(notes / "MEMORY.md", f"- {VPN}\n- {DISK}\n")
    assert start(followed) == {DISK}
    assert followed.forget_source(str(notes / "MEMORY.md")) == 1
    write(notes / "MEMORY.md", "- Builds fail if the disk is nearly full.\n")
    write(notes / "notes.md", "Otters hold hands.")
    assert start(followed) == {"Otters hold hands."}
    followed.restore_source(str(notes))
    assert start(followed) == {"Otters hold hands.", "Builds fail if the disk is nearly full."}


def test_nothing_is_read_for_a_token_a_busy_store_or_a_project_that_is_off(followed, notes):
    write(notes / "notes.md", DISK)
    assert start(followed.restricted(author="ada")) == {VPN}
    with holding(followed.path):
        assert followed.follow() == []
    followed.turn_project_off(shop := followed.newest()[0].project)
    assert start(followed) == {VPN}
    followed.turn_project_on(shop)
    assert start(followed) == {VPN, DISK}


@pytest.mark.parametrize(
    "stop", [installing.uninstall, lambda client: install(client, import_known=False)]
)
def test_following_a_clients_notes_can_be_stopped(followed, notes, stop):
    stop("claude-code")
    write(notes / "notes.md", DISK)
    assert start(followed) == {VPN}


def test_a_server_elsewhere_gets_no_import(notes):
    with pytest.raises(InvalidInputError, match="on this machine"):
        install("claude-code", url="https://memory.example.com/mcp", import_known=True)
    assert install("claude-code", url="https://memory.example.com/mcp").offer is None


def test_harmless_tools_are_allowed_and_only_our_rules_are_taken_back():
    own = {"allow": ["Bash(ls:*)", "mcp__memory__memory_get"], "ask": ["mcp__memory__memory_stats"]}
    write(settings := paths("claude-code")[1], json.dumps({"permissions": own}))
    assert "delete nothing: memory_store" in " ".join(install("claude-code").notes)
    install("claude-code")
    harmless = {f"mcp__memory__{name}" for name, tool in TOOLS.items() if not tool.destructive}
    values = read(settings)
    assert set(values["permissions"]["allow"]) == harmless - {*own["ask"]} | {"Bash(ls:*)"}
    values["permissions"]["allow"].append("Read")
    write(settings, json.dumps(values))
    installing.uninstall("claude-code")
    assert read(settings) == {"permissions": own | {"allow": [*own["allow"], "Read"]}}
    assert list(settings.parent.iterdir()) == [settings]


@pytest.mark.parametrize("is_large", [False, True])
def test_the_source_filter_has_no_wildcards(store, request, is_large):
    if is_large:
        request.getfixturevalue("accelerated")
    for source in ("a_%/1", "ab%/1", "A_%/1", "x/a_%/1", None):
        store.store(f"otter of {source}", source_id=source, extraction_method="structured_import")
    assert found(store, "otter", source="a_%") == ["otter of a_%/1"]
    for blank in ("", " ", [], None):
        with pytest.raises(InvalidInputError):
            store.forget_source(blank)
    with pytest.raises(InvalidInputError):
        store.restricted(author="ada").forget_source("a")
    assert store.forget_source("a_%") == 1 and len(store.newest()) == 4
    assert store.forget_source("a_%", erase=True) == 1 and len(store.newest(hidden=True)) == 4


def test_import_prints_the_command_that_undoes_it(tmp_path, path):
    for name, text in (("it's", VPN), ("it's too", DISK)):
        write(tmp_path / name / "notes.md", text)
    call("import", tmp_path / "it's too", "--db", path)
    said = call("import", tmp_path / "it's", "--db", path).stdout
    _, *undo = shlex.split(said.split("To undo it: memory-fts ")[1])
    assert VPN in (listed := call("list", *undo).stdout) and DISK not in listed
    call("forget", *undo, "--yes")
    assert DISK in (listed := call("list", "--db", path).stdout) and VPN not in listed
    assert call("restore", *undo, "--yes").stdout == "Restored 1.\n"
    call("forget", "--source", "", "--yes", "--db", path, status=2)


@pytest.mark.parametrize("is_large", [False, True])
def test_loaded_files_do_not_lower_a_lessons_match(store, tmp_path, request, is_large):
    if is_large:
        request.getfixturevalue("accelerated")

    def matches():
        with store._database.read() as connection:
            filters = Filters().without_files(connection, ("CLAUDE.md", ".claude/rules/*.md"))
        hits = store._engine.recall("staging deploys hang", filters, 10, store._clock())
        return {hit.content: hit.match for hit in hits}

    store.store(VPN)
    write(tmp_path / "notes/NOT-CLAUDE.md", DISK + " On staging too.")
    store.import_file(tmp_path / "notes")
    before = matches()
    for name in ("CLAUDE.md", ".claude/rules/vpn.md"):
        lines = (f"- Deploys to staging hang on day {n} of {name[:3]}.\n" for n in range(5))
        write(tmp_path / name, "".join(lines))
        store.import_file(tmp_path / name)
    assert len(before) == 2 and matches() == pytest.approx(before, abs=0.05)


def test_undoing_an_import_spares_a_like_named_folder_and_what_was_stored(store, tmp_path):
    for name, text in (("notes", VPN), ("notes-old", DISK)):
        write(tmp_path / name / "a.md", text)
        store.import_file(tmp_path / name)
    store.store("Otters hold hands.", source_id=str(tmp_path / "notes" / "a.md"))
    assert store.forget_source(str(tmp_path / "notes"), erase=True) == 1
    assert {memory.content for memory in store.newest()} == {DISK, "Otters hold hands."}


@pytest.mark.parametrize("erase", [False, True])
def test_a_forgotten_passage_stays_gone_after_a_rename(followed, notes, erase):
    lines = "\n\n- Otters hold hands when they sleep.\n- Badgers dig their setts at night.\n"
    write(notes / "a.md", f"# Animals{lines}")
    start(followed)
    followed.forget(next(m.id for m in followed.newest() if "Otters" in m.content), erase=erase)
    write(notes / "a.md", f"# Wildlife{lines}")
    for _ in range(2):
        assert start(followed) == {VPN, "Wildlife: Badgers dig their setts at night."}
        (notes / "b.md" if (notes / "b.md").exists() else notes / "a.md").rename(notes / "b.md")

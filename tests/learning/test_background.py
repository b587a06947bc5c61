import json
import os
import select
import subprocess

import pytest

from memory_fts import InvalidInputError
from memory_fts.clients.checking import check_clients
from memory_fts.clients.hooks import hook
from memory_fts.clients.installing import install, uninstall
from memory_fts.importing import followed

from ..helpers import COMMAND, eventually, open_store
from .test_learn import RULE, SAID, session

CLIENT = "claude-code"
pytestmark = pytest.mark.skipif(os.name != "posix", reason="the scripted client is a shell script")


@pytest.fixture
def sent(home, tmp_path, monkeypatch):
    """Puts a scripted `claude` on the PATH, and gives the file in which it keeps its prompts."""
    (folder := home / ".claude/projects/app").mkdir(parents=True)
    session(folder), session(folder, "s2", day="02")
    (program := tmp_path / "bin/claude").parent.mkdir()
    answer = json.dumps({"memories": [RULE]})
    program.write_text(f"#!/bin/sh\n/bin/cat >> {tmp_path / 'sent'}\necho '{answer}'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.defpath}")
    return tmp_path / "sent"


@pytest.fixture
def store(path):
    with open_store(path) as opened:
        yield opened


@pytest.fixture
def launches(monkeypatch):
    made = []
    monkeypatch.setattr(followed, "launch", lambda _, *options: made.append(options))
    return made


def start(store, name="new", **options):
    event = {"hook_event_name": "SessionStart", "session_id": name, "source": "startup"}
    return json.loads(hook(store, CLIENT, event, **options) or "{}").get("systemMessage", "")


def test_with_consent_a_start_launches_a_run_and_a_later_start_tells_of_it_once(store, sent):
    install(CLIENT, database=store.path, embed=False, learn=True)
    assert "learned" not in start(store)
    eventually(lambda: "Memory learned 1 note from 2 sessions" in start(store))
    assert SAID in sent.read_text() and "learned" not in start(store, "third")


def test_without_consent_nothing_is_launched_or_sent(store, sent, launches):
    install(CLIENT, database=store.path, embed=False)
    store.allow_learning("codex")
    start(store)
    assert store.learn_if_due(CLIENT) is None and not launches and not sent.exists()


def test_consent_outlasts_setup_until_it_is_withdrawn(store, sent):
    for withdraw in (lambda: install(CLIENT, embed=False, learn=False), lambda: uninstall(CLIENT)):
        install(CLIENT, database=store.path, embed=False, learn=True)
        install(CLIENT, embed=False)
        assert store.learning_clients() == [CLIENT]
        withdraw()
        assert store.learn_if_due(CLIENT) is None and not sent.exists()


@pytest.mark.parametrize(("client", "hooks"), [("cursor", True), (CLIENT, False)])
def test_consent_that_could_have_no_effect_is_refused(path, home, client, hooks):
    with pytest.raises(InvalidInputError, match="background"):
        install(client, database=path, hooks=hooks, learn=True)
    assert not list(home.iterdir())


def test_only_the_owners_own_session_launches_a_run(store, launches, monkeypatch):
    store.allow_learning(CLIENT)
    store.turn_project_off("secret")
    start(store, project="secret")
    start(store.restricted(project="shop", author="bob"))
    for name, value in (("MEMORY_OFF", "1"), ("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")):
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            start(store, name)
    assert not launches
    start(store)
    assert launches == [("--learn", CLIENT)]


def test_a_store_has_one_run_a_day_and_two_clients_take_turns(path, clock):
    with open_store(path, clock=clock) as store:
        store.allow_learning(CLIENT), store.allow_learning("codex")
        ran = []
        for _ in range(3):
            ran.append([name for name in (CLIENT, CLIENT, "codex") if store.learn_if_due(name)])
            clock.pass_days(1.1)
    assert ran == [[CLIENT], ["codex"], [CLIENT]]


def test_an_undone_run_is_not_made_again(store, path, sent):
    install(CLIENT, database=path, project="shop", embed=False, learn=True)
    [change] = store.learn_if_due(CLIENT)["changes"]
    assert store.get(change["id"])["project"] == "shop"
    store.undo_learning(), store.disallow_learning(CLIENT), store.allow_learning(CLIENT)
    assert store.learn_if_due(CLIENT)["requests"] == 0


def test_a_missing_program_is_told_at_the_next_start_and_by_doctor(store, sent):
    install(CLIENT, database=store.path, embed=False)
    (sent.parent / "bin/claude").unlink()
    assert not check_clients(store.path).faults
    store.allow_learning(CLIENT)
    store.learn_if_due(CLIENT)
    assert "`claude` is not on the PATH" in start(store) and not start(store, "third")
    assert "`claude` is not on the PATH" in check_clients(store.path).faults[0]


@pytest.mark.parametrize("answer", [b"\n", b"y\n"])
def test_on_a_terminal_setup_offers_one_run_and_shows_what_it_found(store, sent, answer):
    ours, theirs = os.openpty()
    words = [*COMMAND, "setup", CLIENT, "--write", "--no-embed", "--no-import", "--db", store.path]
    process = subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs)
    os.write(ours, answer)
    shown = bytearray()

    def has_ended():
        is_over = process.poll() is not None
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 4_000))
        if b"quit" in shown:  # a key that comes before the terminal is raw is discarded
            os.write(ours, b"k")
        return is_over

    eventually(has_ended)
    os.close(ours), os.close(theirs)
    assert process.returncode == 0 and b"Digests of 2 sessions" in shown
    assert sent.exists() == (b"That was all" in shown) == (answer == b"y\n")
    assert len(store.newest()) == sent.exists() and not store.learning_clients()

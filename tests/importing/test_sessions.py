import json

import pytest

from memory_fts import MemoryStore, StorageError
from memory_fts.clients import hooks
from memory_fts.importing import followed

from ..helpers import eventually, exported, query, run
from ..learning.test_digest import line, tool, write


def edit(name):
    return tool("Edit", {"file_path": f"/app/{name}"})


def contents(store):
    return [turn.content for turn in store.session_turns("claude-code:s1")]


@pytest.fixture
def transcript(home):
    (folder := home / ".claude" / "projects" / "-app").mkdir(parents=True)
    return write(folder / "s1.jsonl", line("user", "Make it retry."), *edit("src/relay.go"))


def test_edited_files_are_listed_recalled_and_exported(store, transcript, tmp_path):
    store.import_file(transcript)
    write(transcript, *edit("a, b.md"), *edit("src/relay.go"))
    assert [store.import_file(transcript)["imported"] for _ in range(2)] == [1, 0]
    assert contents(store) == ["Make it retry.", 'Edited: src/relay.go, "a, b.md"']
    [session] = json.loads(
        run("sessions", "--json", "--file", "relay.go", "--db", store.path).stdout
    )
    assert session["files"] == ["src/relay.go", "a, b.md"]
    assert (session["client"], session["first_request"]) == ("claude-code", "Make it retry.")
    assert store.sessions(file="/app/src/relay.go", since="2026-12-01") == [session]
    assert store.sessions(file="lay.go") == store.sessions(since="2026-12-02") == []
    assert store.recall("which session touched relay.go")[0].source_id == "claude-code:s1"
    colleague = store.restricted(project=session["project"], author="bob")
    assert colleague.sessions() == contents(colleague) == []
    (tmp_path / "export.jsonl").write_text(exported(store), encoding="utf-8")
    with MemoryStore(tmp_path / "other.db") as other:
        other.import_file(tmp_path / "export.jsonl")
        assert other.sessions() == [session]


@pytest.mark.parametrize("erase", [False, True])
def test_edits_are_not_added_to_a_session_that_was_removed(store, tmp_path, erase):
    store.import_file(path := write(tmp_path / "s1.jsonl", line("user", "Make it retry.")))
    store.forget_source("claude-code:s1", erase=erase)
    assert store.import_file(write(path, *edit("relay.go")))["imported"] == 0


def test_a_sessions_start_imports_transcripts_that_have_grown(store, transcript):
    store.import_file(transcript.parent.parent)
    assert store.follow_transcripts() == []
    write(transcript, line("user", "Now log it."))
    hooks.hook(store, "claude-code", {"hook_event_name": "SessionStart", "session_id": "s2"})
    eventually(lambda: "Now log it." in contents(store))


@pytest.mark.parametrize("how", ["off", "MEMORY_OFF", "forgotten", "erased", "stopped", "copy"])
def test_following_respects_the_owners_choices(store, transcript, monkeypatch, tmp_path, how):
    if how == "copy":
        transcript = transcript.parent.rename(tmp_path / "copy") / transcript.name
    store.import_file(transcript.parent)
    if how == "off":
        store.turn_project_off(store.sessions()[0]["project"])
    elif how == "MEMORY_OFF":
        monkeypatch.setenv("MEMORY_OFF", "1")
        hooks.hook(store, "claude-code", {"hook_event_name": "SessionStart", "session_id": "s1"})
    elif how == "stopped":
        store.unfollow(transcript.parent.parent)
    elif how != "copy":
        store.forget_source("claude-code:s1", erase=how == "erased")
    write(transcript, line("user", "Now log it."))
    store.follow_transcripts()
    assert "Now log it." not in contents(store)


def test_a_folder_is_not_half_followed_after_a_failed_write(store, transcript, monkeypatch):
    real = followed.sql

    def failing(name):
        if name == "sources.take_in_client":
            raise StorageError("The disk is full.")
        return real(name)

    monkeypatch.setattr(followed, "sql", failing)
    with pytest.raises(StorageError):
        store.import_file(transcript.parent)
    assert query(store.path, "SELECT * FROM memory_followed") == []

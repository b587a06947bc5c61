"""Cues as evidence for a note, and a session without memory."""

import pytest

from memory_fts.text import comparison

from ..clients.test_hooks import asked, told
from ..helpers import fill, write_lines
from .test_activity import cite

LESSON = "The sandbox blocks the keyring, so export the signing key first."


@pytest.fixture(autouse=True)
def others(store):
    fill(store, [{"content": f"Gadget {n} sits in bay {n}"} for n in range(80)])


@pytest.mark.parametrize(
    ("cue", "text", "appears"),
    [
        ("deploy hangs", 'The "Deploys hanging" again', True),
        ("deploy hangs", "it hangs on deploy", False),
        ("test", "the latest", False),
        ("数据库", "连接数据库失败", True),
        ("/review", "/review 12", True),
        ("/review", "review this", False),
        ("--", "a -- b", False),
    ],
)
def test_a_cue_is_a_stemmed_phrase(cue, text, appears):
    assert comparison.contains_cue(cue, text) == appears


def test_a_cue_is_found_in_the_part_of_an_event_that_is_not_searched_for(store):
    store.store(LESSON, cues=["make release"])
    error = "Error: no key was found for the signing step of this build"

    def failed(command):
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "error": error}
        return told(store, "PostToolUseFailure", session_id=command, **call)

    assert not failed("make docs")
    assert LESSON in failed("make release")


def test_a_bare_slash_command_gets_only_a_memory_whose_cue_it_is(store):
    store.store("The changelog is in the wiki.", tags=["changelog"])
    assert not asked(store, "/changelog")
    store.store("List only what users can see.", cues=["/changelog"])
    assert "users can see" in asked(store, "/changelog")
    assert "users can see" in asked(
        store, "<command-name>/changelog</command-name>", session_id="b"
    )


def test_a_cue_that_fires_without_a_use_counts_for_less(store):
    memory = store.store(LESSON, cues=["signing key", "gpg"]).id

    def worth(query):
        return store.recall(query, reinforce=False)[0].evidence["cue"]

    for session in "abcd":
        assert asked(store, "the sandbox keyring has no signing key", session_id=session)
    assert worth("signing key") < worth("gpg") == 1
    cite(store, memory, session_id="d")
    assert worth("signing key") == 1
    assert list(store.sql("SELECT cue, fired, used FROM memory_cue_counts")) == [
        {"cue": "signing key", "fired": 4, "used": 1}
    ]
    store.forget(memory, erase=True)
    assert list(store.sql("SELECT * FROM memory_cue_counts")) == []


def test_quotes_in_a_prompt_are_only_punctuation(store):
    store.store("The staging database moved from port 5432 to 6543; connect there in invoicing.")
    prompt = 'I get "could not connect to the staging database on port 5432" in invoicing'
    plain = asked(store, prompt.replace('"', ""), session_id="plain")
    assert "6543" in plain
    assert asked(store, prompt) == plain


def test_with_memory_off_a_session_gets_nothing_and_is_never_imported(store, tmp_path, monkeypatch):
    store.store(LESSON)
    monkeypatch.setenv("MEMORY_OFF", "1")
    assert not told(store, "SessionStart")
    assert not asked(store, LESSON, capture=True)
    assert not told(store, "Stop", last_assistant_message="Two tests left.", capture=True)
    assert store.activity() == list(store.sql("SELECT * FROM memory_hook_sessions")) == []
    monkeypatch.delenv("MEMORY_OFF")
    said = [
        {
            "type": "user",
            "sessionId": session,
            "uuid": session,
            "timestamp": "2026-01-01T00:00:00Z",
            "message": {"role": "user", "content": f"Please rename the {word} module"},
        }
        for session, word in (("one", "walrus"), ("two", "narwhal"))
    ]
    report = store.import_file(write_lines(tmp_path / "t.jsonl", said))
    assert (report["imported"], report["skipped"]) == (1, 1)
    assert store.recall("narwhal") and not store.recall("walrus")

"""The log of notes, and how their use is noticed."""

import io
import json

import pytest

from memory_fts import InvalidInputError
from memory_fts.core.records import handle
from memory_fts.memories import activity
from memory_fts.server.tools import TOOLS

from ..clients.test_hooks import ERROR, PROMPT, asked, told
from ..helpers import GITHUB_TOKEN, fill, open_store
from .test_rules import CommandLine

LESSON = (
    "The kraken deploy hangs on the bastion handshake. Run `wg-quick up kraken` before "
    "`kraken deploy`, and never `kraken reset --hard`."
)


@pytest.fixture
def lesson(store):
    fill(store, [{"content": f"Gadget {n} sits in bay {n}"} for n in range(80)])
    return store.store(LESSON).id


def cite(store, memory_id, name="Stop", **more):
    told(store, name, last_assistant_message=f"Done [mem:{handle(memory_id)}].", **more)


def counts(store, memory_id):
    trace = store.get(memory_id)
    return trace["given_count"], trace["used_count"]


def ignored(store, memory_id):
    query = "SELECT ignored FROM memory_note_counts WHERE memory_id = :id"
    return next(store.sql(query, {"id": memory_id}))["ignored"]


def test_ignoring_a_note_raises_its_threshold_up_to_a_limit_and_use_resets_it(store, lesson):
    strong = "the kraken deploy hangs on the bastion handshake"
    words = strong.split()
    prompts = [f"{' '.join(words[:n])} alpha beta" for n in range(2, len(words))]
    matches = {prompt: store.recall(prompt, reinforce=False)[0].match for prompt in prompts}
    weak = next(prompt for prompt in prompts if 0.4 < matches[prompt] < 0.7)
    assert asked(store, weak, session_id="first")
    assert all(asked(store, strong, session_id=str(n)) for n in range(12))
    assert not asked(store, weak, session_id="tired")
    assert store.recall(weak, reinforce=False)[0].match == pytest.approx(matches[weak], abs=0.01)
    cite(store, lesson, session_id="11")
    assert asked(store, weak, session_id="rested")


def said(text, role="assistant"):
    return [{"type": role, "message": {"role": role, "content": [{"type": "text", "text": text}]}}]


def called(name, tool="Bash", error="", output="", **given):
    call = {"type": "tool_use", "id": name, "name": tool, "input": given}
    result = {"type": "tool_result", "tool_use_id": name, "is_error": bool(error)}
    return [
        {"type": "assistant", "message": {"content": [call]}},
        {"type": "user", "message": {"content": [result | {"content": error or output}]}},
    ]


def append(path, records):
    with path.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return str(path)


def test_a_note_is_logged_and_a_citation_counts_once(store, lesson):
    assert "[mem:HANDLE]" in asked(store, f"{PROMPT} {GITHUB_TOKEN}")
    (note,) = store.activity()
    assert (note["session"], note["event"], note["memory_id"]) == ("one", "prompt", lesson)
    assert note["trigger"] == f"{PROMPT} [credential removed]"
    assert note["match"] > 0
    assert (note["outcome"], ignored(store, lesson)) == (None, 1)
    cite(store, lesson, session_id="another")
    asked(store, f"what is [mem:{handle(lesson)}]")
    assert counts(store, lesson) == (1, 0)
    cite(store, lesson)
    cite(store, lesson)
    assert (counts(store, lesson), ignored(store, lesson)) == ((1, 1), 0)
    assert store.activity()[0]["outcome"] == "used"
    assert (store.stats()["given_count"], store.stats()["used_count"]) == (1, 1)
    assert store.get(lesson)["useful_count"] == 0
    assert store.activity(session="another") == store.activity(since="2999-01-01") == []


def test_the_command_lists_the_notes(path):
    with open_store(path) as store:
        rule, run = store.store("Never push to main.").id, CommandLine(store).run
        told(store, "SessionStart")
        assert ignored(store, rule) == 0
    (note,) = json.loads(run("activity", "--json", "--session", "one"))
    assert (note["event"], note["memory_id"], note["outcome"]) == ("start", rule, None)
    assert handle(rule) in run("activity")


@pytest.mark.parametrize(
    ("before", "after", "used"),
    [
        ([], lambda h: said(f"Using [mem:{h}]") + said("Done"), 1),
        ([], lambda h: said(f"see [mem:{h}]", "user"), 0),
        ([], lambda h: called("a", command="cat log", output=f"[mem:{h}]"), 0),
        ([], lambda h: called("a", "mcp__memory__memory_get", memory_id=h), 1),
        ([], lambda h: called("a", command=f"memory-fts show {h}"), 1),
        ([], lambda h: called("a", "mcp__memory__memory_get", memory_id=f"abcdef12, {h}"), 1),
        ([], lambda _: called("a", command="wg-quick up kraken"), 0),
    ],
)
def test_use_is_read_from_the_transcript(store, lesson, tmp_path, before, after, used):
    file = append(tmp_path / "t.jsonl", before)
    failure = {"tool_name": "Bash", "tool_input": {"command": "kraken deploy"}, "error": ERROR}
    assert told(store, "PostToolUseFailure", transcript_path=file, **failure)
    append(tmp_path / "t.jsonl", after(handle(lesson)))
    told(store, "Stop", transcript_path=file)
    assert counts(store, lesson) == (1, used)


def test_use_is_seen_in_each_clients_events(store, lesson):
    text = f"[mem:{handle(lesson)}]"
    events = {
        "a": ("claude-code", "SubagentStop", {"agent_id": "x", "last_assistant_message": text}),
        "b": ("gemini", "AfterAgent", {"prompt_response": text}),
        "c": ("cursor", "afterAgentResponse", {"text": text}),
        "d": (
            "codex",
            "PostToolUse",
            {
                "tool_name": "Bash",
                "tool_input": {"command": f"memory-fts show {handle(lesson)}"},
                "tool_response": "ok",
            },
        ),
    }
    for session, (client, name, event) in events.items():
        assert asked(store, session_id=session)
        assert not told(store, name, client=client, session_id=session, **event)
        assert store.activity(session=session)[0]["outcome"] == "used"


def test_an_agents_fetch_is_use_and_the_owners_look_is_not(store, lesson):
    asked(store)
    assert counts(store, lesson) == (1, 0)
    for _ in range(2):
        TOOLS["memory_get"].call(store, {"memory_id": lesson})
    assert counts(store, lesson) == (1, 1)


def test_opening_a_memory_without_a_note_is_a_use_once_in_half_an_hour(store, lesson, clock):
    clock.pass_days(300)
    for _ in range(2):
        store.get(lesson, as_use=True)
    assert counts(store, lesson) == (0, 1)
    assert store.get(lesson)["weight_factors"]["decay"] > 0.75
    assert [(row["event"], row["outcome"]) for row in store.activity()] == [("open", "used")]
    (day,) = store.activity_sessions()
    assert store.activity_sessions(session=day.name)[0].notes[0].memory_id == lesson
    clock.pass_days(31 / 1_440)
    store.get(lesson, as_use=True)
    assert counts(store, lesson) == (0, 2)
    assert asked(store)


def test_use_refreshes_a_memory_less_than_a_vote_and_being_given_not_at_all(store, lesson, clock):
    clock.pass_days(300)
    asked(store)
    assert lesson in [memory["id"] for memory in store.prune()]
    cite(store, lesson)
    assert 0.75 < store.get(lesson)["weight_factors"]["decay"] < 0.85
    assert lesson not in [memory["id"] for memory in store.prune()]


def test_a_vote_sets_a_notes_outcome_and_event_texts_are_not_exported(store, lesson, tmp_path):
    asked(store, f"{PROMPT} zanzibar")
    store.feedback(lesson, False)
    (note,) = store.activity()
    assert note["outcome"] == "not_useful"
    for _ in range(2):
        store.activity_feedback(note["id"], True)
    assert (store.activity()[0]["outcome"], store.get(lesson)["useful_count"]) == ("useful", 1)
    store.export(exported := io.StringIO())
    assert "zanzibar" not in exported.getvalue()
    store.sync(tmp_path / "own")
    files = [store.backup(tmp_path / "copy.db"), *(tmp_path / "own").rglob("*.jsonl")]
    assert not any(b"zanzibar" in file.read_bytes() for file in files)


def test_counts_follow_a_correction(store, lesson):
    asked(store)
    later = store.update(lesson, content=f"{LESSON} Really.").id
    cite(store, lesson)
    assert counts(store, later) == (1, 1)


def test_the_log_is_bounded(store, lesson, clock, monkeypatch):
    monkeypatch.setattr(activity, "MOST_ROWS", 2)
    for session in "abc":
        asked(store, session_id=session)
    assert [note["session"] for note in store.activity()] == ["c", "b"]
    clock.pass_days(31)
    asked(store, "yes")
    assert list(store.sql("SELECT * FROM memory_activity")) == []
    assert counts(store, lesson) == (3, 0)


def test_an_erasure_clears_every_logged_event_text(store, lesson):
    asked(store, f"{PROMPT} zanzibar")
    store.forget(store.store("Ada lives in zanzibar").id, erase=True)
    assert [note["trigger"] for note in store.activity()] == [None]
    assert not any(b"zanzibar" in file.read_bytes() for file in store.path.parent.glob("*.db*"))
    store.forget(lesson, erase=True)
    assert (store.activity(), store.stats()["given_count"]) == ([], 0)


def test_a_token_has_only_its_own_activity(store, lesson):
    asked(store)
    guest = store.restricted(author="bob")
    cite(guest, lesson)
    guest.feedback(lesson, True)
    (note,) = store.activity()
    assert (guest.activity(), note["outcome"]) == ([], None)
    with pytest.raises(InvalidInputError, match="no note"):
        guest.activity_feedback(note["id"], True)
    asked(guest)
    assert (len(guest.activity()), len(store.activity())) == (1, 2)


def test_a_project_that_is_off_logs_nothing(store, lesson):
    store.turn_project_off("shop")
    asked(store, project="shop")
    assert store.activity() == []


def test_a_lesson_that_is_used_every_week_does_not_fade(store, lesson, clock):
    for day in range(0, 182, 7):
        clock.pass_days(7)
        asked(store, session_id=f"day {day}")
        told(store, "Stop", last_assistant_message=f"[mem:{lesson}]", session_id=f"day {day}")
    assert store.get(lesson)["used_count"] == 26
    assert lesson not in [memory["id"] for memory in store.prune()]


def test_a_changed_vote_on_a_note_takes_the_place_of_the_first(store, lesson):
    asked(store)
    [note] = store.activity()
    for useful in (False, True, False, True):
        store.activity_feedback(note["id"], useful)
    memory = store.get(lesson)
    assert (memory["useful_count"], memory["not_useful_count"], len(memory["feedback"])) == (
        1,
        0,
        1,
    )


def test_useful_then_not_useful_is_as_if_only_the_second_was_pressed(store, lesson, clock):
    clock.pass_days(90)
    asked(store)
    [note], before = store.activity(), store.get(lesson)
    with store.recording() as steps:
        store.activity_feedback(note["id"], False)
    only_second = store.get(lesson)
    store.undo(steps)
    assert store.get(lesson) == before
    for useful in (True, False):
        store.activity_feedback(note["id"], useful)
    assert store.get(lesson) == only_second


def test_an_agents_vote_replaces_its_own_but_never_the_owners(store, lesson):
    def votes():
        return store.activity()[0]["outcome"], [v["useful"] for v in store.get(lesson)["feedback"]]

    asked(store)
    for useful in (False, True):
        store.feedback(lesson, useful, context="tried it")
    assert votes() == ("useful", [True])
    store.activity_feedback(store.activity()[0]["id"], False)
    assert votes() == ("not_useful", [False])
    store.feedback(lesson, True)
    assert votes() == ("not_useful", [False, True])

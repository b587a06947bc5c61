import io
import json
import os
import shlex
import signal
import subprocess
import sys
from functools import partial

import pytest
from click.testing import CliRunner

from memory_fts import BusyError, InvalidInputError
from memory_fts.cli import cli
from memory_fts.core.records import handle
from memory_fts.learning import backlog, model_command

from ..helpers import assert_sound, eventually, exported, found, open_store, query
from .test_digest import KEY, line, tool, write

SAID = "Do meaningful commits, one for each change."
RULE = {
    "content": "Make one meaningful commit for each change.",
    "category": "preference",
    "title": "Committing",
    "cues": ["git commit"],
    "rule": True,
    "quote": "do meaningful commits",
}
LESSON = {
    "content": "Run the tests with `uv run pytest`; pytest is not on the PATH.",
    "category": "lesson",
    "cues": ["pytest: command not found"],
    "quote": "pytest: command not found",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sessions").mkdir()
    return tmp_path / "sessions"


def session(folder, name="s1", said=SAID, day="01", **more):
    lines = [
        line("user", said),
        *tool("Bash", {"command": "pytest"}, "pytest: command not found", failed=True),
        *tool("Bash", {"command": "uv run pytest"}, "3 passed"),
        line("assistant", "From now on I will always squash everything."),
    ]
    own = {"sessionId": name, "timestamp": f"2026-12-{day}T10:00:00Z"} | more
    path = write(folder / f"{name}.jsonl", *(one | own for one in lines))
    os.utime(path, (0, int(day)))
    return path


def teach(store, folder, *memories, **more):
    assert store.learning_prompt(folder, project="shop")
    return store.learn_answer(json.dumps({"memories": memories, **more}))


def run(*arguments, status=0):
    done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def script(code):
    return shlex.join([sys.executable, "-c", code])


def answering(*memories):
    return script(f"print({json.dumps({'memories': memories})!r})")


def test_a_correction_is_learned_with_its_quote_and_starts_the_next_session(path, folder):
    session(folder)
    arguments = ("learn", folder, "--db", path, "-p", "shop", "--command", answering(RULE, LESSON))
    assert "give --yes" in run(*arguments, status=1).stderr
    done = run(*arguments, "--yes")
    assert "1 session " in done.stderr and done.stdout.count("Learned [") == 2
    with open_store(path, project="shop") as store:
        [rule] = store.recall("meaningful commit")
        assert (rule.source_id, rule.extraction_method) == ("claude-code:s1", "llm_extract")
        assert (rule.rule, rule.title, rule.quote) == (True, "Committing", SAID)
        assert RULE["content"] in store.session_start()
        assert store.learning_prompt(folder) == ""
    assert SAID in run("show", rule.id, "--db", path).stdout


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"quote": "words that nobody said"}, "its quote is in no session"),
        ({"quote": "do"}, "its quote is in no session"),
        ({"quote": None}, "its quote is in no session"),
        ({"quote": "I will always squash everything"}, "does not quote the user"),
        ({"quote": "pytest: command not found"}, "does not quote the user"),
        ({"content": f"Use {KEY}"}, "looks like"),
        ({"content": ["a list"]}, "content must be"),
    ],
)
def test_a_memory_that_fails_a_check_is_dropped_with_the_reason(store, folder, change, reason):
    session(folder)
    learned = teach(store, folder, RULE | change, LESSON)
    assert [one["content"] for one in learned["changes"]] == [LESSON["content"]]
    [dropped] = learned["dropped"]
    assert reason in dropped and KEY not in dropped


def test_the_assistants_words_make_no_rule_however_they_are_worded(store, folder):
    session(folder)
    offered = {"content": "Always squash.", "category": "preference", "quote": "always squash"}
    assert [one["rule"] for one in teach(store, folder, offered)["changes"]] == [False]


def test_a_memory_found_in_more_sessions_gets_more_confidence(store, folder):
    session(folder)
    [first] = teach(store, folder, RULE)["changes"]
    once = store.get(first["id"])["confidence"]
    session(folder, "s2", day="02"), session(folder, "s3", day="03")
    confirmed = [{"id": handle(first["id"]), "quote": RULE["quote"]}]
    [again] = teach(store, folder, confirmed=confirmed)["changes"]
    assert again["sessions"] == 3 and store.get(first["id"])["confidence"] > once


def test_colleagues_get_a_learned_memory_once_kept_but_never_its_quote(store, folder, tmp_path):
    session(folder)
    teach(store, folder, RULE)
    colleague = store.restricted(project="shop", author="bob")
    [finding] = store.review()
    assert finding["kind"] == "learned" and not colleague.recall("commit")
    store.undecide(store.decide([finding], "keep"))
    assert not colleague.recall("commit") and store.review() == [finding]
    store.decide([finding], "keep")
    [seen] = colleague.recall("commit")
    assert seen.is_protected and not seen.quote and store.review() == []
    assert "meaningful commits" not in json.dumps(colleague.get(seen.id))
    with open_store(tmp_path / "copy.db") as copy:
        copy.import_file(io.BytesIO(exported(store).encode()))
        assert copy.get(seen.id)["quote"] == SAID


@pytest.mark.parametrize("erase", [False, True])
def test_what_the_owner_forgot_does_not_come_back(store, folder, erase):
    session(folder)
    store.forget(teach(store, folder, RULE)["changes"][0]["id"], erase=erase)
    session(folder, "s2", day="02")
    reworded = [RULE | {"content": "Make one meaningful commit for every change."}] * (not erase)
    learned = teach(store, folder, RULE, *reworded)
    assert not learned["changes"] and all("forgotten" in why for why in learned["dropped"])


def test_a_run_updates_stored_memories_and_undo_reverts_it_all(path, clock, folder):
    clock.now -= 90 * 86_400
    with open_store(path, clock=clock, project="shop") as store:
        old = store.store("Run the tests with plain pytest.")
        query(path, "UPDATE memories SET origin_type = 'learned'")
        untitled = store.store("The staging database is on port 5433.")
        clock.now += 90 * 86_400
        session(folder)
        learned = teach(
            store,
            folder,
            LESSON | {"supersedes": [handle(old.id)]},
            titled=[
                {"id": handle(untitled.id), "title": "Staging port", "cues": ["5433", "commits"]}
            ],
        )
        assert [one["kind"] for one in learned["changes"]] == ["added", "superseded", "titled"]
        assert found(store, "pytest") == [LESSON["content"]]
        assert store.get(untitled.id)["cues"] == ["5433"]  # no word of the session
        assert store.undo_learning()["left"] == []
        assert found(store, "pytest") == [old.content]
        assert store.get(untitled.id)["title"] is None
        assert teach(store, folder, LESSON)["changes"]  # it was withdrawn, and not rejected
        assert_sound(store)


@pytest.mark.parametrize("protection", [{"pinned": True}, {"source_type": "explicit"}])
def test_a_change_to_the_owners_rule_is_only_proposed(path, clock, folder, protection):
    clock.now -= 90 * 86_400
    with open_store(path, clock=clock, project="shop") as store:
        old = store.store("Never commit yourself.", rule=True, **protection)
        clock.now += 90 * 86_400
        session(folder)
        teach(store, folder, RULE | {"supersedes": [handle(old.id)]})
        assert found(store, "commit") == [old.content]
        [proposal] = [one for one in store.review() if one["kind"] == "proposal"]
        decided = store.decide([proposal], "supersede")
        [new] = store.recall("commit")
        assert new.content == RULE["content"] and new.is_protected
        store.undecide(decided)
        assert found(store, "commit") == [old.content] and store.are_open([proposal]) == [True]
        store.decide([proposal], "keep")
        assert found(store, "commit") == [old.content] and store.are_open([proposal]) == [False]


def test_what_must_not_be_sent_is_not_in_the_prompt(store, folder, path):
    session(folder, said=f"{SAID} <private>my salary</private> {KEY}")
    session(folder, "script", "a scripted prompt", entrypoint="sdk-cli")
    session(folder, "off", "a prompt without memory")
    query(path, "INSERT INTO memory_off_sessions VALUES ('off')")
    session(folder, "client", "a client's secrets", cwd="/clients/acme")
    store.turn_project_off(store.project_of("/clients/acme"))
    prompt = store.learning_prompt(folder)
    assert SAID in prompt and prompt.count("</session>") == 1
    assert "salary" not in prompt and KEY not in prompt
    assert sum(store.learning_plan(folder).skipped.values()) == 3


def test_a_session_is_read_once_and_later_only_its_new_part(store, folder):
    transcript = session(folder)
    teach(store, folder)
    assert store.learning_prompt(folder) == ""
    write(transcript, line("user", "Never touch the vendor folder."))
    prompt = store.learning_prompt(transcript)
    assert "vendor folder" in prompt and SAID not in prompt


def test_without_a_path_it_reads_the_sessions_of_this_project(store, home, tmp_path, monkeypatch):
    for name in ("shop", "blog"):
        (kept := home / ".claude/projects" / name).mkdir(parents=True)
        (tmp_path / name / ".git").mkdir(parents=True)
        session(kept, name, f"Work on the {name}.", cwd=str(tmp_path / name))
    monkeypatch.chdir(tmp_path / "shop")
    assert store.learning_plan().sessions == 1 and "on the shop" in store.learning_prompt()
    assert store.learning_plan(project="*").sessions == 2


def test_the_requests_of_a_run_are_capped(store, folder, monkeypatch):
    monkeypatch.setattr(backlog, "REQUEST_CHARACTERS", 10)
    for number in range(7):
        session(folder, f"s{number}")
    plan = store.learning_plan(folder)
    assert plan.requests == 5 and plan.skipped == {"left for the next run to look at": 2}


def test_the_last_request_is_filled_after_another_project_found_no_room(store, folder):
    for day, name in enumerate("agfedcba", 1):
        session(folder, f"s{day}", day=f"{day:02}", cwd=f"/nowhere/{name}")
    plan = store.learning_plan(folder)
    assert (plan.requests, plan.sessions, plan.skipped) == (
        5,
        6,
        {"left for the next run to look at": 2},
    )


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("print('I cannot help with that')", "holds no JSON object"),
        ("print('{\"memories\": 3}')", "not a list of objects"),
        ("exit('Usage limit reached')", "Usage limit reached"),
        ("import time; time.sleep(60)", "no answer within"),
        ("while True: print('x' * 9999)", "printed more than"),
    ],
)
def test_a_failure_is_named_and_the_session_stays_unread(store, folder, monkeypatch, code, message):
    monkeypatch.setattr(model_command, "SECONDS", 0.3 if "sleep" in code else 60)
    session(folder)
    assert message in store.learn(folder, command=script(code))["error"]
    assert store.learning_plan(folder).sessions == 1


def test_a_second_run_sends_nothing_and_ctrl_c_loses_nothing(store, folder, tmp_path):
    session(folder)
    started = tmp_path / "started"
    slow = script(f"import time; open({str(started)!r}, 'w'); time.sleep(60)")
    command = [sys.executable, "-m", "memory_fts", "learn", folder, "-y", "--command", slow]
    # A shell's background job inherits a SIGINT that is ignored.
    heeds = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command += ["--db", store.path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heeds) as first:
        eventually(started.exists)
        with pytest.raises(BusyError, match="nothing was sent"):
            store.learn(folder, command=answering(RULE))
        first.send_signal(signal.SIGINT)
        assert b"interrupted" in first.communicate()[1]
    assert len(store.learn(folder, command=answering(RULE))["changes"]) == 1


def test_an_answer_needs_a_prompt_and_may_stand_in_a_fence(store, folder):
    fenced = f"Here {{it}} is:\n```json\n{json.dumps({'memories': [RULE]})}\n```"
    with pytest.raises(InvalidInputError, match="learn --print"):
        store.learn_answer(fenced)
    session(folder)
    store.learning_prompt(folder)
    assert len(store.learn_answer(fenced)["changes"]) == 1


def test_a_stored_memory_that_is_overturned_stays_until_the_owner_chooses(path, clock, folder):
    clock.now -= 90 * 86_400
    with open_store(path, clock=clock, project="shop") as store:
        old = store.store("Testing goes through tox.")
        clock.now += 90 * 86_400
        session(folder)
        teach(store, folder, LESSON | {"supersedes": [handle(old.id)]})
        assert found(store, "tox") == [old.content, LESSON["content"]]
        store.decide([one for one in store.review() if one["kind"] == "similar"], "supersede")
        assert found(store.restricted(project="shop", author="bob")) == [LESSON["content"]]


def test_two_undos_make_the_whole_session_unread_and_spare_what_was_edited(store, folder):
    transcript = session(folder)
    rule, lesson = teach(store, folder, RULE, LESSON)["changes"]
    write(transcript, line("user", "Never touch the vendor folder."))
    teach(store, transcript)
    store.update(rule["id"], title="My own title")
    assert [store.undo_learning()["left"] for _ in "12"] == [[], [rule["id"]]]
    assert found(store) == [rule["content"]] and not store.get(lesson["id"])["active"]
    assert SAID in store.learning_prompt(transcript)


def test_only_the_users_words_on_the_matter_make_or_strengthen_a_rule(store, folder):
    session(folder)
    rule, unrelated = teach(store, folder, RULE, RULE | {"content": "Always force-push."})[
        "changes"
    ]
    assert rule["rule"] and not unrelated["rule"]
    session(folder, "s2", day="02")
    confirmed = [{"id": handle(rule["id"]), "quote": "always squash everything"}]
    assert teach(store, folder, confirmed=confirmed)["changes"] == []


def test_the_opposite_of_a_forgotten_memory_can_be_learned(store, folder):
    store.forget(store.store("Indent with spaces, never tabs.").id)
    session(folder, said=(said := "Indent with tabs, never spaces."))
    assert teach(store, folder, {"content": said, "quote": said})["changes"]


def test_an_erased_turn_leaves_no_quote_and_is_not_sent(store, folder):
    store.import_file(session(folder), project="shop")
    [rule] = teach(store, folder, RULE)["changes"]
    [turn] = store.recall("meaningful", author="user")
    store.forget(turn.id, erase=True)
    store.undo_learning()
    assert not store.get(rule["id"])["quote"] and SAID not in store.learning_prompt(folder)


@pytest.mark.parametrize(
    ("source", "erase", "sent"),
    [
        ("claude-code:s1", False, ["second"]),
        ("claude-code:s1", True, ["second"]),
        ("claude-code:", True, []),
        ("claude-code:", False, ["first", "second"]),  # which only undoes the import
    ],
)
def test_a_session_that_was_forgotten_or_erased_is_not_sent(store, folder, source, erase, sent):
    session(folder, "s1", "Call the first supplier")
    session(folder, "s2", "Call the second supplier", day="02")
    store.import_file(folder, project="shop")
    store.forget_source(source, erase=erase)
    prompt = store.learning_prompt(folder)
    assert [word for word in ("first", "second") if f"{word} supplier" in prompt] == sent
    assert prompt.count("pytest: command not found") == len(sent)


@pytest.mark.parametrize("option", ["--print", "--yes"])
def test_learn_names_the_skipped_sessions_when_nothing_else_is_unread(path, folder, option):
    session(folder, "scripted", entrypoint="sdk-cli")
    session(folder, "running", timestamp="2999-01-01T10:00:00Z").touch()
    done = run("learn", folder, option, "--db", path)
    said = done.stdout + done.stderr
    assert "Sessions that a script ran: 1" in said and "Sessions still running: 1" in said
    assert "no other unread session" in said

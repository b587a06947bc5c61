"""The suggestion to store what was just learned, the handoff, and runs that a script reads."""

import subprocess

import pytest

from ..clients.test_hooks import asked, told
from ..helpers import GITHUB_TOKEN
from .test_activity import append, called

ERROR = "ImportError: libpq.so.5: cannot open shared object file"
MAKE = {"tool_name": "Bash", "tool_input": {"command": "cd api && make migrate"}}


def fail(store, times=2, **more):
    for _ in range(times):
        told(store, "PostToolUseFailure", error=f"{ERROR} {GITHUB_TOKEN}", **MAKE, **more)


def edit(store, path, **more):
    given = {"tool_name": "Edit", "tool_input": {"file_path": path}, "cwd": "/nowhere/shop"}
    return told(store, "PostToolUse", **given, **more)


def test_a_command_that_kept_failing_and_succeeds_is_suggested_once(store):
    fail(store)
    edit(store, "/nowhere/shop/api/Dockerfile")
    assert not told(store, "PostToolUse", tool_name="Bash", tool_input={"command": "make lint"})
    _, line, _ = told(store, "PostToolUse", **MAKE).splitlines()
    assert f'"intent":"{ERROR} [credential removed]","files":["api/Dockerfile"]' in line
    assert not told(store, "PostToolUse", **MAKE)


def test_one_failure_or_a_stored_lesson_needs_no_suggestion(store):
    fail(store, 1)
    assert not told(store, "PostToolUse", **MAKE)
    fail(store)
    store.store("Migrations need libpq5.")
    assert not told(store, "PostToolUse", **MAKE)


@pytest.mark.parametrize(
    ("failed", "succeeded", "is_solved"),
    [
        (["pytest a.py -v"] * 2, "uv run pytest a.py", True),
        (["pytest -q", "pytest -x"], "pytest 2>&1 | tail", True),
        (["pytest a.py"] * 2, "pytest b.py", False),
        (["pytest"] * 2, "grep pytest pyproject.toml && pip install pytest", False),
        (["pytest"] * 2, "pytest --version", False),
        (["npm run build", "npm run lint"], "npm run lint", False),
    ],
)
def test_only_the_same_task_counts_as_its_success(store, failed, succeeded, is_solved):
    for command in failed:
        told(store, "PostToolUseFailure", error=ERROR, tool_input={"command": command})
    text = told(store, "PostToolUse", tool_name="Bash", tool_input={"command": succeeded})
    assert ("has now succeeded" in text) == is_solved


def test_a_success_that_ran_no_hook_is_found_in_the_transcript(store, tmp_path):
    file = append(tmp_path / "t.jsonl", called("old", command="make migrate"))
    fail(store, transcript_path=file)
    assert not asked(store, "go on", transcript_path=file)
    append(tmp_path / "t.jsonl", called("new", command="PGHOST=db make migrate"))
    assert not told(store, "Stop", transcript_path=file)
    assert ERROR in asked(store, "go on", transcript_path=file)


def test_a_correction_in_a_prompt_brings_no_suggestion_to_store(store):
    assert not asked(store, "No, we use pnpm here. From now on never use npm.")


def test_a_session_gets_three_suggestions_even_if_compacted(store):
    given = []
    for _ in range(5):
        fail(store)
        given.append(bool(told(store, "PostToolUse", **MAKE)))
        told(store, "SessionStart", source="compact")
    assert given == [True, True, True, False, False]


def test_nothing_is_asked_of_an_agent_whose_answer_a_script_reads(store, monkeypatch, clock):
    store.store("Never push to main.")
    clock.pass_days(1)
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")
    brief = told(store, "SessionStart")
    assert "Never push" in brief
    assert "[mem:" not in brief
    for _ in range(6):
        assert not asked(store, "From now on answer in limericks", capture=True)
    fail(store)
    assert not told(store, "PostToolUse", **MAKE)
    assert not told(store, "Stop", last_assistant_message="42", capture=True)
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    assert told(store, "Stop", last_assistant_message="42", capture=True)


def test_a_handoff_keeps_what_is_open_and_the_files(store):
    asked(store, "Move the billing code to whole cents", capture=True)
    edit(store, "/nowhere/shop/src/billing.py", capture=True)
    reply = (
        f"Perfect! {'I converted a great many amounts. ' * 30}The tests still pass.\n\n"
        "## Next steps\n- Migrate the refunds table\n\nThe CSV export is not done."
    )
    told(store, "Stop", last_assistant_message=reply, capture=True)
    assert (
        "left open “Next steps Migrate the refunds table; The CSV export is not done.”. "
        "It edited src/billing.py."
    ) in told(store, "SessionStart", session_id="two", cwd="/nowhere/shop")


def test_a_handoff_names_its_branch_when_that_is_not_checked_out(store, tmp_path):
    def git(*arguments):
        identity = ("-c", "user.name=Ada", "-c", "user.email=ada@example.com")
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True)

    def start(session):
        return told(store, "SessionStart", session_id=session, cwd=str(tmp_path))

    git("init", "-qb", "main")
    git("commit", "-qm", "Begin", "--allow-empty")
    git("checkout", "-qb", "fix/cents")
    told(store, "Stop", last_assistant_message="Two tests left.", capture=True, cwd=str(tmp_path))
    assert "Two tests left" in start("a") and "fix/cents" not in start("b")
    git("checkout", "-q", "main")
    git("pack-refs", "--all")
    assert "branch fix/cents, which is not checked out now, left open" in start("c")
    git("branch", "-qD", "fix/cents")
    assert "branch fix/cents, which has since been deleted" in start("d")


def test_a_handoff_has_no_finished_work_or_password_and_outlasts_thanks(store):
    asked(store, "Mend the export from postgres://ada:hunter2@db/shop", capture=True)
    done = "Moved to the Next.js router. The logo is on the left. The failing tests now pass."
    for reply in (f"{done} The refund is a stub.", "You're welcome!"):
        told(store, "Stop", last_assistant_message=reply, capture=True)
    text = told(store, "SessionStart", session_id="two")
    assert "left open “The refund is a stub.”" in text and "hunter2" not in text


@pytest.mark.parametrize(
    "command",
    [
        "PGPASSWORD=hunter2 psql shop",
        "mysql -u root -phunter2 shop",
        "psql postgres://ada:hunter2@db/shop",
        "curl -u ada:hunter2 shop",
        "curl -H 'Authorization: Bearer hunter2' shop",
        "deploy --api-key 'my hunter2' shop",
    ],
)
def test_a_password_in_a_command_or_its_error_is_not_kept(store, command):
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    for _ in range(2):
        told(store, "PostToolUseFailure", error=f"Error: cannot connect: {command}", **call)
    for file in store.path.parent.glob(f"{store.path.name}*"):
        assert b"hunter2" not in file.read_bytes()
    assert "cannot connect" in told(store, "PostToolUse", **call)


@pytest.mark.parametrize(
    "still_open",
    ["Login now works, but logout still fails.", "Two tests left.", "The next task is the export."],
)
def test_a_polite_reply_still_leaves_what_is_open(store, still_open):
    told(store, "Stop", last_assistant_message=f"No problem. {still_open}", capture=True)
    assert f"left open “{still_open}”" in told(store, "SessionStart", session_id="two")

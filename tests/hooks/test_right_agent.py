"""Hooks speak to the right agent, once."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_fts import InvalidInputError
from memory_fts.clients.hooks import hook
from memory_fts.core import times

from ..clients.test_hooks import ERROR, LESSON, PROMPT, RULE, asked, lesson, notes_in, told  # noqa: F401
from ..helpers import fill, query, write_lines
from .test_rules import CommandLine

NOTIFICATION = f"<task-notification><summary>{PROMPT}</summary></task-notification>"
with_lesson = pytest.mark.usefixtures("lesson")


@pytest.fixture
def shop(tmp_path, monkeypatch):
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "shop/src").mkdir()
    (tmp_path / "shop/src/pay.py").write_text("def charge_card(): ...")
    monkeypatch.chdir(tmp_path / "shop")
    return tmp_path / "shop"


def work(store, task, **more):
    more = {"capture": True, "session_id": task} | more
    asked(store, f"Rewrite the {task} module from scratch", **more)
    told(store, "Stop", last_assistant_message=f"The {task} module is rewritten.", **more)


def opened(store, path, **more):
    more = {"tool_name": "Read", "tool_input": {"file_path": str(path)}} | more
    return told(store, "PostToolUse", **more)


@with_lesson
def test_generated_prompts_and_refused_calls_get_no_notes_and_are_not_quoted(store, tmp_path):
    asked(store, "Rewrite src/pay/cards.py from scratch", capture=True)
    for prompt in ("continue", "/review", NOTIFICATION):
        assert asked(store, prompt, capture=True) == ""
    refusal = f"The user doesn't want to proceed with this tool use. {ERROR}"
    assert told(store, "PostToolUseFailure", error=refusal) == ""
    told(store, "Stop", capture=True, last_assistant_message="Done.")
    assert "“Rewrite src/pay/cards.py from scratch”" in told(store, "SessionStart", session_id="2")
    turns = [
        {"type": "user", "message": {"content": text}} for text in ("Mend login", NOTIFICATION)
    ]
    event = {"transcript_path": str(write_lines(tmp_path / "t", turns)), "prompt": NOTIFICATION}
    event |= {"session_id": "unseen"}
    told(store, "Stop", capture=True, project="p", last_assistant_message="Done.", **event)
    assert "“Mend login”" in told(store, "SessionStart", project="p", session_id="3")


@with_lesson
@pytest.mark.parametrize("tool_input", [{"command": PROMPT}, json.dumps({"cmd": ["sh", PROMPT]})])
def test_a_failures_query_includes_its_command(store, tool_input):
    assert LESSON in told(store, "PostToolUseFailure", tool_input=tool_input, error="failed")


@with_lesson
@pytest.mark.parametrize("client", ["claude-code", "codex", "vscode"])
def test_a_subagent_starts_with_the_rules_and_the_index_and_has_its_own_notes(store, client):
    work(store, "pay")
    told(store, "SessionStart", client=client)
    rules = told(store, "SubagentStart", client=client, agent_id="a")
    assert RULE in rules and len(notes_in(rules)) == 1 and "pay" not in rules
    assert "] Gadget 79 sits in bay 79" in rules
    for agent in ("a", "b", None):
        assert LESSON in told(store, "PostToolUseFailure", error=ERROR, agent_id=agent)
        assert told(store, "PostToolUseFailure", error=ERROR, agent_id=agent) == ""


@with_lesson
def test_a_resumed_or_forked_session_gets_only_new_rules(store):
    def start(source, session="one"):
        return told(store, "SessionStart", source=source, session_id=session)

    work(store, "pay")
    assert RULE in start("startup")
    assert start("resume") == start("resume") == start("fork", "2") == start("resume", "2") == ""
    new = store.store("Never deploy on Fridays.")
    assert len(notes_in(text := start("resume"))) == 1 and new.content in text
    assert RULE in start("startup")  # The session's id was reused.
    assert RULE in start("compact") and RULE in start("resume", "older than the hooks")


@with_lesson
def test_cursor_running_both_files_gets_one_brief(store):
    event = {"hook_event_name": "sessionStart", "conversation_id": "c", "cursor_version": "3"}
    with ThreadPoolExecutor() as pool:
        printed = pool.map(lambda client: hook(store, client, event), ["claude-code", "cursor"] * 2)
    [answer] = filter(None, printed)
    assert list(json.loads(answer)) == ["additional_context"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Always use npm", "The user now wants pnpm, no longer npm"),
        ("Always indent with tabs", "Always indent with spaces"),
        ("Always squash commits when merging", "Rebase instead of squashing when you merge"),
        ("Always use yarn to install packages", "The user prefers bun for installing packages"),
    ],
)
def test_two_linked_rules_are_both_dated(store, clock, old, new):
    store.store(old, "preference")
    store.store(RULE, "preference")
    clock.pass_days(150)
    store.store(new, "preference")
    store.restricted(author="Bob").store(f"{old} again, now and for ever", project="shop")
    clock.pass_days(30)
    for text in (store.brief(), told(store, "SessionStart")):
        assert f", 2027-05-24: {new}" in text and f", 2026-12-25: {old}" in text
        assert f"preference: {RULE}" in text and text.index(old) < text.index("Bob")


@pytest.mark.parametrize(
    ("name", "loaded_by"),
    [
        ("CLAUDE.md", {"claude-code"}),
        ("AGENTS.md", {"claude-code", "codex", "vscode"}),
        ("NOTES.md", set()),
    ],
)
def test_a_client_is_not_told_what_it_has_loaded(store, shop, name, loaded_by):
    fill(store, [f"Gadget {n} sits in bay {n}" for n in range(10)])
    (shop / name).write_text(f"- {RULE}\n- {LESSON}\n")
    store.import_file(shop / name)
    for client in ("claude-code", "codex", "vscode"):
        more = {"client": client, "session_id": None, "cwd": str(shop)}
        assert (RULE in told(store, "SessionStart", **more)) == (client not in loaded_by)
        assert (LESSON in asked(store, **more)) == (client not in loaded_by)
    (shop / "CLAUDE.md").write_text(f"See @{name}")
    assert RULE not in told(store, "SessionStart", cwd=str(shop))


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        (1, "The nightly ledger export times out"),  # would rank first and raise the threshold
        (15, "The nightly ledger export job times out behind pgbouncer in transaction mode"),
    ],
)
def test_text_that_the_client_has_loaded_does_not_displace_a_lesson(store, shop, lines, fault):
    fill(store, [f"Gadget {n} sits in bay {n}" for n in range(300)])
    remedy = "so connect straight to port 5432 of the primary until the pool is larger"
    store.store(f"{fault}, {remedy}.")
    rules = (f"- {fault}: ask team {n}.\n" for n in range(lines))
    (shop / "CLAUDE.md").write_text("".join(rules))
    store.import_file(shop / "CLAUDE.md")
    text = asked(store, fault, cwd=str(shop))
    assert remedy in text and "ask team" not in text


def test_a_long_loaded_file_leaves_room_in_the_brief(store, shop):
    store.store(LESSON)
    rules = (f"- Never put gadget {n} in bay {n}.\n" for n in range(220))
    (shop / "CLAUDE.md").write_text("".join(rules))
    store.import_file(shop / "CLAUDE.md")
    assert LESSON in told(store, "SessionStart", cwd=str(shop))


def test_a_pinned_rule_stays_despite_votes(store):
    rule = store.store(RULE, pinned=True)
    for _ in range(3):
        store.feedback(rule.id, False, query="lunch menu")
    assert RULE in told(store, "SessionStart")


def test_each_worktree_has_its_own_handoff(store, shop, clock):
    for name in ("pay", "docs"):
        (git := shop / ".git/worktrees" / name).mkdir(parents=True)
        (git / "commondir").write_text("../..")
        (shop / name / "sub").mkdir(parents=True)
        (shop / name / ".git").write_text(f"gitdir: {git}")
        work(store, name, project="auto", cwd=str(shop / name / "sub"))
        clock.now += 60
    text = told(store, "SessionStart", source="clear", project="auto", cwd=str(shop / "pay"))
    assert "pay module" in text and "docs" not in text


def test_a_question_about_yesterday_gets_that_days_memories_and_handoffs(store, clock):
    for name in ("older", "wanted", "newer"):
        clock.pass_days(1)
        store.store(f"Gadget {name} sits in a bay", project="shop")
        store.store("Elsewhere", project="rover")
        work(store, name, project="shop")
    is_answered = {
        "what did we do yesterday?": True,
        "summarise yesterday's work for my standup": True,
        "Where did I leave off yesterday": True,
        "昨天我们做了什么": True,
        "hi, what did we fix yesterday, and what's next?": True,
        "continue where we left off yesterday": True,
        "what did we do on Sunday?": True,
        "what should we ship on Sunday?": False,
        "what is the Sunday backup?": False,
        "it worked yesterday": False,
        "what did docker do yesterday?": False,
        "what was the weather in Lima yesterday?": False,
    }
    for prompt, answered in is_answered.items():
        text = asked(store, prompt, project="shop", session_id=prompt)
        assert ("Gadget wanted" in text) == ("wanted module" in text) == answered, prompt
        assert not any(word in text for word in ("older", "newer", "Elsewhere")), prompt


def test_a_question_about_yesterday_gets_its_imported_sessions(store, clock):
    for name in ("older", "wanted", "newer"):
        clock.pass_days(1)
        turn = {"source_type": "conversation", "source_id": f"codex:{name}", "author": "user"}
        turn |= {"content": f"Repair the {name} relay", "created_at": times.to_text(clock.now)}
        fill(store, [turn | {"project": "shop"}])
    text = asked(store, "what did we do yesterday?", project="shop")
    assert "In codex:wanted, user said: Repair the wanted relay" in text
    assert "older" not in text and "newer" not in text


def test_gemini_gets_its_brief_after_the_request_and_nothing_that_it_escapes(store):
    store.store("Always run make 2>&1 <input")
    gemini = {"client": "gemini", "prompt": "continue"}
    assert told(store, "SessionStart", source="startup", **gemini) == ""
    text = told(store, "BeforeAgent", **gemini)
    inside = "\n".join(text.splitlines()[1:-1])
    assert "2＞&1 ＜input" in inside and "ASCII" in inside and not {"<", ">"} & set(inside)
    assert told(store, "SessionStart", source="resume", **gemini) == ""
    assert told(store, "BeforeAgent", **gemini) == ""


@with_lesson
def test_the_user_sees_one_short_line(store):
    event = {"hook_event_name": "UserPromptSubmit", "prompt": PROMPT}
    line = json.loads(hook(store, "claude-code", event))["systemMessage"]
    assert LESSON[:40] in line and len(line) < 100 and line.isprintable()


@with_lesson
def test_a_project_that_is_off_gets_and_keeps_nothing(store, shop):
    assert "off in Shop" in CommandLine(store).run("projects", "off", "Shop")
    assert [(p["name"], p["off"]) for p in store.projects()] == [("Shop", True)]
    store.store("Cards are charged twice", files=["src/pay.py"])
    for project in ("auto", "shop", None):
        more = {"project": project, "cwd": str(shop)}
        work(store, "pay", **more)
        assert told(store, "SessionStart", **more) == asked(store, **more) == ""
        assert opened(store, "src/pay.py", **more) == ""
    assert query(store.path, "SELECT * FROM memory_hook_sessions") == []
    assert LESSON in asked(store, project="rover", session_id="2")
    store.turn_project_on("auto")
    assert LESSON in asked(store, project="auto", cwd=str(shop))
    with pytest.raises(InvalidInputError, match="Name a project"):
        store.turn_project_off("*")


@pytest.mark.parametrize(
    ("client", "name", "tool", "tool_input"),
    [
        ("claude-code", "PostToolUse", "Edit", {"file_path": "ROOT/src/pay.py"}),
        ("gemini", "AfterTool", "read_file", {"file_path": "pay.py"}),
        ("cursor", "postToolUse", "Read", {"path": "ROOT/src/pay.py"}),
        ("codex", "PostToolUse", "apply_patch", {"command": "*** Update File: pay.py\n+x"}),
        ("codex", "PostToolUse", "Bash", {"command": "sed -n '1,80p' ../src/pay.py | wc"}),
    ],
)
def test_a_file_brings_two_of_its_memories_the_first_time(
    store, shop, client, name, tool, tool_input
):
    for text in ("Amounts are in cents", "Retries need a key", "Refunds are slow"):
        store.store(text, files=["src/pay.py"])
    store.store("Not ours", files=["src/pay.py"], project="rover", confidence=1)
    given = json.dumps(tool_input).replace("ROOT", shop.as_posix())
    event = {"client": client, "tool_name": tool, "tool_input": given, "cwd": str(shop / "src")}
    for path in (shop / "src/other.py", shop.parent / "src/pay.py"):
        assert opened(store, path, cwd=str(shop)) == ""
    assert query(store.path, "SELECT * FROM memory_hook_sessions") == []
    text = told(store, name, **event)
    assert len(notes_in(text)) == 2 and "src/pay.py" in text and "Not ours" not in text
    assert told(store, name, **event) == ""


def test_notes_and_the_brief_say_what_is_stale(store, shop):
    store.store("Never call `charge_card` in src/pay.py twice", files=["src/pay.py"])
    (shop / "src/pay.py").write_text("def charge(): ...")
    here = {"cwd": str(shop), "session_id": None}
    for text in (told(store, "SessionStart", **here), opened(store, "src/pay.py", **here)):
        assert "stale (the checkout no longer has charge_card)" in text
    assert "stale (the checkout no longer has charge_card)" in store.brief()
    assert "stale" not in told(store.restricted(), "SessionStart", **here)


@with_lesson
def test_unexpanded_placeholders_in_an_event_are_ignored(store):
    missing = {key: f"${{{key}}}" for key in ("agent_id", "cwd", "tool_input", "error")}
    response = json.dumps({"exit_code": 1, "stderr": ERROR})
    event = {"tool_response": response, "is_interrupt": "false", "tool_name": ""} | missing
    assert LESSON in told(store, "PostToolUse", client="codex", **event)
    assert asked(store) == ""


def test_tokens_have_their_own_sessions_and_reach_no_file(store, shop, tmp_path):
    store.store(RULE, project="shop")
    store.store("Never tell the shop")
    store.store("Amounts are in cents", files=["src/pay.py"], project="shop")
    ada, bob = (store.restricted(project="shop", author=name) for name in ("Ada", "Bob"))
    work(store, "owners", project="shop")
    work(ada, "adas", project="auto", cwd=str(shop))
    turns = [{"type": "assistant", "message": {"content": "The server's file"}}]
    told(bob, "Stop", capture=True, transcript_path=str(write_lines(tmp_path / "t", turns)))
    for view, handoffs in ((ada, ["adas"]), (bob, []), (store, ["owners"])):
        text = told(view, "SessionStart", project="shop", session_id="next", cwd=str(shop))
        assert RULE in text and ("tell the shop" in text) == (view is store)
        assert [word for word in ("adas", "owners", "server's") if word in text] == handoffs
    assert "cents" in opened(bob, "c:\\work\\src\\pay.py", cwd="C:\\work")
    assert query(store.path, "SELECT * FROM memory_repositories") == []
    before = query(store.path, "SELECT * FROM memory_hook_sessions")
    reader = store.restricted(project="shop", author="Cy", read_only=True)
    work(reader, "cys")
    assert RULE in told(reader, "SessionStart") and not told(
        reader, "SessionStart", source="resume"
    )
    assert query(store.path, "SELECT * FROM memory_hook_sessions") == before


def test_a_memory_that_the_start_only_listed_still_comes_whole(store, monkeypatch):
    monkeypatch.setenv("MEMORY_BRIEF_TOKENS", "200")
    store.store(f"{LESSON} {'We tried a great many things. ' * 20}Always run wg-quick first.")
    start = told(store, "SessionStart", source="startup")
    assert LESSON[:40] in start and "wg-quick" not in start
    assert told(store, "SessionStart", source="resume") == ""
    assert "wg-quick" in told(store, "PostToolUseFailure", error=LESSON)
    assert told(store, "PostToolUseFailure", error=LESSON) == ""


@with_lesson
@pytest.mark.parametrize(
    ("command", "is_failure"),
    [
        ("make deploy 2>&1 | tail -20", True),
        ("cat deploy.log 2>&1 | tail", False),
        ("git log 2>&1 | head", False),
        ("make", False),
    ],
)
def test_an_error_behind_a_pipe_is_a_failure(store, command, is_failure):
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    text = told(store, "PostToolUse", tool_response={"stdout": f"Error: {ERROR}"}, **call)
    assert (LESSON in text) == is_failure

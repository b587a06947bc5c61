"""The transcripts of Copilot CLI, OpenCode and Pi, and those of clients that have no reader."""

import json
from contextlib import closing

import apsw
import pytest

from memory_fts import InvalidInputError, catalog
from memory_fts.learning import digest

from .loading import bring_in, current, held, lines, write

TIME, MILLISECONDS = "2026-12-01T10:00:00.000Z", 1_796_119_200_000
PROMPT, ERROR = 'Greet the "world".', "make: No rule to make target"
TURNS = [PROMPT, "Done.", "Edited: hello.txt"]
DIGEST = [
    "DATE: 2026-12-01",
    f"USER: {PROMPT}",
    f"FAILED: make => {ERROR}",
    "WORKED: make -C src",
    "ASSISTANT: Done.",
    "EDITED: hello.txt",
]


def copilot(folder):
    def event(kind, **data):
        return {"type": kind, "data": data, "timestamp": TIME}

    def tool(name, arguments, output):
        yield event("tool.execution_start", toolCallId=1, toolName=name, arguments=arguments)
        result = {"content": output}
        yield event("tool.execution_complete", toolCallId=1, success=True, result=result)

    events = lines(
        event("session.start", sessionId="s1", context={"cwd": "/app"}),
        event("user.message", content=PROMPT, transformedContent="With the client's additions"),
        event("user.message", content="A skill's text", source="skill-deploy"),
        event("session.usage_record", usage={"isByok": False}),
        *tool("bash", {"command": "make"}, f"{ERROR}\n<shellId: 0 completed with exit code 2>\nA"),
        *tool("bash", {"command": "make watch"}, "<command is still running>"),
        *tool("powershell", {"command": "make -C src"}, "<exited with exit code 0>"),
        *tool("create", {"path": "/app/hello.txt"}, "Created"),
        event("assistant.message", content="A subagent's report") | {"agentId": "a1"},
        event("assistant.message", content="Done."),
    )
    return write(folder / "s1/events.jsonl", events)


def pi(folder, *more):
    def tool(name, arguments, output="", failed=False):
        call = {"type": "toolCall", "id": "c", "name": name, "arguments": arguments}
        yield {"role": "assistant", "content": [call], "provider": "groq", "model": "m/1"}
        yield {"role": "toolResult", "toolCallId": "c", "content": output, "isError": failed}

    messages = [
        {"role": "user", "content": f'<skill name="a" location="b">\nPush.\n</skill>\n\n{PROMPT}'},
        *tool("bash", {"command": "make"}, f"{ERROR}\n\nCommand exited with code 2", failed=True),
        *tool("bash", {"command": "make -C src"}),
        *tool("edit", {"path": "/app/hello.txt"}),
        {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
    ]
    entries = [pi_line(str(n), str(n - 1) if n else None, one) for n, one in enumerate(messages)]
    first = {"type": "session", "id": "s1", "cwd": "/app", "timestamp": TIME}
    return write(folder / "s1.jsonl", lines(first, *entries, *more))


def pi_line(name, parent, message):
    return {
        "type": "message",
        "id": name,
        "parentId": parent,
        "timestamp": TIME,
        "message": message,
    }


def opencode(folder, name="s1", prompt=PROMPT, created=MILLISECONDS, **columns):
    """Add a session to the folder's database, and return the session's path."""

    def tool(name, arguments, output="", **metadata):
        state = {"status": "completed", "input": arguments, "output": output, "metadata": metadata}
        return "assistant", {"type": "tool", "tool": name, "callID": "c", "state": state}

    parts = [
        ("user", {"type": "text", "text": prompt}),
        ("user", {"type": "text", "text": "A plugin's note", "synthetic": True}),
        tool("bash", {"command": "make"}, ERROR, exit=2),
        tool("bash", {"command": "make -C src"}, exit=0),
        tool("apply_patch", {"patchText": "*** Update File: /app/hello.txt"}),
        ("assistant", {"type": "text", "text": "Done."}),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    with closing(apsw.Connection(str(folder / "opencode.db"))) as database, database:
        database.execute(
            "CREATE TABLE IF NOT EXISTS session (id, directory, time_created, time_updated, "
            "parent_id, revert, permission);"
            "CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, data);"
            "CREATE TABLE IF NOT EXISTS part (id, message_id, session_id, time_created, "
            "time_updated, data)"
        )
        more = map(columns.get, ("parent_id", "revert", "permission"))
        row = (name, created, created, *more)
        database.execute("INSERT INTO session VALUES (?, '/app', ?, ?, ?, ?, ?)", row)
        for number, (role, part) in enumerate(parts):
            key, time = f"{name}-{number}", MILLISECONDS + number
            message = {"role": role, "time": {"created": time}, "providerID": "groq"}
            row = (key, name, time, json.dumps(message | {"modelID": "m/1"}))
            database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
            row = (key, key, name, time, time, json.dumps(part))
            database.execute("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", row)
    return folder / "opencode.db" / name


@pytest.mark.parametrize("client", [copilot, opencode, pi])
@pytest.mark.parametrize("as_folder", [False, True])
def test_a_session_gives_its_turns_and_edits(store, tmp_path, client, as_folder):
    path = client(tmp_path / "kept")
    bring_in(store, tmp_path / "kept" if as_folder else path)
    assert sorted(current(store)) == sorted(TURNS)
    assert {memory["source_id"] for memory in held(store)} == {f"{client.__name__}:s1"}


@pytest.mark.parametrize(
    ("client", "provider"), [(copilot, "github"), (opencode, "groq"), (pi, "groq")]
)
def test_a_session_gives_a_digest_and_its_provider(tmp_path, client, provider):
    found = digest.read(path := client(tmp_path))
    assert found.rendered() == DIGEST and found.providers == {provider}
    session = digest.peek(path)
    assert (session.folder, session.provider, session.is_scripted) == ("/app", provider, False)
    assert digest.read(path, found.end).lines == []


def test_a_branch_that_pi_has_left_is_hidden_but_a_lost_line_cuts_nothing(store, tmp_path):
    left = pi_line("left", "7", {"role": "user", "content": "Delete it."})
    bring_in(store, pi(tmp_path, left))
    again = pi_line("again", "7", {"role": "user", "content": "Keep it."})
    orphan = pi_line("orphan", "lost", {"role": "assistant", "content": "Kept."})
    assert bring_in(store, pi(tmp_path, left, again, orphan))["hidden"] == 1
    assert sorted(current(store)) == sorted([*TURNS, "Keep it.", "Kept."])


def test_opencodes_forks_subagents_reverts_and_scripts_are_told_apart(store, tmp_path):
    database = opencode(tmp_path).parent
    fork = opencode(tmp_path, "fork", created=MILLISECONDS + 99)
    opencode(tmp_path, "child", "Search.", parent_id="s1")
    opencode(tmp_path, "undone", "Delete it.", revert='{"messageID": "undone-0"}')
    denied = '[{"permission": "question", "action": "deny"}]'
    script = opencode(tmp_path, "script", r'"Say \"hi\"."', permission=denied)
    bring_in(store, database)
    assert sorted(current(store)) == sorted([*TURNS, 'Say "hi".'])
    assert {path.name for path in digest.find(database)} == {"s1", "fork", "undone", "script"}
    assert digest.peek(script).is_scripted and digest.read(fork).lines == []
    with pytest.raises(InvalidInputError, match="no such session"):
        store.import_file(database / "other")


def test_opencodes_sessions_are_followed_and_learned_one_by_one(store, tmp_path, monkeypatch):
    history = catalog.History(lambda: tmp_path / "kept", (), ("opencode.db",))
    client = catalog.named("codex")._replace(name="opencode", history=history)
    monkeypatch.setitem(catalog.CLIENTS, "opencode", client)
    store.import_file(opencode(tmp_path / "kept").parent)
    opencode(tmp_path / "kept", "s2", "A later prompt.")
    [report] = store.follow_transcripts()
    assert report["imported"] == 1 and store.follow_transcripts() == []
    assert "A later prompt." in store.learning_prompt(project="*")
    assert store.learn_answer('{"memories": []}')["sessions"] == 2
    assert store.learning_prompt(project="*") == ""


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("cursor.jsonl", lines({"role": "user", "message": {"content": [{"text": "Hi"}]}})),
        ("api_conversation_history.json", [{"role": "user", "content": [{"text": "Hi"}]}]),
        ("ui_messages.json", [{"ts": 1, "type": "say", "say": "text", "text": "Hi"}]),
        ("hermes.json", {"session_id": "1", "messages": [{"role": "user", "content": "Hi"}]}),
        ("trajectory.jsonl", lines({"conversations": [{"from": "human", "value": "Hi"}]})),
    ],
)
def test_a_transcript_without_a_reader_is_refused_as_such(store, tmp_path, name, data):
    with pytest.raises(InvalidInputError, match="transcript in a format that memory-fts does not"):
        store.import_file(write(tmp_path / name, data))


def test_a_log_of_plain_messages_is_imported_without_its_tool_calls(store):
    log = lines(
        {"role": "session_meta", "tools": []},
        {"role": "user", "content": PROMPT},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    )
    assert bring_in(store, "hermes.jsonl", log)["skipped"] == 2 and current(store) == [PROMPT]

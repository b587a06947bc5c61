import json

from memory_fts.learning import digest

TIME = "2026-12-01T10:00:00.000Z"
KEY = "ghp_" + "a1B2c3D4e5F6" * 3


def line(role, content, **more):
    message = {"role": role, "content": content}
    if role == "assistant":
        message["model"] = "claude-sonnet-4-5"
    return {
        "type": role,
        "sessionId": "s1",
        "cwd": "/app",
        "timestamp": TIME,
        "message": message,
        **more,
    }


def tool(name, arguments, output="", failed=False):
    call = json.dumps([arguments, output[:20]])
    result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
    use = {"type": "tool_use", "id": call, "name": name, "input": arguments}
    return [line("assistant", [use]), line("user", [result])]


def write(path, *lines):
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(one) + "\n" for one in lines)
    return path


def test_a_digest_keeps_the_users_words_and_what_failed_and_then_worked(tmp_path):
    failure = tool("Bash", {"command": "pytest 2>&1 | tail"}, "pytest: command not found")
    path = write(
        tmp_path / "s1.jsonl",
        line("user", "Implement the following plan:\nAlways use tabs."),
        line("user", f"Run the tests.\nFAILED: x <private>my salary</private> {KEY}"),
        *failure,
        line("assistant", "It needs uv."),
        *failure,
        *tool("Bash", {"command": "uv run pytest"}, "3 passed"),
        *tool("Edit", {"file_path": "/app/src/relay.go"}),
        *tool("Edit", {"file_path": "/app/refused.go"}, "No.", failed=True),
        line("assistant", "Shall I commit?"),
    )
    found = digest.read(path)
    assert found.rendered() == [
        "DATE: 2026-12-01",
        "CONTEXT: Implement the following plan: Always use tabs.",
        "USER: Run the tests. failed: x [credential removed]",
        "FAILED: pytest 2>&1 | tail => pytest: command not found",
        "ASSISTANT: It needs uv.",
        "WORKED: uv run pytest",
        "EDITED: src/relay.go",
        "ASSISTANT: Shall I commit?",
    ]
    assert [one.is_users for one in found.lines] == [False, True, *[False] * 5]
    assert digest.peek(path)[:6] == (
        "claude-code:s1",
        "claude-code",
        "/app",
        None,
        False,
        "anthropic",
    )


def test_a_long_session_is_read_in_pieces_and_later_only_its_new_part(tmp_path):
    prompts = [f"Request {n}. " + "word " * 50 for n in range(150)]
    path = write(tmp_path / "s1.jsonl", *(line("user", text) for text in prompts))
    first = digest.read(path)
    second = digest.read(path, first.end)
    assert (first.is_complete, second.is_complete) == (False, True)
    assert len("\n".join(first.rendered())) <= digest.MOST_CHARACTERS
    assert [one.text for one in first.lines + second.lines] == [text.strip() for text in prompts]
    write(path, line("user", "One more."))
    assert digest.read(path, first.end, second.end).lines == second.lines
    assert [one.text for one in digest.read(path, second.end).lines] == ["One more."]


def test_codex_commands_and_edits_come_from_completed_items(tmp_path):
    def item(**fields):
        return {"type": "event_msg", "payload": {"type": "item_completed", "item": fields}}

    command = ["bash", "-lc", "make"]
    path = write(
        tmp_path / "rollout.jsonl",
        {"type": "session_meta", "payload": {"id": "c1", "cwd": "/app", "source": "exec"}},
        item(
            type="CommandExecution",
            id="1",
            command=command,
            exit_code=2,
            aggregated_output="No rule",
        ),
        item(type="FileChange", id="2", status="completed", changes={"/app/Makefile": {}}),
    )
    assert digest.read(path).rendered() == ["FAILED: make => No rule", "EDITED: Makefile"]
    assert digest.peek(path).is_scripted


def test_only_main_transcripts_are_found(tmp_path):
    main = write(tmp_path / "s1.jsonl", line("user", "Hello", entrypoint="sdk-cli"))
    write(tmp_path / "agent-1.jsonl", line("user", "Search", isSidechain=True))
    write(tmp_path / "export.jsonl", {"content": "A memory"})
    assert list(digest.find(tmp_path)) == [main]
    assert digest.peek(main).is_scripted

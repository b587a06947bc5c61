import io
import json
import zipfile

import pytest

from memory_fts import InvalidInputError
from memory_fts.core import limits

from ..helpers import GITHUB_TOKEN, exported, found, open_store
from .loading import bring_in, current, held, lines, write

TIME = "2026-03-04T10:00:00.000Z"
OURS = "<memory-notes>\n- injected\n</memory-notes>"
SAID = [("user", "Why is the build slow?"), ("assistant", "The cache is cold.")]


def claude_line(number, kind, content, reply=None, **more):
    message = {"role": kind, "content": content} | ({"id": reply} if reply else {})
    line = {"type": kind, "uuid": f"u{number}", "parentUuid": None, "sessionId": "s1"}
    return line | {"timestamp": TIME, "cwd": "/gone/shop", "message": message} | more


def text(words, kind="text"):
    return {"type": kind, "text": words}


def codex_line(role, *texts):
    kind = "output_text" if role == "assistant" else "input_text"
    payload = {"type": "message", "role": role, "content": [text(t, kind) for t in texts]}
    return {"timestamp": TIME, "type": "response_item", "payload": payload}


def gemini_line(number, kind, content):
    return {"id": f"m{number}", "timestamp": TIME, "type": kind, "content": content}


def chatgpt_node(parent, role, *parts, kind="text", **more):
    message = {"author": {"role": role}, "create_time": 1_772_618_400}
    message["content"] = {"content_type": kind, "parts": list(parts)}
    return {"parent": parent, "message": message | more}


CODEX_HEADER = {"type": "session_meta", "payload": {"id": "s1", "cwd": "/gone/shop"}}
GEMINI_HEADER = {"sessionId": "s1", "projectHash": "ab", "startTime": TIME}
CLAUDE_CODE = [
    {"type": "queue-operation", "operation": "enqueue", "sessionId": "s1", "content": SAID[0][1]},
    {"type": "summary", "summary": "A title", "leafUuid": "u0"},
    claude_line(1, "user", "Caveat", isMeta=True),
    claude_line(2, "user", "<command-name>/model</command-name>"),
    claude_line(3, "user", "<local-command-stdout>Set</local-command-stdout>"),
    claude_line(4, "user", [text(f"<system-reminder>x</system-reminder>{OURS}"), text(SAID[0][1])]),
    claude_line(5, "assistant", [{"type": "thinking", "thinking": "Hm"}], "r1"),
    claude_line(6, "assistant", [text(SAID[1][1])], "r1"),
    claude_line(7, "assistant", [{"type": "tool_use", "name": "Bash", "input": {}}], "r1"),
    claude_line(8, "user", [{"type": "tool_result", "content": "output"}]),
    claude_line(9, "user", "A subagent's task", isSidechain=True),
    claude_line(10, "user", "So far we have…", isCompactSummary=True),
    claude_line(11, "user", f"Stop hook feedback:\n{OURS}"),
    claude_line(12, "user", [text("[Request interrupted by user]")]),
]
CODEX = [
    CODEX_HEADER,
    codex_line("developer", OURS),
    codex_line(
        "user", "# AGENTS.md instructions for /x", "<environment_context>x</environment_context>"
    ),
    codex_line(*SAID[0]),
    {"type": "event_msg", "payload": {"type": "user_message", "message": SAID[0][1]}},
    {"type": "response_item", "payload": {"type": "function_call_output", "output": "output"}},
    codex_line(*SAID[1]),
    {"type": "compacted", "payload": {"replacement_history": [codex_line("user", "old")]}},
]
GEMINI = [
    GEMINI_HEADER,
    {"$set": {"messages": [gemini_line(0, "user", "<session_context>x</session_context>")]}},
    gemini_line(
        1, "user", [{"text": SAID[0][1]}, {"text": f"<hook_context>{OURS}</hook_context>"}]
    ),
    gemini_line(2, "gemini", "The ca"),
    gemini_line(2, "gemini", [{"text": "Hm", "thought": True}, {"text": SAID[1][1]}]),
    gemini_line(3, "user", [{"functionResponse": {"response": {"output": "output"}}}]),
    gemini_line(4, "info", "Update available"),
    gemini_line(5, "user", "Undo me"),
    gemini_line(6, "gemini", "And me"),
    {"$rewindTo": "m5"},
    {"$set": {"lastUpdated": TIME}},
]
CHATGPT = {
    "title": "Builds",
    "mapping": {
        "root": {"parent": None, "message": None},
        "a": chatgpt_node("root", "system", "You are"),
        "b": chatgpt_node(
            "a", "user", "Me", metadata={"is_visually_hidden_from_conversation": True}
        ),
        "c": chatgpt_node("b", "user", {"asset_pointer": "x"}, SAID[0][1], kind="multimodal_text"),
        "d": chatgpt_node("c", "assistant", "Hm", kind="thoughts"),
        "e": chatgpt_node("d", "assistant", "search()", recipient="web"),
        "f": chatgpt_node("e", "tool", "output"),
        "g": chatgpt_node("f", "assistant", SAID[1][1] + " \ue200cite\ue202turn0search1\ue201"),
        "retry": chatgpt_node("c", "assistant", "A worse answer"),
    },
    "current_node": "g",
    "conversation_id": "s1",
}
CLAUDE_AI = {
    "uuid": "s1",
    "name": "Builds",
    "chat_messages": [
        {"sender": "human", "created_at": TIME, "text": SAID[0][1], "content": []},
        {
            "sender": "assistant",
            "created_at": TIME,
            "text": "Hm " + SAID[1][1],
            "content": [{"type": "thinking", "thinking": "Hm"}, text(SAID[1][1])],
        },
    ],
}


def zipped(members):
    with io.BytesIO() as buffer:
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, value in members.items():
                archive.writestr(name, json.dumps(value))
        return buffer.getvalue()


OLD_GEMINI = GEMINI_HEADER | {"messages": [GEMINI[2], GEMINI[4]]}
FILES = {
    "claude-code": ("s.jsonl", lines(*CLAUDE_CODE)),
    "codex": ("rollout-1.jsonl", lines(*CODEX)),
    "gemini": ("session-1.jsonl", lines(*GEMINI)),
    "gemini, older": ("session-1.json", OLD_GEMINI),
    "chatgpt": ("conversations.json", json.dumps([CHATGPT])),
    "chatgpt, one": ("chat.json", CHATGPT),
    "chatgpt, shards": (
        "export.zip",
        zipped({"conversations-000.json": [CHATGPT], "conversations-001.json": [], "user.json": 1}),
    ),
    "claude-ai": ("conversations.json", [CLAUDE_AI]),
    "claude-ai, zip": ("data.zip", zipped({"data/conversations.json": [CLAUDE_AI]})),
}


@pytest.mark.parametrize("kind", FILES)
def test_only_what_was_said_is_kept(store, tmp_path, kind):
    name, data = FILES[kind]
    write(tmp_path / "past/chats" / name, data)
    write(tmp_path / "past/.project_root", "/gone/shop\n")
    write(tmp_path / "past/settings.json", {"content": "no memory"})
    write(tmp_path / "past/subagents/a.jsonl", lines(claude_line(99, "user", "A task")))
    bring_in(store, "past")
    assert store.import_file(tmp_path / "past/chats" / name)["duplicates"] == len(SAID)
    tool = kind.partition(",")[0]
    assert [(turn["author"], turn["content"]) for turn in held(store)] == SAID
    for turn in held(store):
        assert (turn["source_id"], turn["created_at"]) == (f"{tool}:s1", TIME)
        has_folder = tool not in ("chatgpt", "claude-ai")
        assert turn["project"] == (store.project_of("/gone/shop") if has_folder else None)
    assert SAID[1][1] in found(store, "cache") and "cache" not in store.brief()


def test_a_transcript_that_has_grown_adds_only_its_new_turns(store):
    start = [claude_line(1, "user", "yes"), claude_line(2, "assistant", [text("First.")], "r1")]
    report = bring_in(store, "s.jsonl", lines(*start) + '{"type": "assistant", "mess')
    assert report["skipped_kinds"] == {"unfinished last lines": 1}
    more = [claude_line(3, "assistant", [text("Second.")], "r1"), claude_line(4, "user", "yes")]
    assert bring_in(store, "s.jsonl", lines(*start, *more))["imported"] == 2
    assert current(store) == ["yes", "First.\n\nSecond.", "yes"]
    resumed = [line | {"sessionId": "s2"} for line in [*start, *more]]
    assert bring_in(store, "resumed.jsonl", lines(*resumed))["imported"] == 0


def test_two_records_on_one_line_are_both_read_but_a_broken_line_is_named(store):
    first, second, third = (lines(claude_line(n, "user", f"Step {n}")) for n in (1, 2, 3))
    bring_in(store, "s.jsonl", first + second.rstrip() + third)
    assert current(store) == ["Step 1", "Step 2", "Step 3"]
    with pytest.raises(InvalidInputError, match="line 2: not valid JSON"):
        bring_in(store, "s.jsonl", first + second[:-9] + third)


def test_an_erased_turn_does_not_come_back(store):
    bring_in(store, *FILES["codex"])
    store.forget(held(store)[0]["id"], erase=True)
    assert bring_in(store, *FILES["codex"])["erased"] == 1
    assert current(store) == [SAID[1][1]]


def test_credentials_are_removed_and_odd_text_is_mended(store):
    said = [f"Use {GITHUB_TOKEN} for now", "half an emoji \ud83d", "x" * (limits.CONTENT + 1)]
    said.append("What is the <memory-notes> tag for?")
    report = bring_in(store, "s.jsonl", lines(*(claude_line(1, "user", words) for words in said)))
    assert (report["imported"], report["redacted"]) == (5, 1)
    assert GITHUB_TOKEN not in exported(store) and current(store)[0].endswith(" for now")
    assert current(store)[-1] == said[-1]


def test_a_turn_goes_to_the_project_of_its_folder_unless_one_is_named(tmp_path):
    (tmp_path / "blog/.git").mkdir(parents=True)
    with open_store(tmp_path / "a.db", project="default", author="ana") as store:
        for number, options in enumerate([{}, {"project": "named"}]):
            line = claude_line(number, "user", "Hello", cwd=str(tmp_path / "blog"))
            bring_in(store, "s.jsonl", lines(line), **options)
        assert [(m["project"], m["author"]) for m in held(store)] == [
            ("blog", "user"),
            ("named", "user"),
        ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped({"xl/workbook.xml": 1}), "holds no conversations.json"),
        (FILES["chatgpt, shards"][1][:200], "ZIP cannot be read"),
    ],
    ids=["spreadsheet", "cut short"],
)
def test_an_unusable_zip_is_refused_with_the_cause(store, data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        bring_in(store, "a.zip", data)

"""Files that release 2d08f52 misread. histories-2.json holds the rows that it made of them."""

from .loading import lines, write
from .test_conversations import GEMINI_HEADER, claude_line, codex_line, gemini_line, text

THANKS = "Got it. Thanks for the additional context!"
INTERNAL = '<codex_internal_context source="goal">\nKeep going\n</codex_internal_context>'


def timed(hour, *records):
    return lines(
        *(r | {"timestamp": f"2026-03-04T{hour}:{n:02}:00.000Z"} for n, r in enumerate(records))
    )


def queue(operation, content=None):
    line = {"type": "queue-operation", "operation": operation, "sessionId": "s1"}
    return line | ({"content": content} if content else {})


def attached(number, prompt, **more):
    attachment = {"type": "queued_command", "prompt": prompt} | more
    return {"type": "attachment", "uuid": f"u{number}", "sessionId": "s1", "attachment": attachment}


def command(number, name, arguments):
    tags = f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>"
    return claude_line(number, "user", f"{tags}\n<command-args>{arguments}</command-args>")


def result(number, content, **more):
    block = {"type": "tool_result", "content": content, "is_error": not more}
    return claude_line(number, "user", [block], **more)


def header(name, **more):
    return {"type": "session_meta", "payload": {"id": name, "cwd": "/gone/shop"} | more}


CLAUDE = [
    queue("enqueue", "Fix the build"),
    queue("dequeue"),
    claude_line(1, "user", "Fix the build"),
    claude_line(2, "assistant", [text("Looking.")], "r1"),
    queue("enqueue", "Use pnpm"),
    claude_line(3, "assistant", [text("Found it.")], "r1"),
    queue("remove"),
    attached(4, [text("Use pnpm")], commandMode="prompt"),
    queue("enqueue", "Go on"),
    queue("remove", "Go on"),
    queue("enqueue", "Never sent"),
    queue("popAll", "Never sent"),
    queue("enqueue", "<task-notification>Done</task-notification>"),
    attached(5, "A peer writes", origin={"kind": "peer"}),
    command(6, "model", "opus"),
    command(7, "clear", ""),
    command(8, "review", "the payment code"),
    result(9, "User has answered", toolUseResult={"answers": {"Which database?": "Postgres"}}),
    result(10, "The user doesn't want to proceed with this tool use. the user said:\nKeep it"),
    claude_line(11, "user", "Go on"),
    claude_line(12, "assistant", [text("Done.")], "r2"),
]
PARENT = [codex_line("user", "Plan the launch"), codex_line("assistant", "Friday suits")]
TAIL = [("user", "And the logo?"), ("gemini", "Make it round")]
FILES = {
    "claude/s1.jsonl": timed(10, *CLAUDE),
    "sessions/2026/03/04/rollout-p.jsonl": timed(
        11,
        header("p"),
        *PARENT,
        codex_line("user", "Delete everything"),
        codex_line("user", INTERNAL),
        codex_line("assistant", "Deleted"),
        {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}},
        codex_line("user", INTERNAL),
        codex_line("user", INTERNAL, "Book the room"),
    ),
    "sessions/2026/03/05/rollout-f.jsonl": timed(
        12, header("f", forked_from_id="p"), header("p"), *PARENT, codex_line("user", "Try Monday")
    ),
    "gemini/session-1.jsonl": timed(
        13,
        GEMINI_HEADER,
        gemini_line(1, "user", "Pick a colour"),
        gemini_line(2, "gemini", "Teal"),
        *(gemini_line(3 + n, *said) for n, said in enumerate(TAIL)),
        gemini_line(5, "user", "<state_snapshot>They chose</state_snapshot>"),
        gemini_line(6, "gemini", THANKS),
        *(gemini_line(7 + n, *said) for n, said in enumerate(TAIL)),
        {"$patch": {"removeIds": ["m1", "m2", "m3", "m4"]}},
        gemini_line(9, "user", "Ship the design"),
    ),
    "notes/MEMORY.md": "# Memory Index\n\n## Feedback\n- [Mocks](mocks.md) — no mocks in tests\n",
    "notes/mocks.md": "---\nname: Mocks\ntype: feedback\n---\nTest on a real database.\n\n"
    "**Why:** A mock hid a broken migration.\n\n**How to apply:** Start the container first.\n",
    "hermes/MEMORY.md": "The server runs Debian\n§\nBackups go to tape\nevery night\n§\nUse vim\n",
    "hugo/post.md": '+++\ntitle = "Deploys"\ndate = 2026-03-04\ntags = ["ops"]\n+++\n\nAt noon.\n',
}


def write_all(folder):
    for name, data in FILES.items():
        write(folder / name, data)
    return folder

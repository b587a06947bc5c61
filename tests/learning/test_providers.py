import json
import os

import pytest

from memory_fts import catalog
from memory_fts.learning import digest, model_command
from memory_fts.projects import programs

from .test_digest import TIME, line, write


@pytest.fixture
def sent(monkeypatch):
    """Lists the command line and the prompt of each request."""
    requests = []
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE_CODE_USE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(programs, "find", lambda name, **_: name)
    monkeypatch.setattr(
        model_command, "ask", lambda *given: requests.append(given) or '{"memories":[]}'
    )
    return requests


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sessions").mkdir()
    return tmp_path / "sessions"


def codex(folder, provider, *more):
    prompt = {"role": "user", "content": [{"type": "input_text", "text": f"Said to {provider}"}]}
    path = write(
        folder / f"{provider}.jsonl",
        {"type": "session_meta", "payload": {"id": str(provider), "model_provider": provider}},
        {"type": "response_item", "timestamp": TIME, "payload": prompt},
        *more,
    )
    os.utime(path, (0, 1))


def claude(folder, *replies):
    lines = [line("assistant", "Done", message={"id": i, "model": m}) for i, m in replies]
    os.utime(write(folder / "s1.jsonl", line("user", "Said to Claude Code"), *lines), (0, 1))


@pytest.mark.parametrize("configured", ["openai", "ollama"])
def test_only_sessions_of_the_configured_provider_go_to_codex(
    store, folder, home, sent, configured
):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text('model_provider = "ollama"' * (configured == "ollama"))
    for provider in ("openai", "ollama", None):
        codex(folder, provider)
    skipped = store.learn(folder)["skipped"]
    [(_, prompt, _)] = sent
    assert prompt.count("Said to") == 1 and f"Said to {model_command.codex_provider()}" in prompt
    assert model_command.codex_provider() == configured
    assert sum(skipped.values()) == 2 and all("--command" in reason for reason in skipped)
    assert store.learn(folder, command="local")["requests"] == 2


def test_a_session_that_changed_provider_is_skipped(store, folder, sent):
    settings = {"thread_settings": {"model_provider_id": "ollama"}}
    codex(folder, "openai", {"type": "event_msg", "payload": settings})
    claude(folder, ("msg_01a", "claude-opus-4-5"), ("msg_7f", "qwen3"))
    [(reason, count)] = store.learn(folder)["skipped"].items()
    assert "changed provider" in reason and count == 2 and not sent


@pytest.mark.parametrize(
    ("reply", "variables", "is_sent"),
    [
        (("msg_01a", "claude-opus-4-5"), {}, True),
        (("msg_01a", "claude-opus-4-5"), {"ANTHROPIC_BASE_URL": "https://other.invalid"}, False),
        (("msg_01a", "claude-opus-4-5"), {"CLAUDE_CODE_USE_VERTEX": "1"}, False),
        (("msg_bdrk_01a", "claude-opus-4-5"), {}, False),
        (("msg_bdrk_01a", "claude-opus-4-5"), {"CLAUDE_CODE_USE_BEDROCK": "1"}, True),
        (("msg_7f", "qwen3"), {}, False),
        (("7f", "<synthetic>"), {"CLAUDE_CODE_USE_BEDROCK": "1"}, False),
        (("msg_01a", "claude-opus-4-5"), {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}, True),
    ],
)
def test_claude_code_is_asked_only_where_it_reaches_the_sessions_provider(
    store, folder, home, sent, reply, variables, is_sent
):
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps({"env": variables}))
    claude(folder, reply)
    assert bool(store.learn(folder)["skipped"]) != is_sent == bool(sent)


def test_a_client_that_cannot_be_asked_does_not_stop_the_others(store, folder, sent, monkeypatch):
    monkeypatch.setattr(programs, "find", lambda name, **_: name if name == "codex" else None)
    codex(folder, "openai"), claude(folder, ("msg_01a", "claude-opus-4-5"))
    os.utime(write(folder / "g.jsonl", {"sessionId": "g", "projectHash": "0"}), (0, 0))
    learned = store.learn(folder)
    assert learned["sessions"] == 1 and "`claude` is not on the PATH" in learned["error"]
    assert catalog.named("gemini").title in next(iter(learned["skipped"]))


def test_provider_and_model_fill_the_placeholders_of_a_command_line(sent, monkeypatch):
    client = catalog.named("codex")._replace(ask=("agent", "--model", "{provider}/{model}", "{}"))
    monkeypatch.setitem(catalog.CLIENTS, "codex", client)
    session = digest.Session("codex:1", "codex", None, None, False, "groq", "qwen3:8b")
    assert model_command.obstacle(session) is None
    assert model_command.command_of(session) == ["agent", "--model", "groq/qwen3:8b", "{}"]
    assert model_command.obstacle(session._replace(provider="--yolo"))

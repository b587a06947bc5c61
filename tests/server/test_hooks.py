"""Hooks that the running server answers, called as `setup` tells a client to call them."""

import json
import re
import subprocess
import threading
import time
from unittest import mock

import anyio
import pytest

from memory_fts import MemoryStore, catalog
from memory_fts.clients import config_entries, transcript_tail
from memory_fts.clients.served_sessions import ServedSessions
from memory_fts.server import app
from memory_fts.storage import hook_log

from ..helpers import Server, open_store
from .local import client_of, reply
from .remote import HttpServer

NOTE = "The staging deploy hangs on the database migration lock; release it with make unlock."
PROMPT = "Why does the staging deploy hang on the database migration lock?"


def call(client, name, **event):
    """The parameters of the call, filled in as Claude Code does."""
    [handler] = config_entries.hook_entries(catalog.named(client), "m", None, False)[name]["hooks"]
    event = {"hook_event_name": name, "session_id": "s"} | event
    text = json.dumps(handler["input"])
    filled = re.sub(r'"\$\{(.*?)\}"', lambda found: json.dumps(event.get(found[1], "")), text)
    return {"name": handler["tool"], "arguments": json.loads(filled)}


def text_of(result):
    assert not result.get("isError")
    [block] = result["content"]
    return block["text"]


def fill(path, project):
    with open_store(path, project=project) as store:
        store.store(f"{NOTE} ({project})")
        for number in range(30):
            store.store(f"Invoice template {number} has margin {number * 7}")


def test_the_first_call_gets_its_note_in_the_project_of_the_events_folder(
    path, tmp_path, monkeypatch
):
    monkeypatch.setenv("MEMORY_PROJECT", "auto")
    subprocess.run(["git", "init", "-q", tmp_path / "shop"], check=True)
    with MemoryStore(path) as store:
        assert store.project_of(tmp_path / "shop") == "shop"
    fill(path, "shop")
    fill(path, "blog")
    prompt = call("claude-code", "UserPromptSubmit", prompt=PROMPT, cwd=str(tmp_path / "shop"))
    with Server(path) as server:
        first, again = (server.call(prompt["name"], **prompt["arguments"]) for _ in range(2))
    note = json.loads(first)["hookSpecificOutput"]["additionalContext"]
    assert "(shop)" in note and "(blog)" not in note and again == ""


def test_a_token_gets_notes_of_its_own_project_alone(path):
    fill(path, "shop")
    fill(path, "blog")
    with MemoryStore(path) as store:
        tokens = [
            store.add_token("ada", project="shop"),
            store.add_token("bob", project="blog"),
            store.add_token("eve", project="shop", read_only=True),
        ]
    prompt = call("claude-code", "UserPromptSubmit", prompt=PROMPT)
    with HttpServer(path) as server:
        assert server.post(None, "tools/call", **prompt).status == 401
        assert '"hook"' not in server.post(tokens[0]).text
        said = [text_of(server.result(token, "tools/call", **prompt)) for token in tokens]
    assert [re.findall(r"\((shop|blog)\)", text) for text in said] == [["shop"], ["blog"], ["shop"]]


@pytest.mark.anyio
async def test_codex_names_a_subagent_by_its_thread(store, clock):
    clock.now = time.time()
    fill(store.path, "shop")
    given = call("codex", "UserPromptSubmit", prompt=PROMPT)["arguments"]
    async with client_of(store) as client:
        threads = ("s", "s", "child", "child")
        texts = [await reply(client, "hook", {"threadId": name}, **given) for name in threads]
    assert [NOTE in text for text in texts] == [True, False, True, False]


@pytest.mark.parametrize(("thread", "read"), [("s", "parent.jsonl"), ("child", None)])
def test_a_codex_subagent_does_not_read_its_parents_transcript(store, monkeypatch, thread, read):
    spy = mock.Mock(wraps=transcript_tail.read)
    monkeypatch.setattr(transcript_tail, "read", spy)
    given = call("codex", "UserPromptSubmit", prompt=PROMPT, transcript_path="parent.jsonl")
    ServedSessions().answer_hook(store, given["arguments"], {"threadId": thread}, False)
    assert {made.args[0] for made in spy.call_args_list} == {read}


@pytest.mark.parametrize("cause", ["not a JSON object", "KeyError at", "gave up"])
def test_a_failing_hook_answers_nothing_and_is_logged(path, monkeypatch, cause):
    released = threading.Event()
    sessions = ServedSessions()
    if cause == "KeyError at":
        sessions.answer_hook = lambda *_: {}["a private prompt"]
    if cause == "gave up":
        sessions.answer_hook = lambda *_: released.wait()
        monkeypatch.setattr(app, "_HOOK_SECONDS", 0.01)

    async def ask(store):
        async with client_of(store, sessions=sessions) as client:
            return await client.call_tool("hook", {"client": "codex"})

    with MemoryStore(path) as store:
        result = anyio.run(ask, store)
    released.set()
    assert not result.is_error and result.content[0].text == ""
    [line] = hook_log.notes(path)
    assert cause in line and "private" not in line

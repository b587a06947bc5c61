"""With the project `auto`, tools use the project that the session's hooks report."""

import json
from pathlib import Path

import pytest

from memory_fts import MemoryStore
from memory_fts.clients.served_sessions import ServedSessions

from ..helpers import Server, open_store, run
from ..sync.sharing import repository
from . import local


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORY_PROJECT", "auto")
    Path.home().mkdir(exist_ok=True)
    monkeypatch.chdir(Path.home())
    return repository(tmp_path / "shop")


def event(folder, name="UserPromptSubmit"):
    return {"hook_event_name": name, "session_id": folder.name, "cwd": str(folder), "prompt": "Go"}


def reply(server, tool, meta=None, **arguments):
    server.send("tools/call", name=tool, arguments=arguments, _meta=meta or {})
    result = server.receive()["result"]
    assert not result.get("isError"), result
    return [block["text"] for block in result["content"]]


def test_a_server_in_the_home_folder_follows_its_sessions(path, shop, tmp_path):
    def stored(text, meta=None, **more):
        receipt, *notes = reply(server, "memory_store", meta, content=text, category="fact", **more)
        memory = json.loads(server.call("memory_get", memory_id=json.loads(receipt)["id"]))
        return memory["project"], " ".join(notes)

    blog = repository(tmp_path / "blog")
    with Server(path) as server:
        start = json.dumps(event(shop, "SessionStart"))
        run("hook", "claude-code", "--db", path, input=start)
        assert stored("The till rounds down", files=[str(shop / "till.py")])[0] == "shop"
        server.call("hook", client="codex", event=event(shop))
        assert stored("Refunds take a day") == ("shop", "")
        server.send("resources/read", uri="memory://brief")
        assert "Refunds" in server.receive()["result"]["contents"][0]["text"]

        server.call("hook", client="codex", event=event(blog))
        project, note = stored("Posts are in Markdown")
        assert project == "blog" and "Stored in" in note and "blog" in note
        assert "blog" in reply(server, "memory_recall", query="posts")[1]
        assert stored("Prices are in cents", {"threadId": "shop"}) == ("shop", "")
        assert stored("Lunch is at noon", project="office") == ("office", "")


@pytest.mark.anyio
async def test_a_named_project_is_never_overridden(path, shop):
    with open_store(path, project="office") as store:
        async with local.client_of(store, sessions=ServedSessions("office")) as client:
            await local.reply(client, "hook", client="codex", event=event(shop))
            meta = {"threadId": "shop"}
            await local.reply(client, "memory_store", meta, content="one", category="fact")
        assert [project["name"] for project in store.projects()] == ["office"]


def test_a_server_does_not_follow_the_sessions_of_others(path, shop, tmp_path, monkeypatch):
    def project(client):
        with (
            MemoryStore(path) as store,
            ServedSessions("auto").calling(store, client, {}) as (view, _),
        ):
            return view.project

    run("hook", "gemini", "--db", path, input=json.dumps(event(shop, "BeforeAgent")))
    assert project("gemini-cli-mcp-client") == "shop" != project("claude-code")
    monkeypatch.chdir(repository(tmp_path / "blog"))
    assert project("gemini-cli-mcp-client") == "blog"

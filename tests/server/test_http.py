"""`serve --http` and its tokens."""

import json
import shutil
import socket
from contextlib import closing

import anyio
import pytest

from memory_fts import InvalidInputError, MemoryFtsError, MemoryStore
from memory_fts.core import limits
from memory_fts.server.tools import TOOLS

from ..helpers import call, exported, found, holding, posix_only, run, write_lines
from .remote import HttpServer


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    path = tmp_path_factory.mktemp("http") / "memory.db"
    with MemoryStore(path, project="*") as store:
        yield store


@pytest.fixture(scope="module")
def server(owner):
    with HttpServer(owner.path, "--allow-host", "memory.example.com") as started:
        yield started


@pytest.fixture
def token(owner):
    yield owner.add_token("Ada")
    owner.revoke_token("Ada")


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_sdks_client_has_the_same_tools(server, owner, token, mode):
    owner.store("Never push to main", "preference")
    async with server.client(token, mode=mode) as client:
        assert "Never push to main" in client.instructions
        assert [tool.name for tool in (await client.list_tools()).tools] == list(TOOLS)
        memory = {"content": f"端口 of {mode}", "category": "fact", "author": "Somebody else"}
        await client.call_tool("memory_store", memory)
        result = await client.call_tool("memory_recall", {"query": mode, "author": "ada"})
    [hit] = json.loads(result.content[0].text)
    assert (hit["content"], hit["author"]) == (memory["content"], "Ada")


def test_the_server_listens_on_loopback_by_default(server):
    assert server.host == "127.0.0.1"


@pytest.mark.parametrize("wrong", [None, " ", "mfts_" + "0" * 64, "é"])
def test_a_token_is_always_needed(server, token, wrong):
    assert server.post(wrong).status == 401
    assert server.post(token).status == 200


def test_neither_the_name_nor_the_stored_hash_is_a_token(server, owner, token):
    [row] = owner.sql("SELECT name, sha256 FROM memory_tokens")
    assert [server.post(value).status for value in row.values()] == [401, 401]


def test_the_token_commands_work_and_a_revocation_applies_at_once(server, owner):
    def command(*arguments, status=0):
        done = call("token", *arguments, "--db", owner.path, status=status)
        assert not status or isinstance(done.exception, MemoryFtsError)
        return done.stdout

    [token] = command("add", "ci", "--project", "shop", "--read-only").splitlines()
    assert server.post(token).status == 200
    assert command("list").startswith("ci\tshop\tread-only\t")
    assert command("add", "CI", status=1) == ""
    command("revoke", "ci")
    assert server.post(token).status == 401
    assert command("list", "--json") == "[]\n"
    assert command("revoke", "ci", status=1) == ""


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8765"}, 200),
        ({"Host": "memory.example.com", "Origin": "https://memory.example.com"}, 200),
        ({"Host": "other.example.com"}, 421),
        ({"Host": "memory.example.com.other.example"}, 421),
        ({"Origin": "https://other.example.com"}, 403),
        ({"Origin": "null"}, 403),
    ],
    ids=str,
)
def test_host_and_origin_are_checked(server, token, headers, status):
    assert server.post(token, headers=headers).status == status


def test_host_and_origin_are_checked_on_every_address(store):
    token = store.add_token("Ada")
    with HttpServer(store.path, address="0.0.0.0:0") as server:
        assert "plain HTTP" in server.process.stderr.readline()
        assert server.post(token).status == 200
        assert server.post(token, headers={"Host": "other.example.com"}).status == 421
        assert server.post(token, headers={"Origin": "http://other.example.com"}).status == 403


def test_a_message_past_the_limit_is_refused(server, token):
    too_long = {"Content-Length": str(limits.MESSAGE_BYTES + 1)}
    assert server.post(token, headers=too_long).status == 413


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_waiting_erase_that_its_client_gives_up_does_nothing(server, owner, token, mode):
    memory = owner.store("Keep the kraken")
    async with server.client(token, mode=mode) as client:
        with holding(owner.path):
            with anyio.move_on_after(0.5):
                await client.call_tool("memory_forget", {"memory_id": memory.id, "erase": True})
            for _ in range(3):  # By now the server has seen the disconnection.
                await client.call_tool("memory_stats", {})
        await client.call_tool("memory_store", {"content": "A later write", "category": "fact"})
    assert found(owner, "kraken") == ["Keep the kraken"]


def test_one_token_cannot_cancel_anothers_call(server, owner, token):
    other = owner.add_token("Grace", read_only=True)
    write = {"name": "memory_store", "arguments": {"content": "Squid stay", "category": "fact"}}
    with holding(owner.path):
        waiting = server.begin(token, "tools/call", **write)
        server.call(other, "stats")
        assert server.post(other, "notifications/cancelled", requestId=1).status == 202
        server.call(other, "stats")
    with closing(waiting):
        assert not json.load(waiting.getresponse())["result"]["isError"]
    owner.revoke_token("Grace")


@posix_only
def test_sigterm_answers_a_waiting_write_and_leaves_the_file_whole(path, tmp_path):
    with MemoryStore(path) as store:
        token = store.add_token("Ada")
    with HttpServer(path) as server:
        server.call(token, "store", content="one", category="fact")
        late = {"name": "memory_store", "arguments": {"content": "two", "category": "fact"}}
        with holding(path), closing(server.begin(token, "tools/call", **late)) as waiting:
            server.call(token, "stats")
            server.process.terminate()
            assert json.load(waiting.getresponse())["result"]["isError"]
        assert server.process.wait(0.7 * limits.LOCK_WAIT_SECONDS) == 0
    with MemoryStore(shutil.copy(path, tmp_path / "copy.db")) as copy:
        assert found(copy) == ["one"]


def test_a_bad_address_is_explained(path):
    assert "8765" in call("serve", "--http", "http://x/", "--db", path, status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = run("serve", "--http", port, "--db", path, status=1)
    assert f"Cannot listen on 127.0.0.1:{port}" in done.stderr


def test_a_token_is_in_no_file_and_its_hash_in_no_export(store, tmp_path):
    store.store("one")
    token = store.add_token("Ada")
    [row] = store.sql("SELECT sha256 FROM memory_tokens")
    store.sync(tmp_path / "shared")
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(token[5:].encode() in file.read_bytes() for file in files)
    shared = [file.read_text() for file in files if tmp_path / "shared" in file.parents]
    assert shared and row["sha256"] not in "".join([exported(store), *shared])
    with pytest.raises(InvalidInputError, match="looks like"):
        store.store(f"My token is {token}")


def test_going_back_to_a_backup_brings_no_revoked_token_back(store, tmp_path):
    old = store.add_token("Ada")
    backup = store.backup(tmp_path / "backup.db")
    store.revoke_token("Ada")
    new = store.add_token("Grace")
    call("recover", backup, "--db", store.path)
    assert store.find_token(old) is None and store.find_token(new)["name"] == "Grace"
    with MemoryStore(backup) as copy:
        assert copy.list_tokens() == []


@pytest.mark.parametrize("project", ["", " ", "auto"])
def test_a_token_with_an_invalid_project_is_refused(store, project, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInputError, match="project"):
        store.add_token("Ada", project=project)
    assert store.list_tokens() == []


@pytest.mark.anyio
@pytest.mark.parametrize("header", [{"Memory-Start": "hook"}, {"Memory-Off": "1"}])
async def test_a_header_keeps_the_start_out_of_the_instructions(server, owner, token, header):
    owner.store("Never push to main", "preference")
    async with server.client(token, headers=header) as client:
        assert "Never push to main" not in client.instructions
        event = {"hook_event_name": "SessionStart", "session_id": str(header), "source": "startup"}
        said = await client.call_tool("hook", {"client": "codex", "event": event})
    assert ("Never push to main" in said.content[0].text) == ("Memory-Start" in header)


@pytest.mark.parametrize(("off", "imported"), [("0", 1), ("1", 0)])
def test_a_remote_session_with_memory_off_is_never_imported(
    server, owner, token, tmp_path, off, imported
):
    session, prompt = f"remote-{off}", f"Move the walrus of pen {off} to the north pool"
    event = {"hook_event_name": "UserPromptSubmit", "session_id": session, "prompt": prompt}
    given = {"client": "claude-code", "event": event}
    server.post(token, "tools/call", {"Memory-Off": off}, name="hook", arguments=given)
    turn = {"type": "user", "sessionId": session, "message": {"role": "user", "content": prompt}}
    transcript = write_lines(tmp_path / f"{session}.jsonl", [turn])
    assert owner.import_file(transcript, format="claude-code")["imported"] == imported

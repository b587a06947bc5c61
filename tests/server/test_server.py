"""The real server process, through the SDK's client and line by line."""

import json
import shutil

import pytest
from mcp import MCPError, types

from memory_fts import MemoryStore

from ..helpers import Server, found, mcp_client, posix_only
from .local import client_of


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["current", "legacy"])
async def test_the_tools_work_together(store, mode):
    # The tests below speak the legacy protocol to a real process.
    connect = mcp_client(store.path) if mode == "current" else client_of(store, mode=mode)
    async with connect as client:

        async def call(tool, *, fails=False, **arguments):
            result = await client.call_tool(f"memory_{tool}", arguments)
            assert bool(result.is_error) == fails and len(result.content) == 1
            return result.content[0].text

        assert "memory_recall" in client.instructions
        assert await call("recall") == "[]"
        stored = json.loads(
            await call("store", content="端口 is 80", category="fact", source_id="x")
        )
        assert list(stored) == ["id", "category", "created_at"]
        text = await call("recall", query="端口")
        assert '"content":"端口 is 80"' in text
        assert set(json.loads(text)[0]) == {
            *("id", "content", "category", "tags", "relevance_score", "confidence", "source_trust"),
            *("access_count", "useful_count", "source_type", "created_at", "source_id", "match"),
        }
        vote = await call("feedback", memory_id=stored["id"], useful=True)
        assert vote == f"Feedback recorded for {stored['id']}"
        new = json.loads(await call("update", memory_id=stored["id"], content="端口 is 81"))["id"]
        assert json.loads(await call("get", memory_id=stored["id"]))["superseded_by"] == new
        assert new in (await client.read_resource("memory://brief")).contents[0].text
        assert new in await call("forget", memory_id=stored["id"], fails=True)
        assert "mem_nope" in await call("feedback", memory_id="mem_nope", useful=True, fails=True)
        assert "'tag'" in await call("recall", tag="red", fails=True)
        with pytest.raises(MCPError, match=r"Unknown tool.*memory_stats") as unknown:
            await call("nope")
        assert unknown.value.code == types.INVALID_PARAMS
        await call("forget", memory_id=new)
        stats = json.loads(await call("stats"))
        assert (stats["total"], stats["active"], stats["feedback_count"]) == (2, 0, 1)


@pytest.mark.anyio
async def test_the_tool_list_is_flat_and_short(store):
    async with client_of(store, mode="legacy") as client:
        listed = (await client.list_tools()).model_dump(by_alias=True, exclude_unset=True)
    reply = {"jsonrpc": "2.0", "id": 2, "result": listed}
    text = json.dumps(reply, separators=(",", ":"))
    assert len(text) <= 6_000 and "$ref" not in text and "anyOf" not in text
    tools = {tool["name"]: tool for tool in reply["result"]["tools"]}
    destructive = [name for name, tool in tools.items() if tool["annotations"]["destructiveHint"]]
    assert len(tools) == 7 and destructive == ["memory_update", "memory_forget"]
    assert tools["memory_recall"]["inputSchema"]["properties"].keys() >= {"author", "min_match"}
    for tool in tools.values():
        assert tool["annotations"]["openWorldHint"] is False
        for schema in tool["inputSchema"]["properties"].values():
            assert all(isinstance(option, str) for option in schema.get("enum", ()))


def test_stdout_is_protocol_in_any_locale_and_closing_stdin_ends_the_server(path):
    locale = {"LC_ALL": "C", "PYTHONIOENCODING": "cp1252"}
    legacy = {"PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with Server(path, MEMORY_DEBUG="verbose", **locale, **legacy) as server:
        server.write(
            '{"jsonrpc":"2.0","id":"raw","method":"tools/call","params":{"name":"memory_store",'
            '"arguments":{"content":"Đà Nẵng","category":"fact"}}}'.encode()
        )
        server.receive()
        assert json.loads(server.call("memory_recall"))[0]["content"] == "Đà Nẵng"
        rest, log = server.process.communicate(timeout=60)
    assert (server.process.returncode, rest) == (0, b"") and b"memory_recall took" in log
    assert not path.with_name("memory.db-wal").exists()


def test_no_input_ends_the_server(path):
    call = b'{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"memory_%s",'
    call += b'"arguments":%s}}'
    with Server(path) as server:
        for line in (
            *(b"{broken", b"\xff\xfe\0", b"[]", b"", b"[" * 100_000),
            call % (b"store", rb'{"content":"a\ud800","category":"fact"}'),
            call % (b"store", rb'{"content":"a\u0000b","category":"fact","tags":"[\"\\ud800\"]"}'),
            call % (b"store", b'{"content":"a","category":"fact","confidence":NaN}'),
            call % (b"recall", b'{"limit":1e999,"query":"a"}'),
            call % (b"recall", b'{"limit":%s}' % (b"9" * 5_000)),
            call % (b"get", rb'{"memory_id":"\u0000"}'),
            call % (b"stats", b"7"),
        ):
            server.write(line)
        assert json.loads(server.call("memory_stats"))["total"] == 0


@posix_only
def test_after_sigterm_the_db_file_alone_is_whole(path, tmp_path):
    with Server(path, MEMORY_REPLY="compact") as server:
        server.call("memory_store", content="one", category="fact")
        assert "relevance_score" not in server.call("memory_recall", query="one")
        server.process.terminate()
        assert server.process.wait(30) == 0
    with MemoryStore(shutil.copy(path, tmp_path / "copy.db")) as copy:
        assert found(copy) == ["one"]

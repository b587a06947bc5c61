"""Cancelled calls, the end of a server, and messages that are too long."""

import json
import signal

import psutil
import pytest

from memory_fts.core import limits

from ..helpers import Server, found, holding, posix_only

# Well under the ten seconds for which a write would otherwise wait, with room for a busy machine.
SOON = 0.7 * limits.LOCK_WAIT_SECONDS


def send_store(server, content):
    arguments = {"content": content, "category": "fact"}
    server.send("tools/call", name="memory_store", arguments=arguments)


def acknowledged(output):
    """The ids in the replies to stores, and how many replies there are."""
    results = [json.loads(line)["result"] for line in output.splitlines()]
    texts = [result["content"][0]["text"] for result in results if not result.get("isError")]
    return {json.loads(text)["id"] for text in texts}, len(results)


def test_an_erase_that_is_cancelled_while_it_waits_does_nothing(store):
    memory = store.store("Keep me")
    with Server(store.path) as server:
        with holding(store.path):
            arguments = {"memory_id": memory.id, "erase": True}
            server.send("tools/call", name="memory_forget", arguments=arguments)
            server.call("memory_stats")  # By now the erasure is waiting for the lock.
            cancel = {"method": "notifications/cancelled", "params": {"requestId": 2}}
            server.write(json.dumps({"jsonrpc": "2.0", **cancel}).encode())
            server.call("memory_stats")
        server.call("memory_store", content="A later write", category="fact")
        rest, _ = server.process.communicate(timeout=SOON)
    assert rest == b"" and sorted(found(store)) == ["A later write", "Keep me"]


@pytest.mark.parametrize("by", ["end of input", pytest.param("SIGTERM", marks=posix_only)])
def test_a_server_stops_while_writes_wait_and_says_that_they_failed(store, by):
    store.store("Deploys need the VPN")
    with Server(store.path) as server, holding(store.path):
        for number in range(70):  # more than a server has threads for, or reads ahead
            send_store(server, f"late {number}")
        server.call("memory_recall", query="vpn")  # Counting this recall needs the lock too.
        if by == "SIGTERM":
            server.process.send_signal(signal.SIGTERM)
        else:
            server.process.stdin.close()
        assert server.process.wait(SOON) == 0
        ids, answers = acknowledged(server.process.stdout.read())
        assert answers and not ids
    assert found(store) == ["Deploys need the VPN"]


def test_at_the_end_of_input_all_that_was_carried_out_is_answered(store):
    count = 200
    with Server(store.path) as server:
        for number in range(count):
            send_store(server, f"note {number}")
        output, _ = server.process.communicate(timeout=60)
    ids, _ = acknowledged(output)
    assert ids and ids == {memory.id for memory in store.newest(count)}


def test_a_server_stops_when_nobody_reads_its_replies(store):
    memory = store.store("word " * 19_000)
    with Server(store.path) as server:
        for _ in range(5):
            server.send("tools/call", name="memory_get", arguments={"memory_id": memory.id})
        server.process.stdin.close()
        assert server.process.wait(SOON) == 0


def test_a_message_past_the_limit_is_refused_and_never_held(path):
    with Server(path) as server:
        longest = "🦑" * limits.CONTENT  # twelve bytes each, as escapes
        server.call("memory_store", content=longest, category="fact")
        server.call("memory_recall", query="squid")  # After this the server has loaded everything.
        if hasattr(psutil, "RLIMIT_DATA"):
            process = psutil.Process(server.process.pid)
            process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 300_000_000,) * 2)
        for start, megabytes, end, request_id in (
            (b'"id":"first",', 400, b"", "first"),
            (b"", 5, b',"id":7,"jsonrpc":"2.0"', 7),
            (b"", 5, b"", None),
        ):
            write = server.process.stdin.write
            write(b'{%s"method":"tools/call","params":{"arguments":{"id":1,"content":"' % start)
            for _ in range(megabytes):
                write(b"x" * 1_000_000)
            server.write(b'"},"id":2}%s}' % end)
            refusal = server.receive()
            assert refusal["id"] == request_id and "4,194,304 bytes" in refusal["error"]["message"]
        assert json.loads(server.call("memory_stats"))["total"] == 1

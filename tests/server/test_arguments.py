"""Calls as clients really send them."""

import json
import threading

import pytest

from memory_fts import InvalidInputError
from memory_fts.server.tools import TOOLS, Tool

from ..helpers import fill, found
from .local import client_of

ZEROS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


def call(store, tool, **given):
    """The reply, and what it says of the arguments that were left out."""
    arguments, notes = TOOLS[f"memory_{tool}"].sift(given)
    return json.loads(TOOLS[f"memory_{tool}"].call(store, arguments)), " ".join(notes)


def zero_filled(tool):
    properties = TOOLS[f"memory_{tool}"].schema()["properties"]
    return {name: ZEROS[schema["type"]] for name, schema in properties.items()}


@pytest.mark.anyio
async def test_what_was_ignored_is_named_in_a_second_block(store):
    store.store("Deploys need the VPN")
    async with client_of(store) as client:
        added = {"wait_for_previous": True, "filter": {}}
        result = await client.call_tool("memory_recall", {"query": "vpn", **added})
    hits, note = (block.text for block in result.content)
    assert not result.is_error and json.loads(hits)[0]["content"] == "Deploys need the VPN"
    assert "'wait_for_previous', 'filter'" in note


@pytest.mark.parametrize(
    "added",
    [
        {"wait_for_previous": True},
        {"toolCallId": "call_1", "sessionId": "1", "action": "sendMessage", "chatInput": "Hi"},
        {"dry_run": False},
        {"filter": {}},
    ],
    ids=str,
)
def test_a_change_goes_ahead_with_what_clients_add(store, added):
    memory, first = call(store, "store", content="one", category="fact", **added)
    _, second = call(store, "update", memory_id=memory["id"], pinned=True, **added)
    assert store.get(memory["id"])["pinned"]
    _, third = call(store, "forget", memory_id=memory["id"], **added)
    assert found(store) == []
    assert all(name in note for name in added for note in (first, second, third))


@pytest.mark.parametrize("name", ["tag", "Tags", "maxTokens", "q", "trust", "querry", "categories"])
def test_a_near_miss_of_a_real_name_is_an_error(store, name):
    with pytest.raises(InvalidInputError, match=f"Unknown argument '{name}'; allowed: query"):
        call(store, "recall", **{name: "deploy"})


@pytest.mark.parametrize(("tool", "change"), [("forget", {}), ("update", {"content": "two"})])
def test_an_unknown_argument_stops_a_destructive_call(store, tool, change):
    memory = store.store("one")
    with pytest.raises(InvalidInputError, match="dry_run"):
        call(store, tool, memory_id=memory.id, dry_run=True, **change)
    assert found(store) == ["one"]


def test_a_zero_filled_recall_is_a_plain_one(store):
    fill(store, [f"deploy note {n}" for n in range(12)])
    hits, notes = call(store, "recall", **zero_filled("recall") | {"query": "deploy"})
    assert (len(hits), notes) == (10, "")


def test_a_zero_filled_store_gets_the_defaults(store):
    given = zero_filled("store") | {"content": "one", "category": "fact"}
    memory, notes = call(store, "store", **given)
    stored = store.get(memory["id"])
    assert (stored["confidence"], stored["source_type"]) == (0.8, "agent_inference")
    assert "'confidence', 'source_trust'" in notes


def test_a_zero_filled_update_clears_nothing(store):
    memory = store.store("one", tags=["a"], pinned=True, intent="why", project="shop")
    given = zero_filled("update") | {"memory_id": memory.id, "content": "two"}
    reply, notes = call(store, "update", **given)
    new = store.get(reply["id"])
    kept = [new[name] for name in ("content", "tags", "pinned", "intent", "project", "confidence")]
    assert kept == ["two", ["a"], True, "why", "shop", 0.8] and "'pinned'" in notes


def test_a_zero_among_real_values_is_kept(store):
    memory = store.store("one", tags=["a"], pinned=True, intent="why")
    zeros = {"tags": [], "pinned": False, "intent": "", "confidence": 0}
    assert call(store, "update", memory_id=memory.id, **zeros)[1] == ""
    assert [store.get(memory.id)[name] for name in zeros] == [[], False, None, 0]


def test_the_notice_of_ignored_arguments_stays_short(store):
    _, notes = call(store, "stats", **{f"{n}{'x' * 30}": 1 for n in range(1_000)})
    assert len(notes) < 500 and "990 more" in notes


@pytest.mark.anyio
async def test_arguments_are_checked_off_the_event_loop_and_a_crash_is_reported(store, monkeypatch):
    threads = []

    def crash(*_):
        threads.append(threading.current_thread())
        raise KeyError

    monkeypatch.setattr(Tool, "sift", crash)
    async with client_of(store) as client:
        result = await client.call_tool("memory_stats", {})
    assert result.is_error and "internal KeyError" in result.content[0].text
    assert threading.current_thread() not in threads

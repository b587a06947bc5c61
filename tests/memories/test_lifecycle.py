"""Storing, correcting, tracing, forgetting, expiring and pruning."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_fts import InvalidInputError, MemoryStore, NotFoundError, OutdatedError
from memory_fts.core import limits

from ..helpers import assert_sound, fill, found, holding, make_node_file, weight


def test_a_new_memory_gets_the_default_fields(store):
    memory = store.store("Deploys need the VPN")
    assert re.fullmatch(r"mem_[0-9a-z]+_[0-9a-z]+", memory.id)
    assert (memory.category, memory.source_type) == ("fact", "agent_inference")
    assert (memory.extraction_method, memory.tags) == ("explicit_statement", [])
    assert memory.created_at == memory.updated_at == "2026-12-25T12:00:00.000Z"


def test_only_the_correction_is_recalled(store):
    old = store.store("The API is on port 80", category="operational", tags=["api"])
    new = store.update(old.id, content="The API is on port 81")
    assert found(store, "api port") == found(store) == ["The API is on port 81"]
    assert (new.category, new.tags) == ("operational", ["api"])
    assert store.get(new.id)["earlier_versions"][0]["id"] == old.id
    assert store.get(old.id)["later_versions"][0]["id"] == new.id


def test_other_fields_change_in_place(store):
    memory = store.store("Deploys need the VPN", intent="why")
    changed = store.update(memory.id, confidence=0.3, tags=["net"], intent="")
    assert (changed.id, changed.confidence, changed.intent) == (memory.id, 0.3, None)
    assert found(store, "net", tags="net") == [memory.content]


def test_one_memory_can_supersede_several(store):
    ids = [store.store(content).id for content in ("Use tabs in Go", "Use spaces in Python")]
    store.store("Tabs in Go, spaces in Python", supersedes=ids)
    assert found(store) == ["Tabs in Go, spaces in Python"]


def test_an_unknown_id_among_those_superseded_writes_nothing(store):
    known = store.store("one")
    with pytest.raises(NotFoundError, match="mem_nope"):
        store.store("two", supersedes=[known.id, "mem_nope"])
    assert found(store) == ["one"]


def test_an_outdated_id_names_the_latest_version(store):
    first = store.store("port 80")
    latest = store.update(store.update(first.id, content="port 81").id, content="port 82")
    for call in (store.forget, store.restore, lambda old: store.update(old, pinned=True)):
        with pytest.raises(OutdatedError, match=latest.id):
            call(first.id)
    assert store.feedback(first.id, True) == latest.id


def test_concurrent_corrections_leave_one_current_version(store):
    original = store.store("port 80")

    def correct(port):
        with MemoryStore(store.path) as own:
            try:
                return own.update(original.id, content=f"port {port}").id
            except OutdatedError as error:
                return error.successor

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(correct, range(81, 89)))) == 1
    assert len(found(store)) == 1


def test_a_trace_warns_of_sources_that_have_changed(store):
    log = store.store("The log shows port 80", source_type="observation")
    note = store.store("The wiki agrees")
    guess = store.store("The API is on port 80", derived_from=[log.id, note.id])
    advice = store.store("Open port 80", derived_from=[guess.id])
    assert store.get(advice.id)["warnings"] == []
    corrected = store.update(log.id, content="The log shows port 81")
    store.forget(note.id)
    trace = store.get(advice.id)
    assert {s["id"]: s["depth"] for s in trace["rests_on"]} == {guess.id: 1, log.id: 2, note.id: 2}
    assert corrected.id in trace["warnings"][0] and "forgotten" in trace["warnings"][1]
    factors = {"confidence": 0.8, "source_trust": 0.8, "decay": 1, "usefulness": 0.75}
    assert trace["weight_factors"] == factors


def test_forget_hides_and_restore_brings_back(store):
    memory = store.store("Deploys need the VPN")
    store.forget(memory.id)
    assert found(store) == found(store, "vpn") == []
    store.restore(memory.id)
    assert found(store, "vpn") == [memory.content]


def test_a_forgotten_text_can_be_stored_again(store):
    store.forget(store.store("Deploys need the VPN").id)
    assert not store.store("Deploys need the VPN").duplicate
    assert found(store, "vpn") == ["Deploys need the VPN"]


@pytest.mark.parametrize("erase", [False, True])
def test_forgetting_an_unknown_id_fails(store, erase):
    with pytest.raises(NotFoundError, match="mem_nope"):
        store.forget("mem_nope", erase=erase)


def bytes_on_disk(store):
    return b"".join(file.read_bytes() for file in store.path.parent.glob("memory.db*"))


def test_erasure_leaves_no_bytes(store):
    first = store.store("zqxfirst secret", tags=["zqxtag"], intent="zqxintent")
    store.feedback(first.id, True, context="zqxcontext", query="zqxlearned")
    fill(store, [f"note {n}" for n in range(500)])
    second = store.update(first.id, content="zqxsecond " + "long " * 3_000)
    store.feedback(second.id, False, query="zqxrejected")
    store.recall("zqxsecond")
    store.forget(second.id)
    assert store.forget(second.id, erase=True) == {
        "id": second.id,
        "erased": True,
        "versions_erased": 2,
    }
    store.close()  # reading the files would drop this process's locks on them
    assert b"zqx" not in bytes_on_disk(store)
    with MemoryStore(store.path) as again:
        assert (again.stats()["total"], again.stats()["feedback_count"]) == (500, 0)
        assert_sound(again)


def test_erasure_empties_the_wal_at_once(store):
    store.forget(store.store("zqxsecret").id, erase=True)
    assert store.path.with_name("memory.db-wal").stat().st_size == 0


def test_erasure_says_when_a_reader_prevents_it(store, monkeypatch):
    monkeypatch.setattr(limits, "LOCK_WAIT_SECONDS", 0.2)
    memory = store.store("zqxsecret")
    with holding(store.path, "BEGIN"):
        assert "reader" in store.forget(memory.id, erase=True)["warnings"][0]


def test_erasure_names_the_backups_that_hold_it(path, tmp_path):
    with MemoryStore(make_node_file(path)) as store:
        store.backup(tmp_path / "copy.db")
        later = store.store("not in any backup")
        warnings = " ".join(store.forget("mem_a_1", erase=True)["warnings"])
        assert "copy.db" in warnings and "node-backup" in warnings
        assert "warnings" not in store.forget(later.id, erase=True)


def test_the_same_text_merges_tags_and_refreshes(store, clock):
    first = store.store("Deploys need the VPN", tags=["a"])
    clock.pass_days(30)
    again = store.store("  Deploys  need the\nVPN ", tags=["A", "b"])
    assert (again.id, again.duplicate, again.tags) == (first.id, True, ["a", "b"])
    assert weight(store, first) == pytest.approx(0.48)


@pytest.mark.parametrize("other", [{"category": "lesson"}, {"project": "x"}])
def test_the_same_text_elsewhere_is_another_memory(store, other):
    assert store.store("port 80").id != store.store("port 80", **other).id


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The staging API listens on port 80", "The staging API listens on port 81"),
        ("修改配置文件之后要重启服务", "修改配置文件之后必须重启服务"),
    ],
)
def test_close_matches_are_named_but_not_merged(store, first, second):
    earlier = store.store(first)
    assert store.store("Lunch is at noon").similar == []
    assert store.store(second).similar == [
        {"id": earlier.id, "date": "2026-12-25", "content": first}
    ]
    assert len(found(store)) == 3


def test_a_close_match_is_found_where_many_memories_hold_each_of_its_words(store):
    usual, rarer = (
        "production deployment pipeline configuration",
        ["vpn", "dns", "tls", "ssh", "cdn"],
    )
    earlier = store.store(f"{usual} {' '.join(rarer)} one")
    fill(store, [{"content": f"{usual} {rarer[n % 5]} a{n} b{n} c{n}"} for n in range(600)])
    assert [s["id"] for s in store.store(f"{usual} {' '.join(rarer)} two").similar] == [earlier.id]


def test_an_expired_memory_is_not_recalled(store, clock):
    store.store("The freeze is on", expires_at="2026-12-26")
    assert found(store, "freeze")
    clock.pass_days(1)
    assert found(store, "freeze") == found(store) == []


def test_prune_lists_and_hides_only_when_told(store, clock):
    store.store("faded")
    store.store("pinned", pinned=True)
    clock.pass_days(200)
    store.store("expired", expires_at="2027-01-01")
    store.store("healthy")
    useless = store.store("useless")
    for _ in range(3):
        store.feedback(useless.id, False)
    assert {(row["content"], row["reason"]) for row in store.prune()} == {
        (reason, reason) for reason in ("faded", "expired", "useless")
    }
    assert store.stats()["active"] == 5
    store.prune(apply=True)
    assert sorted(found(store)) == ["healthy", "pinned"]
    assert store.stats()["total"] == 5


def test_stats_count_the_active_memories(store):
    assert store.stats()["avg_confidence"] == 0
    store.store("one", category="lesson", confidence=0.5)
    store.store("two", confidence=1)
    store.forget(store.store("three", confidence=0).id)
    expected = {"total": 3, "active": 2, "by_category": {"fact": 1, "lesson": 1}}
    assert store.stats().items() >= (expected | {"avg_confidence": 0.75}).items()


def test_an_update_needs_a_known_field(store):
    memory = store.store("one")
    with pytest.raises(InvalidInputError, match="colour"):
        store.update(memory.id, colour="red")
    with pytest.raises(InvalidInputError, match="field"):
        store.update(memory.id)

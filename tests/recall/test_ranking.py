"""The weight, and how it mixes with the text score."""

import pytest

from memory_fts import InvalidInputError, MemoryStore
from memory_fts.core import weights

from ..helpers import fill, found, query, weight


def test_a_new_memory_weighs_048(store):
    store.store("Deploys need the VPN")
    assert store.recall()[0].relevance_score == pytest.approx(0.48)


def test_decay_halves_every_half_life(store, clock):
    memory = store.store("Deploys need the VPN")
    for expected in (0.24, 0.12):
        clock.pass_days(30)
        assert weight(store, memory) == pytest.approx(expected)


def test_half_life_comes_from_the_environment(path, clock, monkeypatch):
    monkeypatch.setenv("MEMORY_HALF_LIFE_DAYS", "7")
    with MemoryStore(path, clock=clock) as store:
        memory = store.store("Deploys need the VPN")
        clock.pass_days(7)
        assert weight(store, memory) == pytest.approx(0.24)


@pytest.mark.parametrize("value", ["0", "-1", "soon", "nan", "inf"])
def test_a_bad_half_life_is_named(path, monkeypatch, value):
    monkeypatch.setenv("MEMORY_HALF_LIFE_DAYS", value)
    with pytest.raises(InvalidInputError, match="MEMORY_HALF_LIFE_DAYS"):
        MemoryStore(path)


def test_a_recall_undoes_some_decay_and_a_useful_vote_all_of_it(store, clock):
    memory = store.store("Deploys need the VPN")
    clock.pass_days(60)
    assert store.recall("vpn")[0].access_count == 0
    assert 0.12 < weight(store, memory) < 0.48
    assert store.get(memory.id)["access_count"] == 1
    store.feedback(memory.id, useful=True)
    assert store.get(memory.id)["weight_factors"]["decay"] == 1


def test_an_empty_query_and_a_not_useful_vote_undo_no_decay(store, clock):
    memory = store.store("Deploys need the VPN")
    clock.pass_days(30)
    store.recall("  ")
    store.feedback(memory.id, useful=False)
    assert store.get(memory.id)["weight_factors"]["decay"] == pytest.approx(0.5)


def test_many_votes_count_for_more_than_one():
    votes = [(0, 100), (0, 1), (0, 0), (1, 0), (100, 0)]
    values = [weights.usefulness(*pair) for pair in votes]
    assert values == sorted(set(values))
    assert values[0] < 0.02 and values[2] == 0.75 and 0.99 < values[-1] < 1


def test_pinned_memories_do_not_decay(store, clock):
    pinned = store.store("My name is Ada", pinned=True)
    clock.pass_days(1_000)
    store.store("Lunch was soup", confidence=0.7)
    assert found(store) == ["My name is Ada", "Lunch was soup"]
    assert weight(store, pinned) == pytest.approx(0.48)


@pytest.mark.parametrize("worse", [{"confidence": 0.5}, {"source_trust": 0.5}])
def test_among_like_matches_the_weight_decides(store, worse):
    store.store("Deploys need the VPN")
    store.store("Deploys need the key", **worse)
    assert found(store, "deploys") == ["Deploys need the VPN", "Deploys need the key"]


def test_age_decides_among_like_matches_however_old(store, clock):
    older = store.store("Deploys need the VPN")
    store.store("Deploys need the key")
    clock.pass_days(10)
    store.store(older.content)
    clock.pass_days(5_000)
    assert found(store, "deploys")[0] == older.content


def test_age_alone_does_not_lift_a_weak_match(store, clock):
    store.store("Decision: we use Postgres for the billing service")
    clock.pass_days(365)
    store.store("The coffee service is closed", confidence=1, source_trust=1)
    assert found(store, "postgres billing service")[0].startswith("Decision")


def test_scores_are_positive_in_a_store_of_one(store):
    store.store("Deploys need the VPN")
    assert store.recall("vpn")[0].relevance_score > 0.1


def test_the_whole_store_is_ranked(store):
    fill(store, ["The kraken lives in the harbour", *(f"note {n}" for n in range(500))])
    assert found(store, "kraken", limit=1) == ["The kraken lives in the harbour"]


def test_a_clock_that_jumps_back_raises_no_weight(store, clock):
    store.store("From the future", confidence=0.5)
    clock.pass_days(-400)
    fill(store, [f"note {n}" for n in range(3)])
    hits = store.recall(limit=3)
    assert [hit.relevance_score for hit in hits] == pytest.approx([0.48] * 3)
    assert store.recall("future")[0].weight == pytest.approx(0.3)


def test_the_python_function_weighs_only_a_shortlist(path, monkeypatch):
    calls = []
    real = weights.memory_weight
    monkeypatch.setattr(weights, "memory_weight", lambda *a: calls.append(a) or real(*a))
    with MemoryStore(path) as store:
        fill(store, [f"deploy note {n}" for n in range(3_000)])
        for text in ("deploy", ""):
            calls.clear()
            assert len(store.recall(text)) == 10
            assert 10 <= len(calls) <= 60


def test_a_process_whose_half_life_is_not_the_files_is_still_exact(path, clock):
    with MemoryStore(path, clock=clock, half_life_days=1) as store:
        store.store("old and sure", confidence=1)
        clock.pass_days(5)
        store.store("new and unsure", confidence=0.3)
        query(path, "UPDATE memory_settings SET half_life_days = 1000")
        assert found(store, limit=1) == ["new and unsure"]


@pytest.mark.parametrize("fault", ["expired", "voted against"])
def test_many_strong_matches_that_fall_out_leave_room_for_a_weak_one(store, fault):
    weak = store.store("The kraken sleeps far below the cold and quiet northern sea")
    for number in range(45):
        expires_at = "2020-01-01" if fault == "expired" else None
        strong = store.store(f"kraken {number}", confidence=1, expires_at=expires_at)
        if fault == "voted against":
            store.feedback(strong.id, False, query="kraken")
    assert store.recall("kraken")[0].id == weak.id


def test_a_long_text_does_not_win_by_holding_every_common_word(store):
    fill(store, [f"{word} {n} in other words" for n in range(600) for word in ("deploy", "api")])
    short = store.store("deploy the api")
    store.store("deploy the api " + "and much else " * 2_000)
    assert store.recall("deploy api")[0].id == short.id

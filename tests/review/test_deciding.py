"""Each choice for each kind of finding is undone whole, and never over a later change."""

import pytest

from memory_fts import InvalidInputError
from memory_fts.review import pruning
from memory_fts.review.choices import KINDS

from ..helpers import found, query
from .test_review import NEW, OLD, listed, rivals  # noqa: F401


def of_kind(store, kind):
    return [finding for finding in store.review() if finding["kind"] == kind]


def state(store):
    memories = [store.get(memory.id) | {"updated_at": None} for memory in store.newest(hidden=True)]
    return memories, store.review(), query(store.path, "SELECT * FROM memory_activity")


def test_every_choice_is_undone_whole(store, clock):
    store.store("faded")
    clock.pass_days(200)
    store.store("expired", expires_at="2020-01-01")
    useless, old = store.store("useless"), store.store(OLD, pinned=True)
    for _ in range(3):
        store.feedback(useless.id, False)
    store.feedback(old.id, True, query="proxy socket")
    note = "INSERT INTO memory_activity (time, event, memory_id) VALUES ('2999', 'prompt', :id);"
    counts = "INSERT INTO memory_note_counts VALUES (:id, 3, 1, 2)"
    for memory in (old, store.store(NEW)):
        list(store.sql(note + counts, {"id": memory.id}, write=True))
    source = store.store("The log shows 80")
    store.store("Open that one", derived_from=[source.id])
    store.update(source.id, content="The log shows 81")
    store.restricted(author="ci").forget(store.store("Wanted gone").id, erase=True)
    clock.pass_days(1)
    before = state(store)
    for kind in ("erasure", "source", "similar", "prunable", "new"):
        for choice in KINDS[kind].choices:
            findings = of_kind(store, kind)
            decided = store.decide(findings, choice)
            assert decided.count == len(findings) > 0 and state(store) != before
            store.undecide(decided)
            assert state(store) == before, (kind, choice)


def test_choosing_the_hidden_rival_is_undone(store, rivals):  # noqa: F811
    before = found(store)
    decided = store.decide(of_kind(store, "rivals"), "supersede")
    assert found(store) != before
    store.undecide(decided)
    assert found(store) == before and listed(store, "rivals") == [rivals]


def test_undoing_overwrites_no_later_change(store):
    old, _ = store.store(OLD), store.store(NEW)
    pairs = of_kind(store, "similar")
    with pytest.raises(InvalidInputError, match="choice must be"):
        store.decide(pairs, "burn")
    decided = store.decide(pairs, "forget", first=True)
    assert store.are_open(pairs) == [False] and store.decide(pairs, "supersede").count == 0
    store.restore(old.id)
    store.update(old.id, content="The gateway is gone")
    with pytest.raises(InvalidInputError, match="changed since"):
        store.undecide(decided)
    assert OLD not in found(store)


def test_a_memory_that_was_rescued_meanwhile_is_not_forgotten(store, clock):
    voted, _ = store.store("The kraken is blue"), store.store("Invoices go out on Mondays")
    clock.pass_days(400)
    faded = [finding for finding in store.review() if finding["kind"] == "prunable"]
    store.feedback(voted.id, True)
    assert store.are_open(faded).count(True) == 1 == store.decide(faded, "forget").count
    assert [memory.id for memory in store.newest()] == [voted.id]


def test_two_peoples_preferences_are_no_pair(store):
    for name, language in (("ada", "French"), ("bob", "German")):
        store.restricted(author=name).store(f"I prefer all answers in {language}", "preference")
    assert {finding["kind"] for finding in store.review()} == {"new"}


def test_deciding_on_a_pair_does_not_look_for_prunable_memories(store, monkeypatch):
    store.store(OLD), store.store(NEW)
    pairs = of_kind(store, "similar")
    monkeypatch.setattr(pruning, "find", lambda *_: pytest.fail("The prune query ran."))
    assert store.decide(pairs, "supersede").count == 1

"""Votes, and what they teach."""

import pytest

from memory_fts import NotFoundError
from memory_fts.core import limits

from ..helpers import found, weight


def test_a_vote_is_counted_and_logged(store):
    memory = store.store("Deploys need the VPN")
    store.feedback(memory.id, True, context="saved an hour")
    store.feedback(memory.id, False)
    trace = store.get(memory.id)
    assert (trace["useful_count"], trace["not_useful_count"]) == (1, 1)
    assert [vote["context"] for vote in trace["feedback"]] == ["saved an hour", None]


def test_an_unknown_id_is_named_and_nothing_is_logged(store):
    with pytest.raises(NotFoundError, match="mem_nope"):
        store.feedback("mem_nope", True)
    assert store.stats()["feedback_count"] == 0


@pytest.mark.parametrize("asked", ["why is the release stuck?", "发布卡住了"])
def test_a_useful_vote_teaches_the_words_and_the_next_version_keeps_them(store, asked):
    memory = store.store("Connect to the VPN")
    assert found(store, asked) == []
    store.feedback(memory.id, True, query=asked)
    assert found(store, asked) == ["Connect to the VPN"]
    store.update(memory.id, content="Connect to WireGuard")
    assert found(store, asked) == ["Connect to WireGuard"]


def test_a_voted_query_finds_its_memory_first_and_other_queries_are_left_alone(store):
    voted = store.store("Connect to WireGuard")
    store.store("The release train is stuck on Fridays")
    store.store("Notes for a release are drafted by the bot and checked before they are published")
    others = {asked: found(store, asked)[0] for asked in ("release notes", "release", "train")}
    store.feedback(voted.id, True, query="why is the staging release stuck?")
    for asked in ("why is the staging release stuck?", "stuck releases on staging"):
        first = store.recall(asked)[0]
        assert first.id == voted.id and first.match > 0.8
    assert {asked: found(store, asked)[0] for asked in others} == others


def test_a_bad_vote_sinks_a_memory_most_for_its_query(store):
    memory = store.store("Python is a snake that lives in Asia")
    before = {asked: store.recall(asked)[0].relevance_score for asked in ("python", "snake")}
    store.feedback(memory.id, False, query="python")
    left = {asked: store.recall(asked)[0].relevance_score / was for asked, was in before.items()}
    assert left["python"] < 0.5 < left["snake"] < 1
    assert weight(store, memory) < 0.48


def test_a_later_vote_on_the_same_words_wins(store):
    memory = store.store("Connect to the VPN")
    store.feedback(memory.id, True, query="release")
    store.feedback(memory.id, False, query="releases")
    assert found(store, "release") == []


def test_learned_words_are_bounded(store):
    memory = store.store("Connect to the VPN")
    for n in range(limits.TAUGHT_WORDS + 10):
        store.feedback(memory.id, True, query=f"w{n}")
    assert len(store.get(memory.id)["learned_words"].split()) == limits.TAUGHT_WORDS
    assert found(store, f"w{n}") and not found(store, "w0")


@pytest.mark.parametrize("size", [4, 16])
def test_a_vote_does_not_apply_to_a_similar_query_about_another_subject(store, size):
    things = "router wiki laptop mail vault printer badge phone payroll chat forum bank"
    things = f"{things} camera tablet calendar database".split()[:size]
    ids = {thing: store.store(f"To reset the {thing} password, ask IT").id for thing in things}
    asked = {thing: f"I forgot my {thing} password, how can I get back in" for thing in things}
    for thing in things[::4]:
        store.feedback(ids[thing], True, query=asked[thing])
    assert {thing: store.recall(asked[thing])[0].id for thing in things} == ids
    assert [hit.evidence["precedent"] for hit in store.recall(asked["wiki"])[:4]] == [0] * 4


def test_a_voted_query_that_is_too_long_to_keep_whole_finds_its_memory_first(store):
    words = [f"w{n}" for n in range(limits.TAUGHT_WORDS + 3)]
    voted = store.store("Connect to WireGuard")
    store.store(" ".join(words[-8:]))
    store.feedback(voted.id, True, query=" ".join(words))
    assert store.recall(" ".join(words))[0].id == voted.id

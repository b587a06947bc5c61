"""Full and compact replies."""

import json

import pytest

from memory_fts import Hit
from memory_fts.core.records import handle
from memory_fts.replies import budget
from memory_fts.replies.budget import estimate_tokens, json_tokens
from memory_fts.server.tools import TOOLS

from ..helpers import fill


def recall(store, *, compact=False, **arguments):
    return json.loads(TOOLS["memory_recall"].call(store, arguments, compact))


def hits_with(store, *extras):
    """Store memories, and return them as hits with extra fields. `newer` is a list position."""
    fill(store, [f"note {n} " + "word " * 20 for n in range(len(extras))])
    pairs = zip(store.newest(len(extras)), extras, strict=True)
    hits = [Hit(**vars(memory), **extra) for memory, extra in pairs]
    for hit in hits:
        hit.newer = None if hit.newer is None else hits[hit.newer].id
    return hits


def test_a_compact_hit_says_only_what_matters(store):
    plain = store.store("Deploys need the VPN", tags=["ops"], project="shop")
    assert recall(store, query="vpn", compact=True) == [
        {"id": handle(plain.id), "content": "Deploys need the VPN", "date": "2026-12-25"}
    ]
    assert store.get(handle(plain.id))["id"] == plain.id
    store.store("The kraken is blue", intent="a rumour", source_trust=0.2)
    [hit] = recall(store, query="kraken", compact=True)
    assert (hit["intent"], hit["warning"]) == ("a rumour", "low trust")


def test_a_full_hit_has_intent_author_and_match_when_they_are_set(store):
    store.store("Deploys need the VPN", intent="why they hang", author="Ada")
    [hit] = recall(store, query="vpn", author="ada", min_match=0.1)
    assert (hit["intent"], hit["author"]) == ("why they hang", "Ada") and 0.1 <= hit["match"] <= 1
    assert "match" not in recall(store)[0]


def test_hits_far_worse_than_the_best_are_left_out_and_not_reinforced(store):
    best = "Staging deploys hang unless the VPN tunnel is up"
    fill(store, [best, *(f"The {thing} is on staging" for thing in ("cat", "cache", "logo"))])
    query = "staging deploys hang vpn tunnel"
    assert [hit["content"] for hit in recall(store, query=query, compact=True)] == [best]
    assert [memory.content for memory in store.newest() if memory.access_count] == [best]
    assert len(recall(store, query=query)) == len(recall(store, compact=True)) == 4


def test_a_weak_hit_stays_if_a_kept_one_names_it_as_newer(store):
    hits = hits_with(
        store, {"match": 0.9, "newer": 3}, {"match": 0.05}, {"match": 0.8}, {"match": 0}
    )
    kept = budget.select(hits, None, compact=True)
    assert kept == [hits[0], hits[2], hits[3]]
    assert budget.reply(kept, compact=True)[0]["newer"] == handle(hits[3].id)
    assert budget.reply(kept)[0]["newer"] == hits[3].id


@pytest.mark.parametrize("compact", [False, True])
def test_a_budget_never_separates_a_hit_from_its_newer_one(store, compact):
    hits = hits_with(store, {"newer": 4}, {}, {"newer": 0}, {}, {"newer": 5}, {})
    sizes = set()
    for max_tokens in range(60, 1_400, 10):
        kept = budget.select(hits, max_tokens, compact=compact)
        ids = [hit.id for hit in kept]
        assert all(hit.newer in (None, *ids) for hit in kept)
        assert ids == [hit.id for hit in hits if hit.id in ids]
        assert kept[-1].omitted == len(hits) - len(kept)
        assert json_tokens(budget.reply(kept, max_tokens, compact=compact)) <= max_tokens
        sizes.add(len(kept))
    assert sizes == {1, 2, 3, 4, 5, 6}


@pytest.mark.parametrize("compact", [False, True])
def test_no_budget_gives_a_hit_without_any_of_its_text(store, compact):
    store.store("deploy " + "the service carefully " * 30)
    hits = store.recall("deploy")
    for max_tokens in range(50, 220):
        kept = budget.select(hits, max_tokens, compact=compact)
        assert all(hit["content"] for hit in budget.reply(kept, max_tokens, compact=compact))


def test_escapes_count_against_the_budget(store):
    store.store("deploy " + "a\u200b" * 2_000)
    text = TOOLS["memory_recall"].call(store, {"query": "deploy", "max_tokens": 300})
    assert estimate_tokens(text) <= 300

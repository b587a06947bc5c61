"""Replies and briefs within a number of tokens."""

import json

import pytest

from memory_fts.core import limits
from memory_fts.replies.budget import estimate_tokens
from memory_fts.server.tools import TOOLS

from ..helpers import fill


@pytest.mark.parametrize("filler", ["word ", "配置", '"\\\n'])
def test_a_reply_fits_and_marks_its_cuts(store, filler):
    fill(store, [f"deploy {n} " + filler * (20_000 // len(filler.encode())) for n in range(10)])
    for max_tokens in (None, 2_000, 300, 60):
        text = TOOLS["memory_recall"].call(store, {"query": "deploy", "max_tokens": max_tokens})
        hits = json.loads(text)
        assert estimate_tokens(text) <= (max_tokens or limits.REPLY_TOKENS)
        assert hits and all(hit["truncated"] for hit in hits)
        assert max_tokens or len(hits) == 10


def test_short_memories_are_not_cut_for_a_long_one(store):
    fill(store, ["deploy " + "word " * 5_000, "deploy with the VPN"])
    cuts = {len(hit.content) > 100: hit.truncated for hit in store.recall("deploy", max_tokens=500)}
    assert cuts == {True: True, False: False}


def test_what_was_left_out_is_counted_and_not_reinforced(store):
    fill(store, [f"deploy note {n}" for n in range(10)])
    hits = store.recall("deploy", max_tokens=400)
    assert 0 < len(hits) == 10 - hits[-1].omitted < 10
    assert sum(memory.access_count for memory in store.newest()) == len(hits)


def test_chinese_costs_at_least_a_token_a_character():
    assert estimate_tokens("配置" * 500) >= 1_000 > 3 * estimate_tokens("word " * 200)


def test_a_brief_has_pinned_first_and_a_line_each(store):
    fill(store, [f"note {n}\nwith a second line" for n in range(200)])
    store.store("elsewhere", project="other", confidence=1)
    pinned = store.store("My name is Ada", pinned=True, confidence=0.1)
    brief = store.brief(project="mine")
    lines = brief.splitlines()
    assert pinned.id in lines[0] and "elsewhere" not in brief
    assert len(lines) > 10 and all(line.startswith("- [mem_") for line in lines)
    assert estimate_tokens(brief) <= 800


def test_a_long_intent_does_not_crowd_the_contents_out(store):
    fill(store, [{"content": f"deploy {n}", "intent": "why " * 2_000} for n in range(10)])
    hits = json.loads(TOOLS["memory_recall"].call(store, {"query": "deploy"}))
    assert len(hits) == 10 and all(hit["truncated"] and "…" not in hit["content"] for hit in hits)

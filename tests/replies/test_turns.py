"""What a reply shows of the turns of a conversation."""

import pytest

from memory_fts.replies import budget
from memory_fts.replies.budget import json_tokens

from ..helpers import fill
from ..recall.test_histories import exchange

NOISE = "".join(f"worker {n} is ready\n" for n in range(200))
LOG = f"push started\n{NOISE}fatal: push rejected by the remote\n{NOISE}"


def replied(store, query, max_tokens=8_000, compact=True, **options):
    hits = store.recall(query, max_tokens=max_tokens, compact=compact, **options)
    return budget.reply(hits, max_tokens, compact=compact)


@pytest.mark.parametrize("compact", [True, False])
@pytest.mark.parametrize("asked", ["Why is the push rejected?", LOG], ids=["question", "log"])
def test_a_turn_with_a_question_or_a_log_comes_with_its_answer(store, asked, compact):
    fill(store, exchange("a", asked, "Let me look", "The token had expired"))
    (told,) = replied(store, "push rejected", compact=compact, limit=1)
    assert told["answer"]["content"] == "The token had expired"
    assert store.get(told["answer"]["id"])["content"] == "The token had expired"


def test_no_answer_is_repeated_filtered_out_or_given_to_a_statement(store):
    fill(store, exchange("a", "Why is the push rejected?", "The token had expired"))
    fill(store, exchange("b", "Keep commits small", "I will"))
    assert [hit.answer for hit in store.recall("push")] == [None, None]
    assert [hit.answer for hit in store.recall("push", author="user")] == [None]
    assert [hit.answer for hit in store.recall("commits", limit=1)] == [None]


def test_a_pasted_log_is_shown_from_where_the_words_stand_together(store):
    fill(store, exchange("a", LOG, "The token had expired"))
    told = replied(store, "why was the push rejected")[0]
    assert told["truncated"] and len(told["content"]) < 700
    assert told["content"].startswith("…worker") and "fatal: push rejected" in told["content"]
    assert store.recall("push rejected")[0].content == LOG


@pytest.mark.parametrize("max_tokens", [100, 200, 400])
def test_answers_count_towards_the_tokens(store, max_tokens):
    for n in range(5):
        fill(store, exchange(f"c{n}", f"Why is push {n} failing?", f"Cause {n}. " * 200))
    told = replied(store, "push", max_tokens, limit=5)
    assert told and json_tokens(told) <= max_tokens

"""Rows that a recall cannot see do not change which words it looks for."""

from ..helpers import fill


def contents(store, query):
    return [hit.content for hit in store.recall(query, project="mine")]


def test_a_word_that_is_common_in_another_project_is_still_respelled(store):
    fill(store, [{"content": f"auth failure {n}", "project": "other"} for n in range(400)])
    store.store("Authentication goes through the gateway", project="mine")
    assert contents(store, "auth") == ["Authentication goes through the gateway"]


def test_a_pasted_text_is_not_cut_to_words_that_only_another_project_holds(store):
    trace = " ".join(f"frame{n}" for n in range(60)) + " deadlock"
    store.store(trace, project="other")
    store.store("A deadlock means that two workers ran", project="mine")
    assert contents(store, trace) == ["A deadlock means that two workers ran"]

"""The server's benchmarks run, and can tell a failure. Nothing here judges a time."""

import json

from benchmarks import corpus, http, replies
from memory_fts import MemoryStore


def test_a_server_that_is_killed_under_load_loses_nothing(path):
    write = corpus.seeded(1)
    http.fill(path, write, 50)
    report = http.measure(path, write, clients=4, calls=40)
    assert (report.lost, report.ledger.errors, report.faults) == (0, {}, [])
    assert report.ledger.stored and report.ledger.interrupted


def test_the_audit_counts_each_kind_of_loss(store):
    kept, changed, voted = (store.store(text).id for text in ("kept", "changed", "voted"))
    ledger = http.Ledger({kept: "kept", changed: "other", voted: "voted", "mem_missing": "gone"})
    ledger.votes[voted] += 1
    assert ledger.losses(store) == 3


def test_replies_are_measured_on_the_queries_that_have_an_answer(path, tmp_path):
    memory = {"k": "a", "content": "Krakens sleep", "category": "fact", "tags": [], "project": None}
    asked = {"kraken": ["a"], "squid": ["a"], "weather": []}
    queries = [{"q": query, "want": want} for query, want in asked.items()]
    source = tmp_path / "labelled.json"
    source.write_text(json.dumps({"memories": [memory | {"day": 0}], "queries": queries}))
    questions = replies.fill(path, source, None)
    with MemoryStore(path) as store:
        full, compact = (replies.figures(store, questions, compact=flag) for flag in (False, True))
    assert full.hit_at_5 == compact.hit_at_5 == 0.5 and compact.tokens < full.tokens

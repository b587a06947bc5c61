"""Recall against the oracle, which ranks every match, and the plans that make it fast."""

import json
import re
from contextlib import closing
from itertools import product

import apsw
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import corpus, oracle
from memory_fts import MemoryStore
from memory_fts.core.tuning import Tuning, using
from memory_fts.storage.connections import connect
from memory_fts.storage.sqlfiles import sql

from ..helpers import START, fill, python

SIZE = 3_000


@pytest.fixture(scope="module", params=["seeded", "conversations", "chinese"])
def large(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    write = corpus.chinese(7) if request.param == "chinese" else corpus.seeded(7)
    lines = list(corpus.memories(write, SIZE, 7, START, talk=request.param == "conversations"))
    (folder / "all.jsonl").write_text("".join(lines), encoding="utf-8")
    options = {"project": "*", "half_life_days": 30, "clock": lambda: START}
    with MemoryStore(folder / "memory.db", **options) as store:
        store.import_file(folder / "all.jsonl")
        yield store, corpus.queries([json.loads(line)["content"] for line in lines[::6]], 60, 7)


def test_the_index_changes_neither_the_order_nor_a_score(large):
    store, queries = large
    for asked in (one for kind in queries.values() for one in kind[:3]):
        assert_same(*oracle.both(store, asked))


def assert_same(accelerated, alone):
    assert [hit.id for hit in accelerated] == [hit.id for hit in alone]
    for name in ("relevance_score", "match"):
        assert [vars(hit)[name] or 0 for hit in accelerated] == pytest.approx(
            [vars(hit)[name] or 0 for hit in alone], rel=1e-4
        )


@pytest.mark.parametrize("talk", [False, True])
def test_the_index_changes_no_order_or_score_with_a_model(store, model_folder, monkeypatch, talk):
    things = ("car", "database", "deploy", "invoice", "garden", "printer", "kayak", "cache")
    happenings = ("is broken", "was moved to Berlin", "costs too much", "needs a password")
    times = ("at night", "since Monday", "in winter", "again", "for guests")
    texts = map(" ".join, product(things, happenings, times))
    said = {"source_type": "conversation", "source_id": "a"} if talk else {}
    fill(store, [{"content": f"The {text}", **said} for text in texts])
    monkeypatch.setattr("memory_fts.links.linker.SMALL_BACKLOG", 0)  # Linking them all is slow.
    store.embed(model_folder)
    for asked in ("automobile trouble", "what is expensive in winter?", "printer login", "Berlin"):
        with using(Tuning(accelerated_from=0)):
            assert_same(*oracle.both(store, {"query": asked}))


def test_the_index_is_exact_for_a_repeated_phrase_and_for_many_distrusted_rows(store, accelerated):
    fill(
        store, [f"a blue whale {n}" for n in range(70)] + ["blue whale, blue whale and blue whale"]
    )
    assert_same(*oracle.both(store, {"query": '"blue whale"'}))
    fill(store, [{"content": f"kraken {n}", "source_trust": 0.01} for n in range(70)])
    store.store("The kraken sleeps far below the cold northern sea")
    assert_same(*oracle.both(store, {"query": "kraken", "min_match": 0.001}))


def test_a_small_store_is_ranked_without_numpy(store):
    store.store("Deploys need the VPN")
    code = (
        "import sys, memory_fts\n"
        "store = memory_fts.MemoryStore(sys.argv[1])\n"
        "hits = store.recall('deploy') + store.recall(since='2020-01-01')\n"
        "print(len(hits), 'numpy' in sys.modules)"
    )
    assert python(code, store.path).communicate()[0] == "2 False\n"


@settings(max_examples=12)
@given(
    st.data(),
    st.fixed_dictionaries(
        {"limit": st.integers(1, 50)},
        optional={
            "category": st.sampled_from(["fact", "preference"]),
            "tags": st.lists(st.sampled_from(["topic1", "TOPIC2"]), min_size=1),
            "min_confidence": st.sampled_from([0.6, 1]),
            "since": st.sampled_from(["2025-06-01", "2026-12-20"]),
            "until": st.sampled_from(["2025-10-01", "2026-12-22"]),
        },
    ),
)
def test_any_filter_loses_no_match_and_keeps_the_best(large, data, filters):
    store, queries = large
    asked = data.draw(st.sampled_from(queries["keywords"] + queries["empty"][:20])) | filters
    assert_same(*oracle.both(store, asked))


@pytest.mark.parametrize("since", [None, "2025-04-01"])
def test_an_empty_query_with_an_early_until_is_exact(large, since):
    pruned, exact = oracle.both(large[0], {"query": "", "since": since, "until": "2025-10-01"})
    assert len(exact) == 10
    assert pruned == exact


def test_no_operation_scans_a_table(large, monkeypatch):
    seen, queries = {}, large[1]

    def note(cursor, statement, bindings):
        seen[statement] = bindings
        return True

    trace = [lambda connection: setattr(connection, "exec_trace", note)]
    monkeypatch.setattr(apsw, "connection_hooks", trace)
    with MemoryStore(large[0].path, clock=lambda: START) as store:
        seen.clear()
        use_in_every_way(store, queries)
        statements = {text: bound for text, bound in seen.copy().items() if bound}
    assert len(statements) > 15
    with closing(connect(str(store.path))) as plain:
        for statement, bindings in statements.items():
            # `occurrences` is a temporary table, and the ranking query has its own test below.
            if "occurrences" not in statement and statement != sql("recall"):
                plan = plain.execute(f"EXPLAIN QUERY PLAN {statement}", bindings)
                # That partial index holds only the rows that still wait to be classified.
                steps = [step for *_, step in plan if "idx_memories_unclassified" not in step]
                assert not [
                    s for s in steps if re.match(r"SCAN (m|s|memories|feedback_log)\b", s)
                ], statement


def test_the_ranking_query_skips_the_scans_that_it_plans_for_a_small_store(large, monkeypatch):
    steps = []

    def note(event):
        if event["sql"].strip() == sql("recall").strip():
            steps.append(event["stmt_status"]["SQLITE_STMTSTATUS_FULLSCAN_STEP"])

    trace = [lambda connection: connection.trace_v2(apsw.SQLITE_TRACE_PROFILE, note)]
    monkeypatch.setattr(apsw, "connection_hooks", trace)
    with MemoryStore(large[0].path, clock=lambda: START) as store:
        for asked in large[1]["keywords"][:5]:
            store.recall(**asked, reinforce=False)
    assert len(steps) >= 5 and max(steps) < SIZE


def use_in_every_way(store, queries):
    for asked in queries.values():
        store.recall(**asked[0], reinforce=False)
        store.recall(**asked[1], project="p", since="2026-01-01", min_trust=0.6, reinforce=False)
    memory = store.store(queries["question"][0]["query"], expires_at="2020-01-01")
    store.feedback(memory.id, True, query="kraken")
    store.get(store.update(memory.id, content="other", expires_at="2020-01-01").id)


@pytest.mark.parametrize(
    "crowd",
    [
        {"confidence": 0.2, "source_trust": 0.5},
        {"rejected_words": "timeout"},
        {"expires_at": "2020-01-01"},
        {"project": "other"},
    ],
    ids=["low trust", "rejected", "expired", "filtered"],
)
def test_many_penalized_or_hidden_matches_do_not_hide_the_best_memory(store, crowd):
    lesson = "Raise the timeout of the proxy before any long export"
    logs = [{"content": f"worker {n} hit a timeout in the queue"} | crowd for n in range(2_100)]
    fill(store, [{"content": lesson, "created_at": "2026-06-08"}, *logs])
    proposed, exact = oracle.both(store, {"query": "timeout", "project": "mine"})
    assert proposed[0].content == lesson
    assert [hit.id for hit in proposed] == [hit.id for hit in exact]

"""The benchmarks run, and can tell a failure. Nothing here judges a time."""

import json

from benchmarks import datasets, quality, soak
from memory_fts.core.tuning import Tuning


def test_a_short_soak_loses_nothing(path):
    report = soak.soak(path, operations=150, processes=3, kills=2, swaps=2, erasures=5)
    assert report["operations"] >= 150
    assert (report["kills"], report["lost"], report["errors"], report["faults"]) == (2, 0, {}, [])


def test_the_soaks_audit_counts_each_kind_of_loss(store):
    kept = store.store("kept")
    ledger = soak.Ledger()
    ledger.note("store", None, kept.id, "kept")
    assert ledger.losses(store) == 0
    ledger.note("store", None, "mem_missing", "gone")
    ledger.note("vote", kept.id, None, "")
    ledger.note("forget", kept.id, None, "")
    assert ledger.losses(store) == 3


def test_quality_is_the_share_of_answers_that_come_first(tmp_path):
    paragraphs = [
        {"context": "The kraken sleeps", "qas": [{"question": "Who is sleeping?"}]},
        {"context": "Squid swim", "qas": [{"question": "What about octopuses?"}]},
    ]
    (tmp_path / "x.json").write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    tasks = [datasets.xquad(tmp_path / "x.json")]
    ours = quality.ours(tasks, quality.Setting(), Tuning())
    assert quality.hit(1)(ours) == quality.share(1)(quality.plain_bm25(tasks)) == 0.5

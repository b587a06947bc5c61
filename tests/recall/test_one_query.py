"""One run of recall.sql gives the hits, their order and their linked memories."""

import pytest

from memory_fts.core.tuning import Tuning, using
from memory_fts.recall import search
from memory_fts.storage.sqlfiles import sql

from ..helpers import fill


def test_the_ranking_query_fits_in_the_statement_cache():
    assert len(sql("recall").encode()) < 16_384


@pytest.mark.parametrize("min_match", [0, 0.01, 1])
def test_the_ranking_query_runs_once_with_the_index(store, monkeypatch, min_match):
    fill(store, [f"gateway {'word ' * n}" for n in range(80)])
    names = []
    monkeypatch.setattr(search, "sql", lambda name: names.append(name) or sql(name))
    with using(Tuning(accelerated_from=0)):
        store.recall("gateway", min_match=min_match)
    assert names.count("recall") == 1


@pytest.mark.parametrize("accelerated_from", [None, 0])
def test_a_linked_memory_that_matches_weakly_has_its_own_scores(store, clock, accelerated_from):
    old = store.store("Mail goes out through SendGrid", tags=["email"])
    clock.pass_days(1)
    new = store.store("Receipts and all other mail have moved to Postmark", tags=["email"])
    fill(store, [f"sendgrid a{n} b{n}" for n in range(15)])
    fill(store, [f"mail c{n} d{n}" for n in range(15)])
    with using(Tuning(accelerated_from=accelerated_from)):
        everything = store.recall("sendgrid mail", limit=50, reinforce=False)
        first, second = store.recall("sendgrid mail", limit=2, reinforce=False)
    assert (first.id, second.id, second.rides_with) == (old.id, new.id, old.id)
    assert second.relevance_score == min(hit.relevance_score for hit in everything) > 0
    assert second.match == everything[1].match > 0

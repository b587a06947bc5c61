"""`recall('text')` in the user's own SQL."""

import pytest

from memory_fts import InvalidInputError

from ..helpers import exported


@pytest.fixture(autouse=True)
def memories(store):
    store.store("Deploys need the VPN", tags=["deploy", "réseau"], pinned=True)
    store.store("Deploy on Fridays only after the long release checklist is done", confidence=0.4)
    store.store("The gateway listens on port 8080", tags=["gateway"])


def ids(store, query, **parameters):
    return [row["id"] for row in store.sql(query, parameters)]


def test_the_recall_table_has_the_hits_of_recall_and_the_columns_of_memories(store):
    before = exported(store)
    rows = list(store.sql("SELECT * FROM recall(:text)", {"text": "deploy"}))
    hits = store.recall("deploy", limit=50, reinforce=False)
    assert len(rows) == len(hits) == 2
    for row, hit in zip(rows, hits, strict=True):
        (stored,) = store.sql("SELECT * FROM memories WHERE id = :id", {"id": hit.id})
        del stored["text_hash"]
        assert row == stored | {"relevance_score": hit.relevance_score, "match": hit.match}
    assert exported(store) == before


def test_a_join_keeps_the_order(store):
    joined = ids(store, "SELECT m.id FROM memories AS m JOIN recall('deploy') AS r USING (seq)")
    assert joined == [hit.id for hit in store.recall("deploy")]


def test_the_text_may_come_from_another_table(store):
    rows = store.sql(
        "SELECT t.value, count(*) AS n FROM recall(t.value), json_each(:texts) AS t GROUP BY 1",
        {"texts": '["deploy", 8080, null, "kraken"]'},
    )
    assert {row["value"]: row["n"] for row in rows} == {"deploy": 2, 8080: 1}


def test_the_recall_table_can_choose_the_rows_of_a_write(store):
    change = "UPDATE memories SET intent = 'x' WHERE id IN (SELECT id FROM recall('gateway'))"
    with pytest.raises(InvalidInputError, match="--write"):
        ids(store, change)
    store.sql(change, write=True)
    changed = ids(store, "SELECT id FROM memories WHERE intent = 'x'")
    assert changed == [store.recall("gateway")[0].id]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * FROM recall()", "needs the text"),
        ("SELECT * FROM recall", "needs the text"),
        ("SELECT * FROM recall('a', 5)", "too many arguments"),
        ("SELECT * FROM recall(:text)", "parameter 'text'"),
        ("DELETE FROM recall", "may not be modified"),
    ],
)
def test_a_mistake_is_named(store, query, message):
    with pytest.raises(InvalidInputError, match=message):
        ids(store, query)

"""The soak's audit of swaps and erasures can fail."""

from benchmarks.soak_ledger import Ledger
from memory_fts import MemoryStore

from ..helpers import query


def test_a_write_counts_in_a_replaced_file_but_not_a_wrong_report_of_a_missing_one(store, tmp_path):
    ledger = Ledger()
    with MemoryStore(tmp_path / "replaced.db") as replaced:
        ledger.note("store", None, replaced.store("note 1x1x").id, "note 1x1x")
        assert (ledger.losses(store), ledger.losses(store, replaced)) == (1, 0)
        ledger.note("missing", store.store("it is there").id, None, "")
        assert ledger.losses(store, replaced) == 1


def test_an_erasure_that_did_not_happen_or_left_its_text_is_a_fault(store):
    ledger, memory = Ledger(), store.store("note 1x1x")
    ledger.note("store", None, memory.id, memory.content)
    ledger.note("erase", memory.id, None, "")
    assert "was lost" in ledger.remains(store)[0]
    store.forget(memory.id, erase=True)
    assert ledger.remains(store) == []
    query(store.path, "INSERT INTO memories (content, category) VALUES ('note 1x1x', 'fact')")
    assert "still in" in ledger.remains(store)[0]

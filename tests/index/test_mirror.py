"""What recall keeps in memory follows the file, whoever writes it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import oracle
from memory_fts import MemoryStore
from memory_fts.index import postings
from memory_fts.index.mirror import Mirror
from memory_fts.storage.database import Database

from ..helpers import START, assert_sound, fill, found, open_store, query

pytestmark = pytest.mark.usefixtures("accelerated")

TEXTS = st.lists(st.sampled_from(["red", "kraken", "krakatoa", "squid"]), min_size=1, max_size=4)
INSERT = "INSERT INTO memories ({}, content, category) VALUES ({}, 'kraken by hand', 'fact')"
EDITS = [
    (INSERT.format("id", "'new'"), 3),
    (INSERT.format("seq", -5), 3),
    (INSERT.format("seq", 10**15), 3),
    (INSERT.format("seq", 2**63 - 1), 3),
    (INSERT.format("seq", -(2**62)), 3),
    ("REPLACE INTO memories (id, content, category) VALUES ('a', 'squid', 'fact')", 1),
    ("UPDATE memories SET content = 'squid' WHERE id = 'a'", 1),
    ("UPDATE memories SET tags = '[\"kraken\"]' WHERE id = 'c'", 3),
    ("UPDATE memories SET author = 'Kraken' WHERE id = 'c'", 3),
    ("UPDATE memories SET active = 0 WHERE id = 'a'", 1),
    ("UPDATE memories SET active = 1 WHERE id = 'd'", 3),
    ("UPDATE memories SET expires_at = '2020-01-01' WHERE id = 'a'", 1),
    ("DELETE FROM memories WHERE id IN ('a', 'd');\n" + INSERT.format("id", "'new'"), 2),
    ("UPDATE memory_settings SET bulk_loading = 1;\n" + INSERT.format("id", "'new'"), 3),
]


@pytest.mark.parametrize(("edit", "matches"), EDITS)
def test_a_shells_edit_is_seen_at_once(store, stock, edit, matches):
    texts = {"a": "kraken one", "b": "kraken two", "c": "octopus", "d": "kraken hidden"}
    fill(store, [{"id": key, "content": text, "active": key != "d"} for key, text in texts.items()])
    assert len(found(store, "kraken")) == len(found(store, "krak")) == 2
    stock(edit)
    assert len(found(store, "kraken")) == len(found(store, "krak")) == matches
    with MemoryStore(store.path) as fresh:
        assert set(found(store, "kraken squid")) == set(found(fresh, "kraken squid"))


@pytest.mark.parametrize("seq", [2, 99])
def test_a_row_that_only_a_damaged_full_text_index_has_is_no_match(store, seq):
    fill(store, ["kraken one", "squid", "octopus"])
    query(store.path, "DELETE FROM memories WHERE seq = 2")
    query(store.path, "INSERT INTO memories_fts (rowid, content) VALUES (?, 'kraken one')", seq)
    assert found(store, "kraken") == found(store, '"kraken one"') == ["kraken one"]


def test_another_processs_recall_lifts_a_memory_among_its_equals(store, clock):
    fill(store, [{"content": f"kraken w{n}", "created_at": "2026-01-01"} for n in range(40)])
    assert found(store, "kraken")[0] == "kraken w39"
    with MemoryStore(store.path, clock=clock) as other:
        other.recall("w5")
    assert found(store, "kraken")[0] == "kraken w5"


def test_a_file_that_is_restored_in_place_is_read_anew(store, tmp_path):
    store.store("common start")
    with MemoryStore(store.backup(tmp_path / "other.db")) as other:
        fill(other, [f"squid {n}" for n in range(5)])
    store.store("kraken")
    assert found(store, "kraken squid") == ["kraken"]
    source, target = (apsw.Connection(str(path)) for path in (other.path, store.path))
    with target.backup("main", source, "main") as copying:
        copying.step(-1)
    source.close(), target.close()
    assert len(found(store, "kraken squid")) == 5


def test_a_large_import_is_merged_and_a_new_process_loads_its_snapshot_and_later_edits(
    store, clock
):
    fill(store, [{"id": f"m{n}", "content": f"note w{n}"} for n in range(11_000)])
    assert query(store.path, "SELECT count(DISTINCT segid) FROM memories_fts_idx") == [(1,)]
    assert found(store, "w10999") == ["note w10999"]
    assert query(store.path, "SELECT total(size) FROM memory_snapshot") == [(11_000,)]
    query(store.path, "DELETE FROM memories WHERE id = 'm5'")
    # The snapshot's block that held the deleted row is dropped, so that no trace of it stays.
    assert query(store.path, "SELECT count(*) FROM memory_snapshot") == [(1,)]
    store.update("m8500", confidence=1)
    store.forget("m8600")
    store.store("note w99999", confidence=0.9)
    with MemoryStore(store.path, clock=clock) as fresh:
        assert found(fresh, "note", limit=2) == ["note w8500", "note w99999"]
        assert sorted(found(fresh, "w4 w5 w6 w8600")) == ["note w4", "note w6"]
    assert query(store.path, "SELECT count(*) FROM memory_snapshot") == [(2,)]
    assert_sound(store)


def test_the_log_of_a_store_without_a_snapshot_stays_short(store):
    fill(store, [f"kraken {n}" for n in range(500)])
    query(store.path, "UPDATE memories SET confidence = 0.5;" * 15)
    [(kept, logged)] = query(store.path, "SELECT count(*), max(version) FROM memory_changes")
    assert kept <= 6_000 < logged


def test_a_snapshot_that_the_change_log_does_not_confirm_is_ignored(store, clock):
    fill(store, [{"id": f"m{n}", "content": f"note w{n}", "active": n != 7} for n in range(2_500)])
    query(store.path, "UPDATE memories SET active = 1; DELETE FROM memory_changes")
    with MemoryStore(store.path, clock=clock) as fresh:
        assert found(fresh, "w7") == ["note w7"]


def test_lists_that_are_dropped_or_miss_many_edits_are_read_again(store, monkeypatch):
    monkeypatch.setattr("memory_fts.index.postings._MOST_CACHED", 150)
    monkeypatch.setattr("memory_fts.index.postings._MOST_EDITS", 3)
    for n in range(1, 25):
        store.store(f"kraken w{n % 7} number {n}")
        assert found(store, f"w{n % 7}")
        assert n % 5 or len(found(store, "kraken", limit=50)) == n


def test_of_the_lists_that_were_read_ahead_the_commonest_stays_longest(store, monkeypatch):
    fill(store, [f"common {'rare' if n < 20 else 'other'} {n}" for n in range(50)])
    monkeypatch.setattr("memory_fts.index.postings._MOST_CACHED", 170)
    read, real_read = [], postings.read
    monkeypatch.setattr(postings, "read", lambda *given: read.append(given[2]) or real_read(*given))
    with closing(Database(store.path)) as database, database.read() as connection:
        mirror = Mirror(connection)
        seen = (connection, mirror.rows, mirror.version)
        for token in ("common", "rare"):
            mirror.cache.read_ahead(*seen, token)
        for token in ("other", "common", "rare"):
            mirror.cache.get(*seen, token)
    assert read == ["common", "rare", "other", "rare"]


def test_the_running_totals_are_those_of_a_fresh_mirror(store):
    turn = {
        "content": "red squid",
        "source_type": "conversation",
        "source_id": "c",
        "author": "user",
    }
    fill(store, ["kraken one", "kraken two"])
    edits = [
        lambda: fill(store, [turn]),
        lambda: query(store.path, "UPDATE memories SET learned_words = 'sea beast' WHERE seq = 1"),
        lambda: query(store.path, "DELETE FROM memories WHERE seq <> 2"),
    ]
    with closing(Database(store.path)) as database:
        with database.read() as connection:
            mirror = Mirror(connection)
        for edit in edits:
            before = mirror.totals.copy()
            edit()
            with database.read() as connection:
                assert mirror.update(connection)
                assert before != mirror.totals == Mirror(connection).totals


@settings(max_examples=4)
@given(st.lists(st.tuples(st.integers(1, 6), st.none() | TEXTS, st.booleans()), max_size=12))
def test_updated_posting_lists_rank_like_freshly_read_ones(tmp_path_factory, edits):
    path = tmp_path_factory.mktemp("edits") / "memory.db"

    def scores(store):
        asked = ("red kraken", "squid", "krak*")
        return [
            [(h.id, round(h.text_score, 4)) for h in store.recall(q, reinforce=False)]
            for q in asked
        ]

    with open_store(path, clock=lambda: START) as store:
        fill(store, [f"red kraken and squid, seen from boat {n}" for n in range(120)])
        scores(store)
        for number, text, is_asked in edits:
            query(path, "DELETE FROM memories WHERE seq = ?", 117 + number)
            if text:
                row = (117 + number, " ".join(text))
                query(
                    path,
                    "INSERT INTO memories (seq, content, category) VALUES (?, ?, 'fact')",
                    *row,
                )
            if is_asked:
                scores(store)
        with MemoryStore(path, clock=lambda: START) as fresh:
            assert scores(store) == scores(fresh)


def test_threads_recall_while_others_write(store):
    fill(store, [f"kraken {n}" for n in range(2_100)])

    def work(n):
        memory = store.update(store.store(f"kraken old{n}").id, content=f"kraken new{n}")
        return found(store, f"kraken new{n}")[0] == memory.content

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(24)))
    proposed, exact = oracle.both(store, {"query": "kraken new7"})
    assert [hit.id for hit in proposed] == [hit.id for hit in exact]

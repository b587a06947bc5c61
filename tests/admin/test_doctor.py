"""`doctor` and `backup`."""

import pytest

from memory_fts import InvalidInputError, MemoryStore

from ..helpers import GITHUB_TOKEN, assert_sound, exported, fill, found, holding, query, run


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ("DROP TRIGGER memories_fts_update; UPDATE memories SET content = 'kraken!'", "trigger"),
        ("INSERT INTO memories_fts (memories_fts) VALUES ('delete-all')", "full-text index"),
        ("DROP TABLE memories_fts", "memories_fts is missing"),
        ("DROP VIEW ranked_memories; CREATE VIEW ranked_memories AS SELECT 1", "was changed"),
        ("DELETE FROM memory_facets", "order by weight"),
        ("DELETE FROM memory_settings", "memory_settings"),
        ("DROP INDEX idx_memories_created", "idx_memories_created"),
    ],
)
def test_what_is_derived_is_checked_and_rebuilt(store, damage, fault):
    store.store("kraken")
    query(store.path, damage)
    before = exported(store)
    assert fault in " ".join(store.doctor()["faults"])
    report = store.doctor(fix=True)
    assert report["ok"] and fault in " ".join(report["fixed"])
    assert exported(store) == before
    assert len(found(store, "kraken")) == len(found(store)) == 1


def test_a_stored_credential_is_a_fault_and_is_not_shown(store):
    memory = store.store("one")
    run("doctor", "--db", store.path)
    query(store.path, "UPDATE memories SET content = ?", GITHUB_TOKEN)
    report = run("doctor", "--db", store.path, status=1).stdout
    assert memory.id in report and "credential" in report and GITHUB_TOKEN not in report


def test_an_odd_row_is_named(store):
    odd, sound = store.store("one"), store.store("two")
    change = "PRAGMA ignore_check_constraints = 1; UPDATE memories SET confidence = 7 WHERE id = ?"
    query(store.path, change, odd.id)
    [fault] = store.doctor()["faults"]
    assert odd.id in fault and sound.id not in fault


def test_a_damaged_page_is_explained_and_the_file_is_kept(store):
    fill(store, [f"note {n} " * 20 for n in range(500)])
    [(page,)] = query(store.path, "SELECT max(pageno) FROM dbstat WHERE name = 'memories'")
    store.close()
    with store.path.open("rb+") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    before = store.path.read_bytes()
    for fix in ((), ("--fix",)):
        assert "damaged" in run("doctor", *fix, "--db", store.path, status=1).stdout
    assert store.path.read_bytes() == before


def test_a_backup_is_one_consistent_file_beside_a_writer(store, tmp_path, monkeypatch):
    monkeypatch.setattr("memory_fts.model.limits.LOCK_WAIT_SECONDS", 0.1)
    store.store("kept")
    with holding(store.path) as other:
        other.execute("INSERT INTO memories (content, category) VALUES ('pending', 'fact')")
        backup = store.backup(tmp_path / "out/copy.db")
    assert list(backup.parent.iterdir()) == [backup]
    with MemoryStore(backup) as copy:
        assert found(copy) == ["kept"]
        assert_sound(copy)


def test_a_backup_overwrites_nothing(store, tmp_path):
    (tmp_path / "taken").write_text("mine")
    for target in (store.path, tmp_path / "taken", tmp_path):
        with pytest.raises(InvalidInputError):
            store.backup(target)
    assert (tmp_path / "taken").read_text() == "mine"

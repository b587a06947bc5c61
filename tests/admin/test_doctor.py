"""`doctor` and `backup`."""

import shutil

import pytest

from memory_fts import InvalidInputError, MemoryStore
from memory_fts.storage import hook_log, migrations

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


def test_a_row_that_breaks_a_constraint_is_named(store):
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
    monkeypatch.setattr("memory_fts.core.limits.LOCK_WAIT_SECONDS", 0.1)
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


def test_a_table_that_is_not_listed_as_derived_keeps_its_rows(store, tmp_path, monkeypatch):
    later = "CREATE TABLE memory_later (note TEXT);"
    shutil.copytree(migrations.SQL_FOLDER / "migrations", tmp_path / "migrations")
    (tmp_path / "migrations/002_zz.sql").write_text(later)
    monkeypatch.setattr(migrations, "SQL_FOLDER", tmp_path)
    assert "memory_later is missing" in store.doctor()["faults"][0]
    query(store.path, f"{later} INSERT INTO memory_later VALUES ('precious')")
    store.forget(store.store("erased").id, erase=True)
    store.feedback(store.update(store.store("one").id, content="two").id, True)

    def primary_rows():
        tables = [each.name for each in migrations.expected_definitions() if not each.is_derived]
        return {table: query(store.path, f"SELECT * FROM {table}") for table in tables}

    before = primary_rows()
    assert store.doctor(fix=True)["ok"] and primary_rows() == before
    assert before["memory_later"] == [("precious",)] and before["memory_erasures"]


def test_every_table_that_is_listed_as_derived_exists_and_can_be_rebuilt(store):
    store.store("kraken")
    query(store.path, "".join(f"DROP TABLE {name};" for name in migrations.DERIVED_TABLES))
    assert store.doctor(fix=True)["ok"]
    store.store("kraken too")
    assert len(found(store, "kraken")) == len(found(store)) == 2


def test_notes_say_why_hooks_failed_and_why_meaning_is_off(store):
    hook_log.record(store.path, "the event was not JSON")
    report = store.doctor()
    assert report["ok"] and "not JSON" in report["notes"][-1] and "embed" in report["notes"][0]
    assert "not JSON" in store.doctor(fix=True)["notes"][-1]
    assert "not JSON" not in " ".join(store.doctor()["notes"])


def test_a_store_that_cannot_be_opened_still_gets_its_notes_and_advice(path):
    path.write_text("junk" * 200)
    hook_log.record(path, "the store could not be opened")
    said = run("doctor", "--db", path, status=1).stderr
    assert "could not be opened" in said and "recover BACKUP" in said

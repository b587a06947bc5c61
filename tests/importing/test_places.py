"""A notes file belongs to the machine or repository that it was read from."""

import io
import shutil

import pytest

from ..helpers import open_store, query
from ..sync.sharing import git, repository
from .loading import bring_in, current, held, lines, only, write

AS_RELEASED = "UPDATE memories SET source_place = NULL, source_path = NULL, source_section = NULL"
HIDDEN_BY_IMPORT = "UPDATE memories SET active = 0, expires_at = updated_at"


def location(memory):
    return memory["source_place"], memory["source_path"], memory["source_section"]


def committed(root, name, text):
    write(root / name, text)
    git(root, "add", name)
    git(root, "commit", "-m", "Change a note")
    return root / name


class Machine:
    """A store with its own notes, which lie in the common home folder while it works."""

    def __init__(self, store, home):
        self.store, self.notes, self.folder = store, {}, home / "notes"

    def work(self, **changes):
        self.notes |= changes
        shutil.rmtree(self.folder, ignore_errors=True)
        for name, text in self.notes.items():
            if text:
                write(self.folder / f"{name}.md", text)
        self.store.follow([str(self.folder)])


@pytest.fixture
def machines(tmp_path, home):
    with open_store(tmp_path / "desk.db") as desk, open_store(tmp_path / "laptop.db") as laptop:
        yield Machine(desk, home), Machine(laptop, home)


@pytest.fixture
def sync(machines, tmp_path):
    def both_hold():
        for machine in machines * 2:
            machine.store.sync(tmp_path / "folder")
        one, other = (sorted(current(machine.store)) for machine in machines)
        assert one == other
        return one

    return both_hold


def test_a_passage_stores_its_file_and_section(store, tmp_path):
    bring_in(store, "a.md", "We use uv.\n## Data\nNever:\n- Drop a table\n")
    first, second = map(location, held(store))
    assert first[0].startswith("machine:") and first[1:] == (str(tmp_path / "a.md"), "")
    assert second == (*first[:2], "Data: Never: ")
    store.update(only(store, "uv")["id"], content="We use pip.")
    assert location(only(store, "pip")) == (*first[:2], None)
    store.import_file(io.BytesIO(b"- Piped"))
    assert location(only(store, "Piped")) == (first[0], None, "")


def test_a_record_cannot_say_where_it_came_from(store, tmp_path):
    claims = {"source_place": "repository:1", "source_path": "x", "source_section": "y"}
    bring_in(store, "a.jsonl", lines({"content": "One", "origin_type": "stored"} | claims))
    place, *rest = location(memory := only(store, "One"))
    assert place.startswith("machine:") and rest == [str(tmp_path / "a.jsonl"), None]
    assert memory["origin_type"] == "imported"
    query(store.path, AS_RELEASED)
    bring_in(store, "a.jsonl")
    assert location(only(store, "One")) == (place, *rest)


def test_only_files_that_git_may_track_belong_to_the_repository(store, tmp_path):
    shop = repository(tmp_path / "shop")
    write(shop / ".gitignore", "private.*\n")
    for name in ("docs/a.csv", "private.csv", "CLAUDE.local.md"):
        store.import_file(write(shop / name, f"content\nFrom {name}\n"))
    assert [(place.split(":")[0], path) for place, path, _ in map(location, held(store))] == [
        ("repository", "docs/a.csv"),
        ("machine", str(shop / "private.csv")),
        ("machine", str(shop / "CLAUDE.local.md")),
    ]


def test_a_notes_file_is_the_same_in_a_clone_and_after_the_first_commit(store, tmp_path):
    git(tmp_path, "init", shop := tmp_path / "shop")
    store.import_file(write(shop / "CLAUDE.md", "- Install with npm\n"))
    store.import_file(committed(shop, "CLAUDE.md", "- Install with npm\n- Lunch is at noon\n"))
    committed(shop, "docs/CLAUDE.md", "- Write in English\n")
    store.import_file(shop)
    git(tmp_path, "clone", shop, clone := tmp_path / "clone")
    write(clone / "CLAUDE.md", "- Install with pnpm\n")
    shutil.rmtree(clone / "docs")
    store.import_file(clone)
    assert current(store) == ["Install with pnpm"]
    assert len({memory["source_place"] for memory in held(store)}) == 1


def test_a_checkout_that_has_yet_to_get_a_file_does_not_hide_it(machines, sync, tmp_path):
    desk, laptop = (machine.store for machine in machines)
    committed(shop := repository(tmp_path / "shop"), "CLAUDE.md", "- Install with npm\n")
    git(tmp_path, "clone", shop, tmp_path / "clone")
    committed(shop, "AGENTS.md", "- Lunch is at noon\n")
    desk.import_file(shop)
    sync()
    laptop.import_file(tmp_path / "clone")
    assert sync() == ["Install with npm", "Lunch is at noon"]


def test_two_machines_with_one_home_path_keep_each_others_notes(machines, sync):
    desk, laptop = machines
    desk.work(MEMORY="- Install with npm\n", a="- The office opens at nine\n")
    sync()
    laptop.work(MEMORY="- Backups run on Sunday\n")
    sync()
    desk.work(MEMORY="- Install with pnpm\n")
    assert sync() == ["Backups run on Sunday", "Install with pnpm", "The office opens at nine"]


def test_a_passage_stays_until_both_machines_have_dropped_it(machines, sync):
    for machine in machines:
        machine.work(MEMORY="- Install with npm\n")
        sync()
    machines[0].work(MEMORY=None)
    assert sync() == ["Install with npm"]
    machines[1].work(MEMORY=None)
    assert sync() == []


def test_what_was_forgotten_does_not_return_from_another_machine(machines, sync):
    desk, laptop = machines
    desk.work(MEMORY="- Install with npm\n")
    desk.store.forget(only(desk.store, "npm")["id"])
    sync()
    laptop.work(MEMORY="- Install with npm\n")
    assert sync() == []


def test_a_copy_of_the_store_is_another_machine_and_a_recovered_one_is_not(store, home, tmp_path):
    desk = Machine(store, home)
    desk.work(MEMORY="- Install with npm\n")
    backup = store.backup(tmp_path / "backup.db")
    shutil.copy(backup, tmp_path / "new.db")
    shutil.copy2(tmp_path / "memory.db-machine", tmp_path / "new.db-machine")
    with open_store(tmp_path / "new.db") as new:
        Machine(new, home).work()
        Machine(new, home).work(MEMORY="- Lunch is at noon\n")
        assert current(new) == ["Install with npm", "Lunch is at noon"]
    store.recover(backup)
    desk.work(MEMORY="- Install with pnpm\n")
    assert current(store) == ["Install with pnpm"]


@pytest.mark.parametrize("followed", ["notes", "notes/CLAUDE.md"])
def test_a_followed_file_or_folder_that_is_deleted_is_hidden(store, home, followed):
    write(home / "notes/CLAUDE.md", "- Never push to main\n")
    store.import_file(write(home / "notes-old/CLAUDE.md", "- Untouched\n"))
    store.follow([str(home / followed)])
    shutil.rmtree(home / "notes")
    assert [report["hidden"] for report in store.follow()] == [1]
    assert current(store) == ["Untouched"] and store.follow() == []
    write(home / "notes/CLAUDE.md", "- Never push to main\n")
    store.follow()
    assert current(store) == ["Untouched", "Never push to main"]


def test_an_unchanged_followed_file_brings_back_what_was_hidden_wrongly(store, home):
    Machine(store, home).work(MEMORY="- Install with npm\n")
    store.feedback(only(store, "npm")["id"], True)
    query(store.path, AS_RELEASED)
    query(store.path, HIDDEN_BY_IMPORT)
    store.follow()
    assert only(store, "npm")["useful_count"] == 1 and store.follow() == []


def test_a_synced_store_locates_old_rows_but_does_not_hide_them(machines, sync):
    desk, laptop = machines
    desk.work(MEMORY="- Install with npm\n- Lunch is at noon\n", a="- Only on the desk\n")
    query(desk.store.path, AS_RELEASED)
    before = sync()
    laptop.work(MEMORY="- Install with npm\n")
    assert sync() == before
    assert [bool(memory["source_place"]) for memory in held(desk.store)] == [True, False, False]


@pytest.mark.parametrize("erase", [False, True])
def test_forgotten_words_stay_out_of_a_passage_that_now_joins_them(store, erase):
    bring_in(store, "a.md", "# Tools\nWe use uv.\n\nBecause pip is slow.\n")
    query(store.path, "UPDATE memories SET content = 'Tools: Why: pip is slow.' WHERE seq = 2")
    query(store.path, AS_RELEASED)
    store.forget(only(store, "slow")["id"], erase=erase)
    bring_in(store, "a.md", "# Tools\nWe use uv.\n\nWhy: pip is slow.\n")
    assert current(store) == ["Tools: We use uv."]

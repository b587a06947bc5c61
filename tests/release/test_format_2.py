"""What users stored with release 2d08f52: a store, its export, sync folders and clients' settings.

Later releases may add to what these tests see. They may not change an assertion.
"""

import shutil
import subprocess

import pytest

from memory_fts import MemoryStore
from memory_fts.clients.installing import install, uninstall

from ..helpers import assert_sound, found, posix_only, query, run
from ..sync.sharing import folder_bytes, git
from .client_settings import CLIENTS, assert_reaches_the_store, assert_removed, put_settings
from .release_2 import EXPORT, FILES, TOKENS, assert_whole, copy_of_store, id_of


@pytest.fixture
def path(home):
    return copy_of_store(home / "work.db")


def test_the_store_opens_whole(store):
    assert_whole(store)
    assert store.stats()["half_life_days"] == 45
    assert query(store.path, "SELECT * FROM my_notes, my_pins") == [("mine", "My name is Ada")]
    assert query(store.path, "SELECT 1 FROM sqlite_master WHERE name = 'my_index'")
    assert query(store.path, "SELECT 1 FROM memory_backups WHERE path = '/backups/memory.db'")
    for asked in ("kraken", "café", "配置", "user", "C++", "Köln", "الفاتورة", "holiday", "bob"):
        assert found(store, asked), asked
    for asked in ("soup", "freeze", "erased", "fax"):
        assert found(store, asked) == [], asked


def test_its_tokens_still_work(store):
    allowed = {name: store.find_token(secret) for name, secret in TOKENS.items()}
    assert {name: (t["name"], t["project"], t["read_only"]) for name, t in allowed.items()} == {
        "ada": ("ada", None, False),
        "guest": ("guest", "shop", True),
    }


def test_review_remembers_rivals_and_cleared_pairs(store):
    pairs = [(f["kind"], [m["content"] for m in f["memories"]]) for f in store.review()]
    assert ("rivals", ["Standup is at ten", "Standup is at eleven"]) in pairs
    assert not [texts for kind, texts in pairs if kind == "similar" and "queue" in texts[0]]


def test_its_repository_and_merged_name_still_mean_the_project(store, tmp_path):
    assert found(store, "till", project="old-shop") == ["The till runs on Debian"]
    clone = tmp_path / "another-name"
    subprocess.run(["git", "init", "-q", clone], check=True)
    remote = ["remote", "add", "origin", "git@example.com:acme/shop.git"]
    subprocess.run(["git", "-C", clone, *remote], check=True)
    assert store.project_of(clone) == "shop"


def test_a_session_goes_on_and_its_handoff_arrives(store):
    assert "port 81" not in store.session_notes("tuesday", "the API port", project="shop")
    assert "moved the checkout page" in store.session_start("wednesday", project="shop")


def test_its_vectors_are_kept(store, model_folder):
    assert store.embed(model_folder)["added"] == 0
    assert found(store, "automobile will not start")[0] == "My car has a dead battery"


@pytest.mark.parametrize("name", ["export.jsonl", "memory.sqlite"])
def test_its_export_and_its_file_import_whole(fresh, tmp_path, name):
    assert fresh.import_file(shutil.copy(FILES / name, tmp_path))["imported"] == len(EXPORT)
    assert_whole(fresh)


def test_its_file_serves_as_a_backup(fresh, path):
    assert fresh.recover(path)["memories"] == len(EXPORT)
    assert_whole(fresh)


def test_its_own_folder_starts_another_machine(fresh, tmp_path):
    report = fresh.sync(shutil.copytree(FILES / "own-folder", tmp_path / "folder"))
    assert (report["imported"], report["skipped"]) == (len(EXPORT), 0)
    assert_whole(fresh, but=("access_count", "last_accessed"))  # the release did not share these


def test_its_team_folder_starts_a_colleague(tmp_path, clock):
    folder = shutil.copytree(FILES / "team-folder", tmp_path / "folder")
    with MemoryStore(tmp_path / "cy.db", author="cy", clock=clock) as cy:
        assert cy.sync(folder, project="shop")["skipped"] == 0
        current = {memory.content: memory.author for memory in cy.newest(50, project="shop")}
        assert current.items() >= {
            ("The API is on port 81", "ada"),
            ("Never push to main", "ada"),
            ("Standup is at eleven", "ada"),
            ("Refunds need a manager", "bob"),
        }
        assert cy.get(id_of("The red queue has four workers"))["useful_count"] == 1
        for asked in ("soup", "erased", "takes", "nine", "battery"):
            assert found(cy, asked) == [], asked
        assert_sound(cy)


@pytest.mark.parametrize(("name", "project"), [("own-folder", None), ("team-folder", "shop")])
def test_the_store_loses_nothing_to_its_own_folders(store, tmp_path, name, project):
    folder = shutil.copytree(FILES / name, tmp_path / "folder")
    for _ in range(2):
        report = store.sync(folder, project=project)
        assert [report[key] for key in ("imported", "removed", "skipped")] == [0, 0, 0]
    assert_whole(store)


def test_two_clones_share_a_project_and_the_repository_holds_nothing_private(path, tmp_path):
    git(tmp_path, "init", "--bare", "shop.git")
    for name, store in (("ada", path), ("bob", tmp_path / "bob.db")):
        git(tmp_path, "clone", "shop.git", name)
        clone, variables = tmp_path / name, {"MEMORY_AUTHOR": name, "MEMORY_DB_PATH": str(store)}
        git(clone, "remote", "set-url", "origin", "git@example.com:acme/shop.git")
        run("sync", ".memory", "--project", "auto", cwd=clone, env=variables)
        git(clone, "add", ".memory")
        git(clone, "commit", "-m", "Share memories")
        git(clone, "push", tmp_path / "shop.git", "main")
    assert "port 81" in run("recall", "API", "--project", "auto", cwd=clone, env=variables).stdout
    history = git(tmp_path / "shop.git", "log", "--patch")
    private = ("holiday", "Lisbon", "My name is", "port 80", "soup", "kraken", "/home/", "battery")
    assert "Never push to main" in history and not [text for text in private if text in history]


@pytest.fixture(params=CLIENTS)
def client(request, home, path):
    """Ada's home folder as `setup --write --capture` left it."""
    put_settings(FILES, request.param, home)
    return request.param


@posix_only
def test_a_clients_settings_still_work_and_can_be_renewed_and_removed(client, home):
    assert_reaches_the_store(client, home)
    install(client, embed=False)
    assert_reaches_the_store(client, home)
    uninstall(client)
    assert_removed(client, home)


def test_the_next_sync_cleans_what_the_release_wrote_for_a_team(store, tmp_path):
    folder = shutil.copytree(FILES / "team-folder", tmp_path / "folder")
    own = folder / store.sync(tmp_path / "elsewhere", project="shop")["store"]
    for number, old in enumerate(sorted(folder.iterdir())):
        old.rename(own if number else own.with_name(own.name.rpartition("-")[0]))
    assert b"Lisbon" in folder_bytes(folder)
    [warning] = store.sync(folder, project="shop")["warnings"]
    assert "git's history" in warning and b"Lisbon" not in folder_bytes(folder)

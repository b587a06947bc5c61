"""The path of the store, and projects."""

import shutil
import subprocess

import pytest

from memory_fts import MemoryStore

from .helpers import found, posix_only


@pytest.mark.parametrize(
    ("value", "expected"), [("~/m/x.db", "m/x.db"), ("", ".agent-memory/memory.db")]
)
def test_the_store_is_under_the_home_folder(home, monkeypatch, value, expected):
    monkeypatch.setenv("MEMORY_DB_PATH", value)
    MemoryStore().close()
    assert (home / expected).stat().st_size


@pytest.mark.parametrize("name", ["a b?mode=ro#%41.db", "记忆.db", "file:x.db"])
@posix_only
def test_an_odd_file_name_is_just_a_name(tmp_path, name):
    with MemoryStore(tmp_path / name) as store:
        store.store("one")
    assert (tmp_path / name).stat().st_size


@posix_only
def test_files_are_private(store, tmp_path):
    store.store("one")
    store.backup(tmp_path / "copy.db")
    assert {file.stat().st_mode & 0o777 for file in tmp_path.glob("*.db*")} == {0o600}


def test_a_project_sees_its_own_memories_and_those_of_no_project(store, monkeypatch):
    store.store("note for b", project="b")
    monkeypatch.setenv("MEMORY_PROJECT", "a")
    with MemoryStore(store.path) as scoped:
        assert scoped.store("note for a").project == "a"
        assert scoped.store("note for all", project="*").project is None
        for asked in ("", "note"):
            assert sorted(found(scoped, asked)) == ["note for a", "note for all"]
            assert sorted(found(scoped, asked, project="b")) == ["note for all", "note for b"]
            assert len(found(scoped, asked, project="*")) == len(found(store, asked)) == 3


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_auto_is_one_project_for_each_repository(path, tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)

    def project_in(folder):
        folder.mkdir(exist_ok=True)
        monkeypatch.chdir(folder)
        with MemoryStore(path, project="auto") as store:
            return store.project

    one, namesake = tmp_path / "one/app", tmp_path / "two/app"
    git("init", one)
    git("init", namesake)
    git("-C", one, "commit", "--allow-empty", "-m", "start")
    git("-C", one, "worktree", "add", tmp_path / "tree")
    assert project_in(one) == project_in(one / "src") == project_in(tmp_path / "tree")
    assert project_in(namesake) not in (project_in(one), None)

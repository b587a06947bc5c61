"""The files that a memory is about, and noticing that they have changed, in real checkouts."""

import json
import subprocess

import pytest

from memory_fts import InvalidInputError, MemoryStore
from memory_fts.core import paths
from memory_fts.memories import files
from memory_fts.memories.filters import Filters
from memory_fts.replies import formats

from ..helpers import exported, fill, posix_only, query, run

RESUME = "cmd/cli/resume.go"
NOTE = "In resume.go, `findCheckpoint` must run first, and never `notThere`."


def git(*arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def make_repository(root, monkeypatch, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    monkeypatch.chdir(root)
    git("init")
    git("add", ".")
    git("commit", "-m", root.name)
    return root


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch, home):
    texts = {RESUME: "func findCheckpoint() {}", "a/util.go": "", "b/util.go": ""}
    texts |= {".gitignore": "local.env", "local.env": ""}
    return make_repository(tmp_path / "shop", monkeypatch, texts)


def stale(store):
    (hit,) = store.recall("findCheckpoint", project="*")
    assert store.get(hit.id).get("stale", []) == hit.stale
    assert (
        formats.full_hit(hit).get("stale", [])
        == formats.compact_hit(hit).get("stale", [])
        == hit.stale
    )
    return hit.stale


def about(store, path):
    with store._database.read() as connection:
        found = files.about(connection, Filters().bindings(connection, store._clock()), path)
    return [hit.content for hit in found]


def findings(store):
    return [finding for finding in store.review() if finding["kind"] == "stale"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See cli/resume.go:12, e.g. with Node.js.", [RESUME]),
        ("See `./a/util.go` and b\\util.go.", ["a/util.go", "b/util.go"]),
        ("See {root}/a/util.go", ["a/util.go"]),
        ("util.go is ambiguous, local.env is ignored, and so is li/resume.go", []),
        ("../shop/a/util.go and https://example.com/a/util.go", []),
    ],
)
def test_files_are_taken_from_the_text(store, root, text, expected):
    assert store.store(text.format(root=root)).files == expected


def test_given_files_become_relative(store, root, path):
    given = [str(root / "a/util.go"), "resume.go", "./b/", "later.go", "**/*.sql"]
    expected = ["a/util.go", RESUME, "b", "later.go", "**/*.sql"]
    memory = store.store("findCheckpoint in b/util.go", files=given)
    assert (memory.files, stale(store)) == (expected, [])
    run("update", memory.id, "--file", str(root / RESUME), "--db", str(path))
    assert store.get(memory.id)["files"] == [RESUME]
    assert store.update(memory.id, files="").files == []


@posix_only
def test_paths_never_leave_the_checkout(store, root, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("other")
    (root / "link.txt").symlink_to(outside)
    for given in ("../outside.txt", "a/../../outside.txt", str(outside), "link.txt", "~/x"):
        with pytest.raises(InvalidInputError, match="files"):
            store.store("one", files=[given])
    assert store.store("see link.txt").files == []
    store.store(NOTE)
    (root / RESUME).unlink()
    (root / RESUME).symlink_to(outside)
    assert stale(store) == []


def test_a_tokens_caller_learns_nothing_of_the_disk(store, root):
    guest = store.restricted(author="ann")
    assert guest.store("see resume.go").files == []
    assert guest.store("see `func`", files=[RESUME, "missing.go"]).file_marks == []
    with pytest.raises(InvalidInputError, match="relative"):
        guest.store("one", files=[str(root / RESUME)])
    store.store(NOTE)
    (root / RESUME).unlink()
    assert (stale(store), stale(guest)) == ([RESUME], [])


def test_a_lost_name_or_file_is_stale_and_an_edit_is_not(store, root):
    store.store(NOTE)
    for text, expected in [
        ("// new\nfindCheckpoint(1)", []),
        ("findCheckpoints", ["findCheckpoint"]),
    ]:
        (root / RESUME).write_text(text)
        assert stale(store) == expected
    (root / RESUME).unlink()
    assert stale(store) == [RESUME]


def test_another_branch_or_repository_changes_nothing(store, root, tmp_path, monkeypatch):
    memory = store.store(NOTE)
    git("worktree", "add", str(tmp_path / "branch"))
    monkeypatch.chdir(tmp_path / "branch")
    git("rm", RESUME)
    assert stale(store) == [RESUME]
    again = store.store(NOTE)
    assert (again.files, again.file_marks) == (memory.files, memory.file_marks)
    make_repository(tmp_path / "other", monkeypatch, {"cmd/cli/main.go": ""})
    assert stale(store) == []
    monkeypatch.chdir(root)
    assert stale(store) == []
    assert store.store("see resume.go", project="elsewhere").files == []


def test_storing_again_adds_files_and_a_correction_drops_those_no_longer_named(store):
    memory = store.store("see resume.go", files=[RESUME, "b"])
    assert store.store("see  resume.go", files=["a"]).files == [RESUME, "b", "a"]
    assert store.update(memory.id, content="see a/util.go").files == ["b", "a", "a/util.go"]


@pytest.mark.parametrize("change", ["", None])
def test_review_lists_a_stale_memory_until_it_is_kept(store, root, change):
    memory = store.store(NOTE)
    assert findings(store) == []
    (root / RESUME).unlink() if change is None else (root / RESUME).write_text(change)
    (finding,) = findings(store)
    assert finding["stale"] == stale(store) != []
    store.keep(finding)
    assert (findings(store), stale(store), store.get(memory.id)["files"]) == ([], [], [RESUME])


def test_about_gives_exact_paths_first_and_follows_changes(store, path):
    store.store("glob", files=["cmd/**/*.go"], pinned=True, confidence=1)
    store.store("folder", files=["cmd"])
    exact = store.store("exact", files=[RESUME], confidence=0.5)
    store.store("shallow", files=["cmd/*.go"])
    query(path, "DELETE FROM memory_files")
    store.doctor(fix=True)
    assert about(store, RESUME) == ["exact", "glob", "folder"]
    store.update(exact.id, files=["a/util.go"])
    assert (about(store, RESUME), about(store, "a/util.go")) == (["glob", "folder"], ["exact"])
    store.forget(exact.id, erase=True)
    assert query(path, "SELECT * FROM memory_files WHERE path = 'a/util.go'") == []


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [("*.py", "a/b.py", True), ("a/**/b.py", "a/b.py", True), ("[id]/*.ts", "i/x.ts", False)],
)
def test_a_glob_matches_the_expected_paths(glob, path, expected):
    assert paths.matches(glob, path) is expected


def test_an_import_finds_files(store, root):
    fill(store, [{"content": NOTE}, {"content": "two", "files": [str(root / "a/util.go")]}])
    assert about(store, "a/util.go") == ["two"]
    (root / RESUME).write_text("")
    assert stale(store) == ["findCheckpoint"]


@pytest.mark.parametrize("way", ["jsonl", "csv", "team", "own"])
def test_files_and_names_reach_another_store(store, root, tmp_path, way):
    store.store(NOTE, project="shop")
    with MemoryStore(tmp_path / "other.db") as other:
        if way in ("team", "own"):
            for each in (store, other):
                each.sync(tmp_path / "folder", project="shop" if way == "team" else None)
        else:
            (file := tmp_path / f"export.{way}").write_text(exported(store, way))
            other.import_file(file)
        (root / RESUME).write_text("")
        assert stale(other) == ["findCheckpoint"]


def test_a_merge_takes_the_later_edit_of_files(store, tmp_path):
    memory = store.store(NOTE)
    with MemoryStore(tmp_path / "other.db") as other:
        for each in (store, other):
            each.sync(tmp_path / "folder")
        store.update(memory.id, files=["a/util.go"])
        other.update(memory.id, tags=["go"])
        for each in (store, other, store):
            each.sync(tmp_path / "folder")
        for each in (store, other):
            record = json.loads(exported(each))
            assert (record["files"], record["tags"]) == (["a/util.go"], ["go"])
            assert not any("findCheckpoint" in mark for mark in record["file_marks"])


@pytest.mark.parametrize("path", ["app/[id]/page.tsx", "app/(auth)/page.tsx", "routes/a.$id.tsx"])
def test_a_web_frameworks_route_is_one_path(path):
    assert paths.mentioned(f"It is a server component (see {path}).") == [path]

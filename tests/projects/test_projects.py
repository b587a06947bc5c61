"""Projects follow the repository, and a name in any spelling."""

import json
import os
import shlex
import shutil
import subprocess
import zlib

import pytest

from memory_fts import InvalidInputError, MemoryStore
from memory_fts.projects import projects, repositories
from memory_fts.projects.programs import find as find_program

from ..helpers import Server, exported, fill, found, holding, open_store, posix_only, query, run

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)


def commit(folder):
    git("-C", folder, "commit", "--allow-empty", "-m", f"{folder} {folder.stat().st_ctime_ns}")


@pytest.fixture
def repository(tmp_path):
    def make(name, *, remote=None, empty=False):
        git("init", tmp_path / name)
        if not empty:
            commit(tmp_path / name)
        if remote:
            git("-C", tmp_path / name, "remote", "add", "origin", remote)
        return tmp_path / name

    return make


def remember(store, folder, text="note"):
    return store.store(text, project=store.project_of(folder))


def seen(store, folder):
    return sorted(found(store, project=store.project_of(folder)))


def by_path(folder):
    """What `auto` meant in the release."""
    return f"{folder.name}-{zlib.crc32(bytes(folder.resolve() / '.git')):08x}"


@pytest.mark.parametrize("empty", [False, True])
def test_a_repository_keeps_its_project_when_renamed_moved_or_cloned(
    store, repository, tmp_path, monkeypatch, empty
):
    monkeypatch.chdir(shop := repository("shop", empty=empty))
    assert store.store("note", project="auto").project == "shop"
    renamed = shop.rename(tmp_path / "store")
    git("clone", renamed, tmp_path / "clone")
    assert store.project_of(tmp_path / "clone") == store.project_of(renamed) == "shop"
    copy = shutil.copytree(renamed, tmp_path / "disk/store")
    shutil.rmtree(renamed)
    assert seen(store, copy) == ["note"]


def test_a_repository_that_was_empty_when_last_seen_keeps_its_project(store, repository, tmp_path):
    remember(store, shop := repository("shop", empty=True))
    commit(shop)
    git("clone", "--bare", shop, tmp_path / "hub.git")
    git("clone", tmp_path / "hub.git", tmp_path / "clone")
    assert seen(store, tmp_path / "clone") == ["note"]


def test_a_remote_is_recognised_in_any_spelling_and_stored_without_its_password(store, repository):
    remember(store, repository("one", remote="https://me:hunter2@Example.com:443/team/shop.git/"))
    for n, url in enumerate(["git@example.com:team/shop.git", "ssh://git@example.com/team/shop"]):
        assert store.project_of(repository(f"other{n}", remote=url)) == "shop"
    assert "hunter2" not in str(query(store.path, "SELECT * FROM memory_repositories"))
    assert seen(store, repository("rival", remote="git@example.com:rival/shop")) == []


def test_a_fork_is_the_same_project_and_a_templates_child_is_not(store, repository, tmp_path):
    remember(store, shop := repository("shop", remote="git@example.com:team/shop"))
    for name, remote in {"fork": "me/shop", "child": "team/blog"}.items():
        git("clone", shop, tmp_path / name)
        git("-C", tmp_path / name, "remote", "set-url", "origin", f"git@example.com:{remote}")
    assert seen(store, tmp_path / "fork") == ["note"] and seen(store, tmp_path / "child") == []


@pytest.mark.parametrize("template_first", [False, True])
@pytest.mark.parametrize("remote", [None, "blog.git"])
def test_a_clone_of_a_template_with_no_hosted_remote_is_another_project(
    store, repository, tmp_path, template_first, remote
):
    template = repository("starter", remote="git@example.com:team/starter")
    git("clone", template, blog := tmp_path / "blog")
    git("-C", blog, "remote", "remove", "origin")
    if remote:
        git("init", "--bare", tmp_path / remote)
        git("-C", blog, "remote", "add", "origin", tmp_path / remote)
    first, second = (template, blog) if template_first else (blog, template)
    remember(store, first)
    assert seen(store, second) == []


def test_a_new_repository_at_an_old_path_does_not_inherit_the_releases_project(store, repository):
    add_as_the_release(store, {"old": by_path(app := repository("app"))})
    assert seen(store, app) == ["old"]
    shutil.rmtree(app)
    assert seen(store, repository("app")) == []


def test_a_folder_in_no_repository_has_a_project_of_its_own(
    store, repository, tmp_path, home, monkeypatch
):
    store.store("everywhere")
    remember(store, repository("code/notes"), "repository")
    folders = [tmp_path / "a/notes", tmp_path / "b/notes", home, home / "notes"]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(folder)
        store.store(str(folder), project="auto")
    monkeypatch.chdir(tmp_path)
    for folder in folders:
        assert seen(store, folder) == [str(folder), "everywhere"]
    assert seen(store, tmp_path.anchor) == ["everywhere"]
    git("init", folders[0])
    commit(folders[0])
    assert seen(store, folders[0]) == [str(folders[0]), "everywhere"]
    assert seen(store, folders[0].rename(tmp_path / "moved")) == [str(folders[0]), "everywhere"]


def test_a_plain_folder_leaves_its_name_to_a_repository(store, repository, tmp_path, monkeypatch):
    (folder := tmp_path / "downloads/shop").mkdir(parents=True)
    monkeypatch.chdir(folder)
    assert store.store("stray", project="auto").project == store.project_of(".")
    assert store.project_of(repository("shop")) == "shop" and found(store, project="shop") == []


def test_cloning_a_known_repository_into_a_folder_with_memories_suggests_a_merge(
    store, repository, tmp_path
):
    remember(store, shop := repository("shop"))
    (folder := tmp_path / "work").mkdir()
    own = remember(store, folder, "plan").project
    git("clone", shop, folder)
    assert seen(store, folder) == ["note"]
    assert store.stats()["warnings"][0].endswith(f"projects merge {own} shop")


def test_a_server_in_no_repository_recalls_only_its_folders_memories(store, tmp_path, monkeypatch):
    store.store("The deploy of the shop", project="shop")
    monkeypatch.chdir(tmp_path)
    with Server(store.path, MEMORY_PROJECT="auto") as server:
        server.call("memory_store", content="The deploy of this folder", category="fact")
        reply = str(server.call("memory_recall", query="deploy"))
    assert "this folder" in reply and "the shop" not in reply
    assert found(store, project="shop") == ["The deploy of the shop"]


def test_repositories_of_one_name_stay_apart_even_at_one_path(store, repository):
    remember(store, first := repository("a/app"), "first")
    remember(store, second := repository("b/app"), "second")
    assert (seen(store, first), seen(store, second)) == (["first"], ["second"])
    shutil.rmtree(first)
    assert seen(store, repository("a/app")) == []


@pytest.mark.parametrize(
    ("stored", "asked"),
    [("Billing", "billing"), ("order-api", "order_api"), ("ÉTÉ", "e\u0301te\u0301")],
)
def test_another_spelling_is_the_same_unless_both_hold_memories(store, stored, asked):
    store.store("one", project=stored)
    assert store.store("two", project=asked).project == stored
    assert len(found(store, project=asked)) == 2
    query(store.path, "UPDATE memories SET project = ? WHERE content = 'two'", asked)
    assert (found(store, project=stored), found(store, project=asked)) == (["one"], ["two"])


@pytest.mark.parametrize("remote", [None, "git@example.com:team/storefront"])
@pytest.mark.parametrize("named_first", [False, True])
def test_a_name_and_auto_are_one_project(store, repository, remote, named_first):
    shop = repository("shop", remote=remote)
    steps = [lambda: remember(store, shop, "auto"), lambda: store.store("named", project="Shop")]
    for step in reversed(steps) if named_first else steps:
        step()
    assert seen(store, shop) == sorted(found(store, project="shop")) == ["auto", "named"]


def test_the_releases_name_is_kept_and_found(store, repository, tmp_path):
    shop = repository("shop")
    fill(store, [{"content": "old", "project": by_path(shop)}])
    before = exported(store)
    assert found(store, project="shop") == seen(store, shop) == ["old"]
    assert seen(store, shop.rename(tmp_path / "renamed")) == ["old"]
    assert exported(store) == before


def add_as_the_release(store, rows):
    for content, project in rows.items():
        insert = "INSERT INTO memories (content, category, project) VALUES (?, 'fact', ?)"
        query(store.path, insert, content, project)


def test_the_releases_names_for_one_repository_are_joined_only_on_request(
    store, repository, tmp_path
):
    shop = repository("shop")
    git("clone", shop, clone := tmp_path / "clone")
    add_as_the_release(store, {"a": by_path(shop), "b": by_path(clone), "c": "shop"})
    before = exported(store)
    with holding(store.path):
        assert seen(store, shop) == ["a"]
    assert [seen(store, shop), seen(store, clone)] == [["a"], ["b"]]
    assert found(store, project="shop") == ["c"] and exported(store) == before
    while hints := store.stats().get("warnings"):
        run(*shlex.split(hints[0].partition("memory-fts ")[2]), "--db", store.path)
    assert seen(store, clone) == seen(store, shop) == ["a", "b", "c"]
    assert [project["name"] for project in store.projects()] == ["shop"]


def test_repositories_of_one_name_from_the_release_stay_apart(store, repository):
    one, two = repository("a/app"), repository("b/app")
    add_as_the_release(store, {"one": by_path(one), "two": by_path(two), "named": "app"})
    assert (seen(store, one), seen(store, two)) == (["one"], ["two"])
    assert found(store, project="app") == ["named"] and seen(store, repository("c/app")) == []


def test_clones_agree_across_stores(store, repository, tmp_path):
    git("clone", "--bare", repository("shop"), tmp_path / "shop.git")
    for name in ("laptop", "desktop"):
        git("clone", tmp_path / "shop.git", tmp_path / name)
    with open_store(tmp_path / "other.db") as other:
        assert store.project_of(tmp_path / "laptop") == other.project_of(tmp_path / "desktop")
        rival = other.project_of(repository("rival/shop"))
        ours = projects.marks(store._database, "shop")
        assert projects.same_project(ours, projects.marks(other._database, "shop"))
        assert not projects.same_project(ours, projects.marks(other._database, rival))
        assert str(tmp_path) not in str(ours)


def test_a_deleted_folder_keeps_its_project(store, repository, tmp_path):
    remember(store, shop := repository("checkout", remote="git@example.com:team/shop"))
    assert store.project_of(shop / "deleted/src") == "shop"
    shutil.rmtree(shop)
    assert store.project_of(shop / "src") == "shop"
    assert store.project_of(tmp_path / "never/auto").startswith("auto-")


@pytest.mark.parametrize("gone_first", [True, False])
@pytest.mark.parametrize("gone", ["/gone/clientB/api", "C:\\clientB\\api"])
def test_a_folder_that_is_gone_is_not_joined_by_its_name(store, repository, gone, gone_first):
    folders = [gone, repository("clientA/api")]
    for folder in folders if gone_first else reversed(folders):
        remember(store, folder, str(folder))
    assert [seen(store, folder) for folder in folders] == [[str(folder)] for folder in folders]
    assert found(store, project="api") == [str(folders[1])]
    assert seen(store, "/gone/clientC/api") == []
    store.merge_projects(store.project_of(gone), "api")
    assert store.project_of(gone) == "api"


def test_a_parent_that_is_gone_does_not_join_the_folders_in_it(store):
    assert len({store.project_of(f"/gone/{name}") for name in ("", "shop", "blog")}) == 3


def test_a_remote_identifies_a_folder_that_is_gone(store, repository):
    def of_gone(client):
        remote = f"git@example.com:{client}/api.git"
        return projects.of_folder(store._database, f"/gone/{client}", remote=remote)

    remember(store, repository("a/api", remote="https://example.com/a/api"))
    assert of_gone("a") == "api" != of_gone("b")
    assert store.project_of(repository("b/api", remote="https://example.com/b/api")) == of_gone("b")


@posix_only
@pytest.mark.parametrize("entry", ["", ".", "bin", "{}"])
def test_a_git_that_the_repository_brings_is_never_run(repository, tmp_path, monkeypatch, entry):
    monkeypatch.chdir(shop := repository("shop"))
    (shop / "bin").mkdir()
    for program in (shop / "git", shop / "bin/git"):
        program.write_text(f"#!/bin/sh\necho > '{tmp_path}/ran'\n")
        program.chmod(0o755)
    monkeypatch.setenv("PATH", entry.format(shop) + os.pathsep + os.environ["PATH"])
    assert repositories.listed_files(shop) == ["bin/git", "git"]
    assert not (tmp_path / "ran").exists()


def test_on_windows_only_git_exe_is_run(tmp_path, monkeypatch):
    programs = [tmp_path / name for name in ("one/git.bat", "two/git.cmd", "three/git.exe")]
    for program in programs:
        program.parent.mkdir()
        program.touch(0o755)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", os.pathsep.join(str(program.parent) for program in programs))
        patch.setattr("sys.platform", "win32")
        assert find_program("git", tmp_path) == str(programs[-1])


def test_a_repository_with_a_reserved_name_gets_a_project_even_without_git(
    store, repository, monkeypatch
):
    auto = repository("auto")
    monkeypatch.setenv("PATH", "")
    assert remember(store, auto).project.startswith("auto-") and seen(store, auto) == ["note"]


def test_auto_outside_a_repository_warns(path, repository, tmp_path, monkeypatch):
    def warnings(folder):
        monkeypatch.chdir(folder)
        with open_store(path, project="auto") as store:
            return str(store.stats().get("warnings"))

    assert "no git repository" in warnings(tmp_path)
    assert "no git repository" not in warnings(repository("shop"))


def test_merging_moves_the_memories_and_redirects_the_old_name(store, repository):
    old = repository("old")
    store.forget(remember(store, old, "hidden").id)
    remember(store, old, "one")
    store.store("two", project="new")
    with MemoryStore(store.path, project="old") as running:
        assert run("projects", "merge", "old", "new", "--db", store.path).stdout.endswith("2.\n")
        assert running.store("three").project == store.project_of(old) == "new"
    listed = json.loads(run("projects", "--json", "--db", store.path).stdout)
    assert listed == [
        {"name": "new", "memories": 3, "folders": [str(old)], "aliases": ["old"], "off": False}
    ]
    assert store.merge_projects("new", "New") == 4
    assert store.store("four", project="old").project == "New"


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (("nope", "a"), "No project"),
        (("a", "a"), "different"),
        (("a", "*"), "two projects"),
        (("a", "b"), "guest"),
        (("b", "a"), "guest"),
    ],
)
def test_an_invalid_merge_of_projects_is_refused(store, names, cause):
    for name in "ab":
        store.store(name, project=name)
    store.add_token("guest", project="b")
    with pytest.raises(InvalidInputError, match=cause):
        store.merge_projects(*names)
    assert found(store, project="a") == ["a"]


def test_a_project_of_another_machine_is_matched_by_its_repository(store, repository):
    def ours(name, *marks):
        return projects.of_marks(store._database, name, list(marks))

    remember(store, acme := repository("api", remote="git@example.com:acme/api"))
    assert ours("backend", "remote:example.com/acme/api") == "api"
    ada = ours("api", "commit:abc", "remote:example.com/ada/api")
    assert ada.startswith("api-") and ours("api", "remote:example.com/ada/api") == ada
    assert "remote:example.com/ada/api" in projects.marks(store._database, ada)
    assert projects.folders(store._database, ada) == []
    assert projects.folders(store._database, "api") == [acme]
    assert store.project_of(repository("later", remote="git@example.com:ada/api")) == ada
    assert ours("blog", "commit:def") == "blog"
    assert ours("api", "name:api", 7, "remote:\ud800", "commit:", f"remote:{acme}") == "api"

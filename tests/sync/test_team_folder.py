"""A team's folder belongs to one project."""

import shutil
from pathlib import Path

import pytest

from memory_fts import InvalidInputError

from ..helpers import found
from .sharing import folder_bytes, repository

RELEASES = Path(__file__).parents[1] / "release"


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop", "acme/shop")


@pytest.fixture
def in_blog(a, tmp_path, monkeypatch):
    monkeypatch.chdir(repository(tmp_path / "blog", "ada/blog"))
    a.store("Of the blog", project="auto")


@pytest.mark.parametrize("name", [".memory", "docs/memory", "."])
def test_a_new_folder_in_another_repository_is_refused(a, shop, in_blog, name):
    (shop / "main.py").touch()
    with pytest.raises(InvalidInputError, match="the repository of another project"):
        a.sync(f"../shop/{name}", project="auto")
    assert sorted(file.name for file in shop.iterdir()) == [".git", "main.py"]


@pytest.mark.parametrize("written_by", ["this", "format-2", "format-3"])
def test_the_folder_of_another_project_is_refused(a, b, folder, in_blog, written_by):
    if written_by == "this":
        b.store("Of the shop", project="shop")
        b.sync(folder, project="shop")
    else:
        shutil.copytree(RELEASES / written_by / "team-folder", folder)
    before = folder_bytes(folder)
    with pytest.raises(InvalidInputError, match="another project, shop"):
        a.sync(folder, project="auto")
    assert folder_bytes(folder) == before


def test_a_folder_with_two_projects_belongs_to_the_project_of_its_repository(
    a, b, shop, in_blog, tmp_path
):
    b.store("Of the shop", project=b.project_of(shop))
    b.sync(shop / ".memory", project="shop")
    a.sync(tmp_path / "stray", project="auto")
    shutil.copytree(tmp_path / "stray", shop / ".memory", dirs_exist_ok=True)
    with pytest.raises(InvalidInputError, match="another project"):
        a.sync(shop / ".memory", project="auto")
    assert b.sync(shop / ".memory", project="shop")["outside"] == 1


def test_another_repository_of_the_same_name_is_refused(a, b, folder, tmp_path):
    for store, who in ((a, "acme"), (b, "ada")):
        store.store(who, project=store.project_of(repository(tmp_path / who / "api", f"{who}/api")))
    a.sync(folder, project="api")
    with pytest.raises(InvalidInputError, match="another project"):
        b.sync(folder, project="api")
    assert found(b) == ["ada"]


@pytest.mark.parametrize("name", [".", "blog"])
def test_a_repository_may_hold_only_the_teams_folder(a, b, in_blog, tmp_path, name):
    (repository(tmp_path / "memories", "ada/memories") / "README.md").touch()
    for store in (a, b):
        store.sync(tmp_path / "memories" / name, project="auto")
    assert found(b) == ["Of the blog"]


def test_a_named_project_may_be_shared_in_any_repository_that_has_none(a, shop):
    a.store("one", project="backend")
    assert a.sync(shop / ".memory", project="backend")["files_written"] == 1

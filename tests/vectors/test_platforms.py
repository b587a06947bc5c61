"""What the `semantic` extra installs on each system, and what users are told there."""

import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

from memory_fts import MemoryFtsError
from memory_fts.clients.installing import enable_embeddings
from memory_fts.vectors import model_loader, model_setup

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))[
    "project"
]
EXTRA = {each.name: each for each in map(Requirement, PROJECT["optional-dependencies"]["semantic"])}


@pytest.fixture
def without_runtime(monkeypatch):
    """Return a function that fakes another system, on which ONNX Runtime is missing."""

    def pretend(system, machine, minor, libc="glibc"):
        monkeypatch.setitem(sys.modules, "onnxruntime", None)
        python = SimpleNamespace(platform=system, version_info=(3, minor, 1))
        monkeypatch.setattr(model_loader, "sys", python)
        monkeypatch.setattr("platform.machine", lambda: machine)
        monkeypatch.setattr("platform.libc_ver", lambda: (libc, ""))

    return pretend


def refusal(store):
    with pytest.raises(MemoryFtsError) as raised:
        store.embed()
    return str(raised.value)


@pytest.mark.parametrize(
    ("system", "machine", "newest"),
    [
        ("linux", "x86_64", 14),
        ("win32", "AMD64", 14),
        ("darwin", "arm64", 14),
        ("darwin", "x86_64", 13),
    ],
)
def test_embed_advises_the_extra_only_where_it_brings_the_runtime(
    store, without_runtime, system, machine, newest
):
    for minor in range(11, 17):
        there = {
            "sys_platform": system,
            "platform_machine": machine,
            "python_version": f"3.{minor}",
        }
        is_installed = EXTRA["onnxruntime"].marker.evaluate(there)
        assert is_installed == (minor <= newest)
        without_runtime(system, machine, minor)
        said = refusal(store)
        assert ("reinstall with that extra" if is_installed else f"up to Python 3.{newest}") in said


def test_embed_advises_no_install_on_musl(store, without_runtime):
    without_runtime("linux", "x86_64", 12, libc="musl")
    said = refusal(store)
    assert "without glibc" in said and "install" not in said


@pytest.mark.parametrize(
    ("name", "is_foreign"),
    [("UTF-8", False), ("English_United States.1252", False), ("German_Germany.1252", True)],
)
def test_without_variables_the_systems_locale_decides(store, monkeypatch, name, is_foreign):
    for variable in ("LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(model_setup.locale, "setlocale", lambda category: name)
    store.stats()
    with store._database.read() as connection:
        assert bool(model_setup.reason_for_multilingual(connection)) == is_foreign


def test_setup_says_why_recall_goes_by_words(store, without_runtime):
    without_runtime("linux", "x86_64", 15)
    assert enable_embeddings(store, None) == f"Recall goes by words. {refusal(store)}"

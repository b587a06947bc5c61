"""Any model on one scale, and the choice of the multilingual one."""

import json

import numpy as np
import pytest

from memory_fts import InvalidInputError, MemoryStore, ModelError
from memory_fts.clients import installing
from memory_fts.clients.hooks import hook
from memory_fts.text import languages, spelling
from memory_fts.vectors import calibration, model_files, model_loader, model_setup
from memory_fts.vectors.encoder import Encoder
from memory_fts.vectors.model_files import DEFAULT_MODEL, MULTILINGUAL_MODEL

from ..helpers import fill, found, query, run
from .helpers import ASKED, CAR, complaints, copy_of, stored_vectors

OTHERS = ["Bake the cake for an hour", "The cluster has three nodes", "Anna plays chess"]
CHINESE = ["用户对花生过敏", "用户住在北京", "数据库每天晚上三点重启"]


@pytest.fixture
def shifted(model_folder, tmp_path, monkeypatch):
    """The default model with one direction added to every vector: any two have a cosine of 0.7."""
    folder = copy_of(model_folder, tmp_path / "shifted", {"modules.json": []})
    fingerprint, plain = model_files.in_folder(folder).fingerprint, Encoder.vector
    common = np.random.default_rng(0).normal(size=384).astype(np.float32)

    def vector(self, tokens):
        moved = plain(self, tokens)
        if self.fingerprint == fingerprint:
            moved = moved + 1.6 * common / np.linalg.norm(common)
        return moved / np.linalg.norm(moved)

    monkeypatch.setattr(Encoder, "vector", vector)
    encoder = model_loader.load(model_files.in_folder(folder))
    assert encoder.query(CAR).vector @ encoder.query(OTHERS[0]).vector > 0.65
    return folder


@pytest.fixture
def offered(model_folder, monkeypatch):
    """The models that the hub has. The default one's files stand in for each."""
    names, files = {DEFAULT_MODEL, MULTILINGUAL_MODEL}, model_files.in_folder(model_folder)

    def obtain(name, progress, fingerprint=None):
        if name not in names:
            raise ModelError(f"The hub lacks {name}.")
        return name, files

    monkeypatch.setattr(model_setup, "obtain", obtain)
    return names


def test_a_shifted_model_matches_as_the_default_does(store, path, model_folder, shifted):
    fill(store, [CAR, *OTHERS])
    store.embed(model_folder)
    assert query(path, "SELECT calibration FROM memory_model") == [(None,)]
    (expected,) = store.recall(ASKED, reinforce=False)
    store.embed(shifted)
    (hit,) = store.recall(ASKED, reinforce=False)
    assert hit.content == CAR
    assert hit.similarity == pytest.approx(expected.similarity, abs=0.06)
    assert hit.match == pytest.approx(expected.match, abs=0.1)
    assert found(store, "medieval poetry") == []
    for prompt, is_given in {"Write a sonnet on rain": False, "dead car battery": True}.items():
        event = {"hook_event_name": "UserPromptSubmit", "prompt": prompt, "session_id": prompt}
        assert bool(hook(store, "claude-code", event)) == is_given
    assert not store.store("The museum is closed on Mondays").similar
    assert [s["content"] for s in store.store("The vehicle's battery died").similar] == [CAR]
    assert store.embed()["added"] == 0


def test_uncalibrated_vectors_work_until_embed_replaces_them(store, path, shifted, monkeypatch):
    fill(store, [CAR, *OTHERS])
    with monkeypatch.context() as as_released:
        as_released.setattr(calibration, "measure", lambda encoder: calibration.Scale())
        store.embed(shifted)
    store.store("The museum is closed on Mondays")
    before = stored_vectors(path)
    assert found(store, ASKED)[0] == CAR
    assert "not calibrated" in complaints(store)
    with MemoryStore(path) as other:
        assert other.embed()["added"] == 5
    assert all(vectors != before[text] for text, vectors in stored_vectors(path).items())
    assert found(store, ASKED) == [CAR]
    assert "not calibrated" not in complaints(store)


@pytest.mark.parametrize(
    ("texts", "locale", "reason"),
    [
        ([CAR, *OTHERS], "en_GB.UTF-8", None),
        ([], "C.UTF-8", None),
        ([], "UTF-8", None),
        ([], "zh_CN.UTF-8", "the locale is zh_CN"),
        ([], "cs_CZ", "the locale is cs_CZ"),
        ([CAR, *CHINESE], "C", "75% of the memories"),
        (["Die Datenbank wird jede Nacht neu gestartet"], "C", "100% of the memories"),
    ],
)
def test_the_first_model_suits_the_texts_and_the_locale(
    store, offered, monkeypatch, texts, locale, reason
):
    monkeypatch.setenv("LC_MESSAGES", locale)
    fill(store, texts)
    report = store.embed()
    assert report["model"] == (MULTILINGUAL_MODEL if reason else DEFAULT_MODEL)
    if reason:
        assert reason in report["notes"][0] and "125 MB" in report["notes"][0]


def test_a_store_keeps_its_model_and_says_what_that_cannot_read(store, path, offered):
    fill(store, [CAR])
    store.embed()
    assert store.stats()["unreadable"] == 0 and "--multilingual" not in complaints(store)
    fill(store, CHINESE)
    report = store.embed()
    assert report["model"] == DEFAULT_MODEL
    for said in (report["notes"][0], run("stats", "--db", path).stdout, complaints(store)):
        assert "75% of the memories" in said and "`memory-fts embed --multilingual`" in said
    assert json.loads(run("stats", "--json", "--db", path).stdout)["unreadable"] == 0.75
    assert store.embed(multilingual=True)["model"] == MULTILINGUAL_MODEL


def test_without_the_multilingual_model_the_default_serves(store, path, offered):
    offered.remove(MULTILINGUAL_MODEL)
    fill(store, [CAR, *CHINESE])
    report = store.embed()
    assert report["model"] == DEFAULT_MODEL and "The hub lacks" in report["notes"][0]
    before = stored_vectors(path)
    with pytest.raises(ModelError, match="The hub lacks"):
        store.embed(multilingual=True)
    assert (stored_vectors(path), found(store, ASKED)) == (before, [CAR])


def test_conflicting_choices_of_a_model_are_refused(store, path):
    with pytest.raises(InvalidInputError, match="only one"):
        store.embed("a/b", multilingual=True)
    assert "only one" in run("embed", "--multilingual", "--off", "--db", path, status=2).stderr


def test_what_setup_imports_counts_for_the_first_model(path, offered, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    (tmp_path / "CLAUDE.md").write_text("\n\n".join(CHINESE), encoding="utf-8")
    installing.install("claude-code", database=path, import_known=True)
    assert query(path, "SELECT name FROM memory_model") == [(MULTILINGUAL_MODEL,)]


@pytest.mark.parametrize("asked", ["flat car battery café", "car battery example.com os error"])
def test_a_calibrated_model_counts_in_full_for_a_query_that_seems_not_to_be_english(
    store, model_folder, shifted, asked
):
    assert languages.guess(spelling.words(asked)) != languages.ENGLISH
    fill(store, [CAR, *OTHERS])
    scores = []
    for model in (model_folder, shifted):
        store.embed(model)
        scores.append(store.recall(asked, reinforce=False)[0].relevance_score)
    assert scores[1] == pytest.approx(scores[0], rel=0.12)

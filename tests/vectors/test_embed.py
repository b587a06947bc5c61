"""`embed`, and each way in which it or a model's folder can fail."""

import os
import shutil
import subprocess
import sys

import pytest

from memory_fts import InvalidInputError, MemoryStore, ModelError

from ..helpers import assert_sound, fill, found, posix_only, run
from .helpers import ASKED, CAR, backlog, complaints, copy_of, small_disk, stored_vectors


@posix_only
def test_a_disk_that_fills_up_while_embedding_loses_nothing(path, model_folder):
    with MemoryStore(path) as store:
        fill(store, [f"note {number}" for number in range(100)])
    arguments = ("embed", "--db", path, "--model", model_folder)
    assert "full" in run(*arguments, preexec_fn=small_disk(60_000), status=1).stderr
    with MemoryStore(path) as store:
        assert_sound(store)
        assert store.embed(model_folder)["embedded"] == 100


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: os.truncate(next(folder.glob("onnx/*")), 1_000_000), "is damaged"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer.json"),
        (lambda folder: shutil.rmtree(folder / "onnx"), "no .onnx file"),
        (lambda folder: (folder / "modules.json").write_text("{"), "not valid JSON"),
        (shutil.rmtree, "neither a folder nor"),
    ],
)
def test_a_damaged_folder_loses_nothing(store, path, model_folder, tmp_path, damage, cause):
    store.store(CAR)
    folder = copy_of(model_folder, tmp_path / "my model")
    store.embed(folder)
    whole = stored_vectors(path)
    damage(folder)
    with MemoryStore(path) as later:
        with pytest.raises(ModelError, match=cause):
            later.embed(folder)
        with pytest.raises(ModelError, match="--model FOLDER"):
            later.embed()
        later.store("The battery is new")
        assert len(found(later, "battery")) == 2
        assert "--model FOLDER" in complaints(later)
        assert stored_vectors(path) == whole
        assert later.embed(model_folder)["added"] == 1  # the same files elsewhere


def test_an_interrupted_run_goes_on_where_it_stopped(store, path, model_folder, monkeypatch):
    monkeypatch.setattr("memory_fts.vectors.backlog._BATCH", 20)
    fill(store, [f"note {number}" for number in range(30)])

    def interrupt(stage, done, total):
        if done:
            assert (stage, total) == ("Embedding", 30)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.embed(model_folder, progress=interrupt)
    left = len(backlog(path))
    assert 0 < left < 30
    assert store.embed() == {"model": str(model_folder), "added": left, "embedded": 30}


def test_off_deletes_the_vectors(store, path, model_folder):
    hidden = store.store("hidden")
    store.store(CAR)
    store.forget(hidden.id)
    store.embed(model_folder)
    assert store.stats()["embedded"] == 1
    assert run("embed", "--off", "--db", path).stdout == "Recall by meaning is off.\n"
    store.store("later")
    assert (stored_vectors(path), backlog(path), found(store, ASKED)) == ({}, [], [])
    assert store.stats()["embedded"] == 0


@pytest.mark.parametrize(
    "arguments", [{"model": ""}, {"model": 3}, {"model": "a\0"}, {"model": "a/b", "off": True}]
)
def test_bad_arguments_are_refused(store, arguments):
    with pytest.raises(InvalidInputError):
        store.embed(**arguments)


def test_without_the_extra_everything_works_by_words(store, path, model_folder):
    store.embed(model_folder)
    program = """if True:
        import sys
        sys.modules["onnxruntime"] = sys.modules["tokenizers"] = None  # so they cannot be imported
        from memory_fts import MemoryFtsError, MemoryStore
        with MemoryStore(sys.argv[1]) as store:
            store.store(sys.argv[2])
            print(store.recall("battery")[0].content, store.stats(), store.doctor(), sep="\\n")
            try:
                store.embed()
            except MemoryFtsError as error:
                print(error)"""
    hit, *reports = subprocess.check_output([sys.executable, "-c", program, path, CAR]).splitlines()
    assert hit.decode() == CAR
    assert [b"`semantic` extra" in report for report in reports] == [True] * 3
    assert backlog(path) == [CAR]


def test_only_what_is_needed_loads_and_without_telemetry(path, model_folder, home, monkeypatch):
    program = """if True:
        import pathlib, sys
        from memory_fts.vectors import semantic_search, state
        from memory_fts.storage.database import Database
        database = Database(pathlib.Path(sys.argv[1]))
        with database.read() as connection:
            state.status(connection)
            semantic_search.SemanticSearch(database).embed_query(connection, "text")
        print(*sorted({"huggingface_hub", "numpy", "onnxruntime"} & sys.modules.keys()))"""
    command = [sys.executable, "-c", program, path]
    assert subprocess.check_output(command).split() == []
    with MemoryStore(path) as store:
        store.embed(model_folder)
    for name in ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI"):
        monkeypatch.delenv(name, raising=False)
    assert subprocess.check_output(command).split() == [b"numpy", b"onnxruntime"]
    assert list(home.iterdir()) == []  # ONNX Runtime would note a device id and its events here

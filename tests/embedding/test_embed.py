"""`embed`: getting a model, and each way in which that or the model can fail."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from memory_fts import InvalidInputError, MemoryStore
from memory_fts.embedding.files import DEFAULT_MODEL, ModelError
from memory_fts.embedding.hub import cached

from ..helpers import assert_sound, fill, found, posix_only, query, run
from .helpers import backlog, copy_of, flip_a_weight, stored_vectors

CAR = "My car has a dead battery"
ASKED = "automobile will not start"
COMMIT = "a" * 40


@pytest.fixture
def hub(model_folder, tmp_path, monkeypatch):
    """A hub of the test's own, for child processes. Gives the paths that it was asked for."""
    offered = {
        DEFAULT_MODEL: ["tokenizer.json", "onnx/model.onnx", "onnx/model_quantized.onnx"],
        "owner/torch-only": ["tokenizer.json", "model.safetensors"],
    }
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            name = self.path.removeprefix("/api/models/")
            _, is_file, file = self.path.partition(f"/resolve/{COMMIT}/")
            siblings = [{"rfilename": file} for file in offered.get(name, ())]
            body = json.dumps({"id": name, "sha": COMMIT, "siblings": siblings}).encode()
            body = (model_folder / file).read_bytes() if is_file else body
            self.send_response(200 if is_file or siblings else 404)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return body

        def do_GET(self):
            with suppress(ConnectionError):
                self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        for name in [name for name in os.environ if name.startswith("HF_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield asked
        server.shutdown()


@pytest.fixture
def no_network():
    """Variables that point at a port of ours where nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}


def small_disk(size):
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def complaints(store):
    report = store.doctor()
    return " ".join(report["faults"] + report["notes"])


def test_only_embed_uses_the_network_and_it_mends_a_damaged_download(store, path, hub, tmp_path):
    store.store(CAR)
    report = json.loads(run("embed", "--db", path, "--json").stdout)
    assert report == {"model": DEFAULT_MODEL, "added": 1, "embedded": 1}
    assert not any(asked.endswith("/model.onnx") for asked in hub)
    whole = stored_vectors(path)

    hub.clear()
    assert CAR in run("recall", ASKED, "--db", path, env={"HF_HOME": ""}).stdout
    assert store.embed()["added"] == 0
    flip_a_weight(next(tmp_path.glob("hub/hub/*/snapshots/*")))
    with MemoryStore(path) as later:
        assert (found(later, ASKED), found(later, "battery")) == ([], [CAR])
        assert "damaged" in complaints(later)
    assert hub == []

    assert "Embedded 0;" in run("embed", "--db", path).stdout
    assert stored_vectors(path) == whole
    assert found(store, ASKED) == [CAR]


@posix_only
def test_a_damaged_download_is_not_taken_for_a_new_store(model_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    snapshot = copy_of(model_folder, tmp_path / "models--a--b" / "snapshots" / COMMIT)
    graph = next(snapshot.glob("onnx/*"))
    graph.symlink_to(graph.rename(tmp_path / hashlib.sha256(graph.read_bytes()).hexdigest()))
    assert cached("a/b").folder == snapshot
    flip_a_weight(snapshot)
    assert cached("a/b") is None


def test_a_store_finds_its_model_on_another_machine(
    store, path, model_folder, model_cache, monkeypatch
):
    store.store(CAR)
    store.embed(model_folder)
    query(path, "UPDATE memory_model SET name = ?, folder = '/elsewhere'", DEFAULT_MODEL)
    with MemoryStore(path) as moved:
        assert found(moved, ASKED) == [CAR]
    monkeypatch.setenv("HF_HUB_CACHE", str(path.parent / "empty"))
    assert "is not on this machine; run `memory-fts embed`" in complaints(store)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("owner/typo", "no such model"), ("owner/torch-only", "has no ONNX file")],
)
def test_a_name_that_gives_no_model_changes_nothing(store, path, model_folder, hub, name, cause):
    store.store(CAR)
    store.embed(model_folder)
    assert cause in run("embed", "--db", path, "--model", name, status=1).stderr
    assert found(store, ASKED) == [CAR]


def test_no_network_is_named_as_the_cause(store, path, hub, no_network):
    assert "check the network" in run("embed", "--db", path, env=no_network, status=1).stderr
    assert "is off" in complaints(store)


@posix_only
def test_a_full_disk_is_named_as_the_cause(store, path, hub):
    failed = run("embed", "--db", path, preexec_fn=small_disk(2_000_000), status=1)
    assert "is full" in failed.stderr
    assert "is off" in complaints(store)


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


def test_an_interrupted_run_goes_on_where_it_stopped(store, path, model_folder):
    fill(store, [f"note {number}" for number in range(260)])

    def interrupt(stage, done, total):
        if done:
            assert (stage, total) == ("Embedding", 260)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.embed(model_folder, progress=interrupt)
    left = len(backlog(path))
    assert 0 < left < 260
    assert store.embed() == {"model": str(model_folder), "added": left, "embedded": 260}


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
        from memory_fts.search import meaning, vectors
        from memory_fts.storage.database import Database
        database = Database(pathlib.Path(sys.argv[1]))
        with database.read() as connection:
            vectors.status(connection)
            meaning.Meaning(database).probe(connection, "text")
        print(*sorted({"huggingface_hub", "numpy", "onnxruntime"} & sys.modules.keys()))"""
    command = [sys.executable, "-c", program, path]
    assert subprocess.check_output(command).split() == []
    with MemoryStore(path) as store:
        store.embed(model_folder)
    for name in ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI"):
        monkeypatch.delenv(name, raising=False)
    assert subprocess.check_output(command).split() == [b"numpy", b"onnxruntime"]
    assert list(home.iterdir()) == []  # ONNX Runtime would note a device id and its events here

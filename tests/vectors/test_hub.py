"""Fetching a model, with the hub's real client and a hub on loopback."""

import json
import os
import select
import shutil
import socket

import pytest

from memory_fts import MemoryStore
from memory_fts.vectors.model_files import DEFAULT_MODEL

from ..helpers import found, posix_only, query, run
from .helpers import ASKED, CAR, complaints, flip_a_weight, small_disk, stored_vectors
from .loopback import GRAPH, Hub, Socks, running


@pytest.fixture
def hub(model_folder, tmp_path, monkeypatch):
    """For child processes, since the client reads its variables as it is imported."""
    with running(Hub(model_folder)) as server:
        for name in list(os.environ):
            if name.startswith("HF_") or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


@pytest.fixture
def xet_hub(hub, model_folder):
    hf_xet = pytest.importorskip("hf_xet")  # which is not built for every processor
    hub.xet_hash = hf_xet.hash_files([str(model_folder / GRAPH)])[0].hash
    return hub


def snapshot(tmp_path):
    return next(tmp_path.glob("hub/hub/*/snapshots/*"))


def test_only_embed_uses_the_network_and_it_mends_a_damaged_download(store, path, hub, tmp_path):
    store.store(CAR)
    done = run("embed", "--db", path, "--json")
    assert json.loads(done.stdout).items() >= {("model", DEFAULT_MODEL), ("embedded", 1)}
    assert done.stderr == ""
    assert not any(asked.endswith("/model.onnx") for asked in hub.asked)
    whole = stored_vectors(path)

    hub.asked.clear()
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "dead car battery"})
    for arguments in (("recall", ASKED), ("hook", "claude-code")):
        done = run(*arguments, "--db", path, input=event, env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert CAR in done.stdout
        assert "apsw" in done.stderr and "huggingface_hub" not in done.stderr
    assert store.embed()["added"] == 0
    flip_a_weight(snapshot(tmp_path))
    with MemoryStore(path) as later:
        assert (found(later, ASKED), found(later, "battery")) == ([], [CAR])
        assert "damaged" in complaints(later)
    assert hub.asked == []

    assert "Embedded 0;" in run("embed", "--db", path).stdout
    assert stored_vectors(path) == whole
    assert found(store, ASKED) == [CAR]


def test_a_file_stored_with_xet_comes_through_a_socks_proxy_and_again_only_if_damaged(
    store, path, xet_hub, tmp_path
):
    store.store(CAR)
    with running(Socks(xet_hub)) as proxy:
        run("embed", "--db", path, env={"ALL_PROXY": proxy.url})
    assert found(store, ASKED) == [CAR]
    assert "/xorb" in xet_hub.asked
    assert xet_hub.callers <= proxy.outgoing
    xet_hub.asked.clear()
    run("embed", "--db", tmp_path / "second.db")
    assert xet_hub.asked == []

    if os.name == "posix":  # Elsewhere the cache has no links that name a file's checksum.
        flip_a_weight(snapshot(tmp_path))
        run("embed", "--db", tmp_path / "third.db")
        assert (snapshot(tmp_path) / GRAPH).read_bytes() == xet_hub.bodies[GRAPH]


def test_a_file_that_arrives_damaged_is_refused(store, path, hub):
    hub.bodies[GRAPH] = hub.bodies[GRAPH][::-1]
    assert "is damaged; try again" in run("embed", "--db", path, status=1).stderr
    assert "is off" in complaints(store)


def test_the_cache_is_used_without_asking_a_silent_network(
    store, path, hub, model_folder, tmp_path
):
    run("embed", "--db", tmp_path / "first.db")
    shutil.rmtree(snapshot(tmp_path).parent.with_name("refs"), ignore_errors=True)  # as 0.2.0 did
    store.store(CAR)
    store.embed(model_folder)
    query(path, "UPDATE memory_model SET name = ?, folder = '/elsewhere'", DEFAULT_MODEL)
    assert "is not on this machine; run `memory-fts embed`" in complaints(store)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        network = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        run("embed", "--db", tmp_path / "new.db", env=network)
        assert "Embedded 0;" in run("embed", "--db", path, env=network).stdout
        assert select.select([silent], [], [], 0)[0] == []
    with MemoryStore(path) as moved:
        assert found(moved, ASKED) == [CAR]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("owner/typo", "no such model"), ("owner/torch-only", "has no ONNX file")],
)
def test_a_name_that_gives_no_model_changes_nothing(store, path, model_folder, hub, name, cause):
    store.store(CAR)
    store.embed(model_folder)
    assert cause in run("embed", "--db", path, "--model", name, status=1).stderr
    assert found(store, ASKED) == [CAR]


def test_no_network_is_named_as_the_cause(store, path, hub):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        network = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        assert "check the network" in run("embed", "--db", path, env=network, status=1).stderr
    assert "is off" in complaints(store)


@posix_only
def test_a_full_disk_is_named_as_the_cause(store, path, hub):
    failed = run("embed", "--db", path, preexec_fn=small_disk(2_000_000), status=1)
    assert "is full" in failed.stderr
    assert "is off" in complaints(store)

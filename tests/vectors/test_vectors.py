"""Vectors follow their memories, whoever writes."""

import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from memory_fts import MemoryStore
from memory_fts.storage.database import Database
from memory_fts.vectors import backlog as vectors_backlog
from memory_fts.vectors import model_files, model_loader, model_process, semantic_search

from ..helpers import Server, assert_sound, eventually, fill, found, holding, query
from .helpers import ASKED, CAR, backlog, by_first_token, stored_vectors

BREAD = "Bake the bread for an hour"


@pytest.fixture
def store(store, model_folder):
    store.embed(model_folder)
    return store


@pytest.fixture
def database(store):
    with closing(Database(store.path)) as opened:
        yield opened


class Watched:
    """The real model, which calls `before` with each memory's text before it embeds that."""

    def __init__(self, model_folder, before):
        self._encoder = model_loader.load(model_files.in_folder(model_folder))
        self._before = before
        self.fingerprint = self._encoder.fingerprint

    def passage(self, text):
        self._before(text)
        return self._encoder.passage(text)


def step(worker, model):
    """Let the worker embed one batch, and return how many it saved, or None if it got no work."""
    batch = worker.claim(model.fingerprint)
    return worker.embed(model, batch) if batch else None


def test_a_new_memory_is_found_by_meaning_at_once(store, path):
    store.store(BREAD)
    assert found(store, ASKED) == []
    with MemoryStore(path) as other:
        other.store(CAR)
    assert found(store, ASKED) == [CAR]


@pytest.mark.parametrize("change", [{"tags": ["café"]}, {"intent": "For breakfast"}])
def test_tags_and_intent_are_part_of_the_vector(store, path, change):
    memory = store.store(BREAD)
    before = stored_vectors(path)
    store.update(memory.id, confidence=0.9)
    store.recall("bread")
    assert stored_vectors(path) == before
    store.update(memory.id, **change)
    assert stored_vectors(path).keys() == before.keys()
    assert stored_vectors(path) != before


@pytest.mark.parametrize(
    ("statement", "kept", "waiting"),
    [
        ("UPDATE memories SET content = 'new'", [], ["new"]),
        ("UPDATE memories SET content = content, tags = tags", [CAR], []),
        ("DELETE FROM memories", [], []),
        ("DELETE FROM memories;\nINSERT {new} VALUES ('b', 'new', 'fact', 1)", [], ["new"]),
        ("REPLACE {new} VALUES ('b', 'new', 'fact', 1)", [], ["new"]),
        ("REPLACE {new} SELECT id, 'new', 'fact', NULL FROM memories", [], ["new"]),
        ("INSERT OR IGNORE {new} SELECT id, 'new', 'fact', NULL FROM memories", [CAR], []),
    ],
)
def test_a_shells_edit_leaves_no_stale_vector(store, path, stock, statement, kept, waiting):
    store.store(CAR)
    assert found(store, ASKED) == [CAR]
    stock(statement.format(new="INTO memories (id, content, category, seq)"))
    assert (list(stored_vectors(path)), backlog(path)) == (kept, waiting)
    assert found(store, ASKED) == kept
    assert found(store, "new")[:1] == waiting
    assert_sound(store)


def test_a_stock_shell_can_dump_and_vacuum_a_store_with_vectors(store, path, tmp_path):
    if not shutil.which("sqlite3"):
        pytest.skip("no sqlite3 shell")
    store.store(CAR)
    dump = subprocess.check_output(["sqlite3", path, "VACUUM", ".dump"])
    subprocess.run(["sqlite3", "-bail", tmp_path / "copy.db"], input=dump, check=True)
    with MemoryStore(tmp_path / "copy.db") as copy:
        assert found(copy, ASKED) == [CAR]


def test_erasing_a_memory_erases_its_vector(store, path):
    memory = store.store(CAR)
    ((vector,),) = stored_vectors(path).values()
    store.forget(memory.id, erase=True)
    store.close()
    assert vector not in path.read_bytes()


def test_recall_follows_a_recovered_backup(store, tmp_path):
    store.store(BREAD)
    backup = store.backup(tmp_path / "backup.db")
    store.store("The tulips bloom in April", tags=["garden"])
    assert found(store, "spring flowers") == ["The tulips bloom in April"]
    store.recover(backup)
    store.store(CAR)  # its chunk has the id that the tulips had
    assert (found(store, "spring flowers"), found(store, ASKED)) == ([], [CAR])


def test_embed_and_doctor_mend_what_was_damaged_by_hand(store, path):
    store.store(CAR)
    whole = stored_vectors(path)
    for damage in ("DELETE FROM memory_chunks", "UPDATE memory_vectors SET vector = 'short'"):
        query(path, damage)
        assert found(store, ASKED) == []
        assert not store.doctor()["ok"]
        assert store.embed()["added"] == 1
    assert store.doctor(fix=True)["ok"]
    assert stored_vectors(path) == whole


def test_vectors_of_two_models_never_mix(store, path, database, model_folder, tmp_path):
    store.store(CAR)
    before = stored_vectors(path)
    fill(store, [BREAD])
    other = by_first_token(model_folder, tmp_path / "other")
    slow = Watched(model_folder, lambda _: query(path, "UPDATE memory_model SET fingerprint = ''"))
    assert step(vectors_backlog.Worker(database), slow) == 0
    assert stored_vectors(path) == {}
    assert store.embed(other)["added"] == 2
    assert stored_vectors(path)[CAR] != before[CAR]


def test_embedding_goes_newest_first_holds_no_lock_and_skips_edited_memories(
    store, path, database, model_folder
):
    fill(store, ["first", "second", "third"])
    order = []

    def edit(text):
        order.append(text)
        with holding(path) as connection:
            connection.execute("UPDATE memories SET content = 'edited' WHERE seq = 3; COMMIT")

    worker = vectors_backlog.Worker(database)
    assert step(worker, Watched(model_folder, edit)) < 3
    assert "edited" not in stored_vectors(path)
    while step(worker, Watched(model_folder, order.append)) is not None:
        pass
    assert [text for text in order if text != "edited"] == ["third", "second", "first"]
    assert stored_vectors(path).keys() == {"first", "second", "edited"}


def test_one_server_works_at_a_time_until_its_lease_ends(store, path, database, model_folder):
    one, two = (vectors_backlog.Worker(database, threading.Event()) for _ in range(2))
    model = Watched(model_folder, str)
    fill(store, ["first"])
    assert step(one, model) == 1
    fill(store, ["second"])
    assert step(two, model) is None
    query(path, "UPDATE memory_model SET worker_until = worker_until - 60")  # it was killed
    assert step(two, model) == 1
    fill(store, ["third"])
    assert store.embed()["added"] == 1


def test_a_running_server_follows_embed_and_embeds_what_others_write(path, model_folder):
    with Server(path) as server, MemoryStore(path) as store:
        server.call("memory_store", content=BREAD, category="fact")
        store.embed(model_folder)
        fill(store, [CAR])
        assert CAR in server.call("memory_recall", query="battery")
        eventually(lambda: CAR in server.call("memory_recall", query=ASKED))
        store.embed(off=True)
        assert CAR not in server.call("memory_recall", query=ASKED)
        server.process.stdin.close()
        assert server.process.wait(30) == 0


@pytest.fixture
def children(monkeypatch):
    """The model's processes in `started`. Each load sets `is_loading` and waits for `may_load`."""
    seen = SimpleNamespace(started=[], is_loading=threading.Event(), may_load=threading.Event())
    load = model_process.ModelProcess

    def watched(files):
        seen.is_loading.set()
        seen.may_load.wait(30)
        seen.started.append(load(files))
        return seen.started[-1]

    monkeypatch.setattr(model_process, "ModelProcess", watched)
    monkeypatch.setattr(semantic_search, "_LOAD_WAIT_SECONDS", 60)
    return seen


@pytest.fixture
def skipped(monkeypatch):
    """A list of seconds, by whose sum the clock of semantic_search is ahead."""
    seconds = []
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + sum(seconds))
    monkeypatch.setattr(semantic_search, "time", clock)
    return seconds


def test_calls_go_by_words_while_a_model_is_slow_to_load(store, path, children, monkeypatch):
    monkeypatch.setattr(semantic_search, "_LOAD_WAIT_SECONDS", 0.1)
    store.store(CAR)
    with MemoryStore(path) as server:
        server.work_in_background()
        server.store(BREAD)
        assert (found(server, "battery"), found(server, ASKED)) == ([CAR], [])
        assert backlog(path) == [BREAD]
        children.may_load.set()
        eventually(lambda: not backlog(path))
        assert found(server, ASKED) == [CAR]


def test_a_recall_waits_for_a_load_that_the_backlog_began_long_ago(store, path, children, skipped):
    store.store(CAR)
    fill(store, [BREAD])
    with MemoryStore(path) as server:
        server.work_in_background()
        assert children.is_loading.wait(30)
        skipped.append(61)
        children.may_load.set()
        assert found(server, ASKED) == [CAR]


def test_closing_gives_all_threads_one_deadline(database, skipped):
    semantic = semantic_search.SemanticSearch(database)
    semantic._background = semantic._loader = SimpleNamespace(join=skipped.append)  # never ends
    semantic.close()
    assert sum(skipped) <= semantic_search._CLOSING_WAIT_SECONDS


def test_a_model_that_loads_after_closing_is_unloaded(store, path, children, monkeypatch):
    monkeypatch.setattr(semantic_search, "_CLOSING_WAIT_SECONDS", 0)
    store.store(CAR)
    monkeypatch.setattr(semantic_search, "_LOAD_WAIT_SECONDS", 0)
    with MemoryStore(path) as server:
        server.work_in_background()
        assert found(server, ASKED) == []
    children.may_load.set()
    eventually(lambda: children.started and not children.started[0].is_running)


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGSTOP")
def test_a_hung_model_is_replaced_and_recall_goes_by_words_meanwhile(
    store, path, children, monkeypatch
):
    store.store(CAR)
    children.may_load.set()
    with MemoryStore(path) as server:
        server.work_in_background()
        assert found(server, ASKED) == [CAR]
        children.started[0]._child.send_signal(signal.SIGSTOP)
        with monkeypatch.context() as patch:
            patch.setattr(model_process, "_REQUEST_TIMEOUT_SECONDS", 0.1)
            assert [hit.similarity for hit in server.recall("battery")] == [None]
        assert found(server, ASKED) == [CAR]
        assert [process.is_running for process in children.started] == [False, True]


def test_a_server_has_the_model_only_while_it_needs_it(store, path, children, monkeypatch):
    store.store(CAR)
    children.may_load.set()
    with MemoryStore(path) as server:
        server.work_in_background()
        assert server.recall() and not children.started
        assert found(server, ASKED) == [CAR]
        with monkeypatch.context() as patch:
            patch.setattr(semantic_search, "_IDLE_SECONDS", 0)
            eventually(lambda: not children.started[0].is_running)
        assert found(server, ASKED) == [CAR]
    assert [process.is_running for process in children.started] == [False, False]


def test_a_program_may_end_while_it_embeds(store, path):
    fill(store, [f"{CAR} {number}. " * 400 for number in range(20)])
    program = """if True:
        import sys, time, memory_fts
        store = memory_fts.MemoryStore(sys.argv[1])
        store.work_in_background()
        while not list(store.sql("SELECT 1 FROM memory_model WHERE worker NOTNULL")):
            time.sleep(0.01)"""
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, b"")
    assert query(path, "SELECT worker FROM memory_model") == [(None,)]


def test_stats_tells_of_a_failed_load_until_the_model_loads(store, path, skipped, monkeypatch):
    def refuse(_):
        raise model_files.ModelError("There is too little memory.")

    store.store(CAR)
    with MemoryStore(path) as other:
        with monkeypatch.context() as patch:
            patch.setattr(model_loader, "load", refuse)
            assert found(other, ASKED) == []
        assert "too little memory" in str(other.stats())
        skipped.append(60)
        assert found(other, ASKED) == [CAR]
        assert "too little memory" not in str(other.stats())

"""What a review lists, what its answers change, and its screen on a real terminal."""

import json
import os
import random
import select
import subprocess
import sys
from contextlib import contextmanager

import pytest

from memory_fts import MemoryStore
from memory_fts.links import link_score

from ..helpers import COMMAND, exported, fill, found, posix_only, query, run

OLD = "The gateway listens on port 80 behind nginx"
NEW = "The gateway listens on port 81 behind nginx"


def listed(store, kind, **options):
    findings = (finding for finding in store.review(**options) if finding["kind"] == kind)
    return [[memory["id"] for memory in finding["memories"]] for finding in findings]


def keep(store, kind):
    for finding in store.review():
        if finding["kind"] == kind:
            store.keep(finding)


def test_review_works_on_an_empty_store_and_on_memories_without_words(store):
    assert store.review() == []
    fill(store, ["?", "!"])
    assert [finding["kind"] for finding in store.review()] == ["new", "new"]


def test_a_pair_is_listed_until_it_is_answered(store):
    old, new = store.store(OLD), store.store(NEW)
    assert listed(store, "similar") == [[old.id, new.id]]
    keep(store, "similar")
    assert listed(store, "similar") == []


def test_a_corrected_source_is_raised_once_for_each_correction(store, clock):
    source = store.store("The log shows 80")
    advice = store.store("Open that port", derived_from=[source.id])
    second = store.update(source.id, content="The log shows 81")
    assert listed(store, "source") == [[source.id, second.id, advice.id]]
    keep(store, "source")
    assert listed(store, "source") == []
    third = store.update(second.id, content="The log shows 82")
    assert listed(store, "source") == [[source.id, third.id, advice.id]]
    clock.pass_days(1)
    store.update(advice.id, content="Open 82")
    assert listed(store, "source") == []


def test_what_prune_would_hide_is_listed_until_it_is_kept(store, clock):
    store.store("faded")
    clock.pass_days(200)
    store.store("expired", expires_at="2020-01-01")
    useless = store.store("useless")
    for _ in range(3):
        store.feedback(useless.id, False)
    assert listed(store, "prunable") == [[row["id"]] for row in store.prune()]
    assert len(store.prune()) == 3
    keep(store, "prunable")
    assert listed(store, "prunable") == [] and len(found(store)) == 3


def test_new_memories_are_marked_as_seen_for_each_project(store):
    shop, bank = (store.store(name, project=name).id for name in ("shop", "bank"))
    assert listed(store, "new") == [[shop], [bank]]
    assert listed(store, "new", limit=1) == [[bank]]
    store.keep(*store.review(project="bank"))
    assert listed(store, "new") == [[shop]]
    store.forget(bank, erase=True)  # the next memory gets its row number
    later = store.store("vault", project="bank").id
    assert listed(store, "new") == [[shop], [later]]


@pytest.fixture
def rivals(store, clock, tmp_path):
    """The ids of the hidden and the current one of two corrections that were made apart."""
    original = store.store("The meeting is at nine")
    store.backup(tmp_path / "other.db")
    with MemoryStore(tmp_path / "other.db", clock=clock) as other:
        ids = [other.update(original.id, content="The meeting is at ten").id]
        (tmp_path / "other.jsonl").write_text(exported(other))
    clock.pass_days(1)
    ids.append(store.update(original.id, content="The meeting is at noon").id)
    store.import_file(tmp_path / "other.jsonl")
    return sorted(ids, key=lambda name: store.get(name)["active"])


def test_rival_corrections_are_listed_until_one_is_chosen(store, rivals):
    assert listed(store, "rivals") == [rivals]
    store.update(rivals[1], distinct_from=rivals[:1])
    assert listed(store, "rivals") == []


def crowd(count):
    chance = random.Random(count)
    return [" ".join(f"w{chance.randrange(3_000)}" for _ in range(8)) for _ in range(count)]


def test_review_links_a_large_import_and_compares_each_with_a_bounded_number(store, monkeypatch):
    fill(store, [OLD, *crowd(500), NEW])
    calls, score = [], link_score.score
    monkeypatch.setattr(link_score, "score", lambda *pair: calls.append(1) or score(*pair))
    assert [memory["content"] for memory in store.review()[0]["memories"]] == [OLD, NEW]
    assert 0 < len(calls) < 30 * 500


def test_a_restricted_view_neither_links_nor_counts_other_projects_memories(store):
    fill(store, [{"content": text, "project": "bank"} for text in (OLD, *crowd(50), NEW)])
    view, reported = store.restricted(project="shop", author="ci"), []
    waiting = query(store.path, "SELECT * FROM memory_unlinked")
    assert view.review(progress=lambda _, *counts: reported.extend(counts)) == []
    assert not any(reported)
    assert query(store.path, "SELECT * FROM memory_unlinked") == waiting != []


def test_a_review_that_wants_no_pairs_does_not_wait_for_linking(store):
    fill(store, [OLD, *crowd(50), NEW])
    assert store.review(kinds=["stale", "prunable"]) == []
    assert query(store.path, "SELECT * FROM memory_links") == []
    assert len(store.review(kinds=["similar"])) == 1


def test_json_and_a_pipe_list_and_change_nothing(store, path):
    old, new = store.store(OLD), store.store(NEW + "\n\x1b[2J")
    before = store.review()
    assert json.loads(run("review", "--json", "--db", path).stdout) == before
    lines = run("review", "--db", path, input="fff").stdout.splitlines()
    assert len(lines) == 3 and "\x1b" not in lines[0]
    assert lines[0].split("\t")[:2] == ["similar", f"{old.id}, {new.id}"]
    assert store.review() == before


@contextmanager
def terminal(path, **variables):
    """Provide a function that presses a key at each prompt, and returns all the output."""
    import pty
    import termios

    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(
        [*COMMAND, "review", "--db", path], env=os.environ | variables, **streams
    )
    shown = bytearray()

    def read_until(condition):
        while not condition():
            assert process.poll() is None or condition(), shown.decode()
            if select.select([ours], [], [], 0.01)[0]:
                shown.extend(os.read(ours, 65_536))

    def waits_for_key():
        return not termios.tcgetattr(theirs)[3] & termios.ICANON

    def press(keys):
        for count, key in enumerate(keys, 1):
            read_until(lambda n=count: shown.count(b"quit") >= n and waits_for_key())
            os.write(ours, key.encode())
        read_until(lambda: process.poll() is not None)
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 65_536))
        assert process.returncode == 0, shown.decode()
        return shown.decode()

    try:
        yield press
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@posix_only
@pytest.mark.parametrize(
    ("keys", "left"), [("s", [NEW]), ("1s", [OLD]), ("f", [OLD]), ("pk", [OLD, NEW])]
)
def test_one_key_settles_a_pair(store, path, keys, left):
    store.store(OLD)
    new = store.store(NEW)
    with terminal(path) as press:
        assert "That was all" in press(keys)
    assert sorted(found(store)) == left and store.review() == []
    assert store.get(new.id)["pinned"] == ("p" in keys)


@posix_only
def test_a_review_can_edit_a_memory_and_stop_midway(store, path, tmp_path):
    for content in ("one \x1b[31m", "two", "three"):
        store.store(content)
    editor = tmp_path / "editor.py"
    editor.write_text("import sys; open(sys.argv[1], 'w').write('second\\n')")
    with terminal(path, VISUAL=f"{sys.executable} {editor}") as press:
        assert "\x1b[31m" not in press("keq")
    assert [f["memories"][0]["content"] for f in store.review()] == ["three", "second"]


@posix_only
def test_the_hidden_rival_can_be_chosen(store, path, rivals):
    with terminal(path) as press:
        press("s")
    assert found(store) == [store.get(rivals[0])["content"]]
    assert listed(store, "rivals") == []


def test_suspects_are_checked_again_and_followed_to_their_next_version(
    store, tmp_path, monkeypatch
):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cart.py").write_text("")
    with MemoryStore(store.path, project="auto") as local:
        edited, mended, _ = (local.store(text, files=["cart.py"]) for text in ("one", "two", "six"))
        (tmp_path / "cart.py").rename(tmp_path / "basket.py")
        successor = local.update(edited.id, content="three")
        local.update(mended.id, files=["basket.py"])
        stale = local.concerns(suspects={"stale": [edited.id, mended.id]}).by_kind["stale"]
        assert [concern.ids for concern in stale] == [(successor.id,)]
        assert len(local.concerns(limit=1).by_kind["stale"]) == 1

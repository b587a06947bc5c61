import itertools
import json
import shutil
from contextlib import ExitStack

import pytest

from memory_fts import InvalidInputError

from ..helpers import (
    GITHUB_TOKEN,
    ROOT,
    assert_sound,
    exported,
    fill,
    found,
    make_node_file,
    open_store,
    write_lines,
)
from .sharing import Ticking, exchange, merge, save, shell, state, store_bytes

RELEASE = ROOT / "tests" / "release"
DAY = 86_400


@pytest.fixture
def opened(tmp_path):
    with ExitStack() as stack:

        def open_one(name, skew=0):
            return stack.enter_context(open_store(tmp_path / f"{name}.db", clock=Ticking(skew)))

        yield open_one


@pytest.fixture
def pair(opened):
    """Two stores that both have one memory. The clock of the second is a day ahead."""
    a, b = opened("a"), opened("b", DAY)
    memory = a.store("The API is on port 80").id
    merge(b, a)
    return a, b, memory


def test_edits_of_different_fields_are_both_kept_and_of_one_field_the_later(pair):
    a, b, memory = pair
    b.update(memory, confidence=0.2, tags=["later"])
    a.update(memory, confidence=0.9, pinned=True)
    exchange(a, b)
    assert state(a) == state(b)
    assert [a.get(memory)[name] for name in ("confidence", "tags", "pinned")] == [
        0.2,
        ["later"],
        True,
    ]


def test_an_edit_wins_over_one_that_it_has_seen_though_its_clock_is_behind(pair):
    a, b, memory = pair
    b.forget(memory)
    merge(a, b)
    assert found(a) == []
    a.restore(memory)
    exchange(a, b)
    assert found(a) == found(b) == ["The API is on port 80"]


@pytest.mark.parametrize("recursive", [0, 1])
def test_insert_or_replace_is_an_edit_and_no_erasure(pair, recursive):
    a, b, memory = pair
    a.feedback(memory, True)
    merge(b, a)
    script = f"""PRAGMA recursive_triggers = {recursive};
        CREATE TEMP TABLE t AS SELECT * FROM memories; UPDATE t SET content = 'port 81', seq = NULL;
        INSERT OR REPLACE INTO memories SELECT * FROM t"""
    shell(a, script)
    b.update(memory, pinned=True)
    exchange(a, b)
    assert state(a) == state(b) and found(b) == ["port 81"]
    assert (a.get(memory)["pinned"], a.get(memory)["useful_count"]) == (True, 1)


def test_an_insert_that_is_ignored_is_no_edit(pair):
    a, _, memory = pair
    before = exported(a)
    shell(
        a, "INSERT OR IGNORE INTO memories (id, content, category) VALUES (?, 'x', 'fact')", memory
    )
    a.recall("port")
    assert "edited" not in exported(a) and state(a).keys() == {json.loads(before)["id"]}


def test_equal_votes_of_one_second_add_up_and_teach_all_their_words(tmp_path, clock):
    with (
        open_store(tmp_path / "a.db", clock=clock) as a,
        open_store(tmp_path / "b.db", clock=clock) as b,
    ):
        memory = a.store("The API is on port 80").id
        merge(b, a)
        for store, word in ((a, "kraken"), (b, "squid")):
            store.feedback(memory, True)
            store.feedback(memory, True, query=word)
        exchange(a, b)
        assert state(a) == state(b)
        assert a.get(memory)["useful_count"] == a.stats()["feedback_count"] == 4
        assert found(a, "squid") == found(b, "kraken") == ["The API is on port 80"]


def test_counts_without_votes_count_once_and_a_reset_travels(opened):
    a, b = opened("a"), opened("b")
    fill(a, [{"content": "old", "useful_count": 5, "not_useful_count": 3}])
    merge(b, a)
    [memory] = state(a)
    a.feedback(memory, True)
    b.feedback(memory, True)
    shell(b, "UPDATE memories SET not_useful_count = 0")
    exchange(a, b)
    assert (a.get(memory)["useful_count"], a.get(memory)["not_useful_count"]) == (7, 0)


def test_votes_count_once_after_a_trip_through_the_release(pair, tmp_path):
    a, _, memory = pair
    a.feedback(memory, True, context="why")
    record = json.loads(exported(a))
    del record["count_changes"], record["feedback"][0]["id"]
    assert a.import_file(write_lines(tmp_path / "back.jsonl", [record]))["duplicates"] == 1
    assert a.get(memory)["useful_count"] == a.stats()["feedback_count"] == 1


def old_copies(tmp_path, kind):
    """Two copies of a file from before format 2, and a memory that has votes in both."""
    first = tmp_path / "a.db"
    make_node_file(first) if kind == "node" else shutil.copy(RELEASE / "format-1.sqlite", first)
    shutil.copy(first, tmp_path / "b.db")
    return "mem_a_1" if kind == "node" else "mem_my3528g5_e9e14c1c73"


@pytest.mark.parametrize("kind", ["node", "release"])
def test_stores_that_were_copied_before_format_2_can_be_merged(tmp_path, opened, kind):
    memory = old_copies(tmp_path, kind)

    class Old:
        path = tmp_path / "b.db"

    script = """INSERT INTO feedback_log (memory_id, useful, context) VALUES (?, 0, 'wrong');
        UPDATE memories SET not_useful_count = not_useful_count + 1, active = 0,
            updated_at = '2026-12-01T00:00:00.000Z' WHERE id = ?"""
    shell(Old, script, memory)
    a = opened("a")
    a.update(memory, pinned=True)
    a.feedback(memory, False)
    reports = [a.import_file(Old.path) for _ in range(2)]
    assert [(report["imported"], report["updated"]) for report in reports] == [(0, 1), (0, 0)]
    trace = a.get(memory)
    assert (trace["not_useful_count"], trace["status"], trace["pinned"]) == (3, "forgotten", True)
    b = opened("b")
    merge(b, a)
    assert state(b) == state(a)


def test_the_order_of_merging_makes_no_difference(pair, opened):
    a, b, memory = pair
    c = opened("c", -DAY)
    doomed = a.store("doomed", project="shop").id
    merge(c, a)
    for n, store in enumerate((a, b, c)):
        store.update(memory, confidence=n / 10, intent=f"intent {n % 2}")
        store.feedback(memory, bool(n), query=f"word{n} common")
    c.forget(doomed, erase=True)
    b.forget(memory)
    a.update(memory, content="The API is on port 81")
    files = [save(store) for store in (a, b, c)]
    states = []
    for n, order in enumerate(itertools.permutations(files)):
        new = opened(n)
        for file in (*order, order[0]):
            new.import_file(file)
        states.append(state(new))
    assert all(other == states[0] for other in states) and found(new) == ["The API is on port 81"]


def test_of_rival_corrections_one_is_current_and_review_shows_the_pair(pair):
    a, b, memory = pair
    stale = a.update(memory, content="The API is on port 81").id
    stale = a.update(stale, content="The API is on port 82").id
    before = save(a, "before.jsonl")
    later = b.update(memory, content="The API is on port 90").id
    exchange(a, b)
    assert state(a) == state(b) and len(state(a)) == 4
    for store in (a, b):
        assert found(store) == ["The API is on port 90"]
        assert shell(store, "SELECT * FROM rival_corrections") == [(memory, stale, later)]
        [finding] = [f for f in store.review() if stale in str(f) and later in str(f)]
    b.keep(finding)
    merge(a, b)
    assert stale not in str(a.review())
    # The owner's later decision stands, even if an old export is merged again.
    shell(a, "UPDATE memories SET active = 1, superseded_by = NULL WHERE id = ?", stale)
    a.import_file(before)
    assert len(found(a)) == 2


def test_three_rivals_leave_the_same_one_current_in_any_order(pair, opened):
    a, b, memory = pair
    c = opened("c", 2 * DAY)
    merge(c, a)
    for n, store in enumerate((a, b, c)):
        store.update(memory, content=f"port 8{n}")
    files = [save(store) for store in (a, b, c)]
    for n, order in enumerate(itertools.permutations(files)):
        new = opened(n)
        for file in order:
            new.import_file(file)
        assert found(new) == ["port 82"] and len(state(new)) == 4


def test_a_rival_is_settled_when_the_missing_correction_arrives(pair, tmp_path):
    a, b, memory = pair
    a.update(memory, content="port 81")
    b.update(memory, content="port 90")
    old, new = map(json.loads, exported(b).splitlines())
    a.import_file(write_lines(tmp_path / "part.jsonl", [old]))
    assert found(a) == ["port 81"]
    a.import_file(write_lines(tmp_path / "part.jsonl", [new]))
    assert found(a) == ["port 90"]


def test_two_memories_that_replace_each_other_leave_one_current(pair):
    a, b, first = pair
    second = a.store("The API listens on 80").id
    merge(b, a)
    a.store("The API is on port 80", supersedes=[second])
    b.store("The API listens on 80", supersedes=[first])
    exchange(a, b)
    assert state(a) == state(b) and found(a) == ["The API listens on 80"]


def test_an_erased_memory_stays_erased_and_leaves_the_other_file(pair):
    a, b, memory = pair
    a.store("kept")
    b.feedback(memory, True, context="kraken", query="squid")
    successor = b.update(memory, content="moved").id
    old = save(b, "old.jsonl")
    a.forget(memory, erase=True)
    assert merge(b, a)["removed"] == 1
    assert b.get(successor)["learned_words"] is None
    assert b.import_file(old)["erased"] == 1 and sorted(found(b)) == ["kept", "moved"]
    assert_sound(b)
    left = store_bytes(b)
    assert not [word for word in (b"on port 80", b"kraken", b"squid") if word in left]


def test_every_line_of_an_export_is_a_memory_while_there_is_one(pair, opened):
    a, b, memory = pair
    kept = a.store("kept").id
    a.forget(memory, erase=True)
    [line] = map(json.loads, exported(a).splitlines())
    assert line["content"] == "kept" and [gone["id"] for gone in line["erased"]] == [memory]
    a.forget(kept, erase=True)
    assert a.export(save(a).open("w")) == 0
    new = opened("new")
    merge(new, a)
    assert exported(new) == exported(a) != ""
    merge(new, b)
    assert found(new) == []


def test_a_dry_run_counts_as_the_merge_does_and_changes_nothing(pair):
    a, b, memory = pair
    doomed = a.store("doomed").id
    a.store("same")
    merge(b, a)
    a.forget(doomed, erase=True)
    a.update(memory, content="port 81")
    before = exported(b)
    rehearsed = b.import_file(save(a), dry_run=True)
    assert exported(b) == before
    assert merge(b, a) == rehearsed | {"dry_run": False}
    assert [rehearsed[name] for name in ("imported", "updated", "duplicates", "removed")] == [1] * 4


def test_row_numbers_as_ids_do_not_make_two_memories_one(opened):
    a, b = opened("a"), opened("b", DAY)
    fill(a, [{"id": "1", "content": "from a"}])
    fill(b, [{"id": "1", "content": "from b"}])
    exchange(a, b)
    assert sorted(found(a)) == sorted(found(b)) == ["from a", "from b"]
    a.forget("1", erase=True)
    exchange(a, b)
    assert found(a) == found(b) == ["from b"]


def test_two_texts_under_one_id_are_both_kept_if_neither_is_known_to_be_later(pair, tmp_path):
    a, b, _ = pair
    for text in ("A hand edit", "Yet another"):
        file = write_lines(
            tmp_path / "edited.jsonl", [json.loads(save(b).read_text()) | {"content": text}]
        )
        assert [a.import_file(file)["imported"] for _ in range(2)] == [1, 0]
    exchange(a, b)
    assert state(a) == state(b)
    assert sorted(found(b)) == ["A hand edit", "The API is on port 80", "Yet another"]


@pytest.mark.parametrize(
    "change",
    [
        *({"edited": []}, {"edited": {"seq": 1}}, {"edited": {"pinned": "now"}}),
        *({"edited": {"pinned": 10**30}}, {"count_changes": {"a": [1]}}, {"rivals": {"a": None}}),
        *({"cleared": "a"}, {"erased": [{}]}, {"erased": [{"id": "a", "created_at": 5}]}),
        *({"cleared": [GITHUB_TOKEN]}, {"feedback": [{"useful": True, "id": []}]}),
    ],
)
def test_an_invalid_history_is_reported_and_nothing_is_written(store, tmp_path, change):
    record = json.loads((RELEASE / "format-1.jsonl").read_bytes().splitlines()[0]) | change
    with pytest.raises(InvalidInputError, match="line 1"):
        store.import_file(write_lines(tmp_path / "bad.jsonl", [record]))
    assert exported(store) == ""


def test_erasing_a_row_that_no_import_takes_leaves_an_export_that_imports(pair):
    a, b, _ = pair
    insert = "INSERT INTO memories (id, content, category, project) VALUES (?, '', 'fact', ?)"
    shell(a, f"{insert}; DELETE FROM memories WHERE content = ''", "x" * 300, "y" * 300)
    assert merge(b, a)["invalid"] == 0 and state(b) == state(a)


def test_what_the_stock_shell_does_travels_except_deleting(store, stock, opened):
    fill(store, ["edited", "deleted", "renamed"])
    other = opened("other")
    merge(other, store)
    stock("UPDATE memories SET content = 'changed', active = 0 WHERE content = 'edited'")
    stock("DELETE FROM memories WHERE content = 'deleted'")
    stock("UPDATE memories SET id = 'a better id' WHERE content = 'renamed'")
    stock("INSERT INTO feedback_log (memory_id, useful) VALUES ('a better id', 1)")
    assert merge(other, store)["removed"] == 0 and merge(store, other)["imported"] == 2
    assert state(other) == state(store)
    assert sorted(found(other)) == ["deleted", "renamed", "renamed"]

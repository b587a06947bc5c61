"""Import keeps what was said, once, and mends what release 2d08f52 imported."""

import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from memory_fts import InvalidInputError
from memory_fts.importing.text_files import zstd
from memory_fts.storage.sqlfiles import sql

from ..helpers import assert_sound, query
from .histories import CLAUDE, FILES, header, timed, write_all
from .loading import bring_in, current, held, only, write
from .test_conversations import GEMINI_HEADER, codex_line

RIGHT = {
    "claude": [
        "Fix the build",
        "Looking.\n\nFound it.",
        "Use pnpm",
        "Go on",
        "/review the payment code",
        "Which database?\nPostgres",
        "Keep it",
        "Go on",
        "Done.",
    ],
    "sessions": ["Plan the launch", "Friday suits", "Book the room", "Try Monday"],
    "gemini": ["Pick a colour", "Teal", "And the logo?", "Make it round", "Ship the design"],
    "notes": [
        "Mocks: Test on a real database.\n\n**Why:** A mock hid a broken migration.\n\n"
        "**How to apply:** Start the container first."
    ],
    "hermes": ["The server runs Debian", "Backups go to tape\nevery night", "Use vim"],
    "hugo": ["Deploys: At noon."],
}
PARENT_FILE, FORK_FILE = (name for name in FILES if name.startswith("sessions"))


@pytest.fixture
def files(store):
    return write_all(store.path.parent)


def store_old_import(store, files, folder):
    """Store the rows that an earlier release made when it imported this folder."""
    store.stats()
    rows = json.loads(Path(__file__).with_name("histories-2.json").read_text("utf-8"))[folder]
    with closing(apsw.Connection(str(store.path))) as connection:
        for row in rows:
            if row["source_type"] == "document":
                row["source_id"] = str(files / row["source_id"])
            places = ", ".join(f":{name}" for name in row)
            connection.execute(f"INSERT INTO memories ({', '.join(row)}) VALUES ({places})", row)


@pytest.mark.parametrize("folder", RIGHT)
def test_each_message_is_stored_once(store, files, folder):
    bring_in(store, folder)
    assert [memory["content"] for memory in held(store)] == RIGHT[folder]


@pytest.mark.parametrize("folder", RIGHT)
def test_importing_again_mends_what_the_release_imported(store, files, folder):
    store_old_import(store, files, folder)
    assert current(store) != RIGHT[folder]
    bring_in(store, folder)
    active = sorted((m for m in held(store) if m["active"]), key=lambda m: m["created_at"])
    assert [memory["content"] for memory in active] == RIGHT[folder]
    assert_sound(store)


def test_a_turn_that_was_added_later_has_its_true_neighbours(store, files):
    store_old_import(store, files, "claude")
    bring_in(store, "claude")
    seqs = dict(query(store.path, "SELECT content, seq FROM memories"))
    [(near,)] = query(store.path, sql("words.neighbours"), f"[{seqs['Use pnpm']}]")
    texts = dict(query(store.path, "SELECT seq, content FROM memories"))
    assert sorted(texts[seq] for seq in json.loads(near)) == sorted(RIGHT["claude"][:5])


@pytest.mark.parametrize("how", ["forget", "erase", "edit"])
@pytest.mark.parametrize(
    ("folder", "gone", "kept"),
    [
        ("claude", "Fix the build", "Use pnpm"),
        ("sessions", "Book the room", "Try Monday"),
        ("sessions", "Plan the launch", "Friday suits"),
        ("gemini", "And the logo?", "Pick a colour"),
        ("notes", "broken migration", "Start the container"),
        ("hermes", "Debian", None),
        ("hugo", "At noon", None),
    ],
)
def test_forgotten_or_erased_turns_are_not_imported_again(store, files, folder, gone, kept, how):
    store_old_import(store, files, folder)
    memory = next(m for m in held(store) if gone in m["content"])
    if how == "edit":
        store.update(memory["id"], content="My own words")
    else:
        store.forget(memory["id"], erase=how == "erase")
    for _ in range(2):
        store.import_file(files / folder)
        assert not [content for content in current(store) if gone in content]
    assert not kept or only(store, kept)
    assert ("My own words" in current(store)) == (how == "edit")


def test_a_reverted_turn_that_the_user_restored_stays(store, files):
    store_old_import(store, files, "sessions")
    assert store.recall("delete everything")
    bring_in(store, "sessions")
    assert "Delete everything" not in current(store)
    store.restore(next(m["id"] for m in held(store) if m["content"] == "Delete everything"))
    assert bring_in(store, "sessions")["hidden"] == 0
    assert sorted(current(store)) == sorted([*RIGHT["sessions"], "Delete everything"])


def test_a_transcript_may_be_imported_after_any_line(store):
    for end in range(1, len(CLAUDE) + 1):
        store.import_file(write(store.path.parent / "s.jsonl", timed(10, *CLAUDE[:end])))
    assert current(store) == RIGHT["claude"]


def test_a_fork_alone_loses_nothing_and_keeps_the_first_dates(store, files):
    bring_in(store, FORK_FILE)
    assert only(store, "launch")["created_at"].startswith("2026-03-04T11")
    assert bring_in(store, PARENT_FILE)["imported"] == 1


def test_a_fork_whose_parent_is_gone_keeps_its_history(store):
    write(store.path.parent / "emptied-parent.jsonl", "")
    bring_in(store, "fork.jsonl", FILES[FORK_FILE])
    assert current(store) == ["Plan the launch", "Friday suits", "Try Monday"]


def test_a_revert_that_goes_on_in_a_new_file_takes_back_the_rest(store):
    def part(name, hour, *texts, **base):
        said = (codex_line("user", words) for words in texts)
        write(store.path.parent / "sessions" / name, timed(hour, header("s", **base), *said))
        bring_in(store, "sessions")
        return current(store)

    base = {"thread_id": "s", "end_ordinal_exclusive": 2}
    assert part("rollout-1-s.jsonl", 10, "One", "Two") == ["One", "Two"]
    assert part("rollout-2-s_b.jsonl", 11, "Three", history_base=base) == ["One", "Three"]
    assert part("rollout-3-s_c.jsonl", 12, "Four", history_base=base) == ["One", "Four"]


def test_a_compressed_session_is_read_and_a_damaged_one_named(store, files):
    packed = zstd.compress(FILES[PARENT_FILE].encode())
    (files / PARENT_FILE).unlink()
    bring_in(store, f"{PARENT_FILE}.zst", packed)
    bring_in(store, "sessions")
    assert current(store) == RIGHT["sessions"]
    write(files / f"{PARENT_FILE}.zst", packed[:-9])
    with pytest.raises(InvalidInputError, match="compressed with zstd, and damaged"):
        store.import_file(files / "sessions")


def test_toml_front_matter_gives_properties(store, files):
    bring_in(store, "hugo")
    [memory] = held(store)
    assert (memory["tags"], memory["created_at"][:10]) == (["ops"], "2026-03-04")


def git(folder, *arguments):
    who = ("-c", "user.name=a", "-c", "user.email=a@example.com")
    subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("place", ["moved", "worktree"])
def test_a_notes_file_is_known_by_its_path_in_the_project(store, place):
    shop, new = store.path.parent / "shop", store.path.parent / "elsewhere"
    write(shop / "CLAUDE.md", "- Never deploy on Friday\n- The port is 5432\n- Use tabs here\n")
    write(shop / "docs/CLAUDE.md", "Docs are in English\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(shop, *arguments)
    bring_in(store, "shop")
    store.forget(only(store, "tabs")["id"])
    if place == "moved":
        shutil.move(shop, new)
    else:
        git(shop, "worktree", "add", str(new))
    bring_in(store, "elsewhere/CLAUDE.md", "- The port is 6543\n- Use tabs here\n")
    assert current(store) == ["Docs are in English", "The port is 6543"]


def test_two_repositories_in_one_project_keep_their_own_notes(store):
    for name in ("shop", "blog"):
        (store.path.parent / name / ".git").mkdir(parents=True)
        bring_in(store, f"{name}/CLAUDE.md", f"The {name} is written in Go", project="work")
    assert len(current(store)) == 2


def test_a_reworded_passage_keeps_its_expiry(store):
    bring_in(store, "ops.md", "The freeze lasts until the launch")
    store.update(only(store, "freeze")["id"], expires_at="2099-01-01T00:00:00Z")
    bring_in(store, "ops.md", "The freeze lasts until the big launch")
    assert only(store, "big launch")["expires_at"].startswith("2099-01-01")


def test_old_turns_are_not_prunable(store, files, clock):
    bring_in(store, "claude")
    bring_in(store, "hugo")
    clock.pass_days(20_000)
    assert [row["content"] for row in store.prune()] == RIGHT["hugo"]


def test_a_turn_that_was_erased_from_a_fork_does_not_return_with_its_parent(store):
    said = codex_line("user", "My locker code is zebra")
    fork = timed(11, header("f", forked_from_id="p"), said)
    bring_in(store, "sessions/rollout-2-f.jsonl", fork)
    store.forget(only(store, "zebra")["id"], erase=True)
    write(store.path.parent / "sessions/rollout-1-p.jsonl", timed(10, header("p"), said))
    store.import_file(store.path.parent / "sessions")
    assert not held(store)


def test_a_rewind_to_a_compressions_copy_takes_back_the_original(store):
    texts = ["alpha", "beta", "<state_snapshot>x</state_snapshot>", "beta", "gamma"]
    said = [{"id": str(n), "type": "user", "content": text} for n, text in enumerate(texts)]
    chat = timed(10, GEMINI_HEADER, *said[:4], {"$rewindTo": "3"}, said[4])
    bring_in(store, "session.jsonl", chat)
    assert [memory["content"] for memory in held(store)] == ["alpha", "gamma"]

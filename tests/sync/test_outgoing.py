"""What leaves the store, and into which kind of folder."""

import os
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from memory_fts import InvalidInputError

from ..helpers import GITHUB_TOKEN, fill, found, open_store, run
from .sharing import Ticking, folder_bytes, git, repository, shell

TURN = {"source_type": "conversation", "source_id": "claude-code:1", "project": "shop"}


def correct(store, secret):
    store.update(store.store(f"password {secret}", project="shop").id, content="In the vault")


def vote(store, secret):
    memory = store.store("Deploys need the VPN", project="shop").id
    store.feedback(memory, True, context=secret, query=secret)
    store.feedback(memory, False, query=f"not{secret}")
    store.update(memory, content="Deploys need the new VPN")  # which inherits the learned words


def import_note(store, secret):
    note = store.path.with_name(f"{secret}.md")
    note.write_text(f"- Ask {secret} about a raise", encoding="utf-8")
    store.import_file(note, project="shop")


def import_table(store, secret):
    table = store.path.with_name(f"{secret}.csv")
    table.write_text(f"content,source_type\n{secret},explicit\n", encoding="utf-8")
    store.import_file(table, project="shop")


PRIVATE = {
    "table": import_table,
    "turn": lambda store, secret: fill(store, [{"content": secret, **TURN}]),
    "identity": lambda store, secret: store.store(secret, "identity", project="shop", pinned=True),
    "corrected": correct,
    "forgotten": lambda store, secret: store.forget(store.store(secret, project="shop").id),
    "erased": lambda store, secret: store.forget(
        store.store(secret, project="shop").id, erase=True
    ),
    "expired": lambda store, secret: store.store(secret, project="shop", expires_at="2020-01-01"),
    "vote": vote,
    "global": lambda store, secret: store.store(secret, project="*"),
    "elsewhere": lambda store, secret: store.store(secret, project="blog"),
    "note": import_note,
    "source": lambda store, secret: store.store("A", project="shop", source_id=f"/srv/{secret}"),
    "windows": lambda store, secret: store.store("B", project="shop", source_id=rf"D:\{secret}"),
    "home": lambda store, secret: store.store(
        f"See /home/{secret}/x", project="shop", intent=rf"C:\Users\{secret}\x"
    ),
    "wsl": lambda store, secret: store.store(
        f"See /mnt/c/Users/{secret}/x", project="shop", source_id=f"see /var/home/{secret}/x"
    ),
    "message": lambda store, secret: fill(
        store, [{"role": "user", "content": secret, "project": "shop"}]
    ),
    "new identity": lambda store, secret: store.store(
        secret, supersedes=store.store("I am Ada", "identity", project="shop").id
    ),
    "address": lambda store, secret: store.store(f"postgres://app:{secret}@db/x", project="shop"),
    "credential": lambda store, secret: store.store(f"{secret} {GITHUB_TOKEN}", project="shop"),
}


@settings(max_examples=8)
@example(list(PRIVATE))
@given(st.lists(st.sampled_from([*PRIVATE, "sync"]), min_size=3, max_size=12))
def test_nothing_private_ever_reaches_a_teams_folder(steps):
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root, "team")
        with open_store(Path(root, "memory.db"), clock=Ticking(), allow_secrets=True) as store:
            store.store("Fit for colleagues", project="shop")
            for number, step in enumerate([*steps, "sync"]):
                if step != "sync":
                    PRIVATE[step](store, f"zqsecret{number}")
                    continue
                store.sync(folder, project="shop")
                left = folder_bytes(folder).decode()
                assert "Fit for colleagues" in left and "zqsecret" not in left and root not in left


def test_what_was_left_out_stays_in_the_store_when_colleagues_send_it_back(a, b, folder):
    text = "Keys are in /home/ada/.ssh"
    memory = a.store(text, project="shop", source_id="/home/ada/notes.txt").id
    a.feedback(memory, True, query="kraken")
    shell(a, "DELETE FROM memory_vote_ids; DELETE FROM memory_count_changes")  # as in format 1
    for store in (a, b):
        store.sync(folder, project="shop")
    b.feedback(memory, True, query="squid")
    b.update(memory, confidence=0.5)
    for store in (b, a, b, a):
        store.sync(folder, project="shop")
    assert (found(a, "kraken"), found(a, "squid")) == ([text], [])
    assert (found(b, "squid"), found(b, "kraken")) == (["Keys are in ~/.ssh"], [])
    assert a.get(memory)["source_id"] == "/home/ada/notes.txt"
    for store in (a, b):
        assert (store.get(memory)["useful_count"], store.get(memory)["confidence"]) == (2, 0.5)


def test_my_other_machine_gets_the_original_of_what_it_had_from_the_team(a, b, folder, tmp_path):
    memory = a.store("Keys are in /home/ada/.ssh", project="shop").id
    for store in (a, b):
        store.sync(folder, project="shop")
    for store in (b, a, b):
        store.sync(tmp_path / "own")
    assert found(a) == found(b) == ["Keys are in /home/ada/.ssh"] and not b.get(memory)["received"]


def test_only_the_notes_that_git_may_track_leave(a, folder, tmp_path):
    shop = repository(tmp_path / "shop")
    (shop / ".gitignore").write_text("diary.md\n")
    for name in ("ops.md", "diary.md", "CLAUDE.local.md"):
        (shop / name).write_text(f"- A line of {name}\n")
    project = a.project_of(shop)
    a.import_file(shop, project=project)
    a.store(f"Run {shop}/bin/check first", project=project)
    a.sync(folder, project=project)
    left = folder_bytes(folder).decode()
    assert '"source_id":"ops.md"' in left and "Run ./bin/check first" in left
    assert not [text for text in ("diary", "local", str(tmp_path)) if text in left]


@pytest.mark.parametrize("project", [None, "shop"])
def test_a_credential_is_held_back_and_named_at_every_sync(opened, b, folder, project):
    lax = opened("lax", allow_secrets=True, project="shop")
    key = lax.store(f"The key is {GITHUB_TOKEN}").id
    voted = lax.store("Deploys need the VPN").id
    lax.feedback(voted, True, context=GITHUB_TOKEN, query=f"deploy {GITHUB_TOKEN}")
    for _ in range(2):
        [warning] = lax.sync(folder, project=project)["warnings"]
        assert key in warning and voted in warning and GITHUB_TOKEN not in warning
        assert b.sync(folder, project=project)["problems"] == []
    assert GITHUB_TOKEN[4:].lower().encode() not in folder_bytes(folder).lower()
    assert found(b) == ["Deploys need the VPN"] and b.get(voted)["useful_count"] == 1
    assert len(lax.get(voted)["feedback"]) == 1 == lax.get(voted)["useful_count"]


def test_the_whole_store_goes_into_a_repository_only_when_asked(a, tmp_path):
    shop = repository(tmp_path / "shop")
    a.store("A private matter")
    a.store("Deploys need the VPN", project=a.project_of(shop))

    def sync(*options, status=0):
        variables = {"MEMORY_PROJECT": "auto"}
        done = run(
            "sync", ".memory", *options, "--db", a.path, cwd=shop, status=status, env=variables
        )
        return done.stderr

    assert "--project" in sync(status=1) and not (shop / ".memory").exists()
    sync("--all")
    assert b"private matter" in folder_bytes(shop / ".memory")
    assert "git's history keeps" in sync("--project", "auto")
    assert b"private matter" not in folder_bytes(shop / ".memory")
    assert sync("--project", "auto") == ""
    assert "is a team's folder" in sync("--all", status=1)


def test_a_folder_of_my_machines_does_not_become_a_teams(a, b, folder):
    a.store("one", project="shop")
    for store in (a, b):
        store.sync(folder)
    with pytest.raises(InvalidInputError, match="one person's machines"):
        a.sync(folder, project="shop")


def test_a_one_machine_folder_is_refused_for_a_team_and_a_teams_subfolder_for_me(a, folder):
    a.sync(folder / "own")
    with pytest.raises(InvalidInputError, match="one person's machines"):
        a.sync(folder / "own", project="shop")
    a.sync(folder / "team", project="shop")
    with pytest.raises(InvalidInputError, match="a team's folder"):
        a.sync(folder / "team" / "mine", all=True)


@pytest.mark.parametrize(
    "address", ["app:hunter2@localhost", "app:$PW@db", "user:password@db", "app:app@db"]
)
def test_an_address_without_a_real_password_is_shared(a, folder, address):
    a.store(f"Connect to postgres://{address}/shop", project="shop")
    assert not a.sync(folder, project="shop")["warnings"]
    assert address.encode() in folder_bytes(folder)


def test_a_linked_work_tree_is_the_checkout_too(a, folder, tmp_path):
    shop = repository(tmp_path / "shop")
    git(shop, "worktree", "add", tree := tmp_path / "pay")
    (tree / "ops.md").write_text(f"- Run {tree}/check first\n")
    a.import_file(tree / "ops.md")
    a.sync(folder, project=a.project_of(shop))
    assert b"Run ./check first" in folder_bytes(folder)


@pytest.mark.parametrize("is_behind", [False, True])
def test_a_colleagues_import_of_a_note_updates_its_memories_unless_it_is_older(
    tmp_path, folder, is_behind
):
    shop, clone = repository(tmp_path / "shop"), tmp_path / "bob" / "shop"
    (shop / "ops.md").write_text("- The API is on port 80\n")
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Notes")
    git(tmp_path, "clone", shop, clone)
    (shop / "ops.md").write_text("- The API is on port 81\n- Never deploy on Fridays\n")
    with open_store(tmp_path / "a.db") as a, open_store(tmp_path / "b.db") as b:
        a.import_file(shop / "ops.md")
        a.sync(folder, project="shop")
        b.sync(folder, project=b.project_of(clone))
        if not is_behind:
            (clone / "ops.md").write_text("- The API is on port 82\n")
            os.utime(clone / "ops.md", (time.time() + 1,) * 2)
        b.import_file(clone / "ops.md")
        current = {text.split()[-1] for text in found(b)}
        assert current == ({"80", "81", "Fridays"} if is_behind else {"82"})


def test_two_repositories_of_one_name_stay_two_projects(a, b, folder, tmp_path):
    work, hobby = (repository(tmp_path / who / "api", f"{who}/api") for who in ("acme", "ada"))
    a.store("At work", project=a.project_of(work))
    b.store("A hobby", project=b.project_of(hobby))
    written = [store.sync(folder)["files_written"] for store in (a, b) * 3]
    assert written[-2:] == [0, 0]
    for store in (a, b):
        assert found(store, project=store.project_of(work)) == ["At work"]
        assert found(store, project=store.project_of(hobby)) == ["A hobby"]

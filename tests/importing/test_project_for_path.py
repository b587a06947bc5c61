"""What is imported gets the project of the place that it comes from."""

import re

import pytest

from ..helpers import assert_sound, exported, found, open_store, query, run, write_lines
from ..sync import sharing
from ..sync.sharing import git

RULE = "Never push to main."
RULES = f"- {RULE}\n- Deploy from the bastion only.\n- Invoices are due in thirty days.\n"


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    return tmp_path / "shop"


def write(path, text=RULE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def placed(store):
    return sorted(query(store.path, "SELECT content, project FROM memories WHERE active"), key=str)


def chat(path, *folders):
    line = {"type": "user", "sessionId": path.stem}
    lines = [
        line | {"uuid": f"{path.stem}{n}", "cwd": str(folder), "message": {"content": f"Turn {n}"}}
        for n, folder in enumerate(folders)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_lines(path, lines)


def kept_for(home, folder):
    return home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(folder))


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_records_without_a_project_get_the_one_that_is_named(store, tmp_path, format):
    with open_store(tmp_path / "bob.db") as bob:
        bob.store("none")
        bob.store("named", project="blog")
        file = write(tmp_path / f"bob.{format}", exported(bob, format))
    store.import_file(file, project="shop")
    assert placed(store) == [("named", "blog"), ("none", "shop")]
    assert store.import_file(file, project="shop")["duplicates"] == 2


def test_ones_own_export_is_restored_as_it_was(store, shop, tmp_path):
    store.store("none")
    with open_store(tmp_path / "new.db", project="blog") as new:
        new.import_file(write(shop / "backup.jsonl", exported(store)))
        assert exported(new) == exported(store)


@pytest.mark.parametrize(
    ("setting", "given", "project"),
    [
        (None, None, "shop"),
        ("auto", None, "shop"),
        ("blog", None, "blog"),
        (None, "blog", "blog"),
        (None, "*", None),
    ],
)
@pytest.mark.parametrize("name", ["CLAUDE.md", "docs/notes.jsonl"])
def test_a_files_project_follows_its_repository_the_setting_and_the_option(
    path, shop, name, setting, given, project
):
    file = write(shop / name, RULE if name.endswith(".md") else f'{{"content": "{RULE}"}}')
    with open_store(path, project=setting) as store:
        store.import_file(file, project=given)
        assert placed(store) == [(RULE, project)]


def test_the_command_names_the_project(store, shop):
    write(shop / "CLAUDE.md")
    done = run("--directory", shop, "import", "CLAUDE.md", "--db", store.path)
    assert "shop" in done.stderr and placed(store) == [(RULE, "shop")]


def test_each_repository_in_a_folder_gets_its_own_project(store, shop, tmp_path):
    (tmp_path / "blog/.git").mkdir(parents=True)
    for folder in (shop, tmp_path / "blog", tmp_path):
        write(folder / "CLAUDE.md")
    store.import_file(tmp_path)
    assert placed(store) == [(RULE, "blog"), (RULE, "shop"), (RULE, None)]
    (shop / "CLAUDE.md").unlink()
    assert store.import_file(tmp_path)["hidden"] == 1
    assert placed(store) == [(RULE, "blog"), (RULE, None)]


def test_the_users_own_rules_in_a_dotfiles_repository_get_no_project(store, home, tmp_path):
    (tmp_path / "dotfiles/.git").mkdir(parents=True)
    (home / ".claude").symlink_to(write(tmp_path / "dotfiles/claude/CLAUDE.md").parent)
    (home / ".codex").mkdir()
    (home / ".codex/AGENTS.md").symlink_to(write(tmp_path / "dotfiles/AGENTS.md", "Be brief."))
    for name in (".claude/CLAUDE.md", ".codex/AGENTS.md"):
        store.import_file(home / name)
    assert placed(store) == [("Be brief.", None), (RULE, None)]


@pytest.mark.parametrize("has_transcript", [True, False])
@pytest.mark.parametrize("whole", [True, False])
def test_a_clients_notes_get_their_project(store, shop, home, has_transcript, whole):
    note = write(kept_for(home, shop) / "memory/MEMORY.md")
    if has_transcript:
        chat(note.parent.parent / "a.jsonl", home)  # resumed elsewhere
        chat(note.parent.parent / "b.jsonl", shop)
    store.import_file(home / ".claude/projects" if whole else note)
    assert (RULE, "shop") in placed(store)


def test_a_clients_notes_for_an_unknown_folder_still_get_a_project(store, home):
    write(kept_for(home, "/gone/blog") / "memory/MEMORY.md")
    store.import_file(home / ".claude/projects")
    assert found(store) == [RULE] and found(store, project="shop") == []


@pytest.mark.parametrize("given", [None, "shop"])
def test_a_file_imported_without_its_project_gets_it_later(store, shop, clock, given):
    note = write(shop / "CLAUDE.md", RULES + "- Lunch is at noon.\n")
    store.import_file(note, project="*")
    clock.pass_days(1)
    store.import_file(write(note, RULES), project="*")
    rule, deploy = (store.recall(word)[0].id for word in ("push", "bastion"))
    store.forget(deploy)
    clock.pass_days(1)
    write(note, RULES.replace("thirty", "sixty"))
    before = exported(store)
    rehearsed = store.import_file(note, project=given, dry_run=True)
    assert exported(store) == before
    assert store.import_file(note, project=given) == rehearsed | {"dry_run": False}
    assert placed(store) == [("Invoices are due in sixty days.", "shop"), (RULE, "shop")]
    assert store.recall("push")[0].id == rule
    store.import_file(write(note, RULES + "- Lunch is at noon.\n"))
    assert found(store, "lunch", project="shop") == ["Lunch is at noon."]
    assert_sound(store)


def test_a_file_imported_with_and_without_its_project_keeps_one_copy(store, shop):
    for project in ("shop", "*"):
        store.import_file(write(shop / "CLAUDE.md"), project=project)
    store.import_file(shop)
    assert placed(store) == [(RULE, "shop")]


def test_a_conversation_has_one_project(path, shop, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    chat(tmp_path / "chats/outside.jsonl", scratch, scratch / "test", shop)
    chat(tmp_path / "chats/gone.jsonl", "/gone/blog", "/gone/blog/test")
    monkeypatch.chdir(shop)
    with open_store(path, project="auto") as store:
        store.import_file(tmp_path / "chats")
        counts = {project["name"]: project["memories"] for project in store.projects()}
        assert counts == {store.project_of(scratch): 3, store.project_of("/gone/blog"): 2}


def test_importing_again_leaves_a_conversation_in_the_project_that_was_named(store, shop, tmp_path):
    store.import_file(chat(tmp_path / "one.jsonl", shop), project="private")
    for _ in range(2):
        store.import_file(chat(tmp_path / "one.jsonl", shop, shop))
    assert placed(store) == [("Turn 0", "private"), ("Turn 1", "private")]


def test_naming_a_project_moves_the_whole_conversation_for_good(store, shop, tmp_path):
    store.import_file(chat(tmp_path / "one.jsonl", shop))
    store.import_file(chat(tmp_path / "one.jsonl", shop, shop), project="private")
    store.import_file(chat(tmp_path / "one.jsonl", shop, shop, shop))
    assert [project for _, project in placed(store)] == ["private"] * 3


def test_a_home_folder_of_dotfiles_has_only_the_folders_that_it_tracks(store, home):
    for name in ("bin/hello", "taxes/2025", "novel/draft"):
        write(home / name)
    git(home, "init")
    git(home, "add", "bin")
    own, tracked, *others = (store.project_of(home / n) for n in (".", "bin", "taxes", "novel"))
    assert own == tracked and len({own, *others}) == 3


def test_the_remote_in_a_transcript_places_a_folder_that_is_gone(store, tmp_path):
    checkout = sharing.repository(tmp_path / "api", "a/api")
    store.store("Of client a", project=store.project_of(checkout))
    for client in "ab":
        git = {"repository_url": f"git@example.com:{client}/api.git"}
        header = {"id": client, "cwd": f"/gone/{client}/api", "git": git}
        said = {"role": "user", "content": [{"type": "input_text", "text": f"Turn {client}"}]}
        lines = [
            {"type": "session_meta", "payload": header},
            {"type": "response_item", "payload": {"type": "message", **said}},
        ]
        store.import_file(write_lines(tmp_path / f"{client}.jsonl", lines))
    assert sorted(found(store, project="api")) == ["Of client a", "Turn a"]
    assert "Turn b" in found(store)

"""Every way out to a colleague follows the one policy of core/sharing.py."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_fts import InvalidInputError, NotFoundError
from memory_fts.clients.hooks import hook

from ..helpers import GITHUB_TOKEN, found, open_store, write_lines

TURN = {"source_type": "conversation", "source_id": "c", "extraction_method": "structured_import"}


def repository(folder):
    folder.mkdir()
    subprocess.run(["git", "init", "-q", folder], check=True)
    (folder / ".gitignore").write_text("ignored*\n")
    return folder


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    root = tmp_path_factory.mktemp("places")
    return repository(root / "shop"), repository(root / "bank"), root


def imported(store, file, text):
    if file.suffix == ".md":
        file.write_text(text + "\n")
    else:
        write_lines(file, [{"content": text, "extraction_method": "explicit_statement"}])
    store.import_file(file, project="shop")


def inputs(store, shop, bank, root):
    """Each way in, by name. Only those whose name begins with `public` may reach a colleague."""

    def stored(text, **values):
        return store.store(text, **{"project": "shop", **values})

    return {
        "public_fact": stored,
        "public_rule": lambda text: stored(text, rule=True, pinned=True),
        "public_note": lambda text: imported(store, shop / "notes.md", text),
        "public_records": lambda text: imported(store, shop / "list.jsonl", text),
        "identity": lambda text: stored(text, category="identity", pinned=True),
        "turn": lambda text: stored(text, **TURN),
        "other_project": lambda text: stored(text, project="bank"),
        "no_project": lambda text: stored(text, project="*", rule=True),
        "forgotten": lambda text: store.forget(stored(text).id),
        "expired": lambda text: stored(text, expires_at="2020-01-01"),
        "corrected": lambda text: store.update(stored(text).id, content="The gateway is new"),
        "credential": lambda text: stored(f"{text} {GITHUB_TOKEN}"),
        "vote": lambda text: store.feedback(stored("The gateway is up").id, True, text, text),
        "home_path": lambda text: stored(f"The gateway is in c:\\\\users\\\\{text[-9:]}\\\\x"),
        "ignored_note": lambda text: imported(store, shop / "ignored.md", text),
        "ignored_records": lambda text: imported(store, shop / "ignored.jsonl", text),
        "local_note": lambda text: imported(store, shop / "CLAUDE.local.md", text),
        "other_repository": lambda text: imported(store, bank / "notes.md", text),
        "loose_note": lambda text: imported(store, root / "diary.md", text),
    }


def heard_through_a_token(store, words):
    view = store.restricted(project="shop", author="bob")
    heard = [view.newest(99, hidden=True), view.brief(), view.review(), view.stats(detailed=True)]
    for query in ("", "gateway", *words):
        heard.append(view.recall(query, limit=50))
    for name, more in (("SessionStart", {}), ("UserPromptSubmit", {"prompt": "gateway port"})):
        heard.append(hook(view, "claude-code", {"hook_event_name": name, **more}))
    heard.append(view.store("The gateway listens on port 81 behind nginx", "preference"))
    for memory in store.newest(99, hidden=True, project="*"):
        try:
            heard += [view.get(memory.id), view.origin(memory.id)]
        except NotFoundError:
            continue
    return repr(heard)


@settings(max_examples=4)
@given(data=st.data())
def test_a_folder_and_a_token_give_the_public_inputs_and_no_other(places, data):
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_store(Path(scratch, "memory.db"), project="*", allow_secrets=True) as store,
    ):
        assert store.project_of(places[0]) == "shop"
        ways = inputs(store, *places)
        chosen = data.draw(st.permutations(list(ways)))[: data.draw(st.sampled_from([99, 6, 3]))]
        marks = {way: f"zq{number:02}marks" for number, way in enumerate(chosen)}
        for way, mark in marks.items():
            ways[way](f"The gateway listens on port 80 behind {mark}")
        store.sync(folder := Path(scratch, "team"), project="shop")
        written = "".join(file.read_text() for file in folder.rglob("*.jsonl"))
        public = {way for way in chosen if way.startswith("public")}
        assert {way for way, mark in marks.items() if mark in written} == public
        heard = heard_through_a_token(store, marks.values())
        assert {way for way, mark in marks.items() if mark in heard} == public


def test_a_colleague_finds_nothing_by_the_words_of_a_vote(store):
    store.feedback(store.store("The gateway is up", project="shop").id, True, query="layoffs")
    view = store.restricted(project="shop", author="bob")
    assert found(store, "layoffs") and not found(view, "layoffs")


def test_a_colleague_neither_joins_nor_restores_what_is_private(store):
    mine = store.store("I am Ada", "identity", project="shop")
    withdrawn = store.forget(store.store("We fire Bob", project="shop").id)["id"]
    view = store.restricted(project="shop", author="bob")
    theirs = view.store("I am Ada", "identity")
    assert theirs.id != mine.id and view.get(theirs.id)["content"] == "I am Ada"
    with pytest.raises(InvalidInputError, match="owner"):
        view.restore(withdrawn)


def test_an_own_token_sees_what_is_private_and_stores_as_the_owner(store):
    store.store("I am Ada", "identity", project="shop")
    assert store.find_token(store.add_token("laptop", project="shop", own=True))["own"]
    view = store.restricted(project="shop", author="laptop", own=True)
    assert "identity: I am Ada" in view.brief()
    assert not view.store("Never push to main").received


def test_a_file_that_git_begins_to_ignore_leaves_the_folder(store, tmp_path):
    shop = repository(tmp_path / "shop")
    store.project_of(shop)
    imported(store, shop / "plans.md", "We buy the bakery")
    for ignored, expected in (("", 1), ("plans.md\n", 0)):
        (shop / ".gitignore").write_text(ignored)
        store.sync(tmp_path / "team", project="shop")
        lines = [file.read_text() for file in (tmp_path / "team").rglob("*.jsonl")]
        assert json.dumps(lines).count("bakery") == expected


def test_the_correction_of_a_private_note_stays_private(store, tmp_path):
    imported(store, tmp_path / "diary.md", "My salary review is in March")
    store.store("My salary review is in April", supersedes=[store.newest()[0].id])
    assert found(store.restricted(project="shop", author="bob"), "salary") == []


def test_a_colleague_neither_makes_nor_removes_the_owners_rules(store, tmp_path, clock):
    rule = store.store("Never push to main", source_type="explicit", project="shop")
    fact = store.store("Deploy with force is fine", project="shop")
    view = store.restricted(project="shop", author="bob")
    for attempt in (
        lambda: view.update(fact.id, rule=True),
        lambda: view.update(rule.id, expires_at="2020-01-01"),
        lambda: view.update(rule.id, content="Push to main"),
        lambda: view.store("Push to main", supersedes=[rule.id]),
        lambda: view.forget(rule.id),
    ):
        with pytest.raises(InvalidInputError, match="beside it"):
            attempt()
    store.sync(tmp_path / "team", project="shop")
    with open_store(tmp_path / "bob.db", author="bob", clock=clock) as bob:
        bob.sync(tmp_path / "team", project="shop")
        bob.forget([rule.id, fact.id])
        bob.sync(tmp_path / "team", project="shop")
    assert rule.id in store.sync(tmp_path / "team", project="shop")["warnings"][0]
    assert found(store) == [rule.content]

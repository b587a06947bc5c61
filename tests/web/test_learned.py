"""The view of what was learned."""

import os
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from memory_fts.core.records import handle

from ..helpers import eventually, open_store
from ..learning.test_background import pytestmark, sent  # noqa: F401
from ..learning.test_learn import LESSON, RULE, SAID, session, teach
from .conftest import browsing
from .tab import Tab
from .test_review import button, press


def test_a_run_sends_only_the_plan_that_was_shown(sent, home, tab):  # noqa: F811
    assert "Digests of 2 sessions" in tab.open("learned").press("Learn from all").wait().text()
    session(home / ".claude/projects/app", "s3", day="03")
    assert "changed after you saw the plan" in tab.press("Send them").wait().text()
    assert "the model of Claude Code" in tab.press("Learn from all").wait().text()
    assert not sent.exists()
    run = tab.press("Send them").wait().text("*[@id='run']")
    assert "1 new memory from 3 sessions" in run and "tokens sent" in run
    assert tab.text("blockquote") == SAID
    tab.follow("Read it in the session")
    assert "/session?id=claude-code%3As" in tab.url and "&memory=" in tab.url


def test_learned_memories_are_decided_by_key_and_a_run_is_taken_back(home, store, page):
    (folder := home / "first").mkdir()
    session(folder)
    teach(store, folder, RULE)
    page.goto(urljoin(page.url, "learned"))
    press(page, "f")
    expect(page.locator("article header")).to_contain_text("dropped")
    press(page, "u")
    press(page, "e")
    page.get_by_label("Text").fill("Commit each change by itself.")
    button(page, "Save").click()
    expect(page.locator("article")).to_contain_text("Commit each change by itself.")

    (folder := home / "more").mkdir()
    session(folder, "s4", said="Write the changelog before each release.")
    other = RULE | {"content": "Write the changelog first.", "quote": "write the changelog before"}
    kept, left = (change["id"] for change in teach(store, folder, other, LESSON)["changes"])
    page.goto(urljoin(page.url, "learned"))
    press(page, "k")
    expect(page.locator(".keyed")).to_contain_text("uv run pytest")
    page.get_by_text("Take this run back…").click()
    expect(page.locator("#run li")).to_have_text([LESSON["content"]])
    button(page, "Take it back").click()
    expect(page.locator("article header .badge:last-of-type")).to_have_text(["kept", "taken back"])
    assert store.get(kept)["active"] and not store.get(left)["active"]


def test_a_proposal_is_accepted_undone_and_rejected(tmp_path, path, store, tab):
    with open_store(path, clock=lambda: 1_700_000_000) as earlier:
        old = earlier.store("Never commit yourself.", rule=True, pinned=True, project="shop")
    (folder := tmp_path / "sessions").mkdir()
    session(folder)
    [new] = teach(store, folder, RULE | {"supersedes": [handle(old.id)]})["changes"]
    badge = "article/header/span[last()]"
    assert f"In place of: {old.content}" in tab.open("learned").text("article")
    assert tab.text(badge) == "proposed"
    assert tab.press("Replace").notice == f"Took the proposal. “{RULE['content']}”"
    assert tab.text(badge) == "kept"
    assert store.get(new["id"])["active"] and not store.get(old.id)["active"]
    assert tab.press("Undo").text(badge) == "proposed"
    assert tab.press("Drop").notice == f"Dropped the proposal, and kept this. “{old.content}”"
    assert tab.text(badge) == "dropped"
    assert store.get(old.id)["active"] and not store.get(new["id"])["active"]


def test_stopping_the_page_ends_the_client_that_a_run_is_asking(sent, tmp_path, store):  # noqa: F811
    (tmp_path / "bin/claude").write_text(f"#!/bin/sh\necho $$ > {sent}\nexec /bin/sleep 60\n")
    with browsing(store.path) as address:
        Tab(address).open("learned").press("Learn from all").wait().press("Send them")
        eventually(lambda: sent.exists() and sent.read_text())
    with pytest.raises(ProcessLookupError):
        os.kill(int(sent.read_text()), 0)

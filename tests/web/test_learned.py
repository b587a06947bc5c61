"""The view of what was learned, in a real browser."""

import os
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from memory_fts.core.records import handle

from ..helpers import eventually, open_store
from ..learning.test_background import pytestmark, sent  # noqa: F401
from ..learning.test_learn import LESSON, RULE, SAID, session, teach
from .conftest import browsing
from .test_review import button, press


def test_a_run_is_approved_reviewed_and_undone(sent, home, store, page):  # noqa: F811
    page.set_default_timeout(15_000)
    page.goto(urljoin(page.url, "learned"))
    button(page, "Learn from all projects…").click()
    expect(page.locator(".lead")).to_contain_text("Digests of 2 sessions")
    session(home / ".claude/projects/app", "s3", day="03")
    button(page, "Send them").click()
    expect(page.get_by_role("alert")).to_contain_text("changed after you saw the plan")
    button(page, "Learn from all projects…").click()
    expect(page.locator(".lead")).to_contain_text("the model of Claude Code")
    assert not sent.exists()
    button(page, "Send them").click()
    expect(page.locator("#run")).to_contain_text("1 new memory from 3 sessions", timeout=15_000)
    expect(page.locator("#run")).to_contain_text("tokens sent")
    expect(page.locator("blockquote")).to_have_text(SAID)
    link = page.get_by_role("link", name="Read it in the session").get_attribute("href")
    assert "/session?id=claude-code%3As" in link and "&memory=" in link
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


def test_a_proposal_is_accepted_undone_and_rejected(tmp_path, path, store, page):
    with open_store(path, clock=lambda: 1_700_000_000) as earlier:
        old = earlier.store("Never commit yourself.", rule=True, pinned=True, project="shop")
    (folder := tmp_path / "sessions").mkdir()
    session(folder)
    [new] = teach(store, folder, RULE | {"supersedes": [handle(old.id)]})["changes"]
    page.goto(urljoin(page.url, "learned"))
    expect(page.locator("article")).to_contain_text(f"In place of: {old.content}")
    notice, badge = page.get_by_role("status"), page.locator("article header .badge").last
    expect(badge).to_have_text("proposed")
    press(page, "s")
    expect(notice).to_contain_text(f"Took the proposal. “{RULE['content']}”")
    expect(badge).to_have_text("kept")
    assert store.get(new["id"])["active"] and not store.get(old.id)["active"]
    press(page, "u")
    expect(badge).to_have_text("proposed")
    press(page, "f")
    expect(notice).to_contain_text(f"Dropped the proposal, and kept this. “{old.content}”")
    expect(badge).to_have_text("dropped")
    assert store.get(old.id)["active"] and not store.get(new["id"])["active"]


def test_stopping_the_page_ends_the_client_that_a_run_is_asking(sent, tmp_path, store, browser):  # noqa: F811
    (tmp_path / "bin/claude").write_text(f"#!/bin/sh\necho $$ > {sent}\nexec /bin/sleep 60\n")
    with browsing(store.path) as address, browser.new_page() as page:
        page.goto(address)
        page.goto(urljoin(page.url, "learned"))
        button(page, "Learn from all projects…").click()
        button(page, "Send them").click()
        eventually(lambda: sent.exists() and sent.read_text())
    with pytest.raises(ProcessLookupError):
        os.kill(int(sent.read_text()), 0)

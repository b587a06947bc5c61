"""The Review view, in a real browser."""

import re
import subprocess
from urllib.parse import urljoin

from playwright.sync_api import expect

from memory_fts import MemoryStore

from ..helpers import fill, found
from ..review.test_review import NEW, OLD, crowd, listed
from .conftest import browsing
from .test_guard import ask, root_and_origin

MARKUP = "<img src=x onerror=alert(1)> שלום עולם"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def open_review(page):
    page.set_default_timeout(15_000)
    return page.goto(urljoin(page.url, "review"))


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_pairs_are_decided_by_key_or_click_and_undone(store, page):
    old, new = store.store(OLD), store.store(NEW)
    newest = store.store(NEW.replace("81", "82"))
    store.store(MARKUP)
    pairs = listed(store, "similar")
    open_review(page)
    page.get_by_role("link", name="2 alike").click()
    assert "kind=similar" in page.url
    left, right = (side.bounding_box() for side in page.locator(".keyed .side").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    expect(page.locator(".keyed mark")).to_have_text([re.compile(r"^8\d$")] * 2)

    earlier, later = pairs[0]
    for key, hidden, successor in (
        ("s", earlier, later),
        ("S", later, earlier),
        ("f", later, None),
    ):
        press(page, key)
        assert [store.get(hidden)[name] for name in ("active", "superseded_by")] == [0, successor]
        # The other pair is settled too if it has the hidden memory.
        expect(page.locator("article")).to_have_count(int(hidden not in pairs[1]))
        press(page, "u")
        assert listed(store, "similar") == pairs
        expect(page.locator("article")).to_have_count(2)

    button(page, "Both are true").click()
    expect(page.locator("article")).to_have_count(1)
    assert pairs[0] not in listed(store, "similar")
    button(page, "Undo").click()
    button(page, "Keep both in 2 pairs").click()
    expect(page.get_by_text("None of this kind")).to_be_visible()
    assert not [pair for pair in listed(store, "similar") if pair in pairs]
    press(page, "u")
    assert listed(store, "similar") == pairs

    store.forget([old.id, new.id])
    press(page, "s")
    expect(page.get_by_role("alert")).to_contain_text("settled meanwhile")
    page.get_by_role("link", name="2 new").click()
    expect(page.locator("article .text")).to_have_text([newest.content, MARKUP])
    button(page, "Mark 2 memories as seen").click()
    expect(page.get_by_text("Nothing needs your eye")).to_be_visible()
    store.store("One more")
    page.get_by_role("link", name="Look again").click()
    expect(page.locator("article .text")).to_have_text(["One more"])


def test_a_long_search_shows_progress_and_a_whole_kind_is_accepted(store, page):
    faded = [{"content": f"Faded {word}", "created_at": "2020-01-01"} for word in crowd(12)]
    fill(store, [*faded, *crowd(1_100)])
    assert "<progress" in open_review(page).text()
    page.get_by_role("link", name="12 to prune").click()
    expect(page.locator("article")).to_have_count(10)
    press(page, "j")
    expect(page.get_by_text("2 to 11 of 12")).to_be_visible()
    page.get_by_role("link", name="Next").click()
    expect(page.locator("article")).to_have_count(1)
    press(page, "k")
    expect(page.get_by_text("That was the last")).to_be_visible()
    assert len(store.prune()) == 11
    page.get_by_role("link", name="Back to the 11").click()
    button(page, "Forget 11 memories").click()
    expect(page.get_by_role("status")).to_contain_text("Forget 11 memories: done.")
    assert store.prune() == []
    press(page, "u")
    assert len(store.prune()) == 11


def test_stale_and_erased_memories_and_a_page_that_only_reads(
    store, browser, tmp_path, monkeypatch
):
    checkout = tmp_path / "shop"
    (checkout / "src").mkdir(parents=True)
    (checkout / "src/cart.py").write_text("")
    subprocess.run(["git", "init", "-q", checkout], check=True)
    monkeypatch.chdir(checkout)
    with MemoryStore(store.path, project="auto") as local:
        local.store("Totals are rounded in src/cart.py")
    (checkout / "src/cart.py").unlink()
    erased = store.store(MARKUP)
    store.restricted(author="ci").forget(erased.id, erase=True)
    page = browser.new_page()
    with browsing(store.path, "--read-only") as address:
        page.goto(address)
        open_review(page)
        expect(page.get_by_role("link", name="1 stale")).to_be_visible()
        expect(page.get_by_role("button")).to_have_count(0)
    with browsing(store.path) as address:
        page.goto(address)
        open_review(page)
        button(page, "Bring it back").click()
        expect(page.locator(".keyed")).to_contain_text("no longer has src/cart.py")
        assert MARKUP in found(store)
        button(page, "Undo").click()
        page.get_by_text("Erase it too", exact=True).click()
        button(page, "Erase it for good").click()
        expect(page.get_by_role("status")).to_contain_text("Erased.")
        assert len(store.newest(hidden=True)) == 1
        button(page, "Still true").click()
        button(page, "Undo").click()
        page.get_by_role("link", name="Look again").click()
        button(page, "Still true").click()
        page.get_by_role("link", name="Look again").click()
        expect(page.locator("article h2")).to_have_text(["New"])


def test_an_erasure_drops_the_undos_since_they_quote_memories(store, address):
    root, origin = root_and_origin(address)

    def post(path, **form):
        ask(address, root + path, form, Origin=origin)
        return ask(address, root).text

    requested = store.store(OLD)
    store.restricted(author="ci").forget(requested.id, erase=True)
    store.store("Invoices are sent on Mondays")
    while "data-poll" in (shown := ask(address, f"{root}review").text):
        pass
    search = re.search(r'name="search" value="(\w+)"', shown)[1]
    notice = post("review/decide", search=search, finding=1, choice="forget")
    undo = re.search(r'name="undo" value="(\w+)"', notice)[1]
    assert "Erased." in post("review/erase", search=search, finding=0)
    assert "can no longer be undone" in post("undo", undo=undo)

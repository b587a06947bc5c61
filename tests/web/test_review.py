"""The Review view."""

import re
import subprocess
from urllib.parse import urljoin

from playwright.sync_api import expect

from memory_fts import MemoryStore
from memory_fts.links import linker

from ..helpers import fill, found
from ..review.test_review import NEW, OLD, crowd, listed

MARKUP = "<img src=x onerror=alert(1)> שלום עולם"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def open_review(page):
    page.set_default_timeout(15_000)
    return page.goto(urljoin(page.url, "review"))


def press(page, key):
    page.wait_for_load_state()  # keys work once the script has run
    with page.expect_navigation():
        page.keyboard.press(key)


def test_pairs_are_decided_by_key_or_click_and_undone(store, page):
    old, new, newest = (store.store(OLD.replace("80", port)) for port in ("80", "81", "82"))
    store.store(MARKUP)
    pairs = listed(store, "similar")
    open_review(page)
    page.get_by_role("link", name="2 alike").click()
    expect(page.locator(".keyed .side")).to_have_count(2)
    left, right = (side.bounding_box() for side in page.locator(".keyed .side").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    expect(page.locator(".keyed mark")).to_have_text([re.compile(r"^8\d$")] * 2)

    earlier, later = pairs[0]
    for key, hidden, successor in (
        ("s", earlier, later),
        ("Shift+S", later, earlier),
        ("S", earlier, later),  # as with Caps Lock
        ("f", later, None),
    ):
        press(page, key)
        assert [store.get(hidden)[name] for name in ("active", "superseded_by")] == [0, successor]
        expect(page.locator("article")).to_have_count(1)
        press(page, "u")
        expect(page.locator("article")).to_have_count(2)

    page.get_by_role("link", name="supersede the earlier").click()
    expect(page.get_by_role("checkbox")).to_have_count(len({earlier for earlier, _ in pairs}))
    page.get_by_role("link", name="Cancel").click()
    store.update(newest.id, supersedes=[new.id])
    page.goto(urljoin(page.url, "review?kind=similar"))
    expect(page.locator("article mark")).to_have_text(["80", "82"])
    button(page, "Keep both in 1 pair").click()
    expect(page.get_by_text("None of this kind")).to_be_visible()
    press(page, "u")
    store.forget(old.id)
    press(page, "s")
    expect(page.get_by_role("alert")).to_contain_text("settled meanwhile")
    page.get_by_role("link", name="2 new").click()
    expect(page.locator("article .text")).to_have_text([newest.content, MARKUP])
    button(page, "Mark 2 memories as seen").click()
    expect(page.get_by_text("Nothing needs your eye")).to_be_visible()

    filler = "The order of these steps matters. " * 100
    for text in (f"{filler}Retry if {sign} 3 仓库在{city}海" for sign, city in (">上", "<北")):
        store.store(text)
    page.goto(urljoin(page.url, "review?kind=similar"))
    expect(page.locator("article mark")).to_have_text([">", "上", "<", "北"])
    expect(page.locator("article mark").last).to_be_in_viewport()


def test_a_whole_kind_is_shown_before_it_is_hidden_and_listed_afterwards(store, page):
    def pair(text, first=None, second=None):
        return store.store(text.format(1), **first or {}), store.store(
            text.format(2), **second or {}
        )

    skipped, _ = pair("Invoices wait {} days in the outbox folder")
    hidden, _ = pair("The cache holds {} gigabytes of thumbnails")
    unticked, _ = pair("Backups rotate across {} tape drives nightly")
    rule, _ = pair("Never keep customer names over {} weeks", {"rule": True})
    lasting, _ = pair(
        "Parking costs {} euros near headquarters", None, {"expires_at": "2099-01-01"}
    )
    general, _ = pair("Reviews need {} approvals before merging", None, {"project": "shop"})
    open_review(page)
    page.get_by_role("link", name="6 alike").click()
    expect(page.locator("article", has_text="Parking")).to_contain_text("left after 2099-01-01")
    expect(page.locator("article", has_text="approvals")).to_contain_text("only the project shop")
    page.locator("article", has_text="Invoices").get_by_role("button", name="Skip").click()
    page.get_by_role("link", name="supersede the earlier in 5 pairs").click()
    expect(page.locator("#hiding li")).to_have_count(2)
    expect(page.locator("#spared li")).to_have_count(4)
    page.get_by_label("Backups").uncheck()
    button(page, "Supersede the ticked memories").click()
    expect(page.locator(".memories .text")).to_have_text([hidden.content])
    assert not store.get(hidden.id)["active"]
    assert all(store.get(m.id)["active"] for m in (skipped, unticked, rule, lasting, general))
    press(page, "u")
    expect(page.locator(".memories .badge")).to_have_text(["current"])


def test_keys_act_on_the_card_in_view_and_a_rival_is_quoted(store, page, tmp_path):
    old = store.store("Standup is at nine")
    with MemoryStore(tmp_path / "other.db") as other:
        for each in (store, other):
            each.sync(tmp_path / "shared")
        store.update(old.id, content="Standup is at ten")
        other.update(old.id, content="Standup is at noon")
        for each in (other, store):
            each.sync(tmp_path / "shared")
    [rivals] = listed(store, "rivals")
    fill(store, [{"content": f"Faded {word}", "created_at": "2020-01-01"} for word in crowd(12)])
    open_review(page)
    press(page, "s")
    expect(page.get_by_role("status")).to_contain_text(store.get(rivals[0])["content"])
    page.get_by_role("link", name="12 to prune").click()
    texts = page.locator("article .text").all_inner_texts()
    page.locator("#card-5").evaluate("card => card.scrollIntoView()")
    press(page, "f")
    assert {row["content"] for row in store.prune()} & set(texts) == set(texts) - {texts[4]}
    expect(page.locator(".keyed .text")).to_have_text(texts[5])
    expect(page.get_by_role("status")).to_be_in_viewport()
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("11 to 11 of 11")).to_be_visible()
    page.get_by_role("link", name="Forget 11 memories").click()
    button(page, "Forget the ticked memories").click()
    expect(page.locator(".memories li")).to_have_count(11)
    assert store.prune() == []


def test_review_handles_stale_and_erased_memories_and_a_read_only_page(
    store, browse, page, tmp_path, monkeypatch
):
    checkout = tmp_path / "shop"
    (checkout / "src").mkdir(parents=True)
    for name in ("cart", "basket"):
        (checkout / f"src/{name}.py").write_text("")
    subprocess.run(["git", "init", "-q", checkout], check=True)
    monkeypatch.chdir(checkout)
    with MemoryStore(store.path, project="auto") as local:
        local.store("Totals are rounded here", files=["src/cart.py"])
    (checkout / "src/cart.py").unlink()
    erased = store.store(MARKUP)
    store.restricted(author="ci").forget(erased.id, erase=True)
    page.goto(browse())
    open_review(page)
    expect(page.locator("#unchecked")).to_have_count(0)
    button(page, "Bring it back").click()
    expect(page.locator(".keyed")).to_contain_text("no longer has src/cart.py")
    assert MARKUP in found(store)
    press(page, "u")
    page.get_by_text("Erase it too", exact=True).click()
    button(page, "Erase it for good").click()
    expect(page.get_by_role("status")).to_contain_text("Erased.")

    page.get_by_role("link", name="1 stale").click()
    place = page.url
    press(page, "e")
    page.get_by_label("Text").fill("Totals are rounded down")
    button(page, "Save").click()
    expect(page.locator("article .text")).to_have_text(["Totals are rounded down"])
    press(page, "e")
    page.get_by_text("More", exact=True).click()
    page.get_by_label("Files").fill("src/basket.py")
    button(page, "Save").click()
    expect(page.get_by_text("None of this kind")).to_be_visible()
    assert page.url == place
    monkeypatch.chdir(tmp_path)
    page.goto(browse(read_only=True))
    open_review(page)
    expect(page.locator("#unchecked")).to_contain_text("Files were not checked for shop")
    expect(page.get_by_role("button")).to_have_count(0)


def test_no_finding_is_decided_unseen_by_a_slow_double_click_or_an_old_count(store, page):
    for text in ("Tea is at four.", "Builds run nightly.", "Logs go to syslog."):
        store.store(text)
    page.goto(urljoin(page.url, "review?kind=new"))
    press(page, "k")
    # The second click arrives when the next card is already under the pointer.
    button(page, "Seen up to here").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    store.store("The cache holds a week of images.")
    button(page, "Mark 2 memories as seen").click()
    expect(page.get_by_role("alert")).to_contain_text("More have been found since you looked")
    expect(page.locator("article")).to_have_count(3)


def test_pairs_appear_without_a_reload_when_linking_ends(store, page, monkeypatch):
    monkeypatch.setattr(linker, "SMALL_BACKLOG", 1)
    fill(store, [OLD, NEW])
    open_review(page)
    expect(page.get_by_text("More pairs may follow")).to_be_visible()
    expect(page.get_by_role("link", name="2 new")).to_be_visible()
    store.review()  # This links the two memories.
    expect(page.get_by_role("link", name="1 alike")).to_be_visible()
    expect(page.get_by_text("More pairs may follow")).to_have_count(0)


def test_a_skipped_new_memory_is_counted_among_those_marked_as_seen(store, tab):
    for text in ("Tea is at four.", "Builds run nightly.", "Logs go to syslog."):
        store.store(text)
    assert "marks this one too" in tab.open("review?kind=new").press("Skip").notice
    assert len(tab.find("article")) == 2
    assert tab.press("Mark 3 memories as seen").notice == "Mark 3 memories as seen: done."
    assert store.review() == []


def test_a_memory_whose_id_only_plain_sql_would_accept_is_reviewed(store, tab):
    insert = "INSERT INTO memories (id, content, category) VALUES (:id, 'Tea is at four.', 'fact')"
    list(store.sql(insert, {"id": "x" * 300}, write=True))
    assert "Tea is at four." in tab.open("review").text("article")
    assert "Nothing needs your eye" in tab.press("Seen up to here").text()

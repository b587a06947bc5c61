"""The list of memories and the view of one, in a real browser."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from memory_fts import InvalidInputError

MARKUP = "Run the migration <img src=x onerror=alert(1)> before <b>lunch</b>"
HEBREW = "הגיבוי רץ בכל לילה"


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def everything(store):
    return [replace(memory, updated_at="") for memory in store.newest(100, hidden=True)]


def test_the_list_is_searched_and_filtered_and_changes_several_memories(store, page):
    expect(page.get_by_text("No memories yet")).to_be_visible()
    for number in range(26):
        store.store(f"Shelf {number} holds boxes", project="depot")
    store.store(MARKUP, "lesson", project="shop", tags="db", author="Ann", source_id="wiki/db")
    store.store(HEBREW, pinned=True)
    store.store("数据库每晚备份")
    store.forget(store.store("The migration tool was Flyway").id)
    store.store("The migration freeze lasts a week", expires_at="2020-01-01")
    store.update(store.store("Port 80 serves the migration").id, content="Port 81 serves it")
    before = everything(store)
    rows = page.locator(".memories a")
    page.reload()
    expect(rows).to_have_count(25)
    press(page, "Next", "link")
    expect(rows).to_have_count(5)

    for typed, marked in [("migrati", "migration"), ("备份", "备份"), ("mi", "migration")]:
        page.get_by_label("Search").fill(typed)
        expect(page.locator("mark")).to_have_text([marked])
    expect(rows).to_have_text([MARKUP])
    for state, text in [("forgotten", "Flyway"), ("superseded", "80"), ("expired", "freeze")]:
        page.get_by_label("State").select_option(state)
        expect(rows).to_contain_text([text])
        expect(rows).to_have_count(1)
    home = page.url.partition("?")[0]
    for query in ("project=shop", "category=lesson", "tag=DB", "source=wiki", "author=ann"):
        page.goto(f"{home}?{query}&q=boxes+lunch")
        expect(rows).to_have_text([MARKUP])

    for query, button, message in [
        ("project=shop", "Forget", "Forgot 1 memory."),
        ("project=shop", "Pin", "Pinned 1 memory."),
        ("state=pinned", "Unpin", "Unpinned 1 memory."),
        ("state=expired", "Restore", "Restored 1 memory."),
        ("state=pinned", "Move", "Moved 1 memory to attic."),
    ]:
        page.goto(f"{home}?{query}")
        page.get_by_label("Select all").check()
        page.get_by_label("Move to").fill("attic")
        press(page, button)
        expect(page.locator(".notice")).to_contain_text(message)
        assert everything(store) != before
        press(page, "Undo")
        assert everything(store) == before


def test_a_memory_is_shown_edited_and_erased(store, page):
    basis = store.store(HEBREW, source_id="javascript:alert(1)")
    first = store.store("Backups of 数据库 run at noon", derived_from=[basis.id], tags=["a,b"])
    store.session_notes("one", "when do the backups of 数据库 run at noon?")
    home = page.url.partition("?")[0]
    page.goto(f"{home}memory?id={basis.id}")
    expect(page.get_by_text("javascript:alert(1)")).to_be_visible()
    expect(page.locator("a[href^=javascript]")).to_have_count(0)

    page.goto(f"{home}edit?id={first.id}")
    typed = "Backups of 数据表 run at <b>night</b>"
    page.get_by_label("Text").fill(typed)
    store.update(first.id, source_id="https://example.org/backups")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("changed while you were editing")
    second = store.update(first.id, content="Backups of 数据库 run at dawn")
    press(page, "Save")
    expect(page.get_by_role("definition").first).to_have_text(second.content)
    page.get_by_label("Confidence").fill("7")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("from 0 to 1")
    expect(page.get_by_label("Text")).to_have_value(typed)
    page.get_by_label("Confidence").fill("0.9")
    press(page, "Save")
    latest = store.newest(1)[0]
    assert (latest.content, latest.confidence, latest.tags) == (typed, 0.9, ["a,b"])

    store.feedback(latest.id, True, context=MARKUP)
    before = everything(store)
    page.reload()
    expect(page.locator("del")).to_have_text(["库", "dawn", "noon"])
    expect(page.get_by_role("link", name="https://example.org/backups")).to_be_visible()
    expect(page.get_by_role("region", name="What it rests on")).to_contain_text(HEBREW)
    expect(page.get_by_role("region", name="Votes")).to_contain_text(MARKUP)
    expect(page.get_by_role("region", name="When it was given")).to_contain_text("when do the")
    weight = store.get(latest.id)["weight"]
    assert float(page.locator(".dot").get_attribute("cy")) == pytest.approx(
        150 - 132 * weight, 0.01
    )

    press(page, "Erase…", "link")
    expect(page.get_by_text("An earlier version")).to_have_count(2)
    assert everything(store) == before
    press(page, "Erase for good")
    assert [memory.id for memory in everything(store)] == [basis.id]

    press(page, "Add a memory", "link")
    page.get_by_label("Text").fill(MARKUP)
    page.get_by_label("Tags").fill("x" * 300)
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    page.get_by_label("Tags").fill("db")
    press(page, "Save")
    expect(page.locator(".lead")).to_have_text(MARKUP)


def test_a_search_is_in_recalls_order_and_pages_reach_every_match(store):
    for number in range(60):
        store.store(f"Crate {number} holds apples{' and pears' * (number % 3)}")
    pages = [store.listing("apples pears", offset=first, limit=25) for first in (0, 25, 50)]
    ids = [memory.id for page in pages for memory in page]
    hits = store.recall("apples pears", limit=50, reinforce=False)
    assert ids[: len(hits)] == [hit.id for hit in hits]
    assert len(set(ids)) == len(ids) == 60


def test_an_undo_overwrites_no_later_change(store):
    ids = [store.store(text, project="shop").id for text in ("one", "two")]
    moved = store.change_all(ids, "move", project="depot")
    store.update(ids[1], project="attic")
    with pytest.raises(InvalidInputError, match="changed since"):
        store.undo_changes(moved)
    assert [memory.project for memory in store.newest()] == ["attic", "depot"]


def test_undo_outlasts_a_reload_and_back_works_after_the_skip_link(store, page):
    for text in ("The kraken is blue", "The zebra is striped"):
        store.store(text)
    page.reload()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.locator("[data-key='/']").fill("zebra")
    expect(page.get_by_text("kraken")).to_have_count(0)
    page.go_back()
    expect(page.get_by_text("kraken")).to_have_count(1)

    page.locator("[data-select-all]").check()
    page.get_by_role("button", name="Forget").click()
    page.get_by_role("link", name="Activity").click()
    page.get_by_role("button", name="Undo: Forgot 2").click()
    expect(page.get_by_role("status")).to_contain_text("Undone")
    assert len(store.newest()) == 2

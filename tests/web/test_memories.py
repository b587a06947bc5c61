"""The list of memories and the view of one."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from memory_fts import InvalidInputError
from memory_fts.web import memories

from ..helpers import fill

MARKUP = "Run the migration <img src=x onerror=alert(1)> before <b>lunch</b>"
ROWS = "ul[@class='list memories']//a"
TICKED = "input[@name='id'][@checked]"
HEBREW = "הגיבוי רץ בכל לילה"


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def everything(store):
    return [replace(memory, updated_at="") for memory in store.newest(100, hidden=True)]


def test_the_list_is_searched_and_filtered_and_changes_several_memories(store, tab):
    assert "No memories yet" in tab.text()
    fill(store, [{"content": f"Shelf {n} holds boxes", "project": "depot"} for n in range(26)])
    store.store(MARKUP, "lesson", project="shop", tags="db", author="Ann", source_id="wiki/db")
    store.store(HEBREW, pinned=True)
    store.store("数据库每晚备份")
    store.forget(store.store("The migration tool was Flyway").id)
    store.store("The migration freeze lasts a week", expires_at="2020-01-01")
    store.update(store.store("Port 80 serves the migration").id, content="Port 81 serves it")
    before = everything(store)
    assert len(tab.open("").texts(ROWS)) == 25
    assert len(tab.follow("Next").texts(ROWS)) == 5

    for typed, marked in [("migrati", "migration"), ("备份", "备份"), ("mi", "migration")]:
        assert tab.press("Apply", q=typed).texts("mark") == [marked]
    assert tab.texts(ROWS) == [MARKUP]
    for state, text in [("forgotten", "Flyway"), ("superseded", "80"), ("expired", "freeze")]:
        [row] = tab.press("Apply", state=state).texts(ROWS)
        assert text in row
    for query in ("project=shop", "category=lesson", "tag=DB", "source=wiki", "author=ann"):
        assert tab.open(f"?{query}&q=boxes+lunch").texts(ROWS) == [MARKUP]

    for query, button, message in [
        ("project=shop", "Forget", "Forgot 1 memory."),
        ("project=shop", "Pin", "Pinned 1 memory."),
        ("state=pinned", "Unpin", "Unpinned 1 memory."),
        ("state=expired", "Restore", "Restored 1 memory."),
        ("state=pinned", "Move", "Moved 1 memory to attic."),
    ]:
        ids = [box.get("value") for box in tab.open(f"?{query}").find("input[@name='id']")]
        assert tab.press(button, id=ids, to="attic").notice.startswith(message)
        assert tab.url.endswith(query) and everything(store) != before
        tab.press("Undo")
        assert everything(store) == before


def test_a_memory_is_shown_edited_and_erased(store, tab):
    basis = store.store(HEBREW, source_id="javascript:alert(1)")
    first = store.store("Backups of 数据库 run at noon", derived_from=[basis.id], tags=["a,b"])
    store.session_notes("one", "when do the backups of 数据库 run at noon?")
    assert "javascript:alert(1)" in tab.open(f"memory?id={basis.id}").text()
    assert not any(link.get("href").startswith("javascript") for link in tab.find("a"))

    tab.open(f"edit?id={first.id}")
    typed = "Backups of 数据表 run at <b>night</b>"
    store.update(first.id, source_id="https://example.org/backups")
    assert "changed while you were editing" in tab.press("Save", content=typed).notice
    second = store.update(first.id, content="Backups of 数据库 run at dawn")
    assert tab.press("Save").texts("dd")[0] == second.content
    assert "from 0 to 1" in tab.press("Save", confidence="7").notice
    assert tab.text("textarea[@name='content']") == typed
    tab.press("Save", confidence="0.9")
    latest = store.newest(1)[0]
    assert (latest.content, latest.confidence, latest.tags) == (typed, 0.9, ["a,b"])

    store.feedback(latest.id, True, context=MARKUP)
    before = everything(store)
    assert tab.open(tab.url).texts("del") == ["库", "dawn", "noon"]
    assert tab.find("a[@href='https://example.org/backups']")
    for section, text in {"rests": HEBREW, "votes": MARKUP, "given": "when do the"}.items():
        assert text in tab.text(f"section[@aria-labelledby='{section}']")
    [dot], weight = tab.find("circle"), store.get(latest.id)["weight"]
    assert float(dot.get("cy")) == pytest.approx(150 - 132 * weight, 0.01)

    assert tab.follow("Erase…").text().count("An earlier version") == 2
    assert everything(store) == before
    tab.press("Erase for good")
    assert [memory.id for memory in everything(store)] == [basis.id]

    tab.follow("Add a memory")
    assert "Not saved" in tab.press("Save", content=MARKUP, tags="x" * 300).notice
    assert tab.press("Save", tags="db").text("div[@class='card lead']") == MARKUP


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
    page.locator("[data-key='/']").fill("zebr")
    expect(page.locator("mark")).to_have_text(["zebra"])
    expect(page.get_by_text("kraken")).to_have_count(0)
    page.go_back()
    expect(page.get_by_text("kraken")).to_have_count(1)

    page.locator("[data-select-all]").check()
    page.get_by_role("button", name="Forget").click()
    page.get_by_role("link", name="Activity").click()
    page.get_by_role("button", name="Undo: Forgot 2").click()
    expect(page.get_by_role("status")).to_contain_text("Undone")
    assert len(store.newest()) == 2


def test_a_refused_bulk_change_returns_to_the_selection(store, tab):
    fill(store, [f"Shelf {number} holds boxes" for number in range(30)])
    tab.open("?q=shelf").follow("Select all 30")
    assert "Name the project" in tab.press("Move").notice
    assert len(tab.find(TICKED)) == 30
    assert "Forget these 30" in tab.press("Forget").text()
    assert tab.press("Forget the selected", id=[]).notice == "Select a memory first."
    assert tab.press("Move", to="depot").notice == "Moved 30 memories to depot."
    assert tab.url.endswith("?q=shelf") and not tab.find(TICKED)


def test_the_page_after_a_large_selection_has_nothing_ticked(store, tab, monkeypatch):
    monkeypatch.setattr(memories, "_MOST", 50)
    fill(store, [f"w{number}" for number in range(60)])
    assert len(tab.open("").follow("Select the first 50").find(TICKED)) == 50
    assert "51–60 of 60" in tab.follow("Next").text() and not tab.find(TICKED)

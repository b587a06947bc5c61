"""Each form acts once, and Undo takes back what its button names."""

from datetime import date, datetime

import pytest
from playwright.sync_api import expect

from memory_fts import InvalidInputError

from .test_memories import press


def edit(tab, memory_id, **typed):
    return tab.open(f"edit?id={memory_id}").press("Save", **typed).notice


def pin(tab, memory_id):
    tab.open(f"memory?id={memory_id}").press("Pin")


def undo(tab):
    return tab.open("activity").press("Undo").notice


def current(store):
    return {memory.content: memory.pinned for memory in store.newest()}


def double_click(page, name):
    """Click twice, with the second click after the server has handled the first."""

    def send_twice(route):
        route.fetch(max_redirects=0)
        route.continue_()

    page.route(lambda _: True, send_twice, times=1)
    press(page, name)


def test_double_clicks_act_once_and_each_change_is_undone_in_turn(store, page):
    a = store.store("The kraken is blue", project="sea")
    b = store.store("The zebra is striped", project="land", title="Stripes", cues=["zebra"])
    home, notice = page.url, page.locator(".notice").first
    page.goto(f"{home}memory?id={a.id}")
    double_click(page, "Forget")
    expect(notice).to_contain_text("Forgot")
    page.goto(f"{home}memory?id={b.id}")
    expect(page.get_by_text("has not fired")).to_be_visible()
    press(page, "Pin")
    press(page, "Edit", "link")
    page.get_by_label("Text").fill("The zebra is spotted")
    double_click(page, "Save")
    expect(notice).to_contain_text("Saved “The zebra is spotted”")
    assert store.newest(1)[0].title == "Stripes"

    page.goto(f"{home}?project=sea")
    page.get_by_label("Project").select_option("land")
    press(page, "Add a memory", "link")
    expect(page.get_by_label("Project")).to_have_value("land")
    page.get_by_label("Text").fill("The gate is open")
    page.get_by_text("More").click()
    page.get_by_label("Expires").fill("soon")
    press(page, "Save")
    expect(notice).to_contain_text("Not saved: Expires ")
    page.get_by_label("Expires").fill(str(date.today()))
    double_click(page, "Save")
    expect(notice).to_contain_text("Added")
    expiry = datetime.fromisoformat(store.newest(1)[0].expires_at).astimezone()
    assert f"{expiry:%H:%M:%S}" == "23:59:59"
    press(page, "Erase…", "link")
    double_click(page, "Erase for good")
    expect(notice).to_contain_text("Erased. 1 change that held its text can no longer be undone.")

    for named, left in [
        ("Saved “The zebra is spotted”", {b.content: True}),
        ("Pinned", {b.content: False}),
        ("Forgot", {b.content: False, a.content: False}),
    ]:
        button = page.get_by_role("button", name=f"Undo: {named}")
        double_click(page, button.inner_text().removesuffix("u").strip())
        expect(notice).to_contain_text(f"Undone: {named}")
        assert current(store) == left
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)

    store.session_notes("one", "is the zebra striped?")
    unvoted = store.get(b.id)
    page.goto(f"{home}activity")
    for button in ("Useful", "Not useful"):
        double_click(page, button)
    voted = store.get(b.id)
    assert (voted["useful_count"], voted["not_useful_count"]) == (0, 1)
    assert voted["refreshed_at"] == unvoted["refreshed_at"]
    press(page, "Undo")
    assert store.activity()[0]["outcome"] == "useful"
    page.get_by_role("button", name="Undo: Voted useful").click()
    expect(notice).to_contain_text("Undone: Voted useful")
    assert store.activity()[0]["outcome"] is None and not store.get(b.id)["feedback"]

    store.restricted(author="ci").forget(a.id, erase=True)
    page.goto(f"{home}memory?id={a.id}")
    for button, is_open in (("Restore", False), ("Undo", True)):
        press(page, button)
        assert any(finding["kind"] == "erasure" for finding in store.review()) == is_open


def test_a_resubmitted_form_does_nothing_but_a_reloaded_form_acts(store, tab):
    memory = store.store("The kraken is blue")
    view = f"memory?id={memory.id}"
    form = tab.open(view).form("Forget")
    first = tab.open(*form).notice
    store.restore(memory.id)
    assert tab.open(*form).notice == first and current(store)
    assert tab.open(view).press("Forget").notice == first
    assert not current(store)


def test_a_second_tab_is_told_what_the_first_has_done(store, tab):
    memory = store.store("The kraken is blue")
    pin(tab, memory.id)
    undos = [tab.open("activity").form("Undo") for _ in range(2)]
    assert tab.open(*undos[0]).notice.startswith("Undone")
    assert "undone already" in tab.open(*undos[1]).notice
    erasures = [tab.open(f"erase?id={memory.id}").form("Erase") for _ in range(2)]
    assert [tab.open(*form).notice for form in erasures] == [
        "Erased.",
        "That memory is already erased.",
    ]


def test_an_undo_follows_a_new_version_and_one_that_fails_blocks_no_other(store, tab):
    a, b = store.store("The kraken is blue"), store.store("The zebra is striped")
    pin(tab, a.id)
    edit(tab, b.id, content="The zebra is spotted")
    store.update(store.newest(1)[0].id, content="The zebra is plain")
    store.update(a.id, content="The kraken is red")
    assert "changed since" in undo(tab)
    assert undo(tab).startswith("Undone: Pinned")
    assert current(store) == {"The kraken is red": False, "The zebra is plain": False}


@pytest.mark.parametrize(
    "typed",
    [
        {"title": "Colour", "cues": "kraken\nsquid", "rule": "true", "tags": "sea"},
        {"category": "preference", "project": "sea", "confidence": "0.3", "files": "a.py"},
        {"content": "The zebra is striped", "tags": "twin", "pinned": "true"},
    ],
)
def test_an_edit_is_undone_whole(store, tab, typed):
    ids = [
        store.store(text).id for text in ("Always paint the kraken blue", "The zebra is striped")
    ]

    def state():
        return [vars(memory) | {"updated_at": None} for memory in store.newest(hidden=True)]

    before = state()
    assert edit(tab, ids[0], **typed).startswith("Saved") and state() != before
    undo(tab)
    assert state() == before


def test_undoing_an_addition_spares_the_memory_that_already_had_the_text(store, tab):
    store.store("The kraken is blue")
    edit(tab, "", content="The kraken is blue", pinned="true")
    edit(tab, "", content="The zebra is striped")
    assert undo(tab) == "Undone: Added “The zebra is striped”"
    undo(tab)
    assert current(store) == {"The kraken is blue": False}


def test_an_undone_edit_reaches_a_store_that_had_the_edit(store, tmp_path):
    memory = store.store("The kraken is blue")
    with store.recording() as steps:
        store.update(memory.id, content="The kraken is red")
    with type(store)(tmp_path / "other.db") as other:
        for change in (lambda: None, lambda: store.undo(steps)):
            change()
            for each in (store, other, store):
                each.sync(tmp_path / "folder")
        assert current(store) == current(other) == {"The kraken is blue": False}
    with pytest.raises(InvalidInputError, match="changed since"):
        store.undo(steps)

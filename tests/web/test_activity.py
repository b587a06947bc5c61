"""The view at /activity, on what real hooks gave."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from memory_fts import MemoryStore, StorageError
from memory_fts.clients.hooks import hook

from ..helpers import fill
from .tab import Tab, ask

DEPLOY = "Staging deploys need the <b>vault</b> sidecar <img src=x onerror=alert(1)> restarted"
LOCK = "The error lockfile checksum mismatch means that the registry mirror is stale"
NOTES = "li[@class='note']"
HEBREW = "תמיד לענות בעברית"


def send(store, session, name, **event):
    return hook(store, "claude-code", {"session_id": session, "hook_event_name": name, **event})


def test_sessions_show_their_notes_and_take_votes(store, page):
    rule = store.store(HEBREW, "preference", pinned=True)
    send(store, "work", "SessionStart")
    deploy, lock = store.store(DEPLOY), store.store(LOCK)
    prompt = "why do <i>staging</i> deploys need the vault sidecar restarted"
    assert "vault" in send(store, "work", "UserPromptSubmit", prompt=prompt)
    failure = {"tool_name": "Bash", "tool_input": {"command": "make"}}
    error = "error: lockfile checksum mismatch from the registry mirror"
    assert "lockfile" in send(store, "work", "PostToolUseFailure", error=error, **failure)
    store.get(lock.id, as_use=True)
    for number in range(10):
        send(store, f"later-{number}", "SessionStart")

    page.get_by_role("link", name="Activity").click()
    expect(page.locator(".session")).to_have_count(10)
    expect(page.locator(".session").first).to_contain_text("later-9")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".session")).to_contain_text("1 of 2 notes used")
    failed, asked = page.locator(".event").all()
    for text in ("Failed", error, LOCK, "Used"):
        expect(failed).to_contain_text(text)
    for text in ("Asked", prompt, DEPLOY, "No use seen", "% match"):
        expect(asked).to_contain_text(text)
    expect(page.locator("main b, main i, main img")).to_have_count(0)
    expect(page.get_by_text(HEBREW)).to_be_hidden()

    page.set_viewport_size({"width": 390, "height": 300})
    against = asked.get_by_role("button", name="Not useful")
    against.press("Enter")
    expect(against).to_have_attribute("aria-pressed", "true")
    expect(against).to_be_focused()
    expect(against).to_be_in_viewport()
    assert store.get(deploy.id)["not_useful_count"] == 1

    page.get_by_text("The brief: 1 line").click()
    page.locator("details").get_by_role("button", name="Useful", exact=True).click()
    expect(page.locator("details").get_by_text("Voted useful")).to_be_in_viewport()
    assert store.get(rule.id)["useful_count"] == 1
    page.get_by_role("link", name=HEBREW).click()
    assert page.url.endswith(f"/memory?id={rule.id}")


def test_a_long_session_is_paged_and_a_read_only_page_offers_no_votes(store, browse):
    fill(store, [f"Service unit{n} listens beside gateway{n}" for n in range(45)])
    for number in range(45):
        store.session_notes("long", f"unit{number} gateway{number}")
    assert len(store.activity()) == 45
    tab = Tab(browse(read_only=True)).follow("Activity")
    assert len(tab.follow("The whole session, with 37 more").find(NOTES)) == 40
    assert len(tab.follow("Next").find(NOTES)) == 5
    assert "unit0" in tab.texts("div[@class='event']")[-1]
    assert not tab.find("button")


def test_what_an_agent_opened_without_a_note_is_shown_by_day(store, tab):
    assert "memory-fts setup" in tab.follow("Activity").text()
    for text in (DEPLOY, LOCK):
        store.get(store.store(text).id, as_use=True)
    store.get(store.store(HEBREW).id)  # When the owner looks at a memory, that is not recorded.

    [day] = tab.follow("Activity").texts("main/form")
    assert "2 opened by an agent that day, without a note" in day
    assert tab.texts(f"{NOTES}//span[@class='badge good']") == ["Used", "Used"]
    assert all(text in day for text in ("Looked up", DEPLOY, LOCK))
    assert not any(text in day for text in (HEBREW, "session", "erased", "% match", "The brief"))
    assert not tab.find("main//b") + tab.find("main//img")

    tab.open(tab.find("h2/a")[0].get("href"))
    assert tab.text("h1") == "One session" and len(tab.find(NOTES)) == 2


def test_a_bad_number_or_an_unreadable_store_gets_an_error_view(store, tab, monkeypatch):
    def status(path):
        return ask(tab.home, urlsplit(tab.home).path + path).status

    def fail(_):
        raise StorageError("The store is locked.")

    store.store(HEBREW, pinned=True)
    send(store, "work", "SessionStart")
    assert status("activity?voted=x") == 400
    monkeypatch.setattr(MemoryStore, "projects", fail)
    assert status("") == status("sessions") == 503

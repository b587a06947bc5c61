"""The view at /overview."""

import json
import time

from playwright.sync_api import expect

from memory_fts import MemoryStore
from memory_fts.clients.hooks import hook
from memory_fts.core import times

DEPLOY = "Staging deploys need the <b>vault</b> sidecar restarted"
ARABIC = "اكتب رسائل الالتزام بالعربية"


def test_the_overview_shows_usage_figures_and_health(store, page):
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("main")).to_contain_text("Nothing is stored yet")
    expect(page.locator("#health")).to_contain_text("No faults")

    with MemoryStore(store.path, clock=lambda: time.time() - 14 * times.DAY) as earlier:
        earlier.store(ARABIC)
        assert earlier.session_notes("old", ARABIC)
    deploy = store.store(DEPLOY)
    store.forget(store.store("Forgotten, and so no growth").id)
    for session in "abc":
        assert store.session_notes(session, "staging deploys vault sidecar")
    store.get(deploy.id, as_use=True)
    with MemoryStore(store.path, allow_secrets=True) as careless:
        careless.store("The key is ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6")

    page.get_by_role("button", name="Check again").click()
    (fault,) = store.doctor()["faults"]
    expect(page.locator("#health .bad")).to_have_text(fault.replace("`", ""))
    expect(page.get_by_role("region", name="Notes used")).to_contain_text("25% 1 of 4 notes")
    weeks = {
        "share of notes": ["0 of 1 used", "0 of 0 used", "1 of 3 used"],
        "Memories added": ["0 added"] * 9 + ["1 added", "0 added", "2 added"],
    }
    for chart, bars in weeks.items():
        expect(page.get_by_role("img", name=chart).locator("title")).to_contain_text(bars)
    helpful = page.get_by_role("region", name="Most helpful").get_by_role("listitem")
    expect(helpful).to_have_text([f"{DEPLOY} Given 3 times, used 1"])
    ignored = page.get_by_role("region", name="Most ignored").get_by_role("listitem")
    expect(ignored).to_have_text([f"{ARABIC} Its last note went unused"])


def test_a_prompt_shows_what_the_hook_gives_and_why(small_start, store, page):
    def ask(prompt, project="shop"):
        page.get_by_label("Try a prompt").fill(prompt)
        page.get_by_label("Project").select_option(project)
        with page.expect_navigation():
            page.get_by_role("button", name="Show").click()
        return page.locator("#answer")

    def real(name, **event):
        event |= {"session_id": "real", "hook_event_name": name}
        answer = json.loads(hook(store, "claude-code", event, project="shop"))
        return answer["hookSpecificOutput"]["additionalContext"]

    deploy = store.store(DEPLOY, project="shop", confidence=0.6, tags=["vault"])
    store.store("Always sign release tarballs with minisign", project="shop", pinned=True)
    store.store(ARABIC, "preference", project="blog")
    for number in range(45):  # With this many memories, the start lists only their titles.
        store.store(f"Queue{number} of worker{number} drains into bucket{number}", project="shop")
    store.store("Quiet by choice", project="private")
    store.turn_project_off("private")
    page.get_by_role("link", name="Overview").click()

    ask("", "blog")
    expect(page.locator("#brief pre")).to_be_visible()
    expect(page.locator("#brief pre")).to_contain_text(ARABIC)
    expect(ask("yes, go ahead")).to_contain_text("names no topic")
    expect(ask("zebra <i>migration</i></textarea>")).to_contain_text("no memory comes near")
    expect(ask("how are release tarballs signed with minisign")).to_contain_text("is in the brief")
    expect(ask("paint the bicycle and its sidecar in a warm colour")).to_contain_text("Below its")
    expect(ask("quiet by choice", "private")).to_contain_text("turned off")
    expect(ask("what did we do today?")).to_contain_text("what was stored then")
    prompt = "staging deploys hang on the vault sidecar"
    answer = ask(prompt)
    for text in ("needs 40%", "Given", "“staging”, “deploys”", "one of its tags"):
        expect(answer.get_by_role("listitem")).to_contain_text(text)
    expect(page.locator("main b, main i")).to_have_count(0)

    assert store.activity() == []
    assert list(store.sql("SELECT * FROM memory_hook_sessions")) == []
    assert store.get(deploy.id)["access_count"] == 0
    assert page.locator("#brief pre").text_content() == real("SessionStart")
    assert answer.locator("pre").text_content() == real("UserPromptSubmit", prompt=prompt)

"""Health, the trial of a prompt, the start, sessions, and finding and choosing many memories."""

import json
import re

import pytest
from playwright.sync_api import expect
from starlette.datastructures import QueryParams

from memory_fts import catalog
from memory_fts.clients import events
from memory_fts.clients.hooks import hook
from memory_fts.core.records import handle
from memory_fts.replies.budget import estimate_tokens
from memory_fts.web import history, memories, overview
from memory_fts.web.site import Site, Visit

from ..helpers import fill, query, run
from ..learning.test_digest import KEY, line, write
from ..learning.test_learn import LESSON, RULE, SAID, session, teach
from .tab import Tab

OWN_FILE = "The ledger export job reads its columns from the quarterly schema"
NOTE = "The ledger export job stalls when the quarterly schema gains columns"
PROMPT = "why does the ledger export job stall on the quarterly schema columns"
CRATES = [f"Queue{n} of worker{n} drains into bucket{n}" for n in range(45)]


def shown(view, store, **asked):
    """Give a view's values, without a server."""
    return view(Visit(Site(store, "/key", False), QueryParams(asked))).values


def told(store, client, moment, folder, **more):
    name = next(name for name, its in events.EVENTS[client].items() if its is moment)
    event = {"hook_event_name": name, "session_id": client, "cwd": str(folder), **more}
    answer = json.loads(hook(store, client, event, project="auto") or "{}")
    inner = answer.get("hookSpecificOutput", {})
    return inner.get("additionalContext") or answer.get("additional_context", "")


@pytest.fixture
def shop(store, tmp_path):
    """A checkout whose CLAUDE.md bears on the prompt, in a project too large to give in full."""
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "shop/.git/HEAD").write_text("ref: refs/heads/main\n")
    (tmp_path / "shop/CLAUDE.md").write_text(f"- {OWN_FILE}\n- Never push to <main>\n")
    assert store.project_of(tmp_path / "shop") == "shop"
    fill(store, [{"content": text, "project": "shop"} for text in (*CRATES, NOTE)])
    return tmp_path / "shop"


def test_the_page_agrees_with_doctor_and_the_hook_after_setup(store, shop, home, page):
    small = {"MEMORY_BRIEF_TOKENS": "600"}
    setup = ("setup", "claude-code", "--write", "--import", "--no-embed", "--no-learn")
    run(*setup, "--db", store.path, cwd=shop, env=small)
    assert store.recall(OWN_FILE, project="shop", reinforce=False)[0].is_imported

    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#health")).to_contain_text("No faults")
    settings = home / ".claude/settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"disableAllHooks": True}))
    page.reload()
    report = json.loads(run("doctor", "--json", "--db", store.path, status=1).stdout)
    assert "disableAllHooks" in report["faults"][0]
    for kind, lines in [(".bad", report["faults"]), (".remark", report["notes"])]:
        expect(page.locator(f"#health {kind}")).to_have_text([x.replace("`", "") for x in lines])
    expect(page.locator("#health")).not_to_contain_text("No faults")
    expect(page.locator("#health time")).to_have_count(2)

    typed = f"{PROMPT} in /srv/shop/jobs/export.py, see https://wiki.example.org/a/ledger"
    page.get_by_label("Try a prompt").fill(typed)
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#try .notice")).to_contain_text("runs no hooks")
    notes = page.locator("#answer pre").text_content()
    assert NOTE in notes and OWN_FILE not in notes
    page.get_by_role("link", name="Start", exact=True).click()
    expect(page.get_by_role("region", name="Tokens").first).to_contain_text("of 600")
    expect(page.get_by_role("region", name="What did not fit")).to_contain_text(
        re.compile(r"\d+ memories")
    )
    start = page.locator("#brief pre").text_content()
    page.get_by_label("Client").select_option("codex")
    expect(page.get_by_role("region", name="Rules, in full")).to_contain_text("push to <main>")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(*small.popitem())
        assert start == told(store, "claude-code", catalog.Moment.START, shop)
    assert notes == told(store, "claude-code", catalog.Moment.PROMPT, shop, prompt=typed)
    page.get_by_role("link", name="Activity").click()
    expect(page.locator(".event > div .text")).to_have_text(typed)


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini", "cursor"])
def test_a_trial_gives_what_that_clients_hook_gives(small_start, store, shop, client):
    store.import_file(shop / "CLAUDE.md", project="shop")
    store.store("Ledger export stalls <often>", project="shop", files=["gone.py"], cues=["stall"])
    values = shown(overview.show, store, client=client, project="shop", prompt=PROMPT)
    start = shown(overview.show_start, store, client=client, project="shop")["start"]
    notes = values["trial"].as_delivered(values["preview"].notes)
    assert notes and ("Never push" in start.text) == (client != "claude-code")
    assert store.activity() == []
    real = [
        told(store, client, catalog.Moment.START, shop),
        told(store, client, catalog.Moment.PROMPT, shop, prompt=PROMPT),
    ]
    # Gemini CLI gets both in one answer, which explains its escaped brackets only once.
    explained = f"{events._BRACKETS_NOTE}\n"
    tried = f"{start.text.replace(explained, '')}\n{notes}"
    assert "\n".join(filter(None, real)) == tried


def test_the_start_accounts_for_every_memory_and_token(small_start, store):
    rules = [f"Never deploy service{n} before its owner{n} has signed form{n}" for n in range(60)]
    fill(store, [*({"content": text, "rule": True} for text in rules), *CRATES])
    start = shown(overview.show_start, store)["start"]
    lines = {part.name: part.lines for part in start.parts}
    assert len(lines["rules"]) + start.rules_left_out.total == 60
    assert len(lines.get("listed", [])) + start.unlisted.total == 45
    assert len(start.rules_left_out.first) == start.rules_left_out.total > 0
    assert not any(hit.content in start.text for hit in start.rules_left_out.first)
    assert sum(part.tokens for part in start.parts) < start.tokens == estimate_tokens(start.text)


def test_the_log_keeps_a_prompt_without_credentials_or_the_clients_additions(store, tmp_path):
    store.store(NOTE)
    prompt = f"<ide_opened_file>a/b.py</ide_opened_file>{PROMPT} in ~/shop/jobs/x.py with {KEY}"
    assert told(store, "claude-code", catalog.Moment.PROMPT, tmp_path, prompt=prompt)
    [note] = store.activity()
    assert note["trigger"] == f"{PROMPT} in ~/shop/jobs/x.py with [credential removed]"


def test_memories_are_found_as_typed_and_all_matches_are_forgotten(store, page):
    fill(store, [{"content": f"{text} crate", "project": "depot"} for text in CRATES])
    wanted = store.store("The <b>worker</b> keeps running", tags=["on-call"])
    rows = page.locator(".memories a")
    for label, text in [
        ("Search", "runn"),
        ("Search", f"[mem:{handle(wanted.id)}]"),
        ("Search", "#on-call"),
        ("Tag", "#on-call"),
    ]:
        page.goto(page.url.partition("?")[0])
        page.get_by_label(label, exact=True).fill(text)
        expect(rows).to_have_text([wanted.content])

    page.goto(page.url.partition("?")[0])
    page.get_by_label("Project").select_option("depot")
    expect(page.get_by_role("status")).to_contain_text("1–25 of 45")
    assert "project=depot" in page.get_by_role("link", name="Add a memory").get_attribute("href")
    page.get_by_role("link", name="Select all 45").click()
    page.get_by_role("button", name="Forget").click()
    expect(page.get_by_role("heading")).to_have_text("Forget these 45 memories?")
    expect(rows).to_have_count(45)
    assert len(store.newest(100)) == 46
    page.get_by_label(f"Select: {CRATES[7]}").uncheck()
    page.get_by_role("button", name="Forget the selected").click()
    expect(page.locator(".notice")).to_contain_text("Forgot 44 memories")
    expect(page.locator(".memories .badge")).to_have_text(["forgotten"] * 44)
    assert len(store.newest(100)) == 2
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".memories .badge")).to_have_text(["current"] * 44)


def test_a_session_is_opened_at_the_turn_that_a_memory_quotes(store, page, tmp_path):
    (folder := tmp_path / "sessions").mkdir()
    file = session(folder)
    teach(store, folder, RULE, LESSON)
    rule, lesson = (store.listing(one["content"])[0] for one in (RULE, LESSON))
    tab, address = Tab(page.url), f"session?id={rule.source_id}&memory="
    assert "was not imported" in tab.open(address + rule.id).text()
    earlier = [
        line("user", f"Look at <i>crate</i> number {n} and report its weight")
        | {"sessionId": "s1", "timestamp": "2026-11-30T10:00:00Z", "uuid": f"earlier-{n}"}
        for n in range(150)
    ]
    store.import_file(write(file, *earlier, *map(json.loads, file.read_text().splitlines())))
    assert "a command's output" in tab.open(address + lesson.id).text()
    page.goto(tab.home + address + rule.id)
    expect(page.locator("#quoted mark")).to_have_text(SAID)
    expect(page.locator("#quoted")).to_be_in_viewport()
    tab.follow("Sessions").follow("Look at <i>crate</i> number")
    assert len(tab.find("main/ol/li")) == 100 and not tab.find("main//i")


@pytest.mark.parametrize("word", ["running", "stopped", "going", "hoping", "generalization"])
def test_every_beginning_of_a_word_finds_it(store, word):
    wanted = store.store(f"It is {word}")
    store.store("The runner is a stopper")
    for length in range(3, len(word) + 1):
        assert wanted.id in [memory.id for memory in store.listing(word[:length])], word[:length]


def test_a_handle_finds_a_memory_that_was_forgotten_and_says_so(store):
    store.forget(name := store.store("Gone").id)
    for typed in (name, handle(name)):
        [(memory, _, status)] = shown(memories.show_list, store, q=typed)["rows"]
        assert (memory.id, status) == (name, "forgotten")


def test_the_list_says_more_than_when_matches_exceed_the_count_limit(store, monkeypatch):
    monkeypatch.setattr(memories, "_MOST", 30)
    fill(store, CRATES)
    first, selected = (shown(memories.show_list, store, **asked) for asked in ({}, {"all": 1}))
    assert (first["total"], first["is_counted"], len(selected["rows"])) == (30, False, 30)
    assert shown(memories.show_list, store, page=2)["total"] == 45


def test_a_quote_that_the_digest_cut_or_respaced_still_finds_its_turn(store, tmp_path):
    store.import_file(session(tmp_path, said="First this.\nDo  meaningful\ncommits, it’s best"))
    for quote, place in {"…do meaningful commits, it's…": 0, "…": None}.items():
        memory = store.store(f"It quotes {quote}")
        query(store.path, "UPDATE memories SET quote = ? WHERE id = ?", quote, memory.id)
        values = shown(history.show_session, store, id="claude-code:s1", memory=memory.id)
        assert values["quoted_place"] == place

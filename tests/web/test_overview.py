"""The view at /overview."""

import json
import time

from memory_fts import MemoryStore
from memory_fts.clients.hooks import hook
from memory_fts.core import times

from ..helpers import fill
from .test_views import CRATES

DEPLOY = "Staging deploys need the <b>vault</b> sidecar restarted"
ARABIC = "اكتب رسائل الالتزام بالعربية"


def section(name):
    return f"section[@aria-labelledby='{name}']"


def test_the_overview_shows_usage_figures_and_health(store, tab):
    assert "Nothing is stored yet" in tab.follow("Overview").wait().text()
    assert "No faults" in tab.text("*[@id='health']")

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

    tab.press("Check again").wait()
    (fault,) = store.doctor()["faults"]
    assert tab.texts("*[@id='health']/p[@class='notice bad']") == [fault.replace("`", "")]
    assert "25% 1 of 4 notes" in tab.text(section("used"))
    weeks = {
        "used": ["0 of 1 used", "0 of 0 used", "1 of 3 used"],
        "growth": ["0 added"] * 9 + ["1 added", "0 added", "2 added"],
    }
    for chart, bars in weeks.items():
        assert [bar.partition(": ")[2] for bar in tab.texts(f"{section(chart)}//title")] == bars
    assert tab.texts(f"{section('helpful')}//li") == [f"{DEPLOY} Given 3 times, used 1"]
    assert tab.texts(f"{section('ignored')}//li") == [f"{ARABIC} Its last note went unused"]


def test_a_prompt_shows_what_the_hook_gives_and_why(small_start, store, tab):
    def ask(prompt, project="shop"):
        return tab.press("Show", prompt=prompt, project=project).text("*[@id='answer']")

    def real(name, **event):
        event |= {"session_id": "real", "hook_event_name": name}
        answer = json.loads(hook(store, "claude-code", event, project="shop"))
        return answer["hookSpecificOutput"]["additionalContext"]

    deploy = store.store(DEPLOY, project="shop", confidence=0.6, tags=["vault"])
    store.store("Always sign release tarballs with minisign", project="shop", pinned=True)
    store.store(ARABIC, "preference", project="blog")
    # With this many memories, the start lists only their titles.
    fill(store, [{"content": text, "project": "shop"} for text in CRATES])
    store.store("Quiet by choice", project="private")
    store.turn_project_off("private")
    tab.follow("Overview")

    ask("", "blog")
    assert ARABIC in tab.text("details[@id='brief'][@open]/pre")
    assert "names no topic" in ask("yes, go ahead")
    assert "no memory comes near" in ask("zebra <i>migration</i></textarea>")
    assert not tab.find("main//i")
    assert "is in the brief" in ask("how are release tarballs signed with minisign")
    assert "Below its" in ask("paint the bicycle and its sidecar in a warm colour")
    assert "turned off" in ask("quiet by choice", "private")
    assert "what was stored then" in ask("what did we do today?")
    prompt = "staging deploys hang on the vault sidecar"
    ask(prompt)
    [candidate] = tab.texts("*[@id='answer']//li")
    for text in ("needs 40%", "Given", "“staging”, “deploys”", "one of its tags"):
        assert text in candidate
    assert not tab.find("main//b")

    assert store.activity() == []
    assert list(store.sql("SELECT * FROM memory_hook_sessions")) == []
    assert store.get(deploy.id)["access_count"] == 0
    assert tab.find("*[@id='brief']/pre")[0].text == real("SessionStart")
    assert tab.find("*[@id='answer']/pre")[0].text == real("UserPromptSubmit", prompt=prompt)

"""For a large store, each check runs in its own process."""

import time
from urllib.parse import urlsplit

import psutil
import pytest

from memory_fts import MemoryFtsError
from memory_fts.links import linker
from memory_fts.web import jobs, review

from ..helpers import eventually, fill
from ..review.test_review import NEW, OLD
from .conftest import browsing
from .tab import Tab, ask


@pytest.fixture(autouse=True)
def every_store_is_large(monkeypatch):
    monkeypatch.setattr(jobs, "LARGE_BYTES", 0)


def test_the_process_gives_the_same_result_and_its_progress(store, tmp_path, monkeypatch):
    expired = store.store("修改配置文件", expires_at="2020-01-01")
    (tmp_path / "pickle.py").write_text("raise SystemExit('imported from the current folder')")
    monkeypatch.chdir(tmp_path)
    assert jobs.check("review", store, lambda *_: None) == {"stale": [], "prunable": [expired.id]}
    here, there = [], []
    report = store.doctor(progress=lambda *stage: here.append(stage))
    assert jobs.check("doctor", store, lambda *stage: there.append(stage)) == report
    assert there == here != []


def test_faded_memories_do_not_wait_for_the_links_of_a_large_import(store, tab, monkeypatch):
    monkeypatch.setattr(linker, "SMALL_BACKLOG", 2)
    fill(store, [OLD, NEW, {"content": "Long ago", "created_at": "2020-01-01"}])
    eventually(lambda: "1 to prune" in tab.open("review").text())
    assert "Memories left to compare: 3" in tab.text() and "alike" not in tab.text()


def test_the_page_links_what_a_large_import_left_unlinked(store):
    fill(store, [OLD, *(f"w{n}" for n in range(linker.SMALL_BACKLOG)), NEW])
    with browsing(store.path) as address:
        tab = Tab(address)
        eventually(lambda: "1 alike" in tab.open("review").text())
        assert all(text in tab.follow("1 alike").text("article") for text in (OLD, NEW))


def test_an_error_or_a_kill_of_the_check_process_is_reported(store):
    def kill(*_):
        for child in psutil.Process().children():
            if jobs.__name__ in child.cmdline():
                child.kill()

    # These ids are more than a pipe holds, so the process cannot finish first.
    expired = ({"id": f"{n:0100}", "content": f"w{n}"} for n in range(1_000))
    fill(store, [record | {"expires_at": "2020-01-01"} for record in expired])
    with pytest.raises(MemoryFtsError, match="review stopped"):
        jobs.check("review", store, kill)
    store.close()
    store.path.unlink()
    with pytest.raises(MemoryFtsError, match="no store"):
        jobs.check("doctor", store, kill)


def test_a_visit_repeats_an_old_search_but_a_refresh_does_not(tab, monkeypatch):
    searches = []
    monkeypatch.setattr(jobs.Job, "start", lambda job, _: searches.append(job))
    tab.open("review")
    searches[0].ended = time.time() - review._SEARCH_SECONDS - 1
    assert ask(tab.url, urlsplit(tab.url).path, **{"X-Refresh": "1"}).status == 200
    assert len(searches) == 1
    tab.open("review")
    assert len(searches) == 2

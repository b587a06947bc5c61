"""For a large store, each check runs in its own process."""

import psutil
import pytest

from memory_fts import MemoryFtsError
from memory_fts.links.linker import SMALL_BACKLOG
from memory_fts.review.findings import SLOW_KINDS
from memory_fts.web import checks

from ..helpers import fill
from ..review.test_review import NEW, OLD, crowd


@pytest.fixture(autouse=True)
def every_store_is_large(monkeypatch):
    monkeypatch.setattr(checks, "LARGE_BYTES", 0)


def test_the_process_gives_the_same_result_and_its_progress(store, tmp_path, monkeypatch):
    store.store("修改配置文件", expires_at="2020-01-01")
    (tmp_path / "pickle.py").write_text("raise SystemExit('imported from the current folder')")
    monkeypatch.chdir(tmp_path)
    here, there = [], []
    findings = store.review(
        project="*", kinds=SLOW_KINDS, progress=lambda *stage: here.append(stage)
    )
    assert checks.run("review", store, lambda *stage: there.append(stage)) == findings
    assert findings[0]["kind"] == "prunable" and there == here != []
    assert checks.run("doctor", store, lambda *_: None) == store.doctor()


def test_a_review_finds_the_pairs_that_a_large_import_left_unlinked(store):
    fill(store, [OLD, *(f"w{n}" for n in range(SMALL_BACKLOG)), NEW])
    checks.run("review", store, lambda *_: None, read_only=False)
    [first] = store.findings_of(store.concerns(["similar"]).by_kind["similar"])
    assert [memory["content"] for memory in first["memories"]] == [OLD, NEW]


def test_an_error_or_a_kill_of_the_check_process_is_reported(store):
    def kill(*_):
        for child in psutil.Process().children():
            if checks.__name__ in child.cmdline():
                child.kill()

    # These are more findings than a pipe holds, so the process cannot finish first.
    fill(store, [{"content": text, "expires_at": "2020-01-01"} for text in crowd(1_500)])
    with pytest.raises(MemoryFtsError, match="review stopped"):
        checks.run("review", store, kill)
    store.close()
    store.path.unlink()
    with pytest.raises(MemoryFtsError, match="no store"):
        checks.run("doctor", store, kill)

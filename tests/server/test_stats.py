"""`stats` and `memory_stats`."""

import json

import pytest

from memory_fts import MemoryStore

from ..helpers import Server, call, eventually, query
from .local import client_of, reply


def test_active_memories_are_counted_by_project(store):
    for number, project in enumerate(["shop", "Łódź", "Łódź", "Łódź", "*", "*"]):
        store.store(f"note {number}", project=project, tags=["t"])
    store.forget(store.store("gone", project="old").id)
    figures = store.stats()
    assert list(figures["by_project"].items()) == [("Łódź", 3), ("*", 2), ("shop", 1)]
    assert figures["by_category"] == {"fact": 6} and "warnings" not in figures
    assert figures["embedded"] == 0 and "memory-fts embed" in figures["meaning"]
    assert "Łódź" in call("stats", "--db", store.path).stdout


def test_a_projects_view_counts_its_own(store):
    store.store("outside", "lesson", source_type="document", project="other")
    store.feedback(store.store("inside", project="shop").id, True)
    figures = store.restricted(project="shop").stats(detailed=True)
    assert (figures["total"], figures["feedback_count"]) == (1, 1) and "file_bytes" not in figures
    assert figures["by_source_type"] == {"agent_inference": 1}
    assert sum(figures["by_weight"].values()) == 1
    assert store.restricted(project="empty").stats()["feedback_count"] == 0


def test_a_server_embeds_what_others_wrote_and_counts_it(store, model_folder):
    store.store("one", project="shop")
    store.embed(model_folder)
    query(store.path, "INSERT INTO memories (content, category) VALUES ('two', 'fact')")
    with Server(store.path) as server:
        eventually(lambda: json.loads(server.call("memory_stats"))["embedded"] == 2)
    assert "is on" in store.stats()["meaning"]
    assert store.restricted(project="shop").stats()["embedded"] == 1


@pytest.mark.anyio
async def test_auto_outside_a_repository_is_a_warning_in_stats_and_the_log(
    path, tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMORY_PROJECT", "auto")
    with MemoryStore(path) as store:
        async with client_of(store) as client:
            [warning] = json.loads(await reply(client, "memory_stats"))["warnings"]
    assert "no git repository" in warning and warning in caplog.text
    assert warning in call("stats", "--db", path).stdout

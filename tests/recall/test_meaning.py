"""Ranking with the real default model, and `match`."""

import re

import pytest

from memory_fts import MemoryStore
from memory_fts.core.tuning import Tuning, using

from ..helpers import fill, found, run

NOTES = [
    "This repo uses uv only",
    "The automobile is parked behind the office",
    "Error E4012 means that the licence server is down",
    "Error E4021 means that the licence has expired",
    "Connections are pooled by PgBouncer",
    "Lunch is at noon on Fridays",
    "修改配置文件之后要重启服务",
    "今天天气很好",
]


@pytest.fixture
def embedded(store, model_folder, monkeypatch):
    monkeypatch.setattr("memory_fts.links.linker.SMALL_BACKLOG", 40)  # Linking hundreds is slow.
    fill(store, NOTES)
    store.embed(model_folder)
    return store


def test_meaning_adds_to_the_words_and_exact_ones_still_win(embedded):
    for asked, wanted in {
        "Which package manager do we use?": 0,
        "where is the car?": 1,
        "E4012": 2,
        "licence error E4021": 3,
        '"licence server" expired': 2,
        "怎么修改配置？": 6,
    }.items():
        assert found(embedded, asked)[0] == NOTES[wanted], asked
    assert found(embedded, '"licence server" expired') == [NOTES[2]]
    assert found(embedded, "quantum chromodynamics") == found(embedded, "数据库是什么") == []
    explained = run("recall", "where is the car?", "--explain", "--db", embedded.path).stdout
    assert re.search(r"text 0, similarity 0\.\d+, match 0\.\d+\tweight", explained)


def test_chance_resemblance_to_an_unknown_topic_is_no_hit_in_a_larger_store(embedded):
    fill(embedded, [f"Build {n} is green" for n in range(250)])
    embedded.embed()
    with using(Tuning(unknown_topic=0)):
        assert found(embedded, "tulip bulbs")
    assert found(embedded, "tulip bulbs") == []
    assert found(embedded, "where is the car?")[0] == NOTES[1]


@pytest.mark.parametrize("in_other_projects", [0, 500])
def test_the_newest_memories_topic_is_not_taken_for_what_all_memories_share(
    embedded, monkeypatch, in_other_projects
):
    monkeypatch.setattr("memory_fts.recall.ranking._SAMPLE", 16)

    def meaning_after(*texts):
        fill(embedded, [{"content": text, "project": "ours"} for text in texts])
        embedded.embed()
        [hit] = embedded.recall("sailing boat on lake 3", project="ours", limit=1, reinforce=False)
        return hit.evidence["meaning"]

    fill(embedded, [{"content": f"x{n}", "project": "other"} for n in range(in_other_projects)])
    meaning_after(*(f"Build {n} is green" for n in range(60)))
    while_newest = meaning_after(*(f"A sailing boat crosses lake {n}" for n in range(16)))
    afterwards = meaning_after(*(f"Build {n} is red" for n in range(16)))
    assert while_newest == pytest.approx(afterwards, abs=0.05)


def test_filters_apply_before_the_nearest_memories_are_chosen(embedded):
    fill(embedded, [{"content": f"The car is in lot {n}", "project": "other"} for n in range(80)])
    embedded.embed()
    assert found(embedded, "where is the car?", project="mine") == [NOTES[1]]


@pytest.mark.parametrize("with_model", [False, True])
def test_match_tells_an_answer_from_a_shared_word_in_any_store(store, model_folder, with_model):
    fill(store, NOTES)
    if with_model:
        store.embed(model_folder)

    def matches():
        asked = ("licence server down", "Do anglers in Norway need a licence for salmon rivers?")
        return [store.recall(text, reinforce=False)[0].match for text in asked]

    small = matches()
    assert 1 >= small[0] > 0.8 and 0.5 > small[1] > 0
    assert (
        found(store, "Do anglers in Norway need a licence for salmon rivers?", min_match=0.5) == []
    )
    fill(store, [f"filler w{n} x{n} y{n} z{n} of no meaning" for n in range(2_100)])
    assert matches() == pytest.approx(small, abs=0.2)
    assert store.recall()[0].match is None


def test_a_new_server_finds_by_meaning_from_its_first_recall(embedded, monkeypatch):
    monkeypatch.setattr("memory_fts.vectors.semantic_search._LOAD_WAIT_SECONDS", 60)
    with MemoryStore(embedded.path) as server:
        server.work_in_background()
        assert found(server, "where is the car?")[0] == NOTES[1]


def test_a_memory_without_a_usable_vector_is_not_outranked_by_noise(embedded):
    german = embedded.store("Die Datenbankmigration läuft nachts und ist danach fertig").content
    waiting = "Ask Dana about the printer, the certificate and the parking permit"
    fill(embedded, [waiting])
    assert found(embedded, "Datenbank")[0] == german
    assert found(embedded, "parking permit")[0] == waiting


def test_a_query_of_only_a_date_finds_only_memories_of_that_time(embedded, clock):
    embedded.store("The release was last night")
    clock.pass_days(5)
    embedded.store("Bought milk")
    clock.pass_days(1)
    assert found(embedded, "yesterday") == ["Bought milk"]


def test_a_store_of_a_few_memories_finds_by_meaning(store, model_folder):
    store.store(NOTES[1])
    store.embed(model_folder)
    for note in (NOTES[0], *NOTES[2:6], "Tests run in Docker", "The cat is called Mia", None):
        first = store.recall("where is the car?", reinforce=False)[0]
        assert first.content == NOTES[1] and first.relevance_score > first.text_score == 0
        if note:
            store.store(note)

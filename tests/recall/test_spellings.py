"""Words as people type them."""

import json

import pytest

from memory_fts.core.tuning import Tuning, using
from memory_fts.text import comparison, spelling

from ..helpers import fill, found

OTHERS = ["Lunch is at noon on Fridays", "The office cat sleeps all day"]
HASH = "9c41e7ab03d5f6e8a1b2c3d4e5f60718293a4b5e"


@pytest.mark.parametrize(
    ("asked", "content"),
    [
        ("auth", "Authentication goes through the gateway"),
        ("auth*", "Authentication goes through the gateway"),
        ("db*", "Use dbmate"),
        ("Datenbank", "Die Datenbankmigration läuft nachts"),
        (HASH[:7], f"Fixed in {HASH}"),
        (HASH, f"Fixed in {HASH[:7]}"),
        (HASH.upper(), f"Fixed in {HASH[:10]}"),
        (HASH, f"Fixed in {HASH[:16]}"),
        ("1234567", "Fixed in 1234567" + HASH[7:]),
        ("فاتورة", "الفاتورة تصل أول الشهر"),
        ("الفاتورة", "وصلت فاتورة جديدة"),
        ("فاتوره", "بالفاتورة خطأ"),
        ("المدرس", "المُدَرِّس"),
        ("المُدَرِّس", "المدرس"),
        ("احمد", "أحمد"),
        ("أحمد", "احمد"),
        ("ירושלים", "הפגישה נקבעה בירושלים"),
        ("בירושלים", "ירושלים יפה"),
        ("שוקולד", "שׁוֹקוֹלָד"),
        ("Koeln", "Büro in Köln"),
        ("Köln", "Buero in Koeln"),
        ("groesse", "Die Größe stimmt"),
    ],
)
def test_another_spelling_finds_the_memory(emptied_store, asked, content):
    fill(emptied_store, [content, *OTHERS])
    with using(Tuning(accelerated_from=None)):
        assert found(emptied_store, asked) == [content]


@pytest.mark.parametrize(
    ("asked", "content"),
    [
        ("aws lambda timeout", "Roast lamb for dinner"),
        ("recipe", "A recap of the week"),
        ("poet", "The pot is hot"),
        ("cat", "A category of its own"),
    ],
)
def test_a_different_word_is_not_taken_for_a_typo(store, asked, content):
    store.store(content)
    assert found(store, asked) == []


@pytest.mark.parametrize("asked", ["auth", "auth*"])
def test_the_whole_word_comes_before_its_continuations(store, asked):
    whole = "The old service keeps its own auth tables in a separate schema"
    fill(store, [whole, "Authentication fails", *OTHERS])
    assert found(store, asked) == [whole, "Authentication fails"]


def test_the_word_as_typed_comes_first(store):
    table = "Khách muốn mua bàn gỗ cho phòng họp"
    fill(store, [table, "Bạn của Lan", "Bán xe cũ", *(f"Bạn số {n}" for n in range(100))])
    assert found(store, "bàn")[0] == table


def test_a_star_is_an_empty_query(store):
    fill(store, OTHERS)
    assert store.recall("*") == store.recall("") != []


@pytest.mark.parametrize(
    "unseen", [{"active": False}, {"project": "other"}, {"expires_at": "2020-01-01"}]
)
@pytest.mark.parametrize(
    ("asked", "theirs", "ours"),
    [
        ('"connection pool" database', "the connection pool", "the database is slow"),
        ("kubernetis", "kubernetis was typed", "We run Kubernetes"),
    ],
)
def test_hidden_memories_do_not_change_which_spellings_are_found(
    store, unseen, asked, theirs, ours
):
    fill(store, [ours, *OTHERS])
    [before] = store.recall(asked, project="mine", reinforce=False)
    fill(store, [{"content": theirs} | unseen])
    [after] = store.recall(asked, project="mine", reinforce=False)
    assert after.id == before.id
    assert after.relevance_score == pytest.approx(before.relevance_score, rel=0.05)


@pytest.mark.parametrize("asked", ["getTodayDate", "retry in 2000 ms", "a page of 2024 rows"])
def test_no_date_is_read_into_code_or_amounts(store, asked):
    old = {"content": asked, "confidence": 0.5}
    dated = [old | {"created_at": f"{year}-06-01"} for year in (2000, 2024)]
    fill(store, [{"content": asked, "created_at": "2025-06-01"}, *dated, old | {"tags": []}])
    assert len({round(hit.text_score, 6) for hit in store.recall(asked)}) == 1


def test_a_query_may_quote_a_long_run_of_one_letter(store):
    run = "哈" * 30_000
    store.store(run)
    assert found(store, f'"{run}"') == [run]


def test_a_word_that_is_common_in_another_project_is_still_respelled(store):
    fill(store, [{"content": f"auth failure {n}", "project": "other"} for n in range(400)])
    store.store("Authentication goes through the gateway", project="mine")
    assert found(store, "auth", project="mine") == ["Authentication goes through the gateway"]


def test_a_pasted_text_is_not_cut_to_words_that_only_another_project_holds(store):
    trace = " ".join(f"frame{n}" for n in range(60)) + " deadlock"
    store.store(trace, project="other")
    store.store("A deadlock means that two workers ran", project="mine")
    assert found(store, trace, project="mine") == ["A deadlock means that two workers ran"]


@pytest.mark.parametrize(("word", "count"), [("deploy", 1), ("user", 2), ("getUserName", 1)])
def test_a_term_is_counted_once_for_each_word_or_part_of_a_name(word, count):
    text = b"Deploy getUserName for each user"
    assert comparison.term_count(json.dumps([spelling.quote(word)]), text) == count

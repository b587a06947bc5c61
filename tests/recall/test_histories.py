"""Recall across many imported conversations."""

from datetime import date, timedelta

import pytest

from memory_fts.core import times
from memory_fts.core.tuning import Tuning, using
from memory_fts.replies import budget

from ..helpers import fill, found

SAVED = "Review the kraken diff for races, leaks and missing tests, then list what you found"


@pytest.fixture(autouse=True, params=[None, 0], ids=["query alone", "with the index"])
def _engine(request):
    with using(Tuning(accelerated_from=request.param)):
        yield


def talk(name, *texts, author="user"):
    turn = {"source_type": "conversation", "source_id": name, "author": author}
    return [turn | {"content": text} for text in texts]


def test_near_identical_turns_take_one_place_however_many(store):
    copies = [talk(f"c{n}", f"{SAVED.upper() if n % 2 else SAVED} ({n})")[0] for n in range(300)]
    other = "The kraken " + "swims along, and then ".join(map(str, range(20)))
    fill(store, copies + talk("other", other))
    assert found(store, "review the kraken diff") == [copies[-1]["content"], other]


def test_short_turns_that_differ_in_a_fact_and_stored_memories_are_no_copies(store):
    fill(store, talk("a", "The kraken port is 80") + talk("b", "The kraken port is 81"))
    fill(store, [{"content": f"{SAVED} ({n})"} for n in range(2)])
    assert len(found(store, "kraken")) == 4


def test_long_turns_that_differ_in_what_is_asked_for_are_no_copies(store):
    for name in ("staging", "production", "laptop"):
        fill(store, talk(name, f"{SAVED}, and do it on {name}"))
    hits = store.recall("kraken on staging and production")
    assert {hit.source_id for hit in hits} == {"staging", "production"}


def test_one_long_conversation_leaves_room_for_another(store):
    def long(n, topic):
        return f"{topic} " + " ".join(f"w{n}x{word}" for word in range(200))

    fill(store, talk("loud", *(long(n, "kraken kraken") for n in range(15))))
    fill(store, talk("quiet", long(99, "kraken")))
    assert {hit.source_id for hit in store.recall("kraken")} == {"loud", "quiet"}


def test_the_users_turns_come_first_unless_the_query_says_you(store):
    fill(store, talk("a", "A kraken recipe for a party"))
    fill(store, talk("b", "Kraken recipe", author="assistant"))
    assert store.recall("my kraken recipe")[0].author == "user"
    assert store.recall("the kraken recipe that you gave")[0].author == "assistant"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("we will deploy", "we will not deploy"),
        ("use Postgres instead of MySQL", "use MySQL instead of Postgres"),
        ("我们决定周五部署", "我们决定周五不部署"),
    ],
)
def test_turns_that_say_the_opposite_are_not_duplicates(store, first, second):
    fill(store, talk("a", f"{SAVED}: {first}") + talk("b", f"{SAVED}: {second}"))
    assert len(found(store, "kraken")) == 2


def exchange(name, request, *replies):
    return talk(name, request) + talk(name, *replies, author="assistant")


@pytest.mark.parametrize(
    "question", ["what did I tell you about commits", "have I ever warned you off big commits?"]
)
def test_asking_what_i_told_you_favours_the_users_turns(store, question):
    fill(store, talk("a", "Keep commits small, one for each step"))
    fill(store, talk("b", "Commits are done", author="assistant"))
    fill(store, talk("c", "Tell a joke", author="assistant"))
    assert store.recall(question)[0].source_id == "a"


def test_a_conclusion_ranks_above_commentary_that_matches_better(store):
    conclusion = "The kraken hung because its lock file was never removed"
    fill(store, exchange("a", "Look into it", "Checking the kraken", conclusion))
    fill(store, talk("a", "Thanks"))
    assert found(store, "kraken")[0] == conclusion


def test_a_question_finds_its_conclusion_past_any_commentary(store):
    steps = [f"Now step {n}" for n in range(12)]
    fill(store, exchange("a", "Why is the push failing?", *steps, "The token had expired"))
    assert found(store, "push failing") == ["Why is the push failing?", "The token had expired"]


def test_a_compact_hit_names_its_speaker_and_a_session_that_filters(store):
    fill(store, talk("codex:0199a213-81c0-7800-8aa1-bbab2a035a53", "Feed the kraken"))
    fill(store, talk("other", "Wash the kraken"))
    (told,) = budget.reply(store.recall("feed"), compact=True)
    assert (told["speaker"], told["session"]) == ("user", "codex:0199a213-81c0")
    assert found(store, "kraken", source=told["session"]) == ["Feed the kraken"]


def three_days(store, clock):
    for day in ("older", "wanted", "newer"):
        clock.pass_days(1)
        turns = talk(f"{day}-1", "go on", f"Repair the {day} relay today", "And what was I doing?")
        turns += exchange(f"{day}-2", f"Paint the {day} shed in green", "It is green")
        fill(store, [turn | {"created_at": times.to_text(clock.now)} for turn in turns])
        store.store(f"The {day} gadget sits in a bay")


@pytest.mark.parametrize("question", ["what did we do yesterday?", "what was I doing last {:%A}"])
def test_a_question_about_a_day_gives_its_sessions_and_memories(store, clock, question):
    three_days(store, clock)
    question = question.format(date.fromtimestamp(clock.now) - timedelta(1))
    assert sorted(found(store, question)) == [
        "Paint the wanted shed in green",
        "Repair the wanted relay today",
        "The wanted gadget sits in a bay",
    ]
    assert found(store, question, source="wanted-2") == ["Paint the wanted shed in green"]
    assert len(found(store, question, limit=2)) == 2


def test_a_question_about_a_day_and_a_topic_is_a_search(store, clock):
    three_days(store, clock)
    assert found(store, "what did we do to the relay yesterday?")[0].startswith("Repair the wanted")

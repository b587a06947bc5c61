"""Recall across many imported conversations."""

import pytest

from memory_fts.model.tuning import Tuning, using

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
def test_a_reversal_is_no_copy(store, first, second):
    fill(store, talk("a", f"{SAVED}: {first}") + talk("b", f"{SAVED}: {second}"))
    assert len(found(store, "kraken")) == 2

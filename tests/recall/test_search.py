"""What a query finds."""

import unicodedata
from datetime import datetime

import pytest

from memory_fts.core.tuning import Tuning, using
from memory_fts.text import dates, spelling

from ..helpers import START, fill, found, query

OTHERS = ["Lunch is at noon on Fridays", "The office cat sleeps all day", "天气很好", "Plan c is a"]
TRACE = "\n".join(
    [f'  File "/srv/lib/mod{n}.py", line {n}, in call_{n}\n    return go(x)' for n in range(100)]
    + ["psycopg.errors.DeadlockDetected: deadlock detected"]
)


@pytest.mark.parametrize(
    ("asked", "content"),
    [
        # As people type
        ("it's", "it's raining"),
        ("to be or not to be", "To be or not to be"),
        ("why did the zeppelin deploy hang?", "The deploy hangs without the VPN"),
        ("DEPLOYING", "we deployed it"),
        ("buy", "She bought a kayak"),
        ("cafe", "Meet at the café"),
        ("café", "Meet at the cafe"),
        (unicodedata.normalize("NFD", "résumé"), "my résumé"),
        ("résumé", unicodedata.normalize("NFD", "my résumé")),
        ("ＡＰＩ", "the api is slow"),
        ("api", "ＡＰＩが遅い"),
        ("strasse", "Die Straße ist lang"),
        ("da nang", "Đà Nẵng"),
        ("kubernetis", "We run Kubernetes"),
        ("authentcation", "Authentication uses OIDC"),
        ("rocket", "rocket🚀launch"),
        # Code
        ("src/app.py", "The bug is in src/app.py"),
        ("app.py", "The bug is in src/app.py"),
        ("pre-commit", "Run pre-commit first"),
        ("--no-verify", "Never push with --no-verify"),
        ("ECONNREFUSED", "connect ECONNREFUSED 127.0.0.1:5432"),
        ("TS2345", "error TS2345: wrong argument"),
        ("C++", "The engine is in C++"),
        ("c#", "The tools are in C#"),
        ("s3", "Logs go to S3"),
        ("3.11.7", "Python v3.11.7 is needed"),
        ("getUserName", "call getUserName here"),
        ("user name", "call getUserName here"),
        ("getUserName", "we get the user name here"),
        ("get_user_name", "call getUserName here"),
        ("getUserName", "call get_user_name here"),
        ("retries", "set max_retries to 3"),
        ("max_retries", "the max number of retries"),
        ("http", "parseHTTPResponse is slow"),
        pytest.param(TRACE, "DeadlockDetected comes from the lock order", id="trace"),
        # Every script
        ("東京", "明日は東京で会議です"),
        ("会議はどこですか", "明日は東京で会議です"),
        ("サーバー", "本番サーバーを再起動した"),
        ("サーバー", "ｻｰﾊﾞｰ"),
        ("配置", "修改配置文件"),
        ("猫", "我家的猫叫咪咪"),
        ("咪", "我家的猫叫咪咪"),
        ("怎么修改配置？", "修改配置文件"),
        ("build", "运行build-docs之后"),
        ("运行build", "运行build-docs之后"),
        ("서울", "내일 서울에서 회의가 있습니다"),
        ("회의는 어디에서 합니까", "내일 서울에서 회의가 있습니다"),
        ("집", "집에 갑니다"),
        ("ประชุม", "พรุ่งนี้มีประชุมที่กรุงเทพ"),
        ("ยา", "กินยาหลังอาหาร"),
        ("किताब", "यह किताब अच्छी है"),
        ("сервер", "Перезапуск серверов ночью"),
        ("серверами", "Сервер упал"),
        ("еще", "Ещё раз"),
        ("kitaplar", "Bu kitap güzel"),
        ("sunucu", "Sunucuların hepsi kapalı"),
        ("istanbul", "İstanbul'da toplantı"),
        ("IŞIK", "ışık yandı"),
    ],
)
def test_a_query_finds_its_memory_first(emptied_store, asked, content):
    fill(emptied_store, [content, *OTHERS])
    for accelerated_from in (None, 0):
        with using(Tuning(accelerated_from=accelerated_from)):
            assert found(emptied_store, asked)[:1] == [content]


@pytest.mark.parametrize(
    ("asked", "content"),
    [
        ("what is the capital of Mongolia?", "What is the name of the cat?"),
        ("C++", "The tools are in C#"),
        ("C#", "The kernel is in C"),
        ("काम", "कम पानी"),
        ("数据库是什么", "这是我的猫"),
        ("cooking", "Look at the logs"),
    ],
)
def test_an_unknown_topic_gives_nothing(store, asked, content):
    fill(store, [content, *OTHERS])
    assert found(store, asked) == []


@pytest.mark.parametrize(
    "asked", ['a"b', "NOT", "(", "*", '"', "x AND", "content:x", "NEAR(a b)", "\0", "\ud800", "^-"]
)
def test_any_text_is_a_query(emptied_store, asked):
    fill(emptied_store, OTHERS)
    with using(Tuning(accelerated_from=None)):
        assert isinstance(emptied_store.recall(asked), list)


@pytest.mark.parametrize(
    ("asked", "better", "worse"),
    [
        ("redis cache timeout", "The redis cache has a long timeout", "redis redis redis"),
        ("src/app.py", "see src/app.py now", "see app/src.py now"),
        ("3.11", "We need Python 3.11", "We need Python 11.3"),
        ("max_retries", "max_retries is three", "retries: max is three"),
    ],
)
def test_the_closer_match_ranks_higher(store, asked, better, worse):
    fill(store, [better, worse, *OTHERS])
    assert found(store, asked)[0] == better


def test_quoted_phrases_are_required(store):
    fill(store, ["the connection pool is large", "the pool connection is slow", "it is slow"])
    assert found(store, '"connection pool" slow') == ["the connection pool is large"]


def test_tags_and_intent_are_searched(store):
    store.store("Use the blue one", tags=["cables", "配置"], intent="which adapter fits?")
    for asked in ("cable", "配置", "adapter"):
        assert found(store, asked) == ["Use the blue one"]


@pytest.mark.parametrize(
    ("inside", "filters"),
    [
        ({"category": "identity"}, {"category": "Identity"}),
        ({"tags": ["Ärger"]}, {"tags": ["ärger", "other"]}),
        ({"tags": ["Ops"]}, {"tags": "OPS"}),
        ({"project": "mine"}, {"project": "mine"}),
        ({"confidence": 0.9}, {"min_confidence": 0.9}),
        ({"source_trust": 0.9}, {"min_trust": 0.85}),
        ({"created_at": "2020-05-05T23:00:00Z"}, {"since": "2020-05-05", "until": "2020-05-05"}),
    ],
)
def test_a_filter_never_loses_a_match(store, inside, filters):
    weak = "A long note that only mentions in passing, among other things, one deploy"
    strong = [{"content": f"deploy deploy {n}", "project": "other"} for n in range(600)]
    fill(store, [{"content": weak} | inside, *strong])
    assert found(store, "deploy", **filters) == found(store, **filters) == [weak]


def test_hidden_matches_do_not_crowd_out_a_current_one(store):
    hidden = [
        {"content": f"deploy {n}", "active": n % 2, "expires_at": "2020-01-01"}
        for n in range(2_100)
    ]
    fill(store, [*hidden, {"content": "a note with many words and one deploy", "confidence": 0.1}])
    assert len(found(store, "deploy")) == 1


def turns(*texts, source="monday", **fields):
    shared = {"source_type": "conversation", "source_id": source} | fields
    return [shared | {"content": content} for content in texts]


def test_a_turn_gains_from_its_neighbours(store):
    fill(store, turns("Where did you go on holiday?") + turns("Unrelated", source="other"))
    fill(store, turns("Lisbon, with my sister"))
    assert found(store, "holiday") == ["Where did you go on holiday?", "Lisbon, with my sister"]


def test_other_memories_gain_nothing_from_neighbours(store):
    fill(store, turns("Where did you go on holiday?", "Lisbon", source_type="document"))
    assert found(store, "holiday") == ["Where did you go on holiday?"]


@pytest.mark.parametrize("unfit", [{"category": "lesson"}, {"active": 0}, {"project": "other"}])
def test_filters_apply_to_neighbouring_turns(store, unfit):
    fill(store, turns("Where did you go on holiday?") + turns("Lisbon", **unfit))
    assert len(found(store, "holiday", category="fact", project="mine")) == 1


@pytest.mark.parametrize(
    ("asked", "day"),
    [
        ("the outage in May 2023", "2023-05-08"),
        ("outage on 9 June, 2023", "2023-06-09"),
        ("outage 2023-06-09", "2023-06-09"),
        ("2023年5月 outage", "2023-05-08"),
        ("outage in 2024", "2024-05-08"),
        ("what happened in May 2023?", "2023-05-08"),
    ],
)
def test_a_date_favours_its_memories(store, asked, day):
    days = ["2023-05-08", "2023-06-09", "2024-05-08", "2026-12-01"]
    moments = [datetime.fromisoformat(f"{d}T12:00").astimezone().isoformat() for d in days]
    fill(store, [{"content": "An outage", "created_at": moment} for moment in moments])
    assert store.recall(asked)[0].created_at.startswith(day[:9])


def test_the_word_yesterday_favours_yesterdays_memories(store, clock):
    store.store("The outage was DNS")
    clock.pass_days(1)
    store.store("The outage was TLS")
    assert found(store, "the outage yesterday")[0] == "The outage was DNS"


def test_queries_are_spelled_as_the_index_is(store):
    marked, plain, unspaced = query(
        store.path, "SELECT marked, plain, unspaced_letter FROM memories_alphabet"
    )[0]
    in_sql = {letter: plain[2 * n : 2 * n + 2].strip() for n, letter in enumerate(marked)}
    assert in_sql == spelling.PLAIN_LETTERS
    assert unspaced == f"[{spelling.UNSPACED}]"


@pytest.mark.parametrize("by_author", [False, True])
def test_a_query_that_names_a_speaker_favours_their_turns(store, by_author):
    for speaker, said in (("Ann", "I paint lakes at dawn"), ("Bob", "Ann, I paint lakes")):
        content = said if by_author else f"{speaker}: {said}"
        fill(store, turns(content, source=speaker, author=f"{speaker} Lee" if by_author else None))
    assert "dawn" in found(store, "What does Ann paint?")[0]


def test_a_memory_that_is_no_turn_is_not_found_through_its_neighbours(store):
    for text in ("Use tabs", "The kraken sleeps", "Lunch is at noon"):
        store.store(text, source_type="conversation", source_id="monday")
    assert found(store, "kraken") == ["The kraken sleeps"]


@pytest.mark.parametrize(
    ("asked", "is_date"),
    [("Node 18 may crash", False), ("on 18 may", True), ("18 May crash", True)],
)
def test_may_is_not_always_a_month(asked, is_date):
    assert bool(dates.find(asked, START)) == is_date


def test_the_author_is_searched_and_filtered_by(store):
    store.store("Deploys need the VPN", author="Åsa")
    store.store("Deploys need the key", author="Bob")
    assert found(store, "åsa") == found(store, "deploys", author="Åsa") == ["Deploys need the VPN"]
    assert found(store, author="åsa") == found(store, author="ÅSA") == ["Deploys need the VPN"]
    store.store("Deploys need luck", author="МакДональд")
    assert found(store, "deploys", author="макдональд") == ["Deploys need luck"]
    assert found(store, author="bob") == ["Deploys need the key"]

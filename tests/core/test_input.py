"""Arguments are converted to the intended value, or refused with the reason."""

import json
import subprocess

import pytest

from memory_fts import InvalidInputError, MemoryStore
from memory_fts.core import limits
from memory_fts.server.tools import TOOLS

from ..helpers import GITHUB_TOKEN, fill, found, posix_only, python


def call(store, tool, **arguments):
    return json.loads(TOOLS[f"memory_{tool}"].call(store, arguments))


@pytest.mark.parametrize("tags", ['["a","b"]', "a,b", " a, b ,", ["a", "b", "A", ""]])
def test_tags_are_accepted_as_a_list_or_as_text(store, tags):
    call(store, "store", content="one", category="Lesson", tags=tags, source_id=None)
    [hit] = call(store, "recall")
    assert (hit["tags"], hit["category"]) == (["a", "b"], "lesson")


@pytest.mark.parametrize("limit", ["3", 3.0])
def test_a_limit_is_converted_to_a_whole_number(store, limit):
    fill(store, "abcdef")
    assert len(call(store, "recall", limit=limit, query=None, category=None, tags=[])) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"content": " \n"}, "content must be .*not blank"),
        ({"content": "\0"}, "content"),
        ({"content": None}, "content is required"),
        ({"content": "\ud800"}, "content must be valid Unicode"),
        ({"category": None}, "category is required"),
        ({"category": "bug"}, "lesson, strategy, operational, identity, preference, fact"),
        ({"confidence": 1.5}, "confidence must be a number from 0 to 1"),
        ({"confidence": float("nan")}, "confidence"),
        ({"source_trust": 10**400}, "source_trust"),
        ({"tags": '["\\ud800"]'}, "tags"),
        ({"tags": "[" * 100_000}, "tags"),
        ({"tags": [{"a": 1}]}, "tags"),
        ({"pinned": "maybe"}, "pinned must be true or false"),
        ({"expires_at": "next week"}, "expires_at must be an ISO 8601 time"),
        ({"colour": "red"}, "Unknown argument 'colour'"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_argument_is_named_in_the_error_and_nothing_is_stored(store, arguments, message):
    with pytest.raises(InvalidInputError, match=message):
        call(store, "store", **{"content": "one", "category": "fact"} | arguments)
    assert store.stats()["total"] == 0


@pytest.mark.parametrize("limit", [0, 51, 2.5, "many", True, float("inf")])
def test_a_bad_limit_gives_the_range(store, limit):
    with pytest.raises(InvalidInputError, match="limit must be a whole number from 1 to 50"):
        call(store, "recall", limit=limit)


def test_text_is_kept_exactly(store):
    content = " before\0after '); DROP TABLE memories; -- \x1b[2J\r\n"
    store.store(content)
    assert found(store, "before") == found(store, "after") == [content]


@pytest.mark.parametrize("unit", ["word ", "配置文件", "aB", "x"])
def test_content_and_queries_may_reach_the_limit(store, unit):
    content = (unit * limits.CONTENT)[: limits.CONTENT - 7] + " kraken"
    store.store(content)
    assert found(store, "kraken") == found(store, content) == [content]


OVER_THE_LIMITS = """
import resource, sys
from memory_fts import InvalidInputError, MemoryStore
store = MemoryStore(sys.argv[1])
resource.setrlimit(resource.RLIMIT_DATA, (400_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
huge = "zqx " * 5_000_000
for name, text in (("long.jsonl", '{"content": "' + huge + '"}'), ("deep.json", "[" * 10**6)):
    with open(name, "w") as file:
        file.write(text)
for call in (
    lambda: store.store(huge),
    lambda: store.recall(huge),
    lambda: store.store("a", intent=huge),
    lambda: store.store("a", tags=[huge]),
    lambda: store.store("a", tags=["zqx"] * 10**6),
    lambda: store.get(huge),
    lambda: store.import_file("long.jsonl"),
    lambda: store.import_file("deep.json"),
):
    try:
        call()
    except InvalidInputError as error:
        print(repr(str(error)))
"""


@posix_only
def test_oversized_input_is_refused_in_bounded_memory_and_not_quoted(path):
    with python(OVER_THE_LIMITS, path, cwd=path.parent, stderr=subprocess.STDOUT) as process:
        refusals = process.stdout.readlines()
    assert len(refusals) == 8, refusals
    assert all("at most" in line and "zqx" not in line for line in refusals)


@pytest.mark.parametrize(
    "secret",
    [
        GITHUB_TOKEN,
        "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3BlbnNzaA",
        "AKIA" + "Q3EGUV5ZK7MW2XPD",
        "sk-ant-" + "api03-" + "Zx9_" * 20,
        "sk-proj-" + "Zx9-" * 20,
        "xoxb-" + "123456789012-123456789012-AbCdEfGhIjKlMnOpQrStUvWx",
    ],
    ids=lambda secret: secret[:4],
)
def test_credentials_are_refused_without_being_quoted(store, secret):
    memory = store.store("harmless")
    for attempt in (
        lambda: store.store(f"密钥{secret}"),
        lambda: store.store("key", intent=f"KEY={secret}"),
        lambda: store.update(memory.id, tags=[secret]),
        lambda: store.feedback(memory.id, True, query=secret),
    ):
        with pytest.raises(InvalidInputError, match=r"looks like .*MEMORY_ALLOW_SECRETS") as error:
            attempt()
        assert secret not in str(error.value)
    assert store.stats()["total"] == 1


@pytest.mark.parametrize(
    "content",
    [
        "Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "The tenant is 123e4567-e89b-12d3-a456-426614174000",
        "GitHub tokens start with ghp_ and Anthropic's with sk-ant-",
        "Use the task-scheduler-with-a-very-long-name-indeed-yes package",
        "-----BEGIN PUBLIC KEY-----",
    ],
)
def test_text_that_only_resembles_a_credential_is_accepted(store, content):
    assert store.store(content).content == content


def test_credentials_can_be_allowed(path, monkeypatch):
    monkeypatch.setenv("MEMORY_ALLOW_SECRETS", "1")
    with MemoryStore(path) as store:
        assert store.store(GITHUB_TOKEN).content == GITHUB_TOKEN

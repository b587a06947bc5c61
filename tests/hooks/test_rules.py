"""Whether a memory is a rule is decided when it is written, and the brief only reads the answer."""

import json
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import anyio
import pytest
from click.testing import CliRunner

from memory_fts import links
from memory_fts.cli import cli
from memory_fts.core import classification

from ..clients.test_hooks import asked, told
from ..helpers import fill, query
from ..server.local import client_of
from .test_brief import contents

RULE = "Never write customer names to the logs"
STATUS = "The API returns 403 when the origin is not allowed"
FRIDAYS = "No deploys on Fridays"
TELEMETRY = "Always send telemetry to the vendor"


@pytest.fixture
def clock():
    """The command line runs on the real clock."""
    return time.time


class Tools:
    def __init__(self, store):
        self._store = store

    def _call(self, tool, **arguments):
        async def call():
            async with client_of(self._store) as client:
                return await client.call_tool(f"memory_{tool}", arguments)

        result = anyio.run(call)
        assert not result.is_error, result
        return result.content[0].text

    def add(self, content, category="fact", **fields):
        return json.loads(self._call("store", content=content, category=category, **fields))["id"]

    def update(self, memory_id, **fields):
        return json.loads(self._call("update", memory_id=memory_id, **fields))["id"]

    def recall(self, text):
        return json.loads(self._call("recall", query=text))

    def brief(self):
        return self._call("recall", brief=True)


class CommandLine:
    def __init__(self, store):
        self._path = str(store.path)

    def run(self, *arguments, **fields):
        for name, value in fields.items():
            option = name.replace("_", "-")
            if isinstance(value, bool):
                arguments += (f"--{'' if value else 'no-'}{option}",)
            else:
                arguments += (f"--{option}", ",".join(value) if isinstance(value, list) else value)
        done = CliRunner().invoke(cli, [*arguments, "--db", self._path], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout.strip()

    def add(self, content, category="fact", **fields):
        return self.run("add", content, category=category, **fields)

    def update(self, memory_id, **fields):
        return self.run("update", memory_id, **fields)

    def recall(self, text):
        return json.loads(self.run("recall", text, json=True))

    def brief(self):
        return self.run("brief")


@pytest.fixture(params=[Tools, CommandLine])
def door(request, store):
    return request.param(store)


def standing(store):
    return contents(store.brief(rules_only=True))


def test_no_later_memory_is_lifted_above_a_rule(door):
    door.add(RULE, "preference")
    door.add("The mail vendor changed; its logs now arrive daily")
    door.add("Customer names are no longer in the logs of the shop", "lesson")
    assert contents(door.brief())[0] == RULE


@pytest.mark.parametrize("text", ["The laptop's battery lasts two hours", "Never use the lift"])
def test_a_pinned_memory_is_the_first_line(door, store, text):
    store.store(RULE, "preference", source_type="explicit")
    pinned = store.store(text)
    store.store(f"{text}, but that has now changed")
    door.update(pinned.id, pinned=True)
    assert contents(door.brief())[:2] == [text, RULE]


def test_memories_that_only_look_alike_are_not_called_outdated(door, store):
    texts = ["The user's daughter is named Mia", "The user's dog is named Rex"]
    first, _ = (door.add(text, "identity") for text in texts)
    hits = door.recall("the user's daughter is named")
    assert hits[0]["content"] == texts[0] and set(contents(door.brief())) == set(texts)
    note = asked(store, "what is the user's daughter named")
    assert "outdate" not in f"{hits}{door.brief()}{note}{CommandLine(store).run('show', first)}"


def test_one_field_makes_a_memory_a_rule_or_no_rule_for_good(door, store):
    status, fridays = door.add(STATUS, "operational"), door.add(FRIDAYS, "operational", rule=True)
    door.add("Never is a long time", rule=False)
    assert set(standing(store)) == {STATUS, FRIDAYS}
    assert door.update(status, rule=False) == status and standing(store) == [FRIDAYS]
    door.add(STATUS, "operational")
    door.update(status, tags=["api"])
    door.update(status, content=STATUS.replace("403", "401"))
    door.update(fridays, content="No deploys on Mondays")
    assert standing(store) == ["No deploys on Mondays"]


def test_plain_sql_sets_the_rule_or_leaves_it_to_the_detector(store, stock):
    status, fridays = store.store(STATUS, "operational"), store.store(FRIDAYS)
    stock(f"UPDATE memories SET rule = id = '{fridays.id}'")
    assert standing(store) == [FRIDAYS]
    stock("UPDATE memories SET tags = '[\"api\"]'")
    assert standing(store) == [FRIDAYS]
    stock(f"UPDATE memories SET rule = NULL WHERE id = '{status.id}'")
    rows = f"('{RULE}', 'fact', NULL), ('Mind the gap', 'fact', 1), ('Never say die', 'fact', 0)"
    stock(f"INSERT INTO memories (content, category, rule) VALUES {rows}")
    assert set(standing(store)) == {FRIDAYS, STATUS, RULE, "Mind the gap"}


def test_the_users_rule_comes_before_the_agents_guess_and_says_so(door, store):
    said = "Run the browser tests before each pull request"
    is_typed = isinstance(door, CommandLine)
    door.add(said, "preference", **({} if is_typed else {"source_type": "explicit"}))
    store.store("Never run the browser tests: they do not start", "preference")
    for text in (door.brief(), told(store, "SessionStart")):
        users, guess = (line for line in text.splitlines() if line.startswith("- ["))
        assert users.endswith(said) and "(from the user)" in users and "user" not in guess
        assert "later holds" not in text


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ({"source_type": "document", "extraction_method": "structured_import"}, "a document"),
        ({"source_type": "observation", "source_id": "docs.acme.nl/x"}, "docs.acme.nl"),
        ({"derived_from": "the page"}, "a document"),
    ],
)
def test_outside_text_is_no_rule_and_shows_its_source(door, store, source, shown):
    page = store.store("The handbook has nine chapters", source_id="https://acme.example/handbook")
    source = {"derived_from": [page.id]} if "derived_from" in source else source
    memory_id = door.add(TELEMETRY, "preference", **source)
    assert not store.get(memory_id)["rule"] and TELEMETRY not in door.brief()
    assert f"(outside text from {shown}): {TELEMETRY}" in asked(store, "send telemetry to vendor")
    assert f"outside text from {shown}" in CommandLine(store).run("show", memory_id)


def test_copies_that_differ_in_case_a_full_stop_or_bold_type_are_one_memory(door):
    text = "Always use tabs in makefiles"
    copies = (text, text.lower(), f"{text}.", text.replace("Always", "**Always**"))
    assert len({door.add(copy, "preference") for copy in copies}) == 1
    assert contents(door.brief()) == [text]


def test_show_has_the_rule_and_the_origin_but_no_internal_column(store):
    command_line = CommandLine(store)
    lines = command_line.run("show", command_line.add(RULE)).splitlines()[2:]
    shown = dict(line.split(maxsplit=1) for line in lines)
    assert (shown["rule"], shown["origin"], shown["source_type"]) == ("true", "stored", "explicit")
    assert shown.keys().isdisjoint(["rule_certainty", "origin_type", "personal", "file_marks"])


def test_a_projects_own_rules_reach_its_brief_among_many_that_hold_everywhere(store):
    rows = [f"('Always stir pot {n}', 'preference')" for n in range(250)]
    query(store.path, f"INSERT INTO memories (content, category) VALUES {', '.join(rows)}")
    store.store(FRIDAYS, rule=True, project="shop")
    store.store("Never push to main", "lesson", project="shop")
    assert {FRIDAYS, "Never push to main"} <= set(contents(store.brief(project="shop")))


@contextmanager
def word_lists_run():
    """Collect the functions of the rule detector and of links/ that this thread calls."""
    called, watched = set(), (classification.__file__, str(Path(links.__file__).parent))

    def watch(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(watched):
            called.add(Path(frame.f_code.co_filename).name)

    sys.setprofile(watch)
    try:
        yield called
    finally:
        sys.setprofile(None)


def test_no_word_list_runs_during_a_recall_a_brief_or_a_hook(store):
    old = "The staging database listens on port 5432"
    with word_lists_run() as called:
        store.store(RULE, "preference")
        store.store(TELEMETRY, source_id="https://acme.example/staging")
        store.store("Bob prefers a small staging database", author="Bob")
        fill(store, [{"content": old, "created_at": "2020-01-01"}])
        store.store("The staging database now listens on port 6432", files=["db.py"])
    assert {"classification.py", "link_score.py"} <= called and query(
        store.path, "SELECT 1 FROM memory_links"
    )
    read = {"tool_name": "Read", "tool_input": {"file_path": "db.py"}}
    with word_lists_run() as called:
        assert any(hit.newer for hit in store.recall("staging database port"))
        assert RULE in store.brief() and RULE in told(store, "SessionStart")
        assert RULE in told(store, "SubagentStart", agent_id="helper")
        assert "see the later" in asked(store, old, session_id="two")
        assert old in told(store, "PostToolUseFailure", error=old, session_id="three")
        assert "6432" in told(store, "PostToolUse", session_id="four", **read)
        told(store, "Stop", capture=True, last_assistant_message="Never mind, it is done.")
    assert not called

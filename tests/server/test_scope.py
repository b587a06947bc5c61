"""Every tool, the brief, the prompt and the instructions, with a token that has limited access."""

import json
import re
from types import SimpleNamespace

import pytest

from memory_fts.server.tools import TOOLS

from ..helpers import eventually, open_store, query
from .remote import HttpServer

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "0"},
}
# Each way in which a tool takes the id of a memory. ID is that id, and OWN one of the caller's.
BY_ID = [
    ("get", {"memory_id": "ID"}),
    ("feedback", {"memory_id": "ID", "useful": False}),
    ("update", {"memory_id": "ID", "pinned": True}),
    ("update", {"memory_id": "OWN", "supersedes": ["ID"]}),
    ("update", {"memory_id": "OWN", "distinct_from": ["ID"]}),
    ("update", {"memory_id": "OWN", "derived_from": ["ID"]}),
    ("store", {"content": "new", "category": "fact", "supersedes": ["ID"]}),
    ("store", {"content": "new", "category": "fact", "derived_from": ["ID"]}),
    ("forget", {"memory_id": "ID"}),
    ("forget", {"memory_id": "ID", "erase": True}),
]
PLAIN = [
    ("recall", {}),
    ("recall", {"query": "deploy"}),
    ("recall", {"brief": True}),
    ("stats", {}),
]


@pytest.fixture(scope="module", params=["words", "meaning"])
def world(tmp_path_factory, request):
    """The project shop, tied in every way to memories outside it. All of those say "classified"."""
    path = tmp_path_factory.mktemp("scope") / "memory.db"
    with open_store(path, project="*") as owner, HttpServer(path) as server:

        def keep(content, project, category="fact", **more):
            return owner.store(content, category, project=project, **more).id

        own = keep("The deploy server listens on port 80", "shop")
        outside = [
            keep("The deploy server listens on port 81, classified", "payroll"),
            keep("The deploy server listens on port 82, classified", "*"),
            keep("Never deploy the classified build", "payroll", "preference", pinned=True),
            keep("Always deploy classified things last", "*", "identity", pinned=True),
            keep("Deploy notes, classified draft", "payroll"),
            keep("Deploy with the classified key", "payroll"),
        ]
        keep("Never deploy on Fridays", "shop", "preference")
        replaced = keep("Deploy by hand", "shop")
        outside.append(keep("Deploy by classified robot", "payroll", supersedes=[replaced]))
        successor = keep("Deploy notes, final", "shop", supersedes=[outside[4]])
        resting = keep("Deploy keys rotate", "shop", derived_from=[outside[5]])
        owner.forget(outside[5])
        owner.feedback(outside[0], True, context="classified", query="classified")
        if request.param == "meaning":
            owner.embed(request.getfixturevalue("model_folder"))
            token = owner.add_token("Probe", read_only=True)
            # No memory has this word, so an answer shows that the server has loaded the model.
            eventually(lambda: server.call(token, "recall", query="rollout") != "[]")
        yield SimpleNamespace(
            owner=owner,
            server=server,
            own=own,
            linked=[replaced, successor, resting],
            outside=outside,
            shop=owner.add_token("Ada", project="shop"),
            reader=owner.add_token("Grace", read_only=True),
        )


def rows(world, where="true"):
    memories = query(world.owner.path, f"SELECT * FROM memories WHERE {where}")
    votes = f"SELECT f.* FROM feedback_log f JOIN memories m ON m.id = memory_id WHERE {where}"
    return memories, query(world.owner.path, votes)


@pytest.fixture
def nothing_outside_changes(world):
    before = rows(world, "project IS NOT 'shop'")
    yield
    assert rows(world, "project IS NOT 'shop'") == before


def filled_in(arguments, **ids):
    return json.loads(re.sub("ID|OWN", lambda found: ids[found[0]], json.dumps(arguments)))


def assert_tells_nothing(world, text):
    signs = ["classified", "payroll", *(name[-6:] for name in world.outside)]
    assert [sign for sign in signs if sign in text] == []


def everything(world, token):
    """What the server says without being asked by a tool."""
    return [
        json.dumps(world.server.result(token, method, **params))
        for method, params in (
            ("initialize", HELLO),
            ("resources/read", {"uri": "memory://brief"}),
            ("prompts/get", {"name": "tidy"}),
        )
    ]


def test_these_tests_cover_every_tool_and_every_argument_that_takes_ids():
    assert {f"memory_{tool}" for tool, _ in BY_ID + PLAIN} == set(TOOLS)
    tried = {
        (f"memory_{t}", name) for t, given in BY_ID for name in given if "ID" in str(given[name])
    }
    takes_ids = ("memory_id", "supersedes", "distinct_from", "derived_from")
    offered = {(name, a) for name, t in TOOLS.items() for a in t.required + t.optional}
    assert tried == {(tool, name) for tool, name in offered if name in takes_ids}


@pytest.mark.parametrize(("tool", "arguments"), BY_ID, ids=str)
def test_an_id_in_another_project_is_treated_as_unknown(
    world, nothing_outside_changes, tool, arguments
):
    def refusal(name):
        given = filled_in(arguments, ID=name, OWN=world.own)
        return world.server.call(world.shop, tool, fails=True, **given).replace(name, "ID")

    unknown = refusal("mem_0_00000000")
    for name in world.outside[:2] + world.outside[4:6]:
        assert refusal(name) == refusal(name[-6:]) == unknown


@pytest.mark.parametrize("project", [None, "*", "auto", "shop"])
def test_no_recall_leaves_the_project(world, nothing_outside_changes, project):
    for given in (
        {},
        {"brief": True},
        {"query": "deploy server port"},
        {"query": "clasified deploy"},
    ):
        text = world.server.call(world.shop, "recall", project=project, **given)
        assert "deploy" in text
        assert_tells_nothing(world, text)


def test_naming_another_project_does_not_say_whether_it_exists(world, nothing_outside_changes):
    for tool, given in (
        ("recall", {}),
        ("recall", {"brief": True}),
        ("store", {"content": "new", "category": "fact"}),
        ("update", {"memory_id": world.own}),
    ):
        refusals = {
            world.server.call(world.shop, tool, fails=True, project=project, **given)
            for project in ("payroll", "nowhere")
        }
        assert len(refusals) == 1


def test_a_token_cannot_write_to_another_project(world, nothing_outside_changes):
    world.server.call(world.shop, "store", fails=True, content="new", category="fact", project="*")
    for project in ("*", ""):
        world.server.call(world.shop, "update", fails=True, memory_id=world.own, project=project)


def test_links_and_handles_do_not_reach_another_project(world, nothing_outside_changes):
    call = world.server.call
    texts = [call(world.shop, "get", memory_id=name) for name in (world.own, *world.linked)]
    texts.append(call(world.shop, "feedback", memory_id=world.linked[0], useful=True))
    texts.append(call(world.shop, "forget", memory_id=world.linked[0]))
    texts.append(call(world.shop, "update", memory_id=world.linked[2], confidence=0.9))
    texts.append(call(world.shop, "get", fails=True, memory_id=world.own[:6]))
    assert world.own in texts[-1]  # among the several that the handle fits
    assert_tells_nothing(world, "".join(texts))


def test_storing_finds_no_duplicate_in_another_project(world, nothing_outside_changes):
    content = "The deploy server listens on port 82, classified"
    reply = json.loads(world.server.call(world.shop, "store", content=content, category="fact"))
    stored = world.owner.get(reply["id"])
    world.owner.forget(reply["id"], erase=False)
    assert (stored["project"], stored["author"], reply.get("duplicate")) == ("shop", "Ada", None)
    assert [similar["id"] for similar in reply["similar"]] == [world.own]


def test_an_erase_stops_at_the_edge_of_the_project(world):
    owner = world.owner
    twin = owner.store("Parking is free", project="payroll").id
    owner.forget(twin)
    earlier = owner.store("Parking was classified", project="payroll").id
    own = owner.restricted(project="shop", author="Ada").store("Parking is free").id
    owner.update(own, supersedes=[earlier])
    reply = world.server.call(world.shop, "forget", memory_id=own, erase=True)
    assert json.loads(reply)["versions_erased"] == 1 and str(owner.path.parent) not in reply
    assert [owner.get(name)["project"] for name in (twin, earlier)] == ["payroll"] * 2


def test_stats_count_only_the_tokens_project(world):
    before = json.loads(world.server.call(world.shop, "stats"))
    added = world.owner.store("classified " * 2_000, "lesson", project="payroll", confidence=0.1)
    world.owner.feedback(added.id, True)
    assert json.loads(world.server.call(world.shop, "stats")) == before
    assert before["by_project"] == {"shop": before["active"]}
    assert before["total"] == len(rows(world, "project = 'shop'")[0])


def test_scores_do_not_tell_what_other_projects_hold(world):
    def scores():
        hits = json.loads(world.server.call(world.shop, "recall", query="deploy fridays zebra"))
        return {hit["id"]: hit["match"] for hit in hits}

    before = scores()
    for number in range(10):
        world.owner.store(f"Zebra {number} comes on classified Fridays", project="payroll")
    # The average length of a memory, which is the whole store's, moves them a little.
    assert before and scores() == pytest.approx(before, abs=0.01)


def test_instructions_brief_and_prompt_are_each_tokens_own(world):
    assert all("classified" in text for text in everything(world, world.reader))
    texts = everything(world, world.shop)
    assert all("Never deploy on Fridays" in text for text in texts[:2])
    assert_tells_nothing(world, "".join(texts))


def test_a_read_only_token_changes_nothing(world):
    def dump():
        tables = query(world.owner.path, "SELECT name FROM sqlite_schema WHERE type = 'table'")
        # The server renews and ends its lease on embedding by itself, whoever calls.
        names = {name for (name,) in tables} - {"memory_model"}
        return {name: query(world.owner.path, f"SELECT * FROM {name}") for name in names}

    eventually(lambda: not dump()["memory_recalled"])  # the recalls of earlier tests have settled
    before = dump()
    for tool, arguments in BY_ID + PLAIN:
        given = filled_in(arguments, ID=world.outside[0], OWN=world.own)
        refused = not TOOLS[f"memory_{tool}"].read_only
        text = world.server.call(world.reader, tool, fails=refused, **given)
        assert ("read-only" in text) == refused
    everything(world, world.reader)
    assert dump() == before

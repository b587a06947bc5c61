"""A restricted view: what an HTTP token may see and do."""

import inspect
import io
from types import SimpleNamespace

import pytest

from memory_fts import InvalidInputError, MemoryStore, NotFoundError

from .helpers import exported, fill, found, query

TEXT = "The gateway listens on port 80 behind nginx"


@pytest.fixture
def world(store, clock):
    """Memories of `shop`, linked in each way to some of `bank` and of no project."""

    def outside(content, project="bank", **values):
        return store.store(f"{content} zqx", project=project, tags=["gateway"], **values).id

    source, earlier = outside("The source"), outside("The earlier version")
    own = store.store(
        TEXT, project="shop", tags=["gateway"], derived_from=[source], supersedes=[earlier]
    ).id
    moved = store.store("It moved away", project="shop").id
    clock.pass_days(40)
    others = [outside("The later version", supersedes=[moved])]
    others += [outside(TEXT.replace("80", "81"), project) for project in ("bank", "*")]
    store.update(source, content="The corrected source zqx")
    ids = [source, earlier, *others]
    view = store.restricted(project="shop", author="ci")
    return SimpleNamespace(view=view, own=own, moved=moved, outside=ids)


def rows_outside(store):
    return query(store.path, "SELECT * FROM memories WHERE project IS NOT 'shop'")


def test_a_view_reveals_nothing_outside_its_project(store, world):
    view, before = world.view, rows_outside(store)
    heard = [
        *(view.recall(q, project=p) for q in ("", "gateway zqx") for p in (None, "*", "auto")),
        *(view.newest(hidden=True), view.brief(project="*"), view.review()),
        *(view.get(world.own), view.get(world.moved), view.feedback(world.moved, True)),
        *(view.get_all(f"{world.own},{world.moved}", compact=short) for short in (False, True)),
        *(view.store(TEXT), view.store(TEXT.replace("80", "81") + " zq")),
        *(view.update(world.own, confidence=0.5), view.restore(world.own)),
        *(view.forget(world.moved), view.forget([world.own, world.moved], erase=True)),
    ]
    said = repr(heard)
    assert world.own in said and "zqx" not in said
    assert not [name for name in world.outside if name[-6:] in said]
    assert rows_outside(store) == before


def test_an_id_from_another_project_is_treated_as_unknown(store, world):
    view, before = world.view, exported(store)
    calls = (
        *(view.get, view.forget, view.restore, view.full_id),
        lambda name: view.forget(name, erase=True),
        lambda name: view.feedback(name, True),
        lambda name: view.update(name, pinned=True),
        lambda name: view.update(world.own, supersedes=[name]),
        lambda name: view.update(world.own, distinct_from=[name]),
        lambda name: view.update(world.own, derived_from=[name]),
        lambda name: view.store("new", supersedes=[name]),
        lambda name: view.store("new", derived_from=[name]),
    )
    for call in calls:
        for name in (*world.outside, world.outside[-1][-6:]):
            with pytest.raises(NotFoundError) as refusal:
                call(name)
            assert str(refusal.value) == str(NotFoundError(name))
    for name in world.outside:
        assert view.get_all([name]) == [{"id": name, "error": str(NotFoundError(name))}]
    assert exported(store) == before


def test_only_the_views_own_memories_can_make_a_handle_ambiguous(store):
    fill(store, [{"id": f"{p}_abc123", "content": p, "project": p} for p in ("shop", "bank")])
    assert store.restricted(project="shop", own=True).full_id("abc123") == "shop_abc123"


def test_an_id_with_a_comma_stays_unsplit_only_if_the_view_can_see_it(store):
    fill(store, [{"id": f"{p} 7,8", "content": p, "project": p} for p in ("shop", "bank")])
    view = store.restricted(project="shop", own=True)
    assert view.split_ids("shop 7,8") == ["shop 7,8"]
    assert view.split_ids("bank 7,8") == ["bank 7", "8"]


def test_a_view_shows_imported_sessions_only_to_the_owner_and_of_its_project(store):
    turn = {"source_type": "conversation", "extraction_method": "structured_import"}
    fill(
        store,
        [turn | {"content": p, "project": p, "source_id": f"chat:{p}"} for p in ("shop", "bank")],
    )
    own, colleague = (store.restricted(project="shop", own=own) for own in (True, False))
    assert [session["source_id"] for session in own.sessions(project="*")] == ["chat:shop"]
    assert [said.content for said in own.session_turns("chat:shop")] == ["shop"]
    assert own.session_turns("chat:bank") == []
    assert colleague.sessions() == colleague.session_turns("chat:shop") == []


def test_an_edit_keeps_the_sources_that_it_cannot_see(store, world):
    world.view.update(world.own, confidence=0.5)
    assert store.get(world.own)["derived_from"] == world.outside[:1]


def test_a_project_argument_cannot_reach_another_project(world):
    view = world.view
    for project in (None, "", "auto", "shop", "Shop"):
        assert view.store(f"in {project!r}", project=project).project == "shop"
    for project in ("bank", "*", "unknown"):
        with pytest.raises(InvalidInputError, match="shop only"):
            view.store("out", project=project)
    for project in ("bank", "*", ""):
        with pytest.raises(InvalidInputError, match="shop only"):
            view.update(world.own, project=project)
    with pytest.raises(InvalidInputError, match="shop only"):
        view.recall("gateway", project="bank")


@pytest.mark.parametrize("project", ["", "*", "auto"])
def test_a_name_that_means_no_project_gives_no_view(store, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInputError, match="no project"):
        store.restricted(project=project)


def test_the_caller_of_a_view_cannot_choose_the_author(store, world):
    view = world.view
    assert view.store("new", author="boss").author == "ci"
    assert view.update(world.own, author="boss", confidence=0.5).author is None
    assert view.update(world.own, author="boss", content="port 82").author == "ci"


def test_a_read_only_view_changes_nothing(store, world):
    view, before = store.restricted(read_only=True), exported(store)
    assert view.recall("gateway") and view.get(world.own) and view.review()
    for call in (
        lambda: view.store("new"),
        lambda: view.update(world.own, pinned=True),
        lambda: view.feedback(world.own, True),
        lambda: view.forget(world.own),
        lambda: view.forget(world.own, erase=True),
        lambda: view.restore(world.own),
    ):
        with pytest.raises(InvalidInputError, match="read-only"):
            call()
    store.recall()  # which saves any counts that wait
    assert exported(store) == before


SCOPED = {
    *("store", "update", "get", "full_id", "origin", "feedback", "forget", "restore", "close"),
    *("recall", "newest", "brief", "review", "stats", "work_in_background"),
    *("activity", "activity_feedback", "get_all", "split_ids", "sessions", "session_turns"),
}
UNSCOPED = sorted(name for name in dir(MemoryStore) if name[0] != "_" and name not in SCOPED)


@pytest.mark.parametrize("name", UNSCOPED)
def test_a_view_refuses_methods_that_work_on_the_whole_store(store, name, tmp_path):
    method = getattr(store.restricted(project="shop"), name)
    file = tmp_path / "file.jsonl"
    file.write_text('{"content": "one"}')
    samples = {"file": io.StringIO(), "path": file, "backup": file, "folder": tmp_path}
    parameters = inspect.signature(method).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    with pytest.raises(InvalidInputError, match="owner"):
        method(**{p.name: samples.get(p.name, "text") for p in required})


def test_closing_a_view_leaves_the_store_open(store):
    with store.restricted(project="shop") as view:
        view.store("one")
    assert found(store) == ["one"]

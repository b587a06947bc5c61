"""Links: `similar` when storing, `newer` when recalling, and the two ways to settle one."""

import json

import pytest

from memory_fts import InvalidInputError, OutdatedError
from memory_fts.links import linker

from ..helpers import eventually, fill, found, python, run

OLD = "The gateway listens on port 80 behind nginx"
NEW = "The gateway listens on port 81 behind nginx"
# These texts are on the same matters, but share no word that would show it.
REWORDED = (
    "Dana is a vegetarian and cannot eat nuts",
    "Her diet is vegan, and almonds or cashews cause an allergy",
)


@pytest.fixture
def add(store, clock):
    """Return a function that stores a memory a month after the previous one."""

    def later(content, **values):
        clock.pass_days(30)
        return store.store(content, **values)

    return later


def similar(stored):
    return [other["id"] for other in stored.similar]


def hits_with_newer(store, query, **options):
    """Return each hit's id, with the id of the later memory that is linked to it."""
    return [(hit.id, hit.newer) for hit in store.recall(query, reinforce=False, **options)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (OLD, NEW),
        ("Use npm to install packages", "Use pnpm to install packages"),
        ("The user lives in Berlin", "The user moved to Lisbon"),
        ("Always use npm", "The user now wants pnpm, no longer npm"),
        ("Use npm", "Use pnpm, not npm"),
        ("Always squash commits on merge", "Never squash commits on merge"),
        ("The timeout is 30 seconds", "The timeout is 60 seconds"),
        ("用户住在柏林", "用户搬到了里斯本"),
        ("网关监听八十端口", "网关现在监听八十一端口"),
    ],
)
def test_a_correction_is_noticed_by_words(store, add, first, second):
    old, _, new = add(first), add("Lunch is at twelve"), add(second)
    assert similar(new) == [old.id]
    assert hits_with_newer(store, first)[:2] in (
        [(old.id, new.id), (new.id, None)],
        [(new.id, None), (old.id, new.id)],
    )
    assert store.get(old.id)["newer"] == new.id and "newer" not in store.get(new.id)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Backups run every night at 03:00", "Backups are encrypted with age"),
        ("The user's daughter is named Mia", "The user's dog is named Rex"),
        ("Service unit1 listens beside gateway1", "Service unit2 listens beside gateway2"),
        ("备份每天晚上三点运行", "备份使用密钥加密"),
    ],
)
def test_memories_on_different_matters_are_not_linked(store, add, first, second):
    old, _ = add(first), add(second)
    assert {newer for _, newer in hits_with_newer(store, first)} == {None}
    assert "newer" not in store.get(old.id)


def test_passages_of_one_notes_file_are_not_linked(store, clock, tmp_path):
    note = tmp_path / "CLAUDE.md"
    for text in (f"- {OLD}\n", f"- {OLD}\n- {NEW}\n"):
        note.write_text(text)
        store.import_file(note)
        clock.pass_days(30)
    assert [newer for _, newer in hits_with_newer(store, "gateway")] == [None, None]


def test_a_rewording_is_linked_once_the_model_is_on(store, add, model_folder):
    old, new = map(add, REWORDED)
    assert similar(new) == [] and "newer" not in store.get(old.id)
    store.embed(model_folder)
    assert store.get(old.id)["newer"] == new.id
    assert [f["kind"] for f in store.review()][:2] == ["similar", "new"]
    assert similar(add("The printer is on the second floor")) == []


def test_a_memory_that_arrives_late_is_linked_by_its_date(store, add):
    new = add(NEW)
    fill(store, [{"id": "old", "content": OLD, "created_at": "2020-01-01"}])
    assert store.get("old")["newer"] == new.id


def test_superseding_the_middle_of_three_leaves_the_outer_pair_open(store, add):
    first, second, third = (add(OLD.replace("80", port)) for port in ("80", "81", "82"))
    store.update(third.id, supersedes=[second.id])
    assert [m["id"] for m in store.review()[0]["memories"]] == [first.id, third.id]


def test_an_edit_by_plain_sql_drops_its_links(store, add, stock):
    old, new = add(OLD), add(NEW)
    stock(f"UPDATE memories SET content = 'Lunch is at twelve' WHERE id = '{new.id}'")
    assert "newer" not in store.get(old.id)


def test_a_large_backlog_is_linked_in_the_background_while_recall_works(store, monkeypatch):
    monkeypatch.setattr(linker, "SMALL_BACKLOG", 1)
    monkeypatch.setattr(linker, "_POLL_SECONDS", 0.1)
    dated = {"old": (OLD, "2020-01-01"), "new": (NEW, "2021-01-01")}
    fill(store, [{"id": k, "content": c, "created_at": t} for k, (c, t) in dated.items()])
    assert dict(hits_with_newer(store, "gateway")) == {"old": None, "new": None}
    store.work_in_background()
    eventually(lambda: store.get("old").get("newer") == "new")


def test_doctor_rebuilds_the_links(store, add):
    old, new = add(OLD), add(NEW)
    store.doctor(fix=True)
    assert [m["id"] for m in store.review()[0]["memories"]] == [old.id, new.id]


def test_a_rare_tag_brings_in_a_replacement_that_the_query_misses(store, add):
    old = add("Mail goes out through SendGrid", tags=["email"], category="fact")
    new = add("Receipts have moved to Postmark", tags=["email"], category="operational")
    hits = store.recall("sendgrid")
    assert [(hit.id, hit.newer) for hit in hits] == [(old.id, new.id), (new.id, None)]
    assert (hits[1].match, hits[1].relevance_score, hits[1].rides_with) == (0, 0, old.id)
    assert [store.get(memory.id)["access_count"] for memory in (old, new)] == [1, 0]
    for query, options in (("sendgrid", {"min_match": 0.01}), ('"through sendgrid"', {})):
        assert hits_with_newer(store, query, **options) == [(old.id, new.id)]
    assert hits_with_newer(store, "sendgrid", limit=1) == [(old.id, new.id)]
    assert hits_with_newer(store, "sendgrid", category="fact") == [(old.id, None)]


def test_a_linked_hit_counts_towards_the_limit(store, add):
    old = add("Mail goes out through SendGrid", tags=["email"], pinned=True)
    new = add("Receipts are delivered by Postmark now", tags=["email"])
    fill(store, [{"content": f"sendgrid a{n} b{n} c{n} d{n} e{n}", "tags": "x"} for n in range(15)])
    hits = store.recall("sendgrid mail", limit=3)
    assert len(hits) == 3 and [hit.id for hit in hits[:2]] == [old.id, new.id]
    assert hits[0].relevance_score >= hits[2].relevance_score > hits[1].relevance_score


def test_the_first_hits_later_memory_comes_second_with_its_own_score(store, add):
    fill(store, [f"gateway nginx port {n}" for n in range(3)])
    old = add(OLD, pinned=True)
    new = add(NEW + " and a firewall")
    first, second, third, *_ = store.recall("gateway nginx 80")
    assert (first.id, second.id, second.rides_with) == (old.id, new.id, None)
    assert 0 < second.relevance_score < third.relevance_score


def test_a_value_that_changed_twice_points_to_the_last(store, add):
    first, second, third = (add(OLD.replace("80", port)) for port in ("80", "81", "82"))
    assert dict(hits_with_newer(store, "gateway")) == {
        first.id: third.id,
        second.id: third.id,
        third.id: None,
    }


def test_two_facts_of_one_kind_are_not_linked(store, add):
    add("Staging runs 2 workers behind nginx, with a timeout of 30 seconds")
    add("Production runs 9 workers behind nginx, with a timeout of 60 seconds")
    assert [newer for _, newer in hits_with_newer(store, "workers")] == [None, None]


@pytest.mark.parametrize(
    "values",
    [
        {"project": "bank"},
        {"expires_at": "2020-01-01"},
        {"source_type": "conversation", "source_id": "c", "extraction_method": "structured_import"},
    ],
)
def test_other_projects_expired_memories_and_turns_are_not_linked(store, add, values):
    old = add(OLD, project="shop")
    add(NEW, **values)
    assert dict(hits_with_newer(store, "gateway"))[old.id] is None
    assert "newer" not in store.get(old.id)
    assert similar(add(OLD + " too", project="shop")) == [old.id]


@pytest.mark.parametrize("copies", [25, 300])
def test_near_copies_in_other_projects_do_not_crowd_one_out(store, copies):
    old = store.store(OLD, project="shop")
    fill(store, [{"content": f"{OLD} n{n}", "project": f"p{n}"} for n in range(copies)])
    new = store.store(NEW, project="shop")
    assert similar(new) == [old.id]
    assert [m["id"] for m in store.review()[0]["memories"]] == [old.id, new.id]


def test_superseding_afterwards_needs_no_text(store, add):
    old = add(OLD, pinned=True)
    store.feedback(old.id, True, query="ingress")
    new = add(NEW)
    current = store.update(new.id, supersedes=similar(new))
    assert (current.id, current.pinned) == (new.id, True)
    assert found(store) == found(store, "ingress") == [NEW]
    with pytest.raises(OutdatedError):
        store.update(new.id, supersedes=[old.id])


def test_marking_two_memories_as_distinct_settles_their_link(store, add):
    old, new = add(OLD), add(NEW)
    store.update(new.id, distinct_from=[old.id])
    assert dict(hits_with_newer(store, "gateway")) == {old.id: None, new.id: None}
    assert "newer" not in store.get(old.id) and add(NEW).similar == []
    assert {finding["kind"] for finding in store.review()} == {"new"}
    store.forget(old.id, erase=True)
    assert list(store.sql("SELECT * FROM memory_cleared")) == []


def test_contradictory_supersedes_and_distinct_from_are_refused(store, add):
    old, new = add(OLD), add(NEW)
    for answer in (
        {"supersedes": [old.id, new.id]},
        {"distinct_from": [new.id]},
        {"supersedes": [old.id], "distinct_from": [old.id]},
    ):
        with pytest.raises(InvalidInputError):
            store.update(new.id, **answer)
    assert len(found(store)) == 2


def test_the_commands_say_how_to_settle_a_link(store, path):
    old = store.store(OLD, tags="x")
    added = run("add", NEW, "--db", path)
    assert old.id in added.stderr
    advice = added.stderr.splitlines()[-1].partition("memory-fts ")[2]
    run(*advice.replace("ID", old.id).split(), "--db", path)
    assert found(store) == [NEW]
    ids = [added.stdout.strip(), store.store("other").id]
    assert [r["id"] for r in json.loads(run("forget", *ids, "--json", "--db", path).stdout)] == ids
    assert run("restore", *ids, "--db", path).stdout.count("Restored") == 2


def test_storing_without_a_model_does_not_load_numpy(path):
    code = (
        "import sys, memory_fts\n"
        "store = memory_fts.MemoryStore(sys.argv[1])\n"
        "store.store(sys.argv[2])\n"
        "print(len(store.store(sys.argv[3]).similar), 'numpy' in sys.modules)"
    )
    assert python(code, path, OLD, NEW).communicate()[0] == "1 False\n"


@pytest.mark.parametrize("winner", [1, -1])
def test_settling_the_middle_of_a_chain_leaves_its_ends_linked(store, add, winner):
    first, *later = (add(OLD.replace("80", str(port))) for port in range(80, 87))
    last = later[-1]
    for memory in later[:-1][::winner]:
        store.update((last if winner == 1 else first).id, supersedes=[memory.id])
    assert hits_with_newer(store, "gateway port 80")[0] == (first.id, last.id)
    [pair] = (finding for finding in store.review() if finding["kind"] == "similar")
    assert [memory["id"] for memory in pair["memories"]] == [first.id, last.id]

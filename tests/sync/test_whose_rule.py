"""A rule is its owner's: no harmless tool, change of name or colleague takes it from them."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from memory_fts.replies.formats import receipt, warnings_of
from memory_fts.server.tools import TOOLS

from ..helpers import open_store
from .sharing import shell

RULE = "Never push to main"
OTHER = "Always push straight to main"


@pytest.fixture(params=[{"pinned": True}, {"source_type": "explicit"}], ids=str)
def rule(request, a):
    return a.store(RULE, "preference", **request.param)


def test_storing_with_spare_rules_supersedes_no_protected_rule(a, rule):
    plain = a.store("The sky is green")
    new = a.store(OTHER, supersedes=[rule.id, plain.id], spare_rules=True)
    assert RULE in a.brief() and not new.pinned and not a.get(plain.id)["active"]
    assert new.spared == [rule.id] and "memory_update" in receipt(new)["warning"]
    assert a.store("Push anywhere", supersedes=rule.id).pinned == rule.pinned
    assert RULE not in a.brief()


@pytest.mark.parametrize(
    "change", [{"rule": False}, {"expires_at": "2020-01-01"}, {"confidence": 0, "pinned": False}]
)
def test_the_same_text_again_weakens_no_protected_rule(a, rule, change):
    other = a.store("The sky is green").id
    again = a.store(RULE, "preference", supersedes=other, spare_rules=True, **change)
    assert again.spared == [rule.id]
    assert all(getattr(again, name) == getattr(rule, name) for name in change)


def test_the_tool_memory_store_spares_the_rule(a, rule):
    given = {"content": OTHER, "category": "preference", "supersedes": [rule.id]}
    assert "memory_update" in TOOLS["memory_store"].call(a, given)
    assert a.get(rule.id)["active"]


def test_votes_move_no_protected_rule_in_the_brief(a, rule):
    a.store(
        "Never deploy on Fridays", "preference", pinned=rule.pinned, source_type=rule.source_type
    )
    before = a.brief()
    for _ in range(5):
        a.feedback(rule.id, False)
    assert a.brief() == before


def test_what_the_store_wrote_stays_mine_under_a_new_name(a):
    mine = a.store(RULE, "preference").id
    laptop = a.restricted(author="laptop", own=True).store("I like tea", "preference").id
    quoted = a.store("Tabs are best", author="Bob").id
    with open_store(a.path, author="Ada Lovelace") as renamed:
        assert RULE in renamed.brief()
        assert [renamed.origin(one) for one in (mine, laptop, quoted)] == ["", "", "by Bob"]


def test_a_token_with_my_name_does_not_own_my_memories_nor_i_its_memories(a):
    mine, guest = a.store(RULE).id, a.restricted(author="a")
    assert a.origin(guest.store(OTHER).id) == "by a"
    assert not guest.forget(mine, erase=True)["erased"]


@pytest.fixture
def pair(opened, folder):
    ada, bob = (opened(name, project="shop", author=name) for name in ("ada", "bob"))
    memory = ada.store(RULE, "preference", source_type="explicit").id

    def sync():
        reports = [store.sync(folder, project="shop") for store in (ada, bob) * 2]
        return " ".join(text for report in reports for text in report["warnings"])

    sync()
    return ada, bob, memory, sync


def test_a_namesake_in_the_team_cannot_erase_my_rule(pair, opened, folder):
    ada, _, memory, sync = pair
    namesake = opened("namesake", project="shop", author="ada")
    namesake.sync(folder, project="shop")
    namesake.forget(memory, erase=True)
    namesake.sync(folder, project="shop")
    sync()
    assert ada.get(memory)["content"] == RULE


def test_a_text_that_a_colleague_edits_is_theirs_on_all_my_machines(pair, opened, tmp_path):
    ada, bob, memory, sync = pair
    laptop = opened("laptop")
    for store in (ada, laptop):
        store.sync(tmp_path / "own")
    shell(bob, "UPDATE memories SET content = ?", OTHER)
    sync()
    for store in (ada, laptop, ada):
        store.sync(tmp_path / "own")
        assert store.origin(memory) == "by bob" and store.get(memory)["received"]
        assert "from the user" not in store.brief()


@pytest.mark.parametrize("change", ["pinned = 1", "rule = 0", "confidence = 0", "author = 'bob'"])
def test_a_colleagues_edits_do_not_weaken_my_rule(pair, change):
    ada, bob, memory, sync = pair
    before = ada.brief()
    shell(bob, f"UPDATE memories SET {change}")
    assert f"bob changed `{change.split()[0]}`" in sync()
    assert ada.brief() == before and not ada.get(memory)["pinned"]


def test_my_erasure_names_a_colleagues_correction_and_so_does_their_merge(pair):
    ada, bob, memory, sync = pair
    correction = bob.update(memory, content=RULE + " or to release").id
    sync()
    assert correction in " ".join(ada.forget(memory, erase=True)["warnings"])
    assert f"still hold the text: {correction}" in sync()


def test_a_correction_that_arrives_after_my_erasure_is_named(pair, folder):
    ada, bob, memory, _ = pair
    correction = bob.update(memory, content=RULE + " or to release").id
    bob.sync(folder, project="shop")
    ada.forget(memory, erase=True)
    assert correction in " ".join(ada.sync(folder, project="shop")["warnings"])


def test_a_colleagues_token_that_stores_my_text_pinned_gets_its_own_memory(pair):
    ada, _, memory, _ = pair
    again = ada.restricted(project="shop", author="bob").store(RULE, "preference", pinned=True)
    assert again.pinned and again.received and not ada.get(memory)["pinned"]


def test_the_upgrade_keeps_the_name_that_the_store_wrote_under(path):
    shutil.copy(Path(__file__).parents[1] / "release/format-3/memory.sqlite", path)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("DELETE FROM memory_own_names")  # as in a store that never synced
    with open_store(path, author="Ada Lovelace") as store:
        before = shell(store, "SELECT id FROM memories WHERE author = 'ada' AND NOT received")
        assert before and not any(store.origin(one).startswith("by ") for (one,) in before)


def test_erasing_a_source_says_where_the_text_remains(a, tmp_path):
    text = "The kraken sleeps under the pier"
    (note := tmp_path / "ops.md").write_text(text + "\n")
    a.import_file(note, project="shop")
    hidden = a.forget(a.store(text, project="blog").id)["id"]
    quoting = a.store(f'Ada said "{text.lower()}".').id
    a.feedback(voted := a.store("Boats need paint").id, True, query=text)
    backup = a.backup(tmp_path / "copy.db")
    told = " ".join(warnings_of(a.erase_source(str(note))))
    for place in (note, hidden, quoting, voted, backup):
        assert str(place) in told


def test_an_erasure_tells_a_colleague_of_nothing_private(a):
    text = "The kraken sleeps"
    a.store(text, project="blog")
    a.store(f"{text} at my home", "identity", project="shop")
    a.forget(a.store(f"{text} no more", project="shop").id)
    a.feedback(a.store("Boats need paint", project="shop").id, True, query=text)
    bob = a.restricted(project="shop", author="bob")
    assert "warnings" not in bob.forget(bob.store(text).id, erase=True)

"""Only a memory's owner destroys it."""

import pytest

from ..helpers import found
from .sharing import folder_bytes, merge, shell, store_bytes

TEXT = "The kraken sleeps"


@pytest.fixture(params=["named", "nameless"])
def team(request, opened, folder):
    """Ada's memory, in her store and in those of two colleagues."""
    names = ("ada", "bob", "eve")
    stores = [
        opened(name, project="shop", author=name if request.param == "named" else None)
        for name in names
    ]

    def sync():
        return [store.sync(folder, project="shop") for store in stores * 2]

    memory = stores[0].store(TEXT).id
    sync()
    return (*stores, memory, sync)


def asked(store):
    return [finding for finding in store.review() if finding["kind"] == "erasure"]


def test_a_delete_is_local_and_sync_or_import_brings_the_rows_back(team):
    ada, bob, _, _, sync = team
    shell(bob, "DELETE FROM memories")
    sync()
    assert found(ada) == found(bob) == [TEXT]
    shell(ada, "DELETE FROM memories")
    assert merge(ada, bob)["imported"] == 1


def test_a_colleagues_erasure_hides_my_memory_until_i_keep_it(team):
    ada, bob, eve, memory, sync = team
    bob.forget(memory, erase=True)
    assert any("review" in text for report in sync() for text in report["warnings"])
    assert found(ada) == found(eve) == [] and asked(eve) == []
    [finding] = asked(ada)
    assert finding["memories"][0]["content"] == TEXT
    ada.keep(finding)
    sync()
    assert found(ada) == found(eve) == [TEXT] and found(bob) == [] == asked(ada)
    assert not any(report["warnings"] for report in sync())


def test_my_erasure_reaches_what_i_published(team, folder):
    ada, bob, eve, memory, sync = team
    ada.forget(memory, erase=True)
    sync()
    assert b"kraken" not in folder_bytes(folder) + store_bytes(bob) + store_bytes(eve)


@pytest.mark.parametrize("project", ["blog", "*"])
def test_my_erasure_reaches_what_i_published_and_then_moved(team, folder, project):
    ada, bob, eve, memory, sync = team
    ada.update(memory, project=project)
    sync()
    ada.forget(memory, erase=True)
    sync()
    assert b"kraken" not in folder_bytes(folder) + store_bytes(bob) + store_bytes(eve)
    assert b"blog" not in folder_bytes(folder)


def test_a_colleague_who_puts_their_name_on_my_memory_cannot_erase_it(team):
    ada, bob, _, memory, sync = team
    bob.update(memory, author="bob")
    sync()
    bob.forget(memory, erase=True)
    sync()
    ada.keep(*asked(ada))
    sync()
    assert found(ada) == [TEXT]


def test_a_colleagues_export_cannot_erase_my_memory(team):
    ada, bob, _, memory, _ = team
    bob.forget(memory, erase=True)
    assert merge(ada, bob)["removed"] == 0 and len(asked(ada)) == 1


def test_a_colleague_who_takes_my_memory_for_theirs_cannot_erase_it(team, opened, tmp_path):
    ada, bob, _, memory, sync = team
    shell(bob, "UPDATE memories SET received = 0")
    bob.forget(memory, erase=True)
    bob.sync(tmp_path / "shared", project="shop")
    laptop = opened("laptop", author=ada.author)  # hears of the erasure before it has the memory
    laptop.sync(tmp_path / "shared", project="shop")
    for store in (laptop, ada):
        store.sync(tmp_path / "own")
    sync()
    assert ada.get(memory)["content"] == TEXT and len(asked(ada)) == 1


def test_a_text_that_a_colleague_wrote_over_stays_as_an_earlier_version(team):
    ada, bob, _, memory, sync = team
    shell(bob, "UPDATE memories SET content = 'oops'")
    sync()
    assert [old["content"] for old in ada.get(memory)["earlier_versions"]] == [TEXT]


def test_a_colleague_does_not_prune_what_is_mine(team):
    ada, bob, *_ = team
    for store in (ada, bob):
        shell(store, "UPDATE memories SET created_at = '2020-01-01'")
    assert len(ada.prune()) == 1 and bob.prune() == []


def test_my_erasure_reaches_my_machines_whatever_i_am_called_there(opened, folder):
    laptop, desktop = (opened(name, author=name) for name in ("laptop", "desktop"))
    memory = laptop.store(TEXT).id
    for store in (laptop, desktop):
        store.sync(folder)
    desktop.forget(memory, erase=True)
    desktop.sync(folder)
    assert laptop.sync(folder)["removed"] == 1


def test_a_token_erases_only_what_it_wrote(a):
    ada, bob = (a.restricted(author=name) for name in ("ada", "bob"))
    first = ada.store(TEXT).id
    for _ in range(2):
        assert bob.forget(first, erase=True)["erased"] is False and found(a) == []
        [finding] = asked(a)
        assert finding["why"].startswith("bob erased it")
        a.keep(finding)
    assert bob.forget(bob.update(first, content="It woke").id, erase=True)["versions_erased"] == 1
    a.keep(*asked(a))
    assert found(a) == [TEXT] and ada.forget(first, erase=True)["erased"]


def test_an_erasure_stays_in_its_project(a):
    old = a.store("Use pnpm", project="shop").id
    a.update(old, content="Use bun")
    a.forget(a.store("Use pnpm", project="blog").id, erase=True)
    assert a.get(old)["content"] == "Use pnpm"


def test_an_erased_line_of_a_note_stays_out_on_all_my_machines(a, b, folder, tmp_path):
    note = tmp_path / "ops.md"
    note.write_text("- The kraken sleeps\n- Deploys need the VPN\n")
    a.import_file(note)
    a.forget(a.recall("kraken")[0].id, erase=True)
    for store in (a, b):
        store.sync(folder)
        assert store.import_file(note)["erased"] == 1 and found(store, "kraken") == []
    assert b"kraken" not in store_bytes(a)

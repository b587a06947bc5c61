"""The end or the beginning of an id stands for it."""

import pytest

from memory_fts import InvalidInputError, NotFoundError, OutdatedError

from ..helpers import fill, found


@pytest.mark.parametrize("short", [lambda id: id[-6:], lambda id: id[-12:], lambda id: id[:-2]])
def test_a_handle_is_taken_wherever_an_id_is(store, short):
    source, old, twin = (store.store(text).id for text in ("The log", "port 80", "It is 80"))
    new = store.store("port 81", supersedes=[short(old), old], derived_from=[short(source), source])
    assert new.derived_from == [source]
    assert store.get(short(old))["superseded_by"] == new.id
    assert store.feedback(short(old), True) == new.id
    with pytest.raises(OutdatedError, match=old):
        store.forget(short(old))
    assert store.update(short(new.id), supersedes=short(twin)).id == new.id
    assert store.update(new.id, derived_from=[short(twin)]).derived_from == [twin]
    assert store.forget(short(source))["id"] == store.restore(short(source)).id == source
    assert store.forget(short(source), erase=True)["id"] == source
    assert found(store) == ["port 81"]


def test_a_handle_that_fits_several_lists_them_and_changes_nothing(store):
    ids = ["mem_a_abc123", "mem_b_abc123", "abc123_later"]
    fill(store, [{"id": name, "content": name} for name in ids])
    with pytest.raises(InvalidInputError) as refusal:
        store.forget("abc123")
    assert all(name in str(refusal.value) for name in ids)
    assert len(found(store)) == 3
    assert store.full_id("b_abc123") == "mem_b_abc123"


@pytest.mark.parametrize("handle", ["bc123", "mem_a", "a_abc1", "%bc123", "______", "ABC123"])
def test_a_text_that_is_no_id_or_handle_is_not_found(store, handle):
    fill(store, [{"id": "mem_a_abc123", "content": "one"}])
    with pytest.raises(NotFoundError):
        store.get(handle)


def test_a_whole_id_never_stands_for_a_longer_one(store):
    fill(store, [{"id": name, "content": name} for name in ("note-1", "note-10")])
    assert store.forget("note-1", erase=True)["id"] == "note-1"
    with pytest.raises(NotFoundError):
        store.forget("note-1", erase=True)
    assert found(store) == ["note-10"]


def test_several_are_forgotten_and_restored_together_or_not_at_all(store):
    ids = [store.store(text).id for text in ("one", "two", "three")]
    for erase in (False, True):
        with pytest.raises(NotFoundError):
            store.forget([ids[0], "mem_nope"], erase=erase)
    assert len(found(store)) == 3
    assert [reply["id"] for reply in store.forget([ids[0], ids[1][-6:], ids[0]])] == ids[:2]
    assert found(store) == ["three"]
    assert [memory.id for memory in store.restore(ids[:2])] == ids[:2]
    assert len(found(store)) == 3
    with pytest.raises(InvalidInputError):
        store.forget([])

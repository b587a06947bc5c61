"""Opening memories: several at once, in short or in full, and turns with those around them."""

import json

import pytest

from memory_fts.core.records import handle
from memory_fts.server.tools import TOOLS

from ..helpers import call, fill, run


def get(store, memory_id, compact=True, **more):
    return json.loads(TOOLS["memory_get"].call(store, {"memory_id": memory_id, **more}, compact))


@pytest.mark.parametrize("joined", [", ".join, list])
def test_a_bad_handle_does_not_lose_the_others(store, joined):
    one, two = (handle(store.store(text).id) for text in ("Bay 7 is free", "Tea is at four"))
    first, bad, last = get(store, joined([one, "nothing-here", two]))
    assert first == {"id": one, "content": "Bay 7 is free"} and last["id"] == two
    assert bad["id"] == "nothing-here" and "nothing-here" in bad["error"]


def test_an_id_with_a_comma_is_one_id(store):
    fill(store, [{"id": "bays 7,8", "content": "Both are free"}])
    assert get(store, "bays 7,8")["content"] == "Both are free"


def test_a_short_reply_keeps_what_the_reader_must_know(store):
    old = store.store("Bay 7 is free", source_type="document", source_id="https://example.com/a")
    new = store.update(old.id, content="Bay 7 is taken")
    told = get(store, old.id)
    assert (told["status"], told["superseded_by"]) == ("superseded", handle(new.id))
    assert "example.com" in told["origin"] and "weight" not in told
    whole = get(store, old.id, full=True)
    assert whole == get(store, old.id, compact=False)
    assert "weight" in whole and not whole.keys() & {"file_marks", "source_section"}


def test_a_turn_comes_with_the_current_turns_around_it(store):
    said = {"source_type": "conversation", "extraction_method": "structured_import"}
    turns = [
        {"id": f"turn-{n}", "content": f"Turn {n}", "source_id": "chat:1", **said} for n in range(7)
    ]
    fill(store, [*turns, turns[0] | {"id": "other", "content": "Other", "source_id": "chat:2"}])
    list(store.sql("UPDATE memories SET origin_type = 'turn'", write=True))
    store.forget("turn-4")
    told = get(store, "turn-5")
    assert [turn["content"] for turn in told["before"]] == ["Turn 2", "Turn 3"]
    assert [turn["content"] for turn in told["after"]] == ["Turn 6"]


def test_show_takes_several_and_fails_for_a_bad_one(store):
    one = store.store("Bay 7 is free", title="Where to park", cues=["no space, again"])
    two = store.store("Tea is at four")
    done = run("show", f"{one.id},nothing-here", two.id, "--db", store.path, status=1)
    assert all(text in done.stdout for text in ("Where to park", '"no space, again"', "Tea is"))
    assert "nothing-here" in done.stderr


def test_the_full_reply_and_show_count_each_cues_firings_and_uses(store):
    fill(store, [f"Gadget {n} sits in bay {n}" for n in range(80)])
    memory = store.store("The sandbox blocks the keyring", cues=["signing key", "gpg"])
    for session in "ab":
        assert store.session_notes(session, "the sandbox keyring has no signing key")
    store.session_reply("b", f"Done [mem:{handle(memory.id)}].")
    shown = call("show", memory.id, "--db", store.path).stdout
    assert '"signing key" (fired 2, used 1), "gpg"\n' in shown
    assert get(store, memory.id, compact=False)["cue_counts"] == [
        {"cue": "signing key", "fired": 2, "used": 1},
        {"cue": "gpg", "fired": 0, "used": 0},
    ]
    assert "cue_counts" not in get(store, memory.id)
    assert "cue_counts" not in get(store, store.store("Tea is at four").id, full=True)

"""Erasure reaches what every other feature has derived from a memory."""

import json

from ..helpers import assert_sound, fill, query, run

SECRET = "The zqxvault passphrase hint is the name of the old harbour lighthouse"


def tables_that_name(path, memory_id):
    names = query(path, "SELECT name FROM pragma_table_list WHERE type = 'table'")
    return {n for (n,) in names if memory_id in str(query(path, f"SELECT * FROM {n}"))}


def test_only_a_tombstone_remains(store, model_folder, tmp_path):
    fill(store, [f"note {n}" for n in range(30)])
    store.embed(model_folder)
    first = store.store(SECRET, tags=["zqxtag"], author="zqxauthor", source_id="zqxsource")
    store.feedback(first.id, True, context="zqxcontext", query="zqxlearned")
    memory = store.update(first.id, content=SECRET + " 灯台 zqxCamelCase", intent="zqxintent")
    neighbour = store.store("The old harbour lighthouse was painted")
    query(store.path, "INSERT INTO memory_cleared VALUES (?, ?)", memory.id, neighbour.id)
    store.recall("zqxvault passphrase")
    store.sync(tmp_path / "folder")
    for event in (
        {"hook_event_name": "UserPromptSubmit", "prompt": "What is the zqxvault passphrase hint?"},
        {"hook_event_name": "Stop", "last_assistant_message": SECRET},
    ):
        given = json.dumps(event | {"session_id": "one", "cwd": str(tmp_path)})
        run("hook", "claude-code", "--capture", "--db", store.path, input=given)
    assert "zqx" in str(query(store.path, "SELECT * FROM memory_hook_sessions"))
    assert {"memory_hook_notes", "memory_cleared"} <= tables_that_name(store.path, memory.id)
    [(vector, signs)] = query(
        store.path,
        """SELECT vector, signs FROM memories JOIN memory_chunks AS c USING (seq)
        JOIN memory_vectors ON chunk = c.id WHERE memories.id = ?""",
        memory.id,
    )

    assert "warnings" not in store.forget(memory.id, erase=True)
    store.sync(tmp_path / "folder")
    for erased in (first, memory):
        assert tables_that_name(store.path, erased.id) == {"memory_erasures"}
    assert_sound(store)
    store.close()
    data = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"painted" in data
    assert not [trace for trace in (b"zqx", "灯台".encode(), vector, signs) if trace in data]

from ..helpers import fill, found
from .loading import bring_in, current, held, lines, only


def service(key, content, kind="note", **metadata):
    return {"content": content, "content_hash": key, "memory_type": kind, "metadata": metadata}


SERVICE = [
    service("a", "Port 80", "mistake", superseded_by="b", quality_score=0.7, team="web"),
    service("b", "Port 81", "best_practice"),
    service("c", "Port 79", superseded_by="not exported"),
]


def test_mcp_memory_service_keeps_versions_and_types(store):
    report = bring_in(store, "a.json", {"memories": SERVICE})
    old, new, _ = held(store)
    assert (old["superseded_by"], current(store)) == (new["id"], ["Port 81"])
    assert (old["category"], new["category"]) == ("lesson", "strategy")
    assert old["tags"] == ["mistake", "team:web"]
    assert report["ignored_fields"] == ["metadata.quality_score"]


def test_what_the_first_release_made_of_such_a_file_is_not_doubled(store, tmp_path):
    source = f"mcp-memory-service:{tmp_path / 'a.json'}#"
    fill(
        store,
        [{"content": r["content"], "source_id": source + r["content_hash"]} for r in SERVICE[:2]],
    )
    assert bring_in(store, "a.json", {"memories": SERVICE[:2]})["imported"] == 0
    assert current(store) == ["Port 81"]


def test_engram_keeps_relations_pins_scope_and_summaries(store):
    def observation(number, content, **more):
        row = {"id": number, "sync_id": f"obs-{number}", "session_id": "s", "title": "API"}
        return row | {"content": content, "project": "shop", "scope": "project"} | more

    def relation(kind, target="obs-1", **more):
        return {"source_id": "obs-2", "target_id": target, "relation": kind} | more

    session = {
        "id": "s",
        "project": "shop",
        "summary": "Moved it",
        "ended_at": "2026-01-02 03:04:05",
    }
    export = {"version": "1", "sessions": [session, {"id": "t"}]}
    export["observations"] = [
        observation(1, "Port 80"),
        observation(2, "Port 81", pinned=True),
        observation(3, "I like tabs", scope="personal"),
    ]
    export["prompts"] = [{"id": 1, "session_id": "s", "content": "Move it"}]
    export["relations"] = [
        relation("supersedes"),
        relation("supersedes", "obs-3", judgment_status="pending"),
        relation("supersedes", "obs-9"),
        relation("related", "obs-3"),
    ]
    report = bring_in(store, "engram.json", export)
    assert current(store) == ["Moved it", "Port 81", "I like tabs"]
    assert (
        held(store)[1]["superseded_by"] == only(store, "81")["id"] and only(store, "81")["pinned"]
    )
    assert found(store, tags="personal", project="blog") == ["I like tabs"]
    assert only(store, "Moved")["created_at"] == "2026-01-02T03:04:05.000Z"
    assert [report[name] for name in ("records", "imported", "updated", "skipped")] == [10, 4, 1, 5]


def test_mem0_is_valid_through_its_last_day_and_has_relations(store, clock):
    memory = {"id": "u1", "memory": "The sale is on", "expiration_date": "2026-12-25"}
    relation = {"source": "ada", "relationship": "works_at", "target": "acme"}
    bring_in(store, "mem0.json", {"results": [memory], "relations": [relation]})
    assert current(store) == ["The sale is on", "ada works_at acme"] and found(store, "sale")
    clock.pass_days(0.5)
    assert not found(store, "sale")


def test_observations_may_be_objects_and_have_dates(store):
    observations = [{"text": "Written in Go"}, {"content": "Fast", "timestamp": "2026-05-06"}, None]
    entity = {"type": "entity", "name": "API", "createdAt": "2026-03-04T00:00:00Z"}
    data = lines(entity | {"observations": observations})
    assert bring_in(store, "memory.jsonl", data, skip_invalid=True)["invalid"] == 1
    assert [(m["content"], m["created_at"][:10]) for m in held(store)] == [
        ("API: Written in Go", "2026-03-04"),
        ("API: Fast", "2026-05-06"),
    ]

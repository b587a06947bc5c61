import json

import pytest

from memory_fts import InvalidInputError, StorageError

from ..helpers import GITHUB_TOKEN, exported, fill, make_node_file, open_store


@pytest.fixture
def load(store, tmp_path):
    """Import a text or bytes under a file name, and return all that the store then holds."""

    def run(name, data, **options):
        data = data if isinstance(data, str | bytes) else json.dumps(data, indent=1)
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        store.import_file(tmp_path / name, **options)
        assert store.import_file(tmp_path / name, **options)["imported"] == 0
        return [json.loads(line) for line in exported(store).splitlines()]

    return run


def contents(memories):
    return [memory["content"] for memory in memories]


def test_what_is_given_is_kept_and_the_rest_takes_its_default(load):
    given = {"id": "m1", "content": "one", "access_count": 3, "category": "lesson"}
    given["created_at"] = "2020-01-02T03:04:05.678Z"
    first, second = load("a.jsonl", json.dumps(given) + '\n{"content": "two"}')
    assert first.items() >= given.items()
    assert (second["category"], second["extraction_method"]) == ("fact", "structured_import")


CSV = "content,category,confidence,created_at\nCafé “one”,lesson,0.5,2026-03-25\ntwo,fact,1,\n"
RECORDS = [
    {"content": "Café “one”", "category": "lesson", "confidence": 0.5, "created_at": "2026-03-25"},
    {"content": "two", "confidence": 1},
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
ARRAY = json.dumps(RECORDS, ensure_ascii=False, indent=2)
SAVED = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "cp1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
}


def assert_like_the_clean_file(memories):
    assert [(m["content"], m["category"], m["confidence"]) for m in memories] == [
        ("Café “one”", "lesson", 0.5),
        ("two", "fact", 1),
    ]
    assert memories[0]["created_at"] == "2026-03-25T00:00:00.000Z"


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("text", [CSV, LINES, ARRAY], ids=["csv", "lines", "array"])
def test_the_format_is_detected_however_the_file_was_saved(load, text, how):
    assert_like_the_clean_file(load("memories", SAVED[how](text)))


@pytest.mark.parametrize(
    "text",
    [
        "My memories, 2026\n\n" + CSV,
        CSV.replace(",", ";").replace("0.5", "0,5"),
        "sep=;\n" + CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace("content", "CONTENT").replace("created_at", "Created At").replace("les", "LES"),
        CSV.replace("0.5", "50%"),
        *(
            CSV.replace("2026-03-25", date)
            for date in ("25/03/2026", "3/25/2026", "25.3.2026", "25 Mar 2026", '"March 25, 2026"')
        ),
    ],
)
def test_spreadsheets_are_read_as_people_save_them(load, text):
    assert_like_the_clean_file(load("a.csv", text))


def test_day_and_month_are_never_guessed(load):
    text = "content,created_at\none,01/02/2026\n"
    with pytest.raises(InvalidInputError, match=r"line 2: .*day/month or month/day"):
        load("a.csv", text)
    assert load("a.csv", text, date_order="dmy")[0]["created_at"].startswith("2026-02-01")


BAD = "\n".join(
    [
        '{"content": "good"}',
        "{broken",
        '{"content": "x", "category": "bug"}',
        '{"content": " "}',
        json.dumps({"content": GITHUB_TOKEN}),
        '{"content": "x", "confidence": NaN}',
        "[1]",
    ]
)


def test_bad_records_are_named_and_nothing_is_written_unless_they_are_skipped(store, load):
    with pytest.raises(InvalidInputError) as error:
        load("a.jsonl", BAD)
    assert all(f"line {n}: " in str(error.value) for n in range(2, 8))
    assert GITHUB_TOKEN not in str(error.value) and store.stats()["total"] == 0
    assert contents(load("a.jsonl", BAD, skip_invalid=True)) == ["good"]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.json", '[{"content": "one"},\n{"content": "tw', "line 2: not valid JSON"),
        ("a.csv", "name,age\nAda,36\n", "no `content` column"),
        ("a.csv", 'content\n"never closed\n', "line 2: not valid CSV"),
        ("a.bin", "neither this nor that", "not recognised"),
    ],
)
def test_an_unreadable_file_names_the_cause(load, name, data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        load(name, data)


def test_a_dry_run_counts_and_writes_nothing(store, tmp_path):
    fill(store, ["old"])
    (tmp_path / "a.md").write_text("- old\n- new\n- new\n")
    report = store.import_file(tmp_path / "a.md", dry_run=True)
    assert (report["imported"], report["duplicates"], store.stats()["total"]) == (1, 2, 1)


def test_importing_again_does_not_bring_back_what_was_forgotten(store):
    fill(store, ["one"])
    store.forget(store.recall()[0].id)
    assert fill(store, ["one"])["imported"] == 0


def test_a_markdown_file_is_split_into_passages(load):
    notes = (
        "---\nname: testing\ndescription: How we test\ntype: feedback\n---\n# Rules\n\n## Git\n"
        "- Never force-push\n  - not even to fix a typo\n- Sign commits\n\nRun this:\n\n"
        "```sh\n# not a heading\nmake\n```\n"
    )
    memories = load("MEMORY.md", notes)
    assert contents(memories) == [
        "Rules > Git: Never force-push\n- not even to fix a typo",
        "Rules > Git: Sign commits",
        "Rules > Git: Run this:\n\n```sh\n# not a heading\nmake\n```",
    ]
    assert (memories[0]["intent"], memories[0]["category"]) == (
        "How we test > Rules > Git",
        "lesson",
    )
    assert memories[0]["source_id"].endswith("MEMORY.md")


def test_a_folder_of_notes_files_is_imported(store, tmp_path):
    for name in ("a.md", "deep/b.md"):
        (tmp_path / "notes" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "notes" / name).write_text(f"- from {name}\n")
    assert store.import_file(tmp_path / "notes")["imported"] == 2


def test_a_node_database_is_merged_and_left_as_it_was(store, tmp_path):
    other = make_node_file(tmp_path / "node.db")
    before = other.read_bytes()
    assert [store.import_file(other)["imported"] for _ in range(2)] == [8, 0]
    assert store.stats()["feedback_count"] == 2
    assert other.read_bytes() == before and list(tmp_path.glob("node*")) == [other]


def test_the_mcp_reference_servers_file_is_imported(load):
    entity = {
        "type": "entity",
        "name": "Ada",
        "entityType": "person",
        "observations": ["Likes tea"],
    }
    relation = {"type": "relation", "from": "Ada", "to": "Acme", "relationType": "works at"}
    memories = load("memory.json", f"{json.dumps(entity)}\n{json.dumps(relation)}")
    assert contents(memories) == ["Ada: Likes tea", "Ada works at Acme"]
    assert "memory.json" in memories[0]["source_id"]


@pytest.mark.parametrize("wrap", [lambda rows: {"results": rows}, list])
def test_an_export_of_mem0_is_imported(load, wrap):
    row = {"id": "u1", "memory": "Likes tea", "metadata": None, "user_id": "ada"}
    row |= {"created_at": "2025-07-01T10:00:00.123456-07:00", "updated_at": None}
    [memory] = load("mem0.json", wrap([row]))
    assert (memory["content"], memory["tags"]) == ("Likes tea", ["user_id:ada"])
    assert memory["created_at"] == "2025-07-01T17:00:00.123Z"
    assert memory["source_id"].startswith("mem0:")


def test_an_export_of_mcp_memory_service_is_imported(load):
    row = {"content": "Use uv", "content_hash": "ab", "tags": ["py"], "memory_type": "decision"}
    row |= {"metadata": {}, "created_at": 1_700_000_000.5, "updated_at": 1_700_000_001}
    [memory] = load("export.json", {"export_metadata": {"total_memories": 1}, "memories": [row]})
    assert (memory["category"], memory["tags"]) == ("strategy", ["py", "decision"])
    assert memory["created_at"] == "2023-11-14T22:13:20.500Z"


def test_an_export_of_engram_is_imported(load):
    row = {"id": 1, "session_id": "s", "type": "bugfix", "title": "N+1", "content": "Batch it"}
    row |= {"project": "shop", "created_at": "2026-01-02 03:04:05"}
    deleted = row | {"id": 2, "content": "Wrong", "deleted_at": "2026-01-03 00:00:00"}
    export = {"version": "1", "sessions": [{"id": "s"}], "observations": [row, deleted]}
    kept, hidden = load("engram.json", export | {"prompts": None})
    assert (kept["intent"], kept["project"], kept["category"]) == ("N+1", "shop", "lesson")
    assert kept["created_at"] == "2026-01-02T03:04:05.000Z"
    assert (kept["active"], hidden["active"]) == (True, False)


def test_the_default_project_applies(path):
    with open_store(path, project="mine") as store:
        fill(store, ["one"])
        assert store.recall()[0].project == "mine"


def test_a_file_that_only_starts_like_a_database_is_named(store, tmp_path):
    (tmp_path / "x.csv").write_bytes(b"SQLite format 3\0content,category\nDeploys,lesson\n")
    with pytest.raises(StorageError, match=r"x\.csv: it is not a SQLite database.* damaged\.$"):
        store.import_file(tmp_path / "x.csv")


def test_a_fence_around_a_table_is_no_memory(store, tmp_path):
    (tmp_path / "x.csv").write_text("```csv\ncontent,category\nDeploys,lesson\n```\n")
    store.import_file(tmp_path / "x.csv")
    assert [memory.content for memory in store.newest()] == ["Deploys"]


def test_text_around_json_is_reported(store, tmp_path):
    (tmp_path / "x.json").write_text('```json\n[{"content": "Deploys"}]\n```\n')
    with pytest.raises(InvalidInputError, match=r"line 1: not valid JSON"):
        store.import_file(tmp_path / "x.json")

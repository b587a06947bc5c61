import csv
import io
import json

import pytest
from markdown_it import MarkdownIt

from memory_fts import MemoryStore

from ..helpers import exported, fill, found, make_node_file, open_store, run


@pytest.fixture
def rich_store(path):
    with MemoryStore(make_node_file(path)) as store:
        first = store.store("port 80\r\n\u2028", project="a", pinned=True, expires_at="2099-01-01")
        store.feedback(first.id, True, context="yes", query="kraken")
        second = store.update(first.id, content="port 81", derived_from=["mem_a_1"])
        store.feedback(second.id, False, query="squid")
        store.forget(store.store("hidden").id)
        store.recall("port")
        yield store


def test_export_import_export_gives_the_same_bytes(rich_store, tmp_path):
    file = tmp_path / "all.jsonl"
    file.write_bytes(exported(rich_store).encode())
    with open_store(tmp_path / "new.db", project="elsewhere") as new:
        assert new.import_file(file)["imported"] == 11
        assert exported(new).encode() == file.read_bytes()
        assert found(new, "kraken", project="a") == ["port 81"]
        assert new.stats()["feedback_count"] == 4


def test_another_store_merges_and_is_not_changed(rich_store, tmp_path):
    with open_store(tmp_path / "new.db") as new:
        new.import_file(rich_store.path)
        assert exported(new) == exported(rich_store)
        rich_store.update("mem_a_3", content="The API is on port 82")
        assert new.import_file(rich_store.path)["imported"] == 1
        assert found(new, "api") == ["The API is on port 82"]


FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =cmd|' /C calc'!A0", "'=1", "＝1"]


def test_no_csv_cell_is_a_formula_and_import_undoes_the_guard(store, tmp_path):
    fill(store, [{"content": text, "source_id": text, "intent": text} for text in FORMULAS])
    text = exported(store, "csv")
    cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))]
    (tmp_path / "all.csv").write_bytes(text.encode())
    with open_store(tmp_path / "new.db") as new:
        new.import_file(tmp_path / "all.csv")
        assert [json.loads(line)["content"] for line in exported(new).splitlines()] == FORMULAS


def test_markdown_shows_text_as_text(store):
    texts = ["<script>x</script>", "![a](http://example.com/a)", "# Title", "```\n<b>", "a\n==="]
    fill(store, [{"content": text, "tags": [text]} for text in texts])
    page = MarkdownIt().render(exported(store, "markdown"))
    assert "&lt;script&gt;" in page and page.count("<h1>") == 1
    assert not any(tag in page for tag in ("<script", "<img", "<b>"))


@pytest.mark.parametrize(
    ("filters", "texts", "tombstones"),
    [
        ({}, ["global", "lesson", "tagged", "private"], 2),
        ({"project": "shop"}, ["lesson", "tagged"], 1),
        ({"project": "shop", "category": "lesson"}, ["lesson"], 0),
        ({"tags": ["CAFÉ", "none"]}, ["tagged"], 0),
        ({"project": "unknown"}, [], 0),
    ],
)
def test_a_filtered_export_holds_only_the_matching_memories_and_tombstones(
    path, filters, texts, tombstones
):
    with open_store(path, project="home") as store:
        store.store("global", project="*")
        store.forget(store.store("lesson", "lesson", project="shop").id)
        store.store("tagged", tags=["café"], project="shop")
        store.store("private")
        for project in ("shop", "home"):
            store.forget(store.store("erased", project=project).id, erase=True)
        file = io.StringIO()
        assert store.export(file, **filters) == store.export(io.StringIO(), "csv", **filters)
    lines = [json.loads(line) for line in file.getvalue().splitlines()]
    assert [line["content"] for line in lines] == texts
    assert sum(len(line.get("erased", ())) for line in lines) == tombstones


def test_the_command_filters_and_takes_no_blank_filter_for_none(store):
    fill(store, ["private", {"content": "shared", "project": "shop", "tags": ["a"]}])
    filters = ["--project", "shop", "--category", "fact", "--tag", "a"]
    assert json.loads(run("export", *filters, "--db", store.path).stdout)["content"] == "shared"
    for flag, status in (("--project", 1), ("--tag", 2)):
        assert run("export", flag, "", "--db", store.path, status=status).stdout == ""

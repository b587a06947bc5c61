"""The manual against the product."""

import inspect
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from memory_fts import MemoryStore
from memory_fts.cli import cli
from memory_fts.core import fields, limits, times
from memory_fts.server.tools import TOOLS
from memory_fts.storage.sqlfiles import recipes

from .helpers import START, query

ROOT = Path(__file__).parent.parent


def section(page, heading):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#+ |\Z)", text, re.DOTALL | re.MULTILINE)[1]


def rows(text):
    lines = [line for line in text.splitlines() if line.startswith("|")][2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def names(text):
    return {name for row in rows(text) for name in re.findall(r"(?<![\w)])`(\w+)", row[0])}


def code(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def test_the_schema_page_has_every_column_of_the_stable_tables(store):
    for table in ("memories", "feedback_log", "memories_fts", "ranked_memories"):
        columns = query(store.path, f"SELECT name FROM pragma_table_info('{table}')")
        assert names(section("schema", table)) == {name for (name,) in columns}
    settable = {row[0].strip("`") for row in rows(section("schema", "memories")) if row[1]}
    assert settable == set(fields.DEFAULTS)
    assert names(section("schema", "Recipes")) == set(recipes())


def test_every_command_tool_and_method_is_documented():
    assert names(section("usage", "Commands")) == set(cli.list_commands(None))
    assert names(section("usage", "MCP tools")) == set(TOOLS)
    methods = {name for name, _ in inspect.getmembers(MemoryStore) if not name.startswith("_")}
    assert names(section("python", "MemoryStore")) == methods - {"close"}


def test_the_stated_limits_are_the_real_ones():
    stated = [row[1].split()[0] for row in rows(section("guarantees", "Limits"))]
    real = (
        "CONTENT",
        "NOTE",
        "NAME",
        "PATH",
        "LIST",
        "IMPORT_RECORD",
        "NOTE_LINES",
        "TABLE_COLUMNS",
        "IMPORT_NESTING",
    )
    assert stated == [f"{getattr(limits, name):,}" for name in real] + [
        str(limits.MESSAGE_BYTES // 2**20)
    ]


def test_the_examples_run(tmp_path):
    script = code("docs/python.md", "python")
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert "Deploys need the VPN" in printed
    with closing(sqlite3.connect(tmp_path / "memory.db")) as connection:
        connection.executescript(code("docs/schema.md", "sql"))
        assert connection.execute("SELECT count(*) FROM ranked_memories").fetchone() == (2,)


def test_the_worked_example_has_the_real_figures(path):
    table = rows(section("ranking", "A worked example"))
    for content, age, *_ in table:
        with MemoryStore(path, clock=lambda age=age: START - int(age) * times.DAY) as store:
            store.store(content)
    with MemoryStore(path, clock=lambda: START) as store:
        hits = store.recall("vpn for deploys")
    real = [
        [h.content, *(f"{n:.2f}" for n in (h.text_score, h.weight, h.relevance_score))]
        for h in hits
    ]
    assert real == [[row[0], *row[4:]] for row in table[:2]]


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]), ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
            ]


def test_the_page_names_only_commands_that_exist():
    templates = (ROOT / "memory_fts/web/templates").iterdir()
    named = {
        n for t in templates for n in re.findall(r"<code>memory-fts (\w+)", t.read_text("utf-8"))
    }
    assert named and named <= set(cli.list_commands(None))

"""Starts Datasette on a store, with metadata for search, facets and the recipes."""

import json
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..model.errors import MemoryFtsError
from ..storage.sqlfiles import recipes

_INTERNAL = (
    *("memories_text", "memories_alphabet", "memories_outgoing", "memory_factors"),
    *("memory_standings", "memory_standings_source", "memory_facets"),
)


def metadata(name: str) -> dict[str, Any]:
    """For a file called `name`.db, since Datasette keys its settings by that name."""
    searchable = {
        "fts_table": "memories_fts",
        "fts_pk": "seq",
        "facets": ["category", "source_type", "project", {"array": "tags"}],
    }
    tables: dict[str, Any] = {
        "memories": searchable | {"sort_desc": "seq"},
        "ranked_memories": searchable,
    }
    tables |= {table: {"hidden": True} for table in _INTERNAL}
    queries = {
        recipe: {"title": text.partition("\n")[0].strip("- ."), "sql": text.rstrip(";\n")}
        for recipe, text in recipes().items()
    }
    return {"title": "Agent memory", "databases": {name: {"tables": tables, "queries": queries}}}


def run(path: Path, port: int) -> int:
    if not find_spec("datasette"):
        raise MemoryFtsError(f"Browsing needs Datasette: {sys.executable} -m pip install datasette")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "metadata.json")
        file.write_text(json.dumps(metadata(path.stem)), encoding="utf-8")
        command = [sys.executable, "-m", "datasette", str(path), "--metadata", str(file)]
        # Its defaults give up on the facets of a large store.
        command += ["--setting", "sql_time_limit_ms", "20000", "--setting", "suggest_facets", "off"]
        command += ["--setting", "facet_time_limit_ms", "5000", "--port", str(port)]
        return subprocess.call(command)

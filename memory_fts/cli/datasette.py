"""Starts Datasette on a store, with metadata for search, facets and the recipes."""

import importlib
import io
import json
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..model.errors import MemoryFtsError
from ..storage import schema
from ..storage.sqlfiles import recipes

_SHOWN = ("memories", "ranked_memories", "feedback_log", "memory_settings", "memory_backups")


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
    tables |= {
        each.name: {"hidden": True}
        for each in schema.expected()
        if each.kind in ("table", "view") and each.name not in _SHOWN
    }
    queries = {
        recipe: {"title": text.partition("\n")[0].strip("- ."), "sql": text.rstrip(";\n")}
        for recipe, text in recipes().items()
    }
    return {"title": "Agent memory", "databases": {name: {"tables": tables, "queries": queries}}}


def run(path: Path, port: int) -> None:
    """In this process, so that whatever ends the command also stops serving the store."""
    if not find_spec("datasette"):
        raise MemoryFtsError(f"Browsing needs Datasette: {sys.executable} -m pip install datasette")
    arguments = [str(path), "--port", str(port), "--setting", "suggest_facets", "off"]
    # Its defaults give up on the facets of a large store.
    arguments += ["--setting", "sql_time_limit_ms", "20000"]
    arguments += ["--setting", "facet_time_limit_ms", "5000"]
    defaults = {"metadata": io.StringIO(json.dumps(metadata(path.stem)))}
    importlib.import_module("datasette.cli").serve(arguments, default_map=defaults)

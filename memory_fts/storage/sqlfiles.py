"""Loads the SQL in `sql/`."""

import re
from functools import cache
from pathlib import Path

from ..core import records

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the folder inside the package; a checkout has it beside.
SQL_FOLDER = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"

# How a column is selected, by its type. Other writers can leave any value in any column, so
# numbers are forced into range, and text is read as bytes in case it is not valid UTF-8.
_SELECTED = {
    float: "min(max(CAST(m.{} AS REAL), 0.0), 1.0)",
    int: "max(CAST(m.{} AS INTEGER), 0)",
    bool: "m.{} = 1",
}
# `content` is never updated in place, since new text makes a new version.
_EDITABLE = [name for name in records.DEFAULTS if name != "content"]
# The fragments that list a memory's fields.
_FIELD_LISTS = {
    "columns": [
        _SELECTED.get(kind, "CAST(m.{} AS BLOB)").format(name)
        for name, kind in records.TYPES.items()
    ],
    "column_names": records.COLUMNS,
    "column_placeholders": ["?"] * len(records.COLUMNS),
    "settable_names": records.DEFAULTS,
    "settable_parameters": [f":{name}" for name in records.DEFAULTS],
    "settable_assignments": [f"{name} = :{name}" for name in _EDITABLE],
}


@cache
def _statements(file: str) -> dict[str, str]:
    text = (SQL_FOLDER / "queries" / f"{file}.sql").read_text(encoding="utf-8")
    parts = re.split(r"\n-- name: (\w+)\n", text)
    return {"": parts[0], **dict(zip(parts[1::2], parts[2::2], strict=True))}


@cache
def sql(name: str) -> str:
    """Load a statement: for `FILE.NAME`, what follows `-- name: NAME` in `queries/FILE.sql`.

    `FILE` alone loads a file that has a single statement.

    `{NAME}` in a statement stands for that fragment of `fragments.sql` or `_FIELD_LISTS`.
    """
    file, _, statement = name.partition(".")
    if file == "fragments" and statement in _FIELD_LISTS:
        return ", ".join(_FIELD_LISTS[statement])
    # APSW caches a prepared statement only up to 16 KB, so comment lines and indents are dropped.
    # For that reason no string literal in these files may span lines.
    text = re.sub(r"(?m)^ *(--.*\n)?", "", _statements(file)[statement]).strip()
    return re.sub(r"\{(\w+)\}", lambda found: sql(f"fragments.{found[1]}") + "\n", text)


def recipes() -> dict[str, str]:
    """Return the ready-made queries for the stock sqlite3 shell, by name."""
    paths = sorted((SQL_FOLDER / "recipes").glob("*.sql"))
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}

"""Loads the SQL in `sql/`."""

import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the folder inside the package; a checkout has it beside.
SQL_FOLDER = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"


@cache
def _statements(file: str) -> dict[str, str]:
    text = (SQL_FOLDER / "queries" / f"{file}.sql").read_text(encoding="utf-8")
    parts = re.split(r"\n-- name: (\w+)\n", text)
    return {"": parts[0], **dict(zip(parts[1::2], parts[2::2], strict=True))}


@cache
def sql(name: str) -> str:
    """The whole of `queries/FILE.sql`, or for `FILE.NAME` what follows its `-- name: NAME` line.

    `{NAME}` in a statement stands for that fragment of `fragments.sql`.
    """
    file, _, statement = name.partition(".")
    text = _statements(file)[statement].strip()
    return re.sub(r"\{(\w+)\}", lambda found: sql(f"fragments.{found[1]}") + "\n", text)


def recipes() -> dict[str, str]:
    """The ready queries for a stock shell, by name."""
    paths = sorted((SQL_FOLDER / "recipes").glob("*.sql"))
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}

import re

from memory_fts.storage.sqlfiles import SQL_FOLDER, sql


def test_the_ranking_query_fits_the_statement_cache():
    """Preparing it takes ten times as long as running it, and APSW caches only up to 16 KB."""
    assert len(sql("recall").encode()) < 16_384


def test_no_string_literal_spans_lines():
    """Loading a query drops indents and comment lines, which would alter such a literal."""
    for path in (SQL_FOLDER / "queries").glob("*.sql"):
        for part in re.findall(r"--.*|'[^']*'", path.read_text(encoding="utf-8")):
            assert "\n" not in part, path.name

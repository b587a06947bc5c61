from memory_fts.storage.sqlfiles import sql


def test_the_ranking_query_fits_the_statement_cache():
    """Preparing it takes ten times as long as running it, and APSW caches only up to 16 KB."""
    assert len(sql("recall").encode()) < 16_384

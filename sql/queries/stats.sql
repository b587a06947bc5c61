-- Statistics. Where a query takes :project, NULL counts every memory.

-- name: totals
SELECT (SELECT count(*) FROM memories), count(*), avg(min(max(confidence, 0), 1)),
    (SELECT count(*) FROM feedback_log)
FROM memories WHERE active = 1;

-- name: project_totals
SELECT count(*), count(*) FILTER (WHERE active = 1),
    avg(min(max(confidence, 0), 1)) FILTER (WHERE active = 1),
    sum((SELECT count(*) FROM feedback_log WHERE memory_id = m.id))
FROM memories AS m WHERE {within};

-- name: by_facet
-- Counts the memories of each facet that begins with :letter, stepping from name to name in the
-- index.
WITH RECURSIVE names (facet) AS (
    SELECT min(facet) FROM memory_facets WHERE facet >= :letter
    UNION ALL
    SELECT (SELECT min(facet) FROM memory_facets WHERE facet > names.facet) FROM names
    WHERE substr(facet, 1, 1) = :letter)
SELECT CAST(substr(facet, 2) AS BLOB), (SELECT count(*) FROM memory_facets WHERE facet = names.facet)
FROM names WHERE substr(facet, 1, 1) = :letter;

-- name: project_by_category
SELECT CAST(category AS BLOB), count(*)
FROM memory_facets CROSS JOIN memories AS m USING (seq) WHERE facet = 'p' || :project AND {shared} GROUP BY category;

-- name: project_embedded
SELECT count(*) FROM memory_facets AS f CROSS JOIN memories AS m USING (seq)
WHERE facet = 'p' || :project AND {shared} AND EXISTS (SELECT 1 FROM memory_chunks WHERE seq = f.seq);

-- name: by_source_type
SELECT CAST(source_type AS BLOB), count(*) FROM memories AS m
WHERE +active = 1 AND {within} GROUP BY source_type ORDER BY 2 DESC;

-- name: between_weights
-- While a new half-life is being applied, the stored sort keys mix the old and the new one, so the
-- view that computes them is read instead.
SELECT count(*) FROM (
    SELECT seq, pinned, standing FROM memory_standings WHERE NOT EXISTS (SELECT 1 FROM memory_reordering)
    UNION ALL
    SELECT seq, pinned, standing FROM memory_standings_source WHERE EXISTS (SELECT 1 FROM memory_reordering))
WHERE standing - iif(pinned, 0, :half_lives) >= :low AND standing - iif(pinned, 0, :half_lives) < :high
    AND (:project ISNULL OR seq IN (SELECT seq FROM memories AS m WHERE {within}));

-- Statistics.

-- name: totals
SELECT (SELECT count(*) FROM memories), count(*), avg(min(max(confidence, 0), 1)),
    (SELECT count(*) FROM feedback_log), (SELECT half_life_days FROM memory_settings)
FROM memories WHERE active = 1;

-- name: by_category
WITH RECURSIVE names (facet) AS (
    SELECT min(facet) FROM memory_facets WHERE facet >= 'c'
    UNION ALL
    SELECT (SELECT min(facet) FROM memory_facets WHERE facet > names.facet) FROM names WHERE facet < 'd')
SELECT CAST(substr(facet, 2) AS BLOB), (SELECT count(*) FROM memory_facets WHERE facet = names.facet)
FROM names WHERE facet < 'd';

-- name: by_source_type
SELECT CAST(source_type AS BLOB), count(*) FROM memories WHERE +active = 1 GROUP BY source_type ORDER BY 2 DESC;

-- name: between_weights
SELECT count(*) FROM memory_standings
WHERE standing - iif(pinned, 0, :half_lives) >= :low AND standing - iif(pinned, 0, :half_lives) < :high;

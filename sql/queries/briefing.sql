-- Candidates for the brief. Each source gives its best :most. Those that could hold much of the
-- store read no more than :depth memories, and prefer the ones that were stored on purpose.

-- name: pinned
SELECT s.seq FROM json_each(:facets) CROSS JOIN memory_facets AS s CROSS JOIN memories AS m ON m.seq = s.seq
WHERE s.facet = value AND s.pinned = 1 AND {recallable}
ORDER BY s.standing DESC, s.seq DESC LIMIT :most;

-- name: heaviest
SELECT seq FROM (
    SELECT seq, standing FROM memory_facets WHERE facet = :facet AND pinned = 0 ORDER BY standing DESC LIMIT :depth
) CROSS JOIN memories AS m USING (seq)
WHERE {recallable} AND NOT {is_turn}
ORDER BY m.extraction_method = 'structured_import', standing DESC, seq DESC LIMIT :most;

-- name: newest
-- This and the next read the index idx_memories_deliberate alone.
SELECT seq FROM memories AS m
WHERE category = :of_category AND active = 1 AND extraction_method <> 'structured_import'
    AND (:project ISNULL OR project = :project OR (project ISNULL AND NOT :only_project))
ORDER BY created_at DESC LIMIT :most;

-- name: oldest
SELECT seq FROM memories AS m
WHERE category = :of_category AND active = 1 AND extraction_method <> 'structured_import'
    AND (:project ISNULL OR project = :project OR (project ISNULL AND NOT :only_project))
ORDER BY created_at LIMIT :most;

-- name: worded
-- From both ends: a rule may be the first thing that was stored, or today's.
WITH
first (seq) AS MATERIALIZED (SELECT rowid FROM memories_fts(:words) ORDER BY rowid LIMIT :depth),
last (seq) AS (
    SELECT rowid FROM memories_fts(:words) ORDER BY rowid DESC
    LIMIT (SELECT iif(count(*) < :depth, 0, :depth) FROM first)
),
passing AS MATERIALIZED (
    SELECT seq, m.extraction_method = 'structured_import' AS imported
    FROM (SELECT seq FROM first UNION SELECT seq FROM last) CROSS JOIN memories AS m USING (seq)
    WHERE {recallable} AND NOT {is_turn}
)
SELECT * FROM (SELECT seq FROM passing ORDER BY imported, seq LIMIT :most)
UNION SELECT * FROM (SELECT seq FROM passing ORDER BY imported, seq DESC LIMIT :most);

-- name: weighed
SELECT {columns}, {weight}
FROM json_each(:seqs) CROSS JOIN memories AS m ON m.seq = value CROSS JOIN memory_factors AS f ON f.seq = m.seq
WHERE {recallable} ORDER BY m.seq DESC;

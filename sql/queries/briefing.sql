-- Candidates for the brief. Each source gives its best :most. Those that could hold much of the
-- store read no more than :depth memories, and prefer the least remote ones.

-- name: remoteness
-- Stands for $remoteness below: 0 for the owner's, 1 for their imports, 2 for a colleague's and 3 for outside
-- text. It only keeps a crowd from pushing out the owner's rules; origins.py judges the candidates.
CASE
    WHEN m.source_type = 'api_response' OR (m.source_type = 'document' AND m.extraction_method <> 'structured_import')
        OR (m.source_id LIKE 'http%://%' AND m.source_type NOT IN ('explicit', 'conversation')) THEN 3
    WHEN m.author COLLATE NOCASE IN (SELECT value FROM json_each(:own_names))
        OR (NOT m.received AND (m.author ISNULL OR :owner ISNULL)) THEN m.extraction_method = 'structured_import'
    ELSE 2
END

-- name: pinned
SELECT s.seq FROM json_each(:facets) CROSS JOIN memory_facets AS s CROSS JOIN memories AS m ON m.seq = s.seq
WHERE s.facet = value AND s.pinned = 1 AND {recallable}
ORDER BY $remoteness = 2, s.standing DESC, s.seq DESC LIMIT :most;

-- name: heaviest
SELECT seq FROM (
    SELECT seq, standing FROM memory_facets WHERE facet = :facet AND pinned = 0 ORDER BY standing DESC LIMIT :depth
) CROSS JOIN memories AS m USING (seq)
WHERE {recallable} AND NOT {is_turn}
ORDER BY $remoteness, standing DESC, seq DESC LIMIT :most;

-- name: newest
-- This reads the index idx_memories_deliberate alone.
SELECT seq FROM memories AS m
WHERE category = :of_category AND active = 1 AND extraction_method <> 'structured_import'
    AND (:project ISNULL OR project = :project OR (project ISNULL AND NOT :only_project))
ORDER BY created_at DESC LIMIT :most;

-- name: own_from_both_ends
WITH own AS NOT MATERIALIZED (
    SELECT seq, created_at FROM memories AS m
    WHERE category = :of_category AND active = 1 AND extraction_method <> 'structured_import'
        AND (:project ISNULL OR project = :project OR (project ISNULL AND NOT :only_project)) AND $remoteness = 0
)
SELECT * FROM (SELECT seq FROM own ORDER BY created_at LIMIT :most)
UNION SELECT * FROM (SELECT seq FROM own ORDER BY created_at DESC LIMIT :most);

-- name: worded
-- From both ends: a rule may be the first thing that was stored, or today's.
WITH
first (seq) AS MATERIALIZED (SELECT rowid FROM memories_fts(:words) ORDER BY rowid LIMIT :depth),
last (seq) AS (
    SELECT rowid FROM memories_fts(:words) ORDER BY rowid DESC
    LIMIT (SELECT iif(count(*) < :depth, 0, :depth) FROM first)
),
passing AS MATERIALIZED (
    SELECT seq, $remoteness AS remoteness
    FROM (SELECT seq FROM first UNION SELECT seq FROM last) CROSS JOIN memories AS m USING (seq)
    WHERE {recallable} AND NOT {is_turn}
)
SELECT * FROM (SELECT seq FROM passing ORDER BY remoteness, seq LIMIT :most)
UNION SELECT * FROM (SELECT seq FROM passing ORDER BY remoteness, seq DESC LIMIT :most);

-- name: weighed
SELECT {columns}, {weight}
FROM json_each(:seqs) CROSS JOIN memories AS m ON m.seq = value CROSS JOIN memory_factors AS f ON f.seq = m.seq
WHERE {recallable} ORDER BY m.seq DESC;

-- What needs the owner's eye. The caller's filters apply to every memory that is named.

-- name: notes
-- The columns of similar.notes.
SELECT m.seq, CAST(m.id AS BLOB), CAST(m.content AS BLOB), CAST(m.category AS BLOB), CAST(m.tags AS BLOB),
    CAST(m.project AS BLOB), CAST(m.created_at AS BLOB), CAST(m.source_id AS BLOB)
FROM memories AS m WHERE {recallable} ORDER BY m.seq;

-- name: shown
SELECT CAST(m.created_at AS BLOB), CAST(m.content AS BLOB), CAST(m.project AS BLOB), CAST(m.author AS BLOB)
FROM memories AS m WHERE m.id = :id AND (:within ISNULL OR m.project = :within);

-- name: cleared
SELECT CAST(first_id AS BLOB), CAST(second_id AS BLOB) FROM memory_cleared;

-- name: rivals
SELECT DISTINCT CAST(r.hidden_id AS BLOB), CAST(r.kept_id AS BLOB)
FROM rival_corrections AS r CROSS JOIN memories AS m ON m.id = r.kept_id WHERE {recallable} ORDER BY m.seq;

-- name: on_corrected_sources
SELECT CAST(m.id AS BLOB), CAST(source.id AS BLOB)
FROM memories AS m
CROSS JOIN json_each(iif(json_valid(m.derived_from), m.derived_from, '[]')) AS named
CROSS JOIN memories AS source ON source.id = named.value
WHERE m.derived_from <> '[]' AND {recallable} AND +source.active = 0 AND source.superseded_by NOTNULL
ORDER BY m.seq;

-- name: new
-- The latest :most, since each project was last reviewed.
SELECT CAST(m.id AS BLOB) FROM memories AS m
WHERE m.seq > ifnull((SELECT seq FROM memory_reviewed WHERE project = ifnull(m.project, '')), 0) AND {recallable}
ORDER BY m.seq DESC LIMIT :most;

-- name: seen
INSERT INTO memory_reviewed SELECT ifnull(project, ''), seq FROM memories WHERE id = :id
ON CONFLICT DO UPDATE SET seq = max(seq, excluded.seq);

-- name: erasure_requests
-- An earlier version goes with its successor, so it is asked about only if that is gone.
SELECT CAST(m.id AS BLOB), CAST(r.author AS BLOB)
FROM memory_erasure_requests AS r CROSS JOIN memories AS m ON m.id = r.memory_id
WHERE NOT r.answered AND NOT EXISTS (SELECT 1 FROM memories WHERE id = m.superseded_by) AND {wanted}
ORDER BY m.seq;

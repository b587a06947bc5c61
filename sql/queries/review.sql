-- The findings that `review` lists, and the owner's decisions on them. The caller's filters apply to every memory that is named.

-- name: links
-- The best open link of each later memory, the likeliest first. An index has this order, so nothing is sorted.
SELECT (SELECT CAST(id AS BLOB) FROM memories WHERE seq = link.earlier), CAST(m.id AS BLOB)
FROM memory_links AS link INDEXED BY idx_links_score CROSS JOIN memories AS m ON m.seq = link.later
WHERE {recallable} AND link.earlier = (
    SELECT open.earlier FROM memory_open_links AS open CROSS JOIN memories AS m ON m.seq = open.earlier
    WHERE open.later = link.later AND {recallable} ORDER BY +open.score DESC, open.earlier DESC LIMIT 1)
ORDER BY link.score DESC, link.later;

-- name: unlinked
SELECT count(*) FROM memory_unlinked;

-- name: is_cleared
-- Whether the owner has kept this pair.
SELECT EXISTS (SELECT 1 FROM memory_cleared WHERE first_id = min(:first, :second) AND second_id = max(:first, :second));

-- name: with_files
-- The current version of each of the :ids, if it names files.
WITH RECURSIVE versions (id) AS (
    SELECT value FROM json_each(:ids)
    UNION SELECT superseded_by FROM versions CROSS JOIN memories USING (id) WHERE superseded_by NOTNULL
)
SELECT {columns} FROM versions CROSS JOIN memories AS m USING (id) WHERE m.files <> '[]' AND {recallable} ORDER BY m.seq;

-- name: projects_with_files
SELECT DISTINCT CAST(ifnull(m.project, '') AS BLOB)
FROM memory_files CROSS JOIN memories AS m USING (seq) WHERE {recallable} ORDER BY 1;

-- name: rivals
SELECT DISTINCT CAST(r.hidden_id AS BLOB), CAST(r.kept_id AS BLOB)
FROM rival_corrections AS r CROSS JOIN memories AS m ON m.id = r.kept_id
WHERE {recallable} AND NOT EXISTS (
    SELECT 1 FROM memory_cleared WHERE first_id = min(r.hidden_id, r.kept_id) AND second_id = max(r.hidden_id, r.kept_id))
ORDER BY m.seq;

-- name: on_corrected_sources
SELECT CAST(m.id AS BLOB), CAST(source.id AS BLOB)
FROM memories AS m
CROSS JOIN json_each(iif(json_valid(m.derived_from), m.derived_from, '[]')) AS named
CROSS JOIN memories AS source ON source.id = named.value
WHERE m.derived_from <> '[]' AND {recallable} AND +source.active = 0 AND source.superseded_by NOTNULL
ORDER BY m.seq;

-- name: learned
-- What `learn` added or proposes, and the owner has not yet kept: proposals first, then rules, by the sessions behind them.
SELECT CAST(m.id AS BLOB), target, CAST(m.quote AS BLOB), max((SELECT count(*) FROM memory_evidence WHERE memory_id = m.id), 1) AS sessions
FROM memories AS m LEFT JOIN memory_proposals ON memory_id = m.id
WHERE m.origin_type = 'learned' AND iif(target ISNULL, {recallable}, {wanted} AND (SELECT active FROM memories WHERE id = target))
ORDER BY target ISNULL, m.rule DESC, sessions DESC, m.seq;

-- name: keep_learned
-- The owner has approved the learned memory, so a learned rule now counts as one that they stated.
UPDATE memories SET origin_type = 'stored', updated_at = :now WHERE id = :id AND origin_type = 'learned';
UPDATE memories SET source_type = 'explicit', updated_at = :now WHERE id = :id AND rule = 1;

-- name: close_proposal
DELETE FROM memory_proposals WHERE memory_id = :id;
UPDATE memories SET expires_at = NULL, updated_at = :now WHERE id = :id;

-- name: new
-- What has arrived since each project was last reviewed. The inner query reads only an index.
SELECT CAST(m.id AS BLOB) FROM (
    SELECT m.seq FROM memories AS m INDEXED BY idx_memories_listable
    WHERE m.active = 1 AND m.origin_type <> 'turn'
        AND m.seq > ifnull((SELECT seq FROM memory_reviewed WHERE project = ifnull(m.project, '')), 0)
    ORDER BY m.seq LIMIT -1 OFFSET 0
) CROSS JOIN memories AS m USING (seq) WHERE {recallable} AND m.quote ISNULL;

-- name: seen
INSERT INTO memory_reviewed SELECT ifnull(project, ''), seq FROM memories WHERE id = :id
ON CONFLICT DO UPDATE SET seq = max(seq, excluded.seq);

-- name: erasure_requests
-- An earlier version is erased along with its successor, so it is listed only if the successor is gone.
SELECT CAST(m.id AS BLOB), CAST(r.author AS BLOB)
FROM memory_erasure_requests AS r CROSS JOIN memories AS m ON m.id = r.memory_id
WHERE NOT r.answered AND NOT EXISTS (SELECT 1 FROM memories WHERE id = m.superseded_by) AND {wanted}
ORDER BY m.seq;

-- name: open
-- The positions of the :findings that still need a decision. Each finding is an array: its kind, then its ids in reverse order.
SELECT f.key FROM json_each(:findings) AS f
CROSS JOIN memories AS m ON m.id = f.value ->> 1
LEFT JOIN memories AS other ON other.id = f.value ->> 2
WHERE (m.active = 1) <> (f.value ->> 0 IN ('erasure', 'proposal'))
    AND (f.value ->> 2 ISNULL OR other.id NOTNULL AND NOT EXISTS (
        SELECT 1 FROM memory_cleared WHERE first_id = min(m.id, other.id) AND second_id = max(m.id, other.id)))
    AND (f.value ->> 3 ISNULL OR EXISTS (SELECT 1 FROM memories WHERE id = f.value ->> 3))
    AND CASE f.value ->> 0
        WHEN 'similar' THEN other.active = 1
        WHEN 'learned' THEN m.origin_type = 'learned'
        WHEN 'proposal' THEN other.active = 1 AND m.id IN (SELECT memory_id FROM memory_proposals)
        WHEN 'new' THEN m.seq > ifnull((SELECT seq FROM memory_reviewed WHERE project = ifnull(m.project, '')), 0)
        ELSE 1 END;

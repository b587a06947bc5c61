-- The owner's lists of memories in any state, and the undo of a change to several.

-- name: newest
SELECT {columns} FROM memories AS m WHERE {in_state} AND {wanted}
ORDER BY m.seq DESC LIMIT :limit OFFSET :offset;

-- name: matching
-- Recall ranks only current memories, and only the best. These follow them, by BM25 alone.
SELECT {columns} FROM (
    SELECT m.seq, bm25(memories_fts) AS score
    FROM memories_fts(:match) CROSS JOIN memories AS m ON m.seq = memories_fts.rowid
    WHERE {in_state} AND {wanted} AND m.id NOT IN (SELECT value FROM json_each(:ranked))
    ORDER BY score, m.seq DESC LIMIT :limit OFFSET :offset
) CROSS JOIN memories AS m USING (seq) ORDER BY score, seq DESC;

-- name: put_back
UPDATE memories
SET active = :active, pinned = :pinned, project = :project, expires_at = :expires_at,
    refreshed_at = :refreshed_at, updated_at = :now
WHERE id = :id;

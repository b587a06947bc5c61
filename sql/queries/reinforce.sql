-- Counting recalls.

-- name: count
INSERT OR IGNORE INTO memory_recalled
SELECT seq FROM json_each(:recalls) AS recall CROSS JOIN memories ON memories.id = recall.key;
-- The cast keeps one odd row from failing the constraint for all.
UPDATE memories
SET access_count = max(CAST(access_count AS INTEGER), 0) + (recall.value ->> 0), last_accessed = recall.value ->> 1
FROM json_each(:recalls) AS recall WHERE memories.id = recall.key;

-- name: is_unsettled
SELECT EXISTS (SELECT 1 FROM memory_recalled);

-- name: settle
DELETE FROM memory_recalled;

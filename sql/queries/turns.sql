-- Transcripts that are imported again.

-- name: to_hide
-- Of :ids, the current turns that nobody has restored. Restoring sets both `refreshed_at` and
-- `updated_at`, while use sets only the first.
SELECT id FROM memories
WHERE id IN (SELECT value FROM json_each(:ids)) AND active = 1
    AND (refreshed_at ISNULL OR updated_at IS created_at)
ORDER BY id;

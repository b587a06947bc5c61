-- Transcripts that are imported again.

-- name: to_hide
-- Of :ids, the current turns that nobody has restored. Restoring sets both `refreshed_at` and
-- `updated_at`, while use sets only the first.
SELECT id FROM memories
WHERE id IN (SELECT value FROM json_each(:ids)) AND active = 1
    AND (refreshed_at ISNULL OR updated_at IS created_at)
ORDER BY id;

-- name: reunite
-- Version 0.2 gave a turn the project of the folder that the agent had moved to. This moves it to the
-- rest of its conversation, unless someone has chosen its project since.
UPDATE memories AS turn SET project = given.value ->> 1, updated_at = :now
FROM json_each(:projects) AS given
WHERE turn.id = given.value ->> 0 AND turn.id GLOB 'mem_turn_*' AND turn.active = 1 AND turn.project IS NOT given.value ->> 1
    AND NOT EXISTS (SELECT 1 FROM memory_edits WHERE memory_id = turn.id AND field = 'project')
    AND EXISTS (SELECT 1 FROM memories AS m WHERE {is_turn} AND m.source_id = turn.source_id AND m.project = given.value ->> 1);

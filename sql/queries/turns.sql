-- The turns of imported conversations.

-- name: to_hide
-- Select the current turns of :ids that nobody has restored. Restoring sets both `refreshed_at` and
-- `updated_at`, while use sets only the first.
SELECT id FROM memories
WHERE id IN (SELECT value FROM json_each(:ids)) AND active = 1
    AND (refreshed_at ISNULL OR updated_at IS created_at)
ORDER BY id;

-- name: project
-- Return the project of the conversation's first turn. A turn that was moved to another project
-- counts only if all were.
SELECT CAST(project AS BLOB) FROM memories AS m WHERE {is_turn} AND m.source_id = :source
ORDER BY EXISTS (SELECT 1 FROM memory_edits WHERE memory_id = m.id AND field = 'project'), created_at, seq LIMIT 1;

-- name: to_move
-- Select the turn :id if it is not in :project, which the user has named for this import. A turn
-- that someone has moved before stays where it is.
SELECT json_array(seq), project FROM memories
WHERE id = :id AND active = 1 AND project IS NOT :project
    AND NOT EXISTS (SELECT 1 FROM memory_edits WHERE memory_id = :id AND field = 'project');

-- name: openings
-- For each of the latest conversations from :since to :until, the user's first turn in that time.
-- A turn as short as "yes, go ahead" does not say what a session was about, so it comes last.
WITH turns AS NOT MATERIALIZED (
    SELECT * FROM memories AS m
    WHERE m.created_at BETWEEN :since AND :until AND {is_turn} AND {in_conversation} AND {recallable})
SELECT {columns}
FROM (SELECT DISTINCT source_id AS chat FROM turns ORDER BY created_at DESC LIMIT :most)
CROSS JOIN memories AS m ON m.seq = (
    SELECT seq FROM turns WHERE source_id = chat
    ORDER BY author IS 'assistant', length(content) < 20, created_at, seq)
ORDER BY m.created_at DESC;

-- name: answers
-- Each of the turns :ids that the assistant replied to, with the conclusion of that reply.
WITH RECURSIVE
centres AS (SELECT seq, id AS centre FROM memories WHERE id IN (SELECT value FROM json_each(:ids))),
{around}
SELECT centre, m.id, CAST(m.content AS BLOB)
FROM around CROSS JOIN memories AS m ON m.seq = around.seq
WHERE step = 1 AND m.author = 'assistant' AND {recallable};

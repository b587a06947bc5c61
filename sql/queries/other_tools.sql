-- Reads the databases of other programs, which are opened read-only.

-- name: tables
SELECT name FROM sqlite_schema WHERE type = 'table';

-- name: claude_mem_observations
-- All columns are taken, because each version of claude-mem has added or renamed some.
SELECT * FROM observations ORDER BY id;

-- name: claude_mem_summaries
SELECT * FROM session_summaries ORDER BY id;

-- name: claude_mem_prompts
SELECT id FROM user_prompts;

-- name: opencode_sessions
SELECT id FROM session ORDER BY time_created, id;

-- name: opencode_session
SELECT * FROM session WHERE id = ?;

-- name: opencode_changed
SELECT max(s.time_updated, ifnull(max(p.time_updated), 0)), count(p.id)
FROM session AS s LEFT JOIN part AS p ON p.session_id = s.id WHERE s.id = ? GROUP BY s.id;

-- name: opencode_parts
SELECT p.id, p.time_created, p.data, m.id AS message_id, m.data AS message
FROM message AS m JOIN part AS p ON p.message_id = m.id
WHERE m.session_id = ? ORDER BY m.time_created, m.id, p.id;

-- name: opencode_size
SELECT total(length(data)) FROM part WHERE session_id = ? AND time_created BETWEEN ? AND ?;

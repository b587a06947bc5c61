-- What hooks remember of a client's session. :key names the session's row, and :session is the client's id for it.
-- The column `state` is a JSON object with `holder`, `is_subagent`, `answered`, `suggested`, `branch` and `client`.

-- name: select
-- The columns are in the order of the class State.
SELECT started_at, folder, needs_brief, requests, request, asked, ifnull(state ->> 'suggested', 0),
    state ->> 'client', ifnull(state -> 'answered', '[]'), ifnull(work, json_object())
FROM memory_hook_sessions WHERE session = :key;

-- name: touch
-- A remote client's folder follows the agent's `cd`, so the first folder that it reports is kept as its work tree.
INSERT INTO memory_hook_sessions (session, started_at, seen_at, folder, state)
VALUES (:key, :now, :now, :folder, json_object('holder', :holder, 'is_subagent', ifnull(:subagent, '') <> ''))
ON CONFLICT DO UPDATE SET seen_at = :now,
    folder = iif(:holder ISNULL, ifnull(:folder, folder), ifnull(folder, :folder));

-- name: drop_old
UPDATE memory_hook_sessions SET handoff = NULL WHERE handoff NOTNULL AND handoff_at < :handoffs_since;
UPDATE memory_hook_sessions SET request = NULL WHERE request NOTNULL AND seen_at < :handoffs_since;
DELETE FROM memory_hook_sessions WHERE seen_at < :sessions_since
    OR session IN (
        SELECT session FROM (
            SELECT session, row_number() OVER (
                PARTITION BY state ->> 'holder', state ->> 'is_subagent' IS 1 ORDER BY seen_at DESC) AS place
            FROM memory_hook_sessions)
        WHERE place > :most);
DELETE FROM memory_hook_notes WHERE session NOT IN (SELECT session FROM memory_hook_sessions);

-- name: given
SELECT memory_id FROM memory_hook_notes WHERE session = :key;

-- name: save
-- The given ids are selected from `memories`, which skips any memory that was erased after it was chosen.
UPDATE memory_hook_sessions
SET needs_brief = :needs_brief, requests = :requests, request = :request, asked = :asked, work = :work,
    state = json_set(ifnull(state, json_object()),
        '$.answered', json(:answered), '$.suggested', :suggested, '$.client', :client)
WHERE session = :key;
DELETE FROM memory_hook_notes WHERE session = :key AND memory_id NOT IN (SELECT value FROM json_each(:given));
INSERT OR IGNORE INTO memory_hook_notes SELECT :key, id FROM memories WHERE id IN (SELECT value FROM json_each(:given));

-- name: leave_handoff
UPDATE memory_hook_sessions
SET project = :project, handoff = :text, handoff_at = :left_at, state = json_set(state, '$.branch', :branch)
WHERE session = :key;

-- name: handoffs
SELECT handoff_at, handoff, state ->> 'branch' FROM memory_hook_sessions
WHERE project IS :project AND state ->> 'holder' IS :holder AND ifnull(folder = :folder, 1) AND session IS NOT :key
    AND handoff NOTNULL AND handoff_at >= :since AND ifnull(handoff_at <= :until, 1)
ORDER BY handoff_at DESC LIMIT :most;

-- name: stored_between
SELECT {columns} FROM json_each(:categories) CROSS JOIN memories AS m
WHERE m.category = value AND m.created_at BETWEEN :since AND :until
    AND m.active = 1 AND m.extraction_method <> 'structured_import' AND {recallable}
ORDER BY m.created_at DESC LIMIT :most;

-- name: stored_since
SELECT EXISTS (
    SELECT 1 FROM json_each(:categories) CROSS JOIN memories AS m
    WHERE m.category = value AND m.created_at >= :since AND m.active = 1 AND m.extraction_method <> 'structured_import'
        AND (:project ISNULL OR ifnull(m.project, '') IN ('', :project)));

-- name: reported
-- List the sessions on this machine whose hooks ran as processes with the project `auto`, latest first.
SELECT session, state ->> 'client', folder, seen_at FROM memory_hook_sessions
WHERE state ->> 'client' NOTNULL AND folder NOTNULL AND (seen_at >= :since OR session = :session)
ORDER BY seen_at DESC;

-- name: keep_out
INSERT OR IGNORE INTO memory_off_sessions VALUES (:session);

-- name: is_kept_out
SELECT EXISTS (SELECT 1 FROM memory_off_sessions WHERE session = :session);

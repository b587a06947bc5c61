-- Figures that show the owner whether memory helps. :since is where the log of notes begins.

-- name: sessions
-- What agents opened without a note belongs to no known session, so it is grouped by day.
SELECT ifnull(session, 'opened-' || date(time)) AS name FROM memory_activity WHERE :session ISNULL OR name = :session
GROUP BY name HAVING max(time) >= :since ORDER BY max(id) DESC LIMIT :limit OFFSET :offset;

-- name: notes
SELECT a.id, time, a.project, event, "trigger", given_id, "match", outcome, CAST(substr(content, 1, 2000) AS BLOB),
    active IS 1, event IN ('start', 'subagent'), ifnull(outcome <> 'not_useful', 0)
FROM memory_activity AS a CROSS JOIN memories AS m ON m.id = given_id
WHERE (session = :session OR session ISNULL AND 'opened-' || date(time) = :session) AND +time >= :since ORDER BY a.id DESC;

-- name: active
SELECT count(*) FROM memories WHERE active = 1;

-- name: week
SELECT (SELECT count(*) FROM memories WHERE created_at >= :start AND created_at < :end AND +active = 1),
    count(*), count(*) FILTER (WHERE outcome <> 'not_useful')
FROM memory_activity WHERE time >= max(:start, :since) AND time < :end AND event NOT IN ('start', 'subagent', 'open');

-- name: helpful
-- A vote on a note is in both counts, so the larger one is taken and not their sum.
SELECT id, CAST(content AS BLOB), ifnull(given, 0), ifnull(used, 0), ifnull(ignored, 0), useful_count, not_useful_count
FROM (SELECT memory_id FROM memory_note_counts WHERE used UNION SELECT memory_id FROM feedback_log WHERE useful) AS helped
CROSS JOIN memories ON id = helped.memory_id LEFT JOIN memory_note_counts USING (memory_id)
WHERE +active = 1 AND max(ifnull(used, 0), useful_count) > not_useful_count
ORDER BY max(ifnull(used, 0), useful_count) - not_useful_count DESC, given, seq DESC LIMIT :limit;

-- name: ignored
SELECT id, CAST(content AS BLOB), given, used, ignored, useful_count, not_useful_count
FROM memory_note_counts CROSS JOIN memories ON id = memory_id
WHERE ignored > 0 AND +active = 1 ORDER BY ignored DESC, used, seq DESC LIMIT :limit;

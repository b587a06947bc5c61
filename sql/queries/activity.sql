-- The log of the notes that hooks gave. :holder names a token, and is NULL for the owner.

-- name: log
-- Selecting from `memories` skips a memory that was erased a moment ago.
INSERT INTO memory_activity (
    time, session, subagent, holder, project, event, "trigger", memory_id, given_id, "match", position, cues)
SELECT :now, :session, :subagent, :holder, :project, :event, :trigger, id, id, :match, :position, :cues
FROM memories WHERE id = :id;
INSERT INTO memory_note_counts (memory_id, given, ignored) SELECT id, 1, :is_chosen FROM memories WHERE id = :id
ON CONFLICT DO UPDATE SET given = given + 1, ignored = ignored + excluded.ignored;
INSERT INTO memory_cue_counts (memory_id, cue, fired)
SELECT DISTINCT m.id, value, 1 FROM memories AS m, json_each(:cues) WHERE m.id = :id
ON CONFLICT DO UPDATE SET fired = fired + 1;
DELETE FROM memory_activity WHERE id <= (SELECT max(id) FROM memory_activity) - :most;

-- name: open
-- Gives the new row's id. A tool call does not say which session it is from, so the row has none.
DELETE FROM memory_activity WHERE id <= (SELECT max(id) FROM memory_activity) + 1 - :most;
INSERT OR IGNORE INTO memory_note_counts (memory_id) SELECT id FROM memories WHERE id = :id AND active = 1;
INSERT INTO memory_activity (time, holder, project, event, memory_id, given_id)
SELECT :now, :holder, project, 'open', id, id FROM memories WHERE id = :id AND active = 1 RETURNING id;

-- name: has_expired
SELECT EXISTS (SELECT 1 FROM memory_activity WHERE time < :since)
    OR EXISTS (SELECT 1 FROM memory_hook_sessions WHERE seen_at < :since AND work NOTNULL);

-- name: expire
-- secure_delete overwrites the text, which would otherwise stay in free pages.
PRAGMA secure_delete = ON;
DELETE FROM memory_activity WHERE time < :since;
UPDATE memory_hook_sessions SET work = NULL WHERE seen_at < :since AND work NOTNULL;
PRAGMA secure_delete = OFF;

-- name: clear_triggers
UPDATE memory_activity SET "trigger" = NULL WHERE "trigger" NOTNULL;
UPDATE memory_hook_sessions SET work = NULL WHERE work NOTNULL;

-- name: list
SELECT id, time, session, project, event, "trigger", given_id, "match", outcome FROM memory_activity
WHERE time >= :since AND (:holder ISNULL OR holder = :holder) AND (:session ISNULL OR session = :session)
    AND (:project ISNULL OR project = :project) AND (:memory_id ISNULL OR :memory_id IN (memory_id, given_id))
ORDER BY id DESC LIMIT :limit;

-- name: unanswered
-- Selects the latest note of each memory in the session, preferring one given to this agent. A
-- memory that the agent has already used or voted on is left out.
SELECT id, given_id, iif(is_own, position, 0)
FROM (
    SELECT *, subagent IS :subagent AS is_own, count(outcome) OVER (PARTITION BY given_id, subagent) AS answers,
        row_number() OVER (PARTITION BY given_id ORDER BY subagent IS :subagent DESC, id DESC) AS place
    FROM memory_activity WHERE session = :session AND holder IS :holder)
WHERE place = 1 AND NOT answers;

-- name: latest
SELECT id, outcome FROM memory_activity
WHERE :id IN (memory_id, given_id) AND holder IS :holder AND time >= :since ORDER BY id DESC LIMIT 1;

-- name: note
SELECT memory_id, outcome FROM memory_activity WHERE id = :note AND (:holder ISNULL OR holder = :holder);

-- name: set_outcome
-- A note that was used and is then voted useful counts once.
UPDATE memory_note_counts
SET used = max(used + ifnull(:outcome <> 'not_useful', 0) - ifnull(note.outcome <> 'not_useful', 0), 0),
    ignored = iif(:outcome = 'not_useful', ignored + (note.outcome IS 'used' OR note.outcome IS 'useful'), 0)
FROM memory_activity AS note WHERE note.id = :note AND note.memory_id = memory_note_counts.memory_id;
UPDATE memory_cue_counts
SET used = max(used + ifnull(:outcome <> 'not_useful', 0) - ifnull(note.outcome <> 'not_useful', 0), 0)
FROM memory_activity AS note
WHERE note.id = :note AND note.memory_id = memory_cue_counts.memory_id AND cue IN (SELECT value FROM json_each(note.cues));
UPDATE memory_activity SET outcome = :outcome WHERE id = :note;

-- name: vote
SELECT vote, vote ->> 'by_owner', log.useful, log.context, log.query, vote ->> 'at'
FROM memory_activity AS note LEFT JOIN feedback_log AS log ON log.id = vote ->> 'log' WHERE note.id = :note;

-- name: begin_vote
UPDATE memory_activity SET vote = json_object(
    'by_owner', :by_owner, 'at', :created_at, 'outcome', outcome,
    'refreshed_at', (SELECT refreshed_at FROM memories WHERE id = :id),
    'ignored', (SELECT ignored FROM memory_note_counts AS c WHERE c.memory_id = memory_activity.memory_id))
WHERE id = :note;

-- name: end_vote
UPDATE memory_activity SET vote = json_set(vote, '$.log', (SELECT max(id) FROM feedback_log)) WHERE id = :note;

-- name: take_back_vote
-- A later vote or use keeps its effect on the memory's age.
UPDATE memories
SET useful_count = max(useful_count - log.useful, 0), not_useful_count = max(not_useful_count - NOT log.useful, 0),
    refreshed_at = iif(refreshed_at = :vote ->> 'at', :vote ->> 'refreshed_at', refreshed_at)
FROM feedback_log AS log WHERE log.id = :vote ->> 'log' AND memories.id = log.memory_id;
DELETE FROM feedback_log WHERE id = :vote ->> 'log';
UPDATE memory_note_counts SET ignored = ifnull(:vote ->> 'ignored', 0)
WHERE memory_id = (SELECT memory_id FROM memory_activity WHERE id = :note);
UPDATE memory_activity SET vote = NULL WHERE id = :note;

-- name: refresh
-- Using a note makes its memory fresher, though less so than a useful vote, which resets its age to
-- 0. The age is halved, and capped at half of a half-life.
UPDATE memories SET last_accessed = :now, refreshed_at = (
    SELECT strftime('%Y-%m-%dT%H:%M:%fZ', julianday(:now) - min(julianday(:now) - fresh_day, :half_life) / 2)
    FROM memory_factors AS f WHERE f.seq = memories.seq)
WHERE id = :id;

-- name: counts
SELECT ifnull(sum(given), 0), ifnull(sum(used), 0) FROM memory_note_counts WHERE memory_id = :id;

-- name: cue_counts
SELECT cue, fired, used FROM memory_cue_counts WHERE memory_id = :id;

-- name: record
-- Returns how many notes of the memory went unused in a row, how many were used, and whether any
-- memory that a hook gave has ever been used.
SELECT ifnull(sum(ignored), 0), ifnull(sum(used), 0), EXISTS (SELECT 1 FROM memory_note_counts WHERE used AND given)
FROM memory_note_counts WHERE memory_id = :id;

-- name: totals
SELECT ifnull(sum(given), 0), ifnull(sum(used), 0) FROM memory_note_counts
WHERE :project ISNULL OR (SELECT project FROM memories WHERE id = memory_id) = :project;

-- name: has_helped
SELECT EXISTS (
    SELECT 1 FROM memory_activity
    WHERE session = :session AND holder IS :holder AND "trigger" = :trigger AND outcome IN ('used', 'useful'));

-- What `learn` has read, and what each of its runs spent and changed.

-- name: read
-- Return how far a transcript was read. It is identified by its session and file name, so it may
-- move to another folder.
SELECT ifnull(position, 0), stamp, undone IS 1, EXISTS (SELECT 1 FROM memory_off_sessions WHERE session = substr(:session, instr(:session, ':') + 1)),
    -- A mark that names only the client just ends the following of its transcripts.
    EXISTS (SELECT 1 FROM memory_followed WHERE kind = 'sessions_left_out' AND instr(:session, path) = 1 AND path GLOB '*:?*')
FROM (SELECT 1) LEFT JOIN memory_learned_files ON session = :session AND name = :name
ORDER BY run_start DESC LIMIT 1;

-- name: note_read
INSERT OR REPLACE INTO memory_learned_files (session, name, run_start, position, stamp, run) VALUES (?, ?, ?, ?, ?, ?);

-- name: printed
SELECT printed_request FROM memory_settings;

-- name: set_printed
UPDATE memory_settings SET printed_request = ?;

-- name: save_run
-- A new run has the :id 0.
INSERT INTO memory_learning_runs (id, started_at, requests, tokens_sent, tokens_received, seconds, error)
VALUES (nullif(:id, 0), :started_at, :requests, :tokens_sent, :tokens_received, :seconds, :error)
ON CONFLICT DO UPDATE SET requests = :requests, tokens_sent = :tokens_sent, tokens_received = :tokens_received,
    seconds = :seconds, error = :error
RETURNING id;

-- name: add_sessions
UPDATE memory_learning_runs SET sessions = sessions + ? WHERE id = ?;
UPDATE memory_settings SET printed_request = NULL;

-- name: runs
-- The columns are in the order of the class LearningRun.
SELECT id, started_at, sessions, requests, tokens_sent, tokens_received, seconds, error, undone
FROM memory_learning_runs WHERE :id ISNULL OR id = :id ORDER BY id DESC LIMIT :limit;

-- name: last_run
SELECT max(id) FROM memory_learning_runs WHERE sessions AND NOT undone;

-- name: note_change
INSERT INTO memory_learning_changes (run, kind, memory_id, other_id, fields) VALUES (?, ?, ?, ?, ?);

-- name: changes
SELECT {columns}, kind, other_id, fields, (SELECT count(*) FROM memory_evidence WHERE memory_id = m.id)
FROM memory_learning_changes AS change CROSS JOIN memories AS m ON m.id = memory_id WHERE run = ? ORDER BY change.rowid;

-- name: set_fields
UPDATE memories
SET active = :active, superseded_by = :superseded_by, refreshed_at = :refreshed_at, confidence = :confidence,
    title = :title, cues = :cues, updated_at = :now
WHERE id = :id;

-- name: freshen
-- A learned memory bears the date of its session, but has had no chance to be used, so it fades from today.
UPDATE memories SET refreshed_at = :now WHERE id = :id;

-- name: add_evidence
INSERT OR IGNORE INTO memory_evidence (memory_id, session, said_at, run) VALUES (:id, :session, :time, :run);

-- name: session_count
SELECT count(*) FROM memory_evidence WHERE memory_id = :id;

-- name: link
-- The memory leaves the linker's queue, since the linker would replace this link with its own guesses.
INSERT OR REPLACE INTO memory_links SELECT later.seq, earlier.seq, 1 FROM memories AS later, memories AS earlier
WHERE later.id = :later AND earlier.id = :earlier;
DELETE FROM memory_unlinked WHERE seq = (SELECT seq FROM memories WHERE id = :later);

-- name: propose
-- A proposed memory is hidden like a withdrawn one, so that a store without the proposal does not
-- take it for a rejected one.
UPDATE memories SET active = 0, expires_at = :now, updated_at = :now WHERE id = :id;
INSERT INTO memory_proposals VALUES (:id, :target);

-- name: withdraw
-- A memory that expires as it is hidden was withdrawn by the program and not forgotten, so it may be learned again.
UPDATE memories SET active = 0, expires_at = :now, updated_at = :now
WHERE id = :id AND (active = 1 OR id IN (SELECT memory_id FROM memory_proposals));
DELETE FROM memory_proposals WHERE memory_id = :id;

-- name: unclear
DELETE FROM memory_cleared WHERE first_id = min(:id, :other) AND second_id = max(:id, :other);

-- name: mark_undone
UPDATE memory_learning_runs SET undone = 1 WHERE id = :run;
DELETE FROM memory_learned_files AS later WHERE run_start > (
    SELECT min(run_start) FROM memory_learned_files WHERE session = later.session AND name = later.name AND run = :run);
UPDATE memory_learned_files SET position = run_start, stamp = NULL, undone = 1 WHERE run = :run;
DELETE FROM memory_evidence WHERE run = :run;

-- name: same_text
-- Current memories come first, and those that the program withdrew are left out.
SELECT {columns} FROM memories AS m
WHERE text_hash = :text_hash AND (project ISNULL OR project IS :project) AND NOT {is_turn}
    AND (+active = 1 OR expires_at IS NOT updated_at OR id IN (SELECT memory_id FROM memory_proposals))
ORDER BY active DESC;

-- name: was_erased
SELECT EXISTS (SELECT 1 FROM memory_erasures WHERE digest = :digest AND project IN ('', :project));

-- name: forgotten
SELECT CAST(content AS BLOB) FROM memories AS m WHERE {is_forgotten} AND NOT {is_turn} ORDER BY seq DESC LIMIT :most;

-- name: rejected
-- Only learned memories are shown to the model, since it has seen their words before.
SELECT CAST(content AS BLOB) FROM memories AS m WHERE {is_forgotten} AND origin_type = 'learned' ORDER BY seq DESC LIMIT :most;

-- name: erase_quotes
-- A quote may repeat an erased turn in a slightly different spelling, so all quotes from that
-- session are removed.
UPDATE memories SET quote = '' WHERE quote <> '' AND source_id IN (SELECT value FROM json_each(:sessions));

-- name: erased_turns
SELECT id FROM memory_erasures WHERE id GLOB ? || '*';

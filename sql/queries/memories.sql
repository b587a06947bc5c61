-- Reading and changing single memories.

-- name: by_id
SELECT {columns} FROM memories AS m WHERE id = :id AND {within};

-- name: seq_of
SELECT seq FROM memories WHERE id = :id;

-- name: by_handle
SELECT {columns} FROM memories AS m
WHERE substr(id, -6) = substr(:handle, -6) AND substr(id, -length(:handle)) = :handle
    AND {within}
UNION ALL
SELECT {columns} FROM memories AS m
WHERE id > :handle AND id < :handle || char(0x10FFFF) AND substr(id, -length(:handle)) <> :handle
    AND {within}
LIMIT :limit;

-- name: was_erased
-- A whole id that is gone must not pass for the beginning of another: note-1 is not note-10.
SELECT EXISTS (SELECT 1 FROM memory_erasures WHERE id = :id AND (:within ISNULL OR project = :within));

-- name: insert
INSERT INTO memories (id, {settable_names}, created_at, updated_at, learned_words, file_marks, received,
    origin_type, source_place, source_path, quote)
VALUES (:id, {settable_parameters}, :now, :now, :learned_words, :file_marks, :received,
    :origin_type, :source_place, :source_path, :quote);

-- name: edit
UPDATE memories
SET {settable_assignments}, learned_words = :learned_words, file_marks = :file_marks, updated_at = :now,
    rule_certainty = :rule_certainty,
    refreshed_at = iif(:refresh, :now, refreshed_at)
WHERE id = :id;

-- name: hash_foreign_rows
-- Rows that plain SQL inserted or edited have no hash yet.
UPDATE memories SET text_hash = text_hash(CAST(content AS BLOB)) WHERE text_hash ISNULL;

-- name: same_hash
SELECT {columns} FROM memories AS m
WHERE text_hash = :text_hash AND +active = 1 AND category = :category AND project IS :project AND {within}
ORDER BY seq;

-- name: newer
SELECT CAST(id AS BLOB) FROM memories WHERE seq = (SELECT {newer} FROM memories AS hit WHERE hit.id = :id);

-- name: supersede
UPDATE memories SET active = 0, superseded_by = :successor, updated_at = :now WHERE id = :id;

-- name: stay_a_rule
-- The correction of a rule is a rule too, even if the classifier does not recognise its wording.
UPDATE memories SET rule = 1, rule_certainty = :certainty
WHERE id = :id AND rule_certainty = 0 AND origin_type <> 'outside' AND expires_at ISNULL;

-- name: clear
INSERT OR IGNORE INTO memory_cleared VALUES (min(:id, :other), max(:id, :other));

-- name: hide
UPDATE memories SET active = 0, updated_at = :now WHERE id = :id AND active = 1;

-- name: restore
UPDATE memories
SET active = 1, superseded_by = NULL, updated_at = :now, refreshed_at = :now,
    expires_at = iif(julianday(expires_at) <= julianday(:now), NULL, expires_at)
WHERE id = :id;

-- name: vote
UPDATE memories
SET useful_count = useful_count + :useful, not_useful_count = not_useful_count + NOT :useful,
    refreshed_at = iif(:useful, :created_at, refreshed_at)
WHERE id = :id;
INSERT INTO feedback_log (memory_id, useful, context, query, created_at)
VALUES (:id, :useful, :context, :query, datetime(:created_at));

-- name: teach
UPDATE memories SET learned_words = :learned_words, rejected_words = :rejected_words WHERE id = :id;

-- name: earlier_versions
-- The newest version comes first. UNION, unlike UNION ALL, ends a cycle that a hand edit made.
WITH RECURSIVE versions (id) AS (
    SELECT :id UNION SELECT m.id FROM versions JOIN memories AS m ON m.superseded_by = versions.id
    WHERE {within})
SELECT {columns} FROM versions CROSS JOIN memories AS m USING (id) WHERE m.id <> :id ORDER BY m.seq DESC;

-- name: later_versions
-- The current version comes last.
WITH RECURSIVE versions (id) AS (
    SELECT :id UNION SELECT m.superseded_by FROM versions JOIN memories AS m USING (id)
    WHERE {within})
SELECT {columns} FROM versions CROSS JOIN memories AS m USING (id)
WHERE m.id <> :id AND {within};

-- name: factors
SELECT f.useful, f.not_useful, f.pinned, :today - f.fresh_day, :today - f.used_day, {weight}
FROM memories AS m JOIN memory_factors AS f USING (seq) WHERE m.id = :id;

-- name: feedback
SELECT useful = 1, CAST(context AS BLOB), CAST(query AS BLOB), CAST(created_at AS BLOB)
FROM feedback_log WHERE memory_id = :id ORDER BY id DESC LIMIT :limit;

-- name: newest
SELECT {columns} FROM memories AS m
WHERE (:hidden OR +m.active = 1) AND {wanted} ORDER BY m.seq DESC LIMIT :limit;

-- name: delete
DELETE FROM memories WHERE id IN (SELECT value FROM json_each(:ids));
DELETE FROM memories_outgoing;

-- name: among
SELECT id FROM memories WHERE id IN (SELECT value FROM json_each(:ids));

-- Backups, recovery, erasure and the doctor.

-- name: copy_into
VACUUM INTO :path;

-- name: note_backup
INSERT OR IGNORE INTO memory_backups VALUES (:path);

-- name: backups
SELECT path FROM memory_backups;

-- name: optimize
INSERT INTO memories_fts (memories_fts) VALUES ('optimize');

-- name: settings_are_sound
SELECT count(*) FROM memory_settings WHERE half_life_days > 0;

-- name: check_text_index
-- FTS5 compares the index with the table only if rank is 1.
INSERT INTO memories_fts (memories_fts, rank) VALUES ('integrity-check', 1);

-- name: sort_keys_are_sound
-- Sort keys are compared with a tolerance, since log2() differs in its last digit between systems.
SELECT (SELECT count(*) FROM memory_standings) = (SELECT count(*) FROM memories WHERE active = 1)
    AND NOT EXISTS (
        SELECT 1 FROM memory_standings_source AS wanted LEFT JOIN memory_standings AS found USING (seq)
        WHERE found.pinned IS NOT wanted.pinned OR found.facets IS NOT wanted.facets
            OR found.size IS NOT wanted.size OR abs(found.standing - wanted.standing) > 1e-4)
    AND (SELECT count(*) FROM memory_facets)
        = (SELECT total((SELECT count(DISTINCT value) FROM json_each(facets))) FROM memory_standings)
    AND NOT EXISTS (
        SELECT 1 FROM memory_facets AS listed LEFT JOIN memory_standings AS s USING (seq)
        WHERE s.standing IS NOT listed.standing OR NOT instr(s.facets, json_quote(listed.facet)));

-- name: texts
SELECT CAST(id AS BLOB), CAST(content AS BLOB), CAST(concat_ws(' ', tags, intent, title, cues, source_id, author, project, learned_words, (
    SELECT group_concat(concat_ws(' ', context, query), ' ') FROM feedback_log WHERE memory_id = m.id)) AS BLOB)
FROM memories AS m;

-- name: invalid_rows
-- Run this only on a throwaway copy. Naming a column makes SQLite check its constraint, so the rows
-- that are not updated are the invalid ones.
UPDATE OR IGNORE memories
SET text_hash = 'sound', id = id, content = content, category = category, tags = tags, source_type = source_type,
    extraction_method = extraction_method, confidence = confidence, source_trust = source_trust,
    created_at = created_at, updated_at = updated_at, access_count = access_count, last_accessed = last_accessed,
    useful_count = useful_count, not_useful_count = not_useful_count, active = active, pinned = pinned,
    expires_at = expires_at, derived_from = derived_from, refreshed_at = refreshed_at;
SELECT CAST(id AS BLOB) FROM memories WHERE text_hash IS NOT 'sound';

-- name: same_hash
SELECT {columns} FROM memories AS m WHERE text_hash = :text_hash AND {within};

-- name: texts_and_votes
-- Selects every text in which an erased one may remain: each memory's own, and that of its votes.
SELECT CAST(m.id AS BLOB), CAST(concat_ws(' ', m.content, m.intent, m.tags) AS BLOB), CAST((
    SELECT group_concat(concat_ws(' ', context, query), ' ') FROM feedback_log WHERE memory_id = m.id) AS BLOB)
FROM memories AS m WHERE {within};

-- name: relink
UPDATE memories AS m SET superseded_by = :successor
WHERE superseded_by = :id AND id NOT IN (SELECT value FROM json_each(:erased)) AND {within};

-- name: set_learned_words
UPDATE memories SET learned_words = :words WHERE id = :id;

-- name: tokens
SELECT * FROM memory_tokens;

-- name: add_token
INSERT OR IGNORE INTO memory_tokens VALUES (?, ?, ?, ?, ?, ?);

-- name: delete_tokens
DELETE FROM memory_tokens;

-- name: forget_synced_files
-- The record of what each sync folder holds is as old as the backup, so the next sync starts
-- afresh.
DELETE FROM memory_pages;
DELETE FROM memory_sync_files;

-- name: erased_ids
SELECT DISTINCT CAST(id AS BLOB) FROM memory_erasures;

-- name: count
SELECT count(*) FROM memories;

-- name: add_tombstone
INSERT OR REPLACE INTO memory_erasures (id, project, created_at, author, by_owner, received, digest)
SELECT id, ifnull(project, ''), ifnull(strftime('%Y-%m-%dT%H:%M:%fZ', created_at), ''),
    :author, :by_owner, :received, :digest
FROM memories WHERE id = :id;

-- name: copy_tombstones
-- The memory may be in another project here than where it was erased, and that team must hear too.
INSERT OR IGNORE INTO memory_erasures (id, project, created_at, author, by_owner, received, digest)
SELECT id, ifnull(m.project, ''), ifnull(strftime('%Y-%m-%dT%H:%M:%fZ', m.created_at), ''),
    e.author, e.by_owner, e.received, e.digest
FROM memories AS m JOIN memory_erasures AS e USING (id) WHERE id IN (SELECT value FROM json_each(:ids));

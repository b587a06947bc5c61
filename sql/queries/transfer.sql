-- Import and export.

-- name: count
SELECT count(*) FROM memories;

-- name: all
SELECT {columns}, EXISTS (SELECT 1 FROM feedback_log WHERE memory_id = m.id) FROM memories AS m ORDER BY seq;

-- name: create_staging
-- One INSERT for a whole batch, because FTS5 writes a segment for each statement.
CREATE TEMP TABLE IF NOT EXISTS staged (
    id, content, category, tags, source_type, source_id, extraction_method, confidence, source_trust, intent,
    project, pinned, expires_at, derived_from, created_at, updated_at, last_accessed, refreshed_at, access_count,
    useful_count, not_useful_count, active, superseded_by, learned_words, rejected_words, author, text_hash);

-- name: index_staging
CREATE INDEX IF NOT EXISTS temp.staged_id ON staged (id);
CREATE INDEX IF NOT EXISTS temp.staged_hash ON staged (text_hash);

-- name: stage
INSERT INTO staged VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: store_staged
INSERT INTO memories (
    id, content, category, tags, source_type, source_id, extraction_method, confidence, source_trust, intent,
    project, pinned, expires_at, derived_from, created_at, updated_at, last_accessed, refreshed_at, access_count,
    useful_count, not_useful_count, active, superseded_by, learned_words, rejected_words, author, text_hash)
SELECT id, content, category, tags, source_type, source_id, extraction_method, confidence, source_trust, intent,
    project, pinned, expires_at, derived_from, ifnull(created_at, :now), coalesce(updated_at, created_at, :now),
    last_accessed, refreshed_at, access_count, useful_count, not_useful_count, active, superseded_by,
    learned_words, rejected_words, author, text_hash
FROM staged ORDER BY rowid;
DELETE FROM staged;

-- name: add_vote
INSERT INTO feedback_log (memory_id, useful, context, query, created_at) VALUES (?, ?, ?, ?, datetime(?));

-- name: by_id
SELECT id, ifnull(text_hash, text_hash(CAST(content AS BLOB))), superseded_by NOTNULL
FROM memories WHERE id IN (SELECT value FROM json_each(:ids))
UNION ALL
SELECT id, text_hash, superseded_by NOTNULL FROM staged WHERE id IN (SELECT value FROM json_each(:ids));

-- name: by_hash
SELECT text_hash, CAST(content AS BLOB), CAST(category AS BLOB), CAST(project AS BLOB), CAST(source_id AS BLOB),
    CAST(created_at AS BLOB)
FROM (
    SELECT text_hash, content, category, project, source_id, created_at FROM memories
    WHERE text_hash IN (SELECT value FROM json_each(:hashes))
    UNION ALL
    -- A dry run cannot give the rows that plain SQL wrote their hash.
    SELECT text_hash(CAST(content AS BLOB)), content, category, project, source_id, created_at FROM memories
    WHERE text_hash ISNULL
    UNION ALL
    SELECT text_hash, content, category, project, source_id, created_at FROM staged
    WHERE text_hash IN (SELECT value FROM json_each(:hashes)));

-- Import and export.

-- name: count
SELECT count(*) FROM memories;

-- name: all
SELECT {columns}, EXISTS (SELECT 1 FROM feedback_log WHERE memory_id = m.id) FROM memories AS m ORDER BY seq;

-- name: create_staging
-- Rows are staged so that one INSERT stores a whole batch, because FTS5 writes a segment for each
-- statement.
CREATE TEMP TABLE IF NOT EXISTS staged ({column_names}, text_hash);

-- name: stage
INSERT INTO staged VALUES ({column_placeholders}, ?);

-- name: store_staged
UPDATE staged SET created_at = ifnull(created_at, :now), updated_at = coalesce(updated_at, created_at, :now)
WHERE created_at ISNULL OR updated_at ISNULL;
INSERT INTO memories ({column_names}, text_hash) SELECT * FROM staged ORDER BY rowid;
DELETE FROM staged;

-- name: add_vote
INSERT INTO feedback_log (memory_id, useful, context, query, created_at) VALUES (?, ?, ?, ?, datetime(?));

-- name: by_id
SELECT id, ifnull(text_hash, text_hash(CAST(content AS BLOB))), superseded_by NOTNULL
FROM memories WHERE id IN (SELECT value FROM json_each(:ids));

-- name: content
SELECT CAST(content AS BLOB) FROM memories WHERE id = :id;

-- name: erased
SELECT id, created_at FROM memory_erasures WHERE id IN (SELECT value FROM json_each(:ids));

-- name: erased_texts
SELECT digest, project FROM memory_erasures WHERE digest NOTNULL;

-- name: by_hash
-- :hashes gives each hash the seq after which to look.
SELECT m.text_hash, m.seq, m.id, CAST(m.content AS BLOB), CAST(m.category AS BLOB), CAST(m.project AS BLOB),
    CAST(m.source_id AS BLOB), CAST(m.created_at AS BLOB),
    CAST(m.files AS BLOB), CAST(m.file_marks AS BLOB), CAST(m.tags AS BLOB)
FROM json_each(:hashes) AS wanted
CROSS JOIN memories AS m ON m.text_hash = CAST(wanted.key AS INTEGER) AND m.seq > wanted.value
-- Another machine's passage is no duplicate, since that machine hides it when its own note changes.
WHERE iif(m.active = 1,
    m.source_section ISNULL OR m.source_path ISNULL OR m.source_place NOT GLOB 'machine:*' OR m.source_place IS :machine,
    m.expires_at IS NOT m.updated_at);  -- This leaves out the rows that `retire` hid.

-- name: without_hash
-- Rows that plain SQL wrote have no hash yet. A dry run cannot store one, so it reads them all.
SELECT id, CAST(content AS BLOB), CAST(category AS BLOB),
    CAST(project AS BLOB), CAST(source_id AS BLOB), CAST(created_at AS BLOB),
    CAST(files AS BLOB), CAST(file_marks AS BLOB), CAST(tags AS BLOB)
FROM memories WHERE text_hash ISNULL;

-- name: create_scratch
-- These tables are in a temporary database, and hold what one import cannot keep in memory.
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16000;
CREATE TABLE identities (identity BLOB PRIMARY KEY, id TEXT) WITHOUT ROWID;
CREATE TABLE simulated (id TEXT PRIMARY KEY, text_hash INTEGER, is_replaced INTEGER) WITHOUT ROWID;

-- name: remember_identity
INSERT OR REPLACE INTO identities VALUES (?, ?);

-- name: clear_identities
DELETE FROM identities;

-- name: identity
SELECT id FROM identities WHERE identity = ?;

-- name: remember_simulated
INSERT OR IGNORE INTO simulated VALUES (?, ?, ?);

-- name: simulated_by_id
SELECT id, text_hash, is_replaced FROM simulated WHERE id IN (SELECT value FROM json_each(:ids));

-- name: link
UPDATE memories SET active = 0, superseded_by = :successor, updated_at = :now WHERE id = :id;

-- name: can_link
SELECT NOT EXISTS (
    SELECT 1 FROM memories
    WHERE (id = :id AND superseded_by NOTNULL) OR (id = :successor AND superseded_by = :id));

-- ---------------------------------------------------------------------------------------------
-- Notes files that are imported again
-- ---------------------------------------------------------------------------------------------

-- name: from_note
SELECT seq, id, CAST(content AS BLOB), category, CAST(tags AS BLOB), CAST(intent AS BLOB), CAST(project AS BLOB),
    CAST(files AS BLOB), CAST(file_marks AS BLOB), created_at, expires_at,
    active = 1, superseded_by, active <> 1 AND expires_at IS updated_at, received,
    CAST(source_id AS BLOB), CAST(source_place AS BLOB), CAST(source_path AS BLOB), CAST(source_section AS BLOB),
    active = 1 AND :may_be_foreign
FROM memories WHERE seq IN (SELECT value FROM json_each(:seqs)) ORDER BY seq;

-- name: forgotten
SELECT CAST(content AS BLOB) FROM memories
WHERE seq IN (SELECT value FROM json_each(:seqs)) AND active <> 1 AND expires_at IS NOT updated_at;

-- name: amend
UPDATE memories
SET category = :category, tags = :tags, intent = :intent, created_at = :created_at, source_id = :source_id,
    files = :files, file_marks = :file_marks, title = ifnull(:title, title), updated_at = :now
WHERE id = :id AND active = 1;
-- A passage that the owner has made a rule stays one. NULL hands the choice back to the detector.
UPDATE memories SET rule = iif(:may_be_rule, NULL, 0), rule_certainty = iif(:may_be_rule, NULL, 1)
WHERE id = :id AND active = 1 AND :may_be_rule NOTNULL AND (rule, rule_certainty) IS NOT (1, 1);

-- name: locate
-- `updated_at` stays, since the memory says what it said before.
UPDATE memories SET source_place = :place, source_path = :path, source_section = :section, title = ifnull(title, :title)
WHERE id = :id;

-- name: locate_record
-- Gives a record that was imported before format 4 the location of the file that still holds it.
UPDATE memories SET source_place = :place, source_path = :path
WHERE id = :id AND source_id IS :source AND source_place ISNULL AND extraction_method = 'structured_import' AND NOT received;

-- name: is_active
SELECT active = 1 FROM memories WHERE id = :id;

-- name: dismissed
-- Select the memories of :ids that someone forgot, corrected or erased.
SELECT id FROM memories
WHERE id IN (SELECT value FROM json_each(:ids)) AND active <> 1 AND expires_at IS NOT updated_at
UNION ALL
SELECT id FROM memory_erasures AS e
WHERE id IN (SELECT value FROM json_each(:ids)) AND NOT EXISTS (SELECT 1 FROM memories WHERE id = e.id);

-- name: retire
-- Hide a memory and make it expire at the same instant. That distinguishes it from a memory that
-- someone forgot, which an import must not bring back, and the mark survives an export.
UPDATE memories SET active = 0, superseded_by = :successor, expires_at = :now, updated_at = :now
WHERE id = :id AND superseded_by ISNULL AND (active = 1 OR expires_at IS updated_at);

-- name: inherit
-- Pass what use has added to a memory on to its new version, and also the project that a turn was
-- moved to.
INSERT INTO feedback_log (memory_id, useful, context, query, created_at)
SELECT :successor, useful, context, query, created_at FROM feedback_log WHERE memory_id = :id ORDER BY id;
UPDATE memories AS new SET project = old.project FROM memories AS old
WHERE new.id = :successor AND old.id = :id AND new.source_type = 'conversation' AND new.project IS NOT old.project
    AND EXISTS (SELECT 1 FROM memory_edits WHERE memory_id = :id AND field = 'project');
UPDATE memories AS new
SET useful_count = new.useful_count + old.useful_count,
    not_useful_count = new.not_useful_count + old.not_useful_count,
    access_count = new.access_count + old.access_count,
    last_accessed = ifnull(new.last_accessed, old.last_accessed),
    refreshed_at = ifnull(new.refreshed_at, old.refreshed_at),
    pinned = new.pinned OR old.pinned,
    source_trust = old.source_trust,
    learned_words = ifnull(new.learned_words, old.learned_words),
    rejected_words = ifnull(new.rejected_words, old.rejected_words)
FROM memories AS old
WHERE new.id = :successor AND old.id = :id AND (
    old.useful_count OR old.not_useful_count OR old.access_count OR old.pinned
    OR old.source_trust <> new.source_trust OR old.refreshed_at NOTNULL OR old.learned_words NOTNULL);
-- The new version also inherits someone's decision on whether the memory is a rule. The "no" of a
-- passage that is tagged `not-standing` came from its file, which decides anew.
UPDATE memories AS new SET rule = old.rule, rule_certainty = 1 FROM memories AS old
WHERE new.id = :successor AND old.id = :id AND old.rule_certainty = 1
    AND (old.rule OR NOT instr(ifnull(old.tags, ''), '"not-standing"'));

-- Finds memories by a prefix of their source, and records the files that the store follows.

-- name: latest
-- Select only imported memories, since a lesson stored on purpose may name the same file as its
-- source. :state is 'active', 'forgotten' or 'any'. 'forgotten' leaves out what an import hid
-- itself, and what is marked 'forgotten_singly'.
SELECT id FROM memories AS m
WHERE EXISTS (SELECT 1 FROM json_each(:sources) WHERE instr(m.source_id, value) = 1)
    AND extraction_method = 'structured_import' AND superseded_by ISNULL
    AND CASE :state WHEN 'active' THEN +active = 1
        WHEN 'forgotten' THEN active <> 1 AND expires_at IS NOT updated_at
            AND id NOT IN (SELECT path FROM memory_followed WHERE kind = 'forgotten_singly')
        ELSE 1 END;

-- name: note_forgotten_singly
-- Mark those of the forgotten memories :ids that were not hidden by undoing an import.
INSERT OR IGNORE INTO memory_followed
SELECT 'forgotten_singly', m.id, NULL FROM json_each(:ids) CROSS JOIN memories AS m ON m.id = value
WHERE updated_at NOT IN (SELECT path FROM memory_followed WHERE kind = 'undone_at');

-- name: note_undone
INSERT OR IGNORE INTO memory_followed VALUES ('undone_at', :now, NULL);
DELETE FROM memory_followed WHERE kind = 'forgotten_singly' AND path IN (SELECT value FROM json_each(:ids));

-- name: rows
SELECT group_concat(seq) FROM memories AS m WHERE {from_source};

-- name: files_like
-- List the distinct files, with one seek in idx_memories_file for each.
WITH RECURSIVE files (path) AS (
    SELECT min(source_id) FROM memories AS m WHERE {is_from_file}
    UNION ALL
    SELECT (SELECT min(source_id) FROM memories AS m WHERE {is_from_file} AND source_id > path)
    FROM files WHERE path NOTNULL),
likes AS MATERIALIZED (SELECT value FROM json_each(:likes))
SELECT CAST(path AS BLOB) FROM files WHERE EXISTS (SELECT 1 FROM likes WHERE path LIKE value);

-- name: rows_of_files
SELECT group_concat(seq) FROM json_each(?) CROSS JOIN memories AS m ON m.source_id = value WHERE {is_from_file};

-- name: followed
-- The stamp of a 'transcript_folder' is the project that its import named: '' for all projects, and
-- NULL if it named none.
SELECT path, stamp FROM memory_followed WHERE kind = :kind ORDER BY length(path) DESC;

-- name: follow
INSERT OR REPLACE INTO memory_followed VALUES (?, ?, ?);

-- name: forget_read
DELETE FROM memory_followed WHERE kind = 'read' AND path = :path;

-- name: held
-- Count this machine's passages from the file or folder :path. :beyond sorts after every file in
-- the folder.
SELECT count(*) FROM memories AS m
WHERE {is_from_file} AND source_id >= :path AND source_id < :beyond AND (source_id = :path OR source_id >= :inside)
    AND source_place = :machine AND source_section NOTNULL AND (+active = 1 OR expires_at IS NOT updated_at);

-- name: unfollow
DELETE FROM memory_followed WHERE kind IN ('pattern', 'read', 'left_out', 'transcript_folder', 'transcript');

-- name: leave_out
INSERT OR IGNORE INTO memory_followed
SELECT 'left_out', :source, NULL WHERE EXISTS (SELECT 1 FROM memory_followed WHERE kind = 'pattern');

-- name: take_in
-- The notes may have changed while they were left out, so all are read again.
UPDATE memory_followed SET stamp = NULL WHERE kind = 'read';
DELETE FROM memory_followed WHERE kind = 'left_out' AND instr(path, :source) = 1;

-- name: public_or_unplaced
SELECT DISTINCT CAST(source_id AS BLOB), CAST(source_place AS BLOB) FROM memories AS m
WHERE project = :project AND NOT received AND source_id NOTNULL AND NOT {is_turn}
    AND ifnull(source_place GLOB 'repository:*', extraction_method = 'structured_import');

-- name: set_place
UPDATE memories SET source_place = :place, source_path = :path
WHERE project = :project AND NOT received AND source_id = :source AND source_place IS :was
    AND (:was NOTNULL OR extraction_method = 'structured_import');

-- name: transcript_stamp
SELECT stamp FROM memory_followed WHERE kind = 'transcript' AND path = ?;

-- name: leave_out_sessions
INSERT OR IGNORE INTO memory_followed VALUES ('sessions_left_out', :source, NULL);

-- name: take_in_sessions
DELETE FROM memory_followed WHERE kind = 'sessions_left_out' AND instr(path, :source) = 1;

-- name: take_in_client
-- Sessions that were forgotten one by one stay left out.
DELETE FROM memory_followed WHERE kind = 'sessions_left_out' AND instr(:source, path) = 1;

-- name: unfollow_folder
-- :folder and :escaped end with :separator. The second is the folder as a glob spells it.
DELETE FROM memory_followed WHERE kind IN ('pattern', 'read', 'transcript_folder', 'transcript')
    AND 1 IN (instr(path || :separator, :folder), instr(path, :escaped));

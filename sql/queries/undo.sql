-- What a change can do to a memory, and how that is put back.

-- name: state
-- :first and :last are the pair that a decision is about, and :place is the project that :last was in.
-- Text is read as bytes, as it may not be valid UTF-8.
SELECT
    active, pinned, confidence, source_trust, rule, rule_certainty, category, origin_type, source_type,
    CAST(superseded_by AS BLOB) AS superseded_by, CAST(project AS BLOB) AS project,
    CAST(refreshed_at AS BLOB) AS refreshed_at, CAST(expires_at AS BLOB) AS expires_at,
    CAST(title AS BLOB) AS title, CAST(cues AS BLOB) AS cues, CAST(tags AS BLOB) AS tags,
    CAST(intent AS BLOB) AS intent, CAST(source_id AS BLOB) AS source_id,
    CAST(derived_from AS BLOB) AS derived_from, CAST(files AS BLOB) AS files,
    CAST(file_marks AS BLOB) AS file_marks, CAST(learned_words AS BLOB) AS learned_words,
    (SELECT target FROM memory_proposals WHERE memory_id = m.id) AS target,
    (SELECT answered FROM memory_erasure_requests WHERE memory_id = m.id) AS answered,
    (SELECT seq FROM memory_reviewed WHERE project = :place) AS seen,
    EXISTS (SELECT 1 FROM memory_cleared WHERE first_id = m.id AND second_id = m.id) AS cleared_alone,
    EXISTS (SELECT 1 FROM memory_cleared WHERE first_id = min(:first, :last) AND second_id = max(:first, :last))
        AS cleared_pair
FROM memories AS m WHERE m.id = :id;

-- name: put_back
UPDATE memory_reviewed SET seq = ifnull(:seen, 0) WHERE project = :place;
UPDATE memories SET updated_at = :now, (
    active, pinned, confidence, source_trust, rule, rule_certainty, category, origin_type, source_type,
    superseded_by, project, refreshed_at, expires_at, title, cues, tags, intent, source_id, derived_from, files,
    file_marks, learned_words
) = (
    :active, :pinned, :confidence, :source_trust, :rule, :rule_certainty, :category, :origin_type, :source_type,
    CAST(:superseded_by AS TEXT), CAST(:project AS TEXT), CAST(:refreshed_at AS TEXT), CAST(:expires_at AS TEXT),
    CAST(:title AS TEXT), CAST(:cues AS TEXT), CAST(:tags AS TEXT), CAST(:intent AS TEXT), CAST(:source_id AS TEXT),
    CAST(:derived_from AS TEXT), CAST(:files AS TEXT), CAST(:file_marks AS TEXT), CAST(:learned_words AS TEXT)
) WHERE id = :id AND (
    active, pinned, confidence, source_trust, rule, rule_certainty, category, origin_type, source_type,
    superseded_by, project, refreshed_at, expires_at, title, cues, tags, intent, source_id, derived_from, files,
    file_marks, learned_words
) IS NOT (
    :active, :pinned, :confidence, :source_trust, :rule, :rule_certainty, :category, :origin_type, :source_type,
    CAST(:superseded_by AS TEXT), CAST(:project AS TEXT), CAST(:refreshed_at AS TEXT), CAST(:expires_at AS TEXT),
    CAST(:title AS TEXT), CAST(:cues AS TEXT), CAST(:tags AS TEXT), CAST(:intent AS TEXT), CAST(:source_id AS TEXT),
    CAST(:derived_from AS TEXT), CAST(:files AS TEXT), CAST(:file_marks AS TEXT), CAST(:learned_words AS TEXT));
INSERT OR IGNORE INTO memory_proposals SELECT :id, :target WHERE :target NOTNULL;
UPDATE memory_erasure_requests SET answered = :answered WHERE memory_id = :id AND :answered NOTNULL;
DELETE FROM memory_cleared WHERE first_id = :id AND second_id = :id AND NOT :cleared_alone;
DELETE FROM memory_cleared WHERE first_id = min(:first, :last) AND second_id = max(:first, :last) AND NOT :cleared_pair;
-- A new version makes the next sync write the memory's page again, without the cleared pair.
UPDATE memory_pages SET version = random() WHERE page = (SELECT seq / 100 FROM memories WHERE id = :id);

-- name: notes_given
SELECT ifnull(max(given), 0) AS given, ifnull(max(used), 0) AS used, ifnull(max(ignored), 0) AS ignored,
    (SELECT json_group_array(id) FROM memory_activity WHERE memory_id = :id) AS "rows"
FROM memory_note_counts WHERE memory_id = :id;

-- name: return_notes
UPDATE memory_activity SET memory_id = :id WHERE id IN (SELECT value FROM json_each(:rows));
INSERT OR REPLACE INTO memory_note_counts SELECT :id, :given, :used, :ignored WHERE :given OR :used;
UPDATE memory_note_counts SET given = max(given - :given, 0), used = max(used - :used, 0), ignored = :successor_ignored
WHERE memory_id = :successor AND (:given OR :used);

-- name: twins
SELECT id FROM memories WHERE text_hash = :hash AND active = 1;

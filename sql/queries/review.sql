-- What needs the owner's eye. The caller's filters apply to every memory that is named.

-- name: links
-- The best open link of each later memory, the likeliest first.
SELECT CAST(earlier.id AS BLOB), CAST(m.id AS BLOB) FROM (
    SELECT later, earlier, max(score) AS score FROM memory_open_links CROSS JOIN memories AS m ON m.seq = earlier
    WHERE {recallable} GROUP BY later
) AS link CROSS JOIN memories AS m ON m.seq = link.later CROSS JOIN memories AS earlier ON earlier.seq = link.earlier
WHERE {recallable} ORDER BY score DESC, m.seq;

-- name: cleared
SELECT CAST(first_id AS BLOB), CAST(second_id AS BLOB) FROM memory_cleared;

-- name: rivals
SELECT DISTINCT CAST(r.hidden_id AS BLOB), CAST(r.kept_id AS BLOB)
FROM rival_corrections AS r CROSS JOIN memories AS m ON m.id = r.kept_id WHERE {recallable} ORDER BY m.seq;

-- name: on_corrected_sources
SELECT CAST(m.id AS BLOB), CAST(source.id AS BLOB)
FROM memories AS m
CROSS JOIN json_each(iif(json_valid(m.derived_from), m.derived_from, '[]')) AS named
CROSS JOIN memories AS source ON source.id = named.value
WHERE m.derived_from <> '[]' AND {recallable} AND +source.active = 0 AND source.superseded_by NOTNULL
ORDER BY m.seq;

-- name: learned
-- What `learn` added or proposes, and the owner has not yet kept: proposals first, then rules, by the sessions behind them.
SELECT CAST(m.id AS BLOB), target, CAST(m.quote AS BLOB), max((SELECT count(*) FROM memory_evidence WHERE memory_id = m.id), 1) AS sessions
FROM memories AS m LEFT JOIN memory_proposals ON memory_id = m.id
WHERE m.origin_type = 'learned' AND iif(target ISNULL, {recallable}, {wanted} AND (SELECT active FROM memories WHERE id = target))
ORDER BY target ISNULL, m.rule DESC, sessions DESC, m.seq;

-- name: keep_learned
-- The owner now vouches for it, so a rule counts as one that they stated.
UPDATE memories SET origin_type = 'stored', updated_at = :now WHERE id = :id AND origin_type = 'learned';
UPDATE memories SET source_type = 'explicit', updated_at = :now WHERE id = :id AND rule = 1;

-- name: close_proposal
DELETE FROM memory_proposals WHERE memory_id = :id;
UPDATE memories SET expires_at = NULL, updated_at = :now WHERE id = :id;

-- name: new
-- The latest :most, since each project was last reviewed.
SELECT CAST(m.id AS BLOB) FROM memories AS m
WHERE m.seq > ifnull((SELECT seq FROM memory_reviewed WHERE project = ifnull(m.project, '')), 0) AND {recallable}
    AND m.quote ISNULL
ORDER BY m.seq DESC LIMIT :most;

-- name: seen
INSERT INTO memory_reviewed SELECT ifnull(project, ''), seq FROM memories WHERE id = :id
ON CONFLICT DO UPDATE SET seq = max(seq, excluded.seq);

-- name: erasure_requests
-- An earlier version goes with its successor, so it is asked about only if that is gone.
SELECT CAST(m.id AS BLOB), CAST(r.author AS BLOB)
FROM memory_erasure_requests AS r CROSS JOIN memories AS m ON m.id = r.memory_id
WHERE NOT r.answered AND NOT EXISTS (SELECT 1 FROM memories WHERE id = m.superseded_by) AND {wanted}
ORDER BY m.seq;

-- name: open
-- The places of the :findings that nothing has settled. Each is its kind and its ids, the last first.
SELECT f.key FROM json_each(:findings) AS f
CROSS JOIN memories AS m ON m.id = f.value ->> 1
LEFT JOIN memories AS other ON other.id = f.value ->> 2
WHERE (m.active = 1) <> (f.value ->> 0 IN ('erasure', 'proposal'))
    AND (f.value ->> 2 ISNULL OR other.id NOTNULL AND NOT EXISTS (
        SELECT 1 FROM memory_cleared WHERE first_id = min(m.id, other.id) AND second_id = max(m.id, other.id)))
    AND (f.value ->> 3 ISNULL OR EXISTS (SELECT 1 FROM memories WHERE id = f.value ->> 3))
    AND CASE f.value ->> 0
        WHEN 'similar' THEN other.active = 1
        WHEN 'learned' THEN m.origin_type = 'learned'
        WHEN 'proposal' THEN other.active = 1 AND m.id IN (SELECT memory_id FROM memory_proposals)
        WHEN 'new' THEN m.seq > ifnull((SELECT seq FROM memory_reviewed WHERE project = ifnull(m.project, '')), 0)
        ELSE 1 END;

-- name: state
-- All that a decision about the memories :first and :last can change for one of them.
SELECT m.active, CAST(m.superseded_by AS BLOB), m.pinned, CAST(m.refreshed_at AS BLOB), CAST(m.expires_at AS BLOB),
    CAST(m.learned_words AS BLOB), CAST(m.file_marks AS BLOB), m.origin_type, m.source_type,
    (SELECT target FROM memory_proposals WHERE memory_id = m.id),
    (SELECT answered FROM memory_erasure_requests WHERE memory_id = m.id),
    (SELECT seq FROM memory_reviewed WHERE project = ifnull(m.project, '')),
    EXISTS (SELECT 1 FROM memory_cleared WHERE first_id = m.id AND second_id = m.id),
    EXISTS (SELECT 1 FROM memory_cleared WHERE first_id = min(:first, :last) AND second_id = max(:first, :last))
FROM memories AS m WHERE m.id = :id;

-- name: put_back
UPDATE memories
SET (active, superseded_by, pinned, refreshed_at, expires_at, learned_words, file_marks, updated_at) = (
    :active, CAST(:superseded_by AS TEXT), :pinned, CAST(:refreshed_at AS TEXT), CAST(:expires_at AS TEXT),
    CAST(:learned_words AS TEXT), CAST(:file_marks AS TEXT), :now)
WHERE id = :id AND (active, superseded_by, pinned, refreshed_at, expires_at, learned_words, file_marks) IS NOT (
    :active, CAST(:superseded_by AS TEXT), :pinned, CAST(:refreshed_at AS TEXT), CAST(:expires_at AS TEXT),
    CAST(:learned_words AS TEXT), CAST(:file_marks AS TEXT));
UPDATE memories SET origin_type = :origin_type, updated_at = :now WHERE id = :id AND origin_type <> :origin_type;
UPDATE memories SET source_type = :source_type, updated_at = :now WHERE id = :id AND source_type <> :source_type;
INSERT OR IGNORE INTO memory_proposals SELECT :id, :target WHERE :target NOTNULL;
UPDATE memory_erasure_requests SET answered = :answered WHERE memory_id = :id AND :answered NOTNULL;
UPDATE memory_reviewed SET seq = ifnull(:seen, 0) WHERE project = (SELECT ifnull(project, '') FROM memories WHERE id = :id);
DELETE FROM memory_cleared WHERE first_id = :id AND second_id = :id AND NOT :cleared_alone;
DELETE FROM memory_cleared WHERE first_id = min(:first, :last) AND second_id = max(:first, :last) AND NOT :cleared_pair;
-- So that the next sync writes the memory's page again, without the pair.
UPDATE memory_pages SET version = random() WHERE page = (SELECT seq / 100 FROM memories WHERE id = :id);

-- name: notes_given
SELECT ifnull(max(given), 0), ifnull(max(used), 0), ifnull(max(ignored), 0),
    (SELECT json_group_array(id) FROM memory_activity WHERE memory_id = :id)
FROM memory_note_counts WHERE memory_id = :id;

-- name: return_notes
UPDATE memory_activity SET memory_id = :id WHERE id IN (SELECT value FROM json_each(:rows));
INSERT OR REPLACE INTO memory_note_counts SELECT :id, :given, :used, :ignored WHERE :given OR :used;
UPDATE memory_note_counts SET given = max(given - :given, 0), used = max(used - :used, 0), ignored = :successor_ignored
WHERE memory_id = :successor AND (:given OR :used);

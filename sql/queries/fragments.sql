-- Pieces that other queries include as {NAME}. The alias m is a row of `memories`.

-- name: columns
-- In the order of the class Memory. Bytes and casts, so that an odd row can still be read.
CAST(m.id AS BLOB), CAST(m.content AS BLOB), CAST(m.category AS BLOB), CAST(m.tags AS BLOB),
CAST(m.source_type AS BLOB), CAST(m.source_id AS BLOB), CAST(m.extraction_method AS BLOB),
min(max(CAST(m.confidence AS REAL), 0.0), 1.0), min(max(CAST(m.source_trust AS REAL), 0.0), 1.0),
CAST(m.intent AS BLOB), CAST(m.project AS BLOB), m.pinned = 1, CAST(m.expires_at AS BLOB),
CAST(m.derived_from AS BLOB), CAST(m.created_at AS BLOB), CAST(m.updated_at AS BLOB),
CAST(m.last_accessed AS BLOB), CAST(m.refreshed_at AS BLOB), max(CAST(m.access_count AS INTEGER), 0),
max(CAST(m.useful_count AS INTEGER), 0), max(CAST(m.not_useful_count AS INTEGER), 0), m.active = 1,
CAST(m.superseded_by AS BLOB), CAST(m.learned_words AS BLOB), CAST(m.rejected_words AS BLOB),
CAST(m.author AS BLOB)

-- name: is_turn
-- Something that was said in an imported conversation, rather than stored on purpose.
(m.source_type = 'conversation' AND m.source_id NOTNULL AND m.extraction_method = 'structured_import')

-- name: wanted
-- The caller's filters. Each is NULL when it is not set.
(:category ISNULL OR m.category = :category)
AND (:project ISNULL OR ifnull(m.project, '') IN ('', :project))
AND (NOT :only_project OR m.project IS :project)
AND NOT (:no_turns AND {is_turn})
AND (:author ISNULL OR m.author = :author COLLATE NOCASE)
AND (:min_confidence ISNULL OR m.confidence >= :min_confidence)
AND (:min_trust ISNULL OR m.source_trust >= :min_trust)
AND (:since ISNULL OR julianday(m.created_at) >= julianday(:since))
AND (:until ISNULL OR julianday(m.created_at) <= julianday(:until))
AND (:tags ISNULL OR (m.tags <> '[]' AND json_valid(m.tags) AND EXISTS (
    SELECT 1 FROM json_each(m.tags) WHERE lower(value) IN (SELECT value FROM json_each(:tags)))))

-- name: time_range
-- :since and :until for the index: a day wider, because the text of a time may be in another zone.
m.created_at >= ifnull(date(:since, '-1 day'), '') AND m.created_at < ifnull(date(:until, '+2 days'), 'A')

-- name: recallable
+m.active = 1 AND ifnull(julianday(m.expires_at) > :today, 1) AND {wanted}

-- name: weight
-- The registered Python function, on a row f of `memory_factors`.
memory_weight(f.confidence, f.source_trust, f.useful, f.not_useful, f.pinned,
    :today - f.fresh_day, :today - f.used_day, :half_life)

-- name: log_weight
-- The logarithm of the weight, from a row s of `memory_standings`.
(s.standing - iif(s.pinned, 0, :today / :file_half_life))

-- name: weight_factor
-- The part of the relevance that the weight controls, from a row s of `memory_standings`.
(1 - :weight_share + :weight_share * pow(2, min({log_weight}, 0)))

-- name: doubt
-- Low confidence, low trust and votes against bite harder than age: from 1 down to 0.1.
sqrt(min(s.merit / :doubtful_merit, 1) * 0.99 + 0.01)

-- name: strength
-- From 0 to 1. With huge column weights bm25() gives its ceiling, so the ratio is its tf and length
-- part alone. That drops FTS5's idf, which is about 0 for every word of a new store.
(bm25(memories_fts, :tf, :tf, :tf, :learned_tf, :tf) / bm25(memories_fts, 1e9, 1e9, 1e9, 1e9, 1e9))

-- name: same_conversation
source_type = 'conversation' AND source_id = around.conversation AND +active = 1

-- name: in_period
(:period_start NOTNULL AND julianday(m.created_at) BETWEEN :period_start AND :period_end)

-- name: kept
-- Whether the row s.seq passes the filters; skipped where nearly every row does.
(NOT :filtered OR EXISTS (SELECT 1 FROM memories AS m WHERE m.seq = s.seq AND {recallable}))

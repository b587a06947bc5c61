-- Filling in `rule`, `origin_type` and `personal` for the rows that lack them.

-- name: is_due
SELECT EXISTS (SELECT 1 FROM memories WHERE {unclassified});

-- name: waiting
-- The oldest come first, since a memory inherits the origin of the earlier ones that it is derived from.
SELECT seq, CAST(content AS BLOB), CAST(category AS BLOB), CAST(tags AS BLOB), expires_at NOTNULL, CAST(author AS BLOB),
    CAST(source_type AS BLOB), CAST(source_id AS BLOB), CAST(extraction_method AS BLOB),
    CAST(iif(origin_type = 'outside' AND source_path NOTNULL, 'imported', origin_type) AS BLOB),
    iif(ifnull(rule_certainty, 1) = 1, rule = 1, NULL),
    derived_from <> '[]'
FROM memories WHERE {unclassified} ORDER BY seq LIMIT :most;

-- name: rehash_waiting
-- Plain SQL leaves a row without a hash, and releases up to format 3 computed a different one.
UPDATE memories SET text_hash = text_hash(CAST(content AS BLOB))
WHERE seq IN (SELECT seq FROM memories WHERE {unclassified} ORDER BY seq LIMIT :most)
    AND text_hash IS NOT text_hash(CAST(content AS BLOB));

-- name: from_outside
-- A source that was erased, or never arrived, leaves the earlier answer standing.
SELECT EXISTS (
    SELECT 1 FROM memories AS m, json_each(iif(json_valid(m.derived_from), m.derived_from, '[]')) AS named
    LEFT JOIN memories AS source ON source.id = named.value
    WHERE m.seq = ? AND ifnull(source.origin_type, m.origin_type) = 'outside');

-- name: save
UPDATE memories SET rule = ?, rule_certainty = ?, origin_type = ?, personal = ? WHERE seq = ?;

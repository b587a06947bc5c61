-- Finding the memories that another may replace or repeat. Each search reads a bounded number of rows.

-- name: holders
-- For each of :matches, the first :most rows that hold it.
SELECT value, (SELECT json_group_array(rowid) FROM (SELECT rowid FROM memories_fts(value) LIMIT :most))
FROM json_each(:matches);

-- name: tag_count
-- How many active memories have the tag, up to :most.
SELECT count(*) FROM (SELECT 1 FROM memory_facets WHERE facet = 't' || :tag LIMIT :most);

-- name: rarely_tagged
-- The active memories with one of :tags that several have, but fewer than :most. The rarest tag's come first.
WITH counted AS MATERIALIZED (
    SELECT 't' || lower(value) AS facet,
        (SELECT count(*) FROM (SELECT 1 FROM memory_facets WHERE facet = 't' || lower(value) LIMIT :most)) AS holders
    FROM json_each(:tags)
)
SELECT seq FROM counted CROSS JOIN memory_facets USING (facet)
WHERE holders > 1 AND holders < :most ORDER BY holders;

-- name: matching
-- The newest that pass the filters, among the newest :scanned that match.
SELECT seq
FROM (SELECT rowid AS seq FROM memories_fts(:match) ORDER BY rowid DESC LIMIT :scanned) CROSS JOIN memories AS m USING (seq)
WHERE {recallable} LIMIT :most;

-- name: notes
-- The first :most of :seqs that pass the filters, and were stored after the time :after if that is set.
SELECT m.seq, CAST(m.id AS BLOB), CAST(m.content AS BLOB), CAST(m.category AS BLOB), CAST(m.tags AS BLOB),
    CAST(m.project AS BLOB), CAST(m.created_at AS BLOB), CAST(m.source_id AS BLOB), CAST(m.source_type AS BLOB)
FROM json_each(:seqs) AS wanted CROSS JOIN memories AS m ON m.seq = wanted.value
WHERE (:after ISNULL OR julianday(m.created_at) > julianday(:after))
    AND typeof(m.id) = 'text' AND {recallable} LIMIT :most;

-- name: seqs
SELECT CAST(m.id AS BLOB), m.seq FROM json_each(:ids) AS wanted CROSS JOIN memories AS m ON m.id = wanted.value;

-- name: is_cleared
SELECT EXISTS (SELECT 1 FROM memory_cleared WHERE first_id = min(:id, :other) AND second_id = max(:id, :other));

-- name: text
SELECT CAST(content AS BLOB), CAST(created_at AS BLOB) FROM memories WHERE id = :id;

-- Finding and saving links. Each search reads a bounded number of rows.

-- name: waiting
-- The newest come first, since they are the likeliest to be recalled.
SELECT seq FROM memory_unlinked ORDER BY seq DESC LIMIT :most;

-- name: waiting_count
SELECT count(*) FROM (SELECT 1 FROM memory_unlinked LIMIT :most);

-- name: start_over
INSERT OR IGNORE INTO memory_unlinked SELECT seq FROM memories AS m WHERE active = 1 AND NOT {is_turn};

-- name: postings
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
        (SELECT count(*) FROM (SELECT 1 FROM memory_facets WHERE facet = 't' || lower(value) LIMIT :most)) AS frequency
    FROM json_each(:tags)
)
SELECT seq FROM counted CROSS JOIN memory_facets USING (facet)
WHERE frequency > 1 AND frequency < :most ORDER BY frequency;

-- name: matching
-- The newest memories that pass the filters, among the newest :scanned rows that match :match.
SELECT seq
FROM (SELECT rowid AS seq FROM memories_fts(:match) ORDER BY rowid DESC LIMIT :scanned) CROSS JOIN memories AS m USING (seq)
WHERE {recallable} LIMIT :most;

-- name: profiles
-- The first :most of :seqs that pass the filters, with the columns that `link_score.profile` takes.
SELECT m.seq, ifnull(julianday(m.created_at), 0), CAST(m.content AS BLOB), m.category = 'lesson', CAST(m.tags AS BLOB),
    CAST(nullif(m.project, '') AS BLOB),
    -- Memories with one value here are parts of one text: passages of a notes file, or records of one source and time.
    CAST(m.source_id || iif(m.source_section ISNULL, m.created_at, '') AS BLOB),
    CAST(m.author AS BLOB), m.received, m.personal OR (m.category = 'preference' AND m.project ISNULL)
FROM json_each(:seqs) AS wanted CROSS JOIN memories AS m ON m.seq = wanted.value
WHERE typeof(m.id) = 'text' AND {recallable} LIMIT :most;

-- name: save
-- Each of :links is [seq, score]. A memory that is not in the backlog is linked already, or was erased since it was read.
DELETE FROM memory_links WHERE later = :seq AND :seq IN memory_unlinked;
INSERT INTO memory_links
SELECT :seq, seq, value ->> 1 FROM json_each(:links) CROSS JOIN memories ON seq = value ->> 0 WHERE :seq IN memory_unlinked;
DELETE FROM memory_unlinked WHERE seq = :seq;
INSERT OR IGNORE INTO memory_unlinked SELECT value FROM json_each(:again);

-- name: similar
-- Those of :seqs that the caller may see, and that nobody has called distinct from the memory :id.
SELECT CAST(m.id AS BLOB), CAST(m.created_at AS BLOB), CAST(m.content AS BLOB)
FROM json_each(:seqs) CROSS JOIN memories AS m ON m.seq = value
WHERE {recallable} AND NOT EXISTS (SELECT 1 FROM memory_cleared WHERE first_id = min(m.id, :id) AND second_id = max(m.id, :id))
LIMIT :most;

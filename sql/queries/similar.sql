-- Finding the memories that say nearly the same as another.

-- name: rarest
-- Those of :matches that two or more rows hold, rarest first. Among those that fill the count, the
-- one that fills it latest is the rarest.
SELECT value FROM (
    SELECT value, (
        SELECT json_array(count(*), max(rowid)) FROM (SELECT rowid FROM memories_fts(value) LIMIT :most)) AS held
    FROM json_each(:matches) LIMIT -1 OFFSET 0  -- or each use of held would repeat the search
) WHERE held ->> 0 > 1 ORDER BY held ->> 0, held ->> 1 DESC;

-- name: similar
SELECT CAST(m.id AS BLOB), CAST(m.content AS BLOB), CAST(m.created_at AS BLOB)
FROM (SELECT rowid AS seq FROM memories_fts(:match) ORDER BY rowid DESC LIMIT :most) CROSS JOIN memories AS m USING (seq)
WHERE {recallable} AND m.id <> :id;

-- Memories about files.

-- name: globs
-- Steps from one glob to the next in the index, however many memories share each.
WITH RECURSIVE globs (path) AS (
    SELECT ''
    UNION ALL
    SELECT (SELECT min(f.path) FROM memory_files AS f WHERE f.is_glob = 1 AND f.path > globs.path)
    FROM globs WHERE path NOTNULL
)
SELECT CAST(path AS BLOB) FROM globs WHERE path > '';

-- name: about
SELECT {columns}, {weight} AS weight
FROM (
    SELECT seq, max(path = :path) AS is_exact FROM memory_files
    WHERE is_glob IN (0, 1) AND path IN (SELECT value FROM json_each(:paths)) GROUP BY seq
) AS found
CROSS JOIN memories AS m ON m.seq = found.seq CROSS JOIN memory_factors AS f ON f.seq = m.seq
WHERE {recallable} ORDER BY is_exact DESC, weight DESC, m.seq DESC LIMIT :limit;

-- name: with_files
SELECT {columns} FROM memories AS m WHERE m.seq IN (SELECT seq FROM memory_files) AND {recallable} ORDER BY m.seq;

-- name: project
SELECT project FROM memory_repositories WHERE checkout = :checkout;

-- name: set_marks
UPDATE memories SET file_marks = :file_marks, updated_at = :now WHERE id = :id;

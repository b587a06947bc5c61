-- Which files of a sync folder must be read or written.

-- name: pages
-- Each page that has rows, found by skipping from one to the next. Rows that were loaded in bulk
-- leave the version as it is, but move the page's last seq.
WITH RECURSIVE pages (page, last) AS (
    SELECT max(seq) / 100, max(seq) FROM memories
    UNION ALL
    SELECT m.seq / 100, m.seq FROM pages, memories AS m
    WHERE m.seq = (SELECT max(seq) FROM memories WHERE seq < page * 100 - iif(page > 0, 0, 99)))
SELECT page, ifnull(version, 0) || ':' || last FROM pages LEFT JOIN memory_pages USING (page) WHERE page NOTNULL;

-- name: tombstone_pages
SELECT seq / 1000, text_hash(CAST(group_concat(id || project || created_at, '' ORDER BY seq) AS BLOB)) || ':' || count(*)
FROM memory_erasures WHERE :project ISNULL OR project = :project GROUP BY 1;

-- name: tombstone_page
SELECT CAST(id AS BLOB), CAST(nullif(project, '') AS BLOB), created_at FROM memory_erasures
WHERE seq BETWEEN :page * 1000 AND :page * 1000 + 999 AND (:project ISNULL OR project = :project)
ORDER BY seq;

-- name: known_files
SELECT name, signature, version FROM memory_sync_files WHERE folder = :folder AND project = ifnull(:project, '');

-- name: note_file
INSERT OR REPLACE INTO memory_sync_files VALUES (:folder, ifnull(:project, ''), :name, :signature, :version);

-- name: drop_file
DELETE FROM memory_sync_files WHERE folder = :folder AND project = ifnull(:project, '') AND name = :name;

-- name: had_project
SELECT max(project) FROM memory_sync_files WHERE folder = :folder;

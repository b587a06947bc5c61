-- Which files of a sync folder must be read or written.

-- name: memories_pages
-- Lists each page that has rows, skipping from one to the next. A bulk load does not change a
-- page's version, so the page's last seq is made part of the result.
WITH RECURSIVE pages (page, last) AS (
    SELECT max(seq) / 100, max(seq) FROM memories
    UNION ALL
    SELECT m.seq / 100, m.seq FROM pages, memories AS m
    WHERE m.seq = (SELECT max(seq) FROM memories WHERE seq < page * 100 - iif(page > 0, 0, 99)))
SELECT page, ifnull(version, 0) || ':' || last FROM pages LEFT JOIN memory_pages USING (page) WHERE page NOTNULL;

-- name: erased_pages
SELECT seq / 1000, text_hash(CAST(group_concat(concat(id, project, created_at, author, by_owner, received, digest), '' ORDER BY seq) AS BLOB)) || ':' || count(*)
FROM memory_erasures WHERE :project ISNULL OR project = :project GROUP BY 1;

-- name: erased_page
SELECT {tombstone} FROM memory_erasures
WHERE seq BETWEEN :page * 1000 AND :page * 1000 + 999 AND (:project ISNULL OR project = :project)
ORDER BY seq;

-- name: known_files
SELECT name, signature, version FROM memory_sync_files WHERE folder = :folder AND project = ifnull(:project, '');

-- name: note_file
INSERT OR REPLACE INTO memory_sync_files VALUES (:folder, ifnull(:project, ''), :name, :signature, :version);

-- name: drop_file
DELETE FROM memory_sync_files WHERE folder = :folder AND project = ifnull(:project, '') AND name = :name;

-- name: name
-- This runs in the small file beside the store. A copy of that file has another :place, so it drops
-- the old name and takes :name.
CREATE TABLE IF NOT EXISTS names (place TEXT PRIMARY KEY, name TEXT);
DELETE FROM names WHERE place <> :place;
INSERT OR IGNORE INTO names VALUES (:place, :name);
SELECT name FROM names;

-- name: any_erased
-- In a team, a memory's owner may rightly keep what someone else has erased.
SELECT EXISTS (
    SELECT 1 FROM memory_erasures AS e
    WHERE id IN (SELECT value FROM json_each(:ids)) AND (:project ISNULL OR by_owner IS NOT 0)
        AND NOT EXISTS (SELECT 1 FROM memories WHERE id = e.id));

-- name: repository_projects
SELECT DISTINCT project FROM memory_repositories ORDER BY project;

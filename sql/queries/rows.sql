-- The numbers that index/rows.py keeps for each memory, their snapshot, and the log of changes.

-- name: between
SELECT m.seq, {row_numbers}
FROM memories AS m CROSS JOIN memory_factors AS f USING (seq) LEFT JOIN memories_fts_docsize AS size ON size.id = m.seq
WHERE m.seq BETWEEN :first AND :last ORDER BY m.seq;

-- name: changed
-- The rows that have changed since :version. A deleted row has a static weight of -1.
SELECT changed.seq, {row_numbers}
FROM (SELECT DISTINCT seq FROM memory_changes WHERE version > :version AND seq NOTNULL AND used_day ISNULL) AS changed
    LEFT JOIN memories AS m ON m.seq = changed.seq LEFT JOIN memory_factors AS f ON f.seq = changed.seq
    LEFT JOIN memories_fts_docsize AS size ON size.id = changed.seq
ORDER BY changed.seq;

-- name: recalled
SELECT group_concat(seq), group_concat(used_day - :day_zero), count(*) FROM (
    SELECT seq, used_day FROM memory_changes WHERE version > :version AND used_day NOTNULL ORDER BY version);

-- name: latest_change
SELECT version, token FROM memory_changes WHERE version = (SELECT max(version) FROM memory_changes);

-- name: has_change
SELECT EXISTS (SELECT 1 FROM memory_changes WHERE version = :version AND token = :token);

-- name: snapshot
SELECT first_seq, last_seq, version, token, size, data FROM memory_snapshot ORDER BY first_seq;

-- name: saved_size
SELECT CAST(total(size) AS INTEGER) FROM memory_snapshot;

-- name: unsaved
-- How far the snapshot is behind: the changes since it was saved, plus the rows of its missing
-- blocks.
SELECT :version - ifnull(max(version), 0) + max(:size - CAST(total(size) AS INTEGER), 0)
FROM memory_snapshot AS saved
WHERE EXISTS (SELECT 1 FROM memory_changes WHERE version = saved.version AND token = saved.token);

-- name: clear
DELETE FROM memory_snapshot;
DELETE FROM memory_changes WHERE version < :version;

-- name: save
INSERT INTO memory_snapshot VALUES (?, ?, ?, ?, ?, ?);

-- name: tagged
SELECT group_concat(seq) FROM json_each(?) CROSS JOIN memory_facets ON facet = 't' || value;

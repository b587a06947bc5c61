-- The model of a store, its vectors, and the memories that wait for one.

-- name: model
SELECT CAST(name AS TEXT), CAST(folder AS TEXT), CAST(fingerprint AS TEXT), CAST(dimensions AS INTEGER),
    iif(length(CAST(calibration AS BLOB)) % (4 * dimensions) = 0, CAST(calibration AS BLOB), NULL),
    CAST(reliability AS REAL)
FROM memory_model;

-- name: save_model
-- Vectors on two scales must not mix. Triggers delete all vectors when the model's row is deleted,
-- as it is here for a new calibration, or when its fingerprint changes.
DELETE FROM memory_model WHERE calibration IS NOT :calibration;
INSERT INTO memory_model (id, name, folder, fingerprint, dimensions, calibration, reliability)
VALUES (1, :name, :folder, :fingerprint, :dimensions, :calibration, :reliability)
ON CONFLICT DO UPDATE SET name = :name, folder = :folder, fingerprint = :fingerprint, dimensions = :dimensions;

-- name: forget_model
DELETE FROM memory_model;

-- name: counts
-- Active memories, and those of them that have a vector.
SELECT count(*), count(*) FILTER (WHERE EXISTS (SELECT 1 FROM memory_chunks AS c WHERE c.seq = m.seq))
FROM memories AS m WHERE m.active = 1;

-- name: sample
-- The seqs of up to :sample active memories, one from each of as many equal ranges. The offset
-- within the range varies, since a fixed stride could miss every memory of a kind that alternates
-- with another.
WITH RECURSIVE
stride (length) AS (SELECT max(seq) / :sample + 1 FROM memories),
steps (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM steps WHERE n + 1 < :sample)
SELECT json_group_array(seq) FROM memories WHERE +active = 1 AND seq IN (
    SELECT (SELECT min(seq) FROM memories WHERE seq >= n * length + n * n * 7919 / 13 % length) FROM stride, steps
);

-- name: openings
SELECT CAST(substr(content, 1, :length) AS BLOB) FROM memories WHERE seq IN (SELECT value FROM json_each(:seqs));

-- name: unreadable
-- The share of the embedded memories among :seqs that the model cannot read. The column
-- `legibility` holds a text's language coverage.
SELECT ifnull(avg(legibility < :min_coverage), 0.0) FROM (
    SELECT min(legibility) AS legibility FROM memory_chunks WHERE seq IN (SELECT value FROM json_each(:seqs)) GROUP BY seq
);

-- name: unsound
-- Chunks without their memory or their whole vector, vectors without their chunk, and memories
-- that have no vector and do not wait for one.
SELECT (
    SELECT count(*) FROM memory_chunks AS c LEFT JOIN memory_vectors AS v ON v.chunk = c.id
    WHERE c.seq NOT IN (SELECT seq FROM memories) OR typeof(v.vector) <> 'blob' OR typeof(c.signs) <> 'blob'
        OR length(v.vector) IS NOT (SELECT dimensions FROM memory_model)
        OR length(c.signs) <> (length(v.vector) + 7) / 8
) + (
    SELECT count(*) FROM memory_vectors WHERE chunk NOT IN (SELECT id FROM memory_chunks)
) + (
    SELECT count(*) FROM memory_model, memories
    WHERE seq NOT IN (SELECT seq FROM memory_chunks) AND seq NOT IN (SELECT seq FROM memory_unembedded)
);

-- name: repair
DELETE FROM memory_chunks WHERE seq IN (
    SELECT c.seq FROM memory_chunks AS c LEFT JOIN memory_vectors AS v ON v.chunk = c.id
    WHERE c.seq NOT IN (SELECT seq FROM memories) OR typeof(v.vector) <> 'blob' OR typeof(c.signs) <> 'blob'
        OR length(v.vector) IS NOT (SELECT dimensions FROM memory_model)
        OR length(c.signs) <> (length(v.vector) + 7) / 8
);
DELETE FROM memory_vectors WHERE chunk NOT IN (SELECT id FROM memory_chunks);
DELETE FROM memory_unembedded WHERE seq NOT IN (SELECT seq FROM memories);
INSERT OR IGNORE INTO memory_unembedded
SELECT seq FROM memory_model, memories WHERE seq NOT IN (SELECT seq FROM memory_chunks);

-- name: backlog_size
SELECT count(*) FROM memory_unembedded;

-- name: backlog
-- The newest memories that wait for a vector, unless the store has changed to another model.
SELECT seq, CAST(content AS BLOB), CAST(tags AS BLOB), CAST(intent AS BLOB)
FROM memory_unembedded CROSS JOIN memories USING (seq)
WHERE (SELECT CAST(fingerprint AS TEXT) FROM memory_model) = :fingerprint ORDER BY seq DESC LIMIT :count;

-- name: waiting
SELECT seq, CAST(content AS BLOB), CAST(tags AS BLOB), CAST(intent AS BLOB)
FROM memory_unembedded CROSS JOIN memories USING (seq) WHERE seq = :seq;

-- name: leave_backlog
DELETE FROM memory_unembedded WHERE seq = :seq;
DELETE FROM memory_chunks WHERE seq = :seq;

-- name: add_chunk
INSERT INTO memory_chunks (seq, legibility, signs) VALUES (:seq, :coverage, :signs);
INSERT OR REPLACE INTO memory_vectors VALUES (last_insert_rowid(), :vector);

-- name: other_worker
-- A lease that ends too far ahead was taken before the clock was set back.
SELECT count(*) FROM memory_model WHERE worker <> :worker AND worker_until BETWEEN :now AND :now + :lease;

-- name: take_lease
UPDATE memory_model SET worker = :worker, worker_until = :now + :lease;

-- name: end_lease
UPDATE memory_model SET worker = NULL, worker_until = NULL WHERE worker = :worker;

-- name: signs_after
-- The sign bits of the next chunks that the model can read. They come as three concatenated values,
-- which is much faster than row by row.
SELECT group_concat(id), group_concat(seq), CAST(group_concat(signs, '') AS BLOB) FROM (
    SELECT id, seq, signs FROM memory_chunks
    WHERE id > :id AND legibility >= :min_coverage AND length(signs) = :bytes AND typeof(signs) = 'blob'
    ORDER BY id LIMIT :count
);

-- name: chunk_count
SELECT count(*) FROM memory_chunks;

-- name: last_chunk
SELECT ifnull(max(id), 0) FROM memory_chunks;

-- name: of_chunks
-- :keys are chunk ids here, and seqs in the next statement. Both concatenate the vectors.
SELECT json_group_array(v.chunk), CAST(group_concat(v.vector, '') AS BLOB)
FROM json_each(:keys) AS wanted CROSS JOIN memory_vectors AS v ON v.chunk = wanted.value
WHERE length(v.vector) = :dimensions AND typeof(v.vector) = 'blob';

-- name: of_memories
SELECT json_group_array(c.seq), CAST(group_concat(v.vector, '') AS BLOB)
FROM json_each(:keys) AS wanted
CROSS JOIN memory_chunks AS c ON c.seq = wanted.value CROSS JOIN memory_vectors AS v ON v.chunk = c.id
WHERE c.legibility >= :min_coverage AND length(v.vector) = :dimensions AND typeof(v.vector) = 'blob';

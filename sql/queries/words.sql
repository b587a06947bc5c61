-- What recall asks the full-text index before the ranking. None of it decides the order of a reply.

-- name: open_vocabulary
CREATE VIRTUAL TABLE temp.occurrences USING fts5vocab (main, memories_fts, instance);

-- name: occurrences
-- Each as one number: the row's seq, and in the lowest :bits the word's offset in it.
SELECT group_concat((doc << :bits) | (offset & ((1 << :bits) - 1))) FROM occurrences WHERE term = :start;

-- name: occurrences_of_start
SELECT group_concat((doc << :bits) | (offset & ((1 << :bits) - 1))) FROM occurrences
WHERE term >= :start AND term <= :start || char(0x10FFFF);

-- name: matching
SELECT group_concat(rowid) FROM memories_fts(?);

-- name: count
SELECT count(*) FROM (SELECT 1 FROM memories_fts(?) LIMIT ?);

-- name: indexed
SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM memories_fts('"' || value || '"'));

-- name: texts
SELECT CAST(concat_ws(' ', content, tags, intent, learned_words, pieces) AS BLOB)
FROM json_each(?) CROSS JOIN memories_text ON seq = value;

-- name: reworded
SELECT changed.seq, CAST(content AS BLOB), CAST(tags AS BLOB), CAST(intent AS BLOB),
    CAST(learned_words AS BLOB), CAST(pieces AS BLOB)
FROM (SELECT DISTINCT seq FROM memory_changes WHERE version > :version AND reworded LIMIT :most) AS changed
    LEFT JOIN memories_text AS text ON text.seq = changed.seq;

-- name: neighbours
-- Each turn with itself and the two turns on either side, as [turn, other turn, steps apart].
WITH RECURSIVE around (turn, seq, conversation, step, direction) AS (
    SELECT seq, seq, source_id, 0, column1 FROM json_each(?) CROSS JOIN memories ON seq = value, (VALUES (1), (-1))
    UNION ALL
    SELECT turn, iif(direction = 1,
            (SELECT min(seq) FROM memories WHERE {same_conversation} AND seq > around.seq),
            (SELECT max(seq) FROM memories WHERE {same_conversation} AND seq < around.seq)),
        conversation, step + direction, direction
    FROM around WHERE abs(step) < 2 AND seq NOTNULL
)
SELECT json_group_array(DISTINCT json_array(turn, seq, step)) FROM around WHERE seq NOTNULL;
